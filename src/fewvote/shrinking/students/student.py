"""A student's parts, which add up whole-number scores, and the model that they make."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewvote.model.file_format import PARTS
from fewvote.model.firmware import Firmware
from fewvote.model.link import IDENTITY, SOFTMAX, Link
from fewvote.model.part import Part, sum_scores
from fewvote.model.trees import LEAF, Trees
from fewvote.shrinking.students.lines import trend_of
from fewvote.shrinking.students.loss import start_of
from fewvote.shrinking.students.number_scale import SCORE_UNIT
from fewvote.shrinking.students.transfer_set import TransferSet

MAX_SCORE_UNIT = 1 / 64  # in logits


@dataclass
class Student:
    """Its parts read the transfer set's columns."""

    transfer: TransferSet
    intercepts: np.ndarray
    unit: float  # the logits, or for numbers the standard deviations, that one point of score stands for
    parts: tuple[Part, ...] = ()
    decision_offsets: np.ndarray | None = None
    layout: str | None = None  # of its trees in C, if it was made for one

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return sum_scores([part.lower() for part in self.parts], self.intercepts, self.transfer.values[rows])

    def adding(self, part: Part) -> "Student":
        return replace(self, parts=tuple(sorted([*self.parts, part], key=lambda one: PARTS.index(type(one)))))

    def with_trend(self) -> "Student":
        """Of a regressor that carries on beyond its rows."""
        transfer = self.transfer
        if transfer.scale is None or transfer.scale.kind != IDENTITY or not (lines := transfer.behaviour.lines):
            return self
        features = [transfer.place_of(line.column) for line in lines]
        return self.adding(trend_of(lines, features, self.unit * transfer.scale.spread))

    def logits(self, rows: np.ndarray) -> np.ndarray:
        return self.unit * self.scores(rows)

    def numbers(self, rows: np.ndarray) -> np.ndarray:
        link, start = self._link()
        return link(start + self.scores(rows)[:, 0])

    def _link(self) -> tuple[Link, int]:
        """With what it needs added to the scores."""
        scale = self.transfer.scale
        return (Link(SOFTMAX, float(self.unit)), 0) if scale is None else scale.link(float(self.unit))

    def fields(self) -> dict[str, Any]:
        """A model's fields, but for its columns and classes. It keeps only the lookups that are read."""
        transfer = self.transfer
        is_read = np.zeros(len(transfer.bins.columns), bool)
        for part in self.parts:
            is_read[part.lower().read_features] = True
        first_lookup = len(is_read) - len(transfer.lookups)
        kept = np.flatnonzero(is_read[first_lookup:])
        n_features = len(transfer.teacher.sources)
        feature_of = transfer.bins.columns.copy()
        feature_of[first_lookup + kept] = n_features + np.arange(len(kept))
        link, start = self._link()
        return {
            "parts": tuple(part.renumbered(feature_of, n_features + len(kept)) for part in self.parts),
            "steps": tuple(transfer.lookups[place] for place in kept),
            "intercepts": self.intercepts + start,
            "decision_offsets": self.decision_offsets,
            "link": link,
            "firmware": Firmware(layout=self.layout),
        }


def whole_offsets(logits: np.ndarray, unit: float) -> np.ndarray:
    """In points of score. Of several classes the first is at zero, which changes no probability."""
    return np.rint((logits - logits[0] if len(logits) > 1 else logits) / unit).astype(np.int64)


def score_unit(n_scores: int) -> float:
    return SCORE_UNIT if n_scores == 1 else MAX_SCORE_UNIT


def constant_student(transfer: TransferSet) -> Student:
    """The least that there is: the shares that the teacher gives the classes, or its mean and its trend."""
    leaf = _blank_trees(transfer, np.ones(1, np.int64), np.full(1, LEAF))
    usual = np.arange(transfer.n_usual)
    start = empty_student(transfer)
    outputs = transfer.outputs[usual]
    outputs = outputs if transfer.scale is None else transfer.scale.encode(outputs) - start.logits(usual)
    intercepts = whole_offsets(start_of(outputs, transfer.weights[usual]), start.unit)
    return replace(start if start.parts else start.adding(leaf), intercepts=intercepts)


def reading_student(transfer: TransferSet) -> Student:
    """It only reads the first feature and the derived ones, whose code a student pays for before it learns anything."""
    is_derived = transfer.bins.columns >= transfer.teacher.n_columns
    read = np.flatnonzero(is_derived | (np.arange(len(is_derived)) == 0))
    stumps = np.c_[read, np.full((len(read), 2), LEAF)]
    return empty_student(transfer).adding(_blank_trees(transfer, np.full(len(read), 3), stumps.ravel()))


def _blank_trees(transfer: TransferSet, sizes: np.ndarray, features: np.ndarray) -> Trees:
    n_splits = np.count_nonzero(features != LEAF)
    return Trees(
        tree_sizes=sizes,
        features=features,
        thresholds=np.zeros(n_splits, np.float32),
        missing_left=np.zeros(n_splits, bool),
        leaf_rows=np.zeros(len(features) - n_splits, np.int64),
        values=np.zeros((1, transfer.n_scores), np.int8),
        n_features=transfer.values.shape[1],
    )


def empty_student(transfer: TransferSet) -> Student:
    """What every student starts from."""
    return Student(transfer, np.zeros(transfer.n_scores, np.int64), score_unit(transfer.n_scores)).with_trend()
