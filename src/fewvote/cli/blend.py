"""fewvote blend"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option
from typer.core import TyperCommand

from fewvote.cli import options as shared
from fewvote.cli.console import say, show
from fewvote.errors import InputError
from fewvote.io.suffixes import check_model_name, is_table

if TYPE_CHECKING:
    from fewvote.io.predictions import Predictions


class BlendCommand(TyperCommand):
    """Lets --apply take all the paths that follow it, as a shell's wildcard gives them."""

    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:  # type: ignore[override]
        spelled: list[str] = []
        for arg in args:
            follows_a_path = spelled[-2:-1] == ["--apply"] and not arg.startswith("-")
            spelled += ["--apply", arg] if follows_a_path else [arg]
        return super().parse_args(ctx, spelled)


def blend(
    predictions: Annotated[list[Path], Argument(help="Files or folders of held-out predictions.", show_default=False)],
    truth: Annotated[Path | None, Option(help="The true labels. Default: a column of the predictions, if any.")] = None,
    target: Annotated[str | None, Option(help="The column that holds the truth.")] = None,
    scoring: Annotated[
        str | None, Option(help="A scikit-learn scorer. Default: neg_log_loss, or accuracy for votes.")
    ] = None,
    max_members: Annotated[int | None, Option(help="Keep at most this many members.")] = None,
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
    shared.check_outputs([out, save, page], [*predictions, truth, *(apply or ())])

    from fewvote.io.output import write_table
    from fewvote.io.predictions import PredictionFormat, read_predictions
    from fewvote.io.tables import TableFormat
    from fewvote.jobs import blend as job
    from fewvote.jobs.blending.predict import blend_columns, blend_files
    from fewvote.runtime.threads import use_threads

    table_out, model_out = (out, save) if out is not None and is_table(out) else (None, save or out)
    if out and save and table_out is None:
        raise InputError("With --save, --out takes the predictions: end it in .csv, .tsv or .parquet.")
    if save and is_table(save):
        raise InputError("--save takes the blend, as a .fewvote file; for its predictions, use --out.")
    if model_out is not None:
        check_model_name(model_out)
    if apply and as_json and table_out is None:
        raise InputError("--json and --apply would both write to stdout; send the predictions to --out FILE.csv.")
    table_format = TableFormat(separator, decimal, encoding, skip_rows, header, sheet)
    file_format = PredictionFormat(
        table_format, layout, shared.names(key), target, shared.names(classes), values, vote, voter, ignore, by_position
    )
    extra = [name for name in (None if folds.isdecimal() else folds, groups, weights) if name]
    with use_threads(jobs):
        found = read_predictions(predictions, truth, file_format, extra=extra)
    say(found.notes[0])
    best = job.blend(
        found.profile,
        found.y,
        scoring=scoring,
        max_members=max_members,
        cv=int(folds) if folds.isdecimal() else _column(found, folds, "--folds"),
        groups=_column(found, groups, "--groups") if groups else None,
        sample_weight=_weights(found, weights, decimal) if weights else None,
        n_jobs=jobs,
        random_state=seed,
    )
    best.report_.notes[:0] = found.notes
    if apply:
        columns, notes = blend_files(best, apply, file_format)
        best.report_.notes += [f"Applied: {note}" for note in notes]
        write_table([columns], table_out)
    elif table_out is not None:
        write_table([blend_columns(best, found)], table_out)
    if model_out is not None:
        best.save(model_out)
    show(best.report_, as_json, page, to_stderr=bool(apply) and table_out is None)
    for path in filter(None, (table_out, model_out)):
        say(f"Saved {path}.")


def _column(found: "Predictions", name: str, option: str) -> list[str]:
    """Only the rows that have no truth, and so are not scored, may lack a value."""
    cells = found.extra[name]
    for row, cell in enumerate(cells):
        if cell is None and (found.y is None or found.y[row] is not None):
            place = ", ".join(f"{key or 'index'} {ids[row]}" for key, ids in found.ids.items()) or f"row {row + 1}"
            raise InputError(f"The {option} column {name!r} has no value for {place}. Fill it in.")
    return ["0" if cell is None else cell for cell in cells]


def _weights(found: "Predictions", name: str, decimal: str | None) -> list[float]:
    from fewvote.io.spelling import find_decimal, to_number

    cells = _column(found, name, "--weights")
    decimal = decimal or find_decimal(cells)
    weights = []
    for cell in cells:
        if (weight := to_number(cell, decimal)) is None:
            raise InputError(f"The --weights column {name!r} must hold numbers, not {cell!r}. Check --decimal.")
        weights.append(weight)
    return weights
