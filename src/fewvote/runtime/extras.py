"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

FULL_INSTALL = (
    "duckdb",
    "jinja2",
    "joblib",
    "llvmlite",
    "matplotlib",
    "narwhals",
    "numba",
    "rich",
    "scipy",
    "sklearn",
    "threadpoolctl",
    "typer",
)


@contextmanager
def needing_full_install() -> Iterator[None]:
    """Says how to get a library that the light install, which only predicts, leaves out."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in FULL_INSTALL:
            raise
        message = (
            f"This needs {error.name}, which the light install lacks. From fewvote's source folder, run: pip install ."
        )
        raise ModuleNotFoundError(message, name=error.name) from None


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'This needs {module}. From fewvote\'s source folder, install it with: pip install ".[{extra}]"'
        ) from error
