"""How averaging more members lowers the variance of the vote."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.profile import Block, DecisionProfile, Labelled


@dataclass
class VoteVariance:
    """Summed over classes and averaged over rows. `variance` and `independent` run along `sizes`."""

    sizes: np.ndarray
    squared_bias: float  # of the mean of all members, against the one-hot truth
    member_variance: float  # the members' mean
    covariance: float  # the mean over pairs
    variance: np.ndarray  # of the mean of that many members, averaged over all choices of them
    independent: np.ndarray  # what members with no covariance would give


def vote_variance(profiles: Any, y: Any, sample_weight: Any = None) -> VoteVariance:
    """From a list of profiles of the same rows, each from members fitted afresh, the variance over those fits.

    From a single profile, the variance of the members' errors over its rows.
    """
    repeated = isinstance(profiles, list | tuple | np.ndarray) and (
        isinstance(profiles[0], DecisionProfile) or np.ndim(profiles[0]) == 3
    )
    fits = [Labelled.of(profile, y, sample_weight) for profile in (profiles if repeated else [profiles])]
    if len({fit.profile.shape for fit in fits}) > 1:
        raise InputError(f"The profiles differ in shape: {[fit.profile.shape for fit in fits]}.")
    squared_bias, member_variance, variance_of_mean = _over_fits(fits) if len(fits) > 1 else _over_rows(fits[0])
    n = fits[0].profile.n_members
    covariance = (n * variance_of_mean - member_variance) / (n - 1) if n > 1 else 0.0
    sizes = np.arange(1, n + 1)
    return VoteVariance(
        sizes=sizes,
        squared_bias=squared_bias,
        member_variance=member_variance,
        covariance=covariance,
        variance=member_variance / sizes + covariance * (1 - 1 / sizes),
        independent=member_variance / sizes,
    )


def _over_fits(fits: list[Labelled]) -> tuple[float, float, float]:
    if any(fit.profile.mask is not None for fit in fits):
        raise InputError("The variance over fits needs every member on every row, but a profile has a mask.")
    proba = np.array([fit.profile.proba for fit in fits], np.float64)
    data = fits[0]
    vote = proba.mean(axis=1)

    def over_rows(values: np.ndarray) -> float:
        return float(np.average(values.sum(axis=-1), weights=data.sample_weight))

    variance_of_mean = over_rows(vote.var(axis=0, ddof=1))
    error = over_rows((vote.mean(axis=0) - np.eye(vote.shape[2])[data.y]) ** 2)
    # A few fits' mean still holds some variance, which is not bias.
    squared_bias = max(error - variance_of_mean / len(fits), 0)
    member_variance = over_rows(proba.var(axis=0, ddof=1).mean(axis=0))
    return squared_bias, member_variance, variance_of_mean


def _over_rows(data: Labelled) -> tuple[float, float, float]:
    def moments(block: Block, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        errors = (block.proba.astype(np.float64) - block.one_hot(y)) * block.present[:, :, None]
        weighted = errors * weights[:, None]
        flat = (block.n_members, -1)
        return (
            weighted.sum(axis=1),
            weighted.reshape(flat) @ errors.reshape(flat).T,
            (block.present * weights) @ block.present.T,
        )

    sums, products, shared = data.sum(moments)
    shared = np.where(shared > 0, shared, np.nan)
    biases = sums / shared.diagonal()[:, None]
    covariances = products / shared - biases @ biases.T
    bias = np.nanmean(biases, axis=0)
    return float(bias @ bias), float(np.nanmean(covariances.diagonal())), float(np.nanmean(covariances))
