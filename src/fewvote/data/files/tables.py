"""Read a text, JSON or Parquet file, or a workbook, into tables."""

import csv
import gzip
import io
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, TextIO

import duckdb

from fewvote.data.files.cells import Cells
from fewvote.data.files.database import connect, one_file, parquet_source, reason
from fewvote.data.files.delimited import read_delimited
from fewvote.data.files.json_records import json_to_parquet, starts_like_records
from fewvote.data.files.layout import TableFormat, check_width
from fewvote.data.files.suffixes import is_json, is_workbook
from fewvote.data.files.table import Table
from fewvote.data.files.workbooks import sheet_to_csv
from fewvote.errors import InputError

__all__ = ["Table", "TableFormat", "read_batches", "read_table"]

_DETECT = TableFormat()


def read_table(path: str | Path, format: TableFormat = _DETECT) -> Table:
    """Read a whole file of delimited text or JSON records, gzipped or not, of Parquet, or a workbook's sheet."""
    (table,) = read_batches(path, format, rows=None)
    return table


def read_batches(path: str | Path, format: TableFormat = _DETECT, rows: int | None = 100_000) -> Iterator[Table]:
    """Read a file as tables of about `rows` rows, holding one at a time."""
    path = Path(path)
    if rows is not None and rows < 1:
        raise InputError(f"A batch needs at least one row, not {rows}.")
    is_empty = True
    try:
        for table in _read(path, format, rows):
            is_empty = False
            yield table
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {format.encoding} text. Pass its --encoding, such as cp1252 or utf-16."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is damaged or cut off: {error}.") from error
    except csv.Error as error:
        raise InputError(f"{path} has a quoted cell that does not end. Check its quotes and --separator.") from error
    except duckdb.OutOfMemoryException as error:
        raise InputError(f"{path} does not fit in memory. Keep fewer of its columns or rows.") from error
    except duckdb.Error as error:
        raise InputError(f"Cannot read {path}, which may be damaged or cut off: {reason(error)}") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if is_empty:
        raise InputError(f"{path} has column names but no rows. If its one line is data, pass --no-header.")


def _read(path: Path, format: TableFormat, rows: int | None) -> Iterator[Table]:
    with path.open("rb") as file:
        magic = file.peek(4)[:4]
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            yield from _read_workbook(path, file, format, rows)
            return
        if magic == b"PAR1" or path.suffix.lower() == ".parquet":
            yield from _read_parquet(path, rows)
            return
        stream = gzip.GzipFile(fileobj=file) if magic[:2] == b"\x1f\x8b" else file
        try:
            lines = io.TextIOWrapper(stream, format.encoding)
        except LookupError as error:
            raise InputError(f"--encoding {format.encoding!r} is unknown. Try cp1252 or utf-16.") from error
        with lines:
            if is_json(path) or starts_like_records(stream.peek(64)[:64].decode(format.encoding, errors="ignore")):
                yield from _read_json(path, lines, format, rows)
            else:
                yield from read_delimited(path, lines, format, rows)


def _read_workbook(path: Path, file: BinaryIO, format: TableFormat, rows: int | None) -> Iterator[Table]:
    if not is_workbook(path):
        raise InputError(f"{path} is an archive or a workbook. Unpack it, or end a workbook's name in .xlsx.")
    with tempfile.TemporaryFile("w+", encoding="utf-8") as text:
        sheet = sheet_to_csv(path, file, format, text)
        text.seek(0)
        as_csv = replace(format, separator=",", encoding="utf-8")
        yield from read_delimited(path, text, as_csv, rows, unit=f"sheet {sheet!r}, row")


def _read_json(path: Path, text: TextIO, format: TableFormat, rows: int | None) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as folder:
        parquet, names = json_to_parquet(path, text, Path(folder), format.sheet)
        yield from _load_parquet(path, parquet, names, rows, "record")


def _read_parquet(path: Path, rows: int | None) -> Iterator[Table]:
    connection = connect()
    described = connection.execute(f"DESCRIBE FROM {parquet_source(path)}").fetchall()
    check_width(path, len(described))
    stored = {name for (name,) in connection.execute(f"SELECT name FROM parquet_schema({one_file(path)})").fetchall()}
    # DuckDB renames such columns, and fills one with the values of the other.
    if renamed := [name for name, *_ in described if name not in stored and name.rpartition("_")[0] in stored]:
        raise InputError(
            f"{path} has columns named {renamed[0].rpartition('_')[0]!r} that differ at most in case. "
            "Rename one, or save the table as CSV."
        )
    names = ["" if name == "__index_level_0__" else name.strip() for name, *_ in described]
    yield from _load_parquet(path, path, names, rows, "row")


def _load_parquet(path: Path, file: Path, names: list[str], rows: int | None, unit: str) -> Iterator[Table]:
    """The rows of `file`, which messages call `path`."""
    connection = connect()
    source = parquet_source(file)
    described = connection.execute(f"DESCRIBE FROM {source}").fetchall()
    aliases = ", ".join(f"c{j}" for j in range(len(names)))
    ((total,),) = connection.execute(f"SELECT count(*) FROM {source}").fetchall()
    step = rows or max(total, 1)
    for start in range(0, total, step):
        batch = connect().execute(
            f"CREATE TEMP TABLE cells AS FROM {source} AS file({aliases}) "
            f"WHERE file_row_number >= {start} AND file_row_number < {start + step}"
        )
        places = range(start + 1, min(start + step, total) + 1)
        cells = Cells(batch, types=[column[1] for column in described])
        yield Table(path, names, has_header=True, cells=cells, places=places, unit=unit)
