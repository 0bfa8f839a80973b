"""Parts of the rows that one column picks out, and how a small model does on each beside its original."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from fewvote.model.columns import Columns
from fewvote.render.formats import figure

QUANTILES = (0.02, 0.2, 0.4, 0.6, 0.8, 0.98)
MAX_LEVELS = 50  # of one column, the commonest first
MAX_COLUMNS = 200
MIN_ROWS = 10
MIN_MASS_SHARE = 0.005
MIN_EXCESS = 0.1  # of a slice's loss over that of all the rows, in accuracy or in shares of the truth's variance
FALSE_ALARMS = 0.05  # the chance that noise alone makes some slice seem clearly worse


@dataclass
class Slices:
    columns: list[str]
    places: list[str]  # in words, such as "is 0"
    masks: np.ndarray  # slices by rows

    @classmethod
    def of(cls, columns: Columns, features: np.ndarray) -> "Slices":
        found = [
            (name, place, mask)
            for name, values in zip(names_of(columns)[:MAX_COLUMNS], features.T, strict=False)
            for place, mask in _slices_of(values, columns.categories.get(name), name in columns.dates)
            if MIN_ROWS <= np.count_nonzero(mask) < len(mask)
        ]
        masks = np.array([mask for _, _, mask in found], bool).reshape(-1, len(features))
        return cls([name for name, _, _ in found], [place for _, place, _ in found], masks)

    def means(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        totals = np.array([(weights[mask].sum(), weights[mask] @ values[mask]) for mask in self.masks]).reshape(-1, 2)
        return totals[:, 1] / np.maximum(totals[:, 0], 1e-300)

    def are_clearly_worse(self, losses: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`losses` are what each row loses. A slice must lose much more than all the rows do, beyond any luck."""
        excess = self.means(losses, weights) - max(np.average(losses, weights=weights), 0)
        n_rows = np.count_nonzero(self.masks & (weights > 0), axis=1).clip(min=1)
        variances = (self.means(losses**2, weights) - self.means(losses, weights) ** 2).clip(min=0)
        # The larger variance, since a few rows may all be alike by luck.
        errors = np.sqrt(np.maximum(variances, losses[weights > 0].var()) / n_rows)
        return (excess > MIN_EXCESS) & (excess > -ndtri(FALSE_ALARMS / max(len(excess), 1)) * errors)


def names_of(columns: Columns) -> list[str]:
    return columns.names or [f"column {place}" for place in range(columns.count)]


def _slices_of(values: np.ndarray, categories: list[str] | None, is_date: bool) -> Iterator[tuple[str, np.ndarray]]:
    def shown(value: float) -> str:
        if categories is not None:
            return repr(categories[int(value)])
        if is_date:
            return str(np.datetime64(int(value), "D"))
        return f"{value:,.0f}" if value == int(value) else figure(value, 3)

    yield "is missing", np.isnan(values)
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    is_ranged = categories is None and len(levels) > len(QUANTILES)
    for place in np.argsort(-counts, kind="stable")[: 2 if is_ranged else MAX_LEVELS]:
        if not is_ranged or counts[place] >= MIN_MASS_SHARE * len(values):
            yield f"is {shown(levels[place])}", values == levels[place]
    if is_ranged:
        edges = np.unique(np.quantile(values[np.isfinite(values)], QUANTILES, method="nearest"))
        yield f"is at most {shown(edges[0])}", values <= edges[0]
        for low, high in pairwise(edges):
            yield f"is above {shown(low)}, up to {shown(high)}", (values > low) & (values <= high)
        yield f"is above {shown(edges[-1])}", values > edges[-1]
