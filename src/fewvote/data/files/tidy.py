"""Tidy the lines of a text table by hand: drop what is no data, and name the line that cannot be mended."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from fewvote.data.files.layout import Layout, Record, split, trimmed
from fewvote.data.files.spelling import is_number
from fewvote.errors import InputError

MAX_FOOTER_ROWS = 9

_OPEN_QUOTE = re.compile(r'(^|[,;|\t]) *"([^"]|"")*$')
_TOTAL = re.compile(r"(grand )?(totals?|sum)( \(.*\))?:?", re.IGNORECASE)
_NOTE = re.compile(r"#|\(\d+ rows?|(source|notes?)\b.*:", re.IGNORECASE)


def line_after(record: Record) -> int:
    number, line = record
    return number + max(1, line.count("\n"))


def join_quoted(path: Path, lines: Iterator[Record]) -> Iterator[Record]:
    """Join the lines of a row that has a line break inside quotes."""
    for number, line in lines:
        if '"' in line and line.count('"') % 2 and _OPEN_QUOTE.search(line.removeprefix("\ufeff")):
            for _, more in lines:
                line += more
                if more.count('"') % 2 or len(line) > csv.field_size_limit():
                    break
            if line.count('"') % 2:
                raise InputError(f"{path}, line {number}: a quote is never closed. Close or remove it.")
        yield number, line


def repeatable_header(layout: Layout) -> list[str]:
    """The header, unless its repeats cannot be told from data, which may well equal 0,1,2."""
    return [] if not layout.header or all(map(is_number, layout.header)) else layout.header


def data_rows(records: Iterable[Record], layout: Layout) -> Iterator[Record]:
    """Leave out empty rows, and the header wherever joined files repeat it."""
    # In a single column, "" is how writers tell a missing value from an empty row.
    padding = " \t\n\x1a\xa0" + layout.separator + ('"' if layout.width > 1 else "")
    header = repeatable_header(layout)
    longest_name = max((name for name in header if '"' not in name), key=len, default="")
    for number, line in records:
        may_be_header = header and longest_name in line
        if may_be_header and trimmed(split(line.removeprefix("\ufeff"), layout.separator)) == header:
            continue
        if line.lstrip(padding):
            yield number, line


def may_be_footer(line: str, layout: Layout) -> bool:
    row = split(line, layout.separator)
    first = next(filter(None, row), "")
    if layout.width == 1 or is_number(first) or first in layout.first_column:
        return False
    return len(trimmed(row)) == 1 or _is_total(row)


def _is_total(row: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    return bool(filled and _TOTAL.fullmatch(filled[0])) and all(map(is_number, filled[1:]))


def without_footer(path: Path, records: list[Record], first_line: int, layout: Layout) -> list[Record]:
    """The last rows of a table, which begin at `first_line`, without the totals and notes at their end."""
    for _ in range(min(MAX_FOOTER_ROWS, len(records))):
        stands_apart = records[-1][0] > (line_after(records[-2]) if len(records) > 1 else first_line)
        if not _is_footer(path, records[-1], stands_apart, layout):
            break
        records = records[:-1]
    return records


def _is_footer(path: Path, record: Record, stands_apart: bool, layout: Layout) -> bool:
    number, line = record
    if not may_be_footer(line, layout):
        return False
    row = split(line, layout.separator)
    is_under_numbers = bool(row[0]) and all(map(is_number, layout.first_column))
    if not _is_total(row):
        return is_under_numbers or stands_apart or bool(_NOTE.match(row[0]))
    if is_under_numbers or sum(map(bool, row)) < layout.width:
        return True
    raise InputError(
        f"{path}, line {number}: {row[0]!r} looks like a row of totals. Delete it, or move it up if it is data."
    )


def mended(path: Path, record: Record, layout: Layout) -> str:
    """The row with exactly the table's number of cells, and no spaces around its quotes."""
    number, line = record
    separator = layout.separator
    if separator != " " and '"' not in line and line.count(separator) == layout.width - 1:
        return line
    row = split(line, separator)
    if len(row) < layout.width or any(row[layout.width :]):
        raise InputError(
            f"{path}, line {number} has {len(row)} cells, but the table has {layout.width} columns. "
            "Mend that line, or check --separator and --skip-rows."
        )
    return separator.join(['"' + cell.replace('"', '""') + '"' for cell in row[: layout.width]]) + "\n"
