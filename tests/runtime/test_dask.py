"""Dask collections give the results of arrays in memory, and the work happens on the workers."""

import json
import os
import socket

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from dask.sizeof import sizeof
from distributed import Client, LocalCluster, get_task_stream, wait
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from fewvote.ensemble.pruning.greedy_metrics import GreedyMetric
from fewvote.ensemble.pruning.methods import methods
from fewvote.ensemble.pruning.rank_metrics import RankMetric, individual_neg_auc
from fewvote.rules.base import RULES
from tests.helpers.commands import run
from tests.helpers.scale_checks import (
    MASK,
    PROBA,
    WEIGHTS,
    Y,
    assert_same_measures,
    assert_same_members,
    assert_same_probabilities,
)

CASES = {
    "uneven chunks": (da.from_array(PROBA, (7, (1, 0, 139, 100), 3)), None, None),
    "Dask mask": (da.from_array(PROBA, (7, 130, 3)), da.from_array(MASK, (4, 100)), WEIGHTS),
}
MEMBERS = [GaussianNB(), DecisionTreeClassifier(max_depth=3, random_state=0)]


def comparison(proba, mask, weights):
    plain = fv.DecisionProfile(PROBA, mask=None if mask is None else MASK)
    return fv.DecisionProfile(proba, mask=mask, block_rows=90), plain, weights


def frame(X):
    return pd.DataFrame(X).add_prefix("x")


def never(block):
    raise AssertionError("computed too early")


@pytest.fixture(params=CASES)
def case(request):
    return comparison(*CASES[request.param])


