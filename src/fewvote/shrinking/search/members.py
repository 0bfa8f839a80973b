"""Candidates made of whole members."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from fewvote.ensemble.leakage.detection import LeakageError, require_no_leakage
from fewvote.ensemble.pruning.base import with_equal_weights
from fewvote.ensemble.pruning.methods import create_pruner
from fewvote.errors import Argument, InputError
from fewvote.measures.scoring import Scorer
from fewvote.profile import Labelled
from fewvote.shrinking.result import pickled_size
from fewvote.shrinking.search.candidate import ALL, DEFAULT_FACTOR, FIRST, Candidate
from fewvote.shrinking.search.limits import Limits
from fewvote.shrinking.search.original import Original

AMPLE_MEMBERS = 64  # more add little, unless they are boosted


class WholeMembers:
    """`method` is a pruner's name, or "first" for the first members in their own order."""

    def __init__(self, original: Original, method: str, scorer: Scorer, random_state: Any, limits: Limits) -> None:
        self.original = original
        self.scorer = scorer
        self.method = method
        self.eligible = (
            np.arange(len(original.require_pool().members)) if method == FIRST else _each_within(limits, original)
        )
        self._choose = self._chooser(random_state)
        self._build = cache(self._build_uncached)

    def default(self) -> Candidate:
        return self.largest(Limits(members=max(1, len(self.eligible) // DEFAULT_FACTOR)))

    def largest(self, limits: Limits) -> Candidate:
        return self._build(self._max_members(limits))

    def growing(self, limits: Limits) -> Iterator[Candidate]:
        """Ever larger models within the limits, short of the whole ensemble."""
        most = min(self._max_members(limits), len(self.original.require_pool().members) - 1)
        sizes = np.unique(np.minimum(np.round(2 ** np.arange(0, 17, 0.5)), most).astype(int))
        return (candidate for candidate in map(self._build, sizes[sizes > 0].tolist()) if limits.allow(candidate.model))

    def _max_members(self, limits: Limits) -> int:
        most = min(limits.members or len(self.eligible), len(self.eligible))
        if limits.given.keys() - {"members"}:
            # Doubling first avoids building large models that a small limit rules out.
            size = 1
            while size < most and limits.allow(self._build(size).model):
                size *= 2
            sizes = range(size // 2 + 1, min(size, most) + 1)
            most = size // 2 + bisect_left(sizes, True, key=lambda size: not limits.allow(self._build(size).model))
        if most == 0:
            raise limits.too_tight(self._build(1).model)
        return most

    def _chooser(self, random_state: Any) -> Any:
        if self.method == FIRST:
            return lambda size: with_equal_weights(np.arange(size))
        if self.original.y is None:
            raise InputError(
                "A pruner ranks members by their labels, so it needs y. Or keep the first members, unranked, with ",
                Argument("method", FIRST),
                ".",
            )
        pruner = create_pruner(self.method, random_state=random_state)
        pool = self.original.require_pool()
        rows = self.original.rows
        try:
            profile = pool.profile(rows.prepared, require_no_leakage(self.original.leakage))
        except LeakageError as error:
            raise LeakageError(
                *error.parts, " Or keep the first members, unranked, with ", Argument("method", FIRST), "."
            ) from None
        data = Labelled(profile.select(self.eligible.tolist()), rows.data.y, rows.data.sample_weight)
        return pruner.chooser(data, [pool.members[i].model for i in self.eligible])

    def _build_uncached(self, size: int) -> Candidate:
        original = self.original
        if size == original.n_members_:
            return Candidate(original.whole(), ALL)
        places, weights = self._choose(size)
        is_ample = size >= AMPLE_MEMBERS and not original.require_pool().ordered
        chosen = Candidate(original.with_members(self.eligible[places], weights), self.method, is_ample)
        if self.method == FIRST or not original.require_pool().ordered:
            return chosen
        # Boosted members mend those before them, so the first few often beat the best few.
        first = replace(chosen, model=original.with_members(*with_equal_weights(self.eligible[:size])), method=FIRST)
        return max(first, chosen, key=self._score)

    def _score(self, candidate: Candidate) -> float:
        rows = self.original.rows
        return self.scorer(candidate.model.predict_proba(rows.X), rows.data.y, rows.data.sample_weight)


def _each_within(limits: Limits, original: Original) -> np.ndarray:
    """The members that are not too large on their own."""
    limits = replace(limits, members=None)
    everyone = np.arange(len(original.require_pool().members))
    if not limits.given:
        return everyone
    sizes = [
        model.tree_.node_count if hasattr(model, "tree_") else pickled_size(model)
        for model in original.require_pool().models
    ]
    if limits.allow(original.with_members(*with_equal_weights(np.argsort(sizes)[-2:]))):
        return everyone  # the two largest fit together, which spares building each
    alone = [original.with_members(*with_equal_weights([i])) for i in everyone]
    within = everyone[[limits.allow(model) for model in alone]]
    if not len(within):
        raise limits.too_tight(
            min(alone, key=lambda model: (model.n_nodes_ or 0) if limits.bytes is None else model.n_bytes_)
        )
    return within
