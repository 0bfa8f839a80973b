"""A file of the members' costs."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fewvote.data.files.table import Table
from fewvote.data.files.tables import TableFormat, read_table
from fewvote.errors import InputError
from fewvote.text import preview


def read_costs(path: Path, format: TableFormat) -> dict[str, Any]:
    """From a table with a column of names and one of numbers, or from one JSON object of numbers by name."""
    if path.suffix.lower() == ".json":
        with suppress(ValueError):  # the table's reader says what is wrong
            if isinstance(costs := json.loads(path.read_bytes()), dict):
                return costs
    try:
        return _from_table(path, read_table(path, TableFormat(encoding=format.encoding)))
    except InputError as error:
        advice = " Options for reading tables do not reach --costs: save it as plain lines such as ann,0.5."
        raise InputError(
            *error.parts, advice if "--" in str(error) and "--encoding" not in str(error) else ""
        ) from None


def _from_table(path: Path, table: Table) -> dict[str, Any]:
    columns = [name for name in table.names if name]  # a pandas index has no name
    columns = columns if len(columns) > 1 else table.names
    numeric = [name for name in columns if table.is_numeric(name)]
    if len(columns) > 2 and len(numeric) == 1 and numeric[0] != columns[0]:  # the rest are remarks
        columns = [columns[0], numeric[0]]
    if len(columns) != 2:
        raise InputError(f"{path} must have two columns, a member and its cost, but has {preview(table.names)}.")
    members, costs = columns[::-1] if table.is_numeric(columns[0]) and not table.is_numeric(columns[1]) else columns
    names = table.text(members).tolist()
    numbers = table.numbers(costs)
    for row, name in enumerate(names):
        if name is None or np.isnan(numbers[row]):
            raise InputError(f"{table.place(row)}: a member's name or its cost is missing.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} has several lines for {preview(repeated)}. Give each member one cost.")
    return dict(zip(names, numbers.tolist(), strict=True))
