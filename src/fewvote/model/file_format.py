"""A model as the fields of its file. Each is named here, so that renaming code cannot change the format."""

from typing import Any

from fewvote.errors import InputError
from fewvote.model.archive import Arrays, Fields
from fewvote.model.classes import classes_from_json, classes_to_json
from fewvote.model.columns import Columns
from fewvote.model.derived import Derived
from fewvote.model.link import NORMALIZE, SOFTMAX, Link
from fewvote.model.model import Model
from fewvote.model.trees import Trees


def model_to_fields(model: Model) -> tuple[Fields, Arrays]:
    trees = model.trees
    manifest = {
        "kind": "forest",
        "classes": classes_to_json(model.classes),
        "columns": columns_to_json(model.columns),
        "forest": {"scale": model.link.scale, "softmax": model.link.kind == SOFTMAX, "n_features": trees.n_features},
    }
    arrays = {
        "tree_sizes": trees.tree_sizes,
        "features": trees.features,
        "thresholds": trees.thresholds,
        "missing_left": trees.missing_left,
        "leaf_rows": trees.leaf_rows,
        "values": trees.values,
    }
    return manifest, arrays


def model_from_fields(manifest: Fields, arrays: Arrays) -> Model:
    settings = manifest["forest"]
    if not isinstance(settings["softmax"], bool):
        raise InputError("the model has an impossible link")
    trees = Trees(
        tree_sizes=arrays["tree_sizes"],
        features=arrays["features"],
        thresholds=arrays["thresholds"],
        missing_left=arrays["missing_left"],
        leaf_rows=arrays["leaf_rows"],
        values=arrays["values"],
        n_features=settings["n_features"],
    )
    return Model(
        columns=columns_from_json(manifest["columns"]),
        trees=trees,
        link=Link(SOFTMAX if settings["softmax"] else NORMALIZE, settings["scale"]),
        classes=classes_from_json(manifest["classes"]),
    )


def columns_to_json(columns: Columns) -> Fields:
    """Version 0.1 refuses fields that it does not know, so those are written only if they are used."""
    saved: dict[str, Any] = {
        "count": columns.count,
        "names": columns.names,
        "categories": columns.categories,
        "dates": columns.dates,
    }
    if columns.first_years:
        saved["first_years"] = columns.first_years
    if columns.derived:
        saved["derived"] = [{"column": one.column, "kind": one.kind, "offset": one.offset} for one in columns.derived]
    return saved


def columns_from_json(saved: Fields) -> Columns:
    return Columns(
        count=saved["count"],
        names=saved["names"],
        categories=saved["categories"],
        dates=saved.get("dates", {}),
        first_years=saved.get("first_years", {}),
        derived=[Derived(one["column"], one["kind"], one["offset"]) for one in saved.get("derived", [])],
    )
