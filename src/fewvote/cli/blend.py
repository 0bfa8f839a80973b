"""fewvote blend"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from fewvote.cli import options as shared
from fewvote.cli.console import Command, say, say_reading, show
from fewvote.data.files.suffixes import check_model_name, is_table
from fewvote.errors import InputError

if TYPE_CHECKING:
    from fewvote.blending.result import Blend


class BlendCommand(Command):
    """Lets --apply take all the paths that follow it, as a shell's wildcard gives them."""

    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:  # type: ignore[override]
        spelled: list[str] = []
        for arg in args:
            follows_a_path = spelled[-2:-1] == ["--apply"] and not arg.startswith("-")
            spelled += ["--apply", arg] if follows_a_path else [arg]
        return super().parse_args(ctx, spelled)


def blend(
    predictions: Annotated[list[Path], Argument(help="Files or folders of held-out predictions.", show_default=False)],
    truth: Annotated[
        Path | None, Option(help="The true labels or numbers. Default: a column of the predictions.")
    ] = None,
    target: Annotated[str | None, Option(help="The column that holds the truth.")] = None,
    task: shared.Task = None,
    scoring: Annotated[
        str | None,
        Option(help="Such as auc, f1, mcc, qwk or mae. Default: log loss, accuracy for votes, rmse for numbers."),
    ] = None,
    rule: Annotated[str | None, Option(help="A rule, such as mean or majority. Default: the best.")] = None,
    max_members: Annotated[int | None, Option(help="Keep at most this many members.")] = None,
    keep: Annotated[
        list[str] | None, Option(help="A member, though it looks like the truth; repeat it.", metavar="NAME")
    ] = None,
    early_stop: Annotated[bool, Option("--early-stop", help="Ask each row only the members that it needs.")] = False,
    costs: Annotated[
        Path | None, Option(help="A table of members and what each costs to ask. Default: 1 each.")
    ] = None,
    max_drop: Annotated[float | None, Option(help="The score that stopping early may lose. Default: 0.002.")] = None,
    max_error: Annotated[
        float | None, Option(help="Answer only the rows that keep this rate of errors, such as 0.02; defer the rest.")
    ] = None,
    folds: Annotated[str, Option(help="A number of folds, or the column that gives each row's.")] = "5",
    groups: Annotated[str | None, Option(help="A column of groups that each stay in one fold.")] = None,
    weights: Annotated[str | None, Option(help="A column of row weights.")] = None,
    apply: Annotated[list[Path] | None, Option(help="New predictions of the kept members, to blend.")] = None,
    out: Annotated[
        Path | None, Option(help="A .fewvote file for the blend, or a .csv or .parquet file for what it predicts.")
    ] = None,
    save: Annotated[
        Path | None, Option(help="A .fewvote file for the blend, when --out takes its predictions.")
    ] = None,
    like: shared.Like = None,
    write: shared.Write = None,
    verbatim: shared.Verbatim = False,
    page: shared.Page = None,
    as_json: shared.Json = False,
    seed: shared.Seed = 0,
    jobs: shared.Jobs = None,
    layout: shared.Layout = None,
    key: shared.Key = None,
    classes: shared.Classes = None,
    values: shared.Values = None,
    vote: shared.Vote = None,
    voter: shared.Voter = None,
    members: shared.Members = None,
    ignore: shared.Ignored = None,
    by_position: shared.ByPosition = False,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = "utf-8",
    skip_rows: shared.SkipRows = None,
    header: shared.Header = None,
    sheet: shared.Sheet = None,
) -> None:
    """Find the best small combination of some models' predictions or some judges' votes."""
    shared.check_outputs([out, save, page], [*predictions, truth, like, costs, *(apply or ())])
    shared.check_like(like, write, verbatim)

    from fewvote.blending import job
    from fewvote.blending.files import PredictionFormat, read_predictions
    from fewvote.blending.files.costs import read_costs
    from fewvote.blending.files.row_settings import text_column, weight_column
    from fewvote.blending.predict import (
        file_columns,
        format_for_new_files,
        preview_new_files,
        read_members,
        without_lacking,
        write_blend,
    )
    from fewvote.blending.submissions import Submission
    from fewvote.cli.submit import check_ids, scoring_wants_labels
    from fewvote.data.files.tables import TableFormat
    from fewvote.profile.profile import classes_of
    from fewvote.runtime.threads import use_threads

    table_out, model_out = (out, save) if out is not None and is_table(out) else (None, save or out)
    if out and save and table_out is None:
        raise InputError("With --save, --out takes the predictions: end it in .csv, .tsv or .parquet.")
    if save and is_table(save):
        raise InputError("--save takes the blend, as a .fewvote file; for its predictions, use --out.")
    if model_out is not None:
        check_model_name(model_out)
    to_stdout = bool(apply or like) and table_out is None
    if as_json and to_stdout:
        raise InputError("--json and the predictions would both write to stdout; send those to --out FILE.csv.")
    table_format = TableFormat(separator, decimal, encoding, skip_rows, header, sheet)
    file_format = PredictionFormat(
        table_format,
        layout,
        shared.names(key),
        target,
        shared.names(classes),
        values,
        vote,
        voter,
        ignore,
        by_position,
        task,
        members,
    )
    extra = [name for name in (None if folds.isdecimal() else folds, groups, weights) if name]
    with use_threads(jobs):
        found = read_predictions(predictions, truth, file_format, extra=extra, other_paths=apply or ())
        n_notes = len(found.notes)
        everyone = found.profile.names
        new_format = format_for_new_files(file_format)
        new = preview_new_files(found, apply, new_format) if apply else None
        if new and not early_stop:  # a blend that stops early says which members its rows still need
            found = without_lacking(found, new.absent)
    said = [found.notes[0], *found.notes[n_notes:]]
    for note in said:
        say(note)
    say_reading(found.options | {"keep": keep or []})
    submission = None
    if like is not None:
        wants_labels = scoring_wants_labels(scoring or ("accuracy" if early_stop else None), found.profile)
        submission = Submission.plan(like, classes_of(found.profile), file_format, write, wants_labels, verbatim)
        if new or not apply:
            check_ids(submission, new or found, is_new=bool(new))
    best = job.blend(
        found.profile,
        found.y,
        task=found.task,
        scoring=scoring,
        rule=rule,
        max_members=max_members,
        keep=keep or (),
        early_stop=early_stop,
        costs=costs and read_costs(costs, table_format),
        max_drop=max_drop,
        max_error=max_error,
        cv=int(folds) if folds.isdecimal() else text_column(found, folds, "--folds"),
        groups=text_column(found, groups, "--groups") if groups else None,
        sample_weight=weight_column(found, weights, decimal) if weights else None,
        n_jobs=jobs,
        random_state=seed,
    )
    best.left_out_ += tuple(name for name in everyone if name not in found.profile.names)
    best.file_columns = file_columns(found)
    best.report_.notes[:0] = found.notes
    if model_out is not None:
        best.save(model_out)
    with _keeping(best, model_out):
        if apply:
            found = read_members(best, apply, new_format, found.paths)
            best.report_.notes += [f"Applied: {note}" for note in found.notes]
        if to_stdout or table_out is not None:
            best.report_.notes += write_blend(best, found, table_out, submission)
    show(best.report_, as_json, page, to_stderr=to_stdout, said=said)
    for path in filter(None, (table_out, model_out)):
        say(f"Saved {path}.")


@contextmanager
def _keeping(best: "Blend", saved_as: Path | None) -> Iterator[None]:
    """A search may be long, so an error in writing its predictions must not lose the blend."""
    try:
        yield
    except (InputError, OSError) as error:
        if isinstance(error, BrokenPipeError):
            raise
        if saved_as is None:
            saved_as = Path(mkdtemp(prefix="fewvote-"), "blend.fewvote")
            best.save(saved_as)
        say(f"The blend is saved as {saved_as}. `fewvote predict` applies it with no new search.")
        raise
