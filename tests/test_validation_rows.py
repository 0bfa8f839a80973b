"""Validation rows are refused if the model trained on them, and are called unseen only if that could be checked."""

import numpy as np
import pytest
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from fewvote.jobs.shrinking.original import Original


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
    groups = ["b", "a", None, None] * 100
    codes = validate(forest, *split, None, groups).groups
    assert codes[:8].tolist() == [1, 0, 2, 3, 1, 0, 4, 5]
    assert validate(forest, *split).groups is None
    with pytest.raises(ValueError, match=r"groups.*400.*399"):
        validate(forest, *split, None, np.arange(399))
