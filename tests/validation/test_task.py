import numpy as np
import pytest

from fewvote.errors import InputError
from fewvote.validation.task import as_numbers, strata_of, task_of, task_of_members

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    "y",
    [
        np.array(["1.5", "b", "c"]),
        np.array([True, False]),
        np.array([0.5, 1.5, 0.5]),
        np.array([3.0, 4, 5, 9, np.nan]),
        np.arange(1000) % 100,
        np.arange(1000) % 30 * 7 + 100,
    ],
)
def test_text_a_few_whole_numbers_and_codes_are_classes(y):
    assert task_of(y) == "classification"
    assert task_of(y, "regression") == "regression"


@pytest.mark.parametrize(
    "y",
    [
        np.array([0.5, 1, 1.5]),
        np.array([0.5, None, 1, 1.5], object),
        np.arange(100),
        RANDOM.integers(18, 66, 5000),
        RANDOM.lognormal(3, 1, 5000).astype(int),
    ],
)
def test_fractions_and_quantities_are_numbers(y):
    assert task_of(y) == "regression"
    assert task_of(y, "classification") == "classification"


def test_an_unknown_task_is_refused():
    with pytest.raises(InputError, match="task must be classification or regression, not 'ranking'"):
        task_of(np.arange(3), "ranking")


@pytest.mark.parametrize("bad", [np.nan, np.inf, None, "n/a"])
def test_a_bad_number_is_named_with_its_row(bad):
    with pytest.raises(InputError, match=f"y must hold finite numbers, but has {bad!r} in row 2"):
        as_numbers([1.0, 2.0, bad], "y")


def test_one_column_is_taken_and_two_are_not():
    assert as_numbers([[1], [10**9 + 1]], "y").tolist() == [1, 10**9 + 1]
    with pytest.raises(InputError, match=r"shape \(3, 2\)"):
        as_numbers(np.ones((3, 2)), "y")


def test_strata_are_even_ranges_that_keep_ties_together():
    numbers = RANDOM.lognormal(size=500)
    assert strata_of(numbers)[numbers.argsort()].tolist() == np.arange(10).repeat(50).tolist()
    assert strata_of(np.r_[0, np.ones(99)]).tolist() == [0] + [1] * 99


@pytest.mark.parametrize(
    ("column", "y", "expected"),
    [
        ([0.25, 0.5, 0.75], [0, 1, 2], "regression"),  # counts that are mostly 0
        ([0.25, 0.5, 0.75], [1, 2, 3], "classification"),
        ([0.25] * 30 + [1.5], None, "classification"),  # probabilities, one of them faulty
        ([0.25, 1.5], None, "regression"),
        (np.arange(30) * 7, np.arange(30) * 7, "classification"),
        (np.arange(30) * 7 + 1, np.arange(30) * 7, "regression"),
    ],
)
def test_the_task_of_members(column, y, expected):
    assert task_of_members([np.array(column)], None if y is None else np.array(y)) == expected
