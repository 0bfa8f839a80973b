"""Whether combining beats the best member."""

import numpy as np
from scipy.special import stdtrit

from fewvote.report.study import Verdict


def verdict_of(members: np.ndarray, combinations: np.ndarray) -> Verdict:
    """Both are scores with shape (candidates, repeats, folds).

    The best of many scores is flattering, so each fold scores the candidate that the repeat's other folds chose.
    """
    single, combined = _chosen_elsewhere(members), _chosen_elsewhere(combinations)
    gaps, n_folds = (combined - single).ravel(), members.shape[2]
    # Folds share training rows, which the plain t-test ignores (Nadeau and Bengio 2003).
    noise = stdtrit(len(gaps) - 1, 0.975) * np.sqrt(gaps.var(ddof=1) * (1 / len(gaps) + 1 / (n_folds - 1)))
    return Verdict(float(single.mean()), float(combined.mean()), float(noise))


def _chosen_elsewhere(scores: np.ndarray) -> np.ndarray:
    others = scores.sum(axis=2, keepdims=True) - scores
    return np.take_along_axis(scores, others.argmax(axis=0)[None], axis=0)[0]
