"""Work out from its first lines how a text table is laid out."""

import csv
import re
import sys
from collections import Counter
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

from fewvote.data.files.spelling import find_decimal, is_number, possible_thousands, resembles_number
from fewvote.errors import InputError
from fewvote.questions import Answer, Options, Question
from fewvote.text import MISSING_NUMBER

MAX_COLUMNS = 100_000
_SEPARATORS = "\t;|,"  # ties go to the first: commas also turn up inside numbers and text
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}
_FRACTION = re.compile(r"-?\d*\.\d*[1-9]\d*([eE][+-]?\d+)?")
_INTEGER = re.compile(r"-?\d+")

Record = tuple[int, str]  # a line number, and the text of the row that starts there
Row = list[str]


@dataclass(frozen=True)
class TableFormat:
    """What the user says about a table. None means that it is worked out from the file."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None
    header: bool | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        separator = self.separator
        if separator not in (None, *_SEPARATOR_NAMES) and not re.fullmatch(r'[^\w"\r\n]', separator or ""):
            raise InputError(f"--separator takes one punctuation mark, 'tab' or 'space', not {separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.skip_rows is not None and not 0 <= self.skip_rows <= sys.maxsize:
            raise InputError(f"--skip-rows takes a number of lines, 0 or more, not {self.skip_rows}.")

    @property
    def options(self) -> Options:
        """Those that are not at their defaults."""
        return {name: value for name, value in asdict(self).items() if value != getattr(TableFormat, name)}


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    width: int
    header: Row | None
    first_line: int  # of the data
    first_column: frozenset[str]  # a sample, to tell a footer from data
    fractions: frozenset[int]  # the columns that begin with numbers, not all of them whole

    @property
    def names(self) -> list[str]:
        header = dict(enumerate(self.header or ()))
        return [header[j] if header.get(j) or (j == 0 and header) else f"column{j + 1}" for j in range(self.width)]


def split(line: str, separator: str) -> Row:
    """The stripped cells of one row. Any run of spaces counts as one separator."""
    if '"' not in line:
        cells = line.split(None if separator == " " else separator)
    else:
        cells = next(csv.reader([line.strip(" \n")], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def trimmed(row: Row) -> Row:
    """The row without the empty cells at its end."""
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]


def check_width(path: Path, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"{path} has {width:,} columns, and at most {MAX_COLUMNS:,} are read. "
            "Give each item a row of its own, or check --separator."
        )


def find_layout(path: Path, sample: list[Record], format: TableFormat) -> Layout:
    declared = re.fullmatch(r'"?sep=(\W)\W*', sample[0][1].rstrip("\n"), re.IGNORECASE) if sample else None
    sample = sample[1:] if declared else sample
    separator = format.separator or (declared[1] if declared else _find_separator(sample, format.decimal))
    separator = _SEPARATOR_NAMES.get(separator, separator)
    filled = [(number, row) for number, line in sample if any(row := split(line, separator))]
    if not filled:
        raise InputError(f"{path} is empty{' below the lines of --skip-rows' if format.skip_rows else ''}.")
    numbers = [number for number, _ in filled]
    rows = [row for _, row in filled]
    check_width(path, max(map(len, rows)))

    start = _count_titles(numbers, rows) if format.skip_rows is None else 0
    first = rows[start]
    body = rows[start + 1 :]
    has_header = _is_header(first, body) if format.header is None else format.header
    if has_header is None:
        raise Question(
            f"{path}, line {numbers[start]}: {', '.join(first[:5])!r} could be column names or data.",
            [Answer("they are names", {"header": True}), Answer("they are data", {"header": False})],
        )
    if format.header is None and not has_header and any(row[0][:1] != "#" for row in rows[:start]):
        raise InputError(
            f"{path}: line {numbers[0]} does not fit the rows below it, and no header follows it. If it is "
            f"a title, pass --skip-rows {numbers[start] - 1}; if not, check --separator and --decimal."
        )
    data = body if has_header else rows[start:]
    if format.decimal is None and separator in ";\t" and (cell := possible_thousands(chain.from_iterable(data))):
        raise Question(
            f"{path}: the point in numbers such as {cell} may be a decimal mark or a thousands mark. "
            "If it is a thousands mark, save the file without those.",
            [Answer("it is a decimal mark", {"decimal": "."})],
        )
    decimal = format.decimal or find_decimal(chain.from_iterable(data))
    numeric = _numeric_columns(data) if decimal == "." else {}
    return Layout(
        separator,
        decimal,
        width=max(len(trimmed(row[: len(first)])) for row in rows[start:]),
        header=trimmed(first) if has_header else None,
        first_line=numbers[start] + has_header,
        first_column=frozenset(row[0] for row in data[: len(data) // 2 + 1]),
        fractions=frozenset(j for j, cells in numeric.items() if any(map(_FRACTION.fullmatch, cells))),
    )


def _find_separator(sample: list[Record], decimal: str | None) -> str:
    """The separator that cuts the most lines into the same number of cells."""
    lines = [line.replace("\n", " ") for _, line in sample if line.strip()][:50]

    def agreement(separator: str) -> tuple[int, int]:
        widths = Counter(len(split(line, separator)) for line in lines if separator in line)
        del widths[1]
        if 3 * widths.total() < len(lines):
            return 0, 1
        return max(((count, width) for width, count in widths.items()), default=(0, 1))

    if not lines or (decimal == "," and all(is_number(line.strip()) for line in lines[1:] or lines)):
        return ";"
    best = max(_SEPARATORS, key=lambda separator: agreement(separator)[0])
    count, _ = agreement(best)
    spaced, width = agreement(" ")
    # Spaces also occur inside cells, so they must explain the file better, commas and all.
    words = split(lines[len(lines) // 2], " ")
    commas_are_decimal = best == "," and all(is_number(word) for word in words if "," in word)
    is_regular = 5 * spaced >= 4 * len(lines) and (width > 2 or len(split(lines[0], " ")) == width)
    if is_regular and spaced > count and (not count or commas_are_decimal):
        return " "
    return best if count else ","


def _count_titles(numbers: list[int], rows: list[Row]) -> int:
    """How many of the first rows are titles or notes above the table."""
    length = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    width = max(len(trimmed(row)) for row in rows if len(row) == length)
    for index, row in enumerate(rows[:-1]):
        filled = [cell for cell in row if cell]
        if is_number(filled[0]):
            return index
        is_sparse = 2 * len(filled) <= width and (bool(row[0]) or width > 2)
        stands_apart = numbers[index + 1] > numbers[index] + 1 or row[0].startswith("#")
        is_odd = stands_apart or len(row) < width or len(trimmed(row)) > width
        if not is_sparse and not (is_odd and _has_header_soon(rows[index + 1 :])):
            return index
    return 0


def _has_header_soon(rows: list[Row]) -> bool:
    """Whether one of the next few rows has a word over every column of numbers."""
    columns = _numeric_columns(rows[min(5, len(rows) // 2) :])
    return bool(columns) and any(
        all(j < len(row) and (_is_word(row[j]) or (j == 0 and not row[j])) for j in columns) and any(row[1:])
        for row in rows[:5]
    )


def _is_word(cell: str) -> bool:
    return cell not in MISSING_NUMBER and not resembles_number(cell)


def _numeric_columns(rows: list[Row]) -> dict[int, Row]:
    """The cells of the columns that hold mostly numbers, by position."""
    rows = rows[: 50 if rows and len(rows[0]) < 500 else 8]
    columns = {}
    for j in range(max(map(len, rows), default=0)):
        cells = [row[j] for row in rows if j < len(row) and row[j] not in MISSING_NUMBER]
        if 2 * sum(map(resembles_number, cells)) > len(cells):
            columns[j] = cells
    return columns


def _is_header(first: Row, body: list[Row]) -> bool | None:
    """Whether the first row names the columns, or None if it could as well be data."""
    if not body:
        return not any(map(is_number, first))
    others = [row for row in body if row != first or len(first) == 1]

    def recurs(j: int) -> bool:
        return any(row[j : j + 1] == [first[j]] for row in others)

    numeric = {j: cells for j, cells in _numeric_columns(others).items() if j < len(first)}
    if any(_is_word(first[j]) and not recurs(j) for j in numeric):
        return True
    if 0 in numeric and not first[0] and not recurs(0):
        return True  # the unnamed index that pandas writes
    names = {j: first[j] for j in numeric if first[j] not in MISSING_NUMBER}
    if not names:
        # A class may share its name with a column, but hardly with half of them.
        words = [j for j, cell in enumerate(first) if cell]
        return 2 * sum(map(recurs, words)) < len(words) or (not numeric and _are_names(first, others))
    if len(set(names.values())) < len(names) or not all(map(_INTEGER.fullmatch, names.values())):
        return False
    # Whole numbers may name classes, as in 0,1,2 over columns of probabilities.
    whole = [[bool(_INTEGER.fullmatch(cell)) for cell in numeric[j]] for j in names]
    if len(names) > 1 and not any(map(any, whole)):
        return True
    counts_up = list(names.values()) == [str(k) for k in range(len(names))]
    return None if counts_up and (len(names) > 2 or not any(map(all, whole))) else False


def _are_names(first: Row, body: list[Row]) -> bool:
    """Whether some cell heads a column of a few repeated categories without being one of them."""
    columns = (Counter(column) for column in zip(*(row for row in body if len(row) == len(first)), strict=True))
    return any(name not in counts and min(counts.values()) > 2 for name, counts in zip(first, columns, strict=False))
