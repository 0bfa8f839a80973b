"""The flash, the stack and the cycles that a model's C export takes on a device, built with GCC's -Os.

Each is a sum over the pieces of its code. `benchmarks/fit_costs.py` measures those, and writes costs.json.
"""

import json
import math
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from fewvote.backends.c.layers import MAX_AVR_ARRAY
from fewvote.backends.c.program import Program, possible_layouts
from fewvote.model.firmware import AVR, CORTEX_M0
from fewvote.model.model import Model

UNSEEN = "any other piece"  # the price of one that no measured model had
TYPE_BYTES = {
    CORTEX_M0: {"bool": 1, "int": 4, "int32_t": 4, "double": 8},
    AVR: {"bool": 1, "int": 2, "int32_t": 4, "double": 4},
}
# On an AVR, tables beyond 32 kB are cut into arrays, and read by long addresses.
# That adds a fixed run of instructions to each load, so these prices are not fitted.
LOADS = {"read 4 bits": 1, "read 8 bits": 1, "read 16 bits": 1, "read 24 bits": 3, "read 32 bits": 1}
LOADS |= {"paired int value": 1, "paired int32_t value": 1}
FAR_LOAD = {"flash": 32, "stack": 4, "cycles": 20, "mean cycles": 10}
FURTHER_ARRAY = {"flash": 16, "stack": 0, "cycles": 4, "mean cycles": 2}


@dataclass
class Costs:
    """Upper bounds for NAME_predict and NAME_predict_int, with the library routines that they link."""

    program: Program
    device: str

    @classmethod
    def of(cls, model: Model, device: str | None = None) -> "Costs":
        """In the layout that the model names, or else in the smallest."""
        layouts = possible_layouts(model)
        layouts = [model.firmware.layout] if model.firmware.layout in layouts else layouts
        choices = [cls(Program(model, str(layout)), model.firmware.device) for layout in layouts]
        return cls(min(choices, key=lambda one: one.flash).program, device or model.firmware.device)

    @cached_property
    def flash(self) -> int:
        return self.program.n_bytes + math.ceil(self._sum("flash", self.program.all_pieces))

    @property
    def stack(self) -> int:
        return self.array_bytes + math.ceil(self._sum("stack", dict.fromkeys(self.program.all_pieces, 1)))

    @property
    def array_bytes(self) -> int:
        sizes = TYPE_BYTES[self.device]
        return sum(sizes[kind] * length for code in self.program.shares for kind, length in code.stack.items())

    @cached_property
    def cycles(self) -> int:
        return math.ceil(self.program.total(partial(self._sum, "cycles")))

    def cycles_of(self, features: np.ndarray) -> np.ndarray:
        """A bound for each of these rows."""
        return self.program.total(partial(self._sum, "cycles"), features)

    def mean_cycles(self, features: np.ndarray) -> int:
        """An estimate for these rows, whose values are taken to be ordinary."""
        return min(round(self.program.total(partial(self._sum, "mean cycles"), features).mean()), self.cycles)

    def _sum(self, what: str, counts: Mapping[str, float]) -> float:
        total = price_of(counts, _prices()[self.device][what])
        if n_further := self._n_further_arrays:
            total += price_of(counts, LOADS) * (FAR_LOAD[what] + n_further * FURTHER_ARRAY[what])
        return total

    @cached_property
    def _n_further_arrays(self) -> int:
        return self.program.n_bytes // (MAX_AVR_ARRAY + 1) if self.device == AVR else 0


def price_of(counts: Mapping[str, float], prices: Mapping[str, float]) -> float:
    return sum(prices.get(piece, prices.get(UNSEEN, 0)) * count for piece, count in counts.items() if count)


@cache
def _prices() -> dict[str, dict[str, dict[str, float]]]:
    return json.loads(pkgutil.get_data(__name__, "costs.json") or b"")
