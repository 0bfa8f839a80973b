"""One model of the voters, learned from rows with a truth and rows without.

Each voter has a confusion matrix, as in Dawid-Skene. Left free, those matrices explain the errors that voters share by
moving the classes away from the true ones. So each is pulled toward a plainer one, which has just the voter's accuracy,
its leaning and the crowd's kinds of error; the harder, the more voters share a row.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewvote.profile.scales import softmax
from fewvote.rules.crowd import Crowd, Evidence
from fewvote.rules.odd_votes import are_selective, effective_copies, supported_classes, with_stray_classes

# Rows that pull each estimate toward a plainer one.
ACCURACY_PRIOR_ROWS = 25
CROWD_PRIOR_ROWS = 20
LEANING_PRIOR_ROWS = 10
SKILL_PRIOR_ROWS = 20
SHARE_PRIOR_ROWS = 20
PULL_PER_VOTER = 0.3  # as a share of a voter's own rows, for each vote on an average row

MIN_SKILL = 1.2  # a plain matrix's least accuracy, over that of chance
HALVING_VOTERS = 20  # on a row, at which all but a voter's accuracy and leaning counts half
ANCHORING = 0.35  # of the classes' shares to those of the rows' favourite votes
ANCHOR_POWER = 4
SHARED_ERRORS = 0.4  # the correlation that voters' errors are taken to have, since votes alone cannot show it
LABEL_WEIGHT = 3  # of a row with a truth, against one without


@dataclass
class Consensus:
    evidence: Evidence
    accuracies: np.ndarray  # each voter's, as the model estimates it; NaN with no votes


@dataclass
class Settings:
    smoothing: float
    priors: np.ndarray | None  # learned if None
    max_iter: int
    tol: float


def fit_consensus(crowd: Crowd, y: np.ndarray, settings: Settings) -> Consensus:
    """y holds each row's class code, or -1."""
    classes = supported_classes(crowd, y)
    known = y[:, None] == classes
    model = _Model(crowd.select(np.arange(crowd.n_voters), classes), known, settings, classes)
    evidence, counts = model.fit()
    evidence = Evidence(*(part / (1 + SHARED_ERRORS * (model.votes_per_row - 1)) for part in evidence))
    with np.errstate(invalid="ignore"):
        accuracies = counts.trace(axis1=1, axis2=2) / counts.sum(axis=(1, 2))
    return Consensus(with_stray_classes(evidence, classes, crowd.n_classes), accuracies)


class _Model:
    def __init__(self, crowd: Crowd, known: np.ndarray, settings: Settings, classes: np.ndarray) -> None:
        self.crowd = crowd
        self.known = known
        self.has_truth = known.sum(axis=1) > 0
        self.settings = settings
        self.priors = None if settings.priors is None else settings.priors[classes]
        self.votes_per_row = max(float(crowd.usage().sum() / crowd.weights.sum()), 1)
        self.copies = effective_copies(crowd)
        self.is_selective = are_selective(crowd)
        variety = _variety(crowd)
        tallies = crowd.tallies(np.where(self.is_selective, variety.max(), variety))
        self.start = np.where(self.has_truth[:, None], known, _normalized(tallies))
        self.start_counts = crowd.counts(self.start)
        self.true_counts = crowd.counts(known)
        # Which rows a selective voter speaks on says nothing of how common the classes are.
        is_heard = crowd.votes @ np.repeat(~self.is_selective, crowd.n_classes) > 0
        self.prior_weights = crowd.weights * np.where(self.has_truth, LABEL_WEIGHT, is_heard)
        self.anchor = self.prior_weights @ _normalized(self.start**ANCHOR_POWER)

    def fit(self) -> tuple[Evidence, np.ndarray]:
        """By expectation-maximisation. With the expected counts by voter, vote and class."""
        crowd = self.crowd
        shares = self.start
        counts = self.start_counts
        for _ in range(self.settings.max_iter):
            evidence = self._evidence(counts, self.prior_weights @ shares)
            shares = np.where(self.has_truth[:, None], self.known, softmax(crowd.logits(evidence)))
            previous, counts = counts, crowd.counts(shares)
            if np.abs(counts - previous).sum() <= self.settings.tol * counts.sum():
                break
        return evidence, counts

    def _evidence(self, counts: np.ndarray, class_weights: np.ndarray) -> Evidence:
        counts = np.where(self.is_selective[:, None, None], self.start_counts, counts)
        guessed = (counts - self.true_counts).clip(min=0).sum(axis=1, keepdims=True)
        counts = counts + (LABEL_WEIGHT - 1) * self.true_counts
        plain = _plain_matrices(counts, self.is_selective, self.votes_per_row)
        pull = self.crowd.n_classes + PULL_PER_VOTER * self.votes_per_row * guessed
        matrices = counts * ~self.is_selective[:, None, None] + max(self.settings.smoothing, 1e-9) * pull * plain
        tables = np.log(_normalized(matrices)) / self.copies[:, None, None]
        shares = class_weights + ANCHORING * (self.anchor - class_weights) + SHARE_PRIOR_ROWS / len(class_weights)
        with np.errstate(divide="ignore"):
            return Evidence(tables, np.log(shares / shares.sum() if self.priors is None else self.priors))


