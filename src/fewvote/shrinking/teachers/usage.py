"""Which raw columns a model reads, and how, found by following them through its steps."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, StackingClassifier, StackingRegressor
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from fewvote.ensemble.pool.models import is_sampler, unfreeze, unwrap
from fewvote.shrinking.teachers.anatomy import inner_models
from fewvote.shrinking.teachers.boosters import booster_of

Origins = list[Any] | None  # for each column at some step, the raw column that it still is, if any; None if unknown


@dataclass
class Usage:
    """Raw columns go by their names, or in an array by their positions."""

    read: set[Any] = field(default_factory=set)
    categorical: set[Any] = field(default_factory=set)
    reads_free_text: bool = False

    @classmethod
    def of(cls, model: Any, columns: list[Any]) -> "Usage":
        usage = cls()
        usage._follow_model(model, columns, columns)
        usage.read.discard(None)
        usage.categorical.discard(None)
        return usage

    def _follow_model(self, model: Any, origins: Origins, raw: list[Any]) -> None:
        steps, final = unwrap(model)
        for _, step in steps[:-1]:
            origins = self._follow_step(step, origins, raw)
        is_bagged = isinstance(final, BaggingClassifier | BaggingRegressor)  # its members see other columns
        inner = [] if is_bagged else inner_models(final)
        are_trees = all(hasattr(member, "tree_") for member in inner)
        if are_trees or (isinstance(final, StackingClassifier | StackingRegressor) and final.passthrough):
            self._consume(final, origins, raw)
        for member in () if are_trees else inner:
            self._follow_model(member, origins, raw)

    def _follow_step(self, step: Any, origins: Origins, raw: list[Any]) -> Origins:
        """The origins of the step's output."""
        step = unfreeze(step)
        is_identity = isinstance(step, FunctionTransformer) and step.func is None
        if step is None or isinstance(step, str) or is_identity or is_sampler(step):
            return [] if step == "drop" else origins
        if isinstance(step, Pipeline):
            for _, inner in step.steps:
                origins = self._follow_step(inner, origins, raw)
            return origins
        if isinstance(step, FeatureUnion):
            for _, inner in step.transformer_list:
                self.read.update(self._follow_step(inner, origins, raw) or ())
            return None
        known = _inputs_of(step, origins, raw)
        if known is not None and isinstance(step, ColumnTransformer):
            return self._follow_parts(step, known)
        if known is not None and isinstance(step, SelectorMixin):
            return [known[place] for place in step.get_support(indices=True)]
        if known is not None and isinstance(step, SimpleImputer):
            self.read.update(known if step.add_indicator else ())
            n_flags = len(step.indicator_.features_) if step.add_indicator else 0
            if len(step.get_feature_names_out()) == len(known) + n_flags:  # it drops a column with no values
                return known + [None] * n_flags
        self._consume(step, origins, raw)
        return None

    def _follow_parts(self, step: ColumnTransformer, origins: list[Any]) -> Origins:
        outputs: list[Any] = []
        for name, part, selection in step.transformers_:
            places = _positions(selection, list(getattr(step, "feature_names_in_", ())), len(origins))
            own = self._follow_step(part, [origins[place] for place in places], []) if places else []
            span = step.output_indices_[name]
            outputs += [None] * (span.stop - span.start) if own is None else own
        return outputs

    def _consume(self, reader: Any, origins: Origins, raw: list[Any]) -> None:
        """It may do anything with its columns."""
        self.read.update(origins or ())
        self.reads_free_text |= _reads_free_text(reader)
        if known := _inputs_of(reader, origins, raw):
            self.categorical.update(known[place] for place in _categorical_positions(reader, len(known)))


def _inputs_of(step: Any, origins: Origins, raw: list[Any]) -> Origins:
    """The origins in the order that the step was fitted on, which a data frame need not keep."""
    names = list(getattr(step, "feature_names_in_", ()))
    if origins is raw and names and isinstance(raw[0], str):
        present = set(raw)
        if isinstance(step, ColumnTransformer) or present == set(names):
            return [name if name in present else None for name in names]
    booster = booster_of(step)
    count = booster.n_columns if booster else getattr(step, "n_features_in_", None)
    return origins if origins is not None and count == len(origins) else None


def _positions(selection: Any, names: list[str], count: int) -> list[int]:
    """Of the columns that one part of a ColumnTransformer takes."""
    if isinstance(selection, slice) and (isinstance(selection.start, str) or isinstance(selection.stop, str)):
        start = 0 if selection.start is None else names.index(selection.start)
        stop = count if selection.stop is None else names.index(selection.stop) + 1
        return list(range(start, stop))
    if isinstance(selection, slice):
        return list(range(count)[selection])
    keys = np.atleast_1d(selection).tolist()
    if keys and isinstance(keys[0], str):
        place_of = {name: place for place, name in enumerate(names)}
        return [place_of[key] for key in keys]
    return np.arange(count)[keys].tolist()


def _categorical_positions(reader: Any, count: int) -> list[int]:
    if booster := booster_of(reader):
        return booster.categorical
    if len(getattr(reader, "categories_", ())) == count:  # an encoder
        return list(range(count))
    mask = getattr(reader, "is_categorical_", None)
    return [] if mask is None else np.flatnonzero(mask).tolist()


def _reads_free_text(reader: Any) -> bool:
    if hasattr(reader, "get_text_feature_indices"):  # CatBoost
        return bool(reader.get_text_feature_indices())
    return isinstance(reader, CountVectorizer | HashingVectorizer | FeatureHasher)
