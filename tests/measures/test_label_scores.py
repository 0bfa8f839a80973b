"""Scores of labels, and the forms in which users' functions take them."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import ks_2samp
from sklearn import metrics

from fewvote.measures.forms import form_taken
from fewvote.measures.grades import numbers_of, places_of
from fewvote.measures.scoring import Scorer

TWINS = {
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1_macro": partial(metrics.f1_score, average="macro"),
    "f1_weighted": partial(metrics.f1_score, average="weighted"),
    "mcc": metrics.matthews_corrcoef,
    "cohen_kappa": metrics.cohen_kappa_score,
    "quadratic_kappa": partial(metrics.cohen_kappa_score, weights="quadratic"),
    "mae": lambda y, labels, sample_weight: -metrics.mean_absolute_error(y, labels, sample_weight=sample_weight),
}


@pytest.mark.parametrize("name", TWINS)
@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 5))
def test_scores_and_their_errors_are_those_of_scikit_learn(name, seed, n_classes):
    random = np.random.default_rng(seed)
    classes = random.permutation([1, 2, 5, 10, 11][:n_classes])
    y = np.arange(100) % n_classes
    proba = random.dirichlet(np.ones(n_classes), 100) + 0.3 * np.eye(n_classes)[y]
    weights = random.random(100)
    scorer = Scorer.of(name, classes)
    expected = TWINS[name](classes[y], classes[proba.argmax(axis=1)], sample_weight=weights)
    assert scorer(proba, y, weights) == pytest.approx(expected)
    row_by_row = Scorer(name, scorer.function)
    assert_allclose(scorer.errors(proba, y, weights), row_by_row.errors(proba, y, weights), atol=1e-12)


@pytest.mark.parametrize("name", ["mcc", "kappa", "qwk"])
def test_one_answer_for_all_rows_scores_zero(name):
    assert Scorer.of(name, np.arange(3))(np.eye(3)[[1] * 6], np.arange(6) % 3) == pytest.approx(0)


@pytest.mark.parametrize(
    ("classes", "places"),
    [
        (["10", "9", "2"], [2, 1, 0]),
        (["1 star", "10 stars", "2 stars"], [0, 2, 1]),
        (["low", "mid", "high"], [0, 1, 2]),
        (["A", "B", "C"], [0, 1, 2]),
        (["3_high", "1_low", "2_mid"], [2, 0, 1]),
    ],
)
def test_grades_are_ordered_by_number_or_as_listed(classes, places):
    assert places_of(np.array(classes), "kappa").tolist() == places


@pytest.mark.parametrize("classes", [["high", "low", "mid"], ["H", "L", "M"]])
def test_words_in_the_order_of_the_alphabet_are_not_taken_for_grades(classes):
    assert numbers_of(np.array(["a1", "b2", "c3"])) is None
    with pytest.raises(ValueError, match=r"order of the grades.*1_low.*--classes"):
        Scorer.of("qwk", np.array(classes))


def gini(y, p):
    """As it is passed around in competitions. Given two columns, it would rank by the first."""
    table = np.c_[y, p]
    return table[np.argsort(-table[:, 1]), 0].cumsum().sum() / y.sum() / len(y) - 0.5


@pytest.mark.parametrize(
    ("function", "form"),
    [
        (lambda y, y_pred: -metrics.log_loss(y, y_pred), "probabilities"),
        (lambda y, p: np.mean((p[:, 1] > 0.8) * np.where(y == 1, 1, -4)), "probabilities"),
        (metrics.roc_auc_score, "column"),
        (lambda y, y_pred: metrics.f1_score(y, y_pred > 0.5), "column"),
        (metrics.matthews_corrcoef, "labels"),
        (lambda y, p: 5 * np.sum((p == 1) & (y == 1)) - np.sum((p == 1) & (y == 0)), "labels"),
        (lambda y, p: 10 * p[y == 1].sum() - p[y == 0].sum(), "labels"),
        (lambda y, p: -np.mean(500 * y * (1 - p) + (1 - y) * p), "labels"),
        (lambda y, p: 2 * (y * p).sum() / (y.sum() + p.sum()), "labels"),
        (lambda y, p: (y * p).sum() / p.sum(), "labels"),
        (lambda y, p: -np.mean((y - p) ** 2), "column"),
        (lambda y, p: np.corrcoef(y, p)[0, 1], "column"),
        (lambda y, y_pred: metrics.f1_score(y, y_pred > 0.9), "column"),
        (lambda y, p: y[np.argsort(-p)[:100]].mean(), "column"),
        (lambda y, p: ks_2samp(p[y == 1], p[y == 0]).statistic, "column"),
        (gini, "column"),
        (metrics.zero_one_loss, "labels"),
    ],
)
def test_a_function_gets_the_form_that_it_can_use(function, form):
    assert form_taken(function, np.arange(2)) == form


def test_a_fault_in_a_function_is_raised_as_it_is():
    scorer = Scorer.of(lambda y, proba: 1 / 0, np.arange(2))
    with pytest.raises(ZeroDivisionError, match="some of the rows"):
        scorer(np.eye(2), np.arange(2))
