"""What it costs to ask each member about one row."""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np

from fewvote.errors import Argument, InputError
from fewvote.text import preview


def checked_costs(costs: Any, names: list[str]) -> np.ndarray:
    """From a number for each member, or a mapping or Series by name."""
    if costs is None:
        return np.ones(len(names))
    if isinstance(costs, Mapping) or _is_series_by_name(costs, names):
        costs = _by_name({str(name): cost for name, cost in costs.items()}, names)
    if np.ndim(costs) != 1 or len(costs) != len(names):
        raise InputError(
            Argument("costs"), f" needs a number for each of the {len(names):,} members, or a dict by name."
        )
    for name, cost in zip(names, costs, strict=True):
        if not (isinstance(cost, Real | Decimal) and 0 <= float(cost) < np.inf):
            raise InputError(
                f"The cost of {name!r} is {preview([cost])}, but must be a finite number, and not negative."
            )
    if not any(costs):
        raise InputError("All the costs are 0, so stopping early would save nothing.")
    return np.array(costs, np.float64)


def _is_series_by_name(costs: Any, names: list[str]) -> bool:
    """An index of whole numbers only counts the members, unless those are what they are called."""
    if not (hasattr(costs, "to_dict") and np.ndim(costs) == 1):
        return False
    return costs.index.dtype.kind not in "iu" or set(map(str, costs.index)) == set(names)


def _by_name(costs: dict[str, Any], names: list[str]) -> list[Any]:
    composed = {normalize("NFC", name): name for name in names}  # a Mac spells the accents of file names apart
    costs = {name if name in names else composed.get(normalize("NFC", name), name): costs[name] for name in costs}
    if unknown := sorted(costs.keys() - set(names)):
        raise InputError(Argument("costs"), f" names {preview(unknown)}, but the members are {preview(names, 12)}.")
    if missing := [name for name in names if name not in costs]:
        raise InputError(Argument("costs"), f" lacks {preview(missing)}. Give every member a cost.")
    return [costs[name] for name in names]
