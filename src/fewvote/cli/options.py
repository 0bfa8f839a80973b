"""Options that several commands share."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from fewvote.data.files.suffixes import is_table
from fewvote.errors import InputError


def _reading(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Reading tables", show_default=False)


Separator = Annotated[str | None, _reading(help="Between cells: a character, tab or space. Default: detected.")]
Decimal = Annotated[str | None, _reading(help="The decimal mark: '.' or ','. Default: detected.")]
Encoding = Annotated[str, _reading(help="Such as cp1252 or utf-16. Default: utf-8.")]
SkipRows = Annotated[int | None, _reading(help="Lines above the table. Default: detected.")]
Header = Annotated[bool | None, _reading("--header/--no-header", help="Whether the first row holds names.")]
Sheet = Annotated[str | None, _reading(help="Which of a workbook's sheets, or a JSON file's lists, to read.")]


def _predictions(help: str, *names: str, metavar: str | None = None) -> Any:
    help = f"{help} Default: detected."
    return Option(*names, help=help, metavar=metavar, rich_help_panel="Reading predictions", show_default=False)


Layout = Annotated[
    str | None, _predictions("Each member is a file (files) or a column (wide), or each vote is a line (long).")
]
Key = Annotated[list[str] | None, _predictions("The id columns, such as query,document.")]
Classes = Annotated[list[str] | None, _predictions("The classes in the order of their columns, such as no,yes.")]
Values = Annotated[str | None, _predictions("probabilities, labels or logits.")]
Vote = Annotated[list[str] | None, _predictions("The columns of a member's prediction; repeat it.", metavar="COLUMN")]
Members = Annotated[list[str] | None, _predictions("A file, column or voter to blend; repeat it.", metavar="NAME")]
Voter = Annotated[str | None, _predictions("The column that names each line's member.", metavar="COLUMN")]
Ignored = Annotated[list[str] | None, _predictions("A column, member or file to leave out; repeat it.", metavar="NAME")]
ByPosition = Annotated[bool, _predictions("Line up the files' rows by their order, not by id.", "--by-position")]


def _submitting(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Writing a submission", show_default=False)


Like = Annotated[Path | None, _submitting(help="A sample submission, whose columns, ids and row order to write.")]
Write = Annotated[
    Literal["labels", "probabilities"] | None, _submitting(help="What to fill it with. Default: detected.")
]
Verbatim = Annotated[bool, _submitting("--verbatim", help="Put no apostrophe before ids that look like formulas.")]


def _splitting(help: str) -> Any:
    return Option(help=help, metavar="COLUMN", rich_help_panel="Splitting rows", show_default=False)


Groups = Annotated[str | None, _splitting("Rows that share its value stay together; or none. Default: detected.")]
Time = Annotated[str | None, _splitting("Validate on the latest rows by it; or none. Default: detected.")]
Ignore = Annotated[list[str] | None, _splitting("A column that is not a feature; repeat it.")]
Keep = Annotated[list[str] | None, _splitting("A feature that looks like an id or a row counter; repeat it.")]

Task = Annotated[
    Literal["classification", "regression"] | None,
    Option(help="Whether the target holds classes or numbers. Default: detected.", show_default=False),
]
Json = Annotated[bool, Option("--json", help="Print the report as JSON.")]
Page = Annotated[Path | None, Option("--report", help="Also write the report as this HTML page.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
Jobs = Annotated[int | None, Option(help="Threads to use. Default: all cores.", show_default=False)]
Scheduler = Annotated[str | None, Option(help="Fit models on the Dask cluster at this address.", show_default=False)]
TrustPickle = Annotated[bool, Option("--trust-pickle", help="Open a pickle or joblib file, which runs its code.")]


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Fail before the work, not after it."""
    sources = [path for path in inputs if path is not None and path.exists()]
    targets = list(filter(None, outputs))
    if len({out.resolve() for out in targets}) < len(targets):
        raise InputError("Two outputs have the same name, and one would overwrite the other.")
    for out in targets:
        if out.is_dir() or not out.parent.is_dir():
            raise InputError(f"Cannot write {out}: name a file in a folder that exists.")
        if out.exists() and any(out.samefile(source) for source in sources):
            raise InputError(f"{out} is also an input, and would be overwritten. Choose another name.")
        parents = out.resolve().parents
        if is_table(out) and (folders := [source for source in sources if source.resolve() in parents]):
            raise InputError(f"{out} is inside {folders[0]}, whose tables are all read as input. Write it elsewhere.")


def check_like(like: Path | None, write: str | None, verbatim: bool) -> None:
    if like is None and (write or verbatim):
        raise InputError("--write and --verbatim say how to fill a sample submission. Name one with --like.")


def names(texts: list[str] | None) -> list[str] | None:
    """From an option that takes a list with commas, and may be repeated."""
    return None if texts is None else [name.strip() for text in texts for name in next(csv.reader([text])) or [""]]
