"""Stream the data rows of a text table as regular CSV, each with its line number."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from fewvote.io.layout import Layout, Record, TableFormat, find_layout, split, trimmed
from fewvote.io.spelling import is_number

_SAMPLE_ROWS = 1_000
_SAMPLE_CHARACTERS = 200_000
_FOOTER_ROWS = 10
_OPEN_QUOTE = re.compile(r'(^|[,;|\t]) *"([^"]|"")*$')
_TOTAL = re.compile(r"(grand )?(totals?|sum)( \(.*\))?:?", re.IGNORECASE)
_NOTE = re.compile(r"#|\(\d+ rows?|(source|notes?)\b.*:", re.IGNORECASE)


def read_records(path: Path, lines: Iterable[str], format: TableFormat) -> tuple[Layout, Iterator[Record]]:
    """The layout of a table and its rows, which all have `layout.width` cells."""
    records = _join_quoted(path, islice(enumerate(lines, 1), format.skip_rows, None))
    sample, size = [], 0
    for number, line in records:
        if "\0" in line:
            raise ValueError(f"{path} is not {format.encoding} text. If it is UTF-16, pass --encoding utf-16.")
        sample.append((number, line.removeprefix("\ufeff")))
        size += len(line)
        if len(sample) >= (_SAMPLE_ROWS if size < _SAMPLE_CHARACTERS else 30):
            break
    layout = find_layout(path, sample, format)
    rows = _without_footer(path, _data_rows(chain(sample, records), layout), layout)
    return layout, ((number, _regular(path, number, line, layout)) for number, line in rows)


def _join_quoted(path: Path, lines: Iterator[Record]) -> Iterator[Record]:
    """Join the lines of a row that has a line break inside quotes."""
    for number, line in lines:
        if '"' in line and line.count('"') % 2 and _OPEN_QUOTE.search(line.removeprefix("\ufeff")):
            for _, more in lines:
                line += more
                if more.count('"') % 2 or len(line) > csv.field_size_limit():
                    break
            if line.count('"') % 2:
                raise ValueError(f"{path}, line {number}: a quote is never closed. Close or remove it.")
        yield number, line


def _data_rows(records: Iterable[Record], layout: Layout) -> Iterator[Record]:
    """Leave out titles, empty rows, and the header wherever joined files repeat it."""
    # In a single column, "" is how writers tell a missing value from an empty line.
    padding = " \t\n\x1a\xa0" + layout.separator + ('"' if layout.width > 1 else "")
    header = layout.header or []
    longest_word = max((name for name in header if '"' not in name), key=len, default="")
    can_repeat = not all(map(is_number, header))  # a row of data may well equal 0,1,2
    for number, line in records:
        if number < layout.first_line or not line.lstrip(padding):
            continue
        is_suspect = can_repeat and longest_word in line
        if not (is_suspect and trimmed(split(line.removeprefix("\ufeff"), layout.separator)) == header):
            yield number, line


def _without_footer(path: Path, records: Iterator[Record], layout: Layout) -> Iterator[Record]:
    tail = deque(islice(records, _FOOTER_ROWS))
    for record in records:
        tail.append(record)
        yield tail.popleft()
    while len(tail) > 1 and layout.width > 1 and _is_footer(path, tail[-1], tail[-2], layout):
        tail.pop()
    yield from tail


def _is_footer(path: Path, record: Record, previous: Record, layout: Layout) -> bool:
    number, line = record
    row = split(line, layout.separator)
    filled = [cell for cell in row if cell] or [""]
    if is_number(filled[0]) or filled[0] in layout.first_column:
        return False
    is_under_numbers = bool(row[0]) and all(map(is_number, layout.first_column))
    if _TOTAL.fullmatch(filled[0]) and all(map(is_number, filled[1:])):
        if is_under_numbers or len(filled) < layout.width:
            return True
        raise ValueError(
            f"{path}, line {number}: {filled[0]!r} looks like a row of totals. Delete it, or move it up if it is data."
        )
    stands_apart = number > previous[0] + max(1, previous[1].count("\n"))
    is_note = is_under_numbers or stands_apart or bool(_NOTE.match(filled[0]))
    return is_note and len(trimmed(row)) == 1


def _regular(path: Path, number: int, line: str, layout: Layout) -> str:
    """The row with exactly the table's number of cells, and no spaces around its quotes."""
    separator, width = layout.separator, layout.width
    if '"' not in line:
        if separator == " ":
            line = " ".join(line.split()) + "\n"
        if line.count(separator) == width - 1:
            return line
    elif line.count(separator) == width - 1 and _has_plain_quotes(line, separator):
        return line
    row = split(line, separator)
    if len(row) < width or any(row[width:]):
        raise ValueError(
            f"{path}, line {number} has {len(row)} cells, but the table has {width} columns. "
            "Mend that line, or check --separator and --skip-rows."
        )
    return separator.join('"' + cell.replace('"', '""') + '"' for cell in row[:width]) + "\n"


def _has_plain_quotes(line: str, separator: str) -> bool:
    """Whether every pair of quotes wraps a whole cell with no separator in it."""
    parts = line.split('"')
    outside = separator + '"'.join(parts[::2]).rstrip("\n") + separator
    pairs, unpaired = divmod(len(parts) - 1, 2)
    return (
        not unpaired
        and outside.count(separator) == line.count(separator) + 2
        and outside.count(separator + '"') == outside.count('"' + separator) == pairs
    )
