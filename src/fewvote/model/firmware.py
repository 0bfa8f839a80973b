"""What a model remembers of the device that its C export is for."""

from dataclasses import dataclass

from fewvote.errors import Argument, InputError

CORTEX_M0 = "cortex-m0"
AVR = "avr"
DEVICE_NAMES = {CORTEX_M0: "a Cortex-M0", AVR: "an AVR"}
DEVICES = tuple(DEVICE_NAMES)

# How trees are laid out.
EAGER = "eager"  # every distinct test is made once, before the trees are walked
LAZY = "lazy"  # a test is made where a row meets it
DIRECT = "direct"  # so too, with no table in between, and with thresholds of their own for integer rows
LAYOUTS = (EAGER, LAZY, DIRECT)


@dataclass(frozen=True)
class Firmware:
    device: str = CORTEX_M0
    layout: str | None = None  # None means the smallest
    mean_cycles: int | None = None  # on the rows that the model was made from

    def __post_init__(self) -> None:
        if self.device not in DEVICES:
            raise InputError(Argument("device"), f" takes {' or '.join(map(repr, DEVICES))}, not {self.device!r}.")
        if self.layout not in (None, *LAYOUTS) or type(self.mean_cycles or 0) is not int:
            raise InputError("the model has an impossible layout")


DEFAULT_FIRMWARE = Firmware()
