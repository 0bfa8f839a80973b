"""The columns that a model was fitted on, and which held text. A file cannot tell the code `01` from a number."""

from collections.abc import Iterator
from typing import Any

import narwhals as nw
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from fewvote.data.containers import is_frame
from fewvote.ensemble.pool.models import unwrap
from fewvote.ensemble.pool.names import fitted_names, frame_names
from fewvote.model.columns import Columns
from fewvote.shrinking.teachers.anatomy import inner_models
from fewvote.shrinking.teachers.boosters import booster_of
from fewvote.shrinking.teachers.onnx_model import OnnxModel
from fewvote.shrinking.teachers.predictor import is_list


def columns_of(model: Any, X: Any = None) -> Columns:
    """`X` holds rows that the model takes, and may know what the model does not."""
    if isinstance(model, OnnxModel):
        return model.columns
    count, names = _layout(model)
    text: dict[str, list[str]] = {}
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        own = frame_names(X) or []
        if names is None and not all(map(str.isdigit, own)) and _are_bare_trees(model):
            names = own  # a forest's bare trees have lost the names that X still has
        if any(hasattr(step, "transform") for _, step in unwrap(model)[0]):
            text = {name: [] for name, dtype in frame.schema.items() if dtype == nw.String and name in (names or ())}
    if names is None:
        return Columns(count)
    return Columns(count, names, text | {name: words for name, words in encoded_text(model) if name in names})


def _layout(model: Any) -> tuple[int, list[str] | None]:
    steps, final = unwrap(model)
    reader = next((step for _, step in steps[:-1] if hasattr(step, "transform")), final)
    if booster := booster_of(reader):
        return booster.n_columns, booster.names
    is_wrapper = isinstance(reader, TransformedTargetRegressor) or not hasattr(reader, "n_features_in_")
    if is_wrapper and (inner := inner_models(reader)):
        return _layout(inner[0])
    names = fitted_names(reader)
    return len(names) if names else int(getattr(reader, "n_features_in_", 0)), names


def _are_bare_trees(model: Any) -> bool:
    return is_list(model) and all(hasattr(member, "tree_") for member in inner_models(model))


def encoded_text(part: Any) -> Iterator[tuple[str, list[str]]]:
    """The columns that encoders, at any depth of a model, learned as text, each with its categories."""
    if isinstance(part, list | tuple):
        for inner in part:
            yield from encoded_text(inner)
    elif isinstance(part, Pipeline) and len(part) > 1 and isinstance(part[0], SimpleImputer):
        # An imputer passes its columns on in their order, but without their names.
        yield from _text_categories(part[0], part[1])
        yield from encoded_text(part.steps)
    elif isinstance(part, BaseEstimator):
        yield from _text_categories(part, part)
        yield from encoded_text(list(vars(part).values()))


def _text_categories(reader: Any, encoder: Any) -> Iterator[tuple[str, list[str]]]:
    names, categories = getattr(reader, "feature_names_in_", ()), getattr(encoder, "categories_", ())
    for name, values in zip(names, categories, strict=True) if len(names) == len(categories) else ():
        if words := [str(value) for value in values if isinstance(value, str)]:
            yield name, words
