"""fewvote predict"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewvote.cli import options as shared


def predict(
    model: Annotated[Path, Argument(help="A file saved by fewvote.", show_default=False)],
    data: Annotated[list[Path], Argument(help="CSV or Parquet tables.", show_default=False)],
    proba: Annotated[bool, Option("--proba", help="Also write each class's probability.")] = False,
    target: Annotated[
        str | None, Option(help="A column of labels to ignore, if the model has no column names.")
    ] = None,
    out: Annotated[Path | None, Option(help="A .csv, .tsv or .parquet file. Default: CSV on stdout.")] = None,
    trust_pickle: shared.TrustPickle = False,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = "utf-8",
    skip_rows: shared.SkipRows = None,
    header: shared.Header = None,
) -> None:
    """Predict with a saved model, in the rows' order."""
    shared.check_outputs([out], [model, *data])

    from fewvote.io.output import write_table
    from fewvote.io.pickles import is_pickle, read_estimator
    from fewvote.io.tables import TableFormat
    from fewvote.models.batches import predict_tables
    from fewvote.models.load import load

    small = read_estimator(model, trust_pickle) if is_pickle(model) else load(model)
    table_format = TableFormat(separator, decimal, encoding, skip_rows, header)
    write_table(predict_tables(small, data, table_format, target, proba), out)
