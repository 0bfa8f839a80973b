"""emlearn's forests and nets, for cycles.py. They are trained from scratch on the labels.

They are favoured: the best setting is picked on the test rows, only real rows are timed, and a net is given its
readings as standardised floats, for nothing.
"""

import warnings
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from flash import Split
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from tests.helpers.simulators import DoesNotFit, Measured, measure

with np.errstate():  # importing it makes every underflow an error
    import emlearn

TREE_COUNTS = (1, 3, 5, 9, 15)
LEAF_TOTALS = (110, 220, 330, 440, 550, 700)
WEIGHT_TOTALS = (25, 50, 100, 200, 400, 600, 800, 1100)
ENTRIES = """
#include "m.h"
int f(const void *row) {{ return m_predict(row, {0}); }}
int g(const void *row) {{ return 0; }}
"""
FLAGS = [f"-I{emlearn.includedir}", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]


@dataclass
class Rival:
    model: Any
    options: dict[str, Any]  # of emlearn's converter
    X_test: np.ndarray
    rough_accuracy: float  # before it is converted
    n_timed: int

    @cached_property
    def converted(self) -> Any:
        with TemporaryDirectory() as folder, chdir(folder):  # emlearn builds in the current folder
            return emlearn.convert(self.model, **self.options)

    def labels(self) -> np.ndarray:
        """From emlearn's own C, on this computer."""
        with TemporaryDirectory() as folder, chdir(folder):
            return np.asarray(emlearn.convert(self.model, **self.options).predict(self.X_test))

    def measure(self, device: str, max_flash: int) -> Measured | None:
        """None if it takes more flash, or more RAM than the simulated chip has."""
        files = {"m.h": self.converted.save(name="m"), "m.c": ENTRIES.format(self.X_test.shape[1])}
        rows = self.X_test[: self.n_timed]
        try:
            return measure(files, "int", device, rows, rows[:0], FLAGS, links_libc=True, max_flash=max_flash)
        except DoesNotFit:
            return None


def forests(split: Split, seed: int) -> Iterator[Rival]:
    """As `if` statements on 16-bit integers. Each tree gives a vote, or with 8-bit leaves its shares."""
    for n_trees, n_leaves, max_features in product(TREE_COUNTS, LEAF_TOTALS, ("sqrt", 0.6)):
        forest = RandomForestClassifier(
            n_trees,
            max_leaf_nodes=n_leaves // n_trees,
            max_features=max_features if n_trees > 1 or max_features == "sqrt" else None,
            bootstrap=n_trees > 1,
            random_state=seed,
        ).fit(split.X, split.y)
        votes = sum(np.eye(forest.n_classes_)[tree.predict(split.X_test).astype(int)] for tree in forest)
        labels = {0: votes.argmax(axis=1)} | ({8: forest.predict(split.X_test)} if n_trees > 1 else {})
        for leaf_bits, own in labels.items():
            options = {"method": "inline", "dtype": "int16_t", "leaf_bits": leaf_bits}
            yield Rival(forest, options, split.X_test.astype(np.int16), (own == split.y_test).mean(), 50)


def nets(split: Split, seed: int) -> Iterator[Rival]:
    """One hidden layer of floats."""
    scaler = StandardScaler().fit(split.X)
    X, X_test = (scaler.transform(rows).astype(np.float32) for rows in (split.X, split.X_test))
    n_outputs = 1 if split.y.max() == 1 else split.y.max() + 1
    for width in sorted({total // (X.shape[1] + n_outputs) for total in WEIGHT_TOTALS} - {0}):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            net = MLPClassifier([width], learning_rate_init=0.003, max_iter=150, random_state=seed).fit(X, split.y)
        yield Rival(net, {"method": "loadable"}, X_test, net.score(X_test, split.y_test), 4)


RIVALS = {"emlearn's forests": forests, "emlearn's nets": nets}
