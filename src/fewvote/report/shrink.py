"""The report of `shrink`."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fewvote.report.base import Report, Section
from fewvote.report.formats import number, percent, plural, size, span


@dataclass
class Quality:
    """Measured on rows that played no part in the choice."""

    accuracy: float
    accuracy_interval: tuple[float, float]
    log_loss: float
    score: float
    agreement: float  # with the original
    recall: np.ndarray
    confusion: np.ndarray


@dataclass
class Summary:
    members: int
    nodes: int | None
    bytes: int | None
    microseconds_per_row: float
    quality: Quality | None = None


@dataclass
class CurvePoint:
    members: int
    nodes: int | None
    score: float
    interval: tuple[float, float]
    random_score: float


@dataclass(repr=False)
class ShrinkReport(Report):
    job = "shrink"
    method: str
    scoring: str
    classes: np.ndarray
    before: Summary
    after: Summary
    validation_rows: int = 0
    random_accuracy: float | None = None  # of whole members chosen at random, to the same size
    curve: list[CurvePoint] = field(default_factory=list)

    @property
    def headline(self) -> str:
        before, after = self.before, self.after
        if (after.members, after.nodes) == (before.members, before.nodes):
            kept = f"Kept the whole ensemble of {plural(before.members, 'member')}"
        elif before.nodes and after.nodes:
            ratio = before.nodes / after.nodes
            kept = f"Shrank {before.nodes:,} nodes to {after.nodes:,} ({ratio:,.{0 if ratio >= 10 else 1}f}x fewer)"
        else:
            kept = f"Kept {after.members:,} of {plural(before.members, 'member')}"
        if before.quality is None or after.quality is None:
            return f"{kept}; accuracy was not measured."
        change = f"{percent(before.quality.accuracy)} before and {percent(after.quality.accuracy)} after"
        return f"{kept}; accuracy on {plural(self.validation_rows, 'unseen row')} is {change}."

    def sections(self) -> Iterator[Section]:
        pair = self.before, self.after
        rows = [
            ["members", *(number(side.members, ",") for side in pair)],
            ["nodes", *(number(side.nodes, ",") for side in pair)],
            ["bytes", *(size(side.bytes) for side in pair)],
            ["prediction, ms per 1,000 rows", *(number(side.microseconds_per_row, ".2f") for side in pair)],
        ]
        measured = [side.quality for side in pair if side.quality is not None]
        if measured:
            rows += [
                ["accuracy", *(percent(side.accuracy) for side in measured)],
                ["95% interval", *(span(side.accuracy_interval, ".1%") for side in measured)],
                ["random members, same size", "", percent(self.random_accuracy)],
                ["log loss", *(number(side.log_loss) for side in measured)],
                ["agreement with the original", *(percent(side.agreement) for side in measured)],
            ]
            if self.scoring != "accuracy":
                rows.append([self.scoring, *(number(side.score) for side in measured)])
        yield Section(f"Method: {self.method}", ["", "before", "after"], rows)
        if len(self.curve) > 1:
            points = [
                [
                    number(p.members, ","),
                    number(p.nodes, ","),
                    number(p.score),
                    span(p.interval, ".4f"),
                    number(p.random_score),
                ]
                for p in self.curve
            ]
            yield Section("Sizes tried", ["members", "nodes", self.scoring, "95% interval", "random members"], points)
        if measured:
            yield self._recall(*measured)

    def _recall(self, before: Quality, after: Quality) -> Section:
        counts = before.confusion.sum(axis=1)
        rows = [
            [
                str(self.classes[k]),
                number(counts[k], ",.0f"),
                percent(before.recall[k]),
                percent(after.recall[k]),
            ]
            for k in np.argsort(counts, kind="stable")
        ]
        return Section("Recall, rarest class first", ["class", "rows", "before", "after"], rows)
