"""Dawid-Skene, guarded against the votes that break it.

The model takes voters to be independent given the class, and to abstain at random. Where they are not, its classes
drift away from the voters' own, and it does far worse than a majority. So its evidence is mixed with a weighted
majority's, by how well it predicts the agreement of pairs of voters.
"""

import numpy as np
from scipy.special import gammaln, rel_entr

from fewvote.profile import Block, Labelled
from fewvote.rules.crowd import Crowd, Evidence

MAX_STRAY_SHARE = 0.1  # of the votes that a typical vote's class gets
STRAY_EVIDENCE = 5.0  # in log odds
MIN_MISSING_VOTES = 3  # for classes that a voter never names; fewer may be missing by luck
MAX_SELECTIVE_COVERAGE = 0.9
MAX_PAIRED_VOTERS = 48
MIN_SKILL = 0.01
ACCURACY_PRIOR_ROWS = 10
CROWD_PRIOR_ROWS = 20
SHARE_PRIOR_ROWS = 20
CELL_PRIOR_ROWS = np.array([0.5, 2, 8])  # the strengths that smoothing may take, for each cell of a confusion matrix
MAX_DEPENDENCE = 0.05  # on the scale of a correlation
VOTES_FOR_HALF_WEIGHT = 300
ANCHORING = 0.6
MAX_EVEN_SHARE = 0.4
MAX_UNEVENNESS = 0.1  # the divergence from equal shares, in nats


def fit_consensus(data: Labelled, smoothing: float, priors: np.ndarray | None, max_iter: int, tol: float) -> Evidence:
    """`priors` are learned if None. The labels in `data` are not used."""
    crowd = Crowd(data, _supported_classes(data))
    counts, class_weights = crowd.expected_counts()
    copies = _effective_copies(crowd, counts)
    selective = _is_selective(counts, class_weights)
    evidence = _weighted_majority(counts, class_weights, copies, selective)
    if priors is not None:
        with np.errstate(divide="ignore"):
            evidence = Evidence(evidence.tables, np.log(priors[crowd.classes]))
    modelled = np.flatnonzero(~selective)
    # Where two voters differ, nothing says which of them is right.
    if len(crowd.classes) > 1 and counts[modelled].sum() > 2.001 * class_weights.sum():
        voters = crowd.select(modelled)
        fixed_priors = None if priors is None else evidence.log_priors
        model = _dawid_skene(voters, copies[modelled], smoothing, fixed_priors, max_iter, tol)
        model_weight = _model_weight(voters, model, copies[modelled], counts[modelled])
        evidence.tables[modelled] += model_weight * (model.tables - evidence.tables[modelled])
        if priors is None:
            evidence.log_priors[:] += model_weight * (model.log_priors - evidence.log_priors)
    return _with_stray_classes(evidence, crowd.classes, data.profile.n_classes)


