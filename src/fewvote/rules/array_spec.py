"""How a rule describes one of its arrays, so that the array can be checked when it is loaded."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

MAX_MAGNITUDE = 1e30


@dataclass(frozen=True)
class ArraySpec:
    axes: tuple[str, ...]  # "members", "classes", "members by classes", or a name for a length of the rule's own
    holds_logs: bool = False

    def allows(self, values: np.ndarray, lengths: dict[str, int]) -> bool:
        """An axis that `lengths` lacks is added to it, for the rule's other arrays to match."""
        for axis, length in zip(self.axes, values.shape, strict=False):
            lengths.setdefault(axis, max(length, 1))
        if values.shape != tuple(lengths.get(axis) for axis in self.axes):
            return False
        above_floor = values > -MAX_MAGNITUDE
        # Logs may be minus infinity, though not all of them.
        is_bounded_below = above_floor.any() if self.holds_logs else above_floor.all()
        return bool(is_bounded_below and (values < MAX_MAGNITUDE).all())


MEMBER_WEIGHTS = ArraySpec(("members",))
CLASS_LOGITS = ArraySpec(("classes",), holds_logs=True)
NO_ARRAYS: MappingProxyType[str, ArraySpec] = MappingProxyType({})
