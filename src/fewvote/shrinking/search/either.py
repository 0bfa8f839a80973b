"""At each size, a student or the forest's first trees, whichever is the better answer."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fewvote.data.containers import take_rows
from fewvote.shrinking.result import SmallModel
from fewvote.shrinking.search.candidate import Candidate, Candidates
from fewvote.shrinking.search.limits import Limits
from fewvote.shrinking.search.members import AMPLE_MEMBERS
from fewvote.shrinking.search.original import Original
from fewvote.shrinking.teachers.forest import training_shares

BYTES_PER_NODE = 3  # of whole trees, in flash
CLEAR = 2  # standard errors by which whole trees must beat a student


class StudentsOrTrees:
    def __init__(self, original: Original, students: Candidates, first_trees: Candidates) -> None:
        self.original = original
        self.students = students
        self.first_trees = first_trees
        self.running_nodes = np.cumsum([model.tree_.node_count for model in original.require_pool().models])

    def default(self) -> Candidate:
        return self._better(self.students.default(), Limits())

    def largest(self, limits: Limits) -> Candidate:
        if self._first(min(AMPLE_MEMBERS, len(self.running_nodes)), limits):
            return self.first_trees.largest(limits)  # so many whole trees lose less than a student on noisy labels
        return self._better(self.students.largest(limits), limits)

    def growing(self, limits: Limits) -> Iterator[Candidate]:
        def size(candidate: Candidate) -> int:
            return (candidate.model.n_nodes_ or 0) if limits.nodes or limits.members else candidate.model.n_bytes_

        largest = 0
        for student in self.students.growing(limits):
            largest = size(student)
            yield replace(self._better(student, limits), is_ample=student.is_ample)
        if self._first(1, limits):
            yield from (trees for trees in self.first_trees.growing(limits) if size(trees) > largest)

    def _first(self, n_trees: int, limits: Limits) -> Candidate | None:
        """The first trees, if they are within the limits."""
        # Counting first spares building a model that cannot fit.
        max_nodes = min(limits.nodes or np.inf, 10 * (limits.bytes or np.inf), 2 * (limits.flash or np.inf))
        if self.running_nodes[n_trees - 1] > max_nodes or n_trees > (limits.members or np.inf):
            return None
        trees = self.first_trees.largest(Limits(members=n_trees))
        return trees if limits.allow(trees.model) else None

    def _better(self, student: Candidate, limits: Limits) -> Candidate:
        """Whole trees win where bins are too coarse, as for a column of hundreds of codes that all matter."""
        first = np.flatnonzero(self.running_nodes[: limits.members] <= _as_many_nodes(student.model, limits))
        if len(first) and self._beat(first, student.model):
            return self._first(len(first), limits) or student
        return student

    def _beat(self, trees: np.ndarray, student: SmallModel) -> bool:
        """Whether on rows new to them these trees clearly beat the student, which learned those rows."""
        scored = self.original.scored_rows
        if (unseen := self.original.out_of_sample(trees, scored)) is None:
            return False
        proba, weights = unseen
        rows = self.original.rows
        y = rows.data.y[scored]
        # Classes count as they did for the forest, or trees that neglect a favoured class would win.
        tilts = training_shares(self.original.require_pool()) / np.maximum(rows.data.class_weights(), 1e-300)
        weights = weights * tilts[y]
        student_right = student.predict_proba(take_rows(rows.X, scored)).argmax(axis=1) == y
        gains = weights * (proba.argmax(axis=1) == y) - weights * student_right
        return bool(gains.sum() > CLEAR * np.linalg.norm(gains))


def _as_many_nodes(student: SmallModel, limits: Limits) -> int:
    """The nodes of whole trees that are about the student's size, in the unit that is limited."""
    if limits.nodes or limits.members:
        return student.n_nodes_ or 0
    return (student.n_flash_ or 2 * (student.n_nodes_ or 0)) // BYTES_PER_NODE
