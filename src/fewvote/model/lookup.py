"""A learned number for each category of a column, which a net or a tree can read like any other feature."""

from dataclasses import dataclass

import numpy as np

from fewvote.errors import InputError


@dataclass(eq=False)
class Lookup:
    feature: int  # that holds the category codes
    values: np.ndarray  # int8, one for each code

    def __post_init__(self) -> None:
        values = self.values
        is_table = values.ndim == 1 and values.size and values.dtype.kind == "i"
        if not (is_table and type(self.feature) is int and -128 <= values.min() <= values.max() <= 127):
            raise InputError("the model has an impossible table of categories")

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.of(features[:, self.feature])

    def of(self, codes: np.ndarray) -> np.ndarray:
        """A fraction is cut off. A code that is missing or outside the table gives NaN."""
        is_known = (codes >= 0) & (codes < len(self.values))
        return np.where(is_known, self.values[np.where(is_known, codes, 0).astype(np.intp)], np.float32(np.nan))


def with_lookups(features: np.ndarray, lookups: tuple[Lookup, ...]) -> np.ndarray:
    return np.column_stack([features, *(lookup(features) for lookup in lookups)]) if lookups else features
