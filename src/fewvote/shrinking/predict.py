"""Predictions for table files, a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fewvote.data.features.table_input import features_for
from fewvote.data.files.output import Batch, prediction_columns
from fewvote.data.files.tables import TableFormat, read_batches
from fewvote.names import may_be_id
from fewvote.runtime.progress import track
from fewvote.shrinking.result import SmallModel


def predict_tables(
    model: SmallModel,
    paths: Sequence[Path],
    table_format: TableFormat,
    target: str | None,
    with_proba: bool,
    key: Sequence[str] = (),
) -> Iterator[Batch]:
    """Id columns are carried over: those of the `key`, if the tables have any, or else those named like ids."""
    tables = (table for path in paths for table in read_batches(path, table_format))
    ids = None
    for table in track(tables, None, "Predicting"):
        if ids is None:
            ids = [table.find(name) for name in key if table.has(name)] or [
                name for name in table.names if may_be_id(name) and name not in (model.input_columns.names or ())
            ]
        X = features_for(model.input_columns, model.encodes_itself, table, target and table.find(target))
        columns = prediction_columns(*model.predict_with_proba(X), model.classes_) if with_proba else None
        yield {name: table.text(name) for name in ids} | (columns or {"prediction": model.predict(X)})
