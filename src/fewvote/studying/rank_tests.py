"""The tests of methods across data sets (Demšar 2006; Benavoli et al. 2016). Scores are data sets by methods."""

import numpy as np
from scipy.stats import chi2, rankdata, wilcoxon

DIGITS = 12  # of the largest score; scores and gaps that agree so far are ties


def rounded(scores: np.ndarray) -> np.ndarray:
    """As whole numbers, whose gaps are exact."""
    unit = 10.0 ** (np.ceil(np.log10(np.abs(scores).max() or 1)) - DIGITS)
    return np.rint(scores / unit)


def ranks_of(scores: np.ndarray) -> np.ndarray:
    """1 is the best, and ties share their mean."""
    return rankdata(-scores, axis=1)


def friedman(ranks: np.ndarray) -> tuple[float, float]:
    """The statistic, corrected for ties, and its p-value. Unlike SciPy's, it takes two methods too."""
    n_methods = ranks.shape[1]
    centred = ranks - (n_methods + 1) / 2
    statistic = (n_methods - 1) * (centred.sum(axis=0) ** 2).sum() / ((centred**2).sum() or 1)
    return float(statistic), float(chi2.sf(statistic, n_methods - 1))


def pairwise_pvalues(scores: np.ndarray) -> np.ndarray:
    """Methods by methods, from Wilcoxon's signed-rank test with Holm's correction."""
    first, second = np.triu_indices(scores.shape[1], 1)
    gaps = (scores[:, first] - scores[:, second]).T
    has_ties = (np.diff(np.sort(np.abs(gaps), axis=1), axis=1, prepend=0) == 0).any(axis=1)
    pvalues = np.ones(len(gaps))
    for pairs in ~has_ties, has_ties & gaps.any(axis=1):  # SciPy picks one method for all the pairs of a call
        if pairs.any():
            pvalues[pairs] = wilcoxon(gaps[pairs], axis=1).pvalue
    matrix = np.ones((scores.shape[1],) * 2)
    matrix[first, second] = matrix[second, first] = _holm(pvalues)
    return matrix


def least_data_sets(n_methods: int, level: float) -> int:
    """With fewer, a method that wins on all of them would still not pass."""
    return int(np.floor(np.log2(n_methods * (n_methods - 1) / level))) + 1


def _holm(pvalues: np.ndarray) -> np.ndarray:
    order = np.argsort(pvalues)
    scaled = pvalues[order] * np.arange(len(pvalues), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[order.argsort()]
