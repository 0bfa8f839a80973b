"""A model as the fields of its file. Each is named here, so that renaming code cannot change the format."""

from itertools import pairwise
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.model.arrays import Arrays, Fields
from fewvote.model.classes import classes_from_json, classes_to_json
from fewvote.model.columns import Columns
from fewvote.model.derived import Derived
from fewvote.model.link import NORMALIZE, SOFTMAX, Link
from fewvote.model.lookup import Lookup
from fewvote.model.model import Model
from fewvote.model.net import Net, NetInputs
from fewvote.model.trees import LEAF, Trees

MAX_DISTINCT_SHARE = 0.7  # if more of the tests or leaves differ, a table of the distinct ones does not pay


def model_to_fields(model: Model) -> tuple[Fields, Arrays]:
    """Format 2. A part that the model lacks has no fields."""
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
    if model.trees is not None:
        manifest["step"] = model.trees.step
        arrays |= _split_arrays(model.trees) | _leaf_arrays(model.trees)
    if (net := model.net) is not None:
        manifest["widths"] = [layer.shape[1] for layer in net.weights]
        manifest["shifts"] = list(net.shifts)
        arrays["is_indicator"] = net.inputs.is_indicator
        arrays["inputs"] = net.inputs.features
        arrays["exponents"] = net.inputs.exponents
        arrays["centres"] = net.inputs.centres
        arrays["biases"] = np.concatenate([np.zeros(0, np.int8), *net.biases])
        arrays["weights"] = np.concatenate([layer.ravel() for layer in net.weights])
    if model.lookups:
        manifest["lookups"] = [lookup.feature for lookup in model.lookups]
        arrays["lookup_sizes"] = np.array([len(lookup.values) for lookup in model.lookups])
        arrays["lookup_values"] = np.concatenate([lookup.values for lookup in model.lookups])
    return manifest, arrays


def model_from_fields(manifest: Fields, arrays: Arrays) -> Model:
    if manifest["kind"] == "forest":
        return _from_format_1(manifest, arrays)
    columns = columns_from_json(manifest["columns"])
    classes = classes_from_json(manifest["classes"]) if "classes" in manifest else None
    n_scores = 1 if classes is None else len(classes)
    bounds = (manifest["offset"], manifest["max_score"], manifest["origin"]) if classes is None else ()
    lookups = _lookups(manifest["lookups"], arrays) if "lookup_values" in arrays else ()
    n_features = columns.n_features + len(lookups)
    return Model(
        columns=columns,
        trees=_trees(arrays, manifest["step"], n_features, n_scores) if "is_split" in arrays else None,
        link=Link(manifest["link"], manifest["scale"], *bounds),
        classes=classes,
        net=_net(manifest["widths"], manifest["shifts"], arrays) if "weights" in arrays else None,
        lookups=lookups,
        intercepts=np.array(manifest["intercepts"]) if "intercepts" in manifest else None,
        decision_offsets=np.array(manifest["decision_offsets"]) if "decision_offsets" in manifest else None,
    )


def _split_arrays(trees: Trees) -> Arrays:
    is_split = trees.features != LEAF
    kept, tests = trees.distinct_tests()
    is_shared = len(kept) < MAX_DISTINCT_SHARE * len(tests)
    if not is_shared:
        kept = np.arange(len(tests))
    arrays = {
        "is_split": is_split,
        "missing_left": trees.missing_left[kept],
        "features": trees.features[is_split][kept],
        "thresholds": trees.thresholds[kept],
    }
    return arrays | {"tests": tests} if is_shared else arrays


def _leaf_arrays(trees: Trees) -> Arrays:
    values = trees.values
    if trees.n_classes > 1 and not values[:, 0].any():
        values = values[:, 1:]
    is_one_number = values.shape[1] == 1 and values.dtype.kind == "i"
    if is_one_number or len(values) > MAX_DISTINCT_SHARE * len(trees.leaf_rows):
        return {"leaves": values[trees.leaf_rows]}
    return {"leaves": values, "leaf_rows": trees.leaf_rows}


def _trees(arrays: Arrays, step: int, n_features: int, n_classes: int) -> Trees:
    is_split = arrays["is_split"]
    tested = arrays["features"]
    tests = arrays.get("tests", np.arange(len(tested)))
    values = arrays["leaves"]
    is_sound = (
        is_split.dtype == bool
        and tested.dtype.kind == tests.dtype.kind == "i"
        and is_split.ndim == tested.ndim == 1
        and tested.shape == arrays["thresholds"].shape == arrays["missing_left"].shape
        and tests.shape == (is_split.sum(),)
        and ((tests >= 0) & (tests < len(tested))).all()
    )
    if not is_sound:
        raise InputError("the trees have an impossible table of tests")
    features = np.full(len(is_split), LEAF, tested.dtype)
    features[is_split] = tested[tests]
    # A tree ends where its leaves first outnumber its splits.
    n_finished = np.maximum.accumulate(np.where(is_split, -1, 1).cumsum().clip(min=0))
    ends = np.flatnonzero(np.diff(n_finished, prepend=0)) + 1
    return Trees(
        tree_sizes=np.diff(ends, prepend=0),
        features=features,
        thresholds=arrays["thresholds"][tests],
        missing_left=arrays["missing_left"][tests],
        leaf_rows=arrays.get("leaf_rows", np.arange(len(values))),
        values=np.pad(values, [(0, 0), (1, 0)]) if values.shape[1:] == (n_classes - 1,) else values,
        n_features=n_features,
        step=step,
    )


def _net(widths: list[int], shifts: list[int], arrays: Arrays) -> Net:
    inputs = NetInputs(
        features=arrays["inputs"],
        exponents=arrays["exponents"],
        centres=arrays["centres"],
        is_indicator=arrays["is_indicator"],
    )
    shapes = list(pairwise([len(inputs.features), *widths]))
    layers = _cut(arrays["weights"], [int(n_in) * int(n_out) for n_in, n_out in shapes], "weights")
    weights = [layer.reshape(shape) for layer, shape in zip(layers, shapes, strict=True)]
    return Net(inputs=inputs, weights=weights, biases=_cut(arrays["biases"], widths[:-1], "biases"), shifts=shifts)


def _lookups(features: list[int], arrays: Arrays) -> tuple[Lookup, ...]:
    tables = _cut(arrays["lookup_values"], arrays["lookup_sizes"].tolist(), "lookups")
    return tuple(Lookup(feature, values) for feature, values in zip(features, tables, strict=True))


def _cut(array: np.ndarray, sizes: list[int], what: str) -> list[np.ndarray]:
    if not all(type(size) is int and size > 0 for size in sizes) or array.shape != (sum(sizes),):
        raise InputError(f"its {what} do not have their stated sizes")
    return np.split(array, np.cumsum(sizes, dtype=np.int64))[:-1]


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
        trees=trees,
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
