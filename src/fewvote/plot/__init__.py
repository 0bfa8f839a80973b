"""The reports' pictures. Each function draws on `ax`, or on a new figure, and returns the axes."""

from fewvote.plot.curves import (
    agreement,
    cost_curve,
    deferral_curve,
    differences,
    rule_scores,
    size_curve,
    vote_variance,
)
from fewvote.plot.grids import confusion, decision_profile, diversity_matrix
from fewvote.plot.member_charts import kappa_error, member_ranks, member_weights, owa_weights
from fewvote.plot.ranks import critical_difference

__all__ = [
    "agreement",
    "confusion",
    "cost_curve",
    "critical_difference",
    "decision_profile",
    "deferral_curve",
    "differences",
    "diversity_matrix",
    "kappa_error",
    "member_ranks",
    "member_weights",
    "owa_weights",
    "rule_scores",
    "size_curve",
    "vote_variance",
]
