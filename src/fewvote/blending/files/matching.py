"""Find a saved blend's members among new names, as oof_lgb_0.8123 finds submission_lgb."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from fewvote.blending.files.format import SavedMembers
from fewvote.errors import InputError
from fewvote.questions import Answer, Question

T = TypeVar("T")
Words = frozenset[str]


def match_exactly(saved: SavedMembers, aliases: Mapping[T, Sequence[str]]) -> dict[str, list[T]]:
    """For each kept member that has any, the things of its name."""
    owners = defaultdict(list)
    for thing, names in aliases.items():
        for name in dict.fromkeys(names):
            owners[name].append(thing)
    return {member: owners[member] for member in saved.names or () if member in owners}


def match_by_words(saved: SavedMembers, names: Mapping[T, str]) -> dict[str, list[T]]:
    """Names are compared without the words that all on their side share, and without a score that only one has."""
    everyone = {member: _words(member) for member in [*(saved.names or ()), *saved.left_out]}
    if not everyone:
        return {}
    shared = Words.intersection(*everyone.values()) if len(everyone) > 1 else Words()
    telling = {member: words - shared for member, words in everyone.items()}
    vocabulary = Words().union(*telling.values())
    related = {thing: words for thing, name in names.items() if (words := _words(name)) & vocabulary}
    shared |= Words.intersection(*related.values()) - vocabulary if related else Words()
    matches = defaultdict(list)
    for thing, words in related.items():
        own = words - shared
        owners = [member for member in telling if telling[member] == own]
        owners = owners or [member for member in telling if _differ_in_score(telling[member], own)]
        if not owners and len(everyone) == 1:
            owners = list(everyone)
        if len(owners) > 1 and set(owners) & set(saved.names or ()):
            raise InputError(f"{thing} could be {owners[0]!r} or {owners[1]!r}. Give it its member's exact name.")
        for member in set(owners) & set(saved.names or ()):
            matches[member].append(thing)
    return matches


def match(saved: SavedMembers, names: Mapping[T, str], aliases: Mapping[T, Sequence[str]]) -> dict[str, T]:
    """The thing that stands for each kept member that has one. `names` tell the things apart."""
    exact = match_exactly(saved, aliases)
    is_complete = len(exact) == len(saved.names or ())
    found = exact if is_complete else match_by_words(saved, names) | exact
    for member, things in found.items():
        if len(things) > 1:
            answers = [Answer(f"it is {thing}", {"ignore": _other_names(thing, things)}) for thing in things]
            raise Question(f"Member {member!r} could be {things[0]} or {things[1]}.", answers)
    return {member: things[0] for member, things in found.items()}


def match_names(saved: SavedMembers, names: Sequence[str]) -> dict[str, str]:
    return match(saved, {name: name for name in names}, {name: [name] for name in names})


def _other_names(chosen: T, things: Sequence[T]) -> list[str]:
    """A file's own name, without its folder, leaves out its namesakes in the other members' folders too."""
    others = [thing for thing in things if thing != chosen]
    return [
        other.name if isinstance(other, Path) and other.name != Path(str(chosen)).name else str(other)
        for other in others
    ]


def _differ_in_score(first: Words, second: Words) -> bool:
    """On one side only, since lgb_0.05 and lgb_0.10 may be two settings."""
    fewer, more = sorted((first, second), key=len)
    return bool(fewer) and fewer < more and all("." in word for word in more - fewer)


def _words(name: str) -> Words:
    return Words(re.findall(r"[^\W_]*\d\.\d+|[^\W_]+", name.casefold()))
