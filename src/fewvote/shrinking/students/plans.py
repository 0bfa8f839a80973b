"""A student within a number of bytes, made by a plan."""

from dataclasses import dataclass, field, replace

import numpy as np
from threadpoolctl import threadpool_limits

from fewvote.shrinking.students.budget import Budget
from fewvote.shrinking.students.calibration import calibrated, centred
from fewvote.shrinking.students.net_student import fit_net, shape_net
from fewvote.shrinking.students.student import Student, empty_student
from fewvote.shrinking.students.targets import Mixture, make_targets, usual_mixture
from fewvote.shrinking.students.transfer_set import TransferSet
from fewvote.shrinking.students.tree_student import TreeShape, fit_trees

# The families, by their names as methods of `shrink`.
NET = "net"
TREES = "refit"
SUM = "net+refit"

NET_SHARE = 0.45  # of the bytes, in a sum
CALIBRATION_BYTES = 4  # that moving the intercepts may add; a net's shape leaves room for them
TIGHTENING = 0.97  # of the budget, for another try at a student that passed it


@dataclass(frozen=True)
class Plan:
    family: str
    mixture: Mixture
    is_narrow: bool = False  # of a net
    shape: TreeShape = field(default_factory=TreeShape)
    takes_logs: bool = False  # of a regressor's numbers
    share: float = 1.0  # of the limit that is used
    confidence: float | None = None  # on synthetic rows, at the best temperature for held-out ones
    trails_teacher: bool = False  # in accuracy, on held-out rows
    pilot: Student | None = field(default=None, compare=False)  # the student of its trial

    def for_another_size(self) -> "Plan":
        """The share and the confidence hold only at the size that was tried."""
        return replace(self, share=1, confidence=None)


def usual_plan(transfer: TransferSet, family: str) -> Plan:
    """The best guess without a trial."""
    return Plan(family, usual_mixture(transfer), takes_logs=transfer.log_scale is not None)


def make_student(transfer: TransferSet, plan: Plan, budget: Budget, seed: int) -> Student | None:
    """Fitted on all rows and calibrated. None if the family has no member within the budget."""
    rows = np.arange(len(transfer.values))
    tighter = replace(
        budget, max_bytes=budget.max_bytes and budget.max_bytes - CALIBRATION_BYTES * (plan.family != NET)
    )
    while True:
        with threadpool_limits(1):  # a net's products are too small to share, and results must not depend on threads
            student = fit_plan(transfer, plan, tighter, rows, 1.0, seed)
        if student is None:
            return None
        student = centred(student) if transfer.teacher.is_regressor else calibrated(student, plan.confidence)
        if budget.allows(student):
            return student
        tighter = tighter.share(TIGHTENING, of_time=True)


def fit_plan(
    transfer: TransferSet, plan: Plan, budget: Budget, rows: np.ndarray, effort: float, seed: int
) -> Student | None:
    """On these rows of the transfer set. `effort` is the share of the usual training."""
    random = np.random.default_rng(seed)
    if plan.takes_logs:
        transfer = replace(transfer, scale=transfer.log_scale)
    targets = make_targets(transfer, plan.mixture, rows)
    budget = budget.share(plan.share)
    student = empty_student(transfer)
    if plan.family != TREES:
        own = budget if plan.family == NET else budget.share(NET_SHARE, of_time=True)
        if (shape := shape_net(transfer, own.allows, plan.is_narrow)) is None:
            return None
        student = fit_net(transfer, shape, targets, effort, random)
    return student if plan.family == NET else fit_trees(student, targets, budget, plan.shape, effort, random)
