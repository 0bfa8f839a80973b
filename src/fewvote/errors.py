"""The error that bad input raises, so that it can be told from a bug."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Argument:
    """A keyword that a message names, with the value to give it, if any. The command line spells it as an option."""

    name: str
    value: str | int | float | tuple[str, ...] | None = None  # a tuple names arrays, as in validation=(X, y)

    def __str__(self) -> str:
        if self.value is None:
            return self.name
        if isinstance(self.value, tuple):
            return f"{self.name}=({', '.join(self.value)})"
        return f'{self.name}="{self.value}"' if isinstance(self.value, str) else f"{self.name}={self.value}"


class InputError(ValueError):
    """Data, a file or an argument that cannot be used. The message is its parts, joined."""

    def __init__(self, *parts: str | Argument) -> None:
        super().__init__("".join(map(str, parts)))
        self.parts = parts


class InputTypeError(InputError, TypeError):
    """An argument of the wrong type."""
