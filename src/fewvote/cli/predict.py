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
        bool, Option("--proba", help="Also write each class's probability, as a blend always does.")
    ] = False,
    target: Annotated[
        str | None, Option(help="A column of labels to ignore, if the model has no column names.")
    ] = None,
    out: Annotated[Path | None, Option(help="A .csv, .tsv or .parquet file. Default: CSV on stdout.")] = None,
    trust_pickle: shared.TrustPickle = False,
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
    """Predict with a saved model, in the rows' order."""
    shared.check_outputs([out], [model, *data])

    from fewvote.io.output import write_table
    from fewvote.io.tables import TableFormat
    from fewvote.jobs.predict import predict_tables
    from fewvote.results.load import load
    from fewvote.results.small import SmallModel

    small = load(model, trust_pickle)
    table_format = TableFormat(separator, decimal, encoding, skip_rows, header, sheet)
    if isinstance(small, SmallModel):
        write_table(predict_tables(small, data, table_format, target, proba), out)
        return

    # Only a blend needs these, and they import Numba.
    from fewvote.io.predictions import PredictionFormat
    from fewvote.jobs.blending.predict import blend_files
    from fewvote.results.blend import Blend

    if not isinstance(small, Blend):
        raise InputError(f"The model is a {type(small).__name__}, not one that fewvote saved. Shrink it first.")
    file_format = PredictionFormat(
        table_format, layout, shared.names(key), target, shared.names(classes), values, vote, voter, ignore, by_position
    )
    columns, notes = blend_files(small, data, file_format)
    say(" ".join(notes))
    write_table([columns], out)
