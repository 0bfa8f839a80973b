"""The report of `shrink`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from fewvote.data.splits.class_shift import ClassShift
from fewvote.render.base import Picture, Report, Section
from fewvote.render.formats import BLANK, figure, number, percent, plural, score_sign, score_title, size
from fewvote.shrinking.differences import Differences

MIN_RATIO = 1.05  # below it, "1.0x smaller" would be printed
AS_TRUTH = "with the original's labels as the truth"
AGREEMENT = "agreement"  # the score, where the validation rows have no labels
UNSURE = ", unsure"  # ends a failure that the rows suggest but do not show


@dataclass
class Quality:
    """One model's own figures on the validation rows. Without labels, the original's predictions are the truth."""

    accuracy: float | None
    accuracy_interval: tuple[float, float] | None
    log_loss: float | None
    score: float
    agreement: float  # with the original
    recall: np.ndarray
    confusion: np.ndarray
    score_interval: tuple[float, float] | None = None
    auc: float | None = None  # the mean of each class against the rest
    precision: np.ndarray | None = None


@dataclass
class NumberQuality:
    """The same for a regressor."""

    score: float
    score_interval: tuple[float, float]
    rmse: float
    mae: float
    r2: float
    agreement: float  # the R² with the original's predictions as the truth


@dataclass
class Summary:
    members: int | None
    nodes: int | None
    bytes: int | None
    microseconds_per_row: float
    quality: Any = None  # `Quality` or `NumberQuality`, if there were validation rows
    flash: int | None = None  # bytes of the C export's tables and code, at most
    weights: int | None = None  # of its net
    stack: int | None = None  # bytes that the C export needs to predict, at most
    cycles: int | None = None  # of one prediction, at most
    mean_cycles: int | None = None  # on real rows, as estimated


@dataclass
class CurvePoint:
    members: int
    nodes: int | None
    score: float
    interval: tuple[float, float]
    random_score: float | None
    auc: float | None = None
    chosen: bool = False
    failure: str | None = None  # what this size does not keep
    bytes: int | None = None
    flash: int | None = None
    method: str | None = None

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
    """A class's recall or precision, which fell by more than noise."""

    label: str
    measure: str
    before: float
    after: float


