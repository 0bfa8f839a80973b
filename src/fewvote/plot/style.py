"""What all pictures share."""

import re
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis

from fewvote.text import printable

SIZE = (5.0, 3.6)  # inches; at this size the text stays legible on a phone
BLUE = "#2166ac"
ORANGE = "#d95f02"
GREY = "#9aa0a6"
INK = "#202124"
MAX_NAME_LENGTH = 24


def axes(ax: Axes | None, x: str = "", y: str = "") -> Axes:
    if ax is None:
        from matplotlib.pyplot import subplots

        ax = subplots(figsize=SIZE, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(xlabel=plain(x, 60), ylabel=plain(y, 60))
    return ax


def plain(name: Any, max_length: int = MAX_NAME_LENGTH) -> str:
    """A user's text, short enough for a label and never taken for a formula."""
    text = printable(str(name))
    if len(text) > max_length:
        text = f"{text[: max_length // 2]}…{text[1 - max_length // 2 :]}"
    return text.replace("$", r"\$")


def name_ticks(axis: Axis, names: Sequence[Any], max_labels: int = 16, max_length: int = MAX_NAME_LENGTH) -> None:
    """Label every place, or evenly spaced ones if there are too many to read."""
    places = range(0, len(names), -(-len(names) // max_labels))
    labels = [
        plain(name, max_length) for name in _distinctive_parts([str(names[place]) for place in places], max_length)
    ]
    crowded = axis.axis_name == "x" and len(labels) * max(map(len, labels)) > 30  # type: ignore[attr-defined]
    axis.set_ticks(places, labels, fontsize=9, rotation=90 if crowded else 0)


def _distinctive_parts(names: list[str], max_length: int) -> list[str]:
    """Long names without the words that all of them start or end with, so that they still differ when cut short."""
    if len(set(names)) < 2 or max(map(len, names)) <= max_length:
        return names
    words = [re.findall(r"[^\W_]+[\W_]*|[\W_]+", name) for name in names]
    head = _count_shared([parts[:-1] for parts in words])
    tail = _count_shared([parts[:head:-1] for parts in words])
    return ["…" * (head > 0) + "".join(parts[head : len(parts) - tail]) + "…" * (tail > 0) for parts in words]


def _count_shared(lists: list[list[str]]) -> int:
    """How many first words all the lists have in common."""
    return [*(len(set(words)) == 1 for words in zip(*lists, strict=False)), False].index(False)
