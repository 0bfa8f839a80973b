"""What a size must keep beyond its score, and what the report says of where it differs."""

import json

import numpy as np
import pandas as pd
import pytest

import fewvote as fv
from fewvote.measures.scoring import Scorer


def shoppers(n_rows, seed):
    """The few on the island follow a rule of their own."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 4)), columns=list("abcd"))
    X["region"] = random.choice(["main", "island"], n_rows, p=[0.96, 0.04])
    return X, rule(X)


def rule(X):
    return np.where(X.region == "island", X.b * X.c > 0, X.a > 0) * 1


def accuracy_on_island(small):
    X, y = shoppers(20_000, 2)
    return np.mean((small.predict(X) == y)[X.region == "island"])


def test_each_segment_keeps_the_limit():
    options = {"validation": shoppers(4000, 1), "max_drop": 0.05}
    assert accuracy_on_island(fv.shrink(rule, *shoppers(4000, 0), segments=["region"], **options)) > 0.88


@pytest.fixture(scope="module")
def one_split():
    return fv.shrink(rule, *shoppers(4000, 0), validation=shoppers(4000, 1), max_nodes=3)


def test_a_slice_that_is_clearly_worse_reaches_the_headline(one_split):
    X, y = shoppers(4000, 1)
    is_right = one_split.predict(X) == y
    differences = one_split.report_.differences
    worst = differences.slices[0]
    assert (worst.column, worst.is_clearly_worse, worst.before) == ("region", True, 1)
    assert worst.n_rows == (X.region == "island").sum()
    assert worst.after == pytest.approx(is_right[X.region == "island"].mean())
    assert differences.agreement == pytest.approx(is_right.mean())
    assert not is_right[differences.largest.row]
    assert "island" in one_split.report_.headline


def test_the_differences_are_written_and_drawn(one_split):
    assert json.loads(json.dumps(one_split.report_.to_dict()))["differences"]["slices"][0]["column"] == "region"
    labels = [label.get_text() for label in fv.plot.differences(one_split.report_).get_yticklabels()]
    assert any("island" in label for label in labels)


def test_no_slice_is_called_worse_by_chance(rng):
    X = rng.normal(size=(3000, 30))
    y = (X.sum(axis=1) + rng.normal(0, 3, 3000) > 0) * 1
    small = fv.shrink(lambda rows: (rows.sum(axis=1) > 0) * 1, X[:2000], validation=(X[2000:], y[2000:]))
    assert not any(one.is_clearly_worse for one in small.report_.differences.slices)


@pytest.mark.parametrize("n_groups", [1, 2])
def test_a_few_groups_that_agree_never_narrow_an_interval(n_groups):
    scorer = Scorer.of("accuracy", np.arange(2))
    proba, y = np.tile([1.0, 0], (400, 1)), np.arange(400) % 5 // 4
    assert np.ptp(scorer.interval(proba, y, groups=np.arange(400) * n_groups // 400)) > 0.95 * np.ptp(
        scorer.interval(proba, y)
    )


def test_rows_that_err_together_widen_the_interval_which_stays_in_range(rng):
    X = rng.normal(size=(1600, 2))
    subjects = np.arange(800) // 100
    y = ((X[800:, 0] > 0) ^ ((subjects == 0) & (X[800:, 1] > -0.5))) * 1
    options = {"validation": (X[800:], y), "max_nodes": 3}
    plain, grouped = (
        fv.shrink(lambda rows: (rows[:, 0] > 0) * 1, X[:800], validation_groups=groups, **options).report_.after.quality
        for groups in (None, subjects)
    )
    assert np.ptp(grouped.accuracy_interval) > 3 * np.ptp(plain.accuracy_interval)
    assert grouped.accuracy_interval[1] <= 1
