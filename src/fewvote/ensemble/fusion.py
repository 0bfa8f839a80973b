"""A scikit-learn classifier that combines other classifiers by any rule."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from fewvote.data.containers import check_not_flat
from fewvote.data.labels import encode
from fewvote.data.splits.given import make_splits
from fewvote.ensemble.leakage.detection import detect_leakage, require_no_leakage
from fewvote.ensemble.pool import Pool, as_pool
from fewvote.ensemble.pool.classifier import PoolClassifier
from fewvote.ensemble.pool.early_stop import check_can_stop, predict_early
from fewvote.ensemble.pool.estimator_list import check_members, name_models
from fewvote.ensemble.pool.fitting import fit_members, out_of_fold, training_data
from fewvote.ensemble.pool.models import is_fitted, with_inputs_of
from fewvote.ensemble.pool.trees import share_checks
from fewvote.profile import DecisionProfile
from fewvote.rules.base import Rule, as_rule
from fewvote.runtime.threads import use_threads


class FusionClassifier(PoolClassifier):
    """Combine `estimators`, a list of models or of (name, model) pairs, by `rule`.

    Fitted members are used as they are, and under a fixed rule need no call to `fit`. Unfitted ones are fitted
    in parallel, and a trained rule learns from their out-of-fold outputs over `cv`. `clone`, and so any
    cross-validation, forgets a member's fit unless it is wrapped in FrozenEstimator.

    With `early_stop`, under the mean or the majority, `predict` asks no more members about a row once they cannot
    change its label.
    """

    early_stop = False  # for pickles from before it existed

    def __init__(
        self,
        estimators: Any,
        rule: Any = "mean",
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = None,
        early_stop: bool = False,
    ) -> None:
        self.estimators = estimators
        self.rule = rule
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.early_stop = early_stop

    def fit(
        self, X: Any = None, y: Any = None, sample_weight: Any = None, rows: str = "auto", groups: Any = None
    ) -> Self:
        """A trained rule needs rows that fitted members have not seen; `rows="held_out"` skips the test for that.

        Rows of one of the `groups`, and copies of a row, stay in one of the folds that make out-of-fold outputs.
        """
        members = name_models(self.estimators)
        rule = as_rule(self.rule)
        if self.early_stop:
            check_can_stop(rule)
        check_members(members)
        fitted = {name: model for name, model in members.items() if is_fitted(model)}
        with use_threads(self.n_jobs):
            if y is None and len(fitted) == len(members):
                pool = as_pool(members)
                if rule.needs_fit:
                    if X is None:
                        raise NotFittedError(
                            f"The {rule.name} rule is not fitted: it learns from data, so call fit(X, y)."
                        )
                    rule.fit(pool.profile(pool.prepare(X)), None, sample_weight)
            else:
                X, y, sample_weight = training_data(self, X, y, sample_weight)
                everything = np.arange(len(y))
                pool = as_pool(fit_members(members, X, y, sample_weight, [everything], self.random_state)[0], y=y)
                codes = encode(y, pool.classes)
                if rule.needs_fit:
                    if fitted:
                        given = as_pool(fitted, pool.classes)
                        require_no_leakage(detect_leakage(given, given.prepare(X), codes, rows))
                    self._train(rule, members, pool, X, y, sample_weight, groups)
        if not rule.learns:  # report bad options now, not at the first prediction
            rule.support(np.full((len(members), 1, len(pool.classes)), 1 / len(pool.classes)))
        self.rule_ = rule
        return self._adopt(share_checks(pool))

    def decision_profile(self, X: Any) -> DecisionProfile:
        """What each member says about X."""
        return self._ready()._profile(X)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        for name, model in self._named().items() if deep else ():
            own = model.get_params() if hasattr(model, "get_params") else {}
            params |= {name: model} | {f"{name}__{option}": value for option, value in own.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        self.estimators = params.pop("estimators", self.estimators)
        named = self._named()
        if replaced := {name: params.pop(name) for name in named if name in params}:
            self.estimators = list((named | replaced).items())
        return super().set_params(**params)

    def _train(
        self, rule: Rule, members: dict[str, Any], pool: Pool, X: Any, y: np.ndarray, sample_weight: Any, groups: Any
    ) -> None:
        splits = make_splits(self.cv, X, y, groups, self.random_state or 0)
        tested = np.concatenate([test for _, test in splits])
        profile = out_of_fold(members, X, y, sample_weight, splits, pool.classes, self.random_state)
        rule.fit(profile, y[tested], None if sample_weight is None else sample_weight[tested])

    def _profile(self, X: Any) -> DecisionProfile:
        if not hasattr(self, "n_features_in_"):  # it saw no columns, so the members check them
            return self._pool.profile(self._pool.prepare(X))
        check_not_flat(X)
        return super()._profile(X)

    def _named(self) -> dict[str, Any]:
        """The members by name, or nothing while `estimators` is invalid, which is for `fit` to report."""
        try:
            return name_models(self.estimators)
        except (TypeError, ValueError):
            return {}

    def _ready(self) -> "FusionClassifier":
        """Itself once fitted; before that, a fitted twin if that needs no data."""
        if hasattr(self, "_pool"):
            return self
        if not self.__sklearn_is_fitted__():
            check_members(self._named())
            raise NotFittedError(
                "This FusionClassifier is not fitted, and its members or rule need data: call fit(X, y)."
            )
        return type(self)(**self.get_params(deep=False)).fit()

    def predict_proba(self, X: Any) -> np.ndarray:
        return PoolClassifier.predict_proba(self._ready(), X)

    def predict(self, X: Any) -> np.ndarray:
        ready = self._ready()
        if not self.early_stop:
            return PoolClassifier.predict(ready, X)
        with use_threads(self.n_jobs):
            return predict_early(ready.rule_, ready._profile(X))

    def __getattr__(self, name: str) -> Any:
        if name == "classes_" and self.__sklearn_is_fitted__():
            return self._ready().classes_
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_is_fitted__(self) -> bool:
        members = self._named().values()
        return hasattr(self, "_pool") or (
            bool(members) and all(map(is_fitted, members)) and not as_rule(self.rule).needs_fit
        )

    def __sklearn_tags__(self) -> Any:
        return with_inputs_of(super().__sklearn_tags__(), self._named().values())