class TestInOneProcess:
    @pytest.fixture(autouse=True)
    def synchronous(self):
        with dask.config.set(scheduler="synchronous"):
            yield

    @pytest.mark.parametrize("method", methods())
    def test_pruners_keep_the_same_members(self, method, case):
        assert_same_members(method, *case)

    @pytest.mark.parametrize("name", RULES)
    def test_rules_give_the_same_probabilities(self, name, case):
        assert_same_probabilities(name, *case)

    def test_measures_are_the_same(self, case):
        assert_same_measures(*case)

    @pytest.mark.parametrize(
        "proba",
        [da.from_array(PROBA, (3, 100, 2)), da.from_array(PROBA, (7, 12, 3)), list(da.from_array(PROBA, (1, 100, 3)))],
        ids=["every axis", "many chunks", "an array a member"],
    )
    @pytest.mark.parametrize("method", ["individual_neg_auc", "brier"])
    def test_any_chunking_with_a_numpy_mask(self, proba, method):
        large, plain, _ = comparison(proba, MASK, None)
        assert large.source.is_remote
        assert_same_members(method, large, plain, None)

    def test_chunks_of_unknown_length(self):
        proba = da.from_array(PROBA, (7, 100, 3))
        kept = MASK[0]
        filtered = proba[:, da.from_array(kept, 100)]
        assert_allclose(RULES["mean"]().predict_proba(filtered).compute(), PROBA[:, kept].mean(axis=0))

    def test_auc_is_exact_with_ties_across_chunks(self):
        scores = np.tile(PROBA[:, :, 0].round(1), (3, 1))
        y = Y == 0
        proba = da.from_array(np.stack([1 - scores, scores], axis=2), (21, 70, 2))
        assert_allclose(-individual_neg_auc.scores(proba, y), [roc_auc_score(y, own) for own in scores], rtol=1e-12)

    def test_classes_in_another_order(self):
        profile = fv.DecisionProfile(da.from_array(PROBA, (7, 100, 3)), classes=["c", "b", "a"])
        proba = RULES["mean"]().predict_proba(profile.with_classes(np.array(["a", "b", "c"])))
        assert_allclose(proba.compute(), PROBA.mean(axis=0)[:, ::-1])

    def test_a_mask_of_other_numbers_is_refused(self):
        profile = fv.DecisionProfile(da.from_array(PROBA), mask=da.from_array(MASK * 0.5))
        with pytest.raises(ValueError, match="only True and False"):
            fv.measures.diversity(profile, Y)

    @pytest.mark.parametrize("use", [fv.DecisionProfile.check, lambda profile: individual_neg_auc.scores(profile, Y)])
    def test_nan_in_a_late_chunk_names_its_row(self, use):
        proba = PROBA.copy()
        proba[5, 231, 1] = np.nan
        with pytest.raises(ValueError, match="Member 5 on row 231 has a NaN"):
            use(fv.DecisionProfile(da.from_array(proba, (7, 100, 3)), block_rows=16))

    def test_stacking_learns_from_a_seeded_sample(self, case, monkeypatch):
        monkeypatch.setattr("fewvote.profile.labelled.MAX_CELLS_IN_MEMORY", 100 * 7 * 3)
        with pytest.warns(UserWarning, match="seeded sample of 100 of the 240"):
            assert_same_probabilities("stacking", *case)

    def test_the_whole_of_a_huge_profile_is_refused_with_its_size(self):
        profile = fv.DecisionProfile(da.zeros((1000, 10**7, 10), chunks=(-1, 10**6, -1)).map_blocks(never, dtype=float))
        with pytest.raises(ValueError, match=r"up to 800\.0 GB"):
            _ = profile.proba

    def test_predictions_stay_lazy(self, split, forest):
        X = da.from_array(split.X_new, (150, 8)).map_blocks(never, meta=np.empty((0, 0)))
        fused = fv.FusionClassifier(MEMBERS).fit(split.X, split.y)
        pruned = fv.RankPruningClassifier().prune(split.X, split.y, forest)
        for model in (fused, pruned):
            assert model.predict(X).chunks == ((150, 150, 100),)
            assert model.predict_proba(X).chunks == ((150, 150, 100), (3,))

    @pytest.mark.parametrize("kind", ["array", "frame"])
    @pytest.mark.parametrize("rows", ["train", "held_out"])
    @pytest.mark.parametrize("method", ["individual_neg_auc", "reduced_error"])
    def test_models_read_a_dask_x(self, kind, rows, method, split):
        table = frame if kind == "frame" else np.asarray
        labels = np.array(["low", "mid", "top"])
        forest = RandomForestClassifier(8, random_state=0).fit(table(split.X), labels[split.y])
        X, y = (table(split.X), labels[split.y]) if rows == "train" else (table(split.X_new), labels[split.y_new])
        lazy = dd.from_pandas(X, 3) if kind == "frame" else da.from_array(X, (150, 5))
        ours, expected = (fv.create_pruner(method, n_estimators=3).prune(data, y, forest) for data in (lazy, X))
        assert ours.rows_ == rows
        assert_array_equal(ours.indices_, expected.indices_)
        assert_allclose(ours.predict_proba(lazy).compute(), expected.predict_proba(X))
        assert_array_equal(ours.predict(lazy).compute(), expected.predict(X))

    def test_columns_of_a_dask_frame_are_checked(self, split):
        fused = fv.FusionClassifier(MEMBERS).fit(dd.from_pandas(frame(split.X), 2), dd.from_array(split.y))
        with pytest.raises(ValueError, match="feature names"):
            fused.predict(dd.from_pandas(frame(split.X).add_prefix("other"), 2))

    def test_fitting_takes_a_seeded_sample(self, split, monkeypatch):
        monkeypatch.setattr("fewvote.ensemble.pool.lazy.MAX_SAMPLED_CELLS", 100 * 8)
        with pytest.warns(UserWarning, match="seeded sample of 100 of the 400"):
            fused = fv.FusionClassifier(MEMBERS).fit(da.from_array(split.X, (150, 8)), split.y)
        assert fused.estimators_[0].class_count_.sum() == 100


def loopback_cluster(n_workers):
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=quiet
    )


@pytest.fixture(scope="module")
def client():
    with loopback_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


