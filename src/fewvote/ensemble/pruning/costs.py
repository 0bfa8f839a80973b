"""What each member costs to keep."""

from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.runtime.checks import check_weights


def node_regularizer(model: Any) -> int:
    """A tree's number of nodes."""
    if not hasattr(model, "tree_"):
        raise InputError(f"{type(model).__name__} is not a tree, so it has no nodes to count; give its cost.")
    return int(model.tree_.node_count)


def avg_path_len_regularizer(model: Any) -> float:
    """The mean number of splits that a tree's training rows pass."""
    node_regularizer(model)
    rows = model.tree_.weighted_n_node_samples
    return float(rows[model.tree_.children_left >= 0].sum() / rows[0])


def member_costs(costs: Any, n_members: int, models: list[Any] | None) -> np.ndarray:
    """From a number a member, or a function of a fitted member."""
    if callable(costs):
        if models is None:
            raise InputError("Costs from a function need the members: call prune, or give a number a member.")
        costs = [costs(model) for model in models]
    if np.shape(costs) == (n_members,) and not np.any(costs):
        return np.zeros(n_members)
    return check_weights(costs, n_members, "costs", "members")
