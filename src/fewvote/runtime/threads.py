"""Threads for kernels that release the GIL. No pool outlives a call, so forking is safe."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from numbers import Integral
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from fewvote.errors import Argument, InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=None)
_blas_lock = Lock()
_blas_limits: list[Any] = []


@contextmanager
def use_threads(n_jobs: int | None) -> Iterator[None]:
    """Run the enclosed work on `n_jobs` threads: -1 is every core, None changes nothing."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(Argument("n_jobs"), f" must be a whole number other than 0, or left out, not {n_jobs!r}.")
    token = _n_jobs.set(n_jobs or _n_jobs.get())
    try:
        # A new thread has NumPy's defaults, but importing some libraries makes every underflow an error in this one.
        with np.errstate(divide="warn", over="warn", under="ignore", invalid="warn"):
            yield
    finally:
        _n_jobs.reset(token)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is global, so of callers that overlap, the last to leave restores what the first found."""
    with _blas_lock:
        _blas_limits.append(_blas_libraries().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()


@cache
def _blas_libraries() -> Any:
    """Finding them takes as long as a small fit."""
    import scipy.linalg  # noqa: F401  # it has a BLAS of its own
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    n_jobs = _n_jobs.get()
    if n_jobs is None:
        return 1 if _inside_worker() else _cores()
    return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


def thread_map(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield results in order, with only a few waiting in memory."""
    n_threads = min(thread_count(), len(items)) if len(items) > 1 else 1
    if n_threads == 1:
        yield from map(function, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor  # slow to import

    pool = ThreadPoolExecutor(n_threads, initializer=_n_jobs.set, initargs=(1,))
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * n_threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
        pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # after Ctrl-C or an error, do not wait


@cache
def _cores() -> int:
    if find_spec("joblib") is None:  # the light install; only joblib knows a container's share of the cores
        return 1
    from joblib import cpu_count

    return int(cpu_count())


def _inside_worker() -> bool:
    if "joblib" in sys.modules and sys.modules["joblib"].parallel.get_active_backend()[0].nesting_level:
        return True
    dask_worker = sys.modules.get("distributed.worker")
    return dask_worker is not None and hasattr(dask_worker.thread_state, "execution_state")
