"""Hear the members in turn, and stop on each row once its answer is sure enough."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from fewvote.errors import InputError
from fewvote.profile import Block
from fewvote.profile.scales import softmax
from fewvote.rules.array_spec import ArraySpec
from fewvote.rules.decisions import Decision

FLOOR = 1e-6
NEVER = 1e9  # a threshold that no margin reaches
ARRAY_SPECS = {
    "order": ArraySpec(("stages",)),
    "in_whole": ArraySpec(("stages",)),
    "tables": ArraySpec(("voters", "classes", "classes")),
    "weights": ArraySpec(("pools", "stages")),
    "intercepts": ArraySpec(("pools", "classes")),
    "thresholds": ArraySpec(("stages",)),
}


@dataclass(eq=False)
class Cascade:
    """After each stage, a log pool of the members so far guesses what the whole blend would say.

    The first stages have a pool each, and the last pool serves all the rest.
    """

    order: np.ndarray  # the member of each stage
    in_whole: np.ndarray  # whether the whole blend has that member, or it only helps to stop
    tables: np.ndarray  # the evidence in each vote of each stage's member; empty for probabilities
    weights: np.ndarray
    intercepts: np.ndarray
    thresholds: np.ndarray  # the margin at which a row stops, at each stage

    @classmethod
    def without_stops(cls, n_members: int, n_classes: int) -> "Cascade":
        return cls(
            order=np.arange(n_members),
            in_whole=np.ones(n_members, bool),
            tables=np.zeros((0, n_classes, n_classes)),
            weights=np.zeros((1, n_members)),
            intercepts=np.zeros((1, n_classes)),
            thresholds=np.full(n_members, NEVER),
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], n_members: int, n_classes: int) -> "Cascade":
        """From numbers that may be damaged."""
        cascade = cls(**{field.name: arrays[field.name] for field in fields(cls)})
        lengths = {"stages": n_members, "classes": n_classes, "voters": n_members if len(cascade.tables) else 0}
        is_sound = all(spec.allows(arrays[name], lengths) for name, spec in ARRAY_SPECS.items())
        if not (is_sound and np.array_equal(np.sort(cascade.order), np.arange(n_members))):
            raise InputError("its order of members, or its rules for stopping, are impossible")
        return cascade

    @property
    def whole_members(self) -> np.ndarray:
        return np.sort(self.order[self.in_whole])


def evidence(tables: np.ndarray, stage: int, block: Block, member: int, rows: np.ndarray) -> np.ndarray:
    """What one member of the block says for each class, on rows where it is present."""
    if len(tables):
        return tables[stage].take(block.votes[member].take(rows), axis=0)
    return np.log(np.maximum(block.proba[member].take(rows, axis=0), FLOOR), dtype=np.float64)


class Walk:
    """Some rows on their way through a cascade. `proba` is each row's latest guess."""

    def __init__(self, cascade: Cascade, decision: Decision, n_rows: int) -> None:
        n_classes = cascade.intercepts.shape[1]
        self.cascade = cascade
        self.decision = decision
        self.is_open = np.ones(n_rows, bool)
        self.proba = np.tile(softmax(cascade.intercepts[-1:]), (n_rows, 1))
        # For each stage with a pool of its own: what was said, above a line of zeros, and each row's line in that.
        self._early: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._last_pool = np.zeros((n_rows, n_classes))

    def hear(self, stage: int, rows: np.ndarray, said: np.ndarray) -> None:
        cascade = self.cascade
        self._last_pool[rows] += cascade.weights[-1, stage] * said
        if stage < len(cascade.weights) - 1:
            logits = cascade.weights[stage, stage] * said + cascade.intercepts[stage]
            for earlier, (table, lines) in self._early.items():
                logits += cascade.weights[stage, earlier] * table.take(lines.take(rows), axis=0)
            lines = np.full(len(self.is_open), len(rows))
            lines[rows] = np.arange(len(rows))
            self._early[stage] = (np.vstack([said, np.zeros(said.shape[1])]), lines)
        else:
            logits = self._last_pool[rows] + cascade.intercepts[-1]
        proba = softmax(logits)
        self.proba[rows] = proba
        if cascade.thresholds[stage] < NEVER:
            self.is_open[rows] = self.decision.margins(proba) < cascade.thresholds[stage]

    def hear_in(self, block: Block, stage: int) -> None:
        """From a block of all the members. One that is absent is passed over."""
        member = self.cascade.order[stage]
        rows = np.flatnonzero(self.is_open & block.present[member])
        if len(rows):
            self.hear(stage, rows, evidence(self.cascade.tables, stage, block, member, rows))

    @classmethod
    def through(cls, cascade: Cascade, decision: Decision, block: Block) -> "Walk":
        walk = cls(cascade, decision, block.n_rows)
        for stage in range(len(cascade.order)):
            if not walk.is_open.any():
                break
            walk.hear_in(block, stage)
        return walk
