"""Make a classifier or regressor small, and combine many of them well."""

import ast as _ast
from importlib import import_module as _import_module

import fewvote.old_names as _old_names  # noqa: F401
from fewvote.runtime.extras import needing_full_install as _needing_full_install

# The stub lists the public names. Each loads on first use, so that a saved model predicts with NumPy alone.
_MODULE_OF = {
    alias.name: statement.module
    for statement in _ast.parse(__spec__.loader.get_data(f"{__path__[0]}/__init__.pyi")).body
    for alias in statement.names
}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with _needing_full_install():
        module = _import_module(f".{_MODULE_OF[name] or name}", __name__)
    globals()[name] = getattr(module, name) if _MODULE_OF[name] else module
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
