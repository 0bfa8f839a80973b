"""FusionClassifier(early_stop=True) gives the same labels from fewer answers."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from fewvote.rules import Majority, Mean
from tests.helpers import FIXTURES


class Voter(ClassifierMixin, BaseEstimator):
    """Looks up its answers by the row's number, and notes the rows that it is asked."""

    def __init__(self, table):
        self.table = table
        self.classes_ = np.arange(table.shape[1])
        self.asked = []

    def answer(self, X):
        self.asked += X[:, 0].tolist()
        return self.table[X[:, 0]]

    def predict(self, X):
        return self.answer(X).argmax(axis=1)


class Forecaster(Voter):
    def predict_proba(self, X):
        return self.answer(X)


def ask(proba, rule, kind=Forecaster, early_stop=True):
    members = [kind(table) for table in proba]
    labels = fv.FusionClassifier(members, rule, early_stop=early_stop).predict(np.arange(proba.shape[1])[:, None])
    return labels, [member.asked for member in members]


def plainly_asked(shares, weights, reach):
    """The rows that each member must see, one row and one member at a time."""
    asked = [[] for _ in weights]
    order = sorted(range(len(weights)), key=lambda i: -weights[i])
    for row in range(shares.shape[1]):
        support = np.zeros(shares.shape[2])
        for step, i in enumerate(order):
            second, top = sorted(support)[-2:]
            if top - second > reach * weights[order[step:]].sum() + 1e-9 * weights.sum():
                break
            asked[i].append(row)
            support += weights[i] * shares[i, row]
    return asked


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    weights=st.lists(st.sampled_from([0, 0.1, 0.2, 0.3, 1, 1, 1, 2]), min_size=1, max_size=9).filter(any),
    n_classes=st.integers(2, 4),
    grain=st.sampled_from([1, 2, 3, 10]),
    rule=st.sampled_from([Mean, Majority]),
    kind=st.sampled_from([Forecaster, Voter]),
    n_rows=st.sampled_from([1, 40]),
    seed=st.integers(0, 99),
)
def test_labels_are_identical_and_no_row_is_asked_in_vain(weights, n_classes, grain, rule, kind, n_rows, seed):
    random = np.random.default_rng(seed)
    leanings = random.dirichlet(np.ones(n_classes), n_rows)
    proba = random.multinomial(grain, leanings, (len(weights), n_rows)) / grain  # coarse, so ties abound
    labels, asked = ask(proba, rule(weights), kind)
    assert_array_equal(labels, ask(proba, rule(weights), kind, early_stop=False)[0])
    shares = np.eye(n_classes)[proba.argmax(axis=2)] if rule is Majority or kind is Voter else proba
    assert asked == plainly_asked(shares, np.array(weights, float), 1 if rule is Majority else 1.001)


def test_three_votes_of_five_settle_a_row():
    votes = np.array([[1, 1, 1], [1, 1, 0], [1, 0, 1], [0, 1, 0], [0, 0, 0]])
    labels, asked = ask(np.eye(2)[votes], "majority")
    assert labels.tolist() == [1, 1, 0]
    assert asked == [[0, 1, 2], [0, 1, 2], [0, 1, 2], [1, 2], [2]]


def test_a_probability_that_was_rounded_above_one_can_still_turn_a_row():
    proba = np.array([[[0.75, 0.25]], [[0.7502, 0.2498]], [[0, 1.0009]]])
    assert ask(proba, "mean")[0].tolist() == [1]


def test_a_bad_output_is_reported_with_its_own_row():
    proba = np.eye(2)[np.array([[1, 1, 1], [1, 1, 0], [1, 1, 1]])]
    proba[2, 2] = np.nan
    with pytest.raises(ValueError, match="on row 2 has a NaN"):
        ask(proba, "mean")


@pytest.mark.parametrize("rule", ["mean", "majority"])
@pytest.mark.parametrize("form", [np.asarray, csr_array, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("only_trees", [True, False])
def test_real_members_give_the_same_labels_and_probabilities(rule, form, only_trees):
    X, y = make_classification(200, 6, flip_y=0.3, random_state=0)
    members = [DecisionTreeClassifier(max_features=1, random_state=seed) for seed in range(4)]
    if not only_trees:
        members += [LinearSVC(), FixedThresholdClassifier(LogisticRegression(), threshold=0.8)]
    fusion = fv.FusionClassifier(members, rule, early_stop=True).fit(form(X[:80]), np.array(["no", "yes"])[y[:80]])
    labels = fusion.predict(form(X))
    proba = fusion.predict_proba(form(X))
    fusion.set_params(early_stop=False)
    assert_array_equal(labels, fusion.predict(form(X)), strict=True)
    assert_array_equal(proba, fusion.predict_proba(form(X)))


def test_rows_on_dask_stop_early_too():
    dask_array = pytest.importorskip("dask.array")
    X, y = make_classification(90, 6, flip_y=0.3, random_state=0)
    members = [DecisionTreeClassifier(max_depth=depth, random_state=0) for depth in range(1, 5)]
    fusion = fv.FusionClassifier(members, early_stop=True).fit(X, y)
    assert_array_equal(fusion.predict(dask_array.from_array(X, (40, 6))).compute(), fusion.predict_proba(X).argmax(1))


def test_other_rules_are_refused():
    members = [Forecaster(np.eye(2))]
    message = "early_stop=True needs the mean or majority rule.*not median"
    with pytest.raises(fv.InputError, match=message):
        fv.FusionClassifier(members, "median", early_stop=True).fit()
    with pytest.raises(fv.InputError, match=message):
        fv.FusionClassifier(members, "median").fit().set_params(early_stop=True).predict(np.array([[0]]))


@pytest.mark.skipif(not sklearn.__version__.startswith("1.9."), reason="its members were pickled by scikit-learn 1.9")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_pickle_from_before_the_option_clones_and_prints():
    fusion = fv.load(FIXTURES / "pickles" / "fusion.pkl", trust_pickle=True)
    assert clone(fusion).early_stop is False
    assert repr(fusion).startswith("FusionClassifier(")