class TestOnACluster:
    @pytest.fixture(autouse=True)
    def current(self, client):
        with client.as_current(), dask.config.set(scheduler=client):
            yield

    @pytest.mark.parametrize("method", [*RankMetric.known, *GreedyMetric.known, "combined", "cluster_accuracy"])
    def test_only_sums_come_back(self, method, client, monkeypatch):
        received = []
        gather = client.gather

        def spy(*arguments, **options):
            results = gather(*arguments, **options)
            received.append(sizeof(results))
            return results

        monkeypatch.setattr(client, "gather", spy)
        proba = np.tile(PROBA, (1, 20, 1))
        y = np.tile(Y, 20)
        pruner = fv.create_pruner(method, n_estimators=2, random_state=0)
        ours = pruner.prune_(da.from_array(proba, (7, 2400, 3)), y)[0]
        assert_array_equal(ours, pruner.prune_(proba, y)[0])
        assert 0 < max(received) < len(y)  # less than a byte a row

    def test_members_are_fitted_on_the_workers(self, split, client, tmp_path):
        class Witness(GaussianNB):
            def fit(self, X, y):
                (tmp_path / str(os.getpid())).touch()
                return super().fit(X, y)

        members = [Witness(), MEMBERS[1]]
        workers = set(client.run(os.getpid).values())
        for job in (
            lambda: fv.FusionClassifier(members, "stacking", cv=2).fit(split.X, split.y).predict_proba(split.X_new),
            lambda: fv.study(members, split.X, split.y, rules=["mean"], n_folds=2, n_repeats=1).profiles_[0].proba,
        ):
            expected = job()
            (tmp_path / str(os.getpid())).unlink()
            with joblib.parallel_config("dask"):
                assert_allclose(job(), expected)
            fitted_by = {int(path.name) for path in tmp_path.iterdir()}
            assert fitted_by
            assert fitted_by <= workers

    @pytest.mark.parametrize(
        ("command", "part"),
        [
            ("study --example iris --folds 2 --repeats 1 --rule mean --json", "members"),
            ("shrink --example iris --trees 4 --method individual_error --max-members 2 --out {}.fewvote", None),
        ],
        ids=["study", "shrink"],
    )
    def test_commands_take_a_scheduler(self, command, part, client, empty_folder):
        with get_task_stream(client) as stream:
            ours = run(f"{command.format('there')} --scheduler {client.scheduler.address}")
        assert stream.data
        expected = run(command.format("here"))
        if part:
            assert json.loads(ours.stdout)[part] == json.loads(expected.stdout)[part]
        else:
            X = np.random.default_rng(0).uniform(0, 7, (50, 4))
            assert_array_equal(*(fv.load(f"{name}.fewvote").predict_proba(X) for name in ("there", "here")))

    def test_a_worker_that_dies_in_mid_run_changes_nothing(self, client, tmp_path, monkeypatch):
        marker = tmp_path / "died"
        brier = GreedyMetric.known["brier"]
        score_all = brier.score_all

        def die_once(block, y, weights):
            if not marker.exists() and len(y) == 40:
                marker.touch()
                os._exit(1)
            return 0

        def lose_a_worker(selection):
            if len(selection.chosen) == 2:  # by now the workers hold running sums as well as the profile
                selection.data.sum(die_once)
            return score_all(selection)

        expected = fv.create_pruner("brier", n_estimators=4)
        ours = fv.create_pruner("brier", n_estimators=4)
        kept = expected.prune_(PROBA, Y)[0]
        wait(proba := da.from_array(PROBA, (7, 50, 3)).map_blocks(np.copy).persist())
        monkeypatch.setattr(brier, "score_all", lose_a_worker)
        assert_array_equal(ours.prune_(proba, Y)[0], kept)
        assert_allclose(ours.scores_, expected.scores_, rtol=1e-12)
        assert marker.exists()


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("fewvote.runtime.distributed.CONNECT_SECONDS", 0.2)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        result = run(f"study --example iris --scheduler {address}", exit_code=2)
    assert f"No Dask scheduler answers at {address}" in " ".join(result.stderr.split())


def test_a_scheduler_with_no_workers_is_refused(monkeypatch):
    monkeypatch.setattr("fewvote.runtime.distributed.CONNECT_SECONDS", 1)
    with loopback_cluster(0) as cluster:
        command = f"study --example iris --scheduler {cluster.scheduler_address}"
        result = run(command, exit_code=2)
    assert "has no workers" in result.stderr


@pytest.mark.parametrize("narrow", [lambda rows: rows.drop(columns=["id"]), lambda rows: rows[["x0", "x1"]]])
def test_parquet_files_with_columns_left_out_get_a_prediction_for_every_row(narrow, tmp_path):
    rows = frame(np.random.default_rng(0).normal(size=(800, 6))).assign(id=np.arange(800))
    for start in range(0, 800, 100):
        rows[start : start + 100].to_parquet(tmp_path / f"part{start:03}.parquet")
    model = fv.FusionClassifier([GaussianNB().fit(narrow(rows), rows["x0"] > 0)])
    assert_array_equal(np.asarray(model.predict(narrow(dd.read_parquet(tmp_path)))), model.predict(narrow(rows)))
