"""Files larger than memory give the results of arrays in memory."""

import signal
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import fewvote as fv
from fewvote.ensemble.pool.lazy import sampled
from fewvote.ensemble.pool.pool import Pool
from fewvote.ensemble.pruning.methods import methods
from fewvote.ensemble.pruning.rank_metrics import individual_neg_auc
from fewvote.rules.base import RULES
from fewvote.runtime.threads import thread_map, use_threads
from tests.helpers.scale_checks import (
    MASK,
    PROBA,
    WEIGHTS,
    Y,
    assert_same_measures,
    assert_same_members,
    assert_same_probabilities,
)


def mapped(path, array):
    np.save(path, array)
    return np.load(path, mmap_mode="r")


@pytest.fixture(scope="module", params=["one file", "a file a member", "float16"])
def case(request, tmp_path_factory):
    """A profile on disk, the same in memory, and row weights."""
    folder = tmp_path_factory.mktemp("profile")
    if request.param == "one file":
        return fv.DecisionProfile(mapped(folder / "all.npy", PROBA), block_rows=239), fv.DecisionProfile(PROBA), None
    if request.param == "float16":
        on_disk = mapped(folder / "all.npy", PROBA.astype(np.float16))
        return fv.DecisionProfile(on_disk, block_rows=100), fv.DecisionProfile(np.array(on_disk, np.float32)), WEIGHTS
    files = [mapped(folder / f"{i}.npy", member) for i, member in enumerate(PROBA)]
    return fv.DecisionProfile(files, mask=MASK, block_rows=37), fv.DecisionProfile(PROBA, mask=MASK), WEIGHTS


@pytest.mark.parametrize("method", methods())
def test_pruners_keep_the_same_members(method, case, monkeypatch):
    monkeypatch.setattr("fewvote.profile.labelled.MAX_CACHED_CELLS", 0)
    assert_same_members(method, *case)


@pytest.mark.parametrize("name", RULES)
def test_rules_give_the_same_probabilities(name, case):
    assert_same_probabilities(name, *case)


def test_measures_are_the_same(case):
    assert_same_measures(*case)


def test_a_block_may_be_one_row(tmp_path):
    profile = fv.DecisionProfile(mapped(tmp_path / "all.npy", PROBA), mask=MASK, block_rows=1)
    assert_same_members("reduced_error", profile, fv.DecisionProfile(PROBA, mask=MASK), None)


def test_auc_is_exact_with_ties_across_blocks(tmp_path):
    scores = PROBA[:, :, 0].round(1)
    y = Y == 0
    profile = fv.DecisionProfile(mapped(tmp_path / "all.npy", np.stack([1 - scores, scores], axis=2)), block_rows=16)
    expected = [roc_auc_score(y, own, sample_weight=WEIGHTS) for own in scores]
    assert_allclose(-individual_neg_auc.scores(profile, y, WEIGHTS), expected, rtol=1e-12)


