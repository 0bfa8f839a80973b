"""The classes that version 0.1 pickled as they stood. Unpickled, each becomes one of today."""

from typing import Any

from fewvote.blending import result
from fewvote.model import columns
from fewvote.model.classes import classes_to_json
from fewvote.model.file_format import columns_to_json, model_from_fields
from fewvote.shrinking.result import SmallEnsemble, StandaloneModel

__all__ = ["Blend", "Columns", "FlatForest", "SmallEnsemble", "SmallForest"]


class FlatForest:
    """Its attributes were the fields of model file format 1."""


class Columns(columns.Columns):
    def __setstate__(self, state: dict[str, Any]) -> None:
        _become(self, columns.Columns(state["count"], state["names"], state["categories"], state["dates"]))


class SmallForest(StandaloneModel):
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


class Blend(result.Blend):
    def __setstate__(self, state: dict[str, Any]) -> None:
        blend = result.Blend(
            names_=state["names_"],
            indices_=state["indices_"],
            n_members_in_=state["n_members_in_"],
            classes_=state["classes_"],
            takes_votes=state["takes_votes"],
            rule_=state["rule_"],
            report_=state["report_"],
        )
        _become(self, blend)


def _become(old: Any, new: Any) -> None:
    """Other objects in the pickle already refer to the old one."""
    old.__class__ = type(new)
    vars(old).update(vars(new))
