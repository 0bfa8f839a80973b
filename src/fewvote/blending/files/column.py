"""A column of a prediction file, read as numbers or as labels only when it is asked for."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewvote.blending.files.categorical import Categorical, count_distinct
from fewvote.data.files.spelling import are_dressed_numbers
from fewvote.data.files.table import Table
from fewvote.data.find_task import FEW_VALUES, has_fractions


class Column(ABC):
    name: str

    @property
    @abstractmethod
    def labels(self) -> Categorical: ...

    @property
    @abstractmethod
    def numbers(self) -> np.ndarray:
        """With NaN for a gap, and for a cell that is no number."""

    @property
    @abstractmethod
    def is_numeric(self) -> bool:
        """Whether most filled cells are numbers. The others are an error only if the column is used."""

    @abstractmethod
    def checked_numbers(self) -> np.ndarray: ...

    @property
    def is_filled(self) -> bool:
        """Whether any cell is no gap."""
        return not self.is_numeric or bool(np.isfinite(self.numbers).any())

    @cached_property
    def has_fractions(self) -> bool:
        return self.is_numeric and has_fractions(self.numbers)

    @cached_property
    def codes(self) -> np.ndarray:
        """Equal where the labels are, and -1 in the gaps."""
        code_of = {value: code for code, value in enumerate(dict.fromkeys(self.labels.values)) if value}
        return self.labels.encode(code_of)

    @property
    def n_values(self) -> int:
        return len(self.labels.categories)

    @property
    def measured(self) -> np.ndarray:
        """As the tests of dependence take it."""
        is_quantity = self.has_fractions or (self.is_numeric and self.n_values > FEW_VALUES)
        return self.numbers.astype(np.float64) if is_quantity else self.codes


class TableColumn(Column):
    def __init__(self, table: Table, name: str, lines: np.ndarray | slice = slice(None)) -> None:
        self.table = table
        self.name = name
        self.lines = lines

    @cached_property
    def labels(self) -> Categorical:
        labels = Categorical.of_words(*self.table.words(self.name), self.table.decimal)
        return labels if isinstance(self.lines, slice) else labels.select(self.lines)

    @property
    def numbers(self) -> np.ndarray:
        return self._parsed[0]

    @cached_property
    def is_numeric(self) -> bool:
        n_strays = np.count_nonzero(self._parsed[1])
        is_mostly = not n_strays or n_strays <= np.count_nonzero(~np.isnan(self.numbers))
        return bool(is_mostly) or are_dressed_numbers(self.labels.spellings)

    def checked_numbers(self) -> np.ndarray:
        return self.table.numbers(self.name)[self.lines] if self._parsed[1].any() else self.numbers

    def adopt(self, known: "KnownIds") -> None:
        """If these are the ids of an earlier file, join them in DuckDB, which spares decoding them."""
        is_comparable = (known.decimal, known.database) == (self.table.decimal, self.table.cells.database)
        if is_comparable and "labels" not in vars(self):
            rows = self.table.cells.look_up(self.table.position(self.name), known.index)
            codes = known.ids.codes[rows]
            if rows.min() >= 0 and count_distinct([codes]) == len(known.ids.values):
                self.labels = replace(known.ids, codes=codes)

    @cached_property
    def _parsed(self) -> tuple[np.ndarray, np.ndarray]:
        values, strays = self.table.parse(self.name)
        return values[self.lines], strays[self.lines]


@dataclass(frozen=True)
class KnownIds:
    """A key column of an earlier file, with its index in DuckDB."""

    decimal: str
    database: int
    ids: Categorical
    index: str
