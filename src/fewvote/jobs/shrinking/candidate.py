"""A small model that the size search may choose."""

from dataclasses import dataclass

from fewvote.models.small import SmallModel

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