@dataclass(repr=False)
class ShrinkReport(Report):
    job = "shrink"
    method: str
    scoring: str
    classes: Any  # None for a regressor
    before: Summary
    after: Summary
    validation_rows: int = 0
    unseen: bool = False  # whether the validation rows are known to be new to the original
    random_accuracy: float | None = None  # of whole members chosen at random, to the same size
    cross_fitted_score: float | None = None  # where the validation rows chose the size
    class_shift: ClassShift | None = None
    losses: tuple[ClassLoss, ...] = ()
    curve: list[CurvePoint] = field(default_factory=list)
    task: str = "classification"
    sample: np.ndarray | None = None  # for some rows, a regressor's predictions before and after
    differences: Differences | None = None
    device: str | None = None  # for which flash, stack and cycles hold
    monotonic: dict[str, int] | None = None  # the columns in which a student is, with their directions

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "ShrinkReport":
        """The reverse of `dataclasses.asdict`."""
        quality = NumberQuality if fields["classes"] is None else Quality
        parts: dict[str, Any] = {
            side: Summary(**fields[side] | {"quality": fields[side]["quality"] and quality(**fields[side]["quality"])})
            for side in ("before", "after")
        }
        parts["class_shift"] = fields["class_shift"] and ClassShift(**fields["class_shift"])
        parts["losses"] = tuple(ClassLoss(**loss) for loss in fields["losses"])
        parts["differences"] = fields.get("differences") and Differences.from_fields(fields["differences"])
        parts["curve"] = [CurvePoint(**point) for point in fields["curve"]]
        return cls(**fields | parts)

    @property
    def headline(self) -> str:
        has_failed = any(point.chosen and point.failure for point in self.curve)
        failure = "No size passed the checks." if has_failed else None
        sentences = [f"{self._sizes()}; {self._scores()}.", failure, self._expectation(), self._losses()]
        sentences.append(self.differences.warning if self.differences else None)
        return " ".join(filter(None, sentences))

    def pictures(self) -> Iterator[Picture]:
        from fewvote import plot  # Matplotlib is slow to import

        if self.curve:
            yield "Score against size, with its 95% band", partial(plot.size_curve, self)
        if self.differences and (self.differences.slices or self.differences.shown_gaps):
            yield "Where it is farthest from the original", partial(plot.differences, self)
        if self._has_numbers:
            yield "The small model against the original", partial(plot.agreement, self)
            return
        sides = {"before": self.before, "after": self.after} if self._has_labels else {AS_TRUTH: self.after}
        for title, side in sides.items():
            if side.quality is not None:
                yield f"Confusion {title}", partial(plot.confusion, side.quality.confusion, self.classes.tolist())

    def sections(self) -> Iterator[Section]:
        pair = self.before, self.after
        rows = [
            ["bytes", *(size(side.bytes) for side in pair)],
            ["device", BLANK, self.device or BLANK],
            ["flash", *(size(side.flash) for side in pair)],
            ["stack", *(size(side.stack) for side in pair)],
            ["cycles, at most", *(number(side.cycles, ",") for side in pair)],
            ["cycles on real rows, about", *(number(side.mean_cycles, ",") for side in pair)],
            ["members", *(number(side.members or None, ",") for side in pair)],
            ["nodes", *(number(side.nodes or None, ",") for side in pair)],
            ["weights", *(number(side.weights or None, ",") for side in pair)],
            ["prediction, ms per 1,000 rows", *(number(side.microseconds_per_row, ".2f") for side in pair)],
        ]
        measured = [side.quality for side in pair if side.quality is not None]
        if measured:
            rows += self._quality_rows(measured)
        yield Section(
            f"Method: {self.method}, for {self.task}", ["", "before", "after"], [row for row in rows if _says(row[1:])]
        )
        if len(self.curve) > 1 or any(point.failure for point in self.curve):
            yield self._sizes_tried()
        if self.differences and (self.differences.slices or self.differences.shown_gaps):
            rows_are = "the validation rows" if self.validation_rows else "the rows given"
            yield from map(_without_blank_columns, self.differences.sections(rows_are))
        if measured and not self._has_numbers:
            yield self._by_class(*measured)

    @property
    def _has_labels(self) -> bool:
        return self.scoring != AGREEMENT

    @property
    def _has_numbers(self) -> bool:
        return self.classes is None

    @property
    def score_title(self) -> str:
        return score_title(self.scoring) if self._has_numbers else self.scoring

    @property
    def score_sign(self) -> int:
        """A regressor's errors are shown as such, not negated."""
        return score_sign(self.scoring) if self._has_numbers else 1

    def _shown(self, score: float | None) -> str:
        if not self._has_numbers:
            return number(score, ".1%" if self.scoring in ("accuracy", "balanced_accuracy", AGREEMENT) else ".4f")
        return number(score) if score is None or self.scoring in ("r2", AGREEMENT) else figure(self.score_sign * score)

    def _span(self, interval: tuple[float, float] | None) -> str:
        return BLANK if interval is None else " to ".join(map(self._shown, interval[:: self.score_sign]))

    def _sizes(self) -> str:
        before = self.before
        after = self.after
        flash = f"{size(after.flash)} of flash" if after.flash else None
        if self.method == "all":
            return f"Kept the whole ensemble of {plural(after.members or 0, 'member')}"
        if before.bytes and after.bytes and before.bytes >= MIN_RATIO * after.bytes:
            ratio = before.bytes / after.bytes
            details = ", ".join(filter(None, [f"{ratio:,.{0 if ratio >= 10 else 1}f}x smaller", flash]))
            return f"Shrank {size(before.bytes)} to {size(after.bytes)} ({details})"
        if after.bytes is None:
            return f"Made a model of {plural(after.members or 0, 'member')}"
        original = f" from one of {size(before.bytes)}" if before.bytes else ""
        return f"Made a model of {size(after.bytes)}{f' ({flash})' if flash else ''}{original}"

    def _scores(self) -> str:
        before = self.before.quality
        after = self.after.quality
        if before is None or after is None:
            return f"{self.score_title} was not measured"
        rows = plural(self.validation_rows, "unseen row" if self.unseen else "validation row")
        if not self._has_labels:
            extent = "to an R² of {} on" if self._has_numbers else "on {} of"
            return f"it agrees with the original {extent.format(self._shown(after.score))} {rows}, which have no labels"
        scores = (
            f"{self.score_title} on {rows} is {self._shown(before.score)} before and {self._shown(after.score)} after"
        )
        if self._has_numbers and self.scoring == "r2":
            return f"{scores}, and RMSE {figure(before.rmse)} and {figure(after.rmse)}"
        if self._has_numbers:
            return f"{scores}, and R² {number(before.r2)} and {number(after.r2)}"
        if before.auc is None or after.auc is None or self.scoring in ("roc_auc", "roc_auc_ovr"):
            return scores
        return f"{scores}, and AUC {before.auc:.3f} and {after.auc:.3f}"

    def _expectation(self) -> str | None:
        if self.class_shift and self.class_shift.caveat:
            return self.class_shift.caveat
        after = self.after.quality
        expected = self.cross_fitted_score
        if (
            after is None
            or expected is None
            or expected > after.score
            or self._shown(expected) == self._shown(after.score)
        ):
            return None
        return f"Those rows chose the size, so expect {self._shown(expected)} on new ones."

    def _losses(self) -> str | None:
        if not self.losses:
            return None
        worst = max(self.losses, key=lambda loss: loss.before - loss.after)
        n_others = len({loss.label for loss in self.losses}) - 1
        rows = "" if self.validation_rows else " on the rows given"
        change = f"its {worst.measure}{rows} falls from {percent(worst.before)} to {percent(worst.after)}"
        others = f" It costs {plural(n_others, 'other class')} too." if n_others else ""
        return f"This size costs the class {worst.label!r}: {change}.{others}"

    def _quality_rows(self, measured: list[Any]) -> list[list[str]]:
        rows = [
            [self.score_title, *(self._shown(side.score) for side in measured)],
            ["95% interval", *(self._span(side.score_interval) for side in measured)],
        ]
        if self.cross_fitted_score is not None:
            rows.append(["cross-fitted", "", self._shown(self.cross_fitted_score)])
        if self._has_numbers:
            rows += [row for row in self._number_rows(measured) if row[0] != self.score_title]
        if not self._has_labels:
            return [[title, BLANK, after] for title, _, after in rows]
        if self._has_numbers:
            return rows
        if self.scoring != "accuracy":
            rows.append(["accuracy", *(percent(side.accuracy) for side in measured)])
        return [
            *rows,
            ["accuracy of random members", "", percent(self.random_accuracy)],
            ["AUC", *(number(side.auc) for side in measured)],
            ["log loss", *(number(side.log_loss) for side in measured)],
            ["agreement with the original", *(percent(side.agreement) for side in measured)],
        ]

    def _number_rows(self, measured: list[NumberQuality]) -> list[list[str]]:
        errors = [
            ["RMSE", *(figure(side.rmse) for side in measured)],
            ["MAE", *(figure(side.mae) for side in measured)],
        ]
        shares = [
            ["R²", *(number(side.r2) for side in measured)],
            ["R² against the original", *(number(side.agreement) for side in measured)],
        ]
        return errors + shares if self._has_labels else errors

    def _sizes_tried(self) -> Section:
        has_other_methods = any(point.method != self.method for point in self.curve)
        rows = [
            [
                size(point.bytes),
                size(point.flash),
                (point.method or BLANK) if has_other_methods else BLANK,
                number(point.members or None, ","),
                number(point.nodes or None, ","),
                self._shown(point.score),
                number(point.auc, ".3f"),
                self._shown(point.random_score),
                point.verdict.replace(self.scoring, self.score_title),
            ]
            for point in self.curve
        ]
        header = ["bytes", "flash", "method", "members", "nodes", self.score_title, "AUC", "random members", "verdict"]
        return _without_blank_columns(Section("Sizes tried", header, rows))

    def _by_class(self, before: Quality, after: Quality) -> Section:
        counts = before.confusion.sum(axis=1)
        columns = [before.recall, after.recall, before.precision, after.precision]
        header = ["class", "rows", "recall before", "after", "precision before", "after"]
        title = "Recall and precision, rarest class first"
        if not self._has_labels:
            columns = [after.recall, after.precision]
            header = ["class", "rows", "recall", "precision"]
            title = "Against the original's predictions, rarest class first"
        rows = [
            [
                str(self.classes[k]),
                number(counts[k], ",.0f"),
                *(percent(None if column is None else column[k]) for column in columns),
            ]
            for k in np.argsort(counts, kind="stable")
        ]
        return Section(title, header, rows)


def _says(cells: Iterable[str]) -> bool:
    return any(cell not in ("", BLANK) for cell in cells)


def _without_blank_columns(section: Section) -> Section:
    kept = [place for place in range(len(section.header)) if _says(row[place] for row in section.rows)]
    rows = [[row[place] for place in kept] for row in section.rows]
    return Section(section.title, [section.header[place] for place in kept], rows)
