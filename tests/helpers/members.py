"""Generated predictions of members whose skill is known."""

import numpy as np
from scipy.special import softmax


def skilled_members(skills, n_rows=200, n_classes=2, seed=0):
    """The probabilities of members with independent errors, and the truth. A skill of 0 is noise."""
    random = np.random.default_rng(seed)
    y = random.integers(n_classes, size=n_rows)
    noise = random.standard_normal((len(skills), n_rows, n_classes))
    return softmax(np.multiply.outer(skills, np.eye(n_classes)[y]) + noise, axis=2), y
