"""A model's features from a table's raw columns. Each is a double that holds a float32, or NULL."""

import string
from collections import defaultdict
from functools import cache

import numpy as np
from sqlglot import exp, parse_one

from fewvote.backends.raw_columns import codes_by_spelling, input_names
from fewvote.backends.sql.dialects import DIALECTS
from fewvote.backends.sql.query import TABLE, Query, apply, case, clip, divide, double, floor, literal
from fewvote.model.dates import ISO_FORMAT, SECONDS_PER_DAY
from fewvote.model.derived import Derived
from fewvote.model.formula import VALUE, WHOLE, Formula
from fewvote.model.model import Model
from fewvote.text import MISSING_TEXT

SPLITTER = 2**29 + 1  # Veltkamp's, which leaves a double 24 bits
LEAST = 2.0**-150  # a smaller number rounds to zero
OVERFLOW = 2.0**128 - 2.0**103
ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Features:
    """Only those that are asked for are worked out, so the table needs only the columns that the model reads."""

    def __init__(self, query: Query, model: Model, dialect: str) -> None:
        self.query = query
        self.model = model
        self.dialect = dialect
        self.names = input_names(model.columns)
        self.feature = cache(self._feature)
        self._column = cache(self._read_column)

    def _feature(self, place: int) -> exp.Expr:
        columns = self.model.columns
        if place >= columns.n_features:
            formula = self.model.formulas[place - columns.n_features]
            return self._apply(formula, self.feature(formula.source))
        if place >= columns.count:
            formula = columns.formulas[place - columns.count]
            return self._apply(formula, self._column(formula.source))
        is_code = self.names[place] in columns.categories
        return self._column(place) if is_code else self._as_float32(self._column(place))

    def _apply(self, formula: Formula, value: exp.Expr) -> exp.Expr:
        # A gap ends up outside the bounds, or stays one. Spark's FLOOR fails on what no 64-bit integer holds.
        low, high = np.clip([formula.low, formula.high], -OVERFLOW, OVERFLOW)
        is_rounded = formula.expression.reads(WHOLE) or formula.low > -np.inf
        whole = self.query.named(double(floor(clip(value, low - 1, high + 1)))) if is_rounded else value
        result = formula.expression.fold(self.query.operators, {VALUE: value, WHOLE: whole})
        result = self.query.named(
            double(case([(exp.Between(this=whole, low=literal(low), high=literal(high)), result)]))
        )
        return result if formula.is_whole else self._as_float32(result)

    def _as_float32(self, value: exp.Expr) -> exp.Expr:
        """Not every engine has that type. NaN and infinity count as missing."""
        scaled = apply(exp.Mul, value, SPLITTER)
        rounded = apply(exp.Sub, scaled, apply(exp.Sub, scaled, value))
        size = exp.Abs(this=value)
        return self.query.named(case([(apply(exp.LTE, size, LEAST), 0), (apply(exp.LT, size, OVERFLOW), rounded)]))

    def _read_column(self, place: int) -> exp.Expr:
        columns = self.model.columns
        name = self.names[place]
        cell = exp.column(name, TABLE, quoted=True)
        if name in columns.categories:
            return self.query.named(double(self._code(name, cell)))
        if name in columns.dates:
            return self.query.named(self._days(name, cell))
        spelling = DIALECTS[self.dialect].number
        return self.query.named(double(cell) if spelling is None else self._spelled(spelling, name, cell))

    def _code(self, name: str, cell: exp.Expr) -> exp.Expr:
        """Engines and locales lower letters in their own ways, so each lowers the categories too."""
        columns = self.model.columns
        codes = codes_by_spelling(columns.categories[name])
        digits = {digit: codes[word] for digit, word in (("0", "false"), ("1", "true")) if word in codes}
        codes = digits | codes  # SQLite has no booleans
        alike = defaultdict(set)
        spellings: dict[str, str] = {}
        for spelling, code in codes.items():
            alike[_skeleton(spelling)].add(code)
            spellings.setdefault(spelling.translate(ASCII_LOWER), spelling)
        clashing = {spelling: code for spelling, code in codes.items() if len(alike[_skeleton(spelling)]) > 1}
        lowered = [(exp.Lower(this=literal(spelling)), codes[spelling]) for spelling in spellings.values()]
        word = self.query.named(exp.Trim(this=_text(cell)))
        gaps = []
        unknown = None
        if not np.isnan(columns.unknown_code(name)):
            gaps = [(gap, exp.Null()) for gap in sorted(MISSING_TEXT)]
            unknown = case([(apply(exp.NEQ, word, ""), columns.unknown_code(name))])
        found = case([*lowered, *gaps], unknown, of=self.query.named(exp.Lower(this=word)))
        return case(clashing.items(), found, of=word)

    def _days(self, name: str, cell: exp.Expr) -> exp.Expr:
        columns = self.model.columns
        if columns.dates[name] != ISO_FORMAT:  # an engine would guess at 01/02/2024, so make it fail
            is_iso = apply(exp.Like, _text(cell), "____-__-__%")
            cell = case([(is_iso, _text(cell))], apply(exp.DPipe, "write 2024-12-31, not ", _text(cell)))
        seconds = self.query.named(double(self._spelled(DIALECTS[self.dialect].seconds, name, cell)))
        days = self.query.named(double(floor(divide(seconds, SECONDS_PER_DAY))))
        if Derived(name, "hour") not in columns.derived:
            return days
        time = apply(exp.Sub, seconds, apply(exp.Mul, days, SECONDS_PER_DAY))
        return apply(exp.Add, days, divide(time, SECONDS_PER_DAY))

    def _spelled(self, spelling: str, name: str, cell: exp.Expr) -> exp.Expr:
        template = parse_one(spelling, read=self.dialect)
        values = {exp.column("cell"): cell, exp.column("title"): literal(f"column {name}")}
        return template.transform(lambda node: values[node].copy() if node in values else node)


def _text(cell: exp.Expr) -> exp.Expr:
    return exp.cast(cell, "TEXT")


def _skeleton(word: str) -> str:
    """Equal for any two words that some engine lowers alike."""
    return word.upper().casefold().replace("\N{COMBINING DOT ABOVE}", "")
