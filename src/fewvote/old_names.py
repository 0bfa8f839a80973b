"""Pickles name the modules of their classes. This lets Python find those that have moved since a release."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# A package stands for all the modules in it.
MOVED = {
    "fewvote.dynamic": "fewvote.ensemble.dynamic",
    "fewvote.forest": "fewvote.migration",
    "fewvote.forest.flat": "fewvote.migration",
    "fewvote.fusion": "fewvote.ensemble.fusion",
    "fewvote.leakage": "fewvote.ensemble.leakage",
    "fewvote.models": "fewvote.migration",
    "fewvote.models.blend": "fewvote.migration",
    "fewvote.models.columns": "fewvote.migration",
    "fewvote.models.small": "fewvote.migration",
    "fewvote.pool": "fewvote.ensemble.pool",
    "fewvote.pruning": "fewvote.ensemble.pruning",
    "fewvote.report": "fewvote.render",
    "fewvote.report.blend": "fewvote.blending.report",
    "fewvote.report.compare": "fewvote.studying.compare_report",
    "fewvote.report.shrink": "fewvote.shrinking.report",
    "fewvote.report.stopping": "fewvote.blending.stopping_report",
    "fewvote.report.study": "fewvote.studying.report",
    "fewvote.teachers": "fewvote.shrinking.teachers",
    "fewvote.validation": "fewvote.data.splits",
}


class MovedModules:
    """A finder and loader of Python's import system. Its modules pass every look-up on to the new one."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if _new_name(name) else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        new = import_module(_new_name(module.__name__))
        vars(module)["__getattr__"] = lambda name: getattr(new, name)


def _new_name(name: str) -> str:
    if name in MOVED or not name.startswith("fewvote."):
        return MOVED.get(name, "")
    package, _, module = name.rpartition(".")
    return _new_name(package) and f"{_new_name(package)}.{module}"


sys.meta_path.append(MovedModules())
