"""The report of `rank_methods`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fewvote.render.base import Picture, Report, Section
from fewvote.render.formats import number, plural
from fewvote.render.latex import escaped, figure_cell, tabular
from fewvote.text import preview

LEVEL = 0.05


@dataclass
class Friedman:
    statistic: float
    pvalue: float


@dataclass(repr=False)
class RankReport(Report):
    """Methods stand best first, here and along each array's axes."""

    job = "ranking"
    scoring: str | None
    data_sets: list[str]
    mean_ranks: dict[str, float]
    scores: np.ndarray  # data sets by methods
    variances: np.ndarray | None  # likewise, over a study's folds
    ranks: np.ndarray
    wins: np.ndarray  # the data sets on which the row's method beats the column's
    friedman: Friedman
    pvalues: np.ndarray  # of each pair, by Wilcoxon's test with Holm's correction
    least_data_sets: int  # that could show a difference among so many methods

    @property
    def methods(self) -> list[str]:
        return list(self.mean_ranks)

    @property
    def differs(self) -> np.ndarray:
        """For each pair, whether both tests show a difference."""
        return (self.pvalues < LEVEL) & (self.friedman.pvalue < LEVEL)

    @property
    def headline(self) -> str:
        best, second = self.methods[:2]
        n_methods = len(self.methods)
        verb = "ties for" if self.mean_ranks[best] == self.mean_ranks[second] else "ranks"
        first = f"{best} {verb} first of {n_methods} on {plural(len(self.data_sets), 'data set')}"
        first += f", with a mean rank of {self.mean_ranks[best]:.2f}"
        if len(self.data_sets) < self.least_data_sets:
            return (
                f"{first}. These are too few data sets to show that any two methods differ: among {n_methods} methods "
                f"that takes at least {self.least_data_sets}. Add data sets, or compare fewer methods."
            )
        if self.friedman.pvalue >= LEVEL:
            return f"{first}, but luck could explain all the differences (Friedman's p = {self.friedman.pvalue:.2g})."
        if not (beaten := self._beaten_by(0)):
            return (
                f"{first}. The methods differ (Friedman's p = {self.friedman.pvalue:.2g}), but it clearly beats none."
            )
        return f"{first}, and clearly beats {len(beaten)}: {preview(beaten)}."

    def sections(self) -> Iterator[Section]:
        n_games = len(self.data_sets) * (len(self.methods) - 1)
        rows = []
        for at, (method, rank) in enumerate(self.mean_ranks.items()):
            wins, losses = self.wins[at].sum(), self.wins[:, at].sum()
            counts = wins, n_games - wins - losses, losses, len(self._beaten_by(at))
            against_first = number(self.pvalues[0, at] if at else None, ".2g")
            rows.append([method, f"{rank:.2f}", number(self.scores[:, at].mean()), *map(str, counts), against_first])
        header = ["method", "mean rank", self.scoring or "score", "wins", "ties", "losses", "clearly beats"]
        yield Section("Methods, each against each other on every data set", [*header, "p against the first"], rows)
        best = self.ranks.argmin(axis=1)
        rows = [
            [name, self.methods[at], number(own[at]), number(own[0])]
            for name, at, own in zip(self.data_sets, best, self.scores, strict=True)
        ]
        yield Section("Data sets", ["data set", "best there", "its score", self.methods[0]], rows)

    def pictures(self) -> Iterator[Picture]:
        from fewvote import plot  # Matplotlib is slow to import

        yield "Mean ranks; a bar joins methods that were not shown to differ", partial(plot.critical_difference, self)

    def table(self) -> dict[str, np.ndarray]:
        """Columns with a row for each data set and method."""
        columns = {
            "data_set": np.repeat(self.data_sets, len(self.methods)),
            "method": np.tile(self.methods, len(self.data_sets)),
            "mean": self.scores,
            "variance": self.variances,
            "rank": self.ranks,
        }
        return {name: values.ravel() for name, values in columns.items() if values is not None}

    def to_csv(self, path: Any) -> None:
        """Save `table()`."""
        from fewvote.data.files.output import write_table  # DuckDB is slow to import

        write_table([self.table()], path)

    def to_latex(self, path: Any = None) -> str:
        """Methods by data sets: each mean, with any variance in brackets, and the best of a data set in bold."""
        variances = np.full(self.scores.shape, None) if self.variances is None else self.variances
        is_best = self.ranks == self.ranks.min(axis=1, keepdims=True)
        rows = [
            [escaped(method), *map(figure_cell, self.scores[:, at], variances[:, at], is_best[:, at]), f"{rank:.2f}"]
            for at, (method, rank) in enumerate(self.mean_ranks.items())
        ]
        corner = (self.scoring or "score") + " (variance)" * (self.variances is not None)
        return tabular([corner, *self.data_sets, "mean rank"], rows, path)

    def _beaten_by(self, at: int) -> list[str]:
        return [self.methods[other] for other in np.flatnonzero(self.differs[at]) if other > at]
