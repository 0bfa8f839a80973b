"""What every report has: a decision in a sentence, some tables, and notes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from io import StringIO
from typing import Any, ClassVar

import numpy as np

from fewvote.render.grid import Grid
from fewvote.runtime.atomic import write_bytes

Picture = tuple[str, Callable[..., Any]]  # a caption, and a function that draws on `ax`


@dataclass
class Section:
    title: str
    header: list[str]
    rows: list[list[str]]


@dataclass(repr=False)
class Report:
    job: ClassVar[str]
    notes: list[str]

    @property
    def headline(self) -> str:
        raise NotImplementedError

    def sections(self) -> Iterator[Section]:
        raise NotImplementedError

    def pictures(self) -> Iterator[Picture]:
        return iter(())

    def grids(self) -> Iterator[Grid]:
        return iter(())

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON types; what the command line prints under `--json`."""
        return {"headline": self.headline, **_plain(self)}

    def to_html(self, path: Any = None) -> str:
        """One page that opens offline. It is also written to `path`, if given."""
        from fewvote.render.html import render  # Matplotlib is slow to import

        page = render(self, whole_page=True)
        if path is not None:
            write_bytes(path, page.encode())
        return page

    def _repr_html_(self) -> str:
        from fewvote.render.html import render

        return render(self, whole_page=False)

    def __rich__(self) -> Any:
        from fewvote.render.terminal import render

        return render(self)

    def __repr__(self) -> str:
        from rich.console import Console

        text = StringIO()
        Console(file=text, width=100, force_jupyter=False, force_terminal=False).print(self)
        return text.getvalue()


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and np.isfinite(value).all():
        return value.tolist()  # a confusion matrix may have millions of cells
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
