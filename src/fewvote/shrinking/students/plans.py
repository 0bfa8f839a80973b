"""A student within a number of bytes, made by a plan."""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from fewvote.shrinking.students.calibration import calibrated, centred
from fewvote.shrinking.students.net_student import fit_net, shape_net
from fewvote.shrinking.students.student import ByteLimit, Student
from fewvote.shrinking.students.targets import Mixture, make_targets, usual_mixture
from fewvote.shrinking.students.transfer_set import TransferSet
from fewvote.shrinking.students.tree_student import TreeBudget, fit_trees

# The families, by their names as methods of `shrink`.
NET = "net"
TREES = "refit"
SUM = "net+refit"

NET_SHARE = 0.45  # of the bytes, in a sum
CALIBRATION_BYTES = 4  # that moving the intercepts may add


@dataclass(frozen=True)
class Plan:
    family: str
    mixture: Mixture
    is_narrow: bool = False  # of a net
    takes_logs: bool = False  # of a regressor's numbers
    share: float = 1.0  # of the limit that is used
    confidence: float | None = None  # on synthetic rows, at the best temperature for held-out ones
    trails_teacher: bool = False  # in accuracy, on held-out rows

    def for_another_size(self) -> "Plan":
        """The share and the confidence hold only at the size that was tried."""
        return replace(self, share=1, confidence=None)


def usual_plan(transfer: TransferSet, family: str) -> Plan:
    """The best guess without a trial."""
    return Plan(family, usual_mixture(transfer), takes_logs=transfer.log_scale is not None)


def make_student(transfer: TransferSet, plan: Plan, budget: TreeBudget, seed: int) -> Student | None:
    """Fitted on all rows and calibrated. None if the family has no member within the budget's bytes."""
    limit = budget.bytes
    rows = np.arange(len(transfer.values))
    spare = CALIBRATION_BYTES
    while True:
        tighter = None if limit is None else replace(limit, max_bytes=limit.max_bytes - spare)
        with threadpool_limits(1):  # a net's products are too small to share, and results must not depend on threads
            student = fit_plan(transfer, plan, replace(budget, bytes=tighter), rows, 1.0, seed)
        if student is None:
            return None
        student = centred(student) if transfer.teacher.is_regressor else calibrated(student, plan.confidence)
        if limit is None or limit.allows(student):
            return student
        spare = 2 * spare + limit.measure(student) - limit.max_bytes


def fit_plan(
    transfer: TransferSet, plan: Plan, budget: TreeBudget, rows: np.ndarray, effort: float, seed: int
) -> Student | None:
    """On these rows of the transfer set. `effort` is the share of the usual training."""
    random = np.random.default_rng(seed)
    if plan.takes_logs:
        transfer = replace(transfer, scale=transfer.log_scale)
    targets = make_targets(transfer, plan.mixture, rows)
    limit = budget.bytes and _part(budget.bytes, plan.share)
    net = None
    if limit and plan.family != TREES:
        shape = shape_net(transfer, _part(limit, 1 if plan.family == NET else NET_SHARE).allows, plan.is_narrow)
        if shape is None:
            return None
        net = fit_net(transfer, shape, targets, effort, random)
    if plan.family == NET:
        return net
    return fit_trees(transfer, targets, replace(budget, bytes=limit), effort, random, net)


def _part(limit: ByteLimit, share: float) -> ByteLimit:
    return replace(limit, max_bytes=int(share * limit.max_bytes))
