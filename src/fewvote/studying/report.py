"""The report of `study`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fewvote.data.splits.class_shift import ClassShift
from fewvote.measures import VoteVariance
from fewvote.profile import DecisionProfile
from fewvote.render.base import Picture, Report, Section
from fewvote.render.formats import number, plural
from fewvote.render.grid import Cell, Grid
from fewvote.render.latex import escaped, figure_cell, tabular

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
    rule_names: list[str]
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
        best = max(self.members, key=lambda entry: entry.mean[score])
        member = best.title
        if abs(gap) <= verdict.noise:
            decision = f"The best combination is within noise of the best member, {member}"
        elif gap > 0:
            decision = f"Combining helps: the {self.combinations[0].title} beats the best member, {member}"
        else:
            decision = f"Combining hurts: the best member, {member}, beats the best combination"
        low, high = verdict.interval
        combined = f"{verdict.best_combination:.4f} ({low:.4f} to {high:.4f})"
        figures = f"{combined} combined and {verdict.best_member:.4f} alone"
        headline = (
            f"{decision}. Expect {score} of {figures}, a gap of {gap:+.4f} ± {verdict.noise:.4f}. These figures are "
            "cross-fitted: each fold scores the winner of the other folds."
        )
        if number(best.mean[score]) != number(verdict.best_member):
            headline += f" The table's {number(best.mean[score])} for {member} is that of a winner picked in hindsight."
        caveat = self.class_shift and self.class_shift.caveat
        return f"{headline} {caveat}" if caveat else headline

    @property
    def rules(self) -> list[Entry]:
        """Each rule over all members, best first."""
        return [entry for entry in self.combinations if len(entry.members) == len(self.members)]

    def table(self) -> dict[str, np.ndarray]:
        """Columns with a row for each score and set of members, best first, and each rule's mean and variance.

        A single member's figures stand under `alone`. Where a rule was not tried they are NaN.
        """
        entries = self.members + self.combinations
        rows = [(score, *row) for score in self.scoring for row in _by_members(entries, score).items()]
        columns = {
            "score": np.array([score for score, _, _ in rows]),
            "members": np.array([" + ".join(members) for _, members, _ in rows]),
            "n_members": np.array([len(members) for _, members, _ in rows]),
        }
        for rule in [None, *self.rule_names]:
            for figure in ("mean", "variance"):
                values = [getattr(own[rule], figure)[score] if rule in own else np.nan for score, _, own in rows]
                columns[f"{rule or 'alone'}_{figure}"] = np.array(values)
        return columns

    def to_csv(self, path: Any) -> None:
        """Save `table()`."""
        from fewvote.data.files.output import write_table  # DuckDB is slow to import

        write_table([self.table()], path)

    def to_latex(self, path: Any = None) -> str:
        """Each member, and each rule over all of them: the means, with variances in brackets and the best in bold."""
        entries = self.members + self.rules
        best = {score: max(entry.mean[score] for entry in entries) for score in self.scoring}
        rows = [
            [escaped(entry.rule or entry.title)]
            + [figure_cell(entry.mean[one], entry.variance[one], entry.mean[one] == best[one]) for one in self.scoring]
            for entry in entries
        ]
        return tabular(["mean (variance)", *self.scoring], rows, path)

    def grids(self) -> Iterator[Grid]:
        """A rule that was tried on the full set alone is left to the table of rules over all members."""
        for score in self.scoring:
            member = max(self.members, key=lambda entry: entry.mean[score])
            baseline = member.mean[score]
            sets = _by_members(self.combinations, score)
            rules = [rule for rule in self.rule_names if all(rule in by_rule for by_rule in sets.values())]
            rows = [
                (" + ".join(members), _cells([by_rule[rule] for rule in rules], score, baseline))
                for members, by_rule in sets.items()
            ]
            title = f"{plural(len(rows), 'combination')} by {plural(len(rules), 'rule')}, best first: {score}"
            legend = (
                "Each cell has the mean over the folds, and below it the variance. The best of a row is bold. "
                f"Shaded cells are above the best member, {member.title} ({number(baseline)}), if only by chance."
            )
            yield Grid(title, legend, ["members", *rules], rows)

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
        leaders = [next(iter(own.values())) for own in _by_members(self.combinations, self.scoring[0]).values()]
        best = [(entry.title, entry) for entry in leaders[:SHOWN_COMBINATIONS]]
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


def _by_members(entries: list[Entry], score: str) -> dict[tuple[str, ...], dict[str | None, Entry]]:
    """Each set of members, with its entry for each rule. Both are in the order of their best score."""
    sets: dict[tuple[str, ...], dict[str | None, Entry]] = {}
    for entry in sorted(entries, key=lambda entry: -entry.mean[score]):
        sets.setdefault(tuple(entry.members), {})[entry.rule] = entry
    return sets


def _cells(entries: list[Entry], score: str, baseline: float) -> list[Cell]:
    """Means are compared as they are shown, so that equal figures look alike."""
    best = max(entry.mean[score] for entry in entries)
    return [
        Cell(
            mean=number(entry.mean[score]),
            variance=number(entry.variance[score], ".1e"),
            is_best=number(entry.mean[score]) == number(best),
            beats_baseline=entry.mean[score] > baseline and number(entry.mean[score]) != number(baseline),
        )
        for entry in entries
    ]
