"""Out-of-fold predictions of varied models on a public table, for the benchmarks of `blend`."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from sklearn import discriminant_analysis, ensemble, linear_model, naive_bayes, neighbors, neural_network, tree
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler

import fewvote as fv

CLASSIFIERS = {
    "logistic": linear_model.LogisticRegression(max_iter=300),
    "balanced logistic": linear_model.LogisticRegression(max_iter=300, class_weight="balanced"),
    "lda": discriminant_analysis.LinearDiscriminantAnalysis(),
    "bayes": naive_bayes.GaussianNB(),
    "knn": neighbors.KNeighborsClassifier(25, weights="distance"),
    "tree": tree.DecisionTreeClassifier(min_samples_leaf=20, random_state=0),
    "forest": ensemble.RandomForestClassifier(random_state=0),
    "extra trees": ensemble.ExtraTreesClassifier(min_samples_leaf=2, random_state=0),
    "boosting": ensemble.HistGradientBoostingClassifier(learning_rate=0.05, max_iter=60, random_state=0),
    "stumps": ensemble.HistGradientBoostingClassifier(max_depth=2, random_state=0),
    "net": neural_network.MLPClassifier(32, max_iter=40, random_state=0),
}
REGRESSORS = {
    "ridge": linear_model.Ridge(),
    "huber": linear_model.HuberRegressor(max_iter=60),
    "splines": make_pipeline(SplineTransformer(n_knots=4, extrapolation="constant"), linear_model.Ridge()),
    "kernel": make_pipeline(Nystroem(n_components=300, random_state=0), linear_model.Ridge(0.1)),
    "5 neighbours": neighbors.KNeighborsRegressor(5, weights="distance"),
    "30 neighbours": neighbors.KNeighborsRegressor(30),
    "tree": tree.DecisionTreeRegressor(min_samples_leaf=10, random_state=0),
    "forest": ensemble.RandomForestRegressor(30, max_features=0.33, random_state=0),
    "extra trees": ensemble.ExtraTreesRegressor(30, max_features=0.5, random_state=0),
    "boosting": ensemble.HistGradientBoostingRegressor(max_iter=200, random_state=0),
    "median boosting": ensemble.HistGradientBoostingRegressor("absolute_error", random_state=0),
    "net": TransformedTargetRegressor(
        neural_network.MLPRegressor(hidden_layer_sizes=32, max_iter=30, learning_rate_init=0.01, random_state=0),
        transformer=StandardScaler(),
    ),
}


def read_table(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Scaled and one-hot features, and the target, in a seeded order."""
    is_wine = name.startswith("wine")
    table = pd.read_csv(next(folder.glob(f"{name}.csv*")), sep=";" if is_wine else ",").sample(frac=1, random_state=0)
    y = np.array(table.pop("quality" if is_wine else "label").tolist())
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(max_categories=12, sparse_output=False),
    )
    return encoder.fit_transform(table), y


def class_probabilities(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    X, y = read_table(folder, name)
    labels, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    y = y if len(labels) > 2 else (codes == counts.argmin()).astype(int)  # the rarer class is the positive
    with warnings.catch_warnings(action="ignore"):  # of fits that stop early
        proba = [cross_val_predict(model, X, y, cv=KFold(), method="predict_proba") for model in CLASSIFIERS.values()]
    return np.array(proba), y


def classifier_outputs(folder: Path, name: str, cache: Path | None) -> tuple[fv.DecisionProfile, np.ndarray]:
    proba, y = Memory(cache, verbose=0).cache(class_probabilities)(folder, name)
    return fv.DecisionProfile(proba, np.unique(y), list(CLASSIFIERS)), y


def predicted_numbers(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    X, y = read_table(folder, name)
    with warnings.catch_warnings(action="ignore"):
        return np.array([cross_val_predict(model, X, y, cv=KFold()) for model in REGRESSORS.values()]), y.astype(float)


def regressor_outputs(folder: Path, name: str, cache: Path | None) -> tuple[np.ndarray, np.ndarray]:
    return Memory(cache, verbose=0).cache(predicted_numbers)(folder, name)
