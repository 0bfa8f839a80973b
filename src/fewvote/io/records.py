"""Stream the data rows of a text table as regular CSV, each with its line number."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from pathlib import Path

from fewvote.errors import InputError
from fewvote.io.layout import Layout, Record, TableFormat, find_layout, split, trimmed
from fewvote.io.spelling import is_number

_SAMPLE_ROWS = 1_000
_SAMPLE_CHARACTERS = 200_000
_FOOTER_ROWS = 10
_CHUNK_CELLS, _CHUNK_ROWS = 2**17, 512
_OPEN_QUOTE = re.compile(r'(^|[,;|\t]) *"([^"]|"")*$')
_TOTAL = re.compile(r"(grand )?(totals?|sum)( \(.*\))?:?", re.IGNORECASE)
_NOTE = re.compile(r"#|\(\d+ rows?|(source|notes?)\b.*:", re.IGNORECASE)


def read_records(path: Path, lines: Iterable[str], format: TableFormat) -> tuple[Layout, Iterator[Record]]:
    """The layout of a table and its rows, which all have `layout.width` cells."""
    numbered = islice(enumerate(lines, 1), format.skip_rows, None)
    sample, size = [], 0
    for number, line in _join_quoted(path, numbered):
        if "\0" in line:
            raise InputError(f"{path} is not {format.encoding} text. If it is UTF-16, pass --encoding utf-16.")
        sample.append((number, line.removeprefix("\ufeff")))
        size += len(line)
        if len(sample) >= (_SAMPLE_ROWS if size < _SAMPLE_CHARACTERS else 30):
            break
    layout = find_layout(path, sample, format)
    return layout, chain.from_iterable(_regular_chunks(path, sample, numbered, layout))


def chunks(records: Iterator[Record], width: int) -> Iterator[list[Record]]:
    """Runs of rows, long enough to spare a Python step for each and short enough to stay small."""
    size = min(max(_CHUNK_CELLS // width, 1), _CHUNK_ROWS)
    return iter(lambda: list(islice(records, size)), [])


def _regular_chunks(
    path: Path, sample: list[Record], lines: Iterator[Record], layout: Layout
) -> Iterator[Iterable[Record]]:
    """Plain chunks pass as they are. The last rows are held back, since they may be a footer."""

    def mended(records: list[Record]) -> Iterator[Record]:
        return ((number, _regular(path, number, line, layout)) for number, line in records)

    held = list(_data_rows(sample, layout))
    for chunk in chunks(lines, layout.width):
        if len(chunk) >= _FOOTER_ROWS and _is_plain([line for _, line in chunk], layout):
            yield chain(mended(held), chunk[:-_FOOTER_ROWS])
            held = chunk[-_FOOTER_ROWS:]
        else:
            held += _data_rows(_join_quoted(path, iter(chunk), lines), layout)
            yield mended(held[:-_FOOTER_ROWS])
            held = held[-_FOOTER_ROWS:]
    yield mended(held[:-_FOOTER_ROWS])
    yield mended(_without_footer(path, held[-_FOOTER_ROWS:], layout))


def _is_plain(lines: list[str], layout: Layout) -> bool:
    """Whether none of the lines needs to be joined, left out or mended."""
    separator, sign = layout.separator, _header_sign(layout)
    text = "".join(lines)
    return (
        set(map(str.count, lines, repeat(separator))) == {layout.width - 1}
        and all(map(str.lstrip, lines, repeat(_padding(layout))))
        and (sign is None or sign not in text)
        and ('"' not in text or _has_plain_quotes(text.replace("\n", separator), separator))
        and (separator != " " or text.replace("\n", " ") == " ".join(text.split()) + " ")
    )


def _join_quoted(path: Path, lines: Iterator[Record], later: Iterable[Record] = ()) -> Iterator[Record]:
    """Join the lines of a row that has a line break inside quotes. The last row may end among the `later` lines."""
    for number, line in lines:
        if '"' in line and line.count('"') % 2 and _OPEN_QUOTE.search(line.removeprefix("\ufeff")):
            for _, more in chain(lines, later):
                line += more
                if more.count('"') % 2 or len(line) > csv.field_size_limit():
                    break
            if line.count('"') % 2:
                raise InputError(f"{path}, line {number}: a quote is never closed. Close or remove it.")
        yield number, line


def _data_rows(records: Iterable[Record], layout: Layout) -> Iterator[Record]:
    """Leave out titles, empty rows, and the header wherever joined files repeat it."""
    padding, sign = _padding(layout), _header_sign(layout)
    for number, line in records:
        if number < layout.first_line or not line.lstrip(padding):
            continue
        is_suspect = sign is not None and sign in line
        if not (is_suspect and trimmed(split(line.removeprefix("\ufeff"), layout.separator)) == layout.header):
            yield number, line


def _padding(layout: Layout) -> str:
    """All that an empty row may hold. In a single column, "" is how writers tell a missing value from one."""
    return " \t\n\x1a\xa0" + layout.separator + ('"' if layout.width > 1 else "")


def _header_sign(layout: Layout) -> str | None:
    """Text that any repeat of the header holds, or None if repeats cannot be told: data may well equal 0,1,2."""
    if not layout.header or all(map(is_number, layout.header)):
        return None
    return max((name for name in layout.header if '"' not in name), key=len, default="")


def _without_footer(path: Path, tail: list[Record], layout: Layout) -> list[Record]:
    while len(tail) > 1 and layout.width > 1 and _is_footer(path, tail[-1], tail[-2], layout):
        tail.pop()
    return tail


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
        raise InputError(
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
        raise InputError(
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
