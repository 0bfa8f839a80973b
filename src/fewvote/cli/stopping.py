"""Ctrl-C, and its twin from `kill`."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def stopping_promptly() -> Iterator[None]:
    """Unwind, which removes any draft file, and then leave without waiting for threads that are still at work."""
    received: list[int] = []

    def interrupt(number: int, _: Any) -> None:
        received.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        if received:
            print("Stopped.", file=sys.stderr, flush=True)
            os._exit(128 + received[0])
