"""The report of `shrink`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from fewvote.report.base import Picture, Report, Section
from fewvote.report.formats import number, percent, plural, size, span
from fewvote.validation.class_shift import ClassShift

MIN_NODE_RATIO = 1.05  # below it, "1.0x fewer" would be printed
UNSURE = ", unsure"  # ends a failure that the rows suggest but do not show


@dataclass
class Quality:
    """One model's own figures on the validation rows."""

    accuracy: float
    accuracy_interval: tuple[float, float]
    log_loss: float
    score: float
    agreement: float  # with the original
    recall: np.ndarray
    confusion: np.ndarray
    score_interval: tuple[float, float] | None = None
    auc: float | None = None  # the mean of each class against the rest
    precision: np.ndarray | None = None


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
    auc: float | None = None
    chosen: bool = False
    failure: str | None = None  # what this size does not keep

    @property
    def verdict(self) -> str:
        verdicts = ["chosen"] if self.chosen else []
        if self.failure and self.failure.endswith(UNSURE):
            verdicts.append(f"not shown to keep {self.failure.removesuffix(UNSURE)}")
        elif self.failure:
            verdicts.append(f"fails on {self.failure}")
        return "; ".join(verdicts)


@dataclass
class ClassLoss:
    """A rare class's recall or precision, which fell by more than noise."""

    label: str
    measure: str
    before: float
    after: float


@dataclass(repr=False)
class ShrinkReport(Report):
    job = "shrink"
    method: str
    scoring: str
    classes: np.ndarray
    before: Summary
    after: Summary
    validation_rows: int = 0
    unseen: bool = False  # whether the validation rows are known to be new to the original
    random_accuracy: float | None = None  # of whole members chosen at random, to the same size
    cross_fitted_score: float | None = None  # where the validation rows chose the size
    class_shift: ClassShift | None = None
    losses: tuple[ClassLoss, ...] = ()
    curve: list[CurvePoint] = field(default_factory=list)

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "ShrinkReport":
        """The reverse of `dataclasses.asdict`."""
        parts: dict[str, Any] = {
            side: Summary(**fields[side] | {"quality": fields[side]["quality"] and Quality(**fields[side]["quality"])})
            for side in ("before", "after")
        }
        parts["class_shift"] = fields["class_shift"] and ClassShift(**fields["class_shift"])
        parts["losses"] = tuple(ClassLoss(**loss) for loss in fields["losses"])
        parts["curve"] = [CurvePoint(**point) for point in fields["curve"]]
        return cls(**fields | parts)

    @property
    def headline(self) -> str:
        return " ".join(filter(None, [f"{self._sizes()}; {self._scores()}.", self._expectation(), self._losses()]))

    def pictures(self) -> Iterator[Picture]:
        from fewvote import plot  # Matplotlib is slow to import

        if self.curve:
            yield "Score against size, with its 95% band", partial(plot.size_curve, self)
        for side, title in ((self.before, "before"), (self.after, "after")):
            if side.quality is not None:
                yield f"Confusion {title}", partial(plot.confusion, side.quality.confusion, self.classes.tolist())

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
            rows += self._quality_rows(measured)
        yield Section(f"Method: {self.method}", ["", "before", "after"], rows)
        if len(self.curve) > 1 or any(point.failure for point in self.curve):
            yield self._sizes_tried()
        if measured:
            yield self._by_class(*measured)

    @property
    def _score_format(self) -> str:
        return ".1%" if self.scoring in ("accuracy", "balanced_accuracy") else ".4f"

    def _sizes(self) -> str:
        before, after = self.before, self.after
        if (after.members, after.nodes) == (before.members, before.nodes):
            return f"Kept the whole ensemble of {plural(before.members, 'member')}"
        if before.nodes and after.nodes and before.nodes >= MIN_NODE_RATIO * after.nodes:
            ratio = before.nodes / after.nodes
            return f"Shrank {before.nodes:,} nodes to {after.nodes:,} ({ratio:,.{0 if ratio >= 10 else 1}f}x fewer)"
        if self.method == "refit":  # new trees can save bytes and time with as many nodes
            return f"Replaced {plural(before.members, 'tree')} with {after.members:,}, of {after.nodes:,} nodes in all"
        return f"Kept {after.members:,} of {plural(before.members, 'member')}"

    def _scores(self) -> str:
        before, after, spec = self.before.quality, self.after.quality, self._score_format
        if before is None or after is None:
            return f"{self.scoring} was not measured"
        rows = plural(self.validation_rows, "unseen row" if self.unseen else "validation row")
        scores = f"{self.scoring} on {rows} is {before.score:{spec}} before and {after.score:{spec}} after"
        if before.auc is None or after.auc is None or self.scoring in ("roc_auc", "roc_auc_ovr"):
            return scores
        return f"{scores}, and AUC {before.auc:.3f} and {after.auc:.3f}"

    def _expectation(self) -> str | None:
        if self.class_shift and self.class_shift.caveat:
            return self.class_shift.caveat
        after, expected, spec = self.after.quality, self.cross_fitted_score, self._score_format
        if (
            after is None
            or expected is None
            or expected > after.score
            or f"{expected:{spec}}" == f"{after.score:{spec}}"
        ):
            return None
        return f"Those rows chose the size, so expect {expected:{spec}} on new ones."

    def _losses(self) -> str | None:
        if not self.losses:
            return None
        worst = max(self.losses, key=lambda loss: loss.before - loss.after)
        n_others = len({loss.label for loss in self.losses}) - 1
        rows = "" if self.validation_rows else " on the rows given"
        change = f"its {worst.measure}{rows} falls from {percent(worst.before)} to {percent(worst.after)}"
        others = f" It costs {plural(n_others, 'other rare class')} too." if n_others else ""
        return f"This size costs the rare class {worst.label!r}: {change}.{others}"

    def _quality_rows(self, measured: list[Quality]) -> list[list[str]]:
        spec = self._score_format
        rows = [
            [self.scoring, *(number(side.score, spec) for side in measured)],
            ["95% interval", *(span(side.score_interval, spec) for side in measured)],
        ]
        if self.cross_fitted_score is not None:
            rows.append(["cross-fitted", "", number(self.cross_fitted_score, spec)])
        if self.scoring != "accuracy":
            rows.append(["accuracy", *(percent(side.accuracy) for side in measured)])
        return [
            *rows,
            ["accuracy of random members", "", percent(self.random_accuracy)],
            ["AUC", *(number(side.auc) for side in measured)],
            ["log loss", *(number(side.log_loss) for side in measured)],
            ["agreement with the original", *(percent(side.agreement) for side in measured)],
        ]

    def _sizes_tried(self) -> Section:
        spec = self._score_format
        rows = [
            [
                number(point.members, ","),
                number(point.nodes, ","),
                number(point.score, spec),
                number(point.auc, ".3f"),
                number(point.random_score, spec),
                point.verdict,
            ]
            for point in self.curve
        ]
        return Section("Sizes tried", ["members", "nodes", self.scoring, "AUC", "random members", "verdict"], rows)

    def _by_class(self, before: Quality, after: Quality) -> Section:
        counts = before.confusion.sum(axis=1)
        columns = [before.recall, after.recall, before.precision, after.precision]
        rows = [
            [
                str(self.classes[k]),
                number(counts[k], ",.0f"),
                *(percent(None if column is None else column[k]) for column in columns),
            ]
            for k in np.argsort(counts, kind="stable")
        ]
        header = ["class", "rows", "recall before", "after", "precision before", "after"]
        return Section("Recall and precision, rarest class first", header, rows)
