"""The scores of labels that follow from a confusion matrix. Each takes one matrix or a stack, and greater is better."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fewvote.measures.confusion import accuracy, f1, recall, share
from fewvote.measures.grades import numbers_of, places_of
from fewvote.measures.positive import BY_CLASS, positive_class

MatrixScore = Callable[[np.ndarray], np.ndarray]


def balanced_accuracy(matrices: np.ndarray) -> np.ndarray:
    return _mean(recall(matrices), matrices.any(axis=-1))


def macro_f1(matrices: np.ndarray) -> np.ndarray:
    return _mean(f1(matrices), matrices.any(axis=-1) | matrices.any(axis=-2))


def weighted_f1(matrices: np.ndarray) -> np.ndarray:
    return _mean(f1(matrices), matrices.sum(axis=-1))


def matthews_correlation(matrices: np.ndarray) -> np.ndarray:
    true, predicted = _class_shares(matrices)
    covariance = accuracy(matrices) - (true * predicted).sum(axis=-1)
    variances = (1 - (true**2).sum(axis=-1)) * (1 - (predicted**2).sum(axis=-1))
    return np.where(variances > 1e-14, covariance / np.sqrt(variances.clip(min=1e-14)), 0)


def cohen_kappa(matrices: np.ndarray, disagreement: np.ndarray | None = None) -> np.ndarray:
    """`disagreement[true, predicted]` weighs each kind of error; by default all count alike."""
    disagreement = 1 - np.eye(matrices.shape[-1]) if disagreement is None else disagreement
    true, predicted = _class_shares(matrices)
    by_chance = ((true @ disagreement) * predicted).sum(axis=-1)
    return share(by_chance - mean_payoff(matrices, disagreement), by_chance)


def mean_payoff(matrices: np.ndarray, payoffs: np.ndarray) -> np.ndarray:
    return share((matrices * payoffs).sum(axis=(-2, -1)), matrices.sum(axis=(-2, -1)))


ANY_CLASSES: dict[str, MatrixScore] = {
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
    "f1": macro_f1,  # of more than two classes
    "f1_macro": macro_f1,
    "f1_weighted": weighted_f1,
    "matthews_corrcoef": matthews_correlation,
    "cohen_kappa": cohen_kappa,
}
GRADE_SCORES = {"quadratic_kappa", "neg_mean_absolute_error"}


def matrix_score(name: str, classes: np.ndarray) -> MatrixScore | None:
    """None, if no score of labels here has that name."""
    measure = name.partition(":")[0]
    if measure in BY_CLASS and (name != "f1" or len(classes) == 2):
        code = positive_class(name, classes)
        return lambda matrices: BY_CLASS[measure](matrices)[..., code]
    if name == "quadratic_kappa":
        places = places_of(classes, name)
        return partial(cohen_kappa, disagreement=(places[:, None] - places) ** 2)
    if name == "neg_mean_absolute_error" and (grades := numbers_of(classes)) is not None:
        return partial(mean_payoff, payoffs=-np.abs(grades[:, None] - grades))
    return ANY_CLASSES.get(name)


def _class_shares(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Among the true labels, and among the predicted."""
    total = matrices.sum(axis=(-2, -1))[..., None]
    return share(matrices.sum(axis=-1), total), share(matrices.sum(axis=-2), total)


def _mean(by_class: np.ndarray, weights: Any) -> np.ndarray:
    return share((by_class * weights).sum(axis=-1), weights.sum(axis=-1))
