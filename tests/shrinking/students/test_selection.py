"""The choice between the teacher and the labels, and the trials that make it."""

from dataclasses import replace

import numpy as np
import pytest

from fewvote.shrinking.students import selection
from fewvote.shrinking.students.budget import Budget
from fewvote.shrinking.students.plans import NET, TREES
from fewvote.shrinking.students.targets import SHARPENED, TEACHER_ALONE, must_follow_teacher, usual_mixture
from tests.shrinking.students.teachers import linear_student, linear_transfer

BUDGET = Budget(max_nodes=20)


@pytest.fixture
def chosen(monkeypatch):
    """The plan that wins, if the teacher alone gives the first student and any use of labels the second."""

    def choose(of_teacher, of_labels):
        def fit_plan(transfer, plan, *settings):
            return of_labels if plan.mixture.uses_labels else of_teacher

        monkeypatch.setattr(selection, "fit_plan", fit_plan)
        return selection.choose_plan(of_teacher.transfer, [TREES], BUDGET, seed=0)

    return choose


def test_a_trial_learns_every_row_but_the_held_out_ones_and_their_children():
    transfer = linear_transfer(slope=2)
    trials = selection._Trials(transfer, selection._held_out_rows(transfer, 0), BUDGET, seed=0)
    held = set(trials.held.tolist())
    unrelated = [row for row, parents in enumerate(transfer.parents.tolist()) if held.isdisjoint(parents)]
    assert len(held) == 400
    assert trials.learned.tolist() == unrelated


def test_a_trial_learns_no_copy_of_a_held_out_row():
    transfer = linear_transfer(slope=2, copies=2)
    trials = selection._Trials(transfer, selection._held_out_rows(transfer, 0), BUDGET, seed=0)
    real = trials.learned[trials.learned < transfer.n_real]
    assert not np.isin(transfer.values[trials.held], transfer.values[real]).any()


def test_the_teacher_alone_must_win_clearly_since_it_may_know_the_held_out_rows(chosen):
    transfer = linear_transfer(slope=2)
    exact = linear_student(transfer, slope=2)
    assert chosen(exact, exact).mixture.uses_labels
    assert not chosen(exact, linear_student(transfer, slope=2, intercept=1)).mixture.uses_labels


def test_the_handicap_does_not_swallow_a_weak_teachers_whole_gain(chosen):
    transfer = linear_transfer(slope=0.3)
    assert not chosen(linear_student(transfer, slope=0.3), linear_student(transfer, slope=0)).mixture.uses_labels


def test_labels_may_not_undo_a_teachers_tilt(monkeypatch):
    transfer = linear_transfer(slope=2, intercept=-2, tilt=2)
    tried = []

    def fit_plan(transfer, plan, *settings):
        tried.append(plan.mixture)
        return linear_student(transfer, slope=2, intercept=0 if plan.share == 1 else -2)

    monkeypatch.setattr(selection, "fit_plan", fit_plan)
    # The smaller student is true to the labels, and the larger one to the teacher.
    assert selection.choose_plan(transfer, [TREES], BUDGET, seed=0).share == 1
    assert set(tried) == {TEACHER_ALONE}


@pytest.mark.parametrize(
    ("n_rows", "n_positives", "prior", "follows"),
    [(2000, 200, 0.5, True), (2000, 200, 0.1, False), (2000, 4, 0.004, False), (40_000, 16_000, 0.43, False)],
    ids=["balanced weights", "no weights", "sampling error", "slight"],
)
def test_a_teacher_is_followed_only_where_its_tilt_is_real(n_rows, n_positives, prior, follows):
    transfer = linear_transfer(slope=2, prior=np.array([1 - prior, prior]))
    y = (np.arange(n_rows) < n_positives).astype(int)
    assert must_follow_teacher(replace(transfer, rows=np.arange(n_rows), y=y, weights=np.ones(n_rows))) == follows


@pytest.mark.parametrize(
    ("counts", "accuracy", "mixture"),
    [
        ([1000, 1000], 0.85, SHARPENED),
        ([1000, 1000], 0.7, TEACHER_ALONE),
        ([1000, 500, 500], 0.85, SHARPENED),
        ([1000, 950, 50], 0.85, TEACHER_ALONE),
    ],
    ids=["clean", "noisy", "three common classes", "one rare class"],
)
def test_without_a_trial_a_forests_noisy_labels_are_left_out(counts, accuracy, mixture):
    transfer = linear_transfer(slope=2, prior=np.divide(counts, 2000), accuracy=accuracy)
    teacher = replace(transfer.teacher, n_scores=len(counts))
    assert usual_mixture(replace(transfer, teacher=teacher, y=np.arange(len(counts)).repeat(counts))) == mixture


@pytest.mark.parametrize(("n_held", "family"), [(40, NET), (1500, TREES)])
def test_trees_must_beat_a_net_by_more_on_few_rows(n_held, family, monkeypatch):
    transfer = linear_transfer(slope=2)
    students = {TREES: linear_student(transfer, slope=2), NET: linear_student(transfer, slope=2, intercept=0.5)}
    monkeypatch.setattr(selection, "fit_plan", lambda transfer, plan, *settings: students.get(plan.family))
    monkeypatch.setattr(selection, "_held_out_rows", lambda *_: np.arange(n_held))
    assert selection.choose_plan(replace(transfer, y=None), [NET, TREES], BUDGET, seed=0).family == family


def test_a_few_dozen_rows_hold_no_trials():
    assert selection._held_out_rows(linear_transfer(slope=2, n_rows=40), 0) is None


@pytest.mark.parametrize(("gap", "trails"), [(0.005, False), (0.03, True)])
def test_half_a_point_behind_the_teacher_is_no_reason_to_grow(gap, trails):
    transfer = linear_transfer(slope=200)
    trials = selection._Trials(transfer, selection._held_out_rows(transfer, 0), BUDGET, seed=0)
    logits = np.eye(2)[transfer.y[trials.held]]
    logits[0] = 1 - logits[0]
    transfer.teacher.accuracy = 1 - 1 / len(logits) + gap
    assert trials._trails_teacher(logits) == trails
