"""Results go to stdout; progress, warnings and errors go to stderr."""

import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from pathlib import Path
from typing import Any

import typer

from fewvote.runtime import progress
from fewvote.runtime.text import printable

# The library's messages name its keywords; here they are options.
AS_OPTIONS = {
    r'\b(validation_rows|rows)="(\w+)"': lambda found: f"--{found[1].replace('_', '-')} {found[2]}",
    r"\bmax_bytes=?": "--max-size ",
    r"\bmax_(members|nodes|drop)=?": r"--max-\1 ",
    r"\bn_jobs must be None or": "--jobs must be",
    r'\bmethod="(\w+)"': r"--method \1",
    r"validation=\(X, y\)": "--validation FILE",
    r"(?<=\S)  (?=\S)": " ",
}


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def show(report: Any, as_json: bool, page: Path | None, to_stderr: bool = False) -> None:
    if page is not None:
        report.to_html(page)
        say(f"Saved {page}.")
    if as_json:
        print(json.dumps(report.to_dict()))
    else:
        from rich.console import Console

        Console(stderr=to_stderr, width=None if sys.stdout.isatty() else 110).print(report)


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Bad input ends in one message and exit code 2."""

    @wraps(command)
    def run(**options: Any) -> None:
        listening = progress.listener.set(_show_progress)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", UserWarning)
                warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
                command(**options)
        except BrokenPipeError:  # the reader, such as head, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
            say(f"Error: {_explain(error)}")
            raise typer.Exit(2) from error
        finally:
            progress.listener.reset(listening)

    return run


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {error}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'Cannot write'}: {error.strerror}."
    message = " ".join(str(error).splitlines())
    for keyword, option in AS_OPTIONS.items():
        message = re.sub(keyword, option, message)  # type: ignore[call-overload]
    return message


def _show_progress(items: Iterable[Any], total: int | None, description: str) -> Iterator[Any]:
    """One step at a time, and only once it has proved slow: a bar on a terminal, one line elsewhere."""
    from time import monotonic

    start, bar, outer = monotonic(), None, progress.listener.get()
    progress.listener.set(None)
    try:
        for done, item in enumerate(items, 1):
            yield item
            if bar is None and monotonic() - start > 0.5:
                bar = _start_bar(description, total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done)
    finally:
        progress.listener.set(outer)
        if bar is not None and sys.stderr.isatty():
            bar.stop()


def _start_bar(description: str, total: int | None) -> Any:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(description, total=total)
    bar.start() if sys.stderr.isatty() else say(f"{description}...")
    return bar
