"""The columns of a table that have no role yet, and which of them identify its rows."""

from collections.abc import Callable, Iterable
from itertools import takewhile

from fewvote.io.predictions import headings
from fewvote.io.predictions.format import Hints
from fewvote.io.predictions.sheet import Sheet, has_fractions
from fewvote.io.predictions.words import Words, count_distinct
from fewvote.io.roles import is_fold, is_id
from fewvote.io.table import Table


class Columns:
    def __init__(self, table: Table, hints: Hints) -> None:
        self.table, self.hints = table, hints
        self._words: dict[str, Words] = {}
        self._scores: dict[str, bool] = {}
        self.free = [name for name in table.names if not is_fold(name) and not table.is_nested(name)]
        # Relevance judgements in TREC's format have a filler for a second column.
        self.is_trec = not table.has_header and len(self.free) == 4 and table.words(self.free[1])[0] in (["0"], ["Q0"])
        self.is_trec = self.is_trec and hints.format.layout != "wide" and not self.is_score(self.free[2])
        if self.is_trec:
            del self.free[1]
        self.extra = {wanted: name for wanted in hints.extra if (name := self.find(wanted)) is not None}

    def sheet(self) -> Sheet:
        table = self.table
        extra = {wanted: self.words(name) for wanted, name in self.extra.items()}
        header = table.names if table.has_header else None
        return Sheet(table.path, table.n_rows, table.place, header=header, extra=extra)

    def words(self, name: str) -> Words:
        if name not in self._words:
            self._words[name] = Words.of_column(self.table, name)
        return self._words[name]

    def find(self, name: str | None) -> str | None:
        try:
            return None if name is None else self.table.find(name)
        except ValueError:
            return None

    def named(self, test: Callable[[str], bool]) -> list[str]:
        return [name for name in self.free if test(name)]

    def take(self, names: Iterable[str]) -> list[str]:
        names = list(names)
        taken = set(names)
        self.free = [name for name in self.free if name not in taken]
        return names

    def is_score(self, name: str) -> bool:
        """Whether the column is mostly numbers, and not all of them whole."""
        if name not in self._scores:
            values, strays = self.table.parse(name)
            self._scores[name] = 2 * strays.sum() <= len(strays) and has_fractions(values)
        return self._scores[name]

    def count(self, names: Iterable[str]) -> int:
        return count_distinct(self.words(name).codes for name in names)

    def take_key(self, spared: Iterable[str | None], is_long: bool = False) -> dict[str, Words]:
        """The columns that identify a row, which are never among `spared`."""
        given, spared = self.hints.format.key, set(spared)
        ids = self.named(lambda name: headings.names_an_id(name) and name not in spared)
        if given is not None and (self.table.has_header or all(map(self.find, given))):
            key = [self.table.find(name) for name in given]
        else:
            index = [name for name in ids if headings.is_index(name)]
            key = self._choose_key([name for name in ids if name not in index], spared | set(index), is_long)
            key += [] if is_long else index
        self.take([*key, *ids, *self.extra.values()])
        return {name: self.words(name) for name in key}

    def _choose_key(self, ids: list[str], spared: set[str | None], is_long: bool) -> list[str]:
        n_rows = self.table.n_rows
        plain = [name for name in ids if is_id(name)]
        for key in plain, ids:
            if key and self.count(key) == n_rows:
                return key
        others = [name for name in self.free if name not in spared]
        if is_long:
            return ids or others[:1] + list(takewhile(self._may_identify, others[1:]))
        leading = list(takewhile(lambda name: name in ids or self._may_identify(name), others))
        key = list(dict.fromkeys([*leading, *ids]))
        for size in range(1, len(key)):
            if self.count(key[:size]) == n_rows:
                return key[:size]
        # Columns that repeat their values this much are groups or votes, unless they are plainly ids.
        return key if key and (plain or 2 * self.count(key) > n_rows or self._are_repeats(key)) else []

    def _are_repeats(self, key: list[str]) -> bool:
        return self.count(key) == self.count(self.free) > len(self.words(self.free[-1]).meanings)

    def _may_identify(self, name: str) -> bool:
        last = self.free[-1]
        roles = headings.is_truth, headings.is_label, headings.is_prediction, headings.is_aside
        if name == last or any(has_role(name) for has_role in roles) or self.is_score(name):
            return False
        if name in self.hints.truth_key and self.table.has_header:
            return True
        own = self.words(name).vocabulary
        if self.is_score(last):
            return not own <= {"0", "1"}
        if not self.table.has_header and (self.is_trec or len(own) == self.table.n_rows or len(self.free) == 2):
            return True
        return 2 * len(own & self.words(last).vocabulary) < len(own)
