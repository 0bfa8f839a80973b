"""Check the indices in loaded trees. scikit-learn follows them unchecked, which is why skops distrusts its trees."""

import io
import pickle
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

TREE_TYPE = "sklearn.tree._tree.Tree"
_LEAF = -1


def find_unsafe_trees(model: Any) -> str | None:
    """Why predicting with the model could leave its arrays or never end, as the rest of a sentence about its file."""
    parts = _Parts(model)
    if any(isinstance(owner, GradientBoostingClassifier | GradientBoostingRegressor) for owner in parts.estimators):
        return "holds gradient boosting, whose stages are not checked. If you trust it, pass --trust-pickle."
    if not all(map(_is_sound, parts.trees)) or not all(map(_has_columns_for_trees, parts.estimators)):
        return "is damaged: a tree in it points outside its nodes or columns."
    return None


class _Parts(pickle.Pickler):
    """The trees and estimators anywhere inside a model, found by letting pickle walk it."""

    def __init__(self, model: Any) -> None:
        super().__init__(io.BytesIO())
        self.trees: list[Any] = []
        self.estimators: list[Any] = []
        self.dump(model)

    def reducer_override(self, part: Any) -> Any:
        if f"{type(part).__module__}.{type(part).__name__}" == TREE_TYPE:
            self.trees.append(part)
            return tuple, ()  # spares copying its nodes
        if isinstance(part, BaseEstimator):
            self.estimators.append(part)
        return NotImplemented


def _is_sound(tree: Any) -> bool:
    """Whether each node but the root has one parent, which comes before it, and splits use the tree's own columns."""
    if not 0 < tree.node_count == tree.capacity:
        return False
    is_split = tree.children_left != _LEAF
    children = np.stack([tree.children_left, tree.children_right])
    features = tree.feature[is_split]
    return bool(
        (children[:, ~is_split] == _LEAF).all()
        and (children[:, is_split] > np.flatnonzero(is_split)).all()
        and np.array_equal(np.sort(children[:, is_split], axis=None), np.arange(1, tree.node_count))
        and ((features >= 0) & (features < tree.n_features)).all()
        and tree.compute_node_depths().max() <= tree.max_depth + 1
    )


def _has_columns_for_trees(owner: Any) -> bool:
    """A forest checks the width of the rows once, for all its trees. Bagging gives each its own columns."""
    state = vars(owner)
    module = type(owner).__module__
    members = list(state.get("estimators_", ())) if module.startswith("sklearn.ensemble") else []
    if module.endswith("forest") and not all(hasattr(member, "tree_") for member in members):
        return False
    widths = [getattr(owner, "n_features_in_", 0)] * len(members)
    if "estimators_features_" in state:
        widths = [min(len(columns), width) for columns, width in zip(owner.estimators_features_, widths, strict=True)]
    pairs = [(owner, state.get("n_features_in_", 0)), *zip(members, widths, strict=True)]
    return all(member.tree_.n_features <= width for member, width in pairs if hasattr(member, "tree_"))
