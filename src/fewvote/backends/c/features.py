"""The features of a row in C: the columns' own, those derived from them, and those of the model's steps."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fewvote.backends.c.tables import Code, Counts
from fewvote.model.derived import input_type
from fewvote.model.expression import Expression, Operators
from fewvote.model.formula import VALUE, WHOLE, Formula
from fewvote.model.model import Model

DIVISIONS = ("quotient", "remainder")


@dataclass
class Level:
    """Features from `first` on, each made from one below it. `cases` has C for those that the model reads."""

    name: str
    first: int
    reads_doubles: bool
    cases: dict[int, tuple[Formula, str]]  # empty if they are all in one table


class FeatureCode(Code):
    def __init__(self, model: Model, reads: Sequence[int]) -> None:
        """Its runs are those that give the features in `reads`."""
        super().__init__()
        columns = model.columns
        self.takes_doubles = input_type(columns.derived) == np.float64
        self.levels: list[Level] = []
        self.use("key of double" if self.takes_doubles else "key", len(reads))
        used = np.union1d(model.read_features, reads).tolist()
        levels = ("step", columns.n_features, model.formulas), ("derived", columns.count, columns.formulas)
        for name, first, formulas in levels:
            own = {place: formula for place, formula in enumerate(formulas) if first + place in used}
            if own:
                n_runs = Counter(feature - first for feature in reads if feature >= first)
                self._add_level(Level(name, first, self.takes_doubles and name == "derived", {}), own, n_runs)
                self.use(f"{name} level", len(reads))
                self.add_table(f"{name}_sources", [formula.source for formula in formulas], n_runs.total())
                reads = [formulas[feature - first].source if feature >= first else feature for feature in reads]
                used = [*(feature for feature in used if feature < first), *(one.source for one in own.values())]

    def _add_level(self, level: Level, formulas: dict[int, Formula], n_runs: Counter[int]) -> None:
        self.levels.insert(0, level)
        self.use("whole part of double" if level.reads_doubles else "whole part", n_runs.total())
        tables = {place: formula.table for place, formula in formulas.items() if formula.table is not None}
        if len(tables) == len(formulas):
            sizes = np.array([len(tables.get(place, ())) for place in range(max(tables) + 1)])
            self.add_table(f"{level.name}_starts", np.r_[0, sizes.cumsum()], 2 * n_runs.total(), n_copies=2)
            self.add_table(f"{level.name}_values", np.concatenate(list(tables.values())), n_runs.total())
            self.use("lookups", n_runs.total())
            return
        for order, (place, formula) in enumerate(formulas.items()):
            level.cases[place] = formula, in_c(formula.expression, self, n_runs[place], not formula.is_whole)
            self.use("case", n_runs[place] * (order + 1))
            if not formula.is_whole:
                kind = "hour" if formula.expression.reads(WHOLE) else "offset"
                self.use(f"double {kind}", n_runs[place])


def in_c(expression: Expression, code: Code, n_runs: int, is_real: bool = False, **variables: Expression) -> str:
    """`$` stands for the header's prefix. Its operators are counted in `code`."""

    def look_up(place: str, table: np.ndarray) -> str:
        name = f"formula{len(code.tables)}_values"
        code.add_table(name, table, n_runs)
        return f"(int32_t)$_read_{name}({place})"

    operators: Operators = {
        "number": repr,
        "add": "({} + {})".format,
        "subtract": "({} - {})".format,
        "multiply": "({} * {})".format,
        "quotient": "$_divide({}, {}, false)".format,
        "remainder": "$_divide({}, {}, true)".format,
        "absolute": "$_absolute({})".format,
        "clip": "$_clip({}, {}, {})".format,
        "look_up": look_up,
    }
    for name, count in () if is_real else _operators_of(expression).items():
        code.use("division" if name in DIVISIONS else name, count * n_runs, n_copies=count)
        code.pieces["divider"] |= name in DIVISIONS
    names = {VALUE: "value", WHOLE: "whole"} | {one: name for name, one in variables.items()}
    return str(expression.fold(operators, names))


def _operators_of(expression: Expression) -> Counts:
    if expression.operator in ("variable", "number"):
        return Counter()
    parts: Iterable[Counts] = (_operators_of(one) for one in expression.operands if isinstance(one, Expression))
    return sum(parts, Counter(["add" if expression.operator == "subtract" else expression.operator]))


def bounds_in_c(formula: Formula) -> str:
    """The test that `whole` is outside the formula's bounds."""
    tests = [
        f"whole {sign} {int(end)}" for sign, end in (("<", formula.low), (">", formula.high)) if math.isfinite(end)
    ]
    return " || ".join(tests)
