import numpy as np
import pytest

from fewvote.data.find_task import task_of, task_of_members
from fewvote.data.roles.pilot import Pilot
from fewvote.data.task import REGRESSION, as_numbers
from fewvote.errors import InputError
from fewvote.questions import Question

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    "y",
    [
        np.array(["1.5", "b", "c"]),
        np.array([True, False]),
        np.array([0.5, 1.5, 0.5]),
        np.array([3.0, 4, 5, 9, np.nan]),
    ],
)
def test_text_and_grades_are_classes(y):
    assert task_of(y) == "classification"
    assert task_of(y, "regression") == "regression"


@pytest.mark.parametrize(
    "y",
    [
        np.array([0.5, 1, 1.5]),
        np.array([0.5, None, 1, 1.5], object),
        np.arange(100),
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
    assert REGRESSION.strata(numbers)[numbers.argsort()].tolist() == np.arange(10).repeat(50).tolist()
    assert REGRESSION.strata(np.r_[0, np.ones(99)]).tolist() == [0] + [1] * 99


@pytest.mark.parametrize(
    ("column", "y", "expected"),
    [
        ([0.25, 0.5, 0.75], [0, 1, 2], "regression"),  # counts that are mostly 0
        ([0.25] * 30 + [1.5], None, "classification"),  # probabilities, one of them faulty
        ([0.25, 1.5], None, "regression"),
        (np.arange(30) * 7, np.arange(30) * 7, "classification"),
        (np.arange(30) * 7 + 1, np.arange(30) * 7, "regression"),
    ],
)
def test_the_task_of_members(column, y, expected):
    assert task_of_members([np.array(column)], None if y is None else np.array(y)) == expected


def task_of_table(X, y):
    def guess():
        pilot = Pilot(X, y)
        return pilot.y, pilot.guesses()

    return task_of(y, guess=guess)


QUANTITIES = {
    "a score": lambda signal, rng: (50 + 20 * signal).round().clip(0, 100),
    "from 0 to 30": lambda signal, rng: (15 + 6 * signal).round().clip(0, 30),
    "from 2 to 32": lambda signal, rng: (17 + 6 * signal).round().clip(2, 32),
    "counts": lambda signal, rng: rng.poisson(np.exp(1 + 0.8 * signal)).astype(float),
    "price points": lambda signal, rng: (12 + 4 * signal).round().clip(1, 25) * 100 - 1,
}


@pytest.mark.parametrize("kind", QUANTITIES)
def test_whole_numbers_whose_misses_land_near_are_numbers(kind, rng):
    X = rng.normal(size=(1000, 4))
    assert task_of_table(X, QUANTITIES[kind](X[:, 0] + 0.3 * rng.normal(size=1000), rng)) == "regression"


@pytest.mark.parametrize("codes", [np.arange(40), np.arange(40) * 37 + 1000])
def test_codes_with_skewed_counts_are_classes(codes, rng):
    kinds = rng.choice(40, 2000, p=(shares := 1 / np.arange(1, 41)) / shares.sum())
    X = 2 * rng.normal(size=(40, 6))[kinds] + rng.normal(size=(2000, 6))
    assert task_of_table(X, codes[kinds].astype(float)) == "classification"


def test_whole_numbers_that_nothing_predicts_are_a_question(rng):
    with pytest.raises(Question, match="whether their order matters"):
        task_of_table(rng.normal(size=(1000, 4)), rng.integers(40, size=1000).astype(float))


@pytest.mark.parametrize("first", [0, 100])
@pytest.mark.parametrize("accuracy", [0.3, 0.7, 0.95])
def test_votes_among_many_codes_are_classes_wherever_the_codes_start(first, accuracy):
    random = np.random.default_rng(0)
    y, *guesses = first + random.integers(50, size=(4, 1000))
    votes = [np.where(random.random(1000) < accuracy, y, guess) for guess in guesses]
    assert task_of_members(votes, y) == "classification"


@pytest.mark.parametrize("error", [0.3, 3, 20])
@pytest.mark.parametrize("zeros", [0, 5000])
def test_rounded_predictions_of_ages_and_counts_are_numbers(error, zeros):
    random = np.random.default_rng(0)
    y = random.integers(90, size=1000)
    predicted = [np.r_[np.zeros(zeros), random.normal(y, error).round().clip(0, 89)] for _ in range(3)]
    assert task_of_members(predicted, np.r_[np.zeros(zeros), y]) == "regression"
