"""A scikit-learn classifier that chooses members anew for each row."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fewvote.data.containers import as_rows, check_not_flat, count_rows, take_rows
from fewvote.data.labels import encode
from fewvote.ensemble.dynamic.meta_des import MetaDes
from fewvote.ensemble.dynamic.methods import (
    DesPerformance,
    KnoraEliminate,
    KnoraUnion,
    LocalClassAccuracy,
    Method,
    OverallLocalAccuracy,
)
from fewvote.ensemble.dynamic.space import Space, are_plain_numbers, output_points
from fewvote.ensemble.leakage.honest_rows import fit_for_judging
from fewvote.ensemble.pool.estimator_list import is_model_list, name_models
from fewvote.ensemble.pool.fitting import training_data
from fewvote.ensemble.pool.models import with_inputs_of
from fewvote.errors import Argument, InputError, InputTypeError
from fewvote.profile import Block, DecisionProfile
from fewvote.rules.decide import decide
from fewvote.runtime.checks import check_count, look_up
from fewvote.runtime.distributed import is_dask
from fewvote.runtime.threads import use_threads

METHODS: dict[str, type[Method]] = {
    "knora_u": KnoraUnion,
    "knora_e": KnoraEliminate,
    "des_p": DesPerformance,
    "ola": OverallLocalAccuracy,
    "lca": LocalClassAccuracy,
    "meta_des": MetaDes,
}


class DynamicSelectionClassifier(ClassifierMixin, BaseEstimator):
    """Choose each row's members, by `method`, from how they did on its `k` nearest rows of those given to `fit`.

    `estimators` is an ensemble, a Pipeline that ends in one, or a list of models. Fitted ones are used as they are.
    Unfitted ones are fitted, and judged out of bag or else on a held-out `validation_fraction` of the rows.
    `rule` is "majority" or "mean"; by default members vote, and one that is chosen alone gives its probabilities.
    `scale` standardises columns for distances; by default that is done unless X holds only numbers, with no gaps.
    """

    def __init__(
        self,
        estimators: Any,
        method: str = "knora_u",
        k: int = 7,
        rule: str | None = None,
        scale: bool | None = None,
        validation_fraction: float = 0.33,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.method = method
        self.k = k
        self.rule = rule
        self.scale = scale
        self.validation_fraction = validation_fraction
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, rows: str = "auto", groups: Any = None) -> Self:
        """`rows` says whether X is fitted members' "train" set or is "held_out"; "auto" finds out.

        Where rows are held out, those of one of the `groups`, and copies of a row, stay on one side.
        """
        method = look_up(self.method, METHODS, "method")
        k = check_count(self.k, "k")
        if self.rule is not None:
            look_up(self.rule, dict.fromkeys(["majority", "mean"]), "rule for dynamic selection")
        if self.scale not in (None, True, False):
            raise InputError(Argument("scale"), f" must be True, False or None, not {self.scale!r}.")
        if not (is_model_list(self.estimators) or hasattr(self.estimators, "fit")):
            raise InputTypeError(f"estimators must be an ensemble or a list of models, not {self.estimators!r}.")
        X, y, _ = training_data(self, X, y, None)
        _check_enough_rows(k, len(y))
        with use_threads(self.n_jobs):
            judging = fit_for_judging(
                self.estimators, X, y, self.validation_fraction, self.random_state, rows, groups=groups, min_rows=k
            )
            _check_enough_rows(k, len(judging.rows))
            pool = judging.pool
            profile = judging.profile
            seen = pool.transform(X if len(judging.rows) == len(y) else take_rows(X, judging.rows))
            self._space = Space(seen, not are_plain_numbers(X) if self.scale is None else self.scale)
            self._out_of_bag = profile.out_of_bag
            known = _whole(profile, with_proba=method.reads_proba or not self._space.n_dimensions)
            points = self._points(seen, known, np.arange(known.n_rows))
            self._method = method(known, encode(y[judging.rows], pool.classes), points, k)
        gives_proba = method.picks_one and not profile.source.has_own_votes
        self.rule_ = self.rule or ("mean" if gives_proba else "majority")
        self.rows_ = "train" if profile.out_of_bag else "held_out"
        self.rows_checked_ = judging.checked
        self.estimators_ = pool.models
        self.classes_ = pool.classes
        self._pool = pool
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._for_each_block(self._proba, X)

    def predict(self, X: Any) -> np.ndarray:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def member_weights(self, X: Any) -> np.ndarray:
        """Each member's share of the say on each row, with shape (n_samples, n_members)."""
        weights = self._for_each_block(self._weights, X)
        return weights / weights.sum(axis=1, keepdims=True)

    def _for_each_block(self, function: Any, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if is_dask(X):
            raise InputError("Dynamic selection takes rows in memory. Predict a Dask collection one part at a time.")
        X = as_rows(X)
        if hasattr(self, "n_features_in_"):
            check_not_flat(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        seen = as_rows(self._pool.transform(X))
        members = replace(self._pool, steps=(), columns=None)
        with use_threads(self.n_jobs):
            profile = members.profile(members.prepare(seen))
            return profile.blocks.stack(partial(function, seen=seen), np.arange(profile.n_samples))

    def _proba(self, block: Block, places: np.ndarray, seen: Any) -> np.ndarray:
        weights = np.ascontiguousarray(self._weights(block, places, seen).T)
        support = block.counts_by_row(weights) if self.rule_ == "majority" else block.total_by_row(weights)
        return decide(support, block, logarithmic=False)

    def _weights(self, block: Block, places: np.ndarray, seen: Any) -> np.ndarray:
        """Where all members agree there is nothing to choose, so no neighbours are sought."""
        weights = np.ones((block.n_rows, block.n_members))
        disputed = np.flatnonzero((block.votes != block.votes[0]).any(axis=0))
        if len(disputed):
            own = seen if len(disputed) == count_rows(seen) else take_rows(seen, places[disputed])
            points = self._points(own, block, disputed)
            weights[disputed] = self._method.weights(block, disputed, points)
        return weights

    def _points(self, seen: Any, block: Block, rows: np.ndarray) -> Any:
        """Rows with nothing to measure, such as free text, are near if the members' outputs are."""
        return self._space.points(seen) if self._space.n_dimensions else output_points(block, rows, self._out_of_bag)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_pool")

    def __sklearn_tags__(self) -> Any:
        models = name_models(self.estimators).values() if is_model_list(self.estimators) else [self.estimators]
        return with_inputs_of(super().__sklearn_tags__(), models)


def _check_enough_rows(k: int, n_rows: int) -> None:
    if k > n_rows:
        raise InputError(
            Argument("k", k), f" is above the number of rows that judge the members (n_samples={n_rows}). Lower it."
        )


def _whole(profile: DecisionProfile, with_proba: bool) -> Block:
    """All rows as one block in memory."""
    return (profile.take(np.arange(profile.n_samples)) if with_proba else profile.as_votes()).as_block()
