"""Matrices as coloured grids."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fewvote.plot.style import INK, axes, name_ticks
from fewvote.profile import as_profile

MAX_NAMED = 14
MAX_WRITTEN = 10  # rows or columns, for the cells to show their numbers


def confusion(matrix: Any, classes: Sequence[Any] | None = None, ax: Axes | None = None) -> Axes:
    """Counts, true by predicted, coloured by their share of each true class."""
    matrix = np.asarray(matrix, np.float64)
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)
    names = range(len(matrix)) if classes is None else classes
    return _grid(
        axes(ax, "predicted", "true"),
        shares,
        names,
        names,
        label="share of the true class",
        vmax=1,
        numbers=matrix,
        spec=".0f",
    )


def diversity_matrix(
    matrix: Any, names: Sequence[Any] | None = None, label: str = "disagreement", ax: Axes | None = None
) -> Axes:
    """A matrix from `measures.pairwise`. Pairs with no rows in common are blank."""
    matrix = np.asarray(matrix, np.float64)
    names = range(len(matrix)) if names is None else names
    return _grid(axes(ax), matrix, names, names, label=label, vmax=None, numbers=matrix, spec=".2f")


def decision_profile(profile: Any, row: int = 0, ax: Axes | None = None) -> Axes:
    """What each member says about one row. Absent members are blank. Of many classes, the likeliest are shown."""
    profile = as_profile(profile)
    one = profile.take(np.array([range(profile.n_samples)[row]]))
    values = one.proba[:, 0] if one.mask is None else np.where(one.mask, one.proba[:, 0], np.nan)
    shown = np.sort(np.argsort(-np.nansum(values, axis=0), kind="stable")[:MAX_NAMED])
    title = "class" if len(shown) == profile.n_classes else f"the {len(shown)} likeliest of {profile.n_classes} classes"
    values = values[:, shown]
    classes = profile.classes[shown].tolist()
    return _grid(
        axes(ax, title), values, profile.names, classes, label="probability", vmax=1, numbers=values, spec=".2f"
    )


def _grid(
    ax: Axes,
    colours: np.ndarray,
    rows: Any,
    columns: Any,
    *,
    label: str,
    vmax: float | None,
    numbers: np.ndarray,
    spec: str,
) -> Axes:
    image = ax.imshow(colours, "Blues", aspect="auto", interpolation="nearest", vmin=0 if vmax else None, vmax=vmax)
    ax.figure.colorbar(image, ax=ax, label=label, fraction=0.05, pad=0.03).outline.set_visible(False)
    name_ticks(ax.yaxis, rows, max_labels=MAX_NAMED, max_length=16)
    name_ticks(ax.xaxis, columns, max_labels=MAX_NAMED, max_length=12)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    written = [format(value, spec) for value in numbers.ravel()] if max(colours.shape) <= MAX_WRITTEN else []
    if written and max(map(len, written)) * colours.shape[1] <= 32:
        for (place, shade), text in zip(np.ndenumerate(colours), written, strict=True):
            if not np.isnan(shade):
                colour = "white" if shade > np.dot(image.get_clim(), (0.4, 0.6)) else INK
                ax.text(place[1], place[0], text, ha="center", va="center", fontsize=8, color=colour)
    return ax
