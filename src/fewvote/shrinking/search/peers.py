"""Students beside the whole members of an ensemble that is no forest."""

from collections.abc import Iterator
from contextlib import suppress
from heapq import merge

from fewvote.data.containers import take_rows
from fewvote.errors import InputError
from fewvote.shrinking.search.candidate import ALL, Candidate, Candidates
from fewvote.shrinking.search.limits import Limits
from fewvote.shrinking.search.original import Original


class StudentsOrMembers:
    def __init__(self, original: Original, students: Candidates, members: Candidates) -> None:
        self.original = original
        self.students = students
        self.members = members

    def default(self) -> Candidate:
        return self.students.default()

    def largest(self, limits: Limits) -> Candidate:
        members = None
        with suppress(InputError):  # a student may still fit
            members = self.members.largest(limits)
        if members is None:
            return self.students.largest(limits)
        if members.method == ALL:
            return members
        try:
            student = self.students.largest(limits)
        except InputError:
            return members
        # On the members' own training rows, there is no telling how good they are.
        if self.original.y is None or self.original.leakage.has_training_rows:
            return student
        return max(student, members, key=self._weight_right)

    def growing(self, limits: Limits) -> Iterator[Candidate]:
        families = []
        for family in self.members, self.students:
            with suppress(InputError):  # the other may still fit
                families.append(family.growing(limits))
        return merge(*families or [self.students.growing(limits)], key=lambda candidate: candidate.model.n_bytes_)

    def _weight_right(self, candidate: Candidate) -> float:
        original = self.original
        rows = original.scored_rows
        labels = original.outputs_of(candidate.model, take_rows(original.rows.X, rows)).labels
        return float(original.weights[rows] @ (labels == original.rows.data.y[rows]))
