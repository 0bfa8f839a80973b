"""The report of `blend`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from fewvote.blending.stopping_report import StoppingFigures
from fewvote.blending.truth_report import Deferring, Rate, rates_section
from fewvote.render.base import Picture, Report, Section
from fewvote.render.formats import figure, number, plural, score_sign, score_title


@dataclass
class Estimate:
    title: str
    score: float
    interval: tuple[float, float]
    noise: float  # a smaller gap to the blend's score could be luck, at 95%


@dataclass
class MemberEntry:
    name: str
    kept: bool
    weight: float
    duplicate_of: str | None
    rows: int | None = None
    score: float | None = None
    useless: bool = False
    leaks: bool = False  # it is the truth, or is made from it
    estimated_accuracy: float | None = None  # of a voter, on all its rows, where some or all have no truth

    @property
    def remark(self) -> str:
        if self.leaks:
            return "made from the truth"
        if self.duplicate_of:
            return f"duplicate of {self.duplicate_of}"
        return "no better than chance" if self.useless else ""


@dataclass
class Tried:
    title: str
    members: int
    score: float
    chosen: bool


@dataclass(repr=False)
class BlendReport(Report):
    job = "blend"
    rule: str
    n_rows: int
    classes: np.ndarray | None  # None, for numbers
    members: list[MemberEntry]
    decision: str | None = None  # in words, if it is not the likeliest class
    scoring: str | None = None
    scored_rows: int = 0
    estimate: Estimate | None = None
    best_member: Estimate | None = None
    plain: Estimate | None = None
    tried: list[Tried] = field(default_factory=list)
    diversity: dict[str, float] = field(default_factory=dict)
    errors: np.ndarray | None = None  # each member's, on its own rows
    disagreement: np.ndarray | None = None
    kappa: np.ndarray | None = None
    stopping: StoppingFigures | None = None
    task: str = "classification"
    figures: dict[str, float] | None = None  # of numbers: the usual errors, out of fold as the estimate is
    rates: dict[Any, Rate] | None = None  # by class, where only some rows have a truth
    deferring: Deferring | None = None

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "BlendReport":
        """The reverse of `dataclasses.asdict`."""
        parts: dict[str, Any] = {
            name: fields[name] and Estimate(**fields[name]) for name in ("estimate", "best_member", "plain")
        }
        parts["members"] = [MemberEntry(**member) for member in fields["members"]]
        parts["tried"] = [Tried(**tried) for tried in fields["tried"]]
        parts["stopping"] = fields["stopping"] and StoppingFigures.from_fields(fields["stopping"])
        parts["rates"] = fields.get("rates") and {label: Rate(**one) for label, one in fields["rates"].items()}
        parts["deferring"] = fields.get("deferring") and Deferring(**fields["deferring"])
        return cls(**fields | parts)

    @property
    def headline(self) -> str:
        kept = sum(member.kept for member in self.members)
        choice = f"Keep {kept:,} of {plural(len(self.members), 'member')}"
        choice += "" if (kept, self.rule) == (1, "mean") else f" and use the {self.rule.replace('_', ' ')} rule"
        choice = f"For numbers, {choice.lower()}" if self.task == "regression" else choice
        if self.estimate is None or self.best_member is None:
            part = self.stopping or self.deferring
            return f"{choice}. {part.summary}" if part else f"{choice}; nothing was measured."
        single = self.best_member
        expected = f"expect {self._title} of {self._shown(self.estimate.score)} ({self._span(self.estimate)})"
        headline = (
            f"{choice}: {expected}, {self._against(single)} the best single member's {self._shown(single.score)}."
        )
        summaries = [part.summary for part in (self.stopping, self.deferring) if part]
        return " ".join(filter(None, [headline, self.decision, *summaries]))

    def pictures(self) -> Iterator[Picture]:
        from fewvote import plot  # Matplotlib is slow to import

        names = [member.name for member in self.members]
        kept = np.flatnonzero([member.kept for member in self.members]).tolist()
        if self.stopping:
            yield "Score against cost", partial(plot.cost_curve, self)
        if self.deferring and self.deferring.curve:
            yield "Error against the share answered", partial(plot.deferral_curve, self)
        yield (
            "The kept members' weights",
            partial(plot.member_weights, [member.weight for member in self.members], names),
        )
        if self.errors is not None:
            yield (
                "Members by their own error",
                partial(plot.member_ranks, self.errors, names, kept, "RMSE" if self.figures else "error"),
            )
        if self.kappa is not None and self.disagreement is not None:
            yield "Pairs: accurate and unlike is low and left", partial(plot.kappa_error, self.kappa, self.errors, kept)
            yield "How often only one of two members is right", partial(plot.diversity_matrix, self.disagreement, names)

    def sections(self) -> Iterator[Section]:
        if self.estimate and self.best_member and self.plain:
            rows = [
                [
                    side.title,
                    self._shown(side.score),
                    self._span(side),
                    "" if side is self.estimate else self._against(side) + " it",
                ]
                for side in (self.estimate, self.best_member, self.plain)
            ]
            yield Section(
                f"Expected on new rows, from {self.scored_rows:,} scored",
                ["", self._title, "95% interval", "the blend is"],
                rows,
            )
        if self.rates:
            yield rates_section(self.rates)
        if self.figures:
            yield Section("Its errors", list(self.figures), [[figure(value) for value in self.figures.values()]])
        if self.stopping:
            yield self.stopping.section()
        yield self._members_section()
        if self.tried:
            rows = [
                [tried.title, str(tried.members), self._shown(tried.score), "chosen" if tried.chosen else ""]
                for tried in self.tried
            ]
            yield Section(
                "Recipes tried, simplest first (the best of these scores has an optimistic bias)",
                ["recipe", "members", self._title, ""],
                rows,
            )
        if self.diversity:
            yield Section(
                "Diversity", ["measure", "value"], [[name, number(value)] for name, value in self.diversity.items()]
            )

    def _members_section(self) -> Section:
        ranked = sorted(self.members, key=_table_order)
        columns = {
            "member": [one.name for one in ranked],
            "weight": [number(one.weight if one.kept else None, ".3f") for one in ranked],
            "own score": [self._shown(one.score) for one in ranked],
            "rows": [number(one.rows, ",") for one in ranked],
        }
        if any(one.estimated_accuracy is not None for one in ranked):
            columns["estimated accuracy"] = [number(one.estimated_accuracy, ".2f") for one in ranked]
        columns["remark"] = [one.remark for one in ranked]
        return Section("Members", list(columns), list(map(list, zip(*columns.values(), strict=True))))

    @property
    def _is_error(self) -> bool:
        """Errors of numbers go by their own names and signs, and may be of any size."""
        return self.task == "regression" and score_sign(str(self.scoring)) < 0

    @property
    def _title(self) -> str:
        return score_title(str(self.scoring)) if self.task == "regression" else str(self.scoring)

    def _shown(self, score: float | None) -> str:
        return figure(0 - score, 5) if self._is_error and score is not None else number(score)

    def _span(self, estimate: Estimate) -> str:
        return " to ".join(map(self._shown, sorted(estimate.interval, reverse=self._is_error)))

    def _against(self, other: Estimate) -> str:
        gap = (self.estimate.score if self.estimate else other.score) - other.score
        if abs(gap) <= other.noise:
            return "within noise of"
        return "better than" if gap > 0 else "worse than"


def _table_order(member: MemberEntry) -> tuple[float, ...]:
    """Kept members first, by weight; then those with a remark; then the rest, by score."""
    score = np.nan_to_num(member.score or 0, nan=-np.inf)
    return not member.kept, -member.weight, not member.remark, -score
