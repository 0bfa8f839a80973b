"""Candidates made of new, small trees that the forest teaches."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fewvote.errors import Argument, InputError
from fewvote.forest.lesson import Lesson, Teacher
from fewvote.forest.refit import refit
from fewvote.jobs.shrinking.limits import Limits
from fewvote.jobs.shrinking.original import Original
from fewvote.jobs.shrinking.whole import FIRST, WholeMembers
from fewvote.measures.scoring import Scorer
from fewvote.models.small import SmallForest, SmallModel
from fewvote.pool import Pool
from fewvote.pool.flatten import flatten_trees
from fewvote.pool.rows import take_rows
from fewvote.rules import Mean

REFIT = "refit"
MOST_NODES_A_ROW = 4  # beyond this, more nodes only learn noise
ENOUGH_TREES = 64  # so many whole trees lose less than new ones do on noisy labels
LADDER_SPAN = 2000  # the smallest size tried, as a part of the forest
SIZE_TRIES = 4
SCORED_ROWS = 5000


def can_refit(pool: Pool) -> bool:
    """New trees would not keep a forest's monotonic constraints."""
    return pool.bagged and pool.trusted and len(pool.classes) > 1 and pool.models[0].monotonic_cst is None


def kept_whole_trees(model: SmallModel) -> bool:
    return not (isinstance(model, SmallForest) and model.forest.softmax)


class Regrown:
    def __init__(self, original: Original, scorer: Scorer, random_state: Any) -> None:
        if not can_refit(original.pool):
            raise InputError(
                Argument("method", REFIT),
                " needs a random forest, extra trees or bagged trees, with no monotonic constraints.",
            )
        self.original, self.seed = original, check_random_state(random_state).randint(2**31 - 1)
        self.first_trees = WholeMembers(original, FIRST, scorer, random_state, Limits())
        self.running_nodes = np.cumsum([model.tree_.node_count for model in original.pool.models])
        self.n_nodes = int(self.running_nodes[-1])
        self.n_trained = int(original.pool.models[0].tree_.n_node_samples[0])
        self.scored = slice(None, None, -(-len(original.rows.data.y) // SCORED_ROWS))

    def largest(self, limits: Limits) -> SmallModel:
        if self._allows_first(min(ENOUGH_TREES, self.original.n_members_), limits):
            return self.first_trees.largest(limits)
        most = self._most_nodes(limits)
        model = self._build(most, limits) if limits.bytes is None else self._fill_bytes(most, limits.bytes, limits)
        return self._or_whole_trees(model, limits)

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
                yield self._or_whole_trees(self._fill_bytes(size, limits.bytes, limits), limits)
                return
            yield self._or_whole_trees(model, limits)
        yield from (model for model in self.first_trees.ladder(limits) if (model.n_nodes_ or 0) > sizes[0])

    def _allows_first(self, n_trees: int, limits: Limits) -> bool:
        n_nodes = self.running_nodes[n_trees - 1]
        # Counting first spares building a model that cannot fit.
        may_fit = n_nodes <= min(limits.nodes or np.inf, 10 * (limits.bytes or np.inf))
        return may_fit and n_trees <= (limits.members or np.inf) and limits.allow(self._first(n_trees))

    def _first(self, n_trees: int) -> SmallModel:
        return self.first_trees.largest(Limits(members=n_trees))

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

    def _or_whole_trees(self, taught: SmallModel, limits: Limits) -> SmallModel:
        """The first trees instead, if they do better on rows new to them than `taught` does on rows that it learned.

        That happens where bins are too coarse, as for a column of hundreds of codes that all matter.
        """
        first = np.flatnonzero(self.running_nodes[: limits.members] <= taught.n_nodes_)
        if not len(first) or (unseen := self._unseen(first)) is None:
            return taught
        rows, (proba, weights) = self.original.rows, unseen
        learned = taught.predict(take_rows(rows.X, self.scored)) == taught.classes_[rows.data.y[self.scored]]
        if weights @ (proba.argmax(axis=1) == rows.data.y[self.scored]) <= weights @ learned:
            return taught
        return self._first(len(first)) if self._allows_first(len(first), limits) else taught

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
            is_code = columns.is_code
        return Lesson.of(
            teacher, rows.prepared, rows.data.y, rows.data.weights, is_code, np.random.default_rng(self.seed)
        )

    def _unseen_accuracy(self) -> float | None:
        if (unseen := self._unseen(np.arange(self.original.n_members_))) is None:
            return None
        proba, weights = unseen
        right = proba.argmax(axis=1) == self.original.rows.data.y[self.scored]
        return float((weights @ right + 1) / (weights.sum() + 1))

    def _unseen(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The scored rows' support from those of these members that never saw them, and the rows' weights."""
        pool, rows, seen = self.original.pool, self.original.rows, self.original.seen
        if seen.trained and seen.in_bag is None:
            return None
        profile = pool.profile(rows.prepared[self.scored], None if seen.in_bag is None else seen.in_bag[:, self.scored])
        proba = Mean().support(profile.select(members.tolist()))
        return proba, rows.data.weights[self.scored] * proba.any(axis=1)
