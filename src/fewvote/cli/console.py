"""Results go to stdout; progress, warnings and errors go to stderr."""

import csv
import io
import json
import os
import shlex
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from fewvote.errors import Argument, InputError
from fewvote.questions import Options, Question
from fewvote.runtime import progress
from fewvote.runtime.refusals import explain_refusal
from fewvote.text import printable

_OPTION_NAMES = {"max_bytes": "max-size", "n_jobs": "jobs", "n_folds": "folds", "n_repeats": "repeats"}

_WITH_COMMAS = ("key", "classes")

_typed: ContextVar[list[str]] = ContextVar("typed")


class Command(TyperCommand):
    """Remembers what was typed, so that a question can give the whole command for each answer."""

    def parse_args(self, ctx: typer.Context, args: list[str]) -> list[str]:  # type: ignore[override]
        _typed.set(["fewvote", str(self.name), *args])
        return super().parse_args(ctx, args)


def say_reading(options: Options) -> None:
    say(f"Read as: {shlex.join(_as_words(options))}")


@contextmanager
def keeping_stdout_clean() -> Iterator[None]:
    """Other libraries print warnings there, from Python and from C."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(original, 1)
        os.close(original)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def show(report: Any, as_json: bool, page: Path | None, to_stderr: bool = False, said: Collection[str] = ()) -> None:
    """The notes that were `said` already are not shown again in the same place."""
    if page is not None:
        report.to_html(page)
        say(f"Saved {page}.")
    if as_json:
        print(json.dumps(report.to_dict()))
    else:
        from rich.console import Console

        if said and (to_stderr or sys.stdout.isatty()):
            report = replace(report, notes=[note for note in report.notes if note not in said])
        Console(stderr=to_stderr, width=None if sys.stdout.isatty() else 110).print(report)


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Bad input ends in one message and exit code 2. A bug keeps its traceback."""

    @wraps(command)
    def run(**options: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # as Python does for stderr
            sys.stdout.reconfigure(errors="backslashreplace")
        listening = progress.listener.set(_show_progress)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", UserWarning)
                warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
                command(**options)
        except BrokenPipeError:  # the reader, such as head, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except Exception as error:
            if (message := explain(error)) is None:
                raise
            say(f"Error: {' '.join(message.splitlines())}")
            for answer in error.answers if isinstance(error, Question) else ():
                say(f"If {answer.meaning}:")
                say(f"  {_command_with(answer.options)}")
            raise typer.Exit(2) from error
        finally:
            progress.listener.reset(listening)

    return run


def explain(error: Exception) -> str | None:
    """What the user can mend, or None for a bug."""
    if isinstance(error, InputError):
        return "".join(_as_option(part) if isinstance(part, Argument) else part for part in error.parts)
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {error}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'Cannot write'}: {error.strerror}."
    if isinstance(error, OSError | ImportError):
        return str(error)
    return explain_refusal(error)


def _command_with(options: Options) -> str:
    typed = _typed.get()
    end = typed.index("--") if "--" in typed else len(typed)
    return shlex.join([*typed[:end], *_as_words(options), *typed[end:]])


def _as_words(options: Options) -> Iterator[str]:
    for name, value in options.items():
        option = _as_option(Argument(name))
        if isinstance(value, bool):
            yield option if value else f"--no-{option[2:]}"
        elif name in _WITH_COMMAS:
            csv.writer(line := io.StringIO(), lineterminator="").writerow(value)
            yield from (option, line.getvalue())
        else:
            for one in value if isinstance(value, list | tuple) else [value]:
                yield from (option, str(one))


def _as_option(argument: Argument) -> str:
    option = "--" + _OPTION_NAMES.get(argument.name, argument.name.replace("_", "-"))
    if isinstance(argument.value, tuple):
        return f"{option} FILE"
    return option if argument.value is None or argument.value is True else f"{option} {argument.value}"


def _show_progress(items: Iterable[Any], total: int | None, description: str) -> Iterator[Any]:
    """One step at a time, and only once it has proved slow: a bar on a terminal, one line elsewhere."""
    from time import monotonic

    start = monotonic()
    bar = None
    outer = progress.listener.get()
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
