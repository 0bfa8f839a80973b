"""Candidates made by distillation."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fewvote.distill.transfer_set import TransferSet, make_transfer_set
from fewvote.distill.tree_student import fit_trees
from fewvote.jobs.shrinking.candidate import DEFAULT_FACTOR, REFIT, Candidate
from fewvote.jobs.shrinking.limits import Limits
from fewvote.jobs.shrinking.original import Original
from fewvote.results.small import SmallModel

MAX_NODES_A_ROW = 4  # beyond this, more nodes only learn noise
HALVINGS = 6  # from the default size to the smallest one tried
SIZE_TRIES = 4


class TreeStudents:
    def __init__(self, original: Original, random_state: Any) -> None:
        self.teacher = original.teacher
        self.original = original
        self.seed = check_random_state(random_state).randint(2**31 - 1)
        self.n_nodes = original.n_nodes_ or MAX_NODES_A_ROW * len(original.rows)

    def largest(self, limits: Limits) -> Candidate:
        most = self._max_nodes(limits)
        model = self._build(most, limits) if limits.bytes is None else self._fill_bytes(most, limits.bytes, limits)
        return Candidate(model, REFIT)

    def growing(self, limits: Limits) -> Iterator[Candidate]:
        """Ever larger models within the limits, short of the whole forest. One is the default size."""
        most = max(min(self._max_nodes(limits), self.n_nodes // 2), 1)
        default = min(self.n_nodes // DEFAULT_FACTOR, self._max_nodes(Limits()))
        doublings = (int(default * 2.0**power) for power in range(-HALVINGS, 4))
        least = 2 * len(self.original.classes)
        sizes = [size for size in doublings if least <= size and (size < 0.8 * most or size == default < most)]
        for size in [*sizes, most]:
            model = self._build(size, limits)
            if limits.bytes is not None and not limits.allow(model):
                yield Candidate(self._fill_bytes(size, limits.bytes, limits), REFIT)
                return
            yield Candidate(model, REFIT, is_ample=size >= default)

    def _max_nodes(self, limits: Limits) -> int:
        original = self.original
        as_many_trees = self.n_nodes * (limits.members or original.n_members_ or 1) // (original.n_members_ or 1)
        n_trained = self.teacher.n_rows or 0
        useful = MAX_NODES_A_ROW * max(n_trained, len(original.rows))
        return min(limits.nodes or as_many_trees, self.n_nodes, useful)

    def _fill_bytes(self, most: int, max_bytes: int, limits: Limits) -> SmallModel:
        """Bytes grow almost in line with nodes, so a few tries come close to the limit."""
        best = self._build(1, limits)
        if not limits.allow(best):
            raise limits.too_tight(best)
        fixed_bytes = best.n_bytes_
        best_size = 1
        n_tries = 0
        size = int((max_bytes - fixed_bytes) / (2.5 + len(best.classes_) / 4))
        while (size := min(size, most)) > best_size and (n_tries < SIZE_TRIES or best_size == 1):
            model = self._build(size, limits)
            n_tries += 1
            used = max(model.n_bytes_ - fixed_bytes, 1) / max(max_bytes - fixed_bytes, 1)
            if limits.allow(model):
                best = model
                best_size = size
                if used > 0.9:
                    break
            else:
                most = size - 1
            size = int(size * 0.96 / used)
        return best

    def _build(self, n_nodes: int, limits: Limits) -> SmallModel:
        trees, link = fit_trees(self._transfer_set, n_nodes, limits.members, np.random.default_rng(self.seed))
        return self.original.student(trees=trees, link=link)

    @cached_property
    def _transfer_set(self) -> TransferSet:
        original = self.original
        y = original.outputs(original.rows.X).labels if original.y is None else original.y
        return make_transfer_set(self.teacher, y, original.weights, np.random.default_rng(self.seed))
