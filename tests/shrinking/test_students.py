"""Nets, trees and their sums under limits on bytes, and the choice among them."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from fewvote.shrinking.search import fidelity, students
from fewvote.shrinking.students import net_student, selection, tree_student
from tests.helpers.exports import assert_exports_agree


def forest_of(X, y):
    return RandomForestClassifier(30, random_state=0).fit(X, y)


def halves(X, y, n_train=1500):
    return (X[:n_train], y[:n_train]), (X[n_train:], y[n_train:])


@pytest.fixture(scope="module")
def shrink(forest, split):
    return partial(fv.shrink, forest, split.X, split.y)


@settings(max_examples=8)
@given(st.sampled_from(["net", "refit", "auto"]), st.sampled_from(["flash", "bytes"]), st.integers(1100, 1800))
def test_a_limit_on_bytes_is_met_and_used(shrink, method, unit, limit):
    size = getattr(shrink(method=method, **{f"max_{unit}": limit}), f"n_{unit}_")
    assert size <= limit
    assert method == "auto" or size > 0.75 * limit  # a trial may find that a smaller model is better


@pytest.mark.parametrize("method", ["auto", "net"])
def test_the_least_flash_is_named_and_suffices(shrink, method):
    with pytest.raises(ValueError, match="least possible") as error:
        shrink(method=method, max_flash=20)
    least = int(str(error.value).split()[-2])
    small = shrink(method=method, max_flash=least)
    assert small.n_flash_ <= least
    assert ("every row the same answer" in " ".join(small.report_.notes)) == (method == "auto")


def test_a_net_has_no_nodes_to_limit(shrink):
    with pytest.raises(ValueError, match="no nodes"):
        shrink(method="net", max_nodes=100)


@pytest.mark.parametrize("method", ["net", "refit"])
def test_a_student_exports_and_follows_the_seed_and_not_the_threads(shrink, method, tmp_path, monkeypatch):
    one, many, other = (
        shrink(method=method, max_flash=1500, **options)
        for options in ({"n_jobs": 1}, {"n_jobs": 3}, {"random_state": 1})
    )
    assert one.to_bytes() == many.to_bytes() != other.to_bytes()
    assert one.report_.method == method
    monkeypatch.chdir(tmp_path)
    assert_exports_agree(one)


def test_a_slanted_boundary_gets_a_net(rng):
    X = rng.normal(size=(4000, 12))
    train, fresh = halves(X, (X @ rng.normal(size=(12, 4))).argmax(axis=1))
    forest = forest_of(*train)
    small = fv.shrink(forest, *train, max_flash=1200)
    assert small.report_.method == "net"
    assert small.score(*fresh) > forest.score(*fresh) + 0.05


def test_a_fine_grid_gets_trees(rng):
    X = rng.integers(40, size=(4000, 3)) * 1.0
    train, fresh = halves(X, rng.integers(2, size=40)[X[:, 0].astype(int)])
    small = fv.shrink(forest_of(*train), *train, max_flash=900)
    assert small.n_nodes_
    assert small.score(*fresh) > 0.99


def test_a_slope_beside_a_fine_grid_gets_their_sum(rng):
    X = np.c_[rng.integers(30, size=8000), rng.normal(size=(8000, 8))]
    steps = 2.5 * rng.choice([-1, 1], 30)

    def chances(X):
        return expit(steps[X[:, 0].astype(int)] + 1.2 * X[:, 1:].sum(axis=1))

    class Teacher:
        classes_ = np.arange(2)

        def predict_proba(self, X):
            return np.c_[1 - chances(X), chances(X)]

    small = fv.shrink(Teacher(), X[:3000], max_flash=2200)
    assert small.report_.method == "net+refit"
    assert np.abs(small.predict_proba(X[3000:])[:, 1] - chances(X[3000:])).mean() < 0.05


def test_labels_outweigh_a_weak_teacher(rng):
    X = rng.normal(size=(4000, 2))
    train, fresh = halves(X, (X[:, 0] + X[:, 1] ** 2 > 1).astype(int))
    teacher = LogisticRegression().fit(*train)
    assert fv.shrink(teacher, *train, max_bytes=900, monotonic={}).score(*fresh) > teacher.score(*fresh) + 0.05


def test_noisy_labels_do_not_outweigh_a_good_teacher(rng):
    X = rng.normal(size=(8000, 5))
    train, (X, y) = halves(X, (rng.random(8000) < expit(0.5 * X[:, 0])).astype(int))
    teacher = LogisticRegression().fit(*train)
    small = fv.shrink(teacher, *train, max_flash=6000)
    assert log_loss(y, small.predict_proba(X)) < log_loss(y, teacher.predict_proba(X)) + 0.002


@pytest.mark.parametrize("method", ["net", "refit"])
def test_hundreds_of_categories_take_a_byte_or_less_each(method, rng):
    codes = rng.integers(300, size=9000)
    X = pd.DataFrame({"shop": pd.Categorical([f"shop {code}" for code in codes]), "noise": rng.normal(size=9000)})
    train, fresh = halves(X, rng.integers(2, size=300)[codes], 6000)
    teacher = LGBMClassifier(n_estimators=40, min_data_per_group=1, cat_smooth=1, verbose=-1).fit(*train)
    assert fv.shrink(teacher, *train, method=method, max_flash=1300).score(*fresh) > 0.99


def test_a_net_reads_gaps_skewed_columns_and_large_offsets(rng):
    X = np.c_[rng.normal(size=4000), rng.lognormal(0, 2, 4000) * 1e-9, 2_000_000 + rng.normal(0, 30, 4000)]
    X[rng.random(4000) < 0.3, 0] = np.nan
    train, fresh = halves(X, np.isnan(X[:, 0]) ^ (X[:, 2] > 2_000_010) ^ (X[:, 1] > 3e-9))

    class Teacher:
        classes_ = np.array([False, True])

        def predict(self, X):
            return np.isnan(X[:, 0]) ^ (X[:, 2] > 2_000_010) ^ (X[:, 1] > 3e-9)

    assert fv.shrink(Teacher(), *train, method="net", max_flash=1700).score(*fresh) > 0.97


def test_training_with_rounded_weights_beats_rounding_afterwards(monkeypatch):
    X, y = make_classification(3000, 10, n_informative=8, n_classes=8, class_sep=2, flip_y=0, random_state=0)
    forest = forest_of(X, y)

    def loss():
        nets = (fv.shrink(forest, X, y, method="net", max_flash=1100, random_state=seed) for seed in range(3))
        return np.mean([log_loss(y, net.predict_proba(X)) for net in nets])

    monkeypatch.setattr(selection, "MIN_ROWS", np.inf)  # trials would only add noise
    aware = loss()
    monkeypatch.setattr(net_student, "UNROUNDED", 0.999)
    assert aware < loss() - 0.01


def test_a_price_on_new_thresholds_buys_more_splits(shrink, monkeypatch):
    priced = shrink(method="refit", max_bytes=1200, max_nodes=4000)
    monkeypatch.setattr(tree_student, "THRESHOLD_PRICE", 0)
    assert priced.n_nodes_ > 1.05 * shrink(method="refit", max_bytes=1200, max_nodes=4000).n_nodes_


def test_whole_members_stay_a_candidate(rng):
    X = rng.normal(size=(6000, 30))
    y = (X.sum(axis=1) + rng.normal(size=6000) > 0).astype(int)
    members = [("linear", LogisticRegression()), ("bayes", GaussianNB()), ("tree", DecisionTreeClassifier())]
    voting = VotingClassifier(members, voting="soft").fit(X[:2000], y[:2000])
    assert fv.shrink(voting, X[2000:2100], y[2000:2100], max_bytes=10**7).report_.method == "all"
    # Thirty rows are too few for a student, but enough to pick the linear member.
    searched = fv.shrink(voting, X[2000:2030], y[2000:2030], validation=(X[3000:], y[3000:]))
    assert (searched.report_.method, searched.n_members_) == ("brier", 1)


def test_many_columns_that_say_a_little_each_are_all_read(rng):
    y = rng.integers(2, size=3000)
    X = rng.normal(size=(3000, 200)) + 0.25 * y[:, None]
    train, fresh = halves(X, y, 1000)
    teacher = GaussianNB().fit(*train)
    assert fv.shrink(teacher, *train, max_bytes=1000).score(*fresh) > teacher.score(*fresh) - 0.03


def test_the_sizes_tried_only_grow_when_whole_trees_follow_the_students(rng, monkeypatch):
    monkeypatch.setattr(fidelity.Comparison, "failure", lambda self, rows: "accuracy")
    monkeypatch.setattr(students, "DOUBLINGS", 0)
    X = rng.integers(2, size=(1700, 14))  # such trees take few bytes a node
    train, fresh = halves(X, X @ rng.normal(size=14) > 0)
    curve = fv.shrink(forest_of(*train), *train, validation=fresh).report_.curve
    sizes = [point.bytes for point in curve]
    assert curve[-1].method == "first"
    assert sizes == sorted(sizes)


def test_the_search_goes_on_with_students_when_no_member_fits(rng):
    X = rng.normal(size=(900, 4))
    members = [(str(k), KNeighborsClassifier(k)) for k in (3, 9)]
    voting = VotingClassifier(members, voting="soft").fit(X[:300], X[:300, 0] > 0)
    assert fv.shrink(voting, X[300:600], max_bytes=1500, validation=X[600:], max_drop=0.2).n_bytes_ <= 1500


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_row_for_each_class_leaves_none_for_trials(rng):
    X = rng.normal(size=(70, 3))
    y = np.arange(70)
    assert fv.shrink(KNeighborsClassifier(1).fit(X, y), X, y, max_flash=5000).score(X, y) > 0.5


@pytest.mark.parametrize("n_rows", [50, 1000])
def test_a_linear_teacher_is_not_bent(n_rows, rng):
    X = rng.normal(size=(5000, n_rows // 25 + 4))
    train, fresh = halves(X, X @ rng.normal(size=X.shape[1]) > 0, n_rows)
    teacher = LogisticRegression().fit(*train)
    assert fv.shrink(teacher, train[0]).score(fresh[0], teacher.predict(fresh[0])) > 0.96


def test_by_default_a_student_has_room_for_rows_that_recur(rng):
    X = rng.normal(size=(1500, 8))
    y = rng.integers(4, size=1500)
    drawn = rng.integers(1500, size=3000)
    train, fresh = halves(X[drawn], y[drawn], 2000)
    forest = RandomForestClassifier(60, random_state=0).fit(*train)
    assert fv.shrink(forest, *train).score(*fresh) > forest.score(*fresh) - 0.02


def test_the_headline_says_when_no_size_passed(shrink, split):
    search = partial(shrink, validation=(split.X_new, split.y_new))
    assert "No size passed" in search(max_nodes=3, max_drop=0).report_.headline
    assert "No size passed" not in search(max_nodes=300, max_drop=0.3).report_.headline
