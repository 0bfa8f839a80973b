"""A query in stages. SQL has no variables, so a value that is used twice becomes a column of an earlier stage."""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from typing import Any

from sqlglot import exp

from fewvote.model.expression import Operators

MAX_TERMS = 64  # in one sum or call; the engines limit an expression's depth
TABLE = "given"


def literal(value: Any) -> exp.Expr:
    """A fraction gets an exponent, or some engines would take it for a decimal."""
    if isinstance(value, exp.Expr):
        return value
    if isinstance(value, str):
        return exp.Literal.string(value)
    if isinstance(value, bool):
        return exp.Boolean(this=value)
    if value == int(value) and abs(value) < 2**53:
        return exp.Literal(this=str(int(value)), is_string=False)
    digits = repr(float(value))
    return exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)


def apply(kind: type[exp.Expr], left: Any, right: Any) -> exp.Expr:
    """Left to right. SQLGlot's own operators copy their operands, which takes quadratic time in a long sum."""
    left, right = literal(left), literal(right)
    is_sum = kind in (exp.Add, exp.Sub)
    left = left if is_sum or not isinstance(left, exp.Add | exp.Sub) else exp.Paren(this=left)
    is_bare = not isinstance(right, exp.Binary) or (is_sum and isinstance(right, exp.Mul))
    return kind(this=left, expression=right if is_bare else exp.Paren(this=right))


def case(branches: Iterable[tuple[Any, Any]], default: Any = None, of: exp.Expr | None = None) -> exp.Expr:
    tests = [exp.If(this=literal(test), true=literal(value)) for test, value in branches]
    default = None if default is None else literal(default)
    return exp.Case(this=of, ifs=tests, default=default) if tests else default or double(exp.Null())


def double(value: Any) -> exp.Expr:
    is_double = isinstance(value, exp.Cast) and value.is_type("DOUBLE")
    return value if is_double else exp.Cast(this=literal(value), to=exp.DataType.build("DOUBLE"))


def floor(value: exp.Expr) -> exp.Expr:
    return exp.Floor(this=value)


def divide(dividend: Any, divisor: Any) -> exp.Expr:
    """One of them is a double."""
    quotient = apply(exp.Div, dividend, divisor)
    quotient.set("typed", True)
    return quotient


def bound(kind: type[exp.Expr], *values: Any) -> exp.Expr:
    """The engines differ on NULL here, so no result that is used depends on one."""
    first, *others = map(literal, values)
    return kind(this=first, expressions=others, ignore_nulls=True) if others else first


def clip(value: exp.Expr, low: float, high: float) -> exp.Expr:
    return bound(exp.Least, bound(exp.Greatest, value, low), high)


class Query:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix  # of its own names
        self.values: dict[str, exp.Expr] = {}
        self.stage_of: dict[str, int] = {}
        self.last_use: dict[str, int] = {}

    def named(self, value: Any) -> exp.Expr:
        """A column that holds the value, in the first stage that can."""
        value = literal(value)
        if isinstance(value, exp.Column | exp.Literal):
            return value
        name = f"{self.prefix}{len(self.values)}"
        read = self._read_by(value)
        self.values[name] = value
        self.stage_of[name] = stage = max((self.stage_of[other] + 1 for other in read), default=0)
        self.last_use |= {other: max(self.last_use.get(other, 0), stage) for other in read}
        return exp.Column(this=exp.Identifier(this=name))

    def total(self, terms: list[exp.Expr]) -> exp.Expr:
        total = terms[0] if terms else literal(0)
        for start in range(1, len(terms), MAX_TERMS):
            total = self.named(total) if start > 1 else total
            total = reduce(_add, terms[start : start + MAX_TERMS], total)
        return total

    def greatest(self, values: list[exp.Expr]) -> exp.Expr:
        parts = [bound(exp.Greatest, *values[start : start + MAX_TERMS]) for start in range(0, len(values), MAX_TERMS)]
        return parts[0] if len(parts) == 1 else self.greatest(parts)

    @property
    def operators(self) -> Operators:
        """In doubles, which hold every product exactly. The engines' integers differ in size and in division."""

        def quotient(dividend: Any, divisor: Any) -> exp.Expr:
            ratio = self.named(divide(dividend, divisor))
            return double(apply(exp.Mul, exp.Sign(this=ratio), floor(exp.Abs(this=ratio))))

        def remainder(dividend: Any, divisor: Any) -> exp.Expr:
            dividend = self.named(dividend)
            return apply(exp.Sub, dividend, apply(exp.Mul, quotient(dividend, divisor), divisor))

        return {
            "number": literal,
            "add": lambda left, right: apply(exp.Add, left, right),
            "subtract": lambda left, right: apply(exp.Sub, left, right),
            "multiply": lambda left, right: apply(exp.Mul, left, right),
            "quotient": quotient,
            "remainder": remainder,
            "absolute": lambda value: exp.Abs(this=value),
            "clip": lambda value, low, high: self.named(clip(value, low, high)),
            "look_up": lambda place, table: case(((at, own) for at, own in enumerate(table.tolist()) if own), 0, place),
        }

    def stages(self, outputs: list[exp.Expr]) -> list[tuple[list[str], list[str], list[str]]]:
        """For each, the names that it makes, those that it passes on, and those that end there."""
        n_stages = max(self.stage_of.values(), default=-1) + 1
        last_use = self.last_use | {name: n_stages for output in outputs for name in self._read_by(output)}
        made = defaultdict(list)
        for name, stage in self.stage_of.items():
            made[stage].append(name)
        stages = []
        alive: list[str] = []
        for stage in range(n_stages + 1):
            kept = [name for name in alive if last_use.get(name, 0) > stage]
            stages.append((made[stage], kept, [name for name in alive if last_use.get(name, 0) <= stage]))
            alive = kept + made[stage]
        return stages

    def _read_by(self, value: exp.Expr) -> set[str]:
        return {column.name for column in value.find_all(exp.Column) if not column.table}


def _add(total: exp.Expr, term: exp.Expr) -> exp.Expr:
    return apply(exp.Sub, total, term.this) if isinstance(term, exp.Neg) else apply(exp.Add, total, term)
