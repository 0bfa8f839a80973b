"""Students made by a plan, within a limit on bytes."""

import numpy as np
import pytest
from scipy.special import expit

from fewvote.shrinking.students.budget import Budget
from fewvote.shrinking.students.monotonic import weight_bounds
from fewvote.shrinking.students.net_student import shape_net
from fewvote.shrinking.students.plans import NET, TREES, Plan, make_student
from fewvote.shrinking.students.student import MAX_SCORE_UNIT
from fewvote.shrinking.students.targets import EVEN, TEACHER_ALONE
from fewvote.shrinking.students.transfer_set import make_transfer_set
from tests.shrinking.students.teachers import linear_transfer, teacher_of

SMALL_NET = Budget(max_nodes=0, max_bytes=100, bytes_of=lambda student: student.parts[0].n_weights)


def test_a_student_that_calibration_makes_too_large_is_fitted_again():
    def measure(student):
        has_temperature = student.unit != MAX_SCORE_UNIT
        return 2 * len(student.parts[0].features) + 30 * has_temperature

    budget = Budget(max_nodes=1000, max_bytes=100, bytes_of=measure)
    student = make_student(linear_transfer(slope=2), Plan(TREES, TEACHER_ALONE, confidence=0.6), budget, seed=0)
    assert student.unit < MAX_SCORE_UNIT
    assert 75 <= measure(student) <= 100


def test_a_net_tells_a_missing_value_from_the_median(rng):
    X = rng.choice([-1, 0, 0, 1, np.nan], (500, 1))
    teacher = teacher_of(lambda X: np.where(np.isnan(X[:, 0]), 4, -4), X)
    transfer = make_transfer_set(teacher, None, np.ones(500), rng)
    student = make_student(transfer, Plan(NET, TEACHER_ALONE), SMALL_NET, seed=0)
    assert (student.logits(np.arange(500)).argmax(axis=1) == np.isnan(X[:, 0])).all()


def test_a_net_heeds_sample_weights(rng):
    y = np.arange(500) % 2
    teacher = teacher_of(lambda X: np.full(len(X), np.log(3)), rng.normal(size=(500, 1)))
    transfer = make_transfer_set(teacher, y, np.where(y, 3.0, 1), rng)
    transfer.outputs[transfer.n_real :] = np.eye(2)[y[transfer.parents[transfer.n_real :, 0]]]
    student = make_student(transfer, Plan(NET, EVEN), SMALL_NET, seed=0)
    assert expit(np.diff(student.logits(np.arange(500)))).mean() == pytest.approx(0.75, abs=0.04)


def test_one_monotonic_input_among_many_still_reaches_many_units():
    first_layer = weight_bounds(np.r_[1, np.zeros(39, int)], np.array([40, 20, 20, 1]))[0]
    assert np.count_nonzero(np.ptp(first_layer[:, 0], axis=0)) >= 6


def test_a_net_for_few_rows_stays_small_under_any_limit():
    assert shape_net(linear_transfer(slope=2, n_rows=100), fits=lambda student: True).n_weights < 1000
