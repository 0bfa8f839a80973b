"""Records of whole numbers, packed end to end in as few bits as their values need."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

WORD_BITS = 32
BASE_BITS = 48  # the code that adds a base back takes about so many


@dataclass(frozen=True)
class Field:
    """A number, or a row of numbers, for each record. Each is stored less `base`; a constant takes no bits."""

    values: np.ndarray
    width: int
    base: int = 0
    is_signed: bool = False

    @classmethod
    def of(cls, values: Any) -> "Field":
        values = np.asarray(values)
        low = int(values.min()) if values.size else 0
        high = int(values.max()) if values.size else 0
        narrowest = (high - low).bit_length()
        plain = max(high, -1 - low).bit_length() + (low < 0)
        if narrowest == 0 or (plain - narrowest) * values.size > BASE_BITS:
            return cls(values, narrowest, base=low)
        return cls(values, plain, is_signed=low < 0)

    @property
    def n_bits(self) -> int:
        return self.width * int(self.values.shape[1] if self.values.ndim == 2 else 1)

    def take(self, rows: np.ndarray) -> "Field":
        return replace(self, values=self.values[rows])


class Records:
    """Records with the same fields. `start` is the first one's place in the table, in bits."""

    def __init__(self, **fields: Any) -> None:
        self.fields = {name: one if isinstance(one, Field) else Field.of(one) for name, one in fields.items()}
        self.count = len(next(iter(self.fields.values())).values)
        self.offsets: dict[str, int] = {}
        self.size = 0
        self.start = 0
        for name, field in self.fields.items():
            self.offsets[name] = self.size
            self.size += field.n_bits

    @property
    def n_bits(self) -> int:
        return self.count * self.size

    def write(self, bits: np.ndarray, places: np.ndarray) -> None:
        for name, field in self.fields.items():
            stored = (field.values.astype(np.int64) - field.base).reshape(self.count, -1 if self.count else 1)
            firsts = places[:, None] + self.offsets[name] + field.width * np.arange(stored.shape[1])
            for bit in range(field.width):
                bits[firsts + bit] = stored >> (field.width - 1 - bit) & 1


class BitTable:
    """Its size is known as soon as records are added. They are packed only when `words` is called."""

    def __init__(self) -> None:
        self.n_bits = 0
        self._runs: list[tuple[tuple[Records, ...], Callable[[], np.ndarray]]] = []

    def add(self, records: Records) -> Records:
        self.interleave((records,), lambda: np.zeros(records.count, np.intp))
        return records

    def interleave(self, kinds: tuple[Records, ...], order: Callable[[], np.ndarray]) -> None:
        """`order` gives for each record in turn the position of its kind in `kinds`."""
        for records in kinds:
            records.start = self.n_bits
        self.n_bits += sum(records.n_bits for records in kinds)
        self._runs.append((kinds, order))

    @property
    def records(self) -> list[Records]:
        return [records for kinds, _ in self._runs for records in kinds]

    @property
    def n_words(self) -> int:
        """The reader takes two words at a time, so one follows that in which the last field can start."""
        return max(self.n_bits - 1, 0) // WORD_BITS + 2

    def words(self) -> np.ndarray:
        """The first bit is the highest of the first word."""
        bits = np.zeros(self.n_words * WORD_BITS, np.uint8)
        for kinds, order in self._runs:
            kind_of = order()
            sizes = np.array([records.size for records in kinds])[kind_of]
            places = kinds[0].start + sizes.cumsum() - sizes
            for kind, records in enumerate(kinds):
                records.write(bits, places[kind_of == kind])
        return np.packbits(bits).view(">u4").astype(np.uint32)
