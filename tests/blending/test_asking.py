"""What `get` may return, and what `ask` keeps of it."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fewvote as fv
from tests.blending.test_early_stop import CLASSES, NAMES, NEW, fit

PROBA = dict(zip(NAMES, NEW.proba[:, :300], strict=True))


@pytest.fixture(scope="module")
def best():
    return fit()


@pytest.mark.parametrize(
    "form",
    [
        lambda rows, cells: cells,
        lambda rows, cells: iter(cells),
        lambda rows, cells: [np.nan if cell is None else cell.tolist() for cell in cells],
        lambda rows, cells: pd.Series(cells, dtype=object),
        lambda rows, cells: {row: cell for row, cell in zip(rows[::-1], cells[::-1], strict=True) if cell is not None},
    ],
    ids=["list", "iterator", "lists and NaN", "series", "dict"],
)
def test_abstentions_among_probabilities(best, form):
    mask = np.random.default_rng(0).random((6, 300)) < 0.7
    mask[NAMES.index(best.order_[1])] = False

    def get(member, rows):
        return form(rows, [PROBA[member][row] if mask[NAMES.index(member), row] else None for row in rows])

    assert_array_equal(best.ask(get, 300), best.predict(fv.DecisionProfile(NEW.proba[:, :300], CLASSES, NAMES, mask)))


@pytest.mark.parametrize(
    ("answer", "message"),
    [({"x": [1, 0, 0]}, "keys are not its rows: 'x'"), ([[1, 0, 0], [1, 0]], "different lengths"), ("ab", "a str")],
)
def test_answers_of_no_known_form(best, answer, message):
    with pytest.raises(ValueError, match=message):
        best.ask(lambda member, rows: answer, 2)


def test_answers_outlive_a_get_that_reuses_its_array_and_spoils_the_rows(best):
    buffer = np.zeros((300, 3))
    failures = [TimeoutError]

    def get(member, rows):
        if member == best.order_[2] and failures:
            raise failures.pop()
        buffer[: len(rows)] = PROBA[member][rows]
        rows[:] = 0
        return buffer[: len(rows)]

    with pytest.raises(TimeoutError) as caught:
        best.ask(get, 300)
    assert_array_equal(best.ask(get, 300, caught.value.answers), best.predict(PROBA))


def test_what_an_iterator_gave_before_it_failed_is_kept(best):
    def get(member, rows):
        yield [1, 0, 0]
        raise TimeoutError

    with pytest.raises(TimeoutError) as caught:
        best.ask(get, 2)
    assert caught.value.rejected[1] == [[1, 0, 0]]


def test_members_that_no_row_needs_are_not_called_and_take_no_memory(best):
    calls = []

    def get(member, rows):
        calls.append(member)
        return np.tile([1.0, 0, 0], (len(rows), 1))

    best.ask(get, 2)
    tracemalloc.start()
    best.ask(get, 200_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(calls) == {best.order_[0]}
    assert peak < 19 * 200_000 * 3 * 8


def test_a_probability_of_zero_does_not_veto_a_class(best):
    answers = {member: np.eye(3)[[place % 3]] for place, member in enumerate(best.order_)}
    never = replace(best, cascade_=replace(best.cascade_, thresholds=np.full(len(answers), 2.0)))
    assert_allclose(never.predict_proba(answers).sum(), 1)


@pytest.mark.parametrize("name", ["weights", "intercepts", "thresholds"])
def test_a_file_with_damaged_rules_for_stopping_is_refused(best, name, tmp_path):
    damaged = replace(best.cascade_, **{name: getattr(best.cascade_, name)[..., :-1]})
    replace(best, cascade_=damaged).save(tmp_path / "blend.fewvote")
    with pytest.raises(ValueError, match="rules for stopping"):
        fv.load(tmp_path / "blend.fewvote")
