"""Whether combining beats the best member."""

import numpy as np
from scipy.special import stdtrit

from fewvote.report.study import Verdict


def verdict_of(members: np.ndarray, combinations: np.ndarray, perfect: float) -> Verdict:
    """Both are scores with shape (candidates, repeats, folds), and `perfect` is the score of the truth itself.

    The best of many scores is flattering, so each fold scores the candidate that the repeat's other folds chose.
    """
    single, combined = _chosen_elsewhere(members), _chosen_elsewhere(combinations)
    score = float(combined.mean())
    margin = _margin(combined)
    interval = score - margin, min(score + margin, max(score, perfect))
    return Verdict(float(single.mean()), score, _margin(combined - single), interval)


def _margin(scores: np.ndarray) -> float:
    """Half the 95% interval of the mean.

    Folds share training rows, which the plain t-test ignores (Nadeau and Bengio 2003).
    """
    n_folds = scores.shape[1]
    variance = scores.var(ddof=1) * (1 / scores.size + 1 / (n_folds - 1))
    return float(stdtrit(scores.size - 1, 0.975) * np.sqrt(variance))


def _chosen_elsewhere(scores: np.ndarray) -> np.ndarray:
    others = scores.sum(axis=2, keepdims=True) - scores
    return np.take_along_axis(scores, others.argmax(axis=0)[None], axis=0)[0]
