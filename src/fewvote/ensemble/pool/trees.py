"""A list of plain trees, whose rows are checked once instead of by each tree."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from fewvote.ensemble.pool.pool import Pool


class TreePool(Pool):
    @property
    def has_plain_trees(self) -> bool:
        return True

    def _prepare(self, X: Any) -> Any:
        return tree_rows(self.transform(X), self.models[0], self.models[0])


def tree_rows(X: Any, reader: Any, tree: Any) -> Any:
    """X as trees like `tree` read it, checked against the columns that `reader` was fitted on."""
    finite = "allow-nan" if not issparse(X) and get_tags(tree).input_tags.allow_nan else True
    options = {"dtype": np.float32, "order": "C", "accept_sparse": "csr", "accept_large_sparse": False}
    return validate_data(reader, X, reset=False, ensure_all_finite=finite, **options)


def share_checks(pool: Pool) -> Pool:
    """A TreePool for a list of trees that take the same rows, and otherwise the pool as it is."""
    if pool.parent is not None or not all(member.is_tree for member in pool.members):
        return pool
    inputs = {
        (tree.n_features_in_, tuple(getattr(tree, "feature_names_in_", ())), get_tags(tree).input_tags.allow_nan)
        for tree in pool.models
    }
    return TreePool(**vars(pool)) if len(inputs) == 1 else pool
