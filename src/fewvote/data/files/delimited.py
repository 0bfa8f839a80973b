"""Load delimited text into DuckDB.

DuckDB parses a plain file where it lies, and any other text a block of lines at a time. It cannot pass over empty rows,
repeated headers or a footer and still tell each row's line, so a block that has any is tidied first.
"""

import gzip
import io
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import duckdb
import numpy as np

from fewvote.data.files import tidy
from fewvote.data.files.cells import Cells
from fewvote.data.files.database import connect, literal, one_file
from fewvote.data.files.layout import Layout, Record, TableFormat, find_layout
from fewvote.data.files.spelling import is_number
from fewvote.data.files.suffixes import is_table
from fewvote.data.files.table import Table
from fewvote.errors import InputError

SAMPLE_ROWS = 1_000
SAMPLE_CHARACTERS = 200_000
MIN_SAMPLE_ROWS = 30
BLOCK_CHARACTERS = 2**25
BUFFER_BYTES = 2**23
MIN_COLUMN_CHARACTERS = 2**12  # in a block, since loading one costs time for every column
TAIL_CHARACTERS = 2**12
MAX_CHECKED_COLUMNS = 8  # enough to rule out that a row is empty or a header

_DIGITS_AROUND_UNDERSCORE = re.compile(rb"_(?<=\d_)\d")


def read_delimited(
    path: Path, text: TextIO, format: TableFormat, rows: int | None, unit: str = "line"
) -> Iterator[Table]:
    """The text as tables of about `rows` rows, or as one table."""
    sample = _read_sample(path, text, format)
    layout = find_layout(path, sample, format)
    table = partial(Table, path, layout.names, layout.header is not None, unit=unit, separator=layout.separator)
    can_be_reopened = is_table(path) and path.is_file()  # unlike a pipe or /dev/stdin
    is_plain = format.encoding == "utf-8" and not isinstance(text.buffer, gzip.GzipFile)
    if rows is None and can_be_reopened and is_plain and (loaded := _load_in_place(path, layout)):
        yield table(*loaded)
        return
    blocks = _Blocks(path, layout, sample, text)
    while len(numbers := blocks.load(connection := connect(), "cells", rows)):
        parts = [numbers]
        while rows is None and len(numbers := blocks.load(connection, "block", rows)):
            parts.append(numbers)
            connection.execute("INSERT INTO cells FROM block; DROP TABLE block")
        yield table(Cells(connection, ["VARCHAR"] * layout.width, layout.decimal), np.concatenate(parts))


def _load_in_place(path: Path, layout: Layout) -> tuple[Cells, range] | None:
    """The cells and line numbers of a file that needs no tidying. Columns of fractions are parsed as numbers."""
    n_skipped = layout.first_line - 1
    content = path.read_bytes()
    if n_skipped > 1 or _needs_tidying(content, layout):
        return None
    numbers = range(layout.first_line, _count_lines(content) + 1)
    start = content.find(b"\n") if n_skipped else 0
    # DuckDB would read 1_0 as 10.
    has_underscores = content.find(b"_", start) >= 0 and _DIGITS_AROUND_UNDERSCORE.search(content, start)
    del content
    types = ["DOUBLE" if j in layout.fractions and not has_underscores else "VARCHAR" for j in range(layout.width)]
    connection = connect()
    parse = _parse_statement("cells", path, layout, types, n_skipped)
    if not numbers or not _gives_row_for_line(connection, parse, "cells", len(numbers), layout, types):
        return None
    as_text = _parse_statement("cells", path, layout, ["VARCHAR"] * layout.width, n_skipped)
    return Cells(connection, types, layout.decimal, reload_as_text=as_text), numbers


def _read_sample(path: Path, text: TextIO, format: TableFormat) -> list[Record]:
    sample = []
    size = 0
    for number, line in tidy.join_quoted(path, islice(enumerate(text, 1), format.skip_rows, None)):
        if "\0" in line:
            raise InputError(f"{path} is not {format.encoding} text. If it is UTF-16, pass --encoding utf-16.")
        sample.append((number, line.removeprefix("\ufeff")))
        size += len(line)
        if len(sample) >= (SAMPLE_ROWS if size < SAMPLE_CHARACTERS else MIN_SAMPLE_ROWS):
            break
    return sample


