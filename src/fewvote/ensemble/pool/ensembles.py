"""How each kind of scikit-learn ensemble holds its members, and how it is rebuilt from a few."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn import ensemble
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch
from sklearn.utils.validation import validate_data

from fewvote.data.labels import encode
from fewvote.ensemble.pool.estimator_list import is_model_list, pool_of_models
from fewvote.ensemble.pool.member import Member
from fewvote.ensemble.pool.models import check_fitted_classifier, is_sampler, library_of, resamples, unfreeze, unwrap
from fewvote.ensemble.pool.pool import Pool
from fewvote.ensemble.pool.trees import tree_rows
from fewvote.errors import InputError, InputTypeError
from fewvote.rules import Majority, Mean, Rule, Samme, Stacking


class CopiesPool(Pool):
    """Many fits of one estimator, which see X as an array."""

    @classmethod
    def of(cls, parent: Any) -> Pool:
        members = [Member(str(i), model, cls._codes(model, parent)) for i, model in enumerate(parent.estimators_)]
        return cls(members, parent.classes_, np.ones(len(members)), parent=parent)

    @staticmethod
    def _codes(model: Any, parent: Any) -> np.ndarray:
        return np.asarray(model.classes_, np.int16)

    @property
    def has_plain_trees(self) -> bool:
        return all(member.is_tree for member in self.members)

    def _prepare(self, X: Any) -> Any:
        X = self.transform(X)
        if self.has_plain_trees:
            return tree_rows(X, self.parent, self.members[0].model)
        options = {"dtype": None, "ensure_all_finite": False, "accept_sparse": "csr", "accept_large_sparse": False}
        return validate_data(self.parent, X, reset=False, **options)

    def _rebuild_parent(self) -> Any:
        parent = copy(self.parent)
        # These describe the members that are gone, or the training rows.
        for stale in ("oob_score_", "oob_decision_function_", "_sample_weight", "_seeds", "samplers_", "pipelines_"):
            vars(parent).pop(stale, None)
        parent.estimators_ = self.models
        parent.n_estimators = len(self.members)
        if hasattr(parent, "oob_score"):
            parent.oob_score = False
        return parent

    def _voters(self) -> list[Any]:
        voters = [self.select([i], [model]).parent for i, model in enumerate(self.models)]
        for voter in voters if self.bagged else ():
            voter.classes_ = np.arange(len(self.classes))  # VotingClassifier counts hard votes as codes
        return voters

    def _express(self, rule: Any) -> Any:
        as_parent = type(rule) in (type(self.default_rule()), Mean)
        if as_parent and (rule.weights is None or np.ptp(rule.weights) == 0):
            return self.parent
        if type(rule) is Majority and not self.hard and any(member.has_own_threshold for member in self.members):
            raise InputError(
                "scikit-learn's Bagging would ignore these members' thresholds; pickle the pruner instead."
            )
        return super()._express(rule)


class ForestPool(CopiesPool):
    bagged = True

    @classmethod
    def of(cls, parent: Any) -> Pool:
        if getattr(parent, "is_categorical_", None) is not None:
            raise InputError(
                "Forests with categorical splits (categorical_features) are not supported. "
                "Encode those columns, for example with OrdinalEncoder, and fit the forest again."
            )
        return super().of(parent)


class BaggingPool(CopiesPool):
    bagged = True

    @classmethod
    def of(cls, parent: Any) -> Pool:
        pool = super().of(parent)
        pool.hard = not hasattr(parent.estimator_, "predict_proba")
        for member, features in zip(pool.members, parent.estimators_features_, strict=True):
            member.features = features
            if resamples(parent) and isinstance(member.model, Pipeline) and is_sampler(member.model[0]):
                member.model = member.model[-1]  # the sampler before it plays no part in prediction
        return pool

    def bags(self) -> list[np.ndarray] | None:
        known = super().bags()
        if known is None or len(known) == len(self.members):
            return known
        # After a warm start only the last batch's draws are kept, but a seeded Bagging makes them all again.
        names = ["max_samples", "max_features", "bootstrap", "bootstrap_features", "random_state"]
        settings = {name: getattr(self.parent, name) for name in names}
        twin = clone(ensemble.BaggingClassifier(DummyClassifier(), len(self.members), **settings))
        blank = csr_array((self.n_training_rows, self.parent.n_features_in_))
        redrawn = twin.fit(blank, np.zeros(blank.shape[0])).estimators_samples_
        return redrawn if np.array_equal(redrawn[-1], known[-1]) else known

    def _rebuild_parent(self) -> Any:
        parent = super()._rebuild_parent()
        parent.estimators_features_ = [member.features for member in self.members]
        return parent


class AdaBoostPool(CopiesPool):
    ordered = True

    @classmethod
    def of(cls, parent: Any) -> Pool:
        # After an early stop the weights are padded with zeros.
        return replace(super().of(parent), weights=parent.estimator_weights_[: len(parent.estimators_)], hard=True)

    @staticmethod
    def _codes(model: Any, parent: Any) -> np.ndarray:
        return encode(model.classes_, parent.classes_)

    def default_rule(self) -> Rule:
        return Samme()

    def _rebuild_parent(self) -> Any:
        parent = super()._rebuild_parent()
        rounds = dict(zip(self.parent.estimator_weights_, self.parent.estimator_errors_, strict=True))
        parent.estimator_weights_ = self.weights
        parent.estimator_errors_ = np.array([rounds[weight] for weight in self.weights])
        return parent

    def _express(self, rule: Any) -> Any:
        if type(rule) is not Samme:
            return Pool._express(self, rule)
        parent = copy(self.parent)
        parent.estimator_weights_ = np.ones(len(self.members)) if rule.weights is None else np.array(rule.weights)
        return parent


class VotingPool(Pool):
    @classmethod
    def of(cls, parent: Any) -> Pool:
        kept = [i for i, (_, model) in enumerate(parent.estimators) if model != "drop"]
        members = [
            Member(parent.estimators[i][0], model, _voter_codes(model, parent))
            for i, model in zip(kept, parent.estimators_, strict=True)
        ]
        weights = getattr(parent, "weights", None)
        weights = np.ones(len(kept)) if weights is None else np.asarray(weights, float)[kept]
        return cls(members, parent.classes_, weights, getattr(parent, "voting", None) == "hard", parent)

    def _rebuild_parent(self) -> Any:
        parent = copy(self.parent)
        recipes = dict(self.parent.estimators)
        parent.estimators = [(member.name, recipes[member.name]) for member in self.members]
        parent.estimators_ = self.models
        parent.named_estimators_ = Bunch(**{member.name: member.model for member in self.members})
        return parent


class StackingPool(VotingPool):
    def default_rule(self) -> Rule:
        if self.parent.passthrough:
            raise InputError(
                "This StackingClassifier has passthrough=True, but a rule sees only the members' outputs, not X. "
                'To prune it without them, give a pruner rule="stacking".'
            )
        return Stacking(self.parent.final_estimator_, drop_first=True)

    def _express(self, rule: Any) -> Any:
        as_parent = type(rule) is Stacking and rule.estimator is not None and (rule.drop_first or len(self.classes) > 2)
        if not as_parent or not all(hasattr(model, "predict_proba") for model in self._voters()):
            return super()._express(rule)
        parent = copy(self.parent)
        parent.final_estimator_ = rule.estimator_
        parent.passthrough = False
        parent.stack_method_ = ["predict_proba"] * len(self.members)
        return parent


def _voter_codes(model: Any, parent: Any) -> np.ndarray:
    """Members learn class codes, unless they were fitted beforehand and know the labels themselves."""
    own = np.asarray(model.classes_)
    return encode(own, parent.classes_) if np.array_equal(own, parent.classes_) else own.astype(np.int16)


PREDICTION_METHODS = (
    "predict_proba",
    "predict",
    "decision_function",
    "transform",
    "_validate_X_predict",
    "_collect_probas",
    "_predict",
    "_transform",
)
KINDS: dict[Any, Any] = {
    ensemble.RandomForestClassifier | ensemble.ExtraTreesClassifier: ForestPool,
    ensemble.BaggingClassifier: BaggingPool,
    ensemble.AdaBoostClassifier: AdaBoostPool,
    ensemble.VotingClassifier: VotingPool,
    ensemble.StackingClassifier: StackingPool,
}


def kind_of(model: Any) -> Any:
    return next((kind for types, kind in KINDS.items() if isinstance(model, types)), None)


def _pipelines(model: Any) -> list[Pipeline]:
    """The Pipelines that `unwrap` takes apart."""
    model = unfreeze(model)
    if hasattr(model, "best_estimator_"):
        return _pipelines(model.best_estimator_)
    return [model, *_pipelines(model.steps[-1][1])] if isinstance(model, Pipeline) else []


def _check_predicts_as_usual(model: Any) -> None:
    """A pool combines the members as scikit-learn does, so it would lose any other way of predicting."""
    for method in PREDICTION_METHODS:
        owners = [kind for kind in type(model).__mro__ if method in vars(kind)]
        standard = [library_of(kind) in ("sklearn", "imblearn") for kind in owners]
        if any(standard) and (method in vars(model) or not standard[0]):
            raise InputError(
                f"{type(model).__name__} has its own {method}, which its members alone would not reproduce, so it "
                "cannot be pruned. It can be one member in a list."
            )


def as_pool(models: Any, classes: Any = None, y: np.ndarray | None = None) -> Pool:
    """The members of a fitted ensemble, of a Pipeline that ends in one, or of a list of fitted models."""
    if is_model_list(models):
        return pool_of_models(models, classes, y)
    steps, parent = unwrap(models)
    title = type(parent).__name__
    if "GradientBoosting" in title or title.startswith(("LGBM", "XGB", "CatBoost")):
        raise InputError(
            f"The stages of gradient boosting ({title}) are not voters, so they cannot be pruned. "
            "Such a model can be one member in a list."
        )
    check_fitted_classifier(parent, title)
    if kind_of(parent) is None:
        raise InputTypeError(
            f"{title} is not an ensemble that can be pruned. Pass a list of fitted models, or a random forest, "
            "extra trees, Bagging, AdaBoost, Voting or Stacking classifier."
        )
    for model in [*_pipelines(models), parent]:
        _check_predicts_as_usual(model)
    if classes is not None and not np.array_equal(classes, parent.classes_):
        raise InputError(f"classes= differs from the classes that the {title} knows; leave it out.")
    return replace(kind_of(parent).of(parent), steps=steps)
