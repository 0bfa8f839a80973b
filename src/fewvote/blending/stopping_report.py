"""What the report of `blend` says about stopping early."""

from dataclasses import dataclass
from typing import Any

from fewvote.render.base import Section


@dataclass
class Point:
    cost: float  # of an average row
    score: float


@dataclass
class Stage:
    member: str
    cost: float
    share: float  # of the rows, that reach it


@dataclass
class StoppingFigures:
    scoring: str
    max_drop: float
    cost: float
    score: float
    noise: float  # a smaller gap to the whole blend's score could be luck, at 95%
    whole: Point
    stages: list[Stage]
    curve: list[Point]  # stopping sooner or later
    fixed: list[Point]  # the best set of members that was tried at each cost, asked about every row

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "StoppingFigures":
        """The reverse of `dataclasses.asdict`."""
        parts: dict[str, Any] = {name: [Point(**point) for point in fields[name]] for name in ("curve", "fixed")}
        parts["whole"] = Point(**fields["whole"])
        parts["stages"] = [Stage(**stage) for stage in fields["stages"]]
        return cls(**fields | parts)

    @property
    def unit(self) -> str:
        return "members asked" if all(stage.cost == 1 for stage in self.stages) else "cost"

    @property
    def summary(self) -> str:
        spent = f"asks {self.cost:.3g} members" if self.unit == "members asked" else f"costs {self.cost:.3g}"
        start = f"Stopping early {spent} a row, against {self.whole.cost:.3g} for the whole blend"
        if self.scoring == "agreement":
            return f"{start}, and agrees with it on {self.score:.2%} of rows."
        return f"{start}, which scores {self.whole.score:.4f}."

    def section(self) -> Section:
        rows = [[stage.member, f"{stage.cost:g}", f"{stage.share:.1%}"] for stage in self.stages]
        return Section("The order of asking", ["member", "cost", "rows that reach it"], rows)
