"""Class offsets, the temperature and the decision threshold, on students whose faults are known."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit, softmax

from fewvote.shrinking.students.calibration import best_sharpness, calibrated
from tests.shrinking.students.teachers import linear_student, linear_transfer

EVERY_ROW = np.arange(30_000)


def proba_of(student):
    return softmax(student.logits(EVERY_ROW), axis=1)


@pytest.fixture(scope="module")
def rare():
    return linear_transfer(slope=3, intercept=-6)


def test_an_inflated_rare_class_is_deflated(rare):
    student = calibrated(linear_student(rare, slope=0, intercept=-2.2), None)
    inflation = proba_of(student)[:, 1].mean() / rare.outputs[: rare.n_real, 1].mean()
    assert inflation == pytest.approx(1.2, rel=0.1)


@pytest.mark.parametrize(("slope", "intercept"), [(0, -2.2), (3, -6)], ids=["constant", "faithful"])
def test_a_high_temperature_does_not_inflate_a_rare_class(rare, slope, intercept):
    student = calibrated(linear_student(rare, slope, intercept), held_out_confidence=0.9)
    assert proba_of(student)[:, 1].mean() < 1.3 * rare.outputs[: rare.n_real, 1].mean()


def test_a_neglected_rare_class_is_named_where_the_teacher_names_it(rare):
    student = calibrated(linear_student(rare, slope=3, intercept=-9), None)
    named = proba_of(student)[:, 1] > 0.5
    assert named.mean() == pytest.approx((rare.outputs[EVERY_ROW, 1] > 0.5).mean(), rel=0.1)


def test_a_student_keeps_its_own_boundary_between_common_classes():
    student = linear_student(linear_transfer(slope=2), slope=2, intercept=-1)
    assert_array_equal(proba_of(calibrated(student, None)), proba_of(student))


@pytest.mark.parametrize(
    ("held_out", "accuracy", "wanted"),
    [(0.7, None, 0.7), (None, 0.7, 0.7), (0.9, 0.85, 0.85), (0.85, 0.9, 0.85), (0.9, None, 0.778), (None, 0.9, 0.778)],
)
def test_confidence_falls_on_any_evidence_and_rises_only_on_both_kinds(held_out, accuracy, wanted):
    student = linear_student(linear_transfer(slope=2, accuracy=accuracy), slope=2)  # its confidence is 0.778
    proba = proba_of(calibrated(student, held_out))
    assert proba.max(axis=1).mean() == pytest.approx(wanted, abs=0.01)
    assert_array_equal(proba.argmax(axis=1), proba_of(student).argmax(axis=1))


@pytest.mark.parametrize(("slope", "intercept"), [(1, 0), (8, 0), (2, 1)], ids=["timid", "too sure", "shifted"])
def test_a_teachers_threshold_lands_on_the_same_rows(slope, intercept):
    transfer = linear_transfer(slope=2, decision_offsets=np.array([0, 1.5]), accuracy=0.75)
    student = calibrated(linear_student(transfer, slope, intercept), None)
    labels = (student.scores(EVERY_ROW) + student.decision_offsets).argmax(axis=1)
    assert (labels == (transfer.values[EVERY_ROW, 0] > -0.75)).mean() > 0.99


@pytest.mark.parametrize(("n_rows", "least", "most"), [(20_000, 0.32, 0.35), (8, 0.85, 1)])
def test_only_many_held_out_rows_move_the_temperature_far(n_rows, least, most):
    logits = np.linspace(-2, 2, n_rows)
    truth = np.c_[expit(-logits), expit(logits)]
    sharpness = best_sharpness(np.c_[0 * logits, 3 * logits], truth, np.ones(n_rows))[0]
    assert least < sharpness < most
