"""Methods across data sets."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import LocalCluster
from numpy.testing import assert_allclose
from scipy.stats import friedmanchisquare, wilcoxon
from sklearn.datasets import make_classification

import fewvote as fv
from fewvote.plot.ranks import _runs_alike
from tests.helpers.commands import run

pytestmark = pytest.mark.usefixtures("empty_folder")
QUICK = "--target label --classifier logistic,tree --rule mean --folds 2 --repeats 1"


@pytest.mark.parametrize("n_sets", [8, 20, 60])
@pytest.mark.parametrize("digits", [0, 8], ids=["ties", "none"])
def test_the_statistics_match_plain_loops_over_scipy(n_sets, digits, rng):
    frame = pd.DataFrame((3 * rng.normal(size=(n_sets, 4)) + [0, 1, 2, 6]).round(digits), columns=list("abcd"))
    report = fv.rank_methods(frame)
    assert report.mean_ranks == pytest.approx(frame.rank(axis=1, ascending=False).mean().to_dict())
    assert_allclose([report.friedman.statistic, report.friedman.pvalue], friedmanchisquare(*frame.to_numpy().T))
    pvalues = {pair: wilcoxon(frame[pair[0]], frame[pair[1]]).pvalue for pair in combinations(report.methods, 2)}
    corrected = 0
    for step, pair in enumerate(sorted(pvalues, key=pvalues.get)):
        corrected = min(1, max(corrected, (6 - step) * pvalues[pair]))
        first, second = map(report.methods.index, pair)
        assert report.pvalues[first, second] == pytest.approx(corrected)
        assert report.wins[first, second] == (frame[pair[0]] > frame[pair[1]]).sum()


@pytest.mark.parametrize("shape", [(15, 2), (30, 6)])
def test_equal_methods_are_seldom_said_to_differ(shape, rng):
    assert np.mean([fv.rank_methods(pd.DataFrame(rng.normal(size=shape))).differs.any() for _ in range(400)]) <= 0.05


def ladder(n_sets):
    return pd.DataFrame(np.arange(1, n_sets + 1)[:, None] * [3, 2, 1], columns=["good", "fair", "poor"])


def test_too_few_data_sets_are_said_so_and_the_number_named_suffices():
    assert "too few data sets" in fv.rank_methods(ladder(6)).headline
    assert "at least 7" in fv.rank_methods(ladder(6)).headline
    assert not fv.rank_methods(ladder(6)).differs.any()
    assert "clearly beats 2: 'fair', 'poor'" in fv.rank_methods(ladder(7)).headline
    assert fv.rank_methods(ladder(7), greater_is_better=False).methods[0] == "poor"


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_rounding_errors_are_ties(kind):
    report = fv.rank_methods(kind({"table": list("xyz"), "a": [0.1 + 0.2] * 3, "b": [0.3] * 3}))
    assert (report.data_sets, report.mean_ranks, report.friedman.pvalue) == (list("xyz"), {"a": 1.5, "b": 1.5}, 1)
    assert report.headline.startswith("a ties for first")


def test_bars_join_the_longest_runs_without_a_difference():
    gaps = np.abs(np.subtract.outer(*[np.array([1, 1.5, 2, 2.8, 5])] * 2))
    assert _runs_alike(gaps > 1) == [(0, 2), (2, 3)]
    assert "a bar joins methods" in fv.rank_methods(ladder(7)).to_html()


def test_names_stay_text_in_latex():
    text = fv.rank_methods({"a_1": {r"\input{x}": 1, "[b] & 5%": 0}, "$": {r"\input{x}": 1, "[b] & 5%": 2}}).to_latex()
    assert r"\textbackslash{}input\{x\} & $\mathbf{1.0000}$ & $1.0000$ & 1.50 \\" in text
    assert r"{[}b] \& 5\%" in text
    assert r"score & a\_1 & \$ & mean rank" in text


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ({"x": {"a": 1, "b": 2}, "y": {"a": 1}}, "'y' lacks the method 'b'"),
        (pd.DataFrame({"a": [1, 2], "b": [1, np.nan]}, index=["x", "y"]), "'b' on data set 'y' is nan"),
        (pd.DataFrame({"a": [1, 2], "b": [1, 2]}, index=["x", "x"]), "'x' has several rows"),
        ({"x": {"a": 1, "b": 2}}, "two data sets, but there is 'x'"),
        (pd.DataFrame({"a": [1, 2]}), "2 to 1,000 methods"),
        (np.eye(3), "not a ndarray"),
        (pd.DataFrame({"id": [31, 7], "a": [0.5, 0.6], "b": [0.7, 0.8]}), "'id' may number the data sets"),
        (pd.DataFrame({"row": [0, 1], "a": [50, 60], "b": [70, 80]}), "'row' may number the data sets"),
    ],
)
def test_bad_scores_are_named(scores, message):
    with pytest.raises(fv.InputError, match=message):
        fv.rank_methods(scores)


def test_results_of_the_other_jobs_are_ranked_if_their_scores_are_alike(forest, split):
    studies = {
        scoring: fv.study(["logistic", "tree"], split.X, split.y, scoring=scoring, rules="mean", n_repeats=1)
        for scoring in ("accuracy", "f1_macro")
    }
    with pytest.raises(fv.InputError, match="scored by accuracy, but 'f1_macro' by f1_macro"):
        fv.rank_methods(studies)
    compared = {
        seed: fv.compare_pruners(
            forest, split.X_new, split.y_new, methods=["reduced_error"], sizes=[4], random_state=seed
        )
        for seed in range(2)
    }
    report = fv.rank_methods(compared)
    assert report.scores[1, report.methods.index("random choice")] == compared[1].random[0]


@pytest.fixture
def tables():
    for seed, name in enumerate("abc"):
        X, y = make_classification(80, 4, random_state=seed)
        pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(f"{name}.csv", index=False)


def test_the_command_ranks_several_tables_and_saves_every_figure(tables):
    result = run(f"study a.csv b.csv c.csv {QUICK} --json --csv means.csv --latex means.tex --fold-csv folds.csv")
    assert json.loads(result.stdout)["data_sets"] == ["a", "b", "c"]
    assert "table 3 of 3" in result.stderr
    alone = json.loads(run(f"study b.csv {QUICK} --json --latex one.tex").stdout)["members"][1]
    means = pd.read_csv("means.csv").query("data_set == 'b' and method == 'tree'")
    folds = pd.read_csv("folds.csv").query("data_set == 'b' and members == 'tree'").accuracy
    expected = [alone["mean"]["accuracy"], alone["variance"]["accuracy"]]
    assert_allclose([means["mean"].item(), means.variance.item()], expected)
    assert_allclose([folds.mean(), folds.var()], expected)
    assert all(f"{expected[0]:.4f}" in Path(name).read_text() for name in ("means.tex", "one.tex"))


def test_a_table_that_fails_is_named_and_the_others_are_kept(tables):
    Path("bad.csv").write_text("x,y\n1,2\n3,4\n")
    result = run(f"study a.csv bad.csv c.csv {QUICK} --csv means.csv", exit_code=2)
    assert "Table 'bad' failed" in result.stderr
    assert set(pd.read_csv("means.csv").data_set) == {"a", "c"}
    assert "given twice" in run(f"study a.csv ./a.csv {QUICK}", exit_code=2).stderr


def test_a_cluster_gives_the_same_ranking(tables):
    command = f"study a.csv b.csv {QUICK} --json"
    with LocalCluster(n_workers=2, processes=False, dashboard_address=None) as cluster:
        remote = run(f"{command} --scheduler {cluster.scheduler_address}").stdout
    assert remote == run(command).stdout


def test_a_headline_says_why_it_differs_from_its_table():
    report = json.loads(run("study --example wine --classifier logistic,naive_bayes,knn --rule mean --json").stdout)
    best = max(member["mean"]["accuracy"] for member in report["members"])
    assert best > report["verdict"]["best_member"]
    assert "cross-fitted" in report["headline"]
    assert f"The table's {best:.4f}" in report["headline"]


def test_a_few_rows_never_give_an_interval_of_no_width():
    y = np.arange(24) % 2
    report = fv.study(
        ["logistic", "tree"], y[:, None] + np.linspace(0, 0.1, 24)[:, None] ** 2, y, n_folds=2, time="none"
    ).report_
    assert report.verdict.interval[0] < 0.9
