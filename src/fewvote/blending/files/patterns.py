"""Names and wildcard patterns that the user gives for files, columns and voters."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from glob import escape
from itertools import takewhile
from typing import TypeVar

from fewvote.errors import InputError
from fewvote.text import folded, preview

MAX_LISTED = 40
MAX_SPELLED_OUT = 4

T = TypeVar("T", bound=Hashable)


class Patterns:
    """It remembers what it was asked about, so that a name that fits nothing is caught."""

    def __init__(self, option: str, patterns: Iterable[str] | None) -> None:
        self.option = option
        self.patterns = list(patterns or ())
        self.used: set[str] = set()
        self.seen: dict[str, bool] = {}

    def pick(self, aliases: Mapping[T, Collection[str]]) -> list[T]:
        """The things that some pattern fits by one of their names. An exact name fits nothing else."""
        if not self.patterns:
            return []
        exact: dict[str, list[T]] = defaultdict(list)
        alike: dict[str, list[T]] = defaultdict(list)
        for thing, names in aliases.items():
            for name in names:
                exact[name].append(thing)
                alike[folded(name)].append(thing)
        picked: set[T] = set()
        for pattern in self.patterns:
            plain = folded(pattern).removeprefix("./").removesuffix("/")
            found = exact.get(pattern) or alike.get(plain)
            found = found or [thing for name, things in alike.items() if fnmatchcase(name, plain) for thing in things]
            picked.update(found)
            self.used.update([pattern] if found else [])
        self.seen |= {str(thing): thing in picked for thing in aliases}
        return [thing for thing in aliases if thing in picked]

    def pick_names(self, names: Iterable[str]) -> list[str]:
        """A field of nested JSON also goes by the fields around it, as usage.tokens does by usage."""
        return self.pick({name: [name, *_outer_fields(name)] for name in names})

    @property
    def unused(self) -> list[str]:
        return [pattern for pattern in self.patterns if pattern not in self.used]

    def check_used(self, kinds: str) -> None:
        if self.unused:
            raise InputError(
                f"--{self.option} {self.unused[0]!r} is no {kinds}. There are {preview(sorted(self.seen), MAX_LISTED)}."
            )


def patterns_for(chosen: Sequence[str], others: Collection[str]) -> list[str]:
    """The names, or for many, one pattern that fits none of the `others`."""
    if len(chosen) > MAX_SPELLED_OUT:
        start = common_start(chosen) if others else ""
        end = common_start([name[len(start) :][::-1] for name in chosen])[::-1] if others else ""
        pattern = f"{escape(start)}*{escape(end)}"
        if not Patterns("", [pattern]).pick_names(others):
            return [pattern]
    return list(chosen)


def common_start(words: Sequence[str]) -> str:
    return words[0][: len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*words, strict=False))))]


def _outer_fields(name: str) -> list[str]:
    return [name[:i] for i, char in enumerate(name) if char == "." and not name[i + 1 : i + 2].isdigit()]
