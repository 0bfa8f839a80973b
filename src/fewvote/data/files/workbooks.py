"""A workbook's sheet as CSV text, with a line for each row, so that it is read by the same rules."""

import csv
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from fewvote.data.files.layout import TableFormat
from fewvote.errors import InputError
from fewvote.runtime.extras import require
from fewvote.text import folded, preview

MAX_WHOLE = 2.0**63  # larger numbers keep their exponent

# A formula that gives empty text has the type "str".
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')


def sheet_to_csv(path: Path, file: BinaryIO, format: TableFormat, text: TextIO) -> str:
    """Write the sheet's cells to `text`. Returns the sheet's name."""
    calamine = require("python_calamine", "excel")
    has_merged_cells = path.suffix.lower() != ".ods"  # calamine does not read those of OpenDocument
    try:
        with calamine.CalamineWorkbook.from_filelike(file) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
            named = [name for name in names if format.sheet is not None and folded(name) == folded(format.sheet)]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=has_merged_cells) for name in named or names]
    except calamine.CalamineError as error:
        raise InputError(f"Cannot read {path}, which may be damaged or have a password: {error}") from error
    if path.suffix.lower() in (".xlsx", ".xlsm") and zipfile.is_zipfile(file):
        _warn_of_uncalculated(path, file)
    sheet = _only_sheet(path, [sheet for sheet in sheets if sheet.height], format.sheet)
    decimal = format.decimal or "."
    rows = [[_spell(cell, decimal) for cell in row] for row in sheet.iter_rows(preserve_errors=True)]
    if has_merged_cells:
        _fill_merged(rows, sheet.merged_cell_ranges, left=sheet.start[1])
    csv.writer(text, lineterminator="\n").writerows(_without_empty_columns(rows))
    return sheet.name


def _warn_of_uncalculated(path: Path, file: BinaryIO) -> None:
    """calamine gives a formula with no saved result as an empty cell."""
    try:
        with zipfile.ZipFile(file) as book:
            sheets = [name for name in book.namelist() if name.startswith("xl/worksheets/")]
            cells = [cell.decode() for name in sheets for cell in _UNCALCULATED.findall(book.read(name))]
    except zipfile.BadZipFile as error:
        raise InputError(f"Cannot read {path}, which may be damaged: {error}") from error
    if cells:
        warnings.warn(
            f"Formulas in {path} that have no saved result, and so are missing: {len(cells):,} ({preview(cells, 3)}). "
            "Open and save it in a spreadsheet program.",
            stacklevel=2,
        )


def _only_sheet(path: Path, sheets: list[Any], wanted: str | None) -> Any:
    """A lone sheet needs no name, so that one --sheet suits the predictions and a plain workbook of truth."""
    if not sheets:
        raise InputError(f"{path} is empty." if wanted is None else f"{path} has nothing in a sheet {wanted!r}.")
    if len(sheets) > 1:
        problem = "has several sheets with data" if wanted is None else f"has no sheet {wanted!r}"
        raise InputError(
            f"{path} {problem}. Name one of {preview([sheet.name for sheet in sheets], 12)} with --sheet, "
            "or save each as a file of its own."
        )
    return sheets[0]


def _spell(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        # Every number is stored as a float, ids and classes too.
        return str(int(cell)) if cell.is_integer() and abs(cell) < MAX_WHOLE else repr(cell).replace(".", decimal)
    if isinstance(cell, str):
        return " ".join(cell.strip().splitlines())
    if error := getattr(cell, "value", None):
        return "?" if error == "#N/A" else error
    return str(cell)


def _fill_merged(rows: list[list[str]], ranges: list[Any], left: int) -> None:
    """A cell that is merged down several rows is stored in the first alone, but stands for all."""
    for (top, column), (bottom, _) in ranges:
        if top < len(rows) and 0 <= column - left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[column - left] = rows[top][column - left]


def _without_empty_columns(rows: list[list[str]]) -> Iterator[list[str]]:
    """A title or note that stands alone in a margin moves into the first column."""
    full_rows = [row for row in rows if len(row) - row.count("") > 1] or rows
    kept = [j for j in range(len(rows[0])) if any(row[j] for row in full_rows)]
    for row in rows:
        cells = [row[j] for j in kept]
        if not any(cells):
            cells[0] = "".join(row)
        yield cells if any(cells) else []
