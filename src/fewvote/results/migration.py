"""Version 0.1 pickled its objects as they stood, under module names that are gone."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from types import ModuleType
from typing import Any

from fewvote.model.classes import classes_to_json
from fewvote.model.columns import Columns
from fewvote.model.file_format import columns_to_json, model_from_fields
from fewvote.results.blend import Blend
from fewvote.results.small import SmallEnsemble, StandaloneModel

_migrating = RLock()  # sys.modules belongs to the whole process


class _FlatForest:
    """Its attributes were the fields of model file format 1."""


class _Columns(Columns):
    def __setstate__(self, state: dict[str, Any]) -> None:
        _become(self, Columns(state["count"], state["names"], state["categories"], state["dates"]))


class _SmallForest(StandaloneModel):
    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = vars(state["forest"])
        manifest = {
            "kind": "forest",
            "classes": classes_to_json(state["classes_"]),
            "columns": columns_to_json(state["columns"]),
            "forest": fields,
        }
        small = StandaloneModel(model_from_fields(manifest, fields), state["transformers"], state["input_columns"])
        small.report_ = state.get("report_")
        _become(self, small)


class _Blend(Blend):
    def __setstate__(self, state: dict[str, Any]) -> None:
        blend = Blend(
            names_=state["names_"],
            indices_=state["indices_"],
            n_members_in_=state["n_members_in_"],
            classes_=state["classes_"],
            takes_votes=state["takes_votes"],
            rule_=state["rule_"],
            report_=state["report_"],
        )
        _become(self, blend)


OLD_MODULES: dict[str, dict[str, type]] = {
    "fewvote.forest.flat": {"FlatForest": _FlatForest},
    "fewvote.models.blend": {"Blend": _Blend},
    "fewvote.models.columns": {"Columns": _Columns},
    "fewvote.models.small": {"SmallForest": _SmallForest, "SmallEnsemble": SmallEnsemble},
}


@contextmanager
def old_names() -> Iterator[None]:
    """Let an unpickler find the old classes. joblib's, which also reads its own files, takes no table of names."""
    with _migrating:
        for name, classes in OLD_MODULES.items():
            sys.modules[name] = ModuleType(name)
            vars(sys.modules[name]).update(classes)
        try:
            yield
        finally:
            for name in OLD_MODULES:
                del sys.modules[name]


def _become(old: Any, new: Any) -> None:
    """Other objects in the pickle already refer to the old one."""
    old.__class__ = type(new)
    vars(old).update(vars(new))
