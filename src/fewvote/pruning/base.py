"""From fitted models to a pruned classifier, around one hook."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fewvote.pool import Pool, as_pool, which_rows
from fewvote.pool.classifier import PoolClassifier
from fewvote.pool.fitting import draws_bags, fit_model, hold_out, training_data
from fewvote.pool.seen import bag_matrix, require_unseen
from fewvote.pool.source import take_rows
from fewvote.profile import Labelled
from fewvote.profile.labels import as_target
from fewvote.pruning.hooks import opted_in
from fewvote.rules.base import WeightedRule, as_rule
from fewvote.runtime.checks import check_count, check_weights, names_argument
from fewvote.runtime.threads import use_threads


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
        self, estimator: Any = None, rule: Any = None, validation_fraction: float = 0.25, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.rule = rule
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def prune_(self, proba: Any, target: Any, data: Any = None) -> tuple[Any, Any]:
        """Return the indices of the members to keep, and their weights.

        `proba` has shape `(n_members, n_samples, n_classes)`, `target` holds class codes and `data` is X.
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
            raise ValueError(f"n_classes is {n_classes}, but there are {len(pool.classes)} classes.")
        prepared = pool.prepare(X)
        data = Labelled.of(pool.profile(prepared), y, sample_weight)
        seen = which_rows(pool, prepared, data.y, rows)
        data.profile = pool.profile(prepared, require_unseen(seen))
        validate_data(self, X, skip_check_array=True)
        return self._prune(pool, prepared, data)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit `estimator`, unless it is frozen, and prune it on rows that its members did not see."""
        if isinstance(self.estimator, FrozenEstimator):
            return self.prune(X, y, self.estimator, sample_weight=sample_weight)
        X, y, sample_weight = training_data(self, X, y, sample_weight)
        model = RandomForestClassifier(random_state=self.random_state) if self.estimator is None else self.estimator
        takes_mask = self._takes_mask() and (self.rule is None or as_rule(self.rule).takes_out_of_bag)
        out_of_bag = takes_mask and draws_bags(model)
        train = test = np.arange(len(y))
        if not out_of_bag:
            train, test = hold_out(y, self.validation_fraction, self.random_state)
        with use_threads(self.n_jobs):
            pool = as_pool(fit_model(clone(model), X, y, sample_weight, train, self.random_state))
        prepared = pool.prepare(take_rows(X, test))
        profile = pool.profile(prepared, bag_matrix(pool.parent.estimators_samples_, len(y)) if out_of_bag else None)
        return self._prune(pool, prepared, Labelled.of(profile, y[test], None if sample_weight is None else sample_weight[test]))

    def to_sklearn(self) -> Any:
        """A plain scikit-learn model of the kept members."""
        check_is_fitted(self)
        return self._pool.to_sklearn(self.rule_)

    def _prune(self, pool: Pool, prepared: Any, data: Labelled) -> Self:
        rule = pool.default_rule() if self.rule is None else as_rule(self.rule)
        with use_threads(self.n_jobs):
            chosen, hook_weights, models = self._run_hook(pool, prepared, data)
            indices, weights = _merge_repeats(chosen, hook_weights, len(pool.members))
            weights *= pool.weights[indices]
            if isinstance(rule, WeightedRule) and rule.weights is not None:
                weights *= check_weights(rule.weights, len(pool.members), "The rule's weights", "members")[indices]
            weights = check_weights(weights, len(indices), "The kept members' weight", "members") / weights.sum()
            if isinstance(rule, WeightedRule):
                rule.weights = weights
            kept = pool.select(indices, [deepcopy(models[i]) for i in indices])
            mask = data.profile.mask
            profile = kept.profile(prepared, None if mask is None else ~mask[indices])
            self.rule_ = rule.fit(profile, pool.classes[data.y], data.sample_weight)
        self.indices_, self.weights_ = np.array(indices), weights
        self.rows_ = "train" if data.profile.out_of_bag else "held_out"
        return self._adopt(kept)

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
        tags.input_tags.allow_nan, tags.input_tags.sparse = member.allow_nan, member.sparse
        return tags


class BuiltInPruner(PruningClassifier):
    """A pruner that reads the profile block by block, so that it needs no dense array and no copies."""

    def prune_(
        self, proba: Any, target: Any, data: Any = None, mask: Any = None, sample_weight: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the members to keep, and their weights. `proba` may be a DecisionProfile."""
        with use_threads(self.n_jobs):
            return self._choose(Labelled.of(proba, target, sample_weight, mask), None)

    def _choose(self, data: Labelled, models: list[Any] | None) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def _size(self, data: Labelled) -> int:
        return min(check_count(self.n_estimators, "n_estimators"), data.profile.n_members)

    def _run_hook(self, pool: Pool, prepared: Any, data: Labelled) -> tuple[Any, Any, list[Any]]:
        if type(self).prune_ is not BuiltInPruner.prune_:
            return super()._run_hook(pool, prepared, data)
        return *self._choose(data, pool.models), pool.models


def with_equal_weights(indices: Any) -> tuple[np.ndarray, np.ndarray]:
    return np.asarray(indices), np.full(len(indices), 1 / len(indices))


def _merge_repeats(indices: Any, weights: Any, n_members: int) -> tuple[list[int], np.ndarray]:
    chosen = np.asarray(indices)
    if chosen.ndim != 1 or chosen.dtype.kind not in "iu" or not ((chosen >= 0) & (chosen < n_members)).all():
        raise ValueError(f"prune_ must return at least one of the indices 0 to {n_members - 1}, not {indices!r}.")
    totals = np.bincount(chosen, check_weights(weights, len(chosen), "The weights from prune_", "indices"))
    distinct = list(dict.fromkeys(chosen.tolist()))
    return distinct, totals[distinct]