def _variety(crowd: Crowd) -> np.ndarray:
    """For each voter, the chance that two of its votes differ. One that always says the same must not set the start."""
    usage = crowd.usage()
    shares = _normalized(usage + LEANING_PRIOR_ROWS * usage.sum(axis=0) / usage.sum())
    return (1 - (shares**2).sum(axis=1)).clip(min=1e-6)


def _plain_matrices(counts: np.ndarray, is_selective: np.ndarray, votes_per_row: float) -> np.ndarray:
    """By voter, vote and class, by proportional fitting. What a selective voter names shows no leaning."""
    n_classes = counts.shape[1]
    is_right = np.eye(n_classes, dtype=bool)
    totals = counts.sum(axis=1, keepdims=True)

    def ratios(matrices: np.ndarray, margin: Callable[[np.ndarray], np.ndarray], prior_rows: float) -> np.ndarray:
        """Of a margin of the counts to the one that the matrices would give."""
        return (margin(counts) + prior_rows) / (margin(_normalized(matrices) * totals) + prior_rows)

    def leaning(matrices: np.ndarray) -> np.ndarray:
        return ratios(matrices, lambda cells: cells.sum(axis=2, keepdims=True), LEANING_PRIOR_ROWS)

    def right_and_wrong(cells: np.ndarray) -> np.ndarray:
        return np.where(is_right, *((cells * own).sum(axis=(1, 2), keepdims=True) for own in (is_right, ~is_right)))

    accuracy = _accuracy(counts)[:, None, None]
    even = np.where(is_right, accuracy, (1 - accuracy) / max(n_classes - 1, 1))
    trust = 1 / (1 + (votes_per_row / HALVING_VOTERS) ** 2)
    power = trust * (n_classes > 2)  # of two classes, a leaning says it all
    matrices = even * ratios(even, lambda cells: cells[~is_selective].sum(axis=0), CROWD_PRIOR_ROWS) ** power
    matrices *= leaning(matrices)
    matrices *= ratios(matrices, right_and_wrong, SKILL_PRIOR_ROWS) ** trust  # one stuck on a class has no skill
    matrices *= leaning(matrices) ** trust
    return np.where(is_selective[:, None, None], even, _normalized(matrices))


def _normalized(matrices: np.ndarray) -> np.ndarray:
    return matrices / matrices.sum(axis=1, keepdims=True).clip(min=1e-300)


def _accuracy(counts: np.ndarray) -> np.ndarray:
    """Each voter's, shrunk toward the crowd's."""
    right = counts.trace(axis1=1, axis2=2)
    own = counts.sum(axis=(1, 2))
    accuracy = (right + ACCURACY_PRIOR_ROWS * right.sum() / own.sum()) / (own + ACCURACY_PRIOR_ROWS)
    return accuracy.clip(min=MIN_SKILL / counts.shape[1]).clip(max=0.999)
