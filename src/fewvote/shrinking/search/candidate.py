"""A small model that the size search may choose."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from fewvote.shrinking.result import SmallModel
from fewvote.shrinking.search.limits import Limits

# Whole members that no pruner chose: the first ones, and all.
FIRST = "first"
ALL = "all"

DEFAULT_FACTOR = 25  # how many times fewer members or nodes are trusted with no validation rows


@dataclass
class Candidate:
    model: SmallModel
    method: str  # that really made it
    is_ample: bool = False  # so large that it is trusted unless the validation rows speak against it


class Candidates(Protocol):
    """A family of small models, such as whole members or distilled trees."""

    def default(self) -> Candidate:
        """What to return when there are neither limits nor validation rows."""

    def largest(self, limits: Limits) -> Candidate: ...

    def growing(self, limits: Limits) -> Iterator[Candidate]: ...
