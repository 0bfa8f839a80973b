"""Slow, readable twins of the greedy, pairwise and proximal scores. Nothing here imports fewvote."""

import math

import numpy as np
from sklearn.metrics import roc_auc_score

from tests.helpers.naive_rank import Pool


def make_pool(n_members=7, n_rows=40, n_classes=3, masked=False, weighted=False, hard=False, seed=0):
    random = np.random.default_rng(seed)
    target = random.permutation(np.arange(n_rows) % n_classes)
    one_hot = np.eye(n_classes)
    proba = random.dirichlet(np.ones(n_classes), (n_members, n_rows))
    proba += 0.5 * random.random((n_members, 1, 1)) * one_hot[target]
    proba = one_hot[proba.argmax(axis=2)] if hard else proba / proba.sum(axis=2, keepdims=True)
    mask = random.random((n_members, n_rows)) < 0.7 if masked else None
    return Pool(proba, target, mask, random.integers(0, 4, n_rows) if weighted else None)


def given(pool):
    """The keywords that tell a pruner of the pool's mask and weights."""
    return {
        "mask": None if pool.mask.all() else pool.mask,
        "sample_weight": None if all(pool.weight == 1) else pool.weight,
    }


def prune(pruner, pool):
    return pruner.prune_(pool.proba, pool.target, **given(pool))


def mean_of(pool, members):
    prior = np.bincount(pool.target, pool.weight) / pool.weight.sum()
    rows = [[pool.proba[i, n] for i in members if pool.mask[i, n]] for n in range(pool.n_rows)]
    return np.array([np.mean(row, axis=0) if row else prior for row in rows])


def error(pool, members):
    return np.average(mean_of(pool, members).argmax(axis=1) != pool.target, weights=pool.weight)


def reduced_error(pool, chosen, i):
    return error(pool, [*chosen, i])


def neg_auc(pool, chosen, i):
    mean = mean_of(pool, [*chosen, i])
    classes = [1] if pool.n_classes == 2 else range(pool.n_classes)
    return -np.mean([roc_auc_score(pool.target == k, mean[:, k], sample_weight=pool.weight) for k in classes])


def log_loss(pool, chosen, i):
    mean = mean_of(pool, [*chosen, i])
    return pool.mean(range(pool.n_rows), lambda n: -math.log(max(mean[n, pool.target[n]], 1e-15)))


def brier(pool, chosen, i):
    errors = mean_of(pool, [*chosen, i]) - np.eye(pool.n_classes)[pool.target]
    return np.average((errors**2).sum(axis=1), weights=pool.weight)


def complementariness(pool, chosen, i):
    if not chosen:
        return error(pool, [i])
    labels = mean_of(pool, chosen).argmax(axis=1)
    return -pool.total(pool.rows(i), lambda n: pool.label[i, n] == pool.target[n] != labels[n])


def margin_distance(pool, chosen, i, p=0.075):
    def margin(n):
        return sum(pool.signature(j, n) for j in [*chosen, i] if pool.mask[j, n]) / pool.n_members

    return pool.total(range(pool.n_rows), lambda n: (p - margin(n)) ** 2)


def drep(pool, chosen, i, rho=0.25):
    if not chosen:
        return error(pool, [i])
    labels = mean_of(pool, chosen).argmax(axis=1)
    remaining = [j for j in range(pool.n_members) if j not in chosen]
    remaining.sort(key=lambda j: pool.mean(pool.rows(j), lambda n: pool.label[j, n] == labels[n]))
    return error(pool, [*chosen, i]) if i in remaining[: math.ceil(rho * len(remaining))] else math.inf


def greedy(pool, metric, steps, replace=False, **options):
    chosen = []
    for _ in range(steps):
        candidates = [i for i in range(pool.n_members) if replace or i not in chosen]
        chosen.append(min(candidates, key=lambda i: round(metric(pool, chosen, i, **options), 10)))
    return chosen


def ratio(top, bottom):
    return top / bottom if bottom else 0


def shares(pool, i, j):
    """Both right, only the first, only the second, neither."""
    rows = [n for n in pool.rows(i) if pool.mask[j, n]]
    return [
        pool.mean(rows, lambda n, signs=signs: (pool.signature(i, n), pool.signature(j, n)) == signs)
        for signs in [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    ]


def combined_error(pool, i, j):
    _, b, c, d = shares(pool, i, j)
    return d if i == j else (ratio(d, c + d) + ratio(d, b + d)) / 2


def combined(pool, i, j):
    a, b, c, d = shares(pool, i, j)
    chance = (a + b) * (a + c) + (c + d) * (b + d)
    q = ratio(a * d - b * c, a * d + b * c)
    correlation = ratio(a * d - b * c, math.sqrt((a + b) * (c + d) * (a + c) * (b + d)))
    return np.mean([q, correlation, ratio(a + d - chance, 1 - chance), d, -(b + c)])


def mixture_loss(pool, weights, loss):
    """For a pool with no mask."""

    def on_row(n):
        mean = weights @ pool.proba[:, n]
        y = pool.target[n]
        return {
            "squared": sum((mean - np.eye(pool.n_classes)[y]) ** 2),
            "log": -math.log(mean[y] + 1e-4),
            "squared_hinge": sum(max(0.5 - (mean[y] - rival), 0) ** 2 for rival in np.delete(mean, y)),
        }[loss]

    return pool.mean(range(pool.n_rows), on_row)
