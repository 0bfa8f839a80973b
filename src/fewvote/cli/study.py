"""fewvote study"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewvote.cli import options as shared
from fewvote.cli.console import say, say_reading, show
from fewvote.data.files.suffixes import is_table
from fewvote.errors import InputError

CLASSIFIER_HELP = (
    "Classifiers to compare, such as knn,svm,tree. Default: logistic, naive_bayes, neighbours (or knn), tree and "
    "forest. The others are extra_trees, bagging, adaboost, boosting, svm, linear_svm, lda, qda and mlp."
)
RULE_HELP = "Rules, such as min,max,vote. Default: those, sum, weighted_sum, median, product, trimmed_mean and borda."


def study(
    data: Annotated[Path | None, Argument(help="A CSV, JSON, Parquet or Excel table.", show_default=False)] = None,
    target: Annotated[str | None, Option(help="The column of labels.")] = None,
    example: Annotated[str | None, Option(help="Bundled data instead: digits, wine, iris or breast_cancer.")] = None,
    classifier: Annotated[list[str] | None, Option(help=CLASSIFIER_HELP)] = None,
    rule: Annotated[list[str] | None, Option(help=RULE_HELP)] = None,
    trained: Annotated[bool, Option("--trained", help="Also compare all the rules that learn.")] = False,
    scoring: Annotated[list[str] | None, Option(help="Such as auc, f1 or mcc; repeat it. The first decides.")] = None,
    folds: Annotated[int, Option(min=2, help="Folds of each cross-validation.")] = 5,
    repeats: Annotated[int, Option(min=1, help="Times that it is repeated.")] = 3,
    max_combinations: Annotated[int, Option(min=1, help="Beyond this many, a sample of them is tried.")] = 250,
    task: shared.Task = None,
    groups: shared.Groups = None,
    time: shared.Time = None,
    ignore: shared.Ignore = None,
    keep: shared.Keep = None,
    page: shared.Page = None,
    csv: Annotated[Path | None, Option(help="Also write the table of combinations by rules to this file.")] = None,
    as_json: shared.Json = False,
    seed: shared.Seed = 0,
    jobs: shared.Jobs = None,
    scheduler: shared.Scheduler = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = "utf-8",
    skip_rows: shared.SkipRows = None,
    header: shared.Header = None,
    sheet: shared.Sheet = None,
) -> None:
    """Compare classifiers, and every way to combine them."""
    shared.check_outputs([page, csv], [data])
    if csv is not None and not is_table(csv):
        raise InputError(f"Cannot write the table as {csv}. End the name in .csv.")

    from fewvote.data.datasets import Dataset, read_dataset
    from fewvote.data.files.tables import TableFormat
    from fewvote.data.roles import Roles
    from fewvote.runtime.distributed import on_scheduler
    from fewvote.studying import job

    table_format = TableFormat(separator, decimal, encoding, skip_rows, header, sheet)
    roles = Roles(groups, time, ignore or (), keep or ())

    def check(dataset: Dataset) -> None:
        job.check_classes(dataset.task, f"Column {dataset.target!r}")

    dataset = read_dataset(data, target, example, table_format, roles, task, check)
    if data is not None:
        say_reading(dataset.options)
    X, columns, notes = dataset.encode(None)  # the members learn their own categories, in each fold
    with on_scheduler(scheduler):
        result = job.study(
            shared.names(classifier),
            X,
            dataset.y,
            rules=shared.names(rule) or job.DEFAULT_RULES,
            trained=trained,
            scoring=scoring or job.SCORES,
            n_folds=folds,
            n_repeats=repeats,
            max_combinations=max_combinations,
            task=dataset.task,
            groups=dataset.structure,
            columns=columns,
            n_jobs=jobs,
            random_state=seed,
        )
    result.report_.notes += notes
    if csv is not None:
        result.report_.to_csv(csv)
        say(f"Saved {csv}.")
    show(result.report_, as_json, page)
