"""The report of `compare_pruners`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fewvote.render.base import Report, Section
from fewvote.render.formats import number


@dataclass(repr=False)
class ComparisonReport(Report):
    job = "compare_pruners"
    scoring: str
    n_rows: int
    sizes: list[int]
    scores: dict[str, list[float]]  # for each method, at each size
    random: list[float]
    full: float
    noise: float  # half the width of the full ensemble's 95% interval
    unseen: bool = False  # whether the scored rows are known to be new to the members

    @property
    def headline(self) -> str:
        best = self._ranked()[0]
        lead = np.mean(self.scores[best]) - np.mean(self.random)
        verdict = "within the noise of one score" if abs(lead) <= self.noise else "beyond the noise of one score"
        kind = "held-out" if self.unseen else "validation"
        return (
            f"{best} has the best {self.scoring} on {self.n_rows:,} {kind} rows: {lead:+.4f} against a random "
            f"choice, {verdict} (± {self.noise:.4f})."
        )

    def sections(self) -> Iterator[Section]:
        rows = {name: self.scores[name] for name in self._ranked()}
        rows |= {"random choice": self.random, "full ensemble": [self.full] * len(self.sizes)}
        header = ["method", *(f"keep {size}" for size in self.sizes)]
        yield Section(self.scoring, header, [[name, *map(number, scores)] for name, scores in rows.items()])

    def _ranked(self) -> list[str]:
        return sorted(self.scores, key=lambda name: -np.mean(self.scores[name]))
