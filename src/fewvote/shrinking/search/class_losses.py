"""What a small model costs single classes, which an overall score hides."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fewvote.model.classes import rare_classes
from fewvote.shrinking.search.outputs import Outputs

MIN_LOSS = 0.03  # of recall or precision; less is always allowed
CLEAR = 2.0  # standard errors, for a rare class
FALSE_ALARMS = 0.05  # the chance that noise alone shows a loss in some common class
MIN_LOST_ROWS = 3  # to find none of so many is no longer luck
MAX_SKEW = 1.5  # the factor by which a mean probability may stray


@dataclass
class Loss:
    code: int
    measure: str
    before: float
    after: float


def class_losses(
    before: Outputs, after: Outputs, y: np.ndarray, weights: np.ndarray | None, allowed: float = 0
) -> list[Loss]:
    """The falls in a class's recall or precision that are beyond both `allowed` and sampling error."""
    weights = np.ones(len(y)) if weights is None else weights
    losses = []
    is_rare = rare_classes(np.bincount(y, weights, before.values.shape[1]))
    for k, clear in enumerate(np.where(is_rare, CLEAR, -ndtri(FALSE_ALARMS / 2 / len(is_rare)))):
        is_k = y == k
        named_before = before.labels == k
        named_after = after.labels == k
        shares = {  # the rows that count, and those that they are a share of, before and after
            "recall": ((named_before, is_k), (named_after, is_k)),
            "precision": ((is_k, named_before), (is_k, named_after)),
        }
        for measure, (old, new) in shares.items():
            was, was_terms = _share(*old, weights)
            now, now_terms = _share(*new, weights)
            is_gone = now == 0 and np.count_nonzero(is_k & named_before) >= MIN_LOST_ROWS
            noise = 0 if is_gone else clear * float(np.linalg.norm(was_terms - now_terms))
            if was - now > max(MIN_LOSS, allowed, noise):
                losses.append(Loss(k, measure, was, now))
    return losses


def _share(hits: np.ndarray, among: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The share, NaN among no rows, and each row's term of its standard error."""
    weights = weights * among
    if not weights.any():
        return np.nan, weights
    share = float(np.average(hits, weights=weights))
    # One hit and one miss are added, or a share of 0 or 1 from a few rows would pass for certain.
    n_rows = np.count_nonzero(weights)
    return share, (hits - (share * n_rows + 1) / (n_rows + 2)) * weights / weights.sum()


def skewed_classes(before: np.ndarray, after: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The rare classes whose mean probability is far from both the original's and their share of the rows."""
    counts = np.bincount(y, weights, before.shape[1])
    references = np.array([counts / counts.sum(), np.average(before, axis=0, weights=weights)])
    mean = np.average(after, axis=0, weights=weights)
    slack = 2 / len(y)
    too_low = mean < references.min(axis=0) / MAX_SKEW - slack
    too_high = mean > references.max(axis=0) * MAX_SKEW + slack
    return rare_classes(counts) & (too_low | too_high)
