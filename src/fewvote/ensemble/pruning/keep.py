"""From a hook's choice to a small pool with its fitted rule."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewvote.ensemble.pool import Pool
from fewvote.errors import InputError
from fewvote.profile import Labelled
from fewvote.rules.base import Rule, WeightedRule, as_rule
from fewvote.runtime.checks import check_weights


@dataclass
class Kept:
    pool: Pool
    rule: Rule
    indices: np.ndarray
    weights: np.ndarray


def keep(pool: Pool, prepared: Any, data: Labelled, chosen: Any, weights: Any, rule: Any, models: list[Any]) -> Kept:
    """The chosen `models` are copied."""
    rule = pool.default_rule() if rule is None else as_rule(rule)
    indices, weights = weigh(chosen, weights, pool.weights, rule)
    kept = pool.select(indices, [deepcopy(models[i]) for i in indices])
    mask = data.profile.mask
    if rule.learns:
        profile = kept.profile(prepared, None if mask is None else ~mask[indices])
        rule.fit(profile, pool.classes[data.y], data.sample_weight)
    return Kept(kept, rule, np.array(indices), weights)


def weigh(chosen: Any, weights: Any, parent_weights: np.ndarray, rule: Rule) -> tuple[list[int], np.ndarray]:
    """A member's weight is the hook's, times the parent's, times the rule's. A rule that takes weights gets them."""
    indices, weights = _merge_repeats(chosen, weights, len(parent_weights))
    weights *= parent_weights[indices]
    if isinstance(rule, WeightedRule) and rule.weights is not None:
        weights *= check_weights(rule.weights, len(parent_weights), "The rule's weights", "members")[indices]
    weights = check_weights(weights, len(indices), "The kept members' weight", "members") / weights.sum()
    if isinstance(rule, WeightedRule):
        rule.weights = weights
    return indices, weights


def _merge_repeats(indices: Any, weights: Any, n_members: int) -> tuple[list[int], np.ndarray]:
    chosen = np.asarray(indices)
    if chosen.ndim != 1 or chosen.dtype.kind not in "iu" or not ((chosen >= 0) & (chosen < n_members)).all():
        raise InputError(f"prune_ must return at least one of the indices 0 to {n_members - 1}, not {indices!r}.")
    totals = np.bincount(chosen, check_weights(weights, len(chosen), "The weights from prune_", "indices"))
    distinct = list(dict.fromkeys(chosen.tolist()))
    return distinct, totals[distinct]
