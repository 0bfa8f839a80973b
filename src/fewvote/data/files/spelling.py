"""How numbers and missing values are spelled in a cell."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from fewvote.text import MISSING_NUMBER

BOOLEANS = {"false": 0.0, "true": 1.0}
MAX_LEVELS = 20  # as many price bands as a column of classes may have
MAX_UNITS = 4  # in one column, such as g, kg, lb and lbs

_NUMBER = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf(inity)?)", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-][0-9]{1,2})?")
_GROUPED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DRESSED_NUMBER = re.compile(r"[(+-]?[$€£¥]?\s?[+-]?\d+([,'\u2019\s]\d{3}|\.\d{3})*([.,]\d+)?\s?[%$€£¥)-]?")
_QUANTITY = re.compile(
    r"[+\u2212-]?\d+(?P<fraction>[.,]\d+)*(?P<space> ?)(?P<unit>°?[^\W\d_]{1,12}(/[^\W\d_]+)?[.23]?|°)"
)
_TO_POINT = {".": str.maketrans("\u2212", "-"), ",": str.maketrans("\u2212,.", "-.,")}


def to_number(cell: str, decimal: str) -> float | None:
    """The number in a stripped cell, NaN for a missing marker, or None for anything else."""
    if cell in MISSING_NUMBER:
        return math.nan
    cell = cell.translate(_TO_POINT[decimal])
    return float(cell) if _NUMBER.fullmatch(cell) else None


def to_integer(cell: str, decimal: str) -> int | None:
    """The 64-bit integer that `1` or `1.0` spells, or None for anything else, `01` and `+1` included."""
    cell = cell.translate(_TO_POINT[decimal])
    if not _PLAIN_NUMBER.fullmatch(cell):
        return None
    value = Decimal(cell)
    return int(value) if abs(value) < 2**63 and value == int(value) else None


def canonical(cell: str, decimal: str = ".") -> str:
    """One spelling for `615` and `615.0`, and for `True` and `true`. `01` stays apart from `1`."""
    if cell.isdigit():
        return cell
    if cell.lower() in ("true", "false"):
        return cell.lower()
    integer = to_integer(cell, decimal)
    return cell if integer is None else str(integer)


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return bool(_NUMBER.fullmatch(cell.replace(",", ".").replace("\u2212", "-")))


def resembles_number(cell: str) -> bool:
    """Whether a person would read a number, as in `1,234.5`, `12%` or `$3`."""
    return is_number(cell) or bool(_DRESSED_NUMBER.fullmatch(cell))


def are_dressed_numbers(cells: Sequence[str]) -> bool:
    """Whether these distinct cells are many numbers with thousands marks or signs, which would pass for classes."""
    return len(cells) > MAX_LEVELS and all(cell in MISSING_NUMBER or resembles_number(cell) for cell in cells)


def are_quantities(cells: Iterable[str]) -> bool:
    """Whether most of these distinct cells are numbers with units, as `12.5 kg` is and the seat `12A` is not."""
    cells = set(cells) - MISSING_NUMBER
    matches = [match for cell in cells if (match := _QUANTITY.fullmatch(cell))]
    units = {match["unit"].casefold() for match in matches}
    is_set_apart = any(match["fraction"] or match["space"] for match in matches)
    return 2 * len(matches) > len(cells) and len(units) <= (MAX_UNITS if is_set_apart else 1)


def find_decimal(cells: Iterable[str]) -> str:
    """A comma if some cell can only be read with one and none needs a point. `1,234` proves nothing."""
    found = "."
    for cell in cells:
        if ("," in cell or "." in cell) and is_number(cell) and not _GROUPED_THOUSANDS.fullmatch(cell):
            if "." in cell:
                return "."
            found = ","
    return found


def possible_thousands(cells: Iterable[str]) -> str | None:
    """A number such as `1.234`, if every number with a point looks like that."""
    first = None
    for cell in cells:
        if "." in cell and is_number(cell):
            if not _GROUPED_THOUSANDS.fullmatch(cell):
                return None
            first = first or cell
    return first
