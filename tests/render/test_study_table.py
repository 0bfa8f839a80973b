"""A study's table of combinations by rules, on the page and as CSV."""

import csv
import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv

RANDOM = np.random.default_rng(0)
Y = np.arange(240) % 3
X = RANDOM.normal(size=(240, 3)) + np.eye(3)[Y]
GROUPS = np.arange(240) // 60
MODELS = {"=1+1": LogisticRegression(), '<b>"x",': GaussianNB(), "tree": DecisionTreeClassifier(max_depth=2)}
RULES = {"sum": np.sum, "min": np.min, "max": np.max}


@pytest.fixture(scope="module")
def report():
    rules = [*RULES, fv.rules.Mean([1, 2, 3])]
    return fv.study(MODELS, X, Y, rules=rules, groups=GROUPS, n_folds=4, n_repeats=1).report_


@pytest.fixture(scope="module")
def expected():
    """Accuracies on each fold, by a plain loop."""
    scores = {}
    for train, test in LeaveOneGroupOut().split(X, Y, GROUPS):
        proba = {name: model.fit(X[train], Y[train]).predict_proba(X[test]) for name, model in MODELS.items()}
        for size in (1, 2, 3):
            for members in combinations(MODELS, size):
                for rule, function in RULES.items() if size > 1 else [("alone", np.sum)]:
                    labels = function([proba[name] for name in members], axis=0).argmax(axis=1)
                    scores.setdefault((" + ".join(members), rule), []).append(np.mean(labels == Y[test]))
    return scores


def test_the_table_holds_what_a_plain_loop_gives(report, expected):
    table = pd.DataFrame(report.table()).query("score == 'accuracy'").set_index("members")
    for (members, rule), scores in expected.items():
        assert table.loc[members, f"{rule}_mean"] == pytest.approx(np.mean(scores))
        assert table.loc[members, f"{rule}_variance"] == pytest.approx(np.var(scores, ddof=1))
    assert table.filter(like="_mean").max(axis=1).is_monotonic_decreasing


def test_names_stay_text_in_the_csv(report, tmp_path):
    report.to_csv(tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(newline="") as file:
        rows = {row["members"]: row for row in csv.DictReader(file) if row["score"] == "neg_log_loss"}
    assert len(rows) == 7
    assert float(rows['\'=1+1 + <b>"x",']["sum_mean"]) < 0
    assert rows["'=1+1"]["sum_mean"] == ""


def test_the_page_shows_every_cell_and_marks_the_best(report, expected):
    page = report.to_html()
    assert "<b>" not in page
    assert page.count("4 combinations by 3 rules") == 3
    best_member = max(np.mean(expected[name, "alone"]) for name in MODELS)
    for members, cells in next(report.grids()).rows:
        means = [np.mean(expected[members, rule]) for rule in RULES]
        assert [cell.mean for cell in cells] == [f"{mean:.4f}" for mean in means]
        assert [cell.is_best for cell in cells] == [mean > max(means) - 1e-9 for mean in means]
        assert [cell.beats_baseline for cell in cells] == [mean > best_member + 1e-9 for mean in means]
    shown = [(cell.mean, cell.variance) for grid in report.grids() for _, cells in grid.rows for cell in cells]
    assert re.findall(r">(\S+) <small>(\S+)</small>", page) == shown
