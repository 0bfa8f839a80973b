"""Candidates made of new, small trees that the forest teaches."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fewvote.forest.lesson import Lesson, Teacher
from fewvote.forest.refit import refit
from fewvote.jobs.shrinking.limits import Limits
from fewvote.jobs.shrinking.original import Original
from fewvote.models.small import SmallModel
from fewvote.pool import Pool
from fewvote.pool.flatten import flatten_trees
from fewvote.rules import Mean

REFIT = "refit"
MOST_NODES_A_ROW = 4  # beyond this, more nodes only learn noise
LADDER_SPAN = 2000  # the smallest size tried, as a part of the forest
SIZE_TRIES = 4
SCORED_ROWS = 5000


def can_refit(pool: Pool) -> bool:
    """New trees would not keep a forest's monotonic constraints."""
    return pool.bagged and pool.trusted and len(pool.classes) > 1 and pool.models[0].monotonic_cst is None


class Regrown:
    def __init__(self, original: Original, random_state: Any) -> None:
        if not can_refit(original.pool):
            raise ValueError(
                f'method="{REFIT}" needs a random forest, extra trees or bagged trees, with no monotonic constraints.'
            )
        self.original, self.seed = original, check_random_state(random_state).randint(2**31 - 1)
        self.n_nodes = original.n_nodes_ or 0
        self.n_trained = int(original.pool.models[0].tree_.n_node_samples[0])

    def largest(self, limits: Limits) -> SmallModel:
        if self._allows_whole(limits):
            return self.original.whole()
        most = self._most_nodes(limits)
        return self._build(most, limits) if limits.bytes is None else self._fill_bytes(most, limits.bytes, limits)

    def ladder(self, limits: Limits) -> Iterator[SmallModel]:
        """Ever larger models within the limits, short of the whole forest."""
        most = min(self._most_nodes(limits), self.n_nodes // 2)
        sizes: list[int] = []
        while most >= max(self.n_nodes / LADDER_SPAN, 2 * len(self.original.pool.classes)) or not sizes:
            sizes.append(max(most, 1))
            most //= 2
        for size in reversed(sizes):
            model = self._build(size, limits)
            if limits.bytes is not None and not limits.allow(model):
                yield self._fill_bytes(size, limits.bytes, limits)
                return
            yield model

    def _allows_whole(self, limits: Limits) -> bool:
        counts_fit = (limits.members or np.inf) >= self.original.n_members_ and (limits.nodes or np.inf) >= self.n_nodes
        return counts_fit and (
            limits.bytes is None or (limits.bytes > self.n_nodes / 10 and limits.allow(self.original.whole()))
        )

    def _most_nodes(self, limits: Limits) -> int:
        as_many_trees = self.n_nodes * (limits.members or self.original.n_members_) // self.original.n_members_
        useful = MOST_NODES_A_ROW * max(self.n_trained, len(self.original.rows.data.y))
        return min(limits.nodes or as_many_trees, self.n_nodes, useful)

    def _fill_bytes(self, most: int, max_bytes: int, limits: Limits) -> SmallModel:
        """Bytes grow almost in line with nodes, so a few tries come close to the limit."""
        best = self._build(1, limits)
        if not limits.allow(best):
            raise limits.too_tight(best)
        fixed, fits, tries = best.n_bytes_, 1, 0
        size = int((max_bytes - fixed) / (2.5 + len(best.classes_) / 4))
        while (size := min(size, most)) > fits and (tries < SIZE_TRIES or fits == 1):
            model, tries = self._build(size, limits), tries + 1
            used = max(model.n_bytes_ - fixed, 1) / max(max_bytes - fixed, 1)
            if limits.allow(model):
                best, fits = model, size
                if used > 0.9:
                    break
            else:
                most = size - 1
            size = int(size * 0.96 / used)
        return best

    def _build(self, n_nodes: int, limits: Limits) -> SmallModel:
        return self.original.with_forest(refit(self._lesson, n_nodes, limits.members, np.random.default_rng(self.seed)))

    @cached_property
    def _lesson(self) -> Lesson:
        pool, rows, columns = self.original.pool, self.original.rows, self.original.input_columns
        importances = np.zeros(rows.prepared.shape[1])
        for member in pool.members:
            np.add.at(
                importances,
                np.arange(len(importances)) if member.features is None else member.features,
                member.model.feature_importances_.clip(min=0),
            )
        teacher = Teacher(
            flatten_trees(pool, Mean()),
            importances / max(importances.sum(), 1e-300),
            self.n_trained,
            self._unseen_accuracy(),
        )
        is_code = np.zeros(len(importances), bool)
        if columns.categories and not pool.transformers:
            is_code = np.array([name in columns.categories for name in columns.names or ()])
        return Lesson.of(
            teacher, rows.prepared, rows.data.y, rows.data.weights, is_code, np.random.default_rng(self.seed)
        )

    def _unseen_accuracy(self) -> float | None:
        pool, rows, seen = self.original.pool, self.original.rows, self.original.seen
        if seen.trained and seen.in_bag is None:
            return None
        some = slice(None, None, -(-len(rows.data.y) // SCORED_ROWS))
        profile = pool.profile(rows.prepared[some], None if seen.in_bag is None else seen.in_bag[:, some])
        proba, weights = Mean().support(profile), rows.data.weights[some]
        weights = weights * proba.any(axis=1)
        return float((weights @ (proba.argmax(axis=1) == rows.data.y[some]) + 1) / (weights.sum() + 1))
