"""Shrinking a forest by distillation into new, small trees."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewvote as fv
from fewvote.backends import fast
from fewvote.model.columns import Columns
from fewvote.shrinking.students import transfer_set
from fewvote.shrinking.students.transfer_set import make_transfer_set
from fewvote.shrinking.students.tree_student import _least_prices
from tests.helpers.exports import assert_exports_agree
from tests.shrinking.students.teachers import teacher_of


@pytest.fixture(scope="module")
def shrink(forest, split):
    return partial(fv.shrink, forest, split.X, split.y, method="refit")


@pytest.fixture(scope="module")
def small(shrink):
    return shrink(max_nodes=200)


def refitted(X, y, sample_weight=None, max_nodes=60, **settings):
    """A forest, and what it shrinks to."""
    forest = RandomForestClassifier(20, random_state=0, **settings).fit(X, y, sample_weight)
    return forest, fv.shrink(forest, X, y, method="refit", sample_weight=sample_weight, max_nodes=max_nodes)


def test_rare_class_in_a_far_tail_is_kept(rng):
    X = rng.permutation(3000)[:, None]
    y = X[:, 0] >= 2992
    small = refitted(X, y, max_nodes=24)[1]
    assert small.report_.method == "refit"
    assert_array_equal(small.predict(X), y)


def test_whole_trees_are_kept_where_bins_are_too_coarse(rng):
    codes = rng.integers(400, size=(4000, 1))
    labels = rng.integers(2, size=400)
    small = refitted(codes, labels[codes[:, 0]], max_nodes=900)[1]
    assert small.score(np.arange(400)[:, None], labels) > 0.98
    assert small.n_nodes_ <= 900
    assert small.report_.method == "first"


def test_default_beats_whole_trees_of_its_size(forest, split):
    small = fv.shrink(forest, split.X, split.y)
    assert small.report_.after.quality is None
    assert small.n_flash_ <= 1600
    assert small.score(split.X_new, split.y_new) > forest[0].score(split.X_new, split.y_new) + 0.05


@pytest.mark.parametrize(
    ("unit", "limit"), [("nodes", n) for n in (1, 2, 3, 20, 501)] + [("bytes", 800), ("bytes", 2500)]
)
def test_limits_are_met_and_used(shrink, unit, limit):
    assert 0.8 * limit - 1 <= getattr(shrink(**{f"max_{unit}": limit}), f"n_{unit}_") <= limit


@pytest.mark.parametrize("members", [1, 3])
def test_limits_hold_together(shrink, members):
    assert shrink(max_members=members).n_members_ == members
    small = shrink(max_members=members, max_nodes=300, max_bytes=900)
    assert small.n_members_ <= members
    assert small.n_nodes_ <= 300
    assert small.n_bytes_ <= 900


def test_error_names_the_least_bytes_and_they_suffice(shrink):
    with pytest.raises(ValueError, match="least possible") as error:
        shrink(max_bytes=50)
    least = int(str(error.value).split()[-2])
    assert shrink(max_bytes=least).n_bytes_ <= least


def test_limit_above_the_forest_keeps_it(shrink, forest, split):
    assert_allclose(shrink(max_nodes=10**9).predict_proba(split.X_new), forest.predict_proba(split.X_new))


def test_limit_that_holds_many_whole_trees_keeps_them(split):
    forest = RandomForestClassifier(80, max_depth=3, random_state=0).fit(split.X, split.y)
    small = fv.shrink(forest, split.X, split.y, max_members=70)
    assert_allclose(
        small.predict_proba(split.X), np.mean([tree.predict_proba(split.X) for tree in forest[:70]], axis=0)
    )


def test_max_drop_climbs_only_as_far_as_it_must(shrink, forest, split):
    loose, tight = (shrink(validation=(split.X_new, split.y_new), max_drop=drop) for drop in (0.2, 0.02))
    assert loose.n_bytes_ < tight.n_bytes_ < tight.report_.before.bytes
    assert tight.score(split.X_new, split.y_new) >= forest.score(split.X_new, split.y_new) - 0.04


def test_result_follows_the_seed_and_not_the_threads(shrink, monkeypatch):
    monkeypatch.setattr(transfer_set, "PART_CELLS", 4096)
    one, many, other = (
        shrink(max_nodes=60, **kw).to_bytes() for kw in ({"n_jobs": 1}, {"n_jobs": 3}, {"random_state": 1})
    )
    assert one == many != other


@pytest.mark.parametrize(
    ("model", "wrap"),
    [
        (ExtraTreesClassifier(20, random_state=0), np.asarray),
        (BaggingClassifier(n_estimators=20, max_features=0.7, bootstrap_features=True, random_state=0), np.asarray),
        (make_pipeline(StandardScaler(), RandomForestClassifier(20, random_state=0)), pd.DataFrame),
        (RandomForestClassifier(20, random_state=0), sparse.coo_matrix),
        (RandomForestClassifier(20, random_state=0), lambda X: np.c_[X, np.ones(len(X)), np.full(len(X), np.nan)]),
    ],
    ids=["extra trees", "column subsets", "pipeline", "sparse", "constant columns"],
)
def test_kinds_of_forest_and_rows(model, wrap, split):
    names = np.array(["c", "a", "b"])
    X = wrap(split.X)
    y = names[split.y]
    new = (wrap(split.X_new), names[split.y_new])
    small = fv.shrink(model.fit(X, y), X, y, max_nodes=200)
    assert small.report_.method == "refit"
    assert small.score(*new) > model.score(*new) - 0.05


def test_huge_values(rng):
    X = rng.uniform(0, 3.4e38, (300, 2))
    y = X[:, 0] > 3.2e38
    assert refitted(X, y, max_nodes=9)[1].score(X, y) == 1


def test_nan_that_carries_signal(rng):
    X = rng.normal(size=(300, 3))
    y = rng.integers(2, size=300)
    X[y == 1, 1] = np.nan
    small = refitted(X, y, max_nodes=5)[1]
    assert_array_equal(small.predict([[0, np.nan, 0], [0, 1e30, 0], [0, -1e30, 0]]), [1, 0, 0])


def test_category_codes_are_learned(rng):
    X = np.c_[rng.integers(12, size=600), rng.normal(size=600)].astype(np.float32)
    y = X[:, 0] % 2
    columns = Columns(2, ["kind", "noise"], {"kind": list("abcdefghijkl")})
    small = fv.shrink(RandomForestClassifier(20, random_state=0).fit(X, y), X, y, columns=columns, max_nodes=80)
    assert small.score(X, y) == 1


def test_sample_weights_decide_between_clashing_rows(rng):
    X = rng.normal(size=(400, 2))
    honest = np.arange(400) % 3 == 0
    for liars in (0, 0.01):
        small = refitted(X, (X[:, 0] > 0) == honest, np.where(honest, 1, liars), max_nodes=20)[1]
        assert small.score(X, X[:, 0] > 0) > 0.95


def test_class_weights_carry_over(rng):
    y = np.arange(1000) < 60
    X = rng.normal(size=(1000, 2)) + y[:, None]
    plain, tilted = (refitted(X, y, max_depth=3, class_weight=weight)[1] for weight in (None, "balanced"))
    assert tilted.predict(X[y]).mean() > plain.predict(X[y]).mean() + 0.3


def test_a_few_held_out_rows_with_a_class_absent(forest, split):
    some = np.flatnonzero(split.y_new < 2)[:40]
    small = fv.shrink(forest, split.X_new[some], split.y_new[some], max_nodes=100)
    assert_array_equal(small.classes_, forest.classes_)
    assert small.score(split.X_new[split.y_new < 2], split.y_new[split.y_new < 2]) > 0.6


@pytest.mark.parametrize("X", [[[0], [1]], [[0], [1], [2]], [[0], [0], [0], [0]]])
def test_tiny_data(X):
    small = refitted(X, np.arange(len(X)) % 2, max_nodes=3)[1]
    assert_allclose(small.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("options", [{"max_members": 3}, {"method": "refit"}, {"method": "net"}], ids=str)
def test_a_forests_monotonic_constraints_are_kept(options, split):
    y = split.y > 0
    forest = RandomForestClassifier(10, monotonic_cst=[1] + [0] * 7, random_state=0).fit(split.X, y)
    small = fv.shrink(forest, split.X, y, **options)
    step = np.eye(8)[0]
    assert (small.predict_proba(split.X + step)[:, 1] >= small.predict_proba(split.X)[:, 1] - 1e-12).all()


def test_saved_pickled_and_exported(small, split, tmp_path, monkeypatch):
    X = split.X_new.astype(np.float32)
    proba = small.predict_proba(split.X_new)
    small.save(tmp_path / "m.fewvote")
    assert (tmp_path / "m.fewvote").stat().st_size == small.n_bytes_
    assert_array_equal(fv.load(tmp_path / "m.fewvote").predict_proba(X), proba)
    assert_array_equal(pickle.loads(pickle.dumps(small)).predict_proba(X), proba)
    monkeypatch.chdir(tmp_path)
    assert_exports_agree(small)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_predicts_from_many_threads_and_after_a_fork(small, split, monkeypatch):
    monkeypatch.setattr(fast, "TASK_STEPS", 1)
    X = np.tile(split.X_new, (25, 1))
    proba = small.predict_proba(X)
    with ThreadPoolExecutor(4) as threads:
        assert_array_equal(list(threads.map(small.predict_proba, [X] * 8)), [proba] * 8)
    with multiprocessing.get_context("fork").Pool(1) as children:
        assert_array_equal(children.apply_async(small.predict_proba, [X]).get(60), proba)


def test_bad_input(forest, split):
    X = split.X
    y = split.y
    with pytest.raises(ValueError, match="max_nodes"):
        fv.shrink(forest, X, y, max_nodes=0)
    with pytest.raises(ValueError, match="output"):
        fv.shrink(RandomForestClassifier(2).fit(X, np.c_[y, y]), X, y)
    with pytest.raises(ValueError, match=r"features|columns"):
        fv.shrink(forest, X[:, 1:], y)


def test_where_no_gap_shows_the_way_gaps_go_with_their_stand_in(rng):
    X = rng.normal(size=(500, 1))
    X[:50] = np.nan
    transfer = make_transfer_set(
        teacher_of(lambda X: np.nan_to_num(np.tanh(X[:, 0]), nan=9), X), None, np.ones(500), rng
    )
    transfer.stand_ins[0] = 0
    to_right, to_left = _least_prices(transfer, learns_gaps=True)[: len(transfer.bins.edges[0])].T
    assert ((to_left < to_right) == (transfer.bins.edges[0] >= 0)).all()
