"""fewvote study"""

from collections.abc import Callable
from functools import partial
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
    data: Annotated[
        list[Path] | None,
        Argument(
            help="CSV, JSON, Parquet or Excel tables. With several, methods are ranked across them.", show_default=False
        ),
    ] = None,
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
    csv: Annotated[Path | None, Option(help="Also write the table of means and variances to this file.")] = None,
    latex: Annotated[Path | None, Option(help="Also write that of the members and rules as LaTeX.")] = None,
    fold_csv: Annotated[Path | None, Option(help="Also write every fold's scores to this file.")] = None,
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
    paths = data or []
    shared.check_outputs([page, csv, latex, fold_csv], paths)
    for out in csv, fold_csv:
        if out is not None and not is_table(out):
            raise InputError(f"Cannot write the table as {out}. End the name in .csv.")

    from fewvote.cli.study_tables import fold_table, study_each
    from fewvote.data.datasets import Dataset, read_dataset
    from fewvote.data.files.output import write_table
    from fewvote.data.files.tables import TableFormat
    from fewvote.data.roles import Roles
    from fewvote.runtime.distributed import on_scheduler
    from fewvote.studying import job
    from fewvote.studying.ranking import rank_methods

    table_format = TableFormat(separator, decimal, encoding, skip_rows, header, sheet)
    roles = Roles(groups, time, ignore or (), keep or ())

    def check(dataset: Dataset) -> None:
        job.check_classes(dataset.task, f"Column {dataset.target!r}")

    def prepare(path: Path | None) -> tuple[Callable[[], job.Study], list[str]]:
        dataset = read_dataset(path, target, example, table_format, roles, task, check)
        if path is not None:
            say_reading(dataset.options)
        X, columns, notes = dataset.encode(None)  # the members learn their own categories, in each fold
        run = partial(
            job.study,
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
        return run, notes

    failures: list[str] = []
    if len(paths) > 1:
        studies, failures = study_each(paths, prepare, scheduler)
    else:
        run, notes = prepare(paths[0] if paths else None)
        with on_scheduler(scheduler):
            studies = {"": run()}
        studies[""].report_.notes += notes
    report = rank_methods(studies) if len(studies) > 1 else next(iter(studies.values())).report_
    report.notes += failures + ["One table leaves nothing to rank, so this is its own study."] * (
        len(studies) == 1 < len(paths)
    )
    writers: list[tuple[Path | None, Callable[[Path], object]]] = [
        (csv, report.to_csv),
        (latex, report.to_latex),
        (fold_csv, partial(write_table, fold_table(studies))),
    ]
    for out, write in writers:
        if out is not None:
            write(out)
            say(f"Saved {out}.")
    show(report, as_json, page)
    if failures:
        raise InputError(
            f"Only {len(studies)} of the {len(paths)} tables were studied. The report's last notes say why."
        )
