"""Frames, dicts and lists of members' outputs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fewvote as fv
from fewvote.errors import InputError
from fewvote.profile.outputs import profile_of_outputs

RANDOM = np.random.default_rng(0)
CODES = RANDOM.integers(2, size=120)
WORDS = np.array(["ham", "spam"])
Y = WORDS[CODES]
P = {name: 1 / (1 + np.exp(1 - 2 * CODES + RANDOM.normal(size=120))) for name in "abc"}
TABLES = {name: np.column_stack([1 - p, p]) for name, p in P.items()}
PROBA = np.array(list(TABLES.values()))
VOTES = {name: (p > 0.5).astype(int) for name, p in P.items()}
FRAMES = {name: pd.DataFrame(table[:, ::-1], columns=["spam", "ham"]) for name, table in TABLES.items()}


@pytest.mark.parametrize(
    "outputs",
    [
        pd.DataFrame(P),
        pd.DataFrame(P).astype("Float64"),
        pl.DataFrame(P),
        pl.LazyFrame(P),
        pl.DataFrame(P).to_arrow(),
        P,
        TABLES,
        FRAMES,
        pd.concat(FRAMES, axis=1),
        {name: frame.add_prefix("proba_") for name, frame in FRAMES.items()},
        {"a": pd.Series(P["a"]), "b": pd.DataFrame(TABLES["b"]), "c": FRAMES["c"][["ham"]]},
        {"a": P["a"].tolist(), "b": P["b"][:, None], "c": pl.from_pandas(FRAMES["c"])},
        list(P.values()),
        list(TABLES.values()),
        list(FRAMES.values()),
        PROBA,
    ],
)
def test_every_form_of_probabilities_gives_one_profile(outputs):
    profile = profile_of_outputs(outputs, Y)
    np.testing.assert_allclose(profile.proba, PROBA)
    assert profile.classes.tolist() == ["ham", "spam"]
    assert profile.names == list("012" if isinstance(outputs, list | np.ndarray) else "abc")


@pytest.mark.parametrize("make", [pd.DataFrame, lambda data: pd.DataFrame(data).convert_dtypes(), pl.DataFrame, dict])
@pytest.mark.parametrize("classes", [["ham", "spam"], [False, True], [0, 1], [1, 2], [-1, 1]])
@pytest.mark.parametrize("has_truth", [True, False])
def test_votes_of_any_type_with_gaps(make, classes, has_truth):
    columns = {name: [None, *(classes[code] for code in votes[1:])] for name, votes in VOTES.items()}
    profile = profile_of_outputs(make(columns), [classes[code] for code in CODES] if has_truth else None)
    assert profile.source.hard
    assert repr(profile.classes.tolist()) == repr(classes)
    assert profile.votes.tolist() == [[-1, *votes[1:]] for votes in VOTES.values()]


def test_a_gap_among_probabilities_is_masked():
    profile = profile_of_outputs(P | {"a": np.r_[np.nan, P["a"][1:]]}, Y)
    assert np.argwhere(~profile.mask).tolist() == [[0, 0]]


def test_empty_text_abstains():
    profile = profile_of_outputs({"a": ["", "ham", "spam"], "b": ["ham", None, "spam"]})
    assert profile.votes.tolist() == [[-1, 0, 1], [0, -1, 1]]


@pytest.mark.parametrize(("heading", "second"), [(0, 0.75), ("model_0", 0.75), ("proba_1", 0.75), ("proba_0", 0.25)])
def test_a_lone_column_is_the_first_class_only_if_it_says_so(heading, second):
    profile = profile_of_outputs({"a": pd.DataFrame({heading: [0.75]})}, classes=np.arange(2))
    assert profile.proba[0, 0, 1] == second


def test_columns_may_name_a_class_that_y_lacks():
    frame = pd.DataFrame({"spam": P["a"], "eggs": 0.0, "ham": 1 - P["a"]})
    profile = profile_of_outputs({"a": frame}, Y)
    assert profile.classes.tolist() == ["eggs", "ham", "spam"]
    np.testing.assert_allclose(profile.proba[0, :, 2], P["a"])


@pytest.mark.parametrize("y", [Y, CODES, CODES + 1])
def test_new_rows_are_read_as_at_fit(y):
    best = fv.blend(pd.DataFrame(P), y)
    for sure in (0.0, 1.0):
        row = pd.DataFrame({"id": ["x"], "c": sure, "b": sure, "a": sure})
        expected = best.predict_proba(np.tile([1 - sure, sure], (3, 1, 1)))
        np.testing.assert_allclose(best.predict_proba(row), expected)
        assert best.predict(dict.fromkeys("abc", sure)).tolist() == [np.unique(y)[int(sure)]]
    with pytest.raises(InputError, match="lack members"):
        best.predict({"z": [0.5]})
    with pytest.raises(InputError, match="probabilities are needed"):
        best.predict(dict.fromkeys("abc", "ham"))


def test_one_new_row_of_votes():
    best = fv.blend({name: votes + 1 for name, votes in VOTES.items()}, CODES + 1)
    assert best.predict(pl.DataFrame(dict.fromkeys("abc", 1.0))).tolist() == [1]


def test_zeros_and_ones_that_are_not_the_classes_are_probabilities():
    profile = profile_of_outputs(VOTES, CODES + 1)
    assert not profile.source.hard
    assert profile.votes.tolist() == [votes.tolist() for votes in VOTES.values()]


def test_the_truth_among_the_members_is_left_out():
    best = fv.blend(pd.DataFrame(P | {"outcome": CODES}), CODES)
    assert [member.name for member in best.report_.members if member.leaks] == ["outcome"]


SHUFFLED = pd.Series(Y).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("outputs", "y", "message"),
    [
        (pd.DataFrame(P), SHUFFLED, "indexes of member 'a' .* and y"),
        (pd.DataFrame(P, index=np.arange(120) + 500), pd.Series(Y), "indexes of member 'a' .* and y"),
        ({"a": pd.Series(P["a"]), "b": pd.Series(P["b"])[::-1]}, None, "indexes of member 'a' .* member 'b'"),
        (P | {"b": 1 - P["b"]}, Y, "'b' was taken for the probability of 'spam'"),
        (P | {"b": 1 - P["b"]}, None, "'b' was taken .* the other members are low"),
        ({"a": 1 - P["a"] / 50}, np.where(np.arange(120) < 60, Y, "ham"), "'a' was taken"),
        (P | {"b": WORDS[VOTES["b"]]}, Y, "'b' holds .* all votes or all probabilities"),
        (P | {"id": np.arange(120)}, Y, "'id' holds 2, 3, 4"),
        (VOTES | {"id": np.arange(120)}, CODES, "'id' holds 2, 3, 4"),
        (VOTES | {"id": np.arange(120)}, None, "'id' holds .* no other member"),
        (VOTES | {"split": ["test"] * 120}, None, "'split' holds .* no other member"),
        (VOTES | {"target": CODES}, None, "'target' is named like the truth"),
        (P | {"b": P["b"] * 3}, Y, "'b' holds .* from 0 to 1"),
        (P | {"b": np.full(120, np.inf)}, Y, "infinite"),
        (P, np.arange(120) % 3, "1 column.* 3 classes"),
        (P | {"b": P["b"][1:]}, Y, "y has 120 rows, but member 'b' has 119"),
        (FRAMES, CODES, "Name each column after its class"),
        (pd.DataFrame(TABLES["a"], columns=["a", "a"]), Y, "Several members are named 'a'"),
        ({"a": ["ham", 1] * 60}, Y, "either numbers or text"),
        ({"a": PROBA}, None, "has shape"),
        ({}, Y, "no members"),
        (PROBA[:, :, 1].T, Y, r"list\(array.T\) if each column is a member"),
        ("oof/", Y, "read_predictions"),
    ],
)
def test_what_would_be_misread_is_refused(outputs, y, message):
    with pytest.raises(InputError, match=message):
        profile_of_outputs(outputs, y)


def test_a_frame_made_from_arrays_goes_with_the_y_of_a_split():
    y = pd.Series(Y, index=RANDOM.permutation(500)[:120])
    np.testing.assert_allclose(profile_of_outputs(pd.DataFrame(P), y).proba, PROBA)


def test_a_leave_one_out_prior_is_not_taken_for_reversed():
    prior = (CODES.sum() - CODES) / 119
    assert profile_of_outputs(P | {"prior": prior}, Y).n_members == 4


def test_a_blend_predicts_one_row_of_a_frame():
    frame = pd.DataFrame(P)
    best = fv.blend(frame, Y)
    np.testing.assert_allclose(best.predict_proba(frame.iloc[7]), best.predict_proba(frame)[[7]])
