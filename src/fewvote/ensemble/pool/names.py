"""The names of columns, which each library keeps and checks in its own way."""

from typing import Any

import narwhals as nw
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from fewvote.data.containers import is_frame
from fewvote.ensemble.pool.models import parts_of, uses_library
from fewvote.errors import InputError
from fewvote.text import preview


def frame_names(X: Any) -> list[str] | None:
    return [str(name) for name in nw.from_native(X, eager_only=True).columns] if is_frame(X) else None


def fitted_names(model: Any) -> list[str] | None:
    """The names of the columns that a model was fitted on, unless it made them up."""
    if isinstance(model, Pipeline):
        return fitted_names(next(step for _, step in model.steps if step not in (None, "passthrough")))
    names = getattr(model, "feature_names_in_", None)
    if names is None:
        names = getattr(model, "feature_names_", None)  # CatBoost
    if names is None:
        return None
    made_up = [f"Column_{i}" for i in range(len(names))]  # LightGBM
    numbered = [str(i) for i in range(len(names))]
    if list(names) == made_up or (list(names) == numbered and not hasattr(model, "feature_names_in_")):
        return None
    return list(names)


def unchecked_names(model: Any) -> list[str] | None:
    """The names that we must check for it: LightGBM records them, and then reads a frame by position."""
    picks_by_name = any(isinstance(part, ColumnTransformer) for part in parts_of(model))
    return fitted_names(model) if uses_library(model, "lightgbm") and not picks_by_name else None


def check_names(X: Any, expected: list[str], title: str) -> None:
    found = frame_names(X)
    if found is not None and _spelled_alike(found) != _spelled_alike(expected):
        raise InputError(
            f"{title} was fitted on the columns {preview(expected)}, but X has {preview(found)}. "
            "Pass the same columns, in the same order."
        )


def in_order(X: Any, names: list[str]) -> Any:
    """A frame of just these columns, put in this order. Anything else is left for the members to judge."""
    found = _spelled_alike(frame_names(X) or [])
    wanted = _spelled_alike(names)
    if found == wanted or sorted(found) != sorted(wanted):
        return X
    place = {name: i for i, name in enumerate(found)}
    return nw.from_native(X, eager_only=True)[:, [place[name] for name in wanted]].to_native()


def _spelled_alike(names: list[str]) -> list[str]:
    """LightGBM writes a space as an underscore."""
    return [name.replace(" ", "_") for name in names]
