"""Pictures with a mark for each member, or each pair."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fewvote import owa
from fewvote.plot.style import BLUE, GREY, ORANGE, axes, name_ticks

MAX_NAMED = 20
MAX_DOTS = 3000


def member_ranks(
    scores: Any,
    names: Sequence[Any] | None = None,
    kept: Sequence[int] = (),
    label: str = "score",
    ax: Axes | None = None,
) -> Axes:
    """Members by score, smallest first, as from a pruner's `scores_`, with those at the indices `kept` marked."""
    scores = np.asarray(scores, np.float64)
    order = np.argsort(scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
    named = len(order) <= MAX_NAMED
    is_kept = np.isin(order, kept)
    ax = axes(ax, label, "" if named else "rank")
    places = np.arange(len(order)) + (0 if named else 1)
    for shown, colour, title in ((~is_kept, GREY, "dropped"), (is_kept, BLUE, "kept")):
        ax.scatter(scores[order][shown], places[shown], s=30 if named else 12, c=colour, label=title)
    if named and len(order):
        name_ticks(ax.yaxis, order.tolist() if names is None else [names[i] for i in order], MAX_NAMED)
    ax.set_ylim(len(order) * 1.02 + (-0.5 if named else 0.3), -0.5 - 0.02 * len(order))
    ax.xaxis.set_major_locator(MaxNLocator(4))
    if is_kept.any() and not is_kept.all():
        ax.legend(fontsize=9, frameon=False)
    return ax


def member_weights(weights: Any, names: Sequence[Any] | None = None, ax: Axes | None = None) -> Axes:
    """The members that have weight, heaviest first."""
    weights = np.asarray(weights, np.float64)
    order = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)]
    named = len(order) <= MAX_NAMED
    ax = axes(ax, "weight", "" if named else "rank")
    ax.barh(
        np.arange(len(order)) + (0 if named else 1), weights[order], height=0.7 if named else 1, color=BLUE, linewidth=0
    )
    if named and len(order):
        name_ticks(ax.yaxis, order.tolist() if names is None else [names[i] for i in order], MAX_NAMED)
    ax.set_ylim(max(len(order), 5) + (-0.5 if named else 0.5), -0.6)
    return ax


def kappa_error(kappa: Any, errors: Any, kept: Sequence[int] = (), ax: Axes | None = None) -> Axes:
    """A dot for each pair, from `measures.pairwise(..., "kappa")` and each member's error. Low and left is good."""
    ax = axes(ax, "kappa (agreement) of the pair", "mean error of the pair")
    errors = np.asarray(errors)
    first, second = np.triu_indices(len(errors), 1)
    both_kept = np.isin(first, kept) & np.isin(second, kept)
    for shown, colour, title in (
        (~both_kept, GREY if len(kept) else BLUE, "other pairs"),
        (both_kept, BLUE, "both kept"),
    ):
        pairs = np.flatnonzero(shown & ~np.isnan(np.asarray(kappa)[first, second]))
        pairs = np.random.default_rng(0).permutation(pairs)[:MAX_DOTS]
        i = first[pairs]
        j = second[pairs]
        few = len(pairs) < 200
        ax.scatter(
            np.asarray(kappa)[i, j],
            (errors[i] + errors[j]) / 2,
            s=22 if few else 6,
            c=colour,
            alpha=0.8 if few else 0.4,
            linewidths=0,
            label=title,
            rasterized=not few,
        )
    if both_kept.any() and not both_kept.all():
        ax.legend(fontsize=9, framealpha=0.8, edgecolor="none")
    return ax


def owa_weights(weights: Any, ax: Axes | None = None) -> Axes:
    """OWA weights by place, with their orness, dispersion and Gini index."""
    ax = axes(ax, "place, largest support first", "weight")
    n = len(weights)
    figures = (
        f"orness {owa.orness(weights):.2f}, dispersion {owa.dispersion(weights):.2f}, Gini {owa.gini(weights):.2f}"
    )
    ax.bar(
        np.arange(1, n + 1), np.asarray(weights) / np.sum(weights), width=0.7 if n <= 50 else 1, color=BLUE, linewidth=0
    )
    ax.axhline(1 / n, color=ORANGE, linewidth=1.2, label="the plain mean")
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    ax.set_title(figures, fontsize=10)
    ax.legend(fontsize=9, frameon=False)
    return ax
