"""The classifiers that a study knows by name."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from fewvote.data.splits.folds import Split, splits_of, stratified_folds
from fewvote.errors import InputError

DEFAULT_CLASSIFIERS = ("logistic", "naive_bayes", "neighbours", "tree", "forest")  # they err in different ways
CLASSIFIER_ALIASES = {
    "logistic_regression": "logistic",
    "nb": "naive_bayes",
    "knn": "neighbours",
    "neighbors": "neighbours",
    "decision_tree": "tree",
    "random_forest": "forest",
    "gradient_boosting": "boosting",
    "svc": "svm",
}
CALIBRATION_FOLDS = 3


def classifier_names(models: Any, has_weights: bool) -> list[str] | None:
    """The names that `models` asks for, or None if it holds the user's own classifiers."""
    if models is None:
        return [name for name in DEFAULT_CLASSIFIERS if not (has_weights and name == "neighbours")]  # it takes none
    models = [models] if isinstance(models, str) else models
    if not isinstance(models, list | tuple) or not any(isinstance(model, str) for model in models):
        return None
    if not all(isinstance(model, str) for model in models):
        raise InputError("Give either names or your own classifiers, not both: they need X in different forms.")
    return list(models)


def named_classifiers(names: list[str], is_code: np.ndarray, n_rows: int) -> dict[str, Any]:
    known = known_classifiers(is_code, n_rows)
    chosen: dict[str, str] = {}
    for name in names:
        spelling = name.lower().replace("-", "_").replace(" ", "_")
        kind = CLASSIFIER_ALIASES.get(spelling, spelling)
        if kind not in known:
            raise InputError(f"Unknown classifier {name!r}. Choose from {', '.join(known)}.")
        if kind in chosen:
            raise InputError(f"{chosen[kind]!r} and {name!r} are the same classifier. Name it once.")
        chosen[kind] = name
    if len(chosen) < 2:
        raise InputError(f"A study needs at least two classifiers. Choose from {', '.join(known)}.")
    return {name: known[kind] for kind, name in chosen.items()}


def known_classifiers(is_code: np.ndarray, n_rows: int) -> dict[str, Any]:
    """They take NaN, and learn categories from their own rows."""
    coded = np.flatnonzero(is_code).tolist()
    # A code that training never saw would still say where its word sorts among those that it did see.
    ordinal = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    recoded = make_column_transformer((ordinal, coded), remainder="passthrough")
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=20, sparse_output=False)
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    scaled = make_column_transformer((one_hot, coded), remainder=make_pipeline(imputer, StandardScaler()))
    return {
        "logistic": make_pipeline(scaled, LogisticRegression(max_iter=2000)),
        "naive_bayes": make_pipeline(scaled, GaussianNB(var_smoothing=0.1)),  # or rare categories would veto
        "neighbours": make_pipeline(scaled, KNeighborsClassifier(max(1, min(10, n_rows // 4)), weights="distance")),
        "tree": make_pipeline(recoded, DecisionTreeClassifier(min_samples_leaf=5)),
        "forest": make_pipeline(recoded, RandomForestClassifier(50)),
        "extra_trees": make_pipeline(recoded, ExtraTreesClassifier(50)),
        "bagging": make_pipeline(recoded, BaggingClassifier(n_estimators=20)),
        "adaboost": make_pipeline(scaled, AdaBoostClassifier()),
        # Without the penalty, a rare class makes it diverge. Early stopping refuses a class of one row.
        "boosting": make_pipeline(scaled, HistGradientBoostingClassifier(l2_regularization=1, early_stopping=False)),
        "svm": make_pipeline(scaled, _calibrated(SVC())),
        "linear_svm": make_pipeline(scaled, _calibrated(LinearSVC(dual=False))),
        "lda": make_pipeline(scaled, LinearDiscriminantAnalysis()),
        "qda": make_pipeline(scaled, QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.1)),
        "mlp": make_pipeline(scaled, MLPClassifier(learning_rate_init=0.01, tol=1e-3, max_iter=500)),
    }


def _calibrated(model: Any) -> CalibratedClassifierCV:
    """Margins become probabilities, on the scale of the other members'."""
    return CalibratedClassifierCV(model, cv=_FoldsWithEveryClass(), ensemble=False)


class _FoldsWithEveryClass:
    """scikit-learn's own folds refuse a rare class. Here the row of a class of one is always trained on."""

    def get_n_splits(self, *_: Any, **__: Any) -> int:
        return CALIBRATION_FOLDS

    def split(self, X: Any, y: np.ndarray, groups: Any = None) -> Iterator[Split]:
        for train, test in splits_of(stratified_folds(y, CALIBRATION_FOLDS, 0)):
            unseen = test[~np.isin(y[test], y[train])]
            yield np.concatenate([train, unseen]), test
