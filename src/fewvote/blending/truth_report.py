"""What the report of `blend` says about the classes' true rates, and about deferring."""

from dataclasses import dataclass
from typing import Any

from fewvote.render.base import Section


@dataclass
class Rate:
    """A class's share of all the rows given."""

    rate: float
    interval: tuple[float, float]
    of_labels: float  # its share of the rows with a truth alone
    of_members: float  # and of all rows, if the members were taken at their word


def rates_section(rates: dict[Any, Rate]) -> Section:
    rows = [
        [
            str(label),
            f"{one.rate:.1%}",
            "{:.1%} to {:.1%}".format(*one.interval),
            f"{one.of_labels:.1%}",
            f"{one.of_members:.1%}",
        ]
        for label, one in rates.items()
    ]
    header = ["class", "true rate", "95% interval", "by the truths alone", "by the members alone"]
    return Section("Rates in all the rows, if those with a truth were drawn at random", header, rows)


@dataclass
class Deferring:
    """What the report says. The rows that it is measured on chose neither the blend that answers them nor its fit."""

    max_error: float
    answered: float  # the share of the rows
    error: float | None  # among those
    least_rows: int  # with a truth, that the promise needs if the blend makes no error on them
    n_rows: int  # that it had, less what weights and groups take
    curve: list[tuple[float, float]]  # the share answered, surest rows first, and the error among them

    @property
    def summary(self) -> str:
        promise = f"at most {100 * self.max_error:g}% errors"
        if self.answered:
            return f"For {promise}, with 90% confidence, it answers about {self.answered:.0%} of rows."
        needed = f"{self.least_rows:,} rows with a truth on which it is sure and right"
        if self.n_rows < self.least_rows:
            return f"It defers every row: a promise of {promise} needs at least {needed}, and has {self.n_rows:,}."
        return (
            f"It defers every row: a promise of {promise} needs {needed}, and more for each error among them. "
            f"Its {self.n_rows:,} do not show that. Label more rows, or allow more errors."
        )
