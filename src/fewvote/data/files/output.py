"""Write batches of columns as CSV, TSV or Parquet."""

import csv
import gzip
import io
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TextIO

import duckdb
import numpy as np

from fewvote.data.files.database import connect, identifier, literal, one_file, reason
from fewvote.data.files.spelling import is_number
from fewvote.data.files.suffixes import SEPARATORS
from fewvote.errors import InputError
from fewvote.runtime.atomic import atomic_path

Batch = dict[str, np.ndarray]

_FORMULA = re.compile(r"[\t\r]|\s*[=@]|\s*[+-].", re.DOTALL)


@dataclass(frozen=True)
class TextStyle:
    separator: str | None = None  # by default, that of the file's suffix
    decimal: str = "."
    has_header: bool = True
    verbatim: bool = False  # True leaves text that a spreadsheet would run as it is


_USUAL = TextStyle()


def write_table(batches: Iterable[Batch], path: Path | None, style: TextStyle = _USUAL) -> None:
    """Write the batches to `path` in the format of its suffix, or as CSV to standard output."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            if path is None:
                _write_stdout(iter(batches), style, Path(folder))
            else:
                _write_file(iter(batches), Path(path), style, Path(folder))
    except duckdb.Error as error:
        raise InputError(f"Cannot write {path or 'the table'}: {reason(error)}") from error


def _write_stdout(batches: Iterator[Batch], style: TextStyle, scratch: Path) -> None:
    """The bytes that a file would get: a redirected stream's own encoding may lack some labels."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    _write_text(batches, sys.stdout, style, scratch)


def _write_file(batches: Iterator[Batch], path: Path, style: TextStyle, scratch: Path) -> None:
    name = path.name.lower()
    separator = SEPARATORS.get(Path(name.removesuffix(".gz")).suffix)
    if separator is None and not name.endswith(".parquet"):
        raise InputError(f"Cannot tell which format {path} should have. End it in .csv, .tsv or .parquet.")
    with atomic_path(path) as draft:
        if separator is None:
            _write_parquet(batches, draft, scratch)
            return
        opener: Callable[..., TextIO] = gzip.open if name.endswith(".gz") else open
        with opener(draft, "wt", encoding="utf-8", newline="") as file:
            _write_text(batches, file, replace(style, separator=style.separator or separator), scratch)


def _write_text(batches: Iterator[Batch], file: TextIO, style: TextStyle, scratch: Path) -> None:
    names, batches = _peek_names(batches)
    separator = style.separator or ","
    spell = str if style.verbatim else _as_plain_text
    if style.has_header:
        csv.writer(file, delimiter=separator, lineterminator="\n").writerow(map(spell, names))
    part = scratch / "part.csv"
    for batch in batches:
        columns = [_spelled(batch[name], spell, kinds="OUb") for name in names]
        if style.decimal != ".":
            columns = [_with_decimal_mark(column, style.decimal) for column in columns]
        # An empty line would pass for no row at all.
        missing = literal("?" if len(names) == 1 else "")
        _copy(columns, part, f"FORMAT csv, HEADER false, DELIMITER {literal(separator)}, NULL {missing}")
        with part.open(encoding="utf-8", newline="") as rows:
            shutil.copyfileobj(rows, file)


def _write_parquet(batches: Iterator[Batch], path: Path, scratch: Path) -> None:
    names, batches = _peek_names(batches)
    if len({name.lower() for name in names}) < len(names):
        raise InputError("Columns whose names differ only in case cannot go to Parquet. Write a .csv file.")
    parts = []
    for index, batch in enumerate(batches):
        parts.append(scratch / f"{index}.parquet")
        _copy([_spelled(batch[name], str, kinds="OU") for name in names], parts[-1], "FORMAT parquet")
    selection = ", ".join(f"c{j} AS {identifier(name or '__index_level_0__')}" for j, name in enumerate(names))
    files = ", ".join(map(one_file, parts))
    connect().execute(
        f"COPY (SELECT {selection} FROM read_parquet([{files}], union_by_name = true, hive_partitioning = false)) "
        f"TO {literal(str(path))} (FORMAT parquet, USE_TMP_FILE false)"
    )


def _peek_names(batches: Iterator[Batch]) -> tuple[list[str], Iterator[Batch]]:
    first = next(batches, None)
    if not first:
        raise InputError("There is nothing to write: the table has no columns.")
    return list(first), chain([first], batches)


def _copy(columns: list[np.ndarray], path: Path, options: str) -> None:
    selection = ", ".join(
        f"c{j}::VARCHAR AS c{j}" if column.dtype == object else f"c{j}" for j, column in enumerate(columns)
    )
    with connect() as connection:
        connection.register("batch", {f"c{j}": column for j, column in enumerate(columns)})
        connection.execute(f"COPY (SELECT {selection} FROM batch) TO {literal(str(path))} ({options})")


def _spelled(column: np.ndarray, spell: Callable[[str], str], kinds: str) -> np.ndarray:
    """A column of one of these dtype kinds as strings and None; any other as it is."""
    if column.dtype.kind not in kinds:
        return np.ascontiguousarray(column)
    cells = [None if cell is None or cell != cell else str(cell) for cell in column.tolist()]
    spellings = {cell: cell and spell(cell) for cell in set(cells)}
    return np.array([spellings[cell] for cell in cells], dtype=object)


def _with_decimal_mark(column: np.ndarray, mark: str) -> np.ndarray:
    return _spelled(column, lambda number: number.replace(".", mark), kinds="f")


def resembles_formula(cell: str) -> bool:
    return bool(_FORMULA.match(cell)) and not is_number(cell)


def _as_plain_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + cell if resembles_formula(cell) else cell


def prediction_columns(labels: np.ndarray, proba: np.ndarray | None, classes: np.ndarray) -> Batch:
    shares = {} if proba is None else {f"proba_{label}": proba[:, k] for k, label in enumerate(classes)}
    return {"prediction": labels} | shares
