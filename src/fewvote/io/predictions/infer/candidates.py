"""The columns of a table that have no role yet."""

from collections.abc import Callable, Iterable

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions.categorical import count_distinct
from fewvote.io.predictions.format import Hints
from fewvote.io.predictions.headings import names_an_id
from fewvote.io.predictions.ignored import fits
from fewvote.io.predictions.schema import ParsedColumns
from fewvote.io.roles import is_fold
from fewvote.io.spelling import resembles_number
from fewvote.text import MISSING_NUMBER, preview
from fewvote.validation.task import CLASSIFICATION, FEW_VALUES, REGRESSION, Task, has_fractions, task_of

MIN_SCORE_CONCORDANCE = 0.3  # with the last column; that of an id is about 0


class Candidates:
    """Each step of inference takes its columns out of `free`, so that the later steps choose among the rest."""

    def __init__(self, parsed: ParsedColumns, hints: Hints, holds_numbers: bool = False) -> None:
        self.table = table = parsed.table
        self.hints = hints
        self.categorical = parsed.categorical
        self.scores = parsed.scores
        self._is_score = dict.fromkeys(parsed.known_ids, False)
        format = hints.format
        self.holds_numbers = holds_numbers or format.task == REGRESSION
        self.vote = self.find(format.vote) or self._find_pattern(format.vote)
        self.named = [name for name in (*(format.key or ()), format.voter) if name and self.find(name)]
        self.ignored = list(filter(hints.ignored.covers, table.names))
        given = {self.vote, *map(self.find, self.named)}
        self.named += [format.vote] if format.vote and self.vote else []
        if clash := given.intersection(self.ignored):
            raise InputError(f"{table.path}: --ignore leaves out {clash.pop()!r}, which another option names.")
        self.free = [name for name in table.names if name in given or not (is_fold(name) or table.is_nested(name))]
        self.take(self.ignored)
        self.is_trec = self._is_trec()
        if self.is_trec:
            del self.free[1]
        self.extra = {wanted: name for wanted in hints.extra if (name := self.find(wanted)) is not None}

    @property
    def last(self) -> str:
        """The column that is surest to hold a prediction."""
        return self.vote or self.free[-1]

    def find(self, name: str | None) -> str | None:
        try:
            return None if name is None else self.table.find(name)
        except InputError:
            return None

    def where(self, test: Callable[[str], bool]) -> list[str]:
        return list(filter(test, self.free))

    def take(self, names: Iterable[str | None]) -> None:
        taken = set(names)
        self.free = self.where(lambda name: name not in taken)

    def is_score(self, name: str) -> bool:
        """Whether the column is mostly numbers, and not all of them whole, unless those are plainly predicted."""
        if name not in self._is_score:
            values, strays = self.table.parse(name)
            self._is_score[name] = _are_few(strays) and (has_fractions(values) or self._is_whole_score(name, values))
        return self._is_score[name]

    def has_numbers(self, name: str) -> bool:
        return _are_few(self.table.parse(name)[1]) or self._has_dressed_numbers(name)

    def task_of_truth(self, name: str) -> Task:
        """Many numbers with units or thousands marks are no classes. They are refused when they are read."""
        values, strays = self.table.parse(name)
        if _are_few(strays):
            return task_of(values)
        return REGRESSION if self._has_dressed_numbers(name) else CLASSIFICATION

    def _has_dressed_numbers(self, name: str) -> bool:
        words = self.table.words(name)[0]
        return len(words) > FEW_VALUES and all(word in MISSING_NUMBER or resembles_number(word) for word in words)

    def _is_whole_score(self, name: str, values: np.ndarray) -> bool:
        """Members' numbers resemble each other, which tells rounded ones from ids."""
        hints = self.hints
        if not self.holds_numbers or names_an_id(name) or name in hints.truth_key:
            return False
        if name == self.last or name in hints.left_out:
            return True
        return (
            bool(np.isfinite(values).any())
            and concordance(values, self.table.parse(self.last)[0]) > MIN_SCORE_CONCORDANCE
        )

    def numbers(self, names: Iterable[str]) -> np.ndarray:
        """Like `scores`, with NaN for stray cells, which are an error only in the columns that turn out to be used."""
        return np.array([self.table.parse(name)[0] for name in names]).T

    def categories(self, name: str) -> frozenset[str]:
        return self.categorical(name).categories

    def count(self, names: Iterable[str]) -> int:
        """The number of distinct rows in these columns."""
        return count_distinct(self.categorical(name).codes for name in names)

    def _find_pattern(self, pattern: str | None) -> str | None:
        names = [name for name in self.table.names if pattern is not None and fits(name, pattern)]
        if len(names) > 1:
            raise InputError(f"{self.table.path}: --vote {pattern!r} fits several columns: {preview(names)}.")
        return names[0] if names else None

    def _is_trec(self) -> bool:
        """Relevance judgements in TREC's format have a filler for a second column."""
        if self.table.has_header or len(self.free) != 4 or self.hints.format.layout == "wide":
            return False
        return not self.is_score(self.free[2]) and self.table.words(self.free[1])[0] in (["0"], ["Q0"])


def _are_few(strays: np.ndarray) -> bool:
    return bool(2 * np.count_nonzero(strays) <= len(strays))


def concordance(first: np.ndarray, second: np.ndarray) -> float:
    """Lin's correlation, which is near 1 only if the columns also have the same mean and spread."""
    is_known = np.isfinite(first) & np.isfinite(second)
    if not is_known.any():
        return 1.0  # so that an empty column is reported, and not passed over
    first = first[is_known]
    second = second[is_known]
    by_chance = first.var() + second.var() + (first.mean() - second.mean()) ** 2
    return float(1 - np.mean((first - second) ** 2) / by_chance) if by_chance else 1.0
