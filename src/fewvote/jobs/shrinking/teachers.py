"""The original model as a teacher."""

import numpy as np

from fewvote.backends.fast import FastPredictor
from fewvote.distill.teacher import Teacher
from fewvote.jobs.shrinking.original import Original
from fewvote.model.columns import Columns
from fewvote.model.model import Model
from fewvote.model.trees import LEAF
from fewvote.pool import Pool
from fewvote.pool.flatten import flatten_trees
from fewvote.rules import Mean


def can_teach(pool: Pool) -> bool:
    """New trees would not keep a forest's monotonic constraints."""
    return pool.bagged and pool.has_plain_trees and len(pool.classes) > 1 and pool.models[0].monotonic_cst is None


def forest_teacher(original: Original) -> Teacher:
    pool = original.pool
    trees, link = flatten_trees(pool, Mean())
    predictor = FastPredictor(Model(Columns(trees.n_features), trees, link, pool.classes))
    is_code = np.zeros(trees.n_features, bool)
    if original.input_columns.categories and not pool.transformers:
        is_code = original.input_columns.is_code
    return Teacher(
        predict_proba=lambda features, _: predictor.predict_proba(
            features if isinstance(features, np.ndarray) else features.toarray(order="C")
        ),
        features=original.rows.prepared,
        sources=np.arange(trees.n_features),
        is_code=is_code,
        n_classes=len(pool.classes),
        importances=_importances(pool, trees.n_features),
        splits=(trees.features[trees.features != LEAF], trees.thresholds),
        n_rows=int(pool.models[0].tree_.n_node_samples[0]),
        prior=training_shares(pool),
        accuracy=_out_of_sample_accuracy(original),
    )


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


def _out_of_sample_accuracy(original: Original) -> float | None:
    if (unseen := original.out_of_sample(np.arange(original.n_members_), original.scored_rows)) is None:
        return None
    proba, weights = unseen
    is_right = proba.argmax(axis=1) == original.rows.data.y[original.scored_rows]
    return float((weights @ is_right + 1) / (weights.sum() + 1))