def _supported_classes(data: Labelled) -> np.ndarray:
    """All but the strays, such as typos: classes that get few votes, and never lead a row with two or more."""

    def tally(block: Block, _: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts = block.counts()
        return weights @ counts, weights @ (counts >= np.maximum(counts.max(axis=1, keepdims=True), 2))

    votes, leads = data.sum(tally, lean=True)
    typical = votes @ votes / votes.sum()
    return np.flatnonzero((leads > 0) | (votes > MAX_STRAY_SHARE * typical))


def _with_stray_classes(evidence: Evidence, classes: np.ndarray, n_classes: int) -> Evidence:
    """A stray class needs at least two votes to win a row."""
    strays = np.setdiff1d(np.arange(n_classes), classes)
    tables = np.zeros((len(evidence.tables), n_classes, n_classes))
    tables[:, classes] = evidence.tables.min(axis=2, keepdims=True)
    tables[:, classes[:, None], classes] = evidence.tables
    tables[:, strays, strays] = STRAY_EVIDENCE
    log_priors = np.full(n_classes, evidence.log_priors.max() - 1.5 * STRAY_EVIDENCE)
    log_priors[classes] = evidence.log_priors
    return Evidence(tables, log_priors)


def _is_selective(counts: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """Voters who abstain and never name some class, as labelling functions do: their silence is not at random."""
    votes = counts.sum(axis=2)
    own = votes.sum(axis=1)
    missing = own * ((votes == 0) @ class_weights) / class_weights.sum()
    selective = (missing >= MIN_MISSING_VOTES) & (own < MAX_SELECTIVE_COVERAGE * class_weights.sum())
    if own[selective].sum() > own.sum() / 2:
        return selective
    # Among ordinary voters, the model can still learn from one who names several classes.
    return selective & ((votes > 0).sum(axis=1) == 1)


def _accuracy(counts: np.ndarray) -> np.ndarray:
    """Each voter's, shrunk toward the crowd's."""
    right = counts.trace(axis1=1, axis2=2)
    own = counts.sum(axis=(1, 2))
    accuracy = (right + ACCURACY_PRIOR_ROWS * right.sum() / own.sum()) / (own + ACCURACY_PRIOR_ROWS)
    return accuracy.clip(1e-3, 1 - 1e-3)


def _busiest(counts: np.ndarray) -> np.ndarray:
    return np.argsort(-counts.sum(axis=(1, 2)), kind="stable")[:MAX_PAIRED_VOTERS]


def _effective_copies(crowd: Crowd, counts: np.ndarray) -> np.ndarray:
    """For each voter, about how many voters, itself included, depart from the majority just as it does."""
    paired = _busiest(counts)
    dissent = crowd.shared_dissent(paired)
    norms = np.sqrt(dissent.diagonal() + 1)
    similarity = dissent / np.outer(norms, norms)
    np.fill_diagonal(similarity, 1)
    copies = np.ones(len(counts))
    copies[paired] = (similarity**4).sum(axis=1)  # the power leaves only near copies
    return copies


def _weighted_majority(
    counts: np.ndarray, class_weights: np.ndarray, copies: np.ndarray, selective: np.ndarray
) -> Evidence:
    """A weight grows with the voter's agreement with the crowd, and copies share one."""
    n_classes = len(class_weights)
    accuracy = _accuracy(counts)
    weights = np.sqrt(np.maximum(n_classes * accuracy - 1, MIN_SKILL)) / copies
    typical = accuracy.mean()
    log_odds = max(np.log(typical / (1 - typical) * max(n_classes - 1, 1)), 1)
    weights *= log_odds / weights.mean()
    # Near ties go to the class that its voters name most often. This is too slight to overrule anybody.
    votes = counts.sum(axis=2)
    usage = votes.sum(axis=0) / np.maximum(((votes > 0) | ~selective[:, None]).sum(axis=0), 1)
    return Evidence(np.multiply.outer(weights, np.eye(n_classes)), weights.min() / 2 * usage / usage.sum())


def _dawid_skene(
    crowd: Crowd, copies: np.ndarray, smoothing: float, log_priors: np.ndarray | None, max_iter: int, tol: float
) -> Evidence:
    counts, class_weights = crowd.expected_counts()
    vote_shares = class_weights / class_weights.sum()
    anchor = _anchor(crowd)
    for _ in range(max_iter):
        shares = class_weights + SHARE_PRIOR_ROWS * vote_shares + 1
        if len(shares) > 2:  # left free, one class's share can grow until it swallows a similar class
            shares = shares ** (1 - ANCHORING) * anchor**ANCHORING
        shares /= shares.sum()
        tables = np.log(_confusion_probabilities(counts, smoothing)) / copies[:, None, None]
        model = Evidence(tables, np.log(shares) if log_priors is None else log_priors)
        previous = counts
        counts, class_weights = crowd.expected_counts(model)
        if np.abs(counts - previous).sum() <= tol * counts.sum():
            break
    return model


def _anchor(crowd: Crowd) -> np.ndarray:
    """The classes' shares of the majority's labels, or equal ones if those are near."""
    n_classes = len(crowd.classes)
    # With this much evidence in each vote, the posterior is the majority's label.
    hard_votes = np.tile(30 * np.eye(n_classes), (crowd.data.profile.n_members, 1, 1))
    won = crowd.expected_counts(Evidence(hard_votes, np.zeros(n_classes)))[1] + 1
    shares = won / won.sum()
    even = np.full(n_classes, 1 / n_classes)
    is_even = shares.max() < MAX_EVEN_SHARE and rel_entr(shares, even).sum() < MAX_UNEVENNESS
    return even if is_even else shares


def _confusion_probabilities(counts: np.ndarray, smoothing: float) -> np.ndarray:
    """Confusion matrices, each shrunk toward one that has the voter's accuracy and the crowd's kinds of error.

    The marginal likelihood says how far: little, where voters differ by more than luck.
    """
    n_classes = counts.shape[1]
    accuracy = _accuracy(counts)[:, None, None]
    totals = counts.sum(axis=1, keepdims=True)
    prior = np.where(np.eye(n_classes), accuracy, (1 - accuracy) / (n_classes - 1))
    prior *= (counts.sum(axis=0) + CROWD_PRIOR_ROWS) / ((prior * totals).sum(axis=0) + CROWD_PRIOR_ROWS)
    prior /= prior.sum(axis=1, keepdims=True)
    filled = counts > 1e-3  # with many classes, most cells are empty and add nothing
    cell_counts = counts[filled]
    cell_priors = prior[filled]

    def marginal_likelihood(rows: float) -> float:
        cells = gammaln(cell_counts + rows * cell_priors) - gammaln(rows * cell_priors)
        return cells.sum() - (gammaln(totals + rows) - gammaln(rows)).sum()

    rows = max(smoothing, 1e-9) * max(n_classes * CELL_PRIOR_ROWS, key=marginal_likelihood)
    return (counts + rows * prior) / (totals + rows)


def _model_weight(crowd: Crowd, model: Evidence, copies: np.ndarray, counts: np.ndarray) -> float:
    """From 0 to 1: less where the voters depend on each other, or the votes are too few to fit the model."""
    dependence = _dependence(crowd, model, copies, _busiest(counts))
    by_fit = max(1 - dependence / MAX_DEPENDENCE, 0)
    by_votes = counts.sum() / (counts.sum() + VOTES_FOR_HALF_WEIGHT)
    return float(by_fit * by_votes)


def _dependence(crowd: Crowd, model: Evidence, copies: np.ndarray, paired: np.ndarray) -> float:
    """How far the voters' agreement with each other is from what the model predicts, beyond what luck explains.

    It is a quartile over the voters, so that one pair of copies in a sound crowd does not count.
    """
    observed, shared = crowd.agreement(paired, model)
    probabilities = np.exp(model.tables * copies[:, None, None])[paired]
    expected = np.einsum("kij,ivk,jvk->ij", shared, probabilities, probabilities, optimize=True)
    rows = shared.sum(axis=0)
    np.fill_diagonal(rows, 0)
    variance = expected * (1 - expected / np.maximum(rows, 1e-9))
    chi_square = (observed - expected) ** 2 / (variance + 1) * (rows > 0)
    n_pairs = (rows > 0).sum(axis=1)
    luck = n_pairs + np.sqrt(2 * n_pairs) / 2  # the mean of a chi-square, and half of its standard deviation
    excess = (chi_square.sum(axis=1) - luck) / np.maximum(rows.sum(axis=1), 1)
    upper_quartile = np.quantile(excess, 0.75, weights=rows.sum(axis=1) + 1e-9, method="inverted_cdf")
    return float(np.sqrt(max(upper_quartile, 0)))
