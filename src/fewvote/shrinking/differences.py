"""What the report of `shrink` says about where the small model is farthest from the original.

Agreement is the share of equal labels, or for numbers, 1 less the squared difference over the variance of all rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from fewvote.render.base import Section
from fewvote.render.formats import BLANK, figure, percent
from fewvote.text import preview

MAX_SHOWN_GAPS = 3


@dataclass
class Slice:
    column: str
    where: str
    n_rows: int
    agreement: float
    before: float | None  # accuracy, or the like of agreement with the truth; None without one
    after: float | None
    is_clearly_worse: bool

    @property
    def title(self) -> str:
        return f"{self.column} {self.where}"


@dataclass
class Gap:
    """Real rows with one column blanked."""

    column: str
    agreement: float | None  # None if the original refuses such rows


@dataclass
class Largest:
    """The row with the largest difference, in a regressor's number or in the probability of the original's label."""

    row: int
    label: str | None
    before: float
    after: float


@dataclass
class Differences:
    agreement: float  # on all the rows
    slices: list[Slice]
    gaps: list[Gap]
    largest: Largest

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Differences":
        slices = [Slice(**own) for own in fields["slices"]]
        return cls(fields["agreement"], slices, [Gap(**own) for own in fields["gaps"]], Largest(**fields["largest"]))

    @property
    def shown_gaps(self) -> list[Gap]:
        return [gap for gap in self.gaps if gap.agreement is not None][:MAX_SHOWN_GAPS]

    @property
    def warning(self) -> str | None:
        if not (worst := next((one for one in self.slices if one.is_clearly_worse), None)):
            return None
        shown = self._shown
        measure = "R²" if self.largest.label is None else "accuracy"
        change = f"it agrees with the original to only {shown(worst.agreement)}"
        if worst.before is not None:
            change = f"{measure} falls from {shown(worst.before)} to {shown(worst.after)}"
        return f"Where {worst.title} ({worst.n_rows:,} rows), {change}."

    def sections(self, rows_are: str) -> Iterator[Section]:
        shown = self._shown
        rows = [["all rows", BLANK, shown(self.agreement), BLANK, BLANK]]
        for one in self.slices:
            title = one.title + " (clearly worse)" * one.is_clearly_worse
            rows.append([title, f"{one.n_rows:,}", *map(shown, (one.agreement, one.before, one.after))])
        rows += [[f"{gap.column} is blanked", BLANK, shown(gap.agreement), BLANK, BLANK] for gap in self.shown_gaps]
        measure = "R²" if self.largest.label is None else "accuracy"
        header = ["where", "rows", "agreement", f"{measure} before", "after"]
        yield Section(f"Farthest from the original, on {rows_are}", header, rows)

    def notes(self) -> Iterator[str]:
        largest = self.largest
        before, after = (
            figure(own) if largest.label is None else percent(own) for own in (largest.before, largest.after)
        )
        what = "" if largest.label is None else f" for {largest.label!r}"
        yield f"The largest difference is in row {largest.row:,}: the original gives {before}{what}, and this {after}."
        if refused := [gap.column for gap in self.gaps if gap.agreement is None]:
            yield (
                f"The original refuses a gap in {preview(refused)}. The small model takes one for the column's median, "
                "or for an average category, and Python warns of it."
            )

    @property
    def _shown(self) -> Callable[[float | None], str]:
        return percent if self.largest.label is not None else lambda value: BLANK if value is None else f"{value:.3f}"
