"""Whether one column says anything about another: the measurement behind fewvote's inferences.

A column is floats, with NaN in its gaps, or integer codes, with -1 in its gaps.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc, ndtr

SIGNIFICANCE = 0.001
MIN_ROWS = 4
MAX_ROWS = 20_000
N_BINS = (3, 12)  # a few bins see a weak trend, and many see a cycle


@dataclass(frozen=True)
class Dependence:
    p_value: float = 1.0
    strength: float = 0.0  # Cramér's V squared, less what chance gives: 1 if one column determines the other


def are_dependent(first: np.ndarray, second: np.ndarray, significance: float = SIGNIFICANCE) -> bool:
    first, second = _known(first, second)
    if first.dtype.kind != "f" and second.dtype.kind != "f":
        return dependence(first, second).p_value < significance
    significance /= 1 + len(N_BINS)  # for each of the tests
    if _is_ordered(first) and _is_ordered(second) and trend(first, second).p_value < significance:
        return True
    return any(dependence(binned(first, n), binned(second, n)).p_value < significance for n in N_BINS)


def dependence(first: np.ndarray, second: np.ndarray) -> Dependence:
    """Pearson's test of two columns of codes, with the exact moments of Haldane and Dawson, so cells may be sparse."""
    first, second = (np.unique(codes, return_inverse=True)[1] for codes in _known(first, second))
    n = len(first)
    if n < MIN_ROWS:
        return Dependence()
    row_sums = np.bincount(first)
    column_sums = np.bincount(second)
    cells, counts = np.unique(first * len(column_sums) + second, return_counts=True)
    rows, columns = np.divmod(cells, len(column_sums))
    statistic = n * (np.sum(counts**2 / (row_sums[rows] * column_sums[columns])) - 1)
    mean = n * (len(row_sums) - 1) * (len(column_sums) - 1) / (n - 1)
    row_freedom, row_unevenness = _margin_terms(row_sums)
    column_freedom, column_unevenness = _margin_terms(column_sums)
    variance = 2 * n / (n - 3) * (row_freedom - row_unevenness) * (column_freedom - column_unevenness)
    variance += n**2 / (n - 1) * row_unevenness * column_unevenness
    if variance < 1e-9 or statistic <= mean:
        return Dependence()
    largest = n * (min(len(row_sums), len(column_sums)) - 1)
    p_value = gammaincc(mean**2 / variance, statistic * mean / variance)
    return Dependence(float(p_value), float((statistic - mean) / (largest - mean)))


def trend(first: np.ndarray, second: np.ndarray) -> Dependence:
    """Spearman's test. Its strength is the correlation, with its sign."""
    first, second = (_ranks(values) for values in _known(first, second))
    if len(first) < MIN_ROWS or not (first.std() and second.std()):
        return Dependence()
    correlation = float(np.corrcoef(first, second)[0, 1])
    return Dependence(float(2 * ndtr(-abs(correlation) * np.sqrt(len(first) - 1))), correlation)


def binned(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Codes for ranges with about as many rows each. Codes stay as they are."""
    if values.dtype.kind != "f":
        return values
    return (_ranks(values) * n_bins / max(len(values), 1)).astype(np.intp)


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 0, with ties at their mean."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts + 1) / 2)[places]


def _margin_terms(sums: np.ndarray) -> tuple[float, float]:
    n = int(sums.sum())
    return (len(sums) - 1) * (n - len(sums)) / (n - 1), (n * np.sum(1 / sums) - len(sums) ** 2) / (n - 2)


def _is_ordered(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" or len(np.unique(values)) == 2


def _known(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have both values. Of too many, a sample that keeps small groups of `first` whole."""
    rows = np.flatnonzero(_has_value(first) & _has_value(second))
    if len(rows) > MAX_ROWS:
        is_of_groups = first.dtype.kind != "f" and first.max() > np.sqrt(len(rows))
        units = first[rows] if is_of_groups else np.arange(len(rows))
        rows = rows[np.random.default_rng(0).random(units.max() + 1)[units] < MAX_ROWS / len(rows)]
    return first[rows], second[rows]


def _has_value(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values) if values.dtype.kind == "f" else values >= 0
