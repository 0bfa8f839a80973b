"""Candidates made by distillation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fewvote.backends.c.costs import Costs
from fewvote.errors import InputError
from fewvote.shrinking.result import StandaloneModel
from fewvote.shrinking.search.candidate import DEFAULT_FACTOR, Candidate
from fewvote.shrinking.search.limits import Limits
from fewvote.shrinking.search.original import Original, bytes_of
from fewvote.shrinking.search.segments import segment_weights
from fewvote.shrinking.students.budget import Budget
from fewvote.shrinking.students.disputes import with_disputed_rows
from fewvote.shrinking.students.net_student import shape_net, smallest_net
from fewvote.shrinking.students.plans import TREES, Plan, make_student, usual_plan
from fewvote.shrinking.students.selection import choose_plan
from fewvote.shrinking.students.student import Student, constant_student, reading_student
from fewvote.shrinking.students.transfer_set import TransferSet, make_transfer_set

MAX_NODES_PER_ROW = 4  # beyond this, more nodes only learn noise
HALVINGS = 6  # from the ample size to the smallest one tried
DOUBLINGS = 3  # and to the largest
AMPLE_BYTES_PER_ROW = 2
MIN_AMPLE_BYTES = 4000
MAX_AMPLE_BYTES = 256_000
FOREST_NODES_PER_BYTE = 5
MIN_BYTES = 400  # in fewer, code leaves no room for tables
MIN_LEARNED_BYTES = 1200  # by default, beside the code that reads a row
MIN_BYTES_PER_CLASS = 100
MAX_READING_SHARE = 0.75  # of a limit on the device, that reading a row may take
CATCH_UP = 4  # times the ample size, for a student that trails its teacher
TRIAL_BYTES = 3000  # at which one plan is chosen for all the sizes below the ample one


class Students:
    """Sized in nodes where those or members are limited, and otherwise in bytes."""

    def __init__(self, original: Original, families: Sequence[str], random_state: Any) -> None:
        self.original = original
        self.limits = original.limits
        self.teacher = original.teacher
        self.families = families
        self.notes = original.student_notes
        self.seed = check_random_state(random_state).randint(2**31 - 1)
        self.n_rows = max(self.teacher.n_rows or 0, len(original.rows))
        self._flash_plan = cache(lambda n_bytes: self._plan(self._flash_budget(n_bytes)))

    def default(self) -> Candidate:
        plan = self._flash_plan(self._ample_bytes)
        if plan.trails_teacher:  # as where new rows resemble single training rows, which take room to remember
            return self._of_flash(CATCH_UP * self._ample_bytes, plan.for_another_size())
        return self._of_flash(self._ample_bytes, plan)

    def largest(self, limits: Limits) -> Candidate:
        self._check_room(limits)
        if limits.nodes or limits.members:
            return self._of_nodes(self._max_nodes(limits), limits)
        budget = self._budget(limits) if limits.bytes or limits.flash else self._flash_budget(self._ample_bytes)
        return self._of_bytes(budget, self._plan(budget))

    def growing(self, limits: Limits) -> Iterator[Candidate]:
        self._check_room(limits)
        return self._growing_nodes(limits) if limits.nodes or limits.members else self._growing_bytes(limits)

    def _growing_nodes(self, limits: Limits) -> Iterator[Candidate]:
        most = self._max_nodes(limits)
        n_nodes = self.original.n_nodes_
        ample = min(n_nodes // DEFAULT_FACTOR if n_nodes else self.n_rows, self._max_nodes(Limits()))
        sizes = [size for size in _doublings(ample) if 2 * self.teacher.n_scores <= size < 0.8 * most]
        for size in [*sizes, most]:
            yield replace(self._of_nodes(size, limits), is_ample=size >= ample)

    def _growing_bytes(self, limits: Limits) -> Iterator[Candidate]:
        ample = self._ample_bytes
        most = min(limits.flash or np.inf, limits.bytes or np.inf)
        previous_bytes = 0
        for size in _doublings(ample):
            if size >= 0.8 * most:
                break
            if size >= MIN_BYTES and self._has_room(size):
                plan = self._flash_plan(ample if size >= ample else int(min(TRIAL_BYTES, ample, most)))
                candidate = self._of_flash(size, plan if size == ample else plan.for_another_size())
                if not limits.allow(candidate.model):
                    break
                if candidate.model.n_bytes_ > previous_bytes or size == ample:
                    previous_bytes = candidate.model.n_bytes_
                    yield replace(candidate, is_ample=size >= ample)
        if limits.given:
            yield replace(self.largest(limits), is_ample=most >= ample)

    @cached_property
    def _ample_bytes(self) -> int:
        """The flash that is trusted with no validation rows. More rows can teach more."""
        ample = int(np.clip(AMPLE_BYTES_PER_ROW * self.n_rows, MIN_AMPLE_BYTES, MAX_AMPLE_BYTES))
        if self.teacher.prior is not None:  # a forest, whose nodes say little each
            ample = min(ample, (self.original.n_nodes_ or 0) // FOREST_NODES_PER_BYTE)
        if (original_bytes := bytes_of(self.original)) is not None:
            ample = min(ample, original_bytes // 10)
        learned = max(MIN_LEARNED_BYTES, MIN_BYTES_PER_CLASS * self.teacher.n_scores)
        return max(ample, self._flash_of(reading_student(self._transfer)) + learned)

    def _max_nodes(self, limits: Limits) -> int:
        useful = MAX_NODES_PER_ROW * self.n_rows
        n_nodes = self.original.n_nodes_ or useful
        n_members = self.original.n_members_ or 1
        as_many_trees = n_nodes * (limits.members or n_members) // n_members
        return max(min(limits.nodes or as_many_trees, n_nodes, useful), 1)

    def _of_nodes(self, n_nodes: int, limits: Limits) -> Candidate:
        budget = replace(self._budget(limits), max_nodes=n_nodes, max_trees=limits.members)
        plan = usual_plan(self._transfer, TREES)
        if plan.takes_logs:
            plan = replace(choose_plan(self._transfer, [TREES], budget, self.seed), share=1)
        student = make_student(self._transfer, plan, budget, self.seed)
        return Candidate(self._model(student or self._least), TREES)

    def _of_flash(self, n_bytes: int, plan: Plan) -> Candidate:
        return self._of_bytes(self._flash_budget(n_bytes), plan)

    def _of_bytes(self, budget: Budget, plan: Plan) -> Candidate:
        """A plan that does not fit gives way to a simpler one."""
        for family in dict.fromkeys([plan.family, *self.families]):
            if student := make_student(self._transfer, replace(plan, family=family), budget, self.seed):
                return Candidate(self._model(student), family)
        if TREES not in self.families:
            raise InputError("No net fits these rows and limits. Leave the method at auto.")
        return Candidate(self._model(self._least), TREES)

    def _plan(self, budget: Budget) -> Plan:
        """Each plan's trial shows what the students after it must learn more of."""
        plan = choose_plan(self._transfer, self.families, budget, self.seed)
        if plan.pilot is not None:
            self._transfer = with_disputed_rows(self._transfer, plan.pilot, np.random.default_rng(self.seed + 1))
        return plan

    def _has_room(self, n_bytes: int) -> bool:
        budget = self._flash_budget(n_bytes)
        return budget.allows(self._least) if TREES in self.families else bool(shape_net(self._transfer, budget.allows))

    def _check_room(self, limits: Limits) -> None:
        def smallest() -> StandaloneModel:
            return self._model((TREES not in self.families and smallest_net(self._transfer)) or self._least)

        if not limits.allow(smallest()) and self._transfer.behaviour.lines:
            self._transfer.behaviour.lines = []
            self.notes.append("The original follows a trend beyond its rows, but the limits leave no room for it.")
        if not limits.allow(smallest()):
            raise limits.too_tight(smallest())

    @property
    def _least(self) -> Student:
        return constant_student(self._transfer)

    def _flash_budget(self, n_bytes: int) -> Budget:
        return replace(self._budget(self.limits), max_bytes=n_bytes, bytes_of=self._flash_of)

    def _flash_of(self, student: Student) -> int:
        return Costs.of(self._model(student).model).flash

    def _budget(self, limits: Limits) -> Budget:
        """Where both the file and the flash are limited, the one that is nearer its limit counts."""
        given = {unit: limit for unit, limit in limits.given.items() if unit in ("bytes", "flash")}
        least = min(given.values(), default=None)

        def bytes_of(student: Student) -> int:
            model = self._model(student)
            return max((-(-getattr(model, f"n_{unit}_") * least // limit) for unit, limit in given.items()), default=0)

        def strain_of(student: Student) -> float:
            return limits.strain(Costs.of(self._model(student).model))

        is_timed = limits.cycles or limits.stack
        return Budget(
            MAX_NODES_PER_ROW * self.n_rows, None, least, bytes_of, strain_of if is_timed else None, limits.cycles
        )

    def _model(self, student: Student) -> StandaloneModel:
        return self.original.student(self._transfer.behaviour, **student.fields())

    def _is_dear_to_read(self, transfer: TransferSet) -> bool:
        """A device with no hardware for doubles links kilobytes of routines for them, which take long too."""
        if all(formula.is_whole for formula in self.teacher.formulas):
            return False
        costs = Costs.of(self.original.student(transfer.behaviour, **reading_student(transfer).fields()).model)
        return max(costs.flash / (self.limits.flash or np.inf), self.limits.strain(costs)) > MAX_READING_SHARE

    @cached_property
    def _transfer(self) -> TransferSet:
        original = self.original
        # Labels would pull a regressor's student toward their mean, whatever its teacher was trained to predict.
        y = original.y if original.adapted.follows_labels and not self.teacher.is_regressor else None
        weights = original.weights * segment_weights(original.segments, len(original.rows))
        transfer = make_transfer_set(self.teacher, y, weights, np.random.default_rng(self.seed))
        if self._is_dear_to_read(transfer):
            transfer = make_transfer_set(self.teacher.without_doubles(), y, weights, np.random.default_rng(self.seed))
            self.notes.append(
                "The limits leave no room for arithmetic in doubles, so the student does without the hour of the day "
                "and the last digits of very large numbers."
            )
        original.behaviour = transfer.behaviour
        if transfer.n_unread:
            self.notes.append(
                f"A student reads at most the {len(transfer.bins.columns):,} columns that matter most here, so it "
                f"does without {transfer.n_unread:,} others."
            )
        return transfer


def _doublings(ample: int) -> list[int]:
    return [int(ample * 2.0**power) for power in range(-HALVINGS, DOUBLINGS + 1)]
