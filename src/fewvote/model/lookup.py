"""A learned number for each category of a column, which a net or a tree can read like any other feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewvote.errors import InputError
from fewvote.model.arrays import Arrays, Fields, cut
from fewvote.model.formula import WHOLE, Formula, Step


@dataclass(eq=False)
class Lookup(Step):
    feature: int  # that holds the category codes
    values: np.ndarray  # int8, one for each code

    def __post_init__(self) -> None:
        values = self.values
        is_table = values.ndim == 1 and values.size and values.dtype.kind == "i"
        if not (is_table and type(self.feature) is int and -128 <= values.min() <= values.max() <= 127):
            raise InputError("the model has an impossible table of categories")

    def lower(self) -> Formula:
        return Formula(self.feature, WHOLE.look_up(self.values), 0, len(self.values) - 1)

    @classmethod
    def to_fields(cls, steps: Sequence[Self]) -> tuple[Fields, Arrays]:
        return {"lookups": [step.feature for step in steps]}, {
            "lookup_sizes": np.array([len(step.values) for step in steps]),
            "lookup_values": np.concatenate([step.values for step in steps]),
        }

    @classmethod
    def from_fields(cls, manifest: Fields, arrays: Arrays) -> list[Self]:
        if "lookup_values" not in arrays:
            return []
        tables = cut(arrays["lookup_values"], arrays["lookup_sizes"].tolist(), "lookups")
        return [cls(feature, values) for feature, values in zip(manifest["lookups"], tables, strict=True)]
