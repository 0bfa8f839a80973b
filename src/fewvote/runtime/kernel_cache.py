"""Numba's cache of compiled kernels, made to notice changes in other files and to survive damage."""

import hashlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache


class _KeyedFiles:
    """Processes that compile at once may give two versions one file name, so each file says which it holds."""

    def __init__(self, files: Any) -> None:
        self.files = files
        self.flush = files.flush

    def save(self, key: Any, data: Any) -> None:
        self.files.save(key, (key, data))

    def load(self, key: Any) -> Any:
        saved = self.files.load(key)
        return saved[1] if saved is not None and saved[0] == key else None


class KernelCache(FunctionCache):
    """Numba checks only a kernel's own file, and pip leaves the cache behind when it upgrades a package."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file: Any = _KeyedFiles(self._cache_file)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        """If it fails, as on a full disk, the next process compiles again."""
        with suppress(Exception):  # it first reads the index, which may be damaged
            super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        digest = hashlib.sha256(Path(__file__).with_name("jit.py").read_bytes())  # it holds the compiler's options
        for part in sorted(set(_dependencies(self._py_func, set()))):
            digest.update(part)
        return super()._index_key(sig, codegen), digest.hexdigest()


def _dependencies(function: FunctionType, visited: set[FunctionType]) -> Iterator[bytes]:
    """The function's file and the constants that it names, and the same for each function of its package it calls."""
    visited.add(function)
    yield Path(function.__code__.co_filename).read_bytes()
    for name in _names(function.__code__):
        value = function.__globals__.get(name)
        if isinstance(value, int | float | str | tuple | np.generic):
            yield f"{name}={value!r}".encode()
        elif callable(value):
            callee = inspect.unwrap(value)
            if isinstance(callee, FunctionType) and callee not in visited and _package(callee) == _package(function):
                yield from _dependencies(callee, visited)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _package(function: FunctionType) -> str:
    return function.__module__.partition(".")[0]
