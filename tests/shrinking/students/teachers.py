"""Teachers and students of two classes whose logits are a formula, so that the right answers are known."""

from types import SimpleNamespace

import numpy as np
from scipy import sparse
from scipy.special import expit

from fewvote.shrinking.students.student import MAX_SCORE_UNIT, Student
from fewvote.shrinking.students.teacher import Teacher
from fewvote.shrinking.students.transfer_set import make_transfer_set


def teacher_of(logit, X, codes=(), **facts):
    def predict_proba(features, picks, edit):
        p = expit(logit(features.toarray() if sparse.issparse(features) else features))
        return np.c_[1 - p, p]

    columns = np.arange(X.shape[1])
    return Teacher(predict_proba, X.astype(np.float32), columns, np.isin(columns, codes), 2, **facts)


def linear_transfer(slope, intercept=0, tilt=0, copies=1, n_rows=2000, **facts):
    """One normal column, and labels drawn at this logit. The teacher's own logit is higher by `tilt`."""
    random = np.random.default_rng(0)
    x = random.normal(size=n_rows // copies)
    y = (random.random(len(x)) < expit(slope * x + intercept)).astype(int)
    teacher = teacher_of(lambda X: slope * X[:, 0] + intercept + tilt, x.repeat(copies)[:, None], **facts)
    return make_transfer_set(teacher, y.repeat(copies), np.ones(len(x) * copies), random)


def linear_student(transfer, slope, intercept=0):
    def scores(values):
        return np.rint((slope * values + intercept) / MAX_SCORE_UNIT)

    return Student(
        transfer,
        np.zeros(2, int),
        MAX_SCORE_UNIT,
        (SimpleNamespace(lower=lambda: SimpleNamespace(n_outputs=1, scores=scores)),),
    )
