"""Candidates made of new, small trees that the forest teaches."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fewvote.errors import Argument, InputError
from fewvote.forest.lesson import Lesson, Teacher
from fewvote.forest.refit import refit
from fewvote.jobs.shrinking.candidate import DEFAULT_FACTOR, FIRST, REFIT, Candidate
from fewvote.jobs.shrinking.limits import Limits
from fewvote.jobs.shrinking.original import Original
from fewvote.jobs.shrinking.whole import AMPLE_MEMBERS, WholeMembers
from fewvote.measures.scoring import Scorer
from fewvote.models.small import SmallModel
from fewvote.pool import Pool
from fewvote.pool.flatten import flatten_trees
from fewvote.pool.rows import take_rows
from fewvote.rules import Mean

MOST_NODES_A_ROW = 4  # beyond this, more nodes only learn noise
HALVINGS = 6  # from the default size to the smallest one tried
SIZE_TRIES = 4
SCORED_ROWS = 5000
CLEAR = 2  # standard errors by which whole trees must beat new ones


def can_refit(pool: Pool) -> bool:
    """New trees would not keep a forest's monotonic constraints."""
    return pool.bagged and pool.trusted and len(pool.classes) > 1 and pool.models[0].monotonic_cst is None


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

    def largest(self, limits: Limits) -> Candidate:
        if self._allows_first(min(AMPLE_MEMBERS, self.original.n_members_), limits):
            return self.first_trees.largest(limits)  # so many whole trees lose less than new ones on noisy labels
        most = self._most_nodes(limits)
        model = self._build(most, limits) if limits.bytes is None else self._fill_bytes(most, limits.bytes, limits)
        return self._or_whole_trees(model, limits)

    def ladder(self, limits: Limits) -> Iterator[Candidate]:
        """Ever larger models within the limits, short of the whole forest. One is the default size."""
        most = max(min(self._most_nodes(limits), self.n_nodes // 2), 1)
        default = min(self.n_nodes // DEFAULT_FACTOR, self._most_nodes(Limits()))
        doublings = (int(default * 2.0**power) for power in range(-HALVINGS, 4))
        least = 2 * len(self.original.pool.classes)
        sizes = [size for size in doublings if least <= size and (size < 0.8 * most or size == default < most)]
        for size in [*sizes, most]:
            model = self._build(size, limits)
            if limits.bytes is not None and not limits.allow(model):
                yield self._or_whole_trees(self._fill_bytes(size, limits.bytes, limits), limits)
                return
            yield replace(self._or_whole_trees(model, limits), is_ample=size >= default)
        for candidate in self.first_trees.ladder(limits):
            if (candidate.model.n_nodes_ or 0) > most:
                yield candidate

    def _allows_first(self, n_trees: int, limits: Limits) -> bool:
        n_nodes = self.running_nodes[n_trees - 1]
        # Counting first spares building a model that cannot fit.
        may_fit = n_nodes <= min(limits.nodes or np.inf, 10 * (limits.bytes or np.inf))
        return may_fit and n_trees <= (limits.members or np.inf) and limits.allow(self._first(n_trees).model)

    def _first(self, n_trees: int) -> Candidate:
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

    def _or_whole_trees(self, student: SmallModel, limits: Limits) -> Candidate:
        """The first trees instead, if on rows new to them they clearly beat `student` on rows that it learned.

        That happens where bins are too coarse, as for a column of hundreds of codes that all matter.
        """
        first = np.flatnonzero(self.running_nodes[: limits.members] <= student.n_nodes_)
        if len(first) and self._beat(first, student) and self._allows_first(len(first), limits):
            return self._first(len(first))
        return Candidate(student, REFIT)

    def _beat(self, trees: np.ndarray, student: SmallModel) -> bool:
        if (unseen := self.original.out_of_sample(trees, self.scored)) is None:
            return False
        proba, weights = unseen
        rows = self.original.rows
        y = rows.data.y[self.scored]
        # Classes count as they did for the forest, or trees that neglect a favoured class would win.
        weights = weights * _training_shares(self.original.pool)[y] / np.maximum(rows.data.class_weights()[y], 1e-300)
        student_right = student.predict_proba(take_rows(rows.X, self.scored)).argmax(axis=1) == y
        gains = weights * (proba.argmax(axis=1) == y) - weights * student_right
        return bool(gains.sum() > CLEAR * np.linalg.norm(gains))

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
            _training_shares(pool),
            self._unseen_accuracy(),
        )
        is_code = np.zeros(len(importances), bool)
        if columns.categories and not pool.transformers:
            is_code = columns.is_code
        return Lesson.of(
            teacher, rows.prepared, rows.data.y, rows.data.weights, is_code, np.random.default_rng(self.seed)
        )

    def _unseen_accuracy(self) -> float | None:
        if (unseen := self.original.out_of_sample(np.arange(self.original.n_members_), self.scored)) is None:
            return None
        proba, weights = unseen
        right = proba.argmax(axis=1) == self.original.rows.data.y[self.scored]
        return float((weights @ right + 1) / (weights.sum() + 1))


def _training_shares(pool: Pool) -> np.ndarray:
    """A tree's root holds the classes' shares of the weight that it was grown from."""
    shares = np.zeros(len(pool.classes))
    for member in pool.members:
        shares[member.codes] += member.model.tree_.value[0, 0]
    return shares / shares.sum()
