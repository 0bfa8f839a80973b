"""Reports as terminal text."""

from typing import Any

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from fewvote.text import printable

MAX_ROWS = 30


def render(report: Any) -> Group:
    parts: list[Any] = [Text(printable(report.headline), "bold")]
    for section in report.sections():
        columns = (
            Column(Text(printable(title)), justify="right" if place else "left", overflow="fold")
            for place, title in enumerate([section.header[0] or section.title, *section.header[1:]])
        )
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in section.rows[:MAX_ROWS]:
            table.add_row(*(Text(printable(cell)) for cell in row))
        parts += [Text(), *([Text(printable(section.title), "bold")] if section.header[0] else []), table]
        if len(section.rows) > MAX_ROWS:
            parts.append(Text(f"... and {len(section.rows) - MAX_ROWS} more", "dim"))
    return Group(*parts, *([Text()] if report.notes else []), *(Text(printable(note)) for note in report.notes))
