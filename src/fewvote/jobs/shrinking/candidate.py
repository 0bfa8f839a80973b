"""A small model that the size search may choose."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from fewvote.jobs.shrinking.limits import Limits
from fewvote.results.small import SmallModel

# The methods that are not pruners: new trees, the first members, and every member.
REFIT = "refit"
FIRST = "first"
ALL = "all"

DEFAULT_FACTOR = 25  # how many times smaller the result is when no validation rows can choose


@dataclass
class Candidate:
    model: SmallModel
    method: str  # that really made it
    is_ample: bool = False  # so large that it is trusted unless the validation rows speak against it


class Candidates(Protocol):
    """A family of small models, such as whole members or distilled trees."""

    def largest(self, limits: Limits) -> Candidate: ...

    def growing(self, limits: Limits) -> Iterator[Candidate]: ...
