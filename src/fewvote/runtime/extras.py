"""Optional dependencies."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'This needs {module}. From fewvote\'s source folder, install it with: pip install ".[{extra}]"'
        ) from error
