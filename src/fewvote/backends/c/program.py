"""A lowered model as the tables and pieces of code of its C export. The header and the costs both come from these."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from fewvote.backends.c.direct import DirectCode, can_be_direct
from fewvote.backends.c.features import FeatureCode
from fewvote.backends.c.layers import LayersCode
from fewvote.backends.c.leaves import LeafCode
from fewvote.backends.c.paths import costliest_row
from fewvote.backends.c.tables import WORD_BYTES, Code, Counts, Table
from fewvote.backends.c.trees import TreeCode, can_be_eager
from fewvote.model.derived import input_type
from fewvote.model.firmware import DIRECT, EAGER, LAZY
from fewvote.model.formula import with_formulas
from fewvote.model.link import SOFTMAX
from fewvote.model.model import Model
from fewvote.model.trees import Trees


class Program(Code):
    """`terms` add up the scores, but trees on their own name a class with less work.

    One tree is a `decider`, whose leaves hold labels. Several are a `ballot`: their sums start from the intercepts,
    rounded to the trees' step, and the remainders only break ties.
    """

    def __init__(self, model: Model, layout: str) -> None:
        super().__init__()
        self.model = model
        self.layout = layout
        self.has_whole_scores = model.has_whole_scores
        # Only the second class's lead over the first is then summed.
        self.is_margin = self.has_whole_scores and model.n_scores == 2 and model.link.kind == SOFTMAX
        offsets = np.zeros_like(model.start) if model.decision_offsets is None else model.decision_offsets
        self.decision_offsets = self._summed(offsets)
        self.n_sums = len(self.decision_offsets)
        is_lone_tree = model.classes is not None and [getattr(term, "n_trees", 0) for term in model.terms] == [1]
        self.decider = self._decider(model.terms[0]) if is_lone_tree else None

        starts = self._summed(model.start) + self.decision_offsets
        are_only_trees = model.classes is not None and all(isinstance(term, Trees) for term in model.terms)
        self.ballot = self._ballot(starts) if are_only_trees and self.has_whole_scores and not self.decider else None

        self.leaves: dict[str, LeafCode] = {}
        self.terms = [self._code_of(term, f"part{place}") for place, term in enumerate(model.terms)]
        self.scores = Code()
        self.scores.add_table("starts", starts, self.n_sums)
        self.scores.stack["int32_t" if self.has_whole_scores else "double"] += self.n_sums
        self._use_link()
        for leaves in self.leaves.values():
            piece = f"{leaves.sum_type} sum{'s' * (self.n_sums > 1)}"
            (self.ballot or self.scores).use(f"{'counted' if self.ballot else 'scaled'} {piece}", self.n_sums)

        self.walks = [self.decider] if self.decider else self.terms
        self.features = FeatureCode(model, [feature for term in self.walks for feature in term.reads])
        needs_keys = any(walk.kind != DIRECT for walk in self.walks)
        sums = [] if self.decider else [self.ballot or self.scores, *self.leaves.values()]
        # What NAME_predict and NAME_predict_int take.
        self.shares: list[Code] = [self, *self.walks, *sums, *[self.features] * needs_keys]
        self._link_routines()

    @property
    def all_tables(self) -> dict[str, Table]:
        codes = [*self.shares, self.scores, self.features, *self.terms, *self.leaves.values()]
        return {name: table for code in codes for name, table in code.tables.items()}

    @property
    def n_bytes(self) -> int:
        sizes = [table.n_bytes for code in self.shares for table in code.tables.values()]
        return sum(-(-size // WORD_BYTES) * WORD_BYTES for size in sizes) + 8 * sum(c.n_doubles for c in self.shares)

    @property
    def all_pieces(self) -> Counts:
        return sum((code.pieces for code in self.shares), Counter())

    @property
    def all_names(self) -> set[str]:
        return {piece for code in self.shares for piece in (*code.pieces, *code.runs, *code.runs_per_split)}

    def total(self, cost_of: Callable[[Counts], float], features: np.ndarray | None = None) -> Any:
        """What each of these rows costs, or with none given, what any row can."""
        total = sum(cost_of(code.runs) for code in self.shares) + (0 if features is None else np.zeros(len(features)))
        for walk in (walk for walk in self.walks if not isinstance(walk, LayersCode)):
            sums = walk.trees.path_sums(self._split_costs(walk, cost_of))
            if features is None:
                total += costliest_row(walk.trees, sums)
            else:
                total += sums[walk.trees.leaves_reached(with_formulas(features, self.model.formulas))].sum(axis=0)
        return total

    def _split_costs(self, walk: TreeCode | DirectCode, cost_of: Callable[[Counts], float]) -> np.ndarray:
        """For each feature, what meeting a split on it costs."""
        model = self.model
        costs = np.full(model.n_features, float(cost_of(walk.runs_per_split)))
        if walk.kind == LAZY:
            n_plain = model.columns.count
            costs[:n_plain] += cost_of(FeatureCode(model, [0]).runs)
            for feature in walk.trees.read_features[walk.trees.read_features >= n_plain]:
                costs[feature] += cost_of(FeatureCode(model, [feature]).runs)
        return costs

    def _decider(self, trees: Trees) -> TreeCode | DirectCode:
        labels = self.model.decide(self.model.start + trees.values * float(trees.step))
        labels = labels[trees.leaf_rows[trees.depth_first()[1]]]
        self.use(f"lone {self.layout} tree")
        if self.layout == DIRECT:
            return DirectCode(trees, "lone", labels)
        self.add_table("lone_labels", labels, 1)
        return TreeCode(trees, "lone", self.layout)

    def _ballot(self, starts: np.ndarray) -> Code:
        ballot = Code("ballot")
        step = self.model.terms[0].step
        ballot.add_table("ballot_starts", -(-starts // step) if self.is_margin else starts // step, self.n_sums)
        if not self.is_margin:
            ballot.add_table("ballot_order", np.argsort(-(starts % step), kind="stable"), self.n_sums)
        return ballot

    def _code_of(self, term: Any, name: str) -> TreeCode | DirectCode | LayersCode:
        if not isinstance(term, Trees):
            return LayersCode(term, name)
        layout = LAZY if self.decider else self.layout
        vectors = self._summed(term.values) if self.has_whole_scores else term.values.astype(np.float64)
        start = np.abs(self.ballot.tables["ballot_starts"].values).max() if self.ballot else 0
        leaf_rows = term.leaf_rows[term.depth_first()[1]]
        leaves = self.leaves[name] = LeafCode(term, name, vectors, leaf_rows, layout == DIRECT, int(start))
        return DirectCode(term, name, leaves.places) if layout == DIRECT else TreeCode(term, name, layout)

    def _summed(self, scores: np.ndarray) -> np.ndarray:
        """From whole numbers for each class, those that C adds up."""
        scores = scores.astype(np.int64)
        return scores[..., 1:] - scores[..., :1] if self.is_margin else scores

    def _link_routines(self) -> None:
        """The library's routines for doubles. Each is linked once, however many pieces call it."""
        pieces = self.all_pieces
        sums_fractions = not (self.has_whole_scores or self.decider)
        has_step = any(isinstance(term, Trees) and term.step > 1 for term in self.model.terms)
        # GCC subtracts in place of adding a negative number that it knows, as it does a lone leaf or one of two starts.
        fractions = [own.fractions for own in self.leaves.values() if own.fractions is not None]
        known = [values[0] for values in fractions if len(values) == 1]
        known += self.scores.tables["starts"].values.tolist() if self.n_sums <= 2 else []
        adds_negative = sums_fractions and min(known, default=0) < 0
        is_linked = {
            "add": sums_fractions,
            "subtract": pieces["double hour"] or pieces["double offset"] or adds_negative,
            "multiply": pieces["double hour"] or (sums_fractions and has_step),
            "compare": sums_fractions or pieces["whole part of double"],
        }
        self.pieces.update(f"routine to {name} doubles" for name in is_linked if is_linked[name])

    def _use_link(self) -> None:
        link = self.model.link
        self.use("call")
        if link.gives_numbers:
            self.use(f"{link.kind} link")
            if link.origin or link(np.zeros(1)) < 0:
                self.use(f"{link.kind} link with an origin or a sign")
        else:
            kind = "whole" if self.has_whole_scores else "double"
            self.scores.use(f"{kind} score{'s' * (self.n_sums > 1)}", self.n_sums)


def possible_layouts(model: Model) -> list[str]:
    n_plain_columns = model.columns.count * (input_type(model.columns.derived) == np.float32)
    trees = [term for term in model.terms if isinstance(term, Trees)]
    is_possible = {
        EAGER: trees and all(map(can_be_eager, trees)),
        LAZY: True,
        DIRECT: trees and all(can_be_direct(term, n_plain_columns) for term in trees),
    }
    return [layout for layout in is_possible if is_possible[layout]]
