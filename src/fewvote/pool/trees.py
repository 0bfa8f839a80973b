"""A list of plain trees, whose rows are checked once instead of by each tree."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from fewvote.pool.pool import Pool


class TreePool(Pool):
    @property
    def trusted(self) -> bool:
        return True

    def _prepare(self, X: Any) -> Any:
        finite = "allow-nan" if not issparse(X) and get_tags(self.models[0]).input_tags.allow_nan else True
        options = {"dtype": np.float32, "order": "C", "accept_sparse": "csr", "accept_large_sparse": False}
        return validate_data(self.models[0], X, reset=False, ensure_all_finite=finite, **options)


def share_checks(pool: Pool) -> Pool:
    """A TreePool if all members are trees that take the same rows, and otherwise the pool as it is."""
    if not all(member.is_tree for member in pool.members):
        return pool
    inputs = {
        (tree.n_features_in_, tuple(getattr(tree, "feature_names_in_", ())), get_tags(tree).input_tags.allow_nan)
        for tree in pool.models
    }
    return TreePool(**vars(pool)) if len(inputs) == 1 else pool
