"""Arithmetic that is written once, and that each back end prints in its own language."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

# What a back end gives: a function for each operator, as in NUMPY below.
Operators = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True, eq=False)
class Expression:
    """On whole numbers of 32 bits, unless it reads a fraction. `//` rounds toward zero, and divides by positives."""

    operator: str
    operands: tuple[Any, ...]

    def __add__(self, other: "Expression | float") -> "Expression":
        return _apply("add", self, other)

    def __sub__(self, other: "Expression | float") -> "Expression":
        return _apply("subtract", self, other)

    def __mul__(self, other: "Expression | float") -> "Expression":
        return _apply("multiply", self, other)

    def __floordiv__(self, other: "Expression | int") -> "Expression":
        return _apply("quotient", self, other)

    def __mod__(self, other: int) -> "Expression":
        return _apply("remainder", self, other)

    def __abs__(self) -> "Expression":
        return _apply("absolute", self)

    def clip(self, low: int, high: int) -> "Expression":
        return _apply("clip", self, low, high)

    def look_up(self, table: np.ndarray) -> "Expression":
        return Expression("look_up", (self, table))

    def reads(self, other: "Expression") -> bool:
        return self is other or any(isinstance(one, Expression) and one.reads(other) for one in self.operands)

    def fold(self, operators: Operators, done: dict["Expression", Any]) -> Any:
        """Apply a back end's operators, once to each shared part. `done` gives the variables' values."""
        if self not in done:
            operands = (one.fold(operators, done) if isinstance(one, Expression) else one for one in self.operands)
            done[self] = operators[self.operator](*operands)
        return done[self]


def variable(name: str) -> Expression:
    return Expression("variable", (name,))


def _apply(name: str, *operands: Expression | float) -> Expression:
    return Expression(name, tuple(one if isinstance(one, Expression) else _number(one) for one in operands))


def _number(value: float) -> Expression:
    return Expression("number", (value,))


# In float64, which holds every product exactly.
NUMPY: Operators = {
    "number": float,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "quotient": lambda dividend, divisor: np.trunc(dividend / divisor),
    "remainder": np.fmod,
    "absolute": np.abs,
    "clip": lambda values, low, high: np.minimum(np.maximum(values, low), high),
    "look_up": lambda places, table: table[places.astype(np.intp)].astype(np.float64),
}
