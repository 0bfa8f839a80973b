"""A study of each of several tables, of which some may fail."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from fewvote.cli.console import explain, say
from fewvote.errors import InputError
from fewvote.questions import Question
from fewvote.runtime.distributed import on_scheduler, started
from fewvote.studying.job import Study

Prepare = Callable[[Path], tuple[Callable[[], Study], list[str]]]


def study_each(paths: list[Path], prepare: Prepare, scheduler: str | None) -> tuple[dict[str, Study], list[str]]:
    """Those that finished, by name, and a sentence on each of the others. All are read before the first is studied."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("A table is given twice, and would count as two data sets.")
    names = [path.name.partition(".")[0] for path in paths]
    names = names if len(set(names)) == len(names) and all(names) else list(map(str, paths))
    failures: dict[str, str] = {}
    runs = {}
    studies = {}

    @contextmanager
    def surviving(name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            advice = " Study it alone, to see the options that settle that." * isinstance(error, Question)
            failures[name] = f"Table {name!r} failed: {explain(error) or repr(error)}{advice}"
            say(failures[name])

    with on_scheduler(scheduler), suppress(KeyboardInterrupt):
        for name, path in zip(names, paths, strict=True):
            say(f"Reading {path}.")
            with surviving(name):
                runs[name] = started(prepare(path)[0], on_cluster=scheduler is not None)
        for count, (name, result) in enumerate(runs.items(), 1):
            say(f"Studying {name}, table {count} of {len(runs)}.")
            with surviving(name):
                studies[name] = result()
    reasons = [failures.get(name, f"Table {name!r} was interrupted.") for name in names if name not in studies]
    if not studies:
        raise InputError(f"No table was studied. {reasons[0]}")
    return studies, reasons


def fold_table(studies: dict[str, Study]) -> Iterator[dict[str, np.ndarray]]:
    for name, study in studies.items():
        columns = study.fold_scores_
        yield ({"data_set": np.full(len(columns["fold"]), name)} if name else {}) | columns
