"""Choose a student's family, its mixture of teacher and labels, and its size, on rows that it did not learn."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import entr
from threadpoolctl import threadpool_limits

from fewvote.data.splits.folds import hold_out
from fewvote.data.splits.groups import duplicate_groups
from fewvote.data.task import REGRESSION
from fewvote.errors import InputError
from fewvote.model.firmware import DIRECT, EAGER, LAZY
from fewvote.runtime.threads import thread_map
from fewvote.shrinking.students.budget import Budget
from fewvote.shrinking.students.calibration import CONFIDENCE_ROWS, best_sharpness, confidence, synthetic_rows
from fewvote.shrinking.students.net_student import shape_net
from fewvote.shrinking.students.plans import NET, SUM, TREES, Plan, fit_plan, usual_plan
from fewvote.shrinking.students.student import Student
from fewvote.shrinking.students.targets import EVEN, SHARPENED, must_follow_teacher
from fewvote.shrinking.students.transfer_set import TransferSet
from fewvote.shrinking.students.tree_student import TreeShape

HELD_OUT = 0.2
MAX_HELD_OUT_ROWS = 4000
MIN_ROWS = 60  # fewer cannot tell plans apart
TRIAL_EFFORT = 0.3
TRIAL_SYNTHETIC_ROWS = 40_000  # for trees, whose time grows with them
SMALLER = 0.25  # of the limit, tried where the rows are too few to fill it
# The teacher may know the held-out rows by heart, which flatters a student of it alone by about the lesser of these.
LEAKED_LOSS = 0.025  # of its loss
LEAKED_GAIN = 0.12  # of its gain over the constant model
# Trees also copy what a regressor knows of those rows' noise, so they are flattered the more, the more is unexplained.
LEAKED_NOISE = {NET: 0.0, SUM: 0.15, TREES: 0.6}  # of the square of that share
CYCLES_PER_EAGER_TEST = 80  # so that the tests take about half of the time
MIN_EAGER_TESTS, MAX_EAGER_TESTS = 50, 256
EXTRA_SPARSE_DEPTH = 2
QUICK_DEPTHS = (5, 7, 10)
MIN_READ_IMPORTANCE = 0.97
NET_PRIOR_ROWS = 8  # few held-out rows favour trees by luck, though a net usually does better on so small a table
MIN_GAP = 0.01  # in accuracy, that counts as trailing the teacher


def choose_plan(transfer: TransferSet, families: Sequence[str], budget: Budget, seed: int) -> Plan:
    """Short trials settle the family first, and then the rest. With no trial that fits, the last family is taken."""
    fallback = usual_plan(transfer, families[-1])
    held = _held_out_rows(transfer, seed)
    if held is None:  # trees imitate a forest, and a net almost anything
        return fallback if transfer.teacher.splits else replace(fallback, family=families[0])
    trials = _Trials(transfer, held, budget, seed)
    plans = [replace(fallback, family=family) for family in families]
    is_hurried = _is_hurried(transfer, budget)
    if TREES in families and is_hurried:
        plans = [plan for plan in plans if plan.family != TREES]
        plans += [
            replace(fallback, family=TREES, shape=shape)
            for shape in _quick_shapes(transfer.n_scores, budget.max_cycles)
        ]
    if NET in families and _is_wide(transfer, budget):
        plans.append(replace(fallback, family=NET, is_narrow=True))
    trials.run(plans)
    if not trials.losses:
        return fallback
    may_sum = TREES in families and any(plan.family == NET for plan in trials.losses)
    if fallback.takes_logs:
        trials.run([replace(trials.best, takes_logs=False)])
    if not must_follow_teacher(transfer):
        trials.run([replace(trials.best, mixture=mixture) for mixture in (EVEN, SHARPENED)])
    variants = [replace(trials.best, family=SUM)] if may_sum else []
    if budget.max_bytes and budget.max_bytes > transfer.n_real / 2 and not is_hurried:
        variants.append(replace(trials.best, share=SMALLER))
    trials.run(variants)
    return trials.tried[trials.best]


def _held_out_rows(transfer: TransferSet, seed: int) -> np.ndarray | None:
    """None if there are too few."""
    if transfer.n_real < MIN_ROWS:
        return None
    real = slice(transfer.n_real)
    if transfer.teacher.is_regressor:
        y = REGRESSION.strata(transfer.outputs[real, 0])
    else:
        y = transfer.outputs[real].argmax(axis=1) if transfer.y is None else transfer.y
    share = min(HELD_OUT, MAX_HELD_OUT_ROWS / transfer.n_real)
    try:
        return hold_out(y, share, seed, duplicate_groups(transfer.values[real], y))[1]
    except InputError:
        return None


def _is_hurried(transfer: TransferSet, budget: Budget) -> bool:
    """Whether the cycles or the stack would hold a net back before the bytes do."""
    if budget.strain_of is None:
        return False
    hurried, easy = (shape_net(transfer, fits) for fits in (budget.allows, budget.has_bytes_for))
    return hurried is None or easy is None or hurried.n_weights < easy.n_weights


def _quick_shapes(n_scores: int, max_cycles: int | None) -> list[TreeShape]:
    """Making every test at once pays only where there is time for many."""
    n_tests = min((max_cycles or 0) // CYCLES_PER_EAGER_TEST, MAX_EAGER_TESTS)
    layouts = [(DIRECT, None), (EAGER, n_tests) if n_tests >= MIN_EAGER_TESTS else (LAZY, None)]
    layouts = layouts[: 1 if max_cycles and n_tests < MIN_EAGER_TESTS else 2]
    sparse = [False, True] if n_scores > 2 else [False]
    return [TreeShape(layout=DIRECT, is_lone=True)] * (n_tests < MIN_EAGER_TESTS) + [
        TreeShape(depth + EXTRA_SPARSE_DEPTH * is_sparse, layout, max_tests, is_sparse=is_sparse)
        for (layout, max_tests), is_sparse, depth in product(layouts, sparse, QUICK_DEPTHS)
    ]


def _is_wide(transfer: TransferSet, budget: Budget) -> bool:
    """Whether the usual net would leave many of the columns unread."""
    net = None if budget.max_bytes is None else shape_net(transfer, budget.allows)
    if net is None:
        return False
    read = transfer.importances[np.unique(net.inputs.features)].sum()
    return bool(read < MIN_READ_IMPORTANCE * transfer.importances[~transfer.is_code].sum())


class _Trials:
    def __init__(self, transfer: TransferSet, held: np.ndarray, budget: Budget, seed: int) -> None:
        self.transfer = transfer
        self.budget = budget
        self.seed = seed
        self.losses: dict[Plan, float] = {}
        self.tried: dict[Plan, Plan] = {}  # each plan with what its trial found
        self.held = held
        self.learned = np.flatnonzero(~np.isin(transfer.parents, self.held).any(axis=1))
        if transfer.y is None or must_follow_teacher(transfer):
            self.truth = transfer.outputs[self.held]
        else:
            self.truth = transfer.y[self.held, None] == np.arange(transfer.n_scores)

    @property
    def best(self) -> Plan:
        return min(self.losses, key=self.losses.__getitem__)

    def run(self, plans: list[Plan]) -> None:
        plans = [plan for plan in plans if plan not in self.losses]
        with threadpool_limits(1):  # the trials have the threads
            for plan, result in zip(plans, thread_map(self._try, plans), strict=True):
                if result is not None:
                    self.losses[plan], self.tried[plan] = result

    def _try(self, plan: Plan) -> tuple[float, Plan] | None:
        transfer = self.transfer
        is_kept = (self.learned < transfer.n_real + TRIAL_SYNTHETIC_ROWS) | (self.learned >= transfer.n_usual)
        rows = self.learned if plan.family == NET else self.learned[is_kept]
        student = fit_plan(transfer, plan, self.budget, rows, TRIAL_EFFORT, self.seed)
        if student is None:
            return None
        plan = replace(plan, pilot=student)
        if transfer.teacher.is_regressor:
            return self._squared_error(student, plan), plan
        return self._log_loss(student, plan)

    def _squared_error(self, student: Student, plan: Plan) -> float:
        """As a share of the variance. Of skewed numbers the logarithms count too, or the small ones would not."""
        transfer = self.transfer
        numbers = student.numbers(self.held)
        scales = filter(None, [transfer.scale, transfer.log_scale])
        squares = [(scale.encode(numbers) - scale.encode(self.truth[:, 0])) ** 2 for scale in scales]
        loss = float(np.average(np.mean(squares, axis=0), weights=transfer.weights[self.held]))
        return loss + LEAKED_NOISE[plan.family] * loss**2

    def _log_loss(self, student: Student, plan: Plan) -> tuple[float, Plan]:
        """At the best temperature, and the plan with the confidence that this gives."""
        transfer = self.transfer
        constant_loss = float(entr(np.average(self.truth, axis=0, weights=transfer.weights[self.held])).sum())
        logits = student.logits(self.held)
        sharpness, loss = best_sharpness(logits, self.truth, transfer.weights[self.held])
        if not plan.mixture.uses_labels and not must_follow_teacher(transfer):
            loss += max(min(LEAKED_LOSS * loss, LEAKED_GAIN * (constant_loss - loss)), 0)
        if plan.family == TREES:
            loss *= 1 + NET_PRIOR_ROWS / len(self.held)
        synthetic = synthetic_rows(transfer, CONFIDENCE_ROWS)
        sureness = confidence(sharpness * student.logits(synthetic), transfer.weights[synthetic])
        return loss, replace(plan, confidence=sureness, trails_teacher=self._trails_teacher(logits))

    def _trails_teacher(self, logits: np.ndarray) -> bool:
        """Whether held-out accuracy is clearly below the teacher's on unseen rows, where that is known."""
        transfer = self.transfer
        wanted = transfer.teacher.accuracy
        if wanted is None or transfer.y is None:
            return False
        is_right = logits.argmax(axis=1) == transfer.y[self.held]
        gap = wanted - np.average(is_right, weights=transfer.weights[self.held])
        return bool(gap > max(MIN_GAP, is_right.std() / len(is_right) ** 0.5))
