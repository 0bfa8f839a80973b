"""Validation rows are refused if the model trained on them, and are called unseen only if that could be checked."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import fewvote as fv
from fewvote.shrinking.search.original import Original


def validate(model, X, y, *validation):
    return Original(model, X, y, None, "auto", None).validation_rows(validation, known_new=False)


def test_new_rows_of_a_forest_are_unseen(forest, split):
    assert validate(forest, split.X_new[:200], split.y_new[:200], split.X_new[200:], split.y_new[200:]).unseen


def test_rows_of_members_that_keep_no_trace_are_not_called_unseen(split):
    members = [LogisticRegression().fit(split.X, split.y), GaussianNB().fit(split.X, split.y)]
    assert not validate(members, split.X_new, split.y_new, split.X, split.y).unseen


def test_rows_outside_a_proved_training_set_are_unseen(split):
    model = BaggingClassifier(GaussianNB(), 4, random_state=0).fit(split.X, split.y)
    assert validate(model, *split).unseen
    assert not validate(model, split.X_new[:200], split.y_new[:200], split.X[:200], split.y[:200]).unseen


def test_groups_become_codes(forest, split):
    groups = ["b", "a", "c", "a"] * 100
    codes = validate(forest, *split, None, groups).groups
    assert codes[:8].tolist() == [1, 0, 2, 0, 1, 0, 2, 0]
    assert validate(forest, *split).groups is None
    with pytest.raises(ValueError, match=r"groups.*400.*399"):
        validate(forest, *split, None, np.arange(399))
    with pytest.raises(ValueError, match="no gaps, but 200 have none"):
        validate(forest, *split, None, ["b", "a", None, None] * 100)


@pytest.mark.parametrize(
    "member",
    [LogisticRegression(), XGBClassifier(n_estimators=3), LGBMClassifier(n_estimators=3, verbose=-1)],
    ids=["linear", "xgboost", "lightgbm"],
)
def test_rows_of_x_are_refused_whatever_the_members(member, split):
    members = [clone(member).fit(split.X, split.y)] * 2
    with pytest.raises(ValueError, match="cannot measure"):
        validate(members, split.X, split.y, split.X[:100], split.y[:100])
    assert not validate(members, split.X_new, split.y_new, split.X, split.y).unseen


def test_rows_are_not_called_unseen_where_a_repeat_of_x_would_not_show(split):
    X = np.repeat(split.X, 2, axis=0)
    y = np.repeat(split.y, 2)
    model = BaggingClassifier(GaussianNB(), 4, random_state=0).fit(X, y)
    assert not validate(model, X, y, split.X, split.y).unseen
    assert validate(model, X, y, split.X_new, split.y_new).unseen


def test_short_titles_that_a_vocabulary_makes_alike_are_new():
    random = np.random.default_rng(0)
    odds = np.arange(1, 20_001) ** -1.1
    words = random.choice(len(odds), (1200, 2), p=odds / odds.sum())
    titles = [f"w{first} w{second}" for first, second in words]
    y = random.integers(2, size=1200)
    model = make_pipeline(TfidfVectorizer(), RandomForestClassifier(8, random_state=0)).fit(titles[:900], y[:900])
    assert validate(model, titles[:900], y[:900], titles[900:], y[900:]).unseen
    with pytest.raises(ValueError, match="cannot measure"):
        validate(model, titles[:900], y[:900], titles[:300], y[:300])


def test_titles_of_new_words_on_which_no_tree_errs_are_new():
    random = np.random.default_rng(0)
    y = random.integers(2, size=800)
    titles = [f"first{i} second{i} topic{label}x{random.integers(5)}" for i, label in enumerate(y)]
    model = make_pipeline(TfidfVectorizer(), RandomForestClassifier(16, random_state=0)).fit(titles[:600], y[:600])
    assert validate(model, titles[:600], y[:600], titles[600:], y[600:]).unseen


def test_a_comparison_says_held_out_only_of_rows_that_it_could_check(forest, split):
    def compare(model, X, y, **arguments):
        return fv.compare_pruners(model, X, y, methods=["brier"], sizes=[1], **arguments)

    members = [LogisticRegression().fit(split.X, split.y), GaussianNB().fit(split.X, split.y)]
    for report in (compare(members, split.X, split.y), compare(members, *split[2:], validation=split[:2])):
        assert "held-out" not in report.headline
        assert "could not be tested" in report.notes[-1]
    assert "held-out" in compare(forest, split.X_new, split.y_new).headline
    assert "held-out" in compare(forest, split.X, split.y, validation=split[2:]).headline