class _Blocks:
    """The lines under the header: first those that were sampled, then the rest of the text."""

    def __init__(self, path: Path, layout: Layout, sample: list[Record], text: TextIO) -> None:
        head = [record for record in sample if record[0] >= layout.first_line]
        self.path = path
        self.layout = layout
        self.head = io.StringIO("".join(line for _, line in head))
        self.text = text
        self.number = head[0][0] if head else tidy.line_after(sample[-1])  # of the next line

    def load(self, connection: duckdb.DuckDBPyConnection, table: str, rows: int | None) -> np.ndarray:
        """Parse the next rows into a new table. Returns their line numbers, which are none at the end."""
        layout = self.layout
        block = self._read(rows).encode()
        if not block:
            return np.arange(0)
        n_lines = _count_lines(block)
        end = self.number + n_lines
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "block.csv")
            types = ["VARCHAR"] * layout.width
            if not _needs_tidying(block, layout):
                file.write_bytes(block)
                parse = _parse_statement(table, file, layout, types)
                if _gives_row_for_line(connection, parse, table, n_lines, layout, types):
                    self.number = end
                    return np.arange(end - n_lines, end)
            records = self._tidy_rows(block.decode(), end)
            size = file.write_bytes("".join(tidy.mended(self.path, record, layout) for record in records).encode())
            connection.execute(_parse_statement(table, file, layout, types, max_line_size=size))
        return np.array([number for number, _ in records])

    def _read(self, rows: int | None) -> str:
        if rows is not None:
            return "".join(islice(chain(self.head, self.text), rows))
        size = max(BLOCK_CHARACTERS, MIN_COLUMN_CHARACTERS * self.layout.width)
        block = self.head.read() + self.text.read(size)
        if rest := self.text.readline():
            return block + rest
        if not tidy.may_be_footer(block[block.rfind("\n", 0, -1) + 1 :], self.layout) and not block.endswith("\n\n"):
            return block
        # The last lines come as a block of their own, so that only they are tidied.
        cut = block.rfind("\n", 0, -TAIL_CHARACTERS) + 1 or len(block)
        self.head = io.StringIO(block[cut:])
        return block[:cut]

    def _tidy_rows(self, block: str, end: int) -> list[Record]:
        """The block's rows of data. It is extended to a row that is whole, and cannot be part of a footer."""
        first_line = self.number
        lines = enumerate(chain(io.StringIO(block), self.head, self.text), self.number)
        records = []
        for record in tidy.data_rows(tidy.join_quoted(self.path, lines), self.layout):
            records.append(record)
            if record[0] >= end - 1 and not tidy.may_be_footer(record[1], self.layout):
                self.number = tidy.line_after(record)
                return records
        return tidy.without_footer(self.path, records, first_line, self.layout)


def _parse_statement(
    table: str, file: Path, layout: Layout, types: list[str], n_skipped: int = 0, max_line_size: int = 2**21
) -> str:
    columns = ", ".join(f"c{j}: '{kind}'" for j, kind in enumerate(types))
    return f"""CREATE OR REPLACE TEMP TABLE {table} AS FROM read_csv(
        {one_file(file)}, columns = {{{columns}}}, delim = {literal(layout.separator)}, quote = '"', escape = '"',
        skip = {n_skipped}, header = false, auto_detect = false, compression = 'none', hive_partitioning = false,
        max_line_size = {max_line_size + 2}, buffer_size = {max(max_line_size + 2, BUFFER_BYTES)})"""


def _count_lines(content: bytes) -> int:
    return content.count(b"\n") + (not content.endswith(b"\n"))


def _needs_tidying(content: bytes, layout: Layout) -> bool:
    """Whether there may be a footer, or spaces that DuckDB would accept but read otherwise than `split` does."""
    last_line = content[content.rfind(b"\n", 0, -1) + 1 :].decode(errors="replace")
    if "\r" in last_line.strip() or tidy.may_be_footer(last_line.rstrip("\r\n"), layout):
        return True
    if layout.separator == " ":
        return content.removesuffix(b"\n").replace(b"\n", b" ") != b" ".join(content.split())
    return b'"' in content and (b'  "' in content or b'" "' in content)


def _gives_row_for_line(
    connection: duckdb.DuckDBPyConnection, parse: str, table: str, n_lines: int, layout: Layout, types: list[str]
) -> bool:
    """Run the statement, and tell whether each line gave one row, none of which may be empty or a header."""
    try:
        connection.execute(parse)
    except (duckdb.InvalidInputException, duckdb.ConversionException):
        return False
    suspects = f"SELECT count(*) FROM {table} WHERE {_may_be_empty(types)} OR {_may_be_header(layout, types)}"
    return connection.execute(f"SELECT count(*), ({suspects}) FROM {table}").fetchone() == (n_lines, 0)


def _may_be_empty(types: list[str]) -> str:
    return " AND ".join(
        f"c{j} IS NULL" if kind == "DOUBLE" else f"(c{j} IS NULL OR c{j} < '!' OR c{j} ^@ chr(160))"
        for j, kind in enumerate(types[:MAX_CHECKED_COLUMNS])
    )


def _may_be_header(layout: Layout, types: list[str]) -> str:
    words = {j: name for j, name in enumerate(tidy.repeatable_header(layout)) if not is_number(name)}
    if not words or any(name and types[j] == "DOUBLE" for j, name in words.items()):
        return "false"  # a word among numbers would not have parsed
    return " AND ".join(
        f"contains(c{j}, {literal(name)})" if name else f"c{j} IS NULL"
        for j, name in islice(words.items(), MAX_CHECKED_COLUMNS)
    )
