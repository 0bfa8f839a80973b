"""Folds, hold-outs, copies, repeated ids and time order."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import csr_matrix
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

from fewvote.data.roles import Roles, columns_of_rows, find_structure
from fewvote.data.splits.folds import hold_out, stratified_folds
from fewvote.data.splits.groups import duplicate_groups, groups_with_copies, join_groups, row_codes
from fewvote.data.splits.structure import REPEATED_IDS, Structure
from fewvote.data.splits.times import forward_splits, latest_rows
from fewvote.questions import Question
from tests.helpers import scenarios

SEEDS = st.integers(0, 10_000)
FORMS = {
    "array": np.asarray,
    "sparse": csr_matrix,
    "frame": lambda X: pd.DataFrame(X).assign(word="same"),
    "lists": np.ndarray.tolist,
    "text": lambda X: [str(row) for row in X],
}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def assert_same_groups(found, expected):
    assert_array_equal(pd.factorize(found)[0], pd.factorize(np.asarray(expected))[0])


def structure(table, groups=None, time=None, as_array=False):
    X = table.drop(columns="y")
    return structure_of(X.to_numpy() if as_array else X, table["y"].to_numpy(), Roles(groups, time))


def structure_of(X, y, roles):
    return find_structure(columns_of_rows(X, roles), y, roles)


@given(SEEDS)
def test_groups_stay_whole_and_a_rare_class_is_spread(seed):
    random = np.random.default_rng(seed)
    groups = random.permutation(np.arange(60).repeat(5)) * 7
    y = np.where(random.random(300) < 0.5, "a", "b")
    y[np.unique(groups, return_index=True)[1][:4]] = "z"  # one row in each of four groups
    folds = stratified_folds(y, 4, seed, groups)
    assert pd.Series(folds).groupby(groups).nunique().max() == 1
    assert sorted(folds[y == "z"]) == [0, 1, 2, 3]
    train, test = hold_out(y, 0.25, seed, groups)
    assert len(test) == 75
    assert not set(groups[train]) & set(groups[test])


@given(SEEDS)
def test_a_hold_out_leaves_every_class_to_learn(seed):
    y = np.r_[np.zeros(40, int), 1:9]
    train, _ = hold_out(y, 0.5, seed, np.arange(48) // 2)
    assert set(y[train]) == set(y)


def test_of_a_few_groups_two_are_held_out():
    groups = np.arange(100) // 25
    _, test = Structure(groups).hold_out(np.arange(100) % 2, 0.25, 0)
    assert len(set(groups[test])) == 2


@given(SEEDS)
def test_row_codes_match_a_plain_comparison(seed):
    X = np.random.default_rng(seed).choice([0.0, -0.0, 1.0, -1.0, 2.0, np.nan, -np.nan], size=(200, 3))
    assert_same_groups(row_codes(X), [str(row + 0.0) for row in X])


@pytest.mark.parametrize("form", FORMS)
def test_copies_are_grouped_in_any_form(form, random):
    X = random.normal(size=(100, 70)) * (random.random((100, 70)) < 0.2)
    rows = np.r_[:100, random.integers(10, size=80)]
    assert duplicate_groups(FORMS[form](X)) is None
    assert_same_groups(duplicate_groups(FORMS[form](X[rows]), rows < 10), rows)


@pytest.mark.parametrize(
    "make",
    [
        lambda random: random.integers(3, size=(2000, 3)),
        lambda random: random.integers(2, size=(2000, 12)),
        lambda random: random.integers(30, size=(2000, 2)),
        lambda random: random.integers(40, size=(2000, 1)),
        lambda random: random.random((3000, 30)) < 0.05,
        lambda random: np.hstack([np.eye(size)[random.integers(size, size=3000)] for size in (50, 12)]),
        lambda random: np.hstack([random.random((size, 3))[random.integers(size, size=3000)] for size in (50, 12)]),
    ],
    ids=["few cells", "flags", "two columns", "one column", "rare flags", "one-hot", "products in stores"],
)
def test_the_repeats_of_coarse_columns_are_not_copies(make, random):
    assert duplicate_groups(make(random)) is None


def test_repeats_whose_labels_disagree_are_not_copies_unless_the_rows_are_unique(random):
    items = random.integers(300, size=1500)
    y = random.integers(2, size=1500)
    assert duplicate_groups(items[:, None], y) is None
    assert_same_groups(duplicate_groups(random.normal(size=(300, 3))[items], y), items)


def test_a_coarse_table_written_out_three_times_is_grouped_in_threes(random):
    X = np.tile(random.integers(10, size=(300, 2)), (3, 1))
    groups = duplicate_groups(X, np.tile(random.integers(2, size=300), 3))
    assert set(np.bincount(groups)) == {3}
    assert pd.Series(row_codes(X)).groupby(groups).nunique().max() == 1


def test_groups_are_joined_unless_they_cross(random):
    rows = np.arange(200)
    assert_same_groups(join_groups(rows // 2, rows // 4), rows // 4)
    assert join_groups(rows // 10, rows % 10) is None
    X = random.normal(size=(100, 2))[rows % 100]
    assert_same_groups(groups_with_copies(X, rows * 0, rows // 2), rows % 100 // 2)


@pytest.mark.parametrize("name", ["patient_id", "Subject", "scanId", "id", "who"])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_repeated_id_is_found_whatever_its_name(name, as_text, random):
    table = scenarios.patients(random)[0].rename(columns={"patient_id": name})
    table[name] = "P" + table[name].astype(str) if as_text else table[name]
    found = structure(table)
    assert found.left_out_as(REPEATED_IDS) == [name]
    assert_same_groups(found.groups, table[name])


@pytest.mark.parametrize(
    ("name", "n_values", "gives_label", "is_id"),
    [
        ("store_id", 12, False, False),
        ("store_id", 40, False, False),
        ("scan_id", 40, True, True),
        ("scan_id", 300, False, True),
        ("patient_id", 12, False, False),
        ("patient_age", 60, True, False),
        ("postcode", 300, True, False),
    ],
)
def test_an_id_is_told_from_a_category(name, n_values, gives_label, is_id, random):
    values = random.integers(n_values, size=1000)
    y = values % 2 if gives_label else random.integers(2, size=1000)
    found = structure(pd.DataFrame({name: values, "a": random.normal(size=1000), "y": y}))
    assert found.left_out_as(REPEATED_IDS) == [name] * is_id
    assert (found.groups is not None) == is_id


def test_a_measurement_is_no_id(random):
    age = random.integers(200, size=600)
    table = pd.DataFrame({"age": age, "height": age + random.normal(size=600), "y": age > 99})
    assert structure(table).groups is None
    tripled = pd.concat([table.assign(height=random.normal(size=600), age=random.integers(9000, size=600))] * 3)
    assert (structure(tripled).left_out_as(REPEATED_IDS), structure(tripled).grouped_by) == ([], ["copies of a row"])


def test_a_measurement_that_near_copies_share_groups_them_but_stays_a_feature(random):
    table = scenarios.patients(random)[0]
    table["income"] = random.integers(10**6, size=2000)[table.pop("patient_id")]
    found = structure(table)
    assert found.left_out_as(REPEATED_IDS) == []
    assert_same_groups(found.groups, table["income"])


def test_two_ids_that_cross_are_a_question_but_of_nested_ones_the_outer_makes_the_groups(random):
    table = scenarios.patients(random)[0]
    with pytest.raises(Question, match="'customer_id', 'patient_id'"):
        structure(table.assign(customer_id=random.integers(300, size=960)))
    found = structure(table.assign(scan_id=table["patient_id"] * 2 + random.integers(2, size=960)))
    assert found.left_out_as(REPEATED_IDS) == ["patient_id", "scan_id"]


def test_copies_are_found_behind_a_row_counter_and_a_copied_counter_is_left_out(random):
    table = scenarios.tripled(random)[0]
    copies = row_codes(table)
    assert_same_groups(structure(table.assign(line=random.permutation(900))).groups, copies)
    assert list(structure(table.assign(line=copies)).left_out) == ["line"]


@pytest.mark.parametrize("load", [load_iris, load_wine, load_digits, load_breast_cancer])
def test_ordinary_data_has_no_ids_and_no_time(load):
    found = structure_of(*load(return_X_y=True), Roles())
    assert (found.left_out_as(REPEATED_IDS), found.times) == ([], None)


@pytest.mark.parametrize("step", [1, -1], ids=["ascending", "descending"])
@pytest.mark.parametrize(
    ("name", "spell", "as_array"),
    [
        ("when", lambda dates: dates, False),
        ("when", lambda dates: dates.dt.strftime("%d/%m/%Y"), False),
        ("when", lambda dates: dates.where(dates.index % 50 != 20), False),
        ("when", lambda dates: dates.dt.strftime("%Y%m%d").astype(int), False),
        ("week", lambda dates: (dates - dates.min()).dt.days // 7, False),
        ("when", lambda dates: dates.astype(str), True),
        ("when", lambda dates: (dates - dates.min()).dt.days, True),
    ],
)
def test_a_table_in_date_order_is_tested_on_its_latest_rows(name, spell, as_array, step, random):
    table = scenarios.drifting(random)[0][::step]
    dates = table.pop("date")
    table = table.assign(**{name: spell(dates)})
    time = None
    if pd.api.types.is_integer_dtype(table[name]):  # only the user knows that these numbers are times
        with pytest.raises(Question) as question:
            structure(table, as_array=as_array)
        time = next(answer.options["time"] for answer in question.value.answers if "time" in answer.options)
    train, test = structure(table, time=time, as_array=as_array).hold_out(table["y"].values, 0.25, 0)
    assert dates.iloc[train].max() < dates.iloc[test].min()
    assert len(test) == pytest.approx(225, abs=10)


def test_a_few_late_entries_do_not_hide_the_order(random):
    table = scenarios.drifting(random)[0]
    assert structure(table.iloc[np.r_[:400, 405:900, 400:405]]).times is not None


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("by", ["a", "y", "chance", "class and date"])
def test_a_table_in_another_order_has_no_time(by, as_array, random):
    table = scenarios.drifting(random)[0].assign(chance=random.random(900))
    if by == "class and date":
        table["y"] = np.arange(900) // 300
    assert structure(table.sort_values(by if by in table else "date"), as_array=as_array).times is None


@given(SEEDS, st.sampled_from([None, "brief", "lasting"]))
def test_forward_splits_never_train_on_later_rows_or_on_a_tested_group(seed, kind):
    random = np.random.default_rng(seed)
    times = random.integers(40, size=400)
    groups = {"brief": (times + random.integers(3, size=400)) // 2, "lasting": random.integers(30, size=400)}.get(kind)
    splits = forward_splits(times, 4, groups)
    assert len(splits) == 4
    for train, test in splits:
        assert times[train].max() < times[test].min()
        assert groups is None or not set(groups[train]) & set(groups[test])


def test_an_interval_counts_a_period_as_a_group():
    rows = np.arange(100)
    assert_same_groups(Structure(times=-rows).dependent_groups(rows), rows // 10)
    assert_same_groups(Structure(rows // 20, times=rows).dependent_groups(rows), rows // 20)
    assert Structure(times=rows // 50).dependent_groups(rows) is None


def test_a_class_that_comes_late_is_still_learned():
    y = np.r_[np.arange(90) % 2, [2] * 10]
    train, test = latest_rows(np.arange(100), y, 0.25)
    assert train.tolist() == [*range(75), 90]
    assert len(test) == 24
