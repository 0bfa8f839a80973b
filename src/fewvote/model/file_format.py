"""A model as the fields of its file. Each is named here, so that renaming code cannot change the format."""

from dataclasses import replace
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.model.arrays import Arrays, Fields
from fewvote.model.classes import classes_from_json, classes_to_json
from fewvote.model.columns import Columns
from fewvote.model.derived import Derived
from fewvote.model.firmware import DEFAULT_FIRMWARE, Firmware
from fewvote.model.formula import Step
from fewvote.model.link import NORMALIZE, SOFTMAX, Link
from fewvote.model.lookup import Lookup
from fewvote.model.model import Model
from fewvote.model.net import Net
from fewvote.model.part import Part
from fewvote.model.trees import Trees
from fewvote.model.trend import Trend

MAX_LISTED = 2**16  # columns; a damaged count must not take all the memory

# A model has its steps and its parts in these orders.
STEPS: tuple[type[Step], ...] = (Lookup,)
PARTS: tuple[type[Part], ...] = (Trees, Net, Trend)


def model_to_fields(model: Model) -> tuple[Fields, Arrays]:
    """A part that the model lacks has no fields."""
    manifest: Fields = {
        "kind": "model",
        **({} if model.classes is None else {"classes": classes_to_json(model.classes)}),
        "columns": columns_to_json(model.columns),
        "link": model.link.kind,
        "scale": float(model.link.scale),
    }
    arrays: Arrays = {}
    if model.link.gives_numbers:
        manifest["offset"] = float(model.link.offset)
        manifest["max_score"] = model.link.max_score
        manifest["origin"] = float(model.link.origin)
    if model.intercepts is not None:
        manifest["intercepts"] = model.intercepts.tolist()
    if model.decision_offsets is not None:
        manifest["decision_offsets"] = model.decision_offsets.tolist()
    if (firmware := model.firmware) != DEFAULT_FIRMWARE:
        manifest["firmware"] = [firmware.device, firmware.layout, firmware.mean_cycles]
    steps = {kind: [step for step in model.steps if type(step) is kind] for kind in STEPS}
    saved = [part.to_fields() for part in model.parts] + [kind.to_fields(own) for kind, own in steps.items() if own]
    for own_fields, own_arrays in saved:
        manifest |= own_fields
        arrays |= own_arrays
    return manifest, arrays


def model_from_fields(manifest: Fields, arrays: Arrays) -> Model:
    if manifest["kind"] == "forest":
        return _from_format_1(manifest, arrays)
    columns = columns_from_json(manifest["columns"])
    classes = classes_from_json(manifest["classes"]) if "classes" in manifest else None
    n_scores = 1 if classes is None else len(classes)
    bounds = (manifest["offset"], manifest["max_score"], manifest["origin"]) if classes is None else ()
    steps = tuple(step for kind in STEPS for step in kind.from_fields(manifest, arrays))
    parts = (kind.from_fields(manifest, arrays, columns.n_features + len(steps), n_scores) for kind in PARTS)
    return Model(
        columns=columns,
        parts=tuple(filter(None, parts)),
        link=Link(manifest["link"], manifest["scale"], *bounds),
        classes=classes,
        steps=steps,
        intercepts=np.array(manifest["intercepts"]) if "intercepts" in manifest else None,
        decision_offsets=np.array(manifest["decision_offsets"]) if "decision_offsets" in manifest else None,
        firmware=Firmware(*manifest.get("firmware", ())),
    )


def _from_format_1(manifest: Fields, arrays: Arrays) -> Model:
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
        parts=(trees,),
        link=Link(SOFTMAX if settings["softmax"] else NORMALIZE, settings["scale"]),
        classes=classes_from_json(manifest["classes"]),
    )


def columns_to_json(columns: Columns) -> Fields:
    saved: dict[str, Any] = {
        "count": columns.count,
        "names": columns.names,
        "categories": columns.categories,
        "dates": columns.dates,
    }
    if columns.first_years:
        saved["first_years"] = columns.first_years
    if columns.without_gaps:
        saved["without_gaps"] = "all" if len(columns.without_gaps) == columns.count else columns.without_gaps
    if columns.derived:
        saved["derived"] = [{"column": one.column, "kind": one.kind, "offset": one.offset} for one in columns.derived]
    return saved


def columns_from_json(saved: Fields) -> Columns:
    columns = Columns(
        count=saved["count"],
        names=saved["names"],
        categories=saved["categories"],
        dates=saved.get("dates", {}),
        first_years=saved.get("first_years", {}),
        derived=[Derived(one["column"], one["kind"], one["offset"]) for one in saved.get("derived", [])],
    )
    without_gaps = saved.get("without_gaps", [])
    return replace(
        columns, without_gaps=list(range(min(columns.count, MAX_LISTED))) if without_gaps == "all" else without_gaps
    )
