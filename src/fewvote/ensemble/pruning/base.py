"""From fitted models to a pruned classifier, around one hook."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fewvote.data.labels import as_target
from fewvote.ensemble.leakage.detection import detect_leakage, require_no_leakage
from fewvote.ensemble.leakage.honest_rows import fit_for_judging
from fewvote.ensemble.pool import Pool, as_pool
from fewvote.ensemble.pool.classifier import PoolClassifier
from fewvote.ensemble.pool.fitting import fit_model, training_data
from fewvote.ensemble.pool.models import is_fitted
from fewvote.ensemble.pruning.hooks import opted_in
from fewvote.ensemble.pruning.keep import keep
from fewvote.errors import InputError
from fewvote.profile import Labelled
from fewvote.rules.base import as_rule
from fewvote.runtime.checks import check_count, names_argument
from fewvote.runtime.threads import use_threads

Choice = tuple[np.ndarray, np.ndarray]


class PruningClassifier(PoolClassifier):
    """The base of all pruners. A new one overrides `prune_`.

    `estimator` is the ensemble that `fit` trains (default: a random forest), `rule` combines the kept
    members (default: as their parent does), and `validation_fraction` is the share of rows that `fit`
    holds out when out-of-bag rows cannot be used.
    """

    # For subclasses whose constructors do not call this one.
    estimator: Any = None
    rule: Any = None
    validation_fraction: float = 0.25
    random_state: Any = None

    def __init__(
        self,
        estimator: Any = None,
        rule: Any = None,
        validation_fraction: float = 0.25,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.rule = rule
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def prune_(self, proba: Any, target: Any, data: Any = None) -> tuple[Any, Any]:
        """Return the indices of the members to keep, and their weights.

        `proba` has shape `(n_members, n_samples, n_classes)`, `target` holds class codes and `data` is X as the
        members see it.
        `self.estimators_` holds copies of the members, which the hook may edit. Add the keywords `mask`
        and `sample_weight` to accept out-of-bag pruning and row weights.
        """
        raise NotImplementedError(f"{type(self).__name__} must override prune_(proba, target, data=None).")

    def prune(
        self,
        X: Any,
        y: Any,
        estimators: Any,
        classes: Any = None,
        n_classes: int | None = None,
        sample_weight: Any = None,
        rows: str = "auto",
    ) -> Self:
        """Keep some members of a fitted ensemble, or of a list of fitted models.

        `rows` says whether X is the members' "train" set or is "held_out"; "auto" finds out.
        `classes` gives the labels of members that know only codes.
        """
        y = as_target(y)
        if n_classes is not None and classes is None and isinstance(estimators, list | tuple):
            classes = np.arange(check_count(n_classes, "n_classes"))
        pool = as_pool(estimators, classes, y)
        if n_classes not in (None, len(pool.classes)):
            raise InputError(f"n_classes is {n_classes}, but there are {len(pool.classes)} classes.")
        prepared = pool.prepare(X)
        data = Labelled.of(pool.profile(prepared), y, sample_weight)
        leakage = detect_leakage(pool, prepared, data.y, rows)
        data.profile = pool.profile(prepared, require_no_leakage(leakage))
        validate_data(self, X, skip_check_array=True)
        self.rows_checked_ = leakage.checked
        return self._prune(pool, prepared, data)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit `estimator`, unless it is frozen, and prune it on rows that its members did not see."""
        if isinstance(self.estimator, FrozenEstimator):
            return self.prune(X, y, self.estimator, sample_weight=sample_weight)
        X, y, sample_weight = training_data(self, X, y, sample_weight)
        model = RandomForestClassifier(random_state=self.random_state) if self.estimator is None else self.estimator
        model = clone(model)
        if is_fitted(model):  # a Pipeline that ends in a frozen ensemble
            model = fit_model(model, X, y, sample_weight, np.arange(len(y)), self.random_state)
            return self.prune(X, y, model, sample_weight=sample_weight)
        takes_mask = self._takes_mask() and (self.rule is None or as_rule(self.rule).takes_out_of_bag)
        with use_threads(self.n_jobs):
            judging = fit_for_judging(
                model,
                X,
                y,
                self.validation_fraction,
                self.random_state,
                sample_weight=sample_weight,
                takes_mask=takes_mask,
            )
        weights = None if sample_weight is None else sample_weight[judging.rows]
        self.rows_checked_ = judging.checked
        return self._prune(judging.pool, judging.prepared, Labelled.of(judging.profile, y[judging.rows], weights))

    def to_sklearn(self) -> Any:
        """A plain scikit-learn model of the kept members."""
        check_is_fitted(self)
        return self._pool.to_sklearn(self.rule_)

    def _prune(self, pool: Pool, prepared: Any, data: Labelled) -> Self:
        with use_threads(self.n_jobs):
            chosen, weights, models = self._run_hook(pool, prepared, data)
            kept = keep(pool, prepared, data, chosen, weights, self.rule, models)
        self.indices_ = kept.indices
        self.weights_ = kept.weights
        self.rule_ = kept.rule
        self.rows_ = "train" if data.profile.out_of_bag else "held_out"
        return self._adopt(kept.pool)

    def _run_hook(self, pool: Pool, prepared: Any, data: Labelled) -> tuple[Any, Any, list[Any]]:
        options = opted_in(self.prune_, data)
        self.estimators_ = deepcopy(pool.models)
        indices, weights = self.prune_(data.profile.proba, data.y.astype(np.intp), prepared, **options)
        return indices, weights, self.estimators_

    def _takes_mask(self) -> bool:
        return names_argument(self.prune_, "mask")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        member = get_tags(RandomForestClassifier() if self.estimator is None else self.estimator).input_tags
        tags.input_tags.allow_nan = member.allow_nan
        tags.input_tags.sparse = member.sparse
        return tags


class BuiltInPruner(PruningClassifier):
    """A pruner that reads the profile block by block, so that it needs no dense array and no copies."""

    def prune_(self, proba: Any, target: Any, data: Any = None, mask: Any = None, sample_weight: Any = None) -> Choice:
        """Return the indices of the members to keep, and their weights. `proba` may be a DecisionProfile."""
        with use_threads(self.n_jobs):
            return self._choose(Labelled.of(proba, target, sample_weight, mask), None)

    def chooser(self, data: Labelled, models: list[Any] | None) -> Callable[[int], Choice]:
        """Do the work that all sizes share, and return a function from a size to indices and weights."""
        raise NotImplementedError

    def _choose(self, data: Labelled, models: list[Any] | None) -> Choice:
        size = check_count(self.n_estimators, "n_estimators")
        return self.chooser(data, models)(size)

    def _run_hook(self, pool: Pool, prepared: Any, data: Labelled) -> tuple[Any, Any, list[Any]]:
        if type(self).prune_ is not BuiltInPruner.prune_:
            return super()._run_hook(pool, prepared, data)
        return *self._choose(data, pool.models), pool.models


def with_equal_weights(indices: Any) -> Choice:
    return np.asarray(indices), np.full(len(indices), 1 / len(indices))