@pytest.mark.parametrize("method", ["individual_contribution", "individual_neg_auc", "reduced_error", "combined"])
def test_a_file_is_never_copied_whole(method, tmp_path, monkeypatch):
    monkeypatch.setattr("fewvote.profile.labelled.MAX_CACHED_CELLS", 0)
    on_disk = mapped(tmp_path / "all.npy", np.tile(PROBA.astype(np.float16), (16, 32, 1)))
    profile = fv.DecisionProfile(on_disk, block_rows=256)
    y = np.tile(Y, 32)
    pruner = fv.create_pruner(method, n_estimators=2, n_jobs=1)
    pruner.prune_(profile, y)  # loads the kernels
    tracemalloc.start()
    pruner.prune_(profile, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < on_disk.nbytes


@pytest.mark.parametrize("method", ["individual_error", "individual_neg_auc", "brier"])
def test_nan_in_a_late_block_names_its_row(method, tmp_path):
    proba = PROBA.copy()
    proba[5, 231, 1] = np.nan
    profile = fv.DecisionProfile(mapped(tmp_path / "all.npy", proba), block_rows=50)
    with pytest.raises(ValueError, match="Member 5 on row 231 has a NaN"):
        fv.create_pruner(method).prune_(profile, Y)


@pytest.mark.parametrize("name", ["stacking", "log_pool"])
def test_rules_that_need_memory_learn_from_a_seeded_sample(name, case, monkeypatch):
    monkeypatch.setattr("fewvote.profile.labelled.MAX_CELLS_IN_MEMORY", 100 * 7 * 3)
    with pytest.warns(UserWarning, match="seeded sample of 100 of the 240"):
        assert_same_probabilities(name, *case)


def test_a_metric_that_needs_the_whole_profile_is_refused_with_its_size(tmp_path):
    member = mapped(tmp_path / "one.npy", np.full((100_000, 10), 0.1, np.float16))
    pruner = fv.RankPruningClassifier(metric=lambda i, proba, target: 0)
    with pytest.raises(ValueError, match=r"up to 16\.0 GB; the limit is 8 GB"):
        pruner.prune_([member] * 2000, np.arange(100_000) % 10)


@pytest.mark.parametrize("method", ["individual_error", "individual_neg_auc", "reduced_error"])
@pytest.mark.parametrize("rows", ["train", "held_out"])
def test_models_read_a_mapped_x(method, rows, split, forest, tmp_path, monkeypatch):
    monkeypatch.setattr("fewvote.ensemble.pool.lazy.MAX_EAGER_CELLS", 0)
    monkeypatch.setattr("fewvote.ensemble.pool.source.MAX_BLOCK_ROWS", 150)
    X, y = split[:2] if rows == "train" else split[2:]
    on_disk = mapped(tmp_path / "X.npy", X)
    ours, expected = (fv.create_pruner(method, n_estimators=3).prune(data, y, forest) for data in (on_disk, X))
    assert ours.rows_ == rows
    assert_array_equal(ours.indices_, expected.indices_)
    assert_allclose(ours.predict_proba(on_disk), expected.predict_proba(X))


def test_auc_prepares_a_mapped_x_in_blocks(split, forest, tmp_path, monkeypatch):
    monkeypatch.setattr("fewvote.ensemble.pool.lazy.MAX_EAGER_CELLS", 0)
    monkeypatch.setattr("fewvote.ensemble.pool.source.MAX_BLOCK_ROWS", 150)
    lengths = set()
    monkeypatch.setattr(Pool, "transform", lambda self, X: lengths.add(len(X)) or X)
    profile = fv.DecisionProfile.from_models(forest, mapped(tmp_path / "X.npy", split.X_new))
    individual_neg_auc.scores(profile, split.y_new)
    assert max(lengths) == 150


def test_a_sample_keeps_rows_labels_and_weights_together(tmp_path, monkeypatch):
    monkeypatch.setattr("fewvote.ensemble.pool.lazy.MAX_EAGER_CELLS", 0)
    monkeypatch.setattr("fewvote.ensemble.pool.lazy.MAX_SAMPLED_CELLS", 60)
    rows = np.arange(100)
    with pytest.warns(UserWarning, match="seeded sample of 30 of the 100"):
        X, y, weights = sampled(mapped(tmp_path / "X.npy", np.c_[rows, rows]), rows, rows)
    assert len(set(y)) == 30
    assert_array_equal(X, np.c_[y, weights])


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs signals to threads")
def test_ctrl_c_does_not_wait_for_the_last_block():
    first_taken = threading.Event()
    release = threading.Event()
    finished = threading.Event()

    def work(is_last):
        if is_last:
            first_taken.wait()
            release.wait(0.1)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            release.wait(10)
            finished.set()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with use_threads(2), pytest.raises(KeyboardInterrupt):
        [first_taken.set() for _ in thread_map(work, [False, True])]
    signal.signal(signal.SIGINT, previous)
    assert not finished.is_set()
    release.set()
