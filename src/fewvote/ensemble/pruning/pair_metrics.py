"""Scores of pairs of members; smaller is better. A function under `@PairMetric` is a new method."""

from typing import Any, ClassVar

import numpy as np

from fewvote.ensemble.pruning.hooks import Metric
from fewvote.errors import InputError
from fewvote.measures.diversity_measures import PAIRWISE, pair_shares, ratio
from fewvote.profile import Labelled
from fewvote.runtime.checks import check_weights


class PairMetric(Metric):
    known: ClassVar[dict[str, Any]] = {}
    kind = "pairwise metric"

    def __call__(
        self,
        i: int,
        j: int,
        ensemble_proba: Any,
        target: Any,
        mask: Any = None,
        sample_weight: Any = None,
        **options: Any,
    ) -> float:
        pair = Labelled.of(ensemble_proba, target, sample_weight, mask).select(dict.fromkeys([i, j]))
        return float(self.score_all(pair, **options)[0, -1])


@PairMetric
def combined_error(data: Labelled) -> np.ndarray:
    """The share of each one's errors that the other makes too; on the diagonal, the error (Zhang et al. 2006)."""
    _, only_first, _, neither = _shares(data)
    second_wrong = ratio(neither, only_first + neither)
    scores = (second_wrong + second_wrong.T) / 2
    np.fill_diagonal(scores, neither.diagonal())
    return scores


@PairMetric
def combined(data: Labelled, weights: Any = (1, 1, 1, 1, 1)) -> np.ndarray:
    """The weighted mean of minus disagreement, Q, correlation, kappa and double fault (Cavalcanti et al. 2016)."""
    a, b, c, d = shares = _shares(data)
    kappa = ratio(2 * (a * d - b * c), (a + b) * (b + d) + (a + c) * (c + d))
    measures = [-(b + c), PAIRWISE["Q"](*shares), PAIRWISE["correlation"](*shares), kappa, d]
    return np.average(measures, axis=0, weights=check_weights(weights, 5, "weights", "measures"))


def _shares(data: Labelled) -> np.ndarray:
    """A pair with no rows in common is taken to be an average one."""
    shares = pair_shares(data)
    unknown = np.isnan(shares[0])
    if unknown.all():
        raise InputError("No member votes on any row. Out of bag, one sample is too few: give more rows.")
    if unknown.any():
        shares[:, unknown] = shares[:, ~unknown].mean(axis=1)[:, None]
    return shares
