"""Other ways to few nodes, for shrink.py. Each yields the test accuracy of every setting in a small grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import lightgbm
import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

TREE_COUNTS = (8, 32)
EPOCHS = 25
BATCH = 256
STEP = 0.01
LEAF_COUNTS = (8, 32)
RATES = (0.1, 0.3)
MAX_ROUNDS = 500


@dataclass
class Split:
    X: np.ndarray
    X_test: np.ndarray
    y: np.ndarray
    y_test: np.ndarray
    seed: int

    def accuracy(self, scores: np.ndarray) -> float:
        return float(np.mean(scores.argmax(axis=1) == self.y_test))


def small_forest(split: Split, n_trees: int, n_nodes: int) -> RandomForestClassifier:
    n_leaves = max((n_nodes // n_trees + 1) // 2, 2)
    return RandomForestClassifier(n_trees, max_leaf_nodes=n_leaves, random_state=split.seed).fit(split.X, split.y)


def plain(split: Split, n_nodes: int) -> Iterator[float]:
    for n_trees in (2, *TREE_COUNTS):
        yield split.accuracy(small_forest(split, n_trees, n_nodes).predict_proba(split.X_test))


def refine(split: Split, n_trees: int, n_nodes: int) -> float:
    """Accuracy after Adam tunes all leaves on squared loss (after Buschjäger and Morik, 2021)."""
    forest = small_forest(split, n_trees, n_nodes)
    trees = [member.tree_ for member in forest]
    is_leaf = np.concatenate([tree.feature for tree in trees]) < 0
    leaves = np.concatenate([tree.value[:, 0] for tree in trees])[is_leaf].astype(np.float32)

    def reached(X: np.ndarray) -> sparse.csr_matrix:
        return (forest.decision_path(X)[0][:, is_leaf] / n_trees).astype(np.float32)

    design = reached(split.X)
    targets = np.eye(forest.n_classes_, dtype=np.float32)[split.y]
    batches = [(design[at : at + BATCH], targets[at : at + BATCH]) for at in range(0, len(targets), BATCH)]
    mean = np.zeros_like(leaves)
    square = np.zeros_like(leaves)
    for count, (rows, wanted) in enumerate(batches * EPOCHS, 1):
        gradient = rows.T @ (rows @ leaves - wanted)
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient * gradient - square)
        leaves -= STEP * (1 - 0.999**count) ** 0.5 / (1 - 0.9**count) * mean / (np.sqrt(square) + 1e-8)
    return split.accuracy(reached(split.X_test) @ leaves)


def refined(split: Split, n_nodes: int) -> Iterator[float]:
    return (refine(split, n_trees, n_nodes) for n_trees in TREE_COUNTS)


class Boosted:
    """One LightGBM model, cut to as many rounds as a budget allows."""

    def __init__(self, split: Split, n_leaves: int, rate: float, max_nodes: int) -> None:
        n_classes = len(np.unique(split.y))
        self.split = split
        trees_a_round = 1 if n_classes == 2 else n_classes
        n_rounds = min(MAX_ROUNDS, 2 * max_nodes // (trees_a_round * (2 * n_leaves - 1)) + 1)
        self.model = lightgbm.LGBMClassifier(
            n_estimators=n_rounds, num_leaves=n_leaves, learning_rate=rate, n_jobs=1, verbose=-1
        ).fit(split.X, split.y)
        nodes = np.cumsum([2 * tree["num_leaves"] - 1 for tree in self.model.booster_.dump_model()["tree_info"]])
        self.running_nodes = nodes[trees_a_round - 1 :: trees_a_round]

    def within(self, max_nodes: int) -> float:
        n_rounds = max(int(np.searchsorted(self.running_nodes, max_nodes, side="right")), 1)
        return self.split.accuracy(self.model.predict_proba(self.split.X_test, num_iteration=n_rounds))


def boosted(split: Split, max_nodes: int) -> list[Boosted]:
    return [Boosted(split, n_leaves, rate, max_nodes) for n_leaves, rate in product(LEAF_COUNTS, RATES)]
