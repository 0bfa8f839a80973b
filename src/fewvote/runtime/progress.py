"""Long steps announce themselves here; the command line listens."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")

listener: ContextVar[Callable[..., Iterable[Any]] | None] = ContextVar("listener", default=None)


def track(items: Iterable[Item], total: int | None, description: str) -> Iterable[Item]:
    show = listener.get()
    return show(items, total, description) if show and total != 1 else items
