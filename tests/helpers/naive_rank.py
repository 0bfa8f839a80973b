"""Slow, readable twins of the rank metrics, written from their formulas. Nothing here imports fewvote."""

import math
from collections import Counter

import numpy as np


class Pool:
    """A decision profile with its truth, read one row at a time."""

    def __init__(self, proba, target, mask=None, sample_weight=None):
        self.proba = np.asarray(proba, dtype=float)
        self.n_members, self.n_rows, self.n_classes = self.proba.shape
        self.target = target
        self.weight = np.ones(self.n_rows) if sample_weight is None else np.asarray(sample_weight, float)
        self.mask = np.ones(self.proba.shape[:2], bool) if mask is None else mask
        self.label = self.proba.argmax(axis=2)

    def rows(self, i):
        return [n for n in range(self.n_rows) if self.mask[i, n] and self.weight[n] > 0]

    def voters(self, n):
        return [i for i in range(self.n_members) if self.mask[i, n]]

    def votes(self, n):
        counts = Counter(self.label[i, n] for i in self.voters(n))
        return [counts[k] for k in range(self.n_classes)]

    def mean_proba(self, n):
        return self.proba[self.voters(n), n].mean(axis=0)

    def signature(self, i, n):
        return 1 if self.label[i, n] == self.target[n] else -1

    def total(self, rows, term=lambda n: 1):
        return sum(self.weight[n] * term(n) for n in rows)

    def mean(self, rows, term):
        return self.total(rows, term) / self.total(rows)

    def scaled_sum(self, i, term):
        return self.mean(self.rows(i), term) * self.weight.sum()


def individual_error(pool, i):
    return pool.mean(pool.rows(i), lambda n: pool.signature(i, n) < 0)


def individual_neg_auc(pool, i):
    rows = pool.rows(i)
    present = {pool.target[n] for n in rows}
    if len(present) < 2:
        return math.nan

    def auc(k):
        support = pool.proba[i, :, k]
        positives = [n for n in rows if pool.target[n] == k]
        negatives = [n for n in rows if pool.target[n] != k]

        def share_beaten(a):
            return pool.mean(negatives, lambda b: (1 + np.sign(support[a] - support[b])) / 2)

        return pool.mean(positives, share_beaten)

    return -np.mean([auc(k) for k in ([1] if pool.n_classes == 2 else present)])


def individual_kappa_statistic(pool, i):
    def kappa(j, rows):
        def share(member, k):
            return pool.mean(rows, lambda n: pool.label[member, n] == k)

        observed = pool.mean(rows, lambda n: pool.label[i, n] == pool.label[j, n])
        chance = sum(share(i, k) * share(j, k) for k in range(pool.n_classes))
        return 1.0 if math.isclose(chance, 1) else (observed - chance) / (1 - chance)

    enough = min(10, pool.weight.sum() / 4)
    shared = {j: [n for n in pool.rows(i) if pool.mask[j, n]] for j in range(pool.n_members) if j != i}
    return min((kappa(j, rows) for j, rows in shared.items() if pool.total(rows) >= enough), default=1.0)


def individual_contribution(pool, i):
    def contribution(n):
        votes = pool.votes(n)
        truth = pool.target[n]
        own = pool.label[i, n]
        most, second = sorted(votes, reverse=True)[:2]
        if own != truth:
            return votes[truth] - votes[own] - most
        return 2 * most - votes[truth] if votes[truth] < most else second

    return -pool.scaled_sum(i, contribution)


def individual_margin_diversity(pool, i, alpha=0.2):
    def gain(n):
        if pool.signature(i, n) < 0:
            return 0
        votes = pool.votes(n)
        n_voters = sum(votes)
        right = votes.pop(pool.target[n])
        margin = max(abs(right - max(votes)), 1)
        return alpha * math.log(margin / n_voters) + (1 - alpha) * math.log(right / n_voters)

    return pool.scaled_sum(i, gain)


def orthogonal_reference(pool, rows):
    mean = {n: np.mean([pool.signature(j, n) for j in pool.voters(n)]) for n in rows}
    length = pool.total(rows, lambda n: mean[n] ** 2)
    if length > 0:
        step = pool.total(rows, mean.get) / length
        reference = {n: round(1 - step * mean[n], 12) for n in rows}
        if any(reference.values()):
            return reference
    return dict.fromkeys(rows, 1)


def reference_vector(pool, i, reference=None):
    heard = [n for n in range(pool.n_rows) if pool.voters(n) and pool.weight[n] > 0]
    if reference == "ensemble":
        direction = {n: 1 if pool.mean_proba(n).argmax() == pool.target[n] else -1 for n in heard}
    else:
        direction = orthogonal_reference(pool, heard)
    rows = pool.rows(i)
    lengths = math.sqrt(pool.total(rows) * pool.total(rows, lambda n: direction[n] ** 2))
    if lengths == 0:
        return 1.0
    return 1 - pool.total(rows, lambda n: pool.signature(i, n) * direction[n]) / lengths


def error_ambiguity(pool, i, loss="squared"):
    def squared(n):
        own = pool.proba[i, n]
        onehot = np.eye(pool.n_classes)[pool.target[n]]
        return np.sum((own - onehot) ** 2) - np.sum((own - pool.mean_proba(n)) ** 2)

    def exponential(n):
        c = pool.n_classes
        truth = pool.target[n]
        mean = pool.mean_proba(n)[truth]
        value = math.exp(-(c * mean - 1) / (c - 1) ** 2)
        slope = -value * c / (c - 1) ** 2
        return value + slope * (pool.proba[i, n, truth] - mean)

    return pool.mean(pool.rows(i), {"squared": squared, "exponential": exponential}[loss])


def scores(name, pool, **options):
    """Every member's score. One that has none gets the mean of the others; all NaN if nobody has one."""
    metric = globals()[name]
    found = np.array([metric(pool, i, **options) if pool.rows(i) else np.nan for i in range(pool.n_members)])
    missing = np.isnan(found)
    return found if missing.all() else np.where(missing, found[~missing].mean(), found)


def pulled_to_the_mean(raw, pool):
    """What a pruner ranks by: where row counts differ widely, ten rows' worth of the pool's mean is added."""
    counts = np.array([pool.total(pool.rows(i)) for i in range(pool.n_members)])
    if counts.max() <= 2 * counts.min():
        return raw
    return (counts * raw + 10 * np.average(raw, weights=counts)) / (counts + 10)
