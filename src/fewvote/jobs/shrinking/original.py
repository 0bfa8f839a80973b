"""The model to shrink, with the rows that came with it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewvote.errors import Argument, InputError
from fewvote.jobs.shrinking.encoders import encoded_text
from fewvote.leakage.detection import Leakage, LeakageError, detect_leakage, require_no_leakage
from fewvote.leakage.duplicates import are_duplicates
from fewvote.model.columns import Columns
from fewvote.model.link import Link
from fewvote.model.model import Model
from fewvote.model.trees import Trees
from fewvote.pool import Pool, as_pool
from fewvote.pool.flatten import count_nodes, flatten
from fewvote.pool.lazy import layout_of, sampled
from fewvote.pool.names import frame_names
from fewvote.pool.rows import take_rows
from fewvote.pool.trees import share_checks
from fewvote.profile import Labelled
from fewvote.profile.labels import as_target, encode
from fewvote.pruning.keep import keep
from fewvote.results.small import SmallEnsemble, SmallModel, StandaloneModel, pickled_size
from fewvote.rules import Mean
from fewvote.runtime.checks import look_up
from fewvote.validation.groups import group_codes

SCORED_ROWS = 5000  # of X, on which the original is judged out of bag


@dataclass
class Rows:
    X: Any
    prepared: Any
    data: Labelled
    groups: np.ndarray | None = None  # an integer code for each row
    unseen: bool = False  # verified to be new to every member, or declared so by the caller

    @classmethod
    def of(cls, pool: Pool, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "Rows":
        y = as_target(y)
        if groups is not None:
            groups = group_codes(groups, len(y))
        X, kept, sample_weight = sampled(X, np.arange(len(y)), sample_weight)
        X = X.tocsr() if hasattr(X, "tocsr") else X  # not every sparse format can be sliced
        prepared = pool.prepare(X)
        data = Labelled.of(pool.profile(prepared), y[kept], sample_weight)
        return cls(X, prepared, data, None if groups is None else groups[kept])


class Original:
    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any, rows: str, columns: Columns | None) -> None:
        self.model, self.pool = model, share_checks(as_pool(model, y=as_target(y)))
        if self.pool.parent is None and self.pool.columns is None:
            self.pool.columns = frame_names(layout_of(X))
        self.rows = Rows.of(self.pool, X, y, sample_weight)
        self.leakage: Leakage = detect_leakage(self.pool, self.rows.prepared, self.rows.data.y, rows)
        self.n_members_, self.n_nodes_ = len(self.pool.members), count_nodes(self.pool)
        self.input_columns = columns or columns_of(model, self.pool)

    @property
    def scored_rows(self) -> slice:
        return slice(None, None, -(-len(self.rows.data.y) // SCORED_ROWS))

    @property
    def n_bytes_(self) -> int:
        return pickled_size(self.model)

    def validation_rows(self, validation: Any, known_new: bool) -> Rows:
        if not isinstance(validation, tuple | list) or len(validation) not in (2, 3, 4):
            raise InputError("validation must be (X, y), (X, y, sample_weight) or (X, y, sample_weight, groups).")
        rows = Rows.of(self.pool, *validation)
        if known_new:
            return replace(rows, unseen=True)
        leakage = detect_leakage(self.pool, rows.prepared, rows.data.y, "auto")
        repeated = self._repeat_x(rows)
        if leakage.has_training_rows or repeated:
            raise LeakageError(
                "The validation rows seem to include rows that the model was trained on, or rows of X, so they "
                "cannot measure accuracy. Pass held-out rows; if these are new, say ",
                Argument("validation_rows", "held_out"),
                ".",
            )
        outside_training_set = self.leakage.has_training_rows and self.leakage.checked and repeated is not None
        return replace(rows, unseen=leakage.checked or outside_training_set)

    def predict_proba(self, X: Any) -> np.ndarray:
        if hasattr(self.model, "predict_proba"):
            return self.model.predict_proba(X)
        rule = self.pool.default_rule()
        if rule.learns:  # a stack whose last model gives labels only
            return np.eye(len(self.pool.classes))[encode(self.model.predict(X), self.pool.classes)]
        return rule.set_params(weights=self.pool.weights).predict_proba(self.pool.profile(self.pool.prepare(X)))

    def out_of_sample(self, members: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray] | None:
        """The support on these rows of X from the members that never saw them, if any, and the rows' weights."""
        in_bag = self.leakage.in_bag
        if self.leakage.has_training_rows and in_bag is None:
            return None
        profile = self.pool.profile(take_rows(self.rows.prepared, rows), None if in_bag is None else in_bag[:, rows])
        support = Mean().support(profile.select(members.tolist()))
        return support, self.rows.data.weights[rows] * support.any(axis=1)

    def whole(self) -> SmallModel:
        return self.with_members(np.arange(self.n_members_), np.ones(self.n_members_))

    def with_members(self, indices: np.ndarray, weights: np.ndarray) -> SmallModel:
        if self.pool.default_rule().learns:
            require_no_leakage(self.leakage)
        kept = keep(self.pool, self.rows.prepared, self.rows.data, indices, weights, None, self.pool.models)
        flat = flatten(kept.pool, kept.rule)
        if flat is None:
            return SmallEnsemble(kept.pool, kept.rule, self.input_columns, count_nodes(kept.pool))
        return self.with_trees(*flat)

    def with_trees(self, trees: Trees, link: Link) -> StandaloneModel:
        transformers = self.pool.transformers
        columns = columns_of(self.pool.parent, self.pool) if transformers else self.input_columns
        return StandaloneModel(Model(columns, trees, link, self.pool.classes), transformers, self.input_columns)

    def _repeat_x(self, rows: Rows) -> bool | None:
        if self.pool.transformers:
            return are_duplicates(rows.X, self.rows.X)
        return are_duplicates(rows.prepared, self.rows.prepared)


def columns_of(model: Any, pool: Pool) -> Columns:
    reader = pool.models[0] if pool.parent is None else model
    count, names = int(getattr(reader, "n_features_in_", 0)), getattr(reader, "feature_names_in_", None)
    if names is None and pool.has_plain_trees and pool.columns and not all(map(str.isdigit, pool.columns)):
        names = pool.columns  # a forest's bare trees have lost the names that X still has
    if names is None:
        return Columns(count)
    return Columns(count, list(names), {name: words for name, words in encoded_text(model) if name in names})


def is_known_new(validation_rows: str) -> bool:
    return look_up(validation_rows, {"auto": False, "held_out": True}, "value of validation_rows")
