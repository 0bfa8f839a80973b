"""A table of scores that is too large for a terminal, so only the page shows it."""

from dataclasses import dataclass


@dataclass
class Cell:
    mean: str
    variance: str
    is_best: bool  # of its row
    beats_baseline: bool


@dataclass
class Grid:
    title: str
    legend: str
    header: list[str]
    rows: list[tuple[str, list[Cell]]]
