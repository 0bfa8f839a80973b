"""Checks of arguments that many layers take."""

import inspect
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from fewvote.errors import Argument, InputError

Value = TypeVar("Value")


def look_up(name: Any, known: Mapping[str, Value], what: str) -> Value:
    if isinstance(name, str) and name in known:
        return known[name]
    nearest = get_close_matches(str(name).lower(), list(known))
    hint = f"Did you mean {' or '.join(nearest)}?" if nearest else f"Choose from {', '.join(known)}."
    raise InputError(f"Unknown {what} {name!r}. {hint}")


def check_count(value: Any, name: str, minimum: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        subject = Argument(name) if name.isidentifier() else name
        raise InputError(subject, f" must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def check_weights(weights: Any, length: int, name: str, of: str) -> np.ndarray:
    values = np.asarray(weights, dtype=np.float64)
    if values.shape != (length,):
        raise InputError(f"{name} has shape {values.shape}, but its length must match the {length} {of}.")
    if not np.isfinite(values).all():
        raise InputError(f"{name} must be finite, but holds NaN or infinity.")
    if (values < 0).any():
        raise InputError(f"{name} must not be negative, but holds {values.min():g}.")
    if not values.any():
        raise InputError(f"{name} is all zero: at least one weight must be above zero.")
    return values


def names_argument(function: Callable[..., Any], name: str) -> bool:
    return name in inspect.signature(function).parameters
