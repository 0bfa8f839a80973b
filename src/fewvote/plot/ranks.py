"""Methods' mean ranks across data sets."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fewvote.plot.style import BLUE, GREY, SIZE, axes, name_ticks

INCHES_PER_METHOD = 0.2
MAX_NAMED = 80
BAR_SPACING = 0.5  # in methods


def critical_difference(report: Any, ax: Axes | None = None) -> Axes:
    """Each method's mean rank, from a report of `rank_methods`. A bar joins methods of which no two clearly differ."""
    ranks = np.array(list(report.mean_ranks.values()))
    ax = axes(ax, "mean rank; 1 is best")
    figure = ax.get_figure(root=True)
    if figure is not None and len(figure.axes) == 1:
        figure.set_figheight(max(SIZE[1], 1 + INCHES_PER_METHOD * min(len(ranks), MAX_NAMED)))
    runs = _runs_alike(report.differs)
    levels = BAR_SPACING * np.arange(-len(runs), 0) - 0.4
    top = min(levels, default=0) - 0.5
    places = np.arange(len(ranks))
    ax.hlines(places, 0.5, ranks, GREY, linewidth=0.6)
    ax.vlines(ranks, top, places, GREY, linewidth=0.6)
    ax.plot(ranks, places, "o", color=BLUE, markersize=4)
    for level, (first, last) in zip(levels, runs, strict=True):
        ax.plot(ranks[[first, last]], [level, level], color=BLUE, linewidth=3, solid_capstyle="projecting")
    name_ticks(ax.yaxis, report.methods, MAX_NAMED, 32)
    ax.set(xlim=(0.5, len(ranks) + 0.2), ylim=(len(ranks) - 0.5, top))
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    ax.xaxis.set(ticks_position="top", label_position="top", major_locator=MaxNLocator(integer=True))
    ax.tick_params(axis="y", length=0)
    return ax


def _runs_alike(differs: np.ndarray) -> list[tuple[int, int]]:
    """The first and last method of each longest run."""
    runs: list[tuple[int, int]] = []
    last = 0
    for first in range(len(differs)):
        last = max(last, first)
        while last + 1 < len(differs) and not differs[last + 1, first : last + 1].any():
            last += 1
        if last > max(first, runs[-1][1] if runs else 0):
            runs.append((first, last))
    return runs
