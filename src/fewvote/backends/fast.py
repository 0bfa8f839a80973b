"""The fast predictor: it picks the kernels that suit a model and its workload, and runs them on threads."""

from collections.abc import Callable
from functools import cached_property
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import numpy as np

from fewvote.model.formula import Formula, with_formulas
from fewvote.model.link import Link
from fewvote.model.model import Model
from fewvote.model.trees import Trees
from fewvote.runtime.threads import thread_count, thread_map

TASK_STEPS = 2**19  # rows x trees in one thread's task; smaller jobs start no threads
MIN_TASK_ROWS = 4096
WEIGHTS_PER_STEP = 32  # a row passes about so many of a net's weights in the time that it takes through a tree
PLAIN_SECONDS_PER_TREE = 1e-6
PLAIN_SECONDS_PER_STEP = 2e-7
PLAIN_SECONDS_PER_NET = 1e-4
PLAIN_SECONDS_PER_WEIGHT = 5e-10
BLOCK_TASK_FACTOR = 2  # the block kernels are faster, so a task needs more rows to be worth a thread
MAX_BLOCK_LEAVES = 256  # a byte names a leaf

Fill = Callable[[np.ndarray, np.ndarray, bool], bool]
ApplyLink = Callable[[np.ndarray, Link], None]  # in place


class PlainBudget:
    """The time that a process may spend walking trees with NumPy, before it pays for loading the kernel."""

    seconds = 0.3 if find_spec("numba") else np.inf  # the light install has no Numba
    block_seconds = seconds  # the same for nets and small trees, before they pay for the block kernels


class Kernels:
    """A model's terms and link in one back end's form. `formulas` are those that its terms do not work out."""

    def __init__(self, model: Model, formulas: list[Formula], terms: list[Any], apply_link: ApplyLink) -> None:
        self._start = model.start.astype(np.float64)
        self._link = model.link
        self._formulas = formulas
        self._terms = terms
        self._apply_link = apply_link

    def fill(self, features: np.ndarray, scores: np.ndarray, as_proba: bool) -> bool:
        """Return False if a value that the model reads is infinite."""
        features = with_formulas(features, self._formulas)
        scores[:] = self._start
        is_finite = True
        for term in self._terms:
            is_finite &= term.add_scores(features, scores)
        if as_proba:
            self._apply_link(scores, self._link)
        return is_finite


class FastPredictor:
    """It gives the plain predictor's results to the last bit. `features` is C-ordered float32, as columns encode it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        trees = [term for term in model.terms if isinstance(term, Trees)]
        self._n_trees = sum(term.n_trees for term in trees)
        n_weights = sum(part.n_weights for part in model.parts)
        self._task_rows = max(TASK_STEPS // (self._n_trees + n_weights // WEIGHTS_PER_STEP + 1), MIN_TASK_ROWS)
        self._plain_seconds_per_call = self._n_trees * PLAIN_SECONDS_PER_TREE + bool(n_weights) * PLAIN_SECONDS_PER_NET
        self._plain_seconds_per_row = self._n_trees * PLAIN_SECONDS_PER_STEP + n_weights * PLAIN_SECONDS_PER_WEIGHT
        self._suits_blocks = all(term.tree_sizes.max() < 2 * MAX_BLOCK_LEAVES for term in trees)

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        return self._run(features, as_proba=True)

    def scores(self, features: np.ndarray) -> np.ndarray:
        return self._run(features, as_proba=False)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.model.decide(self.scores(features))

    def _run(self, features: np.ndarray, as_proba: bool) -> np.ndarray:
        plain_seconds = self._plain_seconds_per_call + len(features) * self._plain_seconds_per_row
        if self._suits_blocks and plain_seconds >= PlainBudget.block_seconds:
            PlainBudget.block_seconds = 0
            return self._in_tasks(self._blocks.fill, BLOCK_TASK_FACTOR * self._task_rows, features, as_proba)
        if self._n_trees and plain_seconds < PlainBudget.seconds:
            return self._run_plain(features, as_proba)
        if self._n_trees:
            PlainBudget.seconds = 0
        if self._suits_blocks:
            PlainBudget.block_seconds -= plain_seconds  # not the clock's, which may include compiling
        return self._in_tasks(self._compiled.fill, self._task_rows, features, as_proba)

    def _run_plain(self, features: np.ndarray, as_proba: bool) -> np.ndarray:
        start = perf_counter()
        scores = self.model.scores(features)
        seconds = perf_counter() - start
        PlainBudget.seconds -= seconds
        if self._suits_blocks:
            PlainBudget.block_seconds -= seconds
        return self.model.link(scores) if as_proba else scores

    def _in_tasks(self, fill: Fill, task_rows: int, features: np.ndarray, as_proba: bool) -> np.ndarray:
        n_rows = len(features)
        result = np.empty((n_rows, self.model.n_scores))
        if n_rows <= task_rows:
            is_finite = fill(features, result, as_proba)
        else:
            n_tasks = -(-n_rows // task_rows)
            n_tasks -= n_tasks % min(n_tasks, thread_count())  # so that no thread works alone at the end
            tasks = [slice(task * n_rows // n_tasks, (task + 1) * n_rows // n_tasks) for task in range(n_tasks)]
            is_finite = all(thread_map(lambda rows: fill(features[rows], result[rows], as_proba), tasks))
        if not is_finite:
            self.model.check_finite(features)
        return result

    @cached_property
    def _compiled(self) -> Kernels:
        model = self.model
        if not self._n_trees:
            return Kernels(model, model.formulas, model.terms, _apply_plain_link)
        from fewvote.backends.compiled import CompiledTrees, apply_link  # Numba is slow to import

        terms = [CompiledTrees(term) if isinstance(term, Trees) else term for term in model.terms]
        return Kernels(model, model.formulas, terms, apply_link)

    @cached_property
    def _blocks(self) -> Kernels:
        from fewvote.backends.blocks.features import are_read_inline
        from fewvote.backends.blocks.model import block_term
        from fewvote.backends.compiled import apply_link

        model = self.model
        formulas = [] if are_read_inline(model) else model.formulas
        return Kernels(model, formulas, [block_term(model, term) for term in model.terms], apply_link)


def _apply_plain_link(scores: np.ndarray, link: Link) -> None:
    scores[:] = link(scores)
