"""Small models trained from scratch, for flash.py. Each yields `(budget, test outputs)` for every setting.

A target of floats is numbers, and one of integers is class codes.

Rivals are favoured: they are scored unrounded, and charged as if well packed. That is 2.25 bytes a split, 1 a leaf
value, 4 a distinct threshold and a bit a category in a set; for oblivious trees 2 bytes a level; for a net 1 byte a
weight, 2 a bias and 4 an input.
"""

import json
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

Outputs = Iterator[tuple[int, np.ndarray]]


def outputs_of(model: Any, X: Any, **options: Any) -> np.ndarray:
    return model.predict_proba(X, **options) if hasattr(model, "predict_proba") else model.predict(X, **options)


def are_numbers(y: np.ndarray) -> bool:
    return y.dtype.kind == "f"


def count_outputs(y: np.ndarray) -> int:
    return 1 if are_numbers(y) or y.max() == 1 else y.max() + 1


def rounds_within(running_bytes: Sequence[float], budget: int) -> set[int]:
    """As many rounds as fit, and fewer, which noisy labels favour."""
    most = int(np.searchsorted(running_bytes, budget, side="right"))
    return {most // part for part in (1, 2, 4, 8, 16, 32)} - {0}


def lightgbm_grid(X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame, budgets: Sequence[int], seed: int) -> Outputs:
    trees_a_round = count_outputs(y)
    levels = [len(X[name].cat.categories) if X[name].dtype == "category" else 0 for name in X]
    for n_leaves, rate, n_bins in product((4, 8, 24), (0.1, 0.3, 0.6), (31, 63)):
        n_rounds = int(max(budgets) / (trees_a_round * (3.25 * n_leaves - 2.25))) + 1
        model = (lightgbm.LGBMRegressor if are_numbers(y) else lightgbm.LGBMClassifier)(
            n_estimators=n_rounds,
            num_leaves=n_leaves,
            learning_rate=rate,
            max_bin=n_bins,
            reg_lambda=1,
            random_state=seed,
            n_jobs=1,
            verbose=-1,
        ).fit(X, y)
        tests: set[tuple[int, float]] = set()
        trees = model.booster_.dump_model(num_iteration=-1)["tree_info"]
        running = np.cumsum([_tree_bytes(tree["tree_structure"], tests, levels) for tree in trees])
        for budget in budgets:
            for rounds in rounds_within(running[trees_a_round - 1 :: trees_a_round], budget):
                yield budget, outputs_of(model, X_test, num_iteration=rounds)


def _tree_bytes(node: dict, tests: set[tuple[int, float]], levels: list[int]) -> float:
    if "leaf_value" in node:
        return 1
    test = node["split_feature"], node["threshold"]
    own = 2.25 + (levels[test[0]] / 8 if levels[test[0]] else 4 * (test not in tests))
    tests.add(test)
    return own + _tree_bytes(node["left_child"], tests, levels) + _tree_bytes(node["right_child"], tests, levels)


def catboost_grid(X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame, budgets: Sequence[int], seed: int) -> Outputs:
    values_a_leaf = count_outputs(y)
    X, X_test = map(one_hot, (X, X_test))
    for depth, rate in product((3, 5), (0.3, 0.8)):
        tree_bytes = 2 * depth + 2**depth * values_a_leaf
        model = (catboost.CatBoostRegressor if are_numbers(y) else catboost.CatBoostClassifier)(
            iterations=max(budgets) // tree_bytes + 1,
            depth=depth,
            learning_rate=rate,
            border_count=31,
            random_seed=seed,
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
        ).fit(X, y)
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(Path(folder, "model.json"), format="json")
            trees = json.loads(Path(folder, "model.json").read_text())["oblivious_trees"]
        tests: set[int] = set()
        running = []
        for count, tree in enumerate(trees, 1):
            tests |= {split["split_index"] for split in tree["splits"] or ()}
            running.append(count * tree_bytes + 4 * len(tests))
        for budget in budgets:
            for rounds in rounds_within(running, budget):
                yield budget, outputs_of(model, X_test, ntree_end=rounds, thread_count=1)


def net_grid(X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame, budgets: Sequence[int], seed: int) -> Outputs:
    """One hidden layer, as wide as fits, on the labels alone."""
    scaler = StandardScaler().fit(one_hot(X))
    X, X_test = (np.nan_to_num(scaler.transform(one_hot(rows))) for rows in (X, X_test))
    n_outputs = count_outputs(y)
    for budget in budgets:
        width = (budget - 4 * X.shape[1] - 2 * n_outputs) // (X.shape[1] + n_outputs + 2)
        if width > 0:
            kind = MLPRegressor if are_numbers(y) else MLPClassifier
            model = kind(hidden_layer_sizes=[width], learning_rate_init=0.003, max_iter=150, random_state=seed)
            if are_numbers(y):
                model = TransformedTargetRegressor(model, transformer=StandardScaler())
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                yield budget, outputs_of(model.fit(X, y), X_test)


def one_hot(X: pd.DataFrame) -> np.ndarray:
    return pd.get_dummies(X).to_numpy(np.float32)


RIVALS = {"LightGBM": lightgbm_grid, "CatBoost": catboost_grid, "plain net": net_grid}
