"""fewvote predict"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewvote.cli import options as shared
from fewvote.cli.console import say
from fewvote.errors import InputError


def predict(
    model: Annotated[Path, Argument(help="A file saved by fewvote.", show_default=False)],
    data: Annotated[
        list[Path], Argument(help="Tables of rows, or for a blend, the kept members' predictions.", show_default=False)
    ],
    proba: Annotated[
        bool, Option("--proba", help="Also write each class's probability, as a blend of classes always does.")
    ] = False,
    target: Annotated[
        str | None, Option(help="A column of labels to ignore, if the model has no column names.")
    ] = None,
    out: Annotated[Path | None, Option(help="A .csv, .tsv or .parquet file. Default: CSV on stdout.")] = None,
    asked: Annotated[
        list[str] | None, Option(help="A member that has had its turn, so that its gaps are abstentions; repeat it.")
    ] = None,
    like: shared.Like = None,
    write: shared.Write = None,
    verbatim: shared.Verbatim = False,
    trust_pickle: shared.TrustPickle = False,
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
    """Predict with a saved model, in the rows' order."""
    shared.check_outputs([out], [model, *data, like])
    shared.check_like(like, write, verbatim)

    from fewvote.data.files.output import write_table
    from fewvote.data.files.tables import TableFormat
    from fewvote.loading import load
    from fewvote.shrinking.predict import predict_tables
    from fewvote.shrinking.result import SmallModel

    small = load(model, trust_pickle)
    table_format = TableFormat(separator, decimal, encoding, skip_rows, header, sheet)
    if proba and getattr(small, "task", None) == "regression":
        raise InputError(f"{model} holds a regressor, which has no probabilities. Leave out --proba.")
    if isinstance(small, SmallModel) and like is None:
        write_table(predict_tables(small, data, table_format, target, proba), out)
        return

    # Only blends and submissions need these, and they import Numba.
    from fewvote.blending.files import PredictionFormat
    from fewvote.blending.predict import read_members, write_blend
    from fewvote.blending.result import Blend
    from fewvote.blending.submissions import Submission
    from fewvote.cli.submit import metric_wants_labels, submit_tables

    if not isinstance(small, Blend | SmallModel):
        raise InputError(f"The model is a {type(small).__name__}, not one that fewvote saved. Shrink it first.")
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
        members=members,
    )
    submission = None
    if like is not None:
        known = getattr(small, "classes_", None)
        submission = Submission.plan(like, known, file_format, write, metric_wants_labels(small), verbatim)
    if isinstance(small, Blend):
        found = read_members(small, data, file_format)
        say(" ".join([*found.notes, *write_blend(small, found, out, submission, asked or ())]))
    elif submission is not None:
        say(submit_tables(small, data, file_format, out, submission))
