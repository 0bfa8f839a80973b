import numpy as np
import pytest

from fewvote.errors import InputError
from fewvote.validation.task import as_numbers, strata_of, task_of, task_of_members, task_of_misses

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


def test_marks_from_zero_that_peak_in_the_middle_are_numbers_but_uneven_codes_are_not():
    random = np.random.default_rng(0)
    marks = np.r_[np.arange(101), random.normal(60, 15, 5000).round().clip(0, 100)]
    assert task_of(marks) == "regression"
    assert task_of(random.permutation(101)[marks.astype(int)]) == "classification"
    assert task_of(np.arange(50).repeat(1000 // np.arange(1, 51))) == "classification"


@pytest.mark.parametrize("first", [0, 100])
@pytest.mark.parametrize("accuracy", [0.3, 0.7, 0.95])
def test_votes_among_many_codes_are_classes_wherever_the_codes_start(first, accuracy):
    random = np.random.default_rng(0)
    y, *guesses = first + random.integers(50, size=(4, 1000))
    votes = [np.where(random.random(1000) < accuracy, y, guess) for guess in guesses]
    assert task_of_misses(votes, y) == "classification"


@pytest.mark.parametrize("error", [0.3, 3, 20])
@pytest.mark.parametrize("zeros", [0, 5000])
def test_rounded_predictions_of_ages_and_counts_are_numbers(error, zeros):
    random = np.random.default_rng(0)
    y = random.integers(90, size=1000)
    predicted = [np.r_[np.zeros(zeros), random.normal(y, error).round().clip(0, 89)] for _ in range(3)]
    assert task_of_misses(predicted, np.r_[np.zeros(zeros), y]) == "regression"
