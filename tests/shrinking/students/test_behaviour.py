"""What is found out by asking a teacher whose formula is known."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_array_equal
from scipy.sparse import csr_matrix, lil_array
from scipy.special import expit

import fewvote as fv
from fewvote.shrinking.students.behaviour import behaviour_of
from fewvote.shrinking.students.teacher import Teacher
from tests.shrinking.students.teachers import teacher_of


def asked(teacher):
    return behaviour_of(
        teacher, np.arange(teacher.n_columns), np.arange(len(teacher.features)), np.random.default_rng(0)
    )


def regressor_of(formula, X):
    columns = np.arange(X.shape[1])
    return Teacher(lambda X, *_: formula(np.float64(X))[:, None], np.float32(X), columns, columns < 0, 1)


@pytest.mark.parametrize("method", ["net", "refit"])
@pytest.mark.parametrize("held_as", [np.asarray, csr_matrix], ids=["dense", "sparse"])
def test_labels_do_not_teach_a_column_that_a_constraint_has_silenced(held_as, method, rng):
    X = rng.normal(size=(1500, 2))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + rng.logistic(size=1500) / 2 > 0
    teacher = LGBMClassifier(monotone_constraints=[-1, 0], n_estimators=20, verbose=-1).fit(X, y)
    small = fv.shrink(teacher, held_as(X), y, max_flash=2500, method=method)
    assert (small.predict_proba(X + np.array([1, 0])) <= small.predict_proba(X))[:, 1].all()


@pytest.mark.parametrize("method", ["net", "refit"])
@pytest.mark.parametrize("shape", [np.sin, np.tanh], ids=["wavy", "monotonic"])
def test_a_column_of_which_only_the_gaps_matter_is_read_for_them_alone(shape, method, rng):
    def chance(X):
        return expit(shape(3 * np.nan_to_num(X[:, 1])) - 4 * np.isnan(X[:, 0]))

    X = rng.normal(size=(1500, 2))
    y = rng.random(1500) < expit(X[:, 0] + shape(3 * X[:, 1]))
    X[:300, 0] = np.nan
    y[:300] = False
    small = fv.shrink(chance, X, y, max_flash=2500, method=method)
    assert_array_equal(small.predict_proba(X + np.array([1, 0])), small.predict_proba(X))
    assert small.predict_proba(X[:300])[:, 1].mean() < 0.1


def test_a_column_that_matters_to_a_few_rows_is_not_idle(rng):
    X = rng.normal(size=(20_000, 4))
    X[:, 3] = np.arange(len(X)) < 4
    X[:4, 1] = [-2, -1, 1, 2]
    assert asked(teacher_of(lambda X: np.sin(3 * X[:, 0]) + X[:, 3] * np.sin(3 * X[:, 1]), X)).idle == {2}


def test_a_rare_word_among_many_columns_is_not_idle(rng):
    X = lil_array((20_000, 5000), dtype=np.float32)
    X[:, :3] = rng.normal(size=(20_000, 3))
    X[:4, 1] = [-2, -1, 1, 2]
    X[:4, 3] = 1

    def predict(X, *_):
        X = X[:, :4].toarray()
        return (np.sin(3 * X[:, 0]) + X[:, 3] * np.sin(3 * X[:, 1]))[:, None]

    teacher = Teacher(predict, X.tocsr(), np.arange(5000), np.zeros(5000, bool), 1)
    assert behaviour_of(teacher, np.arange(4), np.arange(20_000), rng).idle == {2}


def test_rounding_in_a_teacher_does_not_hide_its_direction(rng):
    def stairs(X):
        return 100 + np.sign(X[:, 0]) + 1e-5 * np.sin(50 * X[:, 0])

    assert asked(regressor_of(stairs, rng.normal(size=(500, 1)))).directions == {0: 1}


@pytest.mark.parametrize(("step", "n_jumps"), [(3, 1), (0.01, 0)])
def test_a_common_value_is_set_apart_only_where_the_answer_jumps(step, n_jumps, rng):
    X = rng.exponential(size=(2000, 1)) * (rng.random((2000, 1)) < 0.7)
    assert len(asked(teacher_of(lambda X: np.nan_to_num(X[:, 0]) + step * (X[:, 0] == 0), X)).jumps) == n_jumps


@pytest.mark.parametrize(
    ("values", "masses"),
    [
        (np.r_[np.arange(1, 1000), [0] * 100], [0]),
        (np.r_[np.arange(1, 20), [0] * 100], []),
        (np.r_[np.arange(1, 10_000), [0] * 10], []),
        (np.r_[np.arange(50).repeat(20), [0] * 20], []),
    ],
    ids=["a mass", "among few values", "in few rows", "hardly commoner than the others"],
)
def test_a_point_mass_stands_out_among_many_values(values, masses):
    (response,) = asked(teacher_of(lambda X: np.nan_to_num(X[:, 0]), values[:, None])).responses
    assert [mass for mass, _ in response.masses] == masses


@pytest.mark.parametrize(("n_gaps", "telling"), [(0, set()), (200, {0})])
def test_real_gaps_are_learned_though_they_are_nearly_like_a_value(n_gaps, telling, rng):
    X = rng.normal(size=(1000, 2))
    X[:n_gaps, 0] = np.nan

    def logit(X):
        return np.where(np.isnan(X[:, 0]), 0.1 * np.nan_to_num(X[:, 1]), X[:, 0])

    assert asked(teacher_of(logit, X)).telling_gaps & {0} == telling


def test_a_slope_that_hardly_moves_the_answer_gets_no_line(rng):
    teacher = regressor_of(lambda X: np.nan_to_num(X) @ [1, 1e-4], rng.normal(size=(500, 2)))
    assert {line.column for line in asked(teacher).lines} == {0}


@pytest.mark.parametrize("shape", [np.sin, np.tanh], ids=["wavy", "monotonic"])
def test_a_column_is_kept_for_gaps_that_the_real_rows_lack(shape, rng):
    teacher = teacher_of(lambda X: shape(3 * np.nan_to_num(X[:, 0])) + 3 * np.isnan(X[:, 1]), rng.normal(size=(500, 3)))
    found = asked(teacher)
    assert found.idle - found.telling_gaps == {2}


def test_numbers_far_from_zero_hide_no_column_and_no_turn(rng):
    found = asked(regressor_of(lambda X: 1e9 + 1e3 * X[:, 0] + 100 * np.sin(3 * X[:, 1]), rng.normal(size=(500, 3))))
    assert found.directions == {0: 1}
    assert found.idle == {2}
