"""What all pictures share."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis

from fewvote.runtime.text import printable

SIZE = (5.0, 3.6)  # inches; at this size the text stays legible on a phone
BLUE, ORANGE, GREY, INK = "#2166ac", "#d95f02", "#9aa0a6", "#202124"
LONGEST_NAME = 24


def axes(ax: Axes | None, x: str = "", y: str = "") -> Axes:
    if ax is None:
        from matplotlib.pyplot import subplots

        ax = subplots(figsize=SIZE, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(xlabel=plain(x, 60), ylabel=plain(y, 60))
    return ax


def plain(name: Any, longest: int = LONGEST_NAME) -> str:
    """A user's text, short enough for a label and never taken for a formula."""
    text = printable(str(name))
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


def name_ticks(axis: Axis, names: Sequence[Any], most: int = 16, longest: int = LONGEST_NAME) -> None:
    """Label every place, or evenly spaced ones if there are too many to read."""
    places = range(0, len(names), -(-len(names) // most))
    labels = [plain(names[place], longest) for place in places]
    crowded = axis.axis_name == "x" and len(labels) * max(map(len, labels)) > 30  # type: ignore[attr-defined]
    axis.set_ticks(places, labels, fontsize=9, rotation=90 if crowded else 0)
