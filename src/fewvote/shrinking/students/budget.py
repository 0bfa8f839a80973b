"""What a student may take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from fewvote.shrinking.students.student import Student


@dataclass
class Budget:
    max_nodes: int
    max_trees: int | None = None
    max_bytes: int | None = None
    bytes_of: Callable[[Student], int] = lambda student: 0
    strain_of: Callable[[Student], float] | None = None  # the largest share that it takes of the cycles or the stack
    max_cycles: int | None = None

    def allows(self, student: Student) -> bool:
        return self.has_bytes_for(student) and self.has_time_for(student)

    def has_bytes_for(self, student: Student) -> bool:
        return self.max_bytes is None or self.bytes_of(student) <= self.max_bytes

    def has_time_for(self, student: Student) -> bool:
        return self.strain_of is None or self.strain_of(student) <= 1

    def share(self, share: float, of_time: bool = False) -> Self:
        """Of the bytes."""
        strain_of = self.strain_of
        return replace(
            self,
            max_bytes=self.max_bytes and int(share * self.max_bytes),
            strain_of=(lambda student: strain_of(student) / share) if strain_of and of_time else strain_of,
        )
