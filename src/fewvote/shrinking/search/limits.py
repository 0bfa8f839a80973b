"""Hard limits on the size and the time of the result."""

from dataclasses import dataclass, fields, replace

from fewvote.backends.c.costs import Costs
from fewvote.backends.c.program import Program, possible_layouts
from fewvote.errors import Argument, InputError
from fewvote.model.firmware import CORTEX_M0, Firmware
from fewvote.model.model import Model
from fewvote.runtime.checks import check_count
from fewvote.shrinking.result import SmallModel

ON_DEVICE = ("flash", "cycles", "stack")


@dataclass
class Limits:
    members: int | None = None
    nodes: int | None = None
    bytes: int | None = None
    flash: int | None = None
    cycles: int | None = None
    stack: int | None = None
    device: str = CORTEX_M0

    def __post_init__(self) -> None:
        Firmware(self.device)
        for name, limit in self.given.items():
            check_count(limit, f"max_{name}")

    @property
    def given(self) -> dict[str, int]:
        limits = {one.name: getattr(self, one.name) for one in fields(self) if one.name != "device"}
        return {name: limit for name, limit in limits.items() if limit is not None}

    def allow(self, model: SmallModel) -> bool:
        return all(getattr(model, f"n_{name}_") <= limit for name, limit in self.given.items())

    def strain(self, costs: Costs) -> float:
        """The larger of its shares of the cycles and of the stack."""
        return max(getattr(costs, name) / self.given[name] if name in self.given else 0 for name in ON_DEVICE[1:])

    def laid_out(self, model: Model) -> Model:
        """For the device, in the layout that it names, or the smallest that is quick enough, or else the quickest."""
        if not (self.cycles or self.stack):
            return replace(model, firmware=Firmware(self.device))
        layouts = possible_layouts(model)
        layouts = [str(model.firmware.layout)] if model.firmware.layout in layouts else layouts
        choices = [Costs(Program(model, layout), self.device) for layout in layouts]
        best = min(choices, key=lambda costs: (max(self.strain(costs), 1), costs.flash))
        return replace(model, firmware=Firmware(self.device, best.program.layout))

    def too_tight(self, smallest: SmallModel) -> InputError:
        parts: list[str | Argument] = []
        for name, limit in self.given.items():
            if (least := getattr(smallest, f"n_{name}_")) > limit:
                unit = "bytes" if name in ("flash", "stack") else name
                parts += [
                    Argument(f"max_{name}", limit),
                    f" is below the least possible with this method, which is {least} {unit}. ",
                ]
        return InputError(*parts[:-1], str(parts[-1]).rstrip())
