"""The report of `study`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from fewvote.measures import VoteVariance
from fewvote.profile import DecisionProfile
from fewvote.report.base import Picture, Report, Section
from fewvote.report.formats import number
from fewvote.validation.class_shift import ClassShift

SHOWN_COMBINATIONS = 10


@dataclass
class Entry:
    members: list[str]
    rule: str | None
    mean: dict[str, float]  # of each score, over the folds
    variance: dict[str, float]

    @property
    def title(self) -> str:
        return " + ".join(self.members) if self.rule is None else f"{self.rule} of {' + '.join(self.members)}"


@dataclass
class Verdict:
    """The scores to expect from picking the best member or the best combination, and the 95% noise in their gap."""

    best_member: float
    best_combination: float
    noise: float
    interval: tuple[float, float]  # of best_combination, at 95%


@dataclass(repr=False)
class StudyReport(Report):
    job = "study"
    scoring: list[str]
    n_rows: int
    n_folds: int
    n_repeats: int
    classes: np.ndarray
    members: list[Entry]
    combinations: list[Entry]  # best first
    verdict: Verdict
    variance: VoteVariance
    diversity: dict[str, float]
    disagreement: np.ndarray
    confusion: np.ndarray
    example_row: int
    example_profile: np.ndarray  # members by classes
    owa_weights: np.ndarray
    class_shift: ClassShift | None = None  # of the best combination, where the folds follow time

    @property
    def headline(self) -> str:
        verdict = self.verdict
        score = self.scoring[0]
        gap = verdict.best_combination - verdict.best_member
        member = max(self.members, key=lambda entry: entry.mean[score]).title
        if abs(gap) <= verdict.noise:
            decision = f"The best combination is within noise of the best member, {member}"
        elif gap > 0:
            decision = f"Combining helps: the {self.combinations[0].title} beats the best member, {member}"
        else:
            decision = f"Combining hurts: the best member, {member}, beats the best combination"
        low, high = verdict.interval
        combined = f"{verdict.best_combination:.4f} ({low:.4f} to {high:.4f})"
        figures = f"{combined} combined and {verdict.best_member:.4f} alone"
        headline = f"{decision}. Expect {score} of {figures}, a gap of {gap:+.4f} ± {verdict.noise:.4f}."
        caveat = self.class_shift and self.class_shift.caveat
        return f"{headline} {caveat}" if caveat else headline

    @property
    def rules(self) -> list[Entry]:
        """Each rule over all members, best first."""
        return [entry for entry in self.combinations if len(entry.members) == len(self.members)]

    def pictures(self) -> Iterator[Picture]:
        from fewvote import plot  # Matplotlib is slow to import

        names = [entry.title for entry in self.members]
        example = DecisionProfile(self.example_profile[:, None], self.classes, names)
        yield "Rules over all members", partial(plot.rule_scores, self)
        yield "Averaging lowers the variance", partial(plot.vote_variance, self.variance)
        yield "How often only one of two members is right", partial(plot.diversity_matrix, self.disagreement, names)
        yield f"Row {self.example_row}, on which the members differ most", partial(plot.decision_profile, example)
        yield "The OWA weights that fit these outputs best", partial(plot.owa_weights, self.owa_weights)

    def sections(self) -> Iterator[Section]:
        folds = f"over {self.n_repeats} x {self.n_folds} folds of {self.n_rows:,} rows"
        members = sorted(self.members, key=lambda entry: -entry.mean[self.scoring[0]])
        yield self._table(f"Members, {folds}", "member", [(entry.title, entry) for entry in members])
        yield self._table("Rules over all members", "rule", [(str(entry.rule), entry) for entry in self.rules])
        leaders: dict[tuple[str, ...], Entry] = {}
        for entry in self.combinations:
            leaders.setdefault(tuple(entry.members), entry)
        best = [(entry.title, entry) for entry in leaders.values()][:SHOWN_COMBINATIONS]
        title = f"Best sets of members, each under its best rule (optimistic: picked from {len(self.combinations):,})"
        yield self._table(title, "combination", best)
        variance = self.variance
        rows = [
            [str(size), number(measured), number(ideal)]
            for size, measured, ideal in zip(variance.sizes, variance.variance, variance.independent, strict=True)
        ]
        over = "fits" if self.n_repeats > 1 else "rows"
        yield Section(
            f"Variance of the mean vote, over {over}", ["members (L)", "measured", "if independent (1/L)"], rows
        )
        yield Section(
            "Diversity", ["measure", "value"], [[name, number(value)] for name, value in self.diversity.items()]
        )

    def _table(self, title: str, kind: str, entries: list[tuple[str, Entry]]) -> Section:
        header = [kind, *(text for score in self.scoring for text in (score, "variance"))]
        rows = [
            [
                name,
                *(
                    text
                    for score in self.scoring
                    for text in (number(entry.mean[score]), number(entry.variance[score], ".1e"))
                ),
            ]
            for name, entry in entries
        ]
        return Section(title, header, rows)
