"""A lowered model as the tables and pieces of code of its C export. The header and the costs both come from these."""

from collections import Counter
from collections.abc import Callable
from typing import Any
from functools import cached_property

import numpy as np

from fewvote.backends.c.features import FeatureCode
from fewvote.backends.c.layers import LayersCode
from fewvote.backends.c.paths import costliest_row
from fewvote.backends.c.tables import WORD_BYTES, Code, Counts, Table
from fewvote.backends.c.trees import TreeCode, layouts_for
from fewvote.model.derived import input_type
from fewvote.model.firmware import DIRECT, LAYOUTS, LAZY
from fewvote.model.formula import with_formulas
from fewvote.model.link import SOFTMAX
from fewvote.model.model import Model
from fewvote.model.trees import Trees


class Program(Code):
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
        self.is_lone_tree = model.classes is not None and model.parts[0].n_nodes > 0 and _count_members(model) == 1
        self.terms = [self._code_of(term, f"part{place}") for place, term in enumerate(model.terms)]
        reads = [feature for term in self.terms for feature in term.reads]
        self.features = FeatureCode(model, reads)
        self.needs_keys = not all(getattr(term, "layout", None) == DIRECT for term in self.terms)

        self.scores = Code() if self.is_lone_tree else self
        starts = self._summed(model.start) + self.decision_offsets
        self.scores.add_table("starts", starts, self.n_sums)
        self.scores.stack["int32_t" if self.has_whole_scores else "double"] += self.n_sums
        self._use_link()

    @cached_property
    def shares(self) -> list[Code]:
        """Those that NAME_predict and NAME_predict_int take."""
        return [self, *self.terms, *[self.features] * self.needs_keys]

    @property
    def all_tables(self) -> dict[str, Table]:
        sums = [term.sums for term in self.terms if isinstance(term, TreeCode)]
        return {name: table for code in [*self.shares, self.scores, *sums] for name, table in code.tables.items()}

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

    @property
    def fixed_runs(self) -> Counts:
        """Of the pieces that every row runs."""
        return sum((code.runs for code in self.shares), Counter())

    def split_costs(self, term: TreeCode, cost_of: Callable[[Counts], float]) -> np.ndarray:
        """For each feature, what meeting a split on it costs."""
        model = self.model
        costs = np.full(model.n_features, float(cost_of(term.runs_per_split)))
        if term.layout == LAZY:
            n_plain = model.columns.count
            costs[:n_plain] += cost_of(FeatureCode(model, [0]).runs)
            for feature in term.trees.read_features[term.trees.read_features >= n_plain]:
                costs[feature] += cost_of(FeatureCode(model, [feature]).runs)
        return costs

    def total(self, cost_of: Callable[[Counts], float], features: np.ndarray | None = None) -> Any:
        """What each of these rows costs, or with none given, what any row can."""
        total = cost_of(self.fixed_runs) + (0 if features is None else np.zeros(len(features)))
        for term in (term for term in self.terms if isinstance(term, TreeCode)):
            sums = term.trees.path_sums(self.split_costs(term, cost_of))
            if features is None:
                total += costliest_row(term.trees, sums)
            else:
                total += sums[term.trees.leaves_reached(with_formulas(features, self.model.formulas))].sum(axis=0)
        return total

    def _code_of(self, term: object, name: str) -> TreeCode | LayersCode:
        if not isinstance(term, Trees):
            return LayersCode(term, name)  # type: ignore[arg-type]
        model = self.model
        vectors = self._summed(term.values) if self.has_whole_scores else term.values.astype(np.float64)
        labels = model.decide(model.start + term.values * float(term.step)) if self.is_lone_tree else None
        return TreeCode(term, name, self.layout, vectors, labels)

    def _summed(self, scores: np.ndarray) -> np.ndarray:
        """From whole numbers for each class, those that C adds up."""
        scores = scores.astype(np.int64)
        return scores[..., 1:] - scores[..., :1] if self.is_margin else scores

    def _use_link(self) -> None:
        link = self.model.link
        self.use("call")
        if link.gives_numbers:
            self.use(f"{link.kind} link")
            if link.origin or link(np.zeros(1)) < 0:
                self.use(f"{link.kind} link with an origin or a sign")
        elif not self.is_lone_tree:
            self.use(f"{'whole' if self.has_whole_scores else 'double'} score{'s' * (self.n_sums > 1)}", self.n_sums)


def possible_layouts(model: Model) -> list[str]:
    n_plain_columns = model.columns.count * (input_type(model.columns.derived) == np.float32)
    limits = [layouts_for(term, n_plain_columns) for term in model.terms if isinstance(term, Trees)]
    return [layout for layout in LAYOUTS if all(own.get(layout, True) for own in limits)] if limits else [LAZY]


def _count_members(model: Model) -> int:
    return sum(term.n_trees if isinstance(term, Trees) else 1 for term in model.terms)
