"""The fast predictor: it picks the kernels that suit a model and its workload, and runs them on threads."""

from collections.abc import Callable
from functools import cached_property
from importlib.util import find_spec
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from fewvote.model.lookup import with_lookups
from fewvote.model.model import Model, check_finite
from fewvote.model.trees import Trees
from fewvote.runtime.threads import thread_count, thread_map

if TYPE_CHECKING:
    from fewvote.backends.blocks.student import BlockStudent
    from fewvote.backends.compiled import CompiledTrees

TASK_STEPS = 2**19  # rows x trees in one thread's task; smaller jobs start no threads
MIN_TASK_ROWS = 4096
WEIGHTS_A_STEP = 32  # a row passes about so many of a net's weights in the time that it takes through a tree
NET_BLOCK_PRODUCTS = 2**18  # a block stays in the cache, and BLAS starts no threads of its own for it
MIN_NET_BLOCK_ROWS = 64
PLAIN_SECONDS_A_TREE = 1e-6
PLAIN_SECONDS_A_STEP = 2e-7
PLAIN_SECONDS_A_NET = 1e-4
PLAIN_SECONDS_A_WEIGHT = 5e-10
BLOCK_TASK_FACTOR = 2  # students are faster, so a task needs more rows to be worth a thread
MAX_BLOCK_LEAVES = 256  # a byte names a leaf
MAX_BLOCK_SUM = 2**24  # float32 holds every whole number up to this

Fill = Callable[[np.ndarray, np.ndarray, bool], bool]


class PlainBudget:
    """The time that a process may spend walking trees with NumPy, before it pays for loading the kernel."""

    seconds = 0.3 if find_spec("numba") else np.inf  # the light install has no Numba
    student_seconds = seconds  # the same for students, before they pay for kernels of their own


class FastPredictor:
    """It gives the plain predictor's results to the last bit. `features` is C-ordered float32, as columns encode it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._n_trees = 0 if model.trees is None else model.trees.n_trees
        n_weights = 0 if model.net is None else model.net.n_weights
        self._task_rows = max(TASK_STEPS // (self._n_trees + n_weights // WEIGHTS_A_STEP + 1), MIN_TASK_ROWS)
        self._plain_seconds_a_call = self._n_trees * PLAIN_SECONDS_A_TREE + bool(n_weights) * PLAIN_SECONDS_A_NET
        self._plain_seconds_a_row = self._n_trees * PLAIN_SECONDS_A_STEP + n_weights * PLAIN_SECONDS_A_WEIGHT
        self._is_student = model.trees is None or _are_small_and_whole(model.trees)

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        return self._run(features, as_proba=True)

    def scores(self, features: np.ndarray) -> np.ndarray:
        return self._run(features, as_proba=False)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.model.decide(self.scores(features))

    def _run(self, features: np.ndarray, as_proba: bool) -> np.ndarray:
        plain_seconds = self._plain_seconds_a_call + len(features) * self._plain_seconds_a_row
        if self._is_student and plain_seconds >= PlainBudget.student_seconds:
            PlainBudget.student_seconds = 0
            return self._in_tasks(self._blocks.fill, BLOCK_TASK_FACTOR * self._task_rows, features, as_proba)
        if self._n_trees and plain_seconds < PlainBudget.seconds:
            return self._run_plain(features, as_proba)
        if self._n_trees:
            PlainBudget.seconds = 0
        if self._is_student:
            PlainBudget.student_seconds -= plain_seconds  # not the clock's, which may include compiling
        return self._in_tasks(self._fill, self._task_rows, features, as_proba)

    def _run_plain(self, features: np.ndarray, as_proba: bool) -> np.ndarray:
        start = perf_counter()
        scores = self.model.scores(features)
        seconds = perf_counter() - start
        PlainBudget.seconds -= seconds
        if self._is_student:
            PlainBudget.student_seconds -= seconds
        return self.model.link(scores) if as_proba else scores

    def _in_tasks(self, fill: Fill, task_rows: int, features: np.ndarray, as_proba: bool) -> np.ndarray:
        n_rows = len(features)
        result = np.zeros((n_rows, self.model.n_scores))
        if n_rows <= task_rows:
            is_finite = fill(features, result, as_proba)
        else:
            n_tasks = -(-n_rows // task_rows)
            n_tasks -= n_tasks % min(n_tasks, thread_count())  # so that no thread works alone at the end
            tasks = [slice(task * n_rows // n_tasks, (task + 1) * n_rows // n_tasks) for task in range(n_tasks)]
            is_finite = all(thread_map(lambda rows: fill(features[rows], result[rows], as_proba), tasks))
        if not is_finite:
            check_finite(features, self.model.used_features)
        return result

    def _fill(self, features: np.ndarray, scores: np.ndarray, as_proba: bool) -> bool:
        """Return False if a value that the model reads is infinite."""
        model = self.model
        features = with_lookups(features, model.lookups)
        is_finite = not self._n_trees or self._compiled.write_scores(features, scores)
        if model.intercepts is not None:
            scores += model.intercepts
        if (net := model.net) is not None:
            step = max(NET_BLOCK_PRODUCTS // max(layer.size for layer in net.weights), MIN_NET_BLOCK_ROWS)
            for start in range(0, len(features), step):
                block = features[start : start + step]
                is_finite &= not np.isinf(block[:, net.inputs.features]).any()
                scores[start : start + step, -net.n_outputs :] += net.scores(block)
        if as_proba and self._n_trees:
            self._compiled.apply_link(scores, model.link)
        elif as_proba:
            scores[:] = model.link(scores)
        return is_finite

    @cached_property
    def _compiled(self) -> "CompiledTrees":
        from fewvote.backends.compiled import CompiledTrees  # Numba is slow to import

        assert self.model.trees is not None
        return CompiledTrees(self.model.trees)

    @cached_property
    def _blocks(self) -> "BlockStudent":
        from fewvote.backends.blocks.student import BlockStudent

        return BlockStudent(self.model)


def _are_small_and_whole(trees: Trees) -> bool:
    return bool(
        trees.values.dtype.kind == "i"
        and trees.tree_sizes.max() < 2 * MAX_BLOCK_LEAVES
        and trees.n_trees * max(int(trees.values.max()), -int(trees.values.min())) <= MAX_BLOCK_SUM
    )
