"""What a forest adds to teaching: a fast predictor, importances, thresholds and its classes' shares."""

import numpy as np

from fewvote.backends.fast import FastPredictor
from fewvote.ensemble.pool import Pool
from fewvote.ensemble.pool.flatten import flatten_trees
from fewvote.model.columns import Columns
from fewvote.model.model import Model
from fewvote.model.trees import LEAF
from fewvote.rules import Mean
from fewvote.shrinking.students.teacher import Edit, Teacher
from fewvote.shrinking.teachers.inputs import Inputs


def is_forest(pool: Pool | None) -> bool:
    return pool is not None and pool.bagged and pool.has_plain_trees


def forest_teacher(pool: Pool, inputs: Inputs) -> Teacher:
    """`inputs` are the rows as the trees read them."""
    trees, link = flatten_trees(pool, Mean())
    columns = Columns(trees.n_features)
    predictor = FastPredictor(Model(columns, (trees,), link, pool.classes))

    def predict_proba(features: np.ndarray, picks: np.ndarray | None, edit: Edit | None = None) -> np.ndarray:
        return predictor.predict_proba(columns.encode(features))

    return Teacher(
        predict=predict_proba,
        features=inputs.features,
        sources=inputs.sources,
        is_code=inputs.is_code,
        n_scores=len(pool.classes),
        importances=_importances(pool, trees.n_features),
        splits=(trees.features[trees.features != LEAF], trees.thresholds),
    )


def training_size(pool: Pool) -> int:
    """The distinct rows that its first tree was grown from."""
    return int(pool.models[0].tree_.n_node_samples[0])


def training_shares(pool: Pool) -> np.ndarray:
    """A tree's root holds the classes' shares of the weight that it was grown from."""
    shares = np.zeros(len(pool.classes))
    for member in pool.members:
        shares[member.codes] += member.model.tree_.value[0, 0]
    return shares / shares.sum()


def _importances(pool: Pool, n_features: int) -> np.ndarray:
    importances = np.zeros(n_features)
    for member in pool.members:
        features = np.arange(n_features) if member.features is None else member.features
        np.add.at(importances, features, member.model.feature_importances_.clip(min=0))
    return importances / max(importances.sum(), 1e-300)
