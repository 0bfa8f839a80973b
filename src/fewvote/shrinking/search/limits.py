"""Hard limits on the size of the result."""

from dataclasses import dataclass

from fewvote.errors import Argument, InputError
from fewvote.runtime.checks import check_count
from fewvote.shrinking.result import SmallModel


@dataclass
class Limits:
    members: int | None = None
    nodes: int | None = None
    bytes: int | None = None
    flash: int | None = None

    def __post_init__(self) -> None:
        for name, limit in self.given.items():
            check_count(limit, f"max_{name}")

    @property
    def given(self) -> dict[str, int]:
        return {name: limit for name, limit in vars(self).items() if limit is not None}

    def allow(self, model: SmallModel) -> bool:
        return all(getattr(model, f"n_{name}_") <= limit for name, limit in self.given.items())

    def too_tight(self, smallest: SmallModel) -> InputError:
        name, limit = next(
            (name, limit) for name, limit in self.given.items() if getattr(smallest, f"n_{name}_") > limit
        )
        least = getattr(smallest, f"n_{name}_")
        unit = "bytes" if name == "flash" else name
        return InputError(
            Argument(f"max_{name}", limit), f" is below the least possible with this method, which is {least} {unit}."
        )
