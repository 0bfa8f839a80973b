"""Whether combining beats the best member."""

import numpy as np
from scipy.special import stdtrit

from fewvote.data.splits.cross_fitting import cross_fitted
from fewvote.measures.scoring import Z95
from fewvote.studying.report import Verdict


def verdict_of(
    members: np.ndarray, combinations: np.ndarray, perfect: float, worst: float = -np.inf, n_rows: float = np.inf
) -> Verdict:
    """Both are scores with shape (candidates, repeats, folds), and `perfect` is the score of the truth itself.

    The best of many scores has an optimistic bias, so each fold scores the choice of the repeat's other folds.
    """
    single = _cross_fitted_scores(members)
    combined = _cross_fitted_scores(combinations)
    score = float(combined.mean())
    # Folds of a few rows may all score alike by luck. A share is then as unsure as one with no error in Wilson's way.
    least = (perfect - worst) * Z95**2 / (n_rows + Z95**2) if worst > -np.inf else 0
    margin = max(_margin(combined), least)
    interval = max(score - margin, worst), min(score + margin, max(score, perfect))
    return Verdict(float(single.mean()), score, _margin(combined - single), interval)


def _margin(scores: np.ndarray) -> float:
    """Half the 95% interval of the mean.

    Folds share training rows, which the plain t-test ignores (Nadeau and Bengio 2003).
    """
    n_folds = scores.shape[1]
    variance = scores.var(ddof=1) * (1 / scores.size + 1 / (n_folds - 1))
    return float(stdtrit(scores.size - 1, 0.975) * np.sqrt(variance))


def _cross_fitted_scores(scores: np.ndarray) -> np.ndarray:
    def of_repeat(own: np.ndarray) -> np.ndarray:
        folds = np.arange(own.shape[1])
        # Rounded, so that a tie goes to the first candidate, and not to the noise of a sum.
        return cross_fitted(folds, lambda choosing: own[own[:, choosing].sum(axis=1).round(12).argmax()])

    return np.array([of_repeat(own) for own in scores.swapaxes(0, 1)])
