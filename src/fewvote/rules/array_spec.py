"""How a rule describes one of its arrays, so that the array can be checked and its members reordered."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

MAX_MAGNITUDE = 1e30

Axis = Literal["members", "classes", "members by classes"]


@dataclass(frozen=True)
class ArraySpec:
    axes: tuple[Axis, ...]  # members come first, if at all
    holds_logs: bool = False

    def allows(self, values: np.ndarray, n_members: int, n_classes: int) -> bool:
        lengths = {"members": n_members, "classes": n_classes, "members by classes": n_members * n_classes}
        if values.shape != tuple(lengths[axis] for axis in self.axes):
            return False
        above_floor = values > -MAX_MAGNITUDE
        # Logs may be minus infinity, though not all of them.
        is_bounded_below = above_floor.any() if self.holds_logs else above_floor.all()
        return bool(is_bounded_below and (values < MAX_MAGNITUDE).all())

    def reordered(self, values: np.ndarray, order: np.ndarray) -> np.ndarray:
        if self.axes[0] == "classes":
            return values
        by_member = values.reshape(len(order), -1)
        return by_member[order].reshape(values.shape)


MEMBER_WEIGHTS = ArraySpec(("members",))
CLASS_LOGITS = ArraySpec(("classes",), holds_logs=True)
