"""Constant arrays of whole numbers, each in the narrowest width that is quick to read."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

WIDTHS = (0, 4, 8, 16, 24, 32)  # in bits; a constant takes none
WORD_BYTES = 4
TRICK_BYTES = 12  # about the code that a base, a factor or a split byte takes, which it must save
MAX_INT = 2**15 - 1  # all that C promises of `int`

Counts = Counter[str]  # of pieces of code, by their names in the devices' costs


@dataclass(frozen=True)
class Table:
    """A value is `factor * (stored + base)`."""

    values: np.ndarray
    width: int
    base: int = 0
    factor: int = 1
    is_signed: bool = False

    @classmethod
    def of(cls, values: Any) -> "Table":
        values = np.asarray(values, np.int64).ravel()
        if not values.size or values.min() == values.max():
            return cls(values, 0, base=int(values[0]) if values.size else 0)
        any_set = int(np.bitwise_or.reduce(values))
        choices = []
        for factor in dict.fromkeys([1, any_set & -any_set]):
            low = int(values.min()) // factor
            high = int(values.max()) // factor
            plain = max(high, -1 - low).bit_length() + (low < 0)
            choices.append(cls(values, _width(max(plain, 8) if low < 0 else plain), 0, factor, low < 0))
            choices.append(cls(values, _width((high - low).bit_length()), low, factor))
        return min(choices, key=lambda table: table.n_bytes + TRICK_BYTES * len(table.tricks))

    @property
    def n_bytes(self) -> int:
        return -(-self.width * len(self.values) // 8)

    @property
    def tricks(self) -> list[str]:
        is_used = {"base": self.base != 0, "factor": self.factor != 1, "split": self.width % 8 or self.width == 24}
        return [name for name in is_used if is_used[name] and self.width]

    @property
    def c_type(self) -> str:
        return int_type(np.abs(self.values).max(initial=0))

    @property
    def element_bits(self) -> int:
        return self.width if self.width in (16, 32) else 8

    def elements(self) -> np.ndarray:
        """Unsigned. The low half of a byte comes first, and so does the lowest of three bytes."""
        stored = (self.values // self.factor - self.base).astype("<u4")
        if self.width == 4:
            pairs = np.pad(stored, (0, len(stored) % 2)).reshape(-1, 2)
            return (pairs[:, 0] | pairs[:, 1] << 4).astype(np.uint8)
        if self.width == 24:
            return stored.view(np.uint8).reshape(-1, 4)[:, :3].ravel()
        return stored.astype(f"u{self.width // 8}")


@dataclass
class Code:
    """A share of the header: its tables, and the pieces of code that decide its cost."""

    kind: str = "model"  # a table costs more to read in some code than in other
    tables: dict[str, Table] = field(default_factory=dict)
    pieces: Counts = field(default_factory=Counter)  # how often each stands in the code
    runs: Counts = field(default_factory=Counter)  # and how often it runs at most, apart from `runs_per_split`
    runs_per_split: Counts = field(default_factory=Counter)  # for each split that a row meets
    near: list[str] = field(default_factory=list)  # the tables that are read through pointers
    n_doubles: int = 0  # in tables
    stack: Counts = field(default_factory=Counter)  # the lengths of its arrays, by their C types

    def use(self, piece: str, n_runs: int = 1, per_split: int = 0, n_copies: int = 1) -> None:
        self.pieces[piece] += n_copies
        self.runs[piece] += n_runs
        self.runs_per_split[piece] += per_split

    def add_table(self, name: str, values: Any, n_reads: int = 0, per_split: int = 0, n_copies: int = 1) -> None:
        table = self.tables[name] = values if isinstance(values, Table) else Table.of(values)
        role = f"{self.kind} {name.partition('_')[2] or name}"
        pieces = [f"read {table.width} bits", f"{role} in {table.width} bits"] if table.width else []
        for piece in pieces + [f"{role} with a {trick}" for trick in table.tricks if trick != "split"]:
            self.use(piece, n_reads, per_split, n_copies)


def int_type(largest: Any) -> str:
    return "int" if largest <= MAX_INT else "int32_t"


def table_bytes(*columns: np.ndarray) -> int:
    return sum(Table.of(column).n_bytes for column in columns)


def _width(n_bits: int) -> int:
    return next((width for width in WIDTHS if width >= n_bits), WIDTHS[-1])
