"""Slow, readable twins of the rules and the diversity measures. They import nothing from fewvote.

A fixed twin takes one row's present members, as an array of members by classes, and returns the supports.
A trained twin takes the training data and returns a function of a whole row and its mask.
"""

from itertools import combinations

import numpy as np


def mean(row, weights=None):
    return np.average(row, axis=0, weights=weights)


def trimmed_mean(row, share=0.2):
    dropped = int(share * len(row))
    return np.sort(row, axis=0)[dropped : len(row) - dropped].mean(axis=0)


def power_mean(row, a=0):
    if np.isinf(a):
        return row.max(axis=0) if a > 0 else row.min(axis=0)
    if a == 0:
        return row.prod(axis=0) ** (1 / len(row))
    return np.array([0 if a < 0 and 0 in column else np.mean(column**a) ** (1 / a) for column in row.T])


def owa(row, weights):
    def quantifier(share):
        return sum(weight * np.clip(share * len(weights) - t, 0, 1) for t, weight in enumerate(weights))

    steps = np.diff([quantifier(t / len(row)) for t in range(len(row) + 1)])
    return steps @ np.sort(row, axis=0)[::-1] / sum(weights)


def majority(row, weights=None):
    return np.bincount(row.argmax(axis=1), weights, row.shape[1]).astype(float)


def samme(row, weights=None):
    counts = majority(row, weights)
    n_classes = row.shape[1]
    return np.exp(counts / counts.sum() * n_classes / max(n_classes - 1, 1) ** 2)


def borda(row, weights=None):
    points = [[(member < value).sum() + ((member == value).sum() - 1) / 2 for value in member] for member in row]
    return (np.ones(len(row)) if weights is None else weights) @ np.array(points)


FIXED = {
    "mean": mean,
    "median": lambda row: np.median(row, axis=0),
    "minimum": lambda row: row.min(axis=0),
    "maximum": lambda row: row.max(axis=0),
    "product": lambda row: row.prod(axis=0),
    "trimmed_mean": trimmed_mean,
    "power_mean": power_mean,
    "majority": majority,
    "samme": samme,
    "borda": borda,
}


def confusion(proba, mask, belief):
    """`belief` is each row's truth as shares of the classes."""
    counts = np.zeros((len(proba), belief.shape[1], belief.shape[1]))
    for i, row in np.argwhere(mask):
        counts[i, :, proba[i, row].argmax()] += belief[row]
    return counts


def bayes_of(counts, priors):
    def support(row, present):
        chances = [
            (counts[i, :, row[i].argmax()] + 1 / len(priors)) / (counts[i].sum(axis=1) + 1)
            for i in np.flatnonzero(present)
        ]
        return priors * np.prod(chances, axis=0)

    return support


def naive_bayes(proba, mask, y):
    truth = np.eye(proba.shape[2])[y]
    return bayes_of(confusion(proba, mask, truth), truth.mean(axis=0))


def dawid_skene(proba, mask, steps):
    heard = mask.any(axis=0)
    proba = proba[:, heard]
    mask = mask[:, heard]

    def support(row, present):
        return majority(row[present])

    for _ in range(steps):
        belief = np.array([support(proba[:, row], mask[:, row]) for row in range(proba.shape[1])])
        belief /= belief.sum(axis=1, keepdims=True)
        support = bayes_of(confusion(proba, mask, belief), belief.mean(axis=0))
    return support


def weighted_majority(proba, mask, y):
    n_classes = proba.shape[2]
    accuracy = (((proba.argmax(axis=2) == y) & mask).sum(axis=1) + 1 / n_classes) / (mask.sum(axis=1) + 1)
    weights = np.log(accuracy / (1 - accuracy)) + np.log(n_classes - 1)
    priors = np.bincount(y) / len(y)
    return lambda row, present: np.log(priors) + majority(row[present], weights[present])


def bayesian_average(proba, mask, y):
    logs = np.log(np.maximum(proba[:, np.arange(len(y)), y], 1e-15))
    likelihood = np.exp([own[present].mean() * len(y) for own, present in zip(logs, mask, strict=True)])
    return lambda row, present: mean(row[present], likelihood[present])


def behavior_knowledge_space(proba, mask, y):
    votes = np.where(mask, proba.argmax(axis=2), -1).T

    def support(row, present):
        same = (votes == np.where(present, row.argmax(axis=1), -1)).all(axis=1)
        return np.bincount(y[same], minlength=proba.shape[2]) if same.any() else majority(row[present])

    return support


def templates_of(proba, mask, y):
    n_members, _, n_classes = proba.shape
    templates = np.full((n_classes, n_members, n_classes), 1 / n_classes)
    for k, i in np.ndindex(n_classes, n_members):
        if (rows := mask[i] & (y == k)).any():
            templates[k, i] = proba[i, rows].mean(axis=0)
    return templates


def decision_templates(proba, mask, y):
    templates = templates_of(proba, mask, y)
    return lambda row, present: 1 - ((templates - row)[:, present] ** 2).mean(axis=(1, 2))


def dempster_shafer(proba, mask, y):
    templates = templates_of(proba, mask, y)

    def belief(member, i):
        phi = 1 / (1 + ((templates[:, i] - member) ** 2).sum(axis=1))
        phi /= phi.sum()
        q = np.array([np.delete(1 - phi, k).prod() for k in range(len(phi))])
        return phi * q / (1 - phi * (1 - q))

    return lambda row, present: np.prod([belief(row[i], i) for i in np.flatnonzero(present)], axis=0)


TRAINED = {
    twin.__name__: twin
    for twin in (
        naive_bayes,
        weighted_majority,
        bayesian_average,
        behavior_knowledge_space,
        decision_templates,
        dempster_shafer,
    )
}


def log_pool(row, present, weights, intercepts):
    odds = np.exp(weights[present] @ np.log(np.maximum(row[present], 1e-6)) / present.mean() + intercepts)
    return odds / odds.sum()


def ratio(top, bottom):
    return top / bottom if bottom else 0


def pair(first, second):
    a, b, c, d = (np.mean((first == one) & (second == other)) for one in (1, 0) for other in (1, 0))
    return {
        "Q": ratio(a * d - b * c, a * d + b * c),
        "correlation": ratio(a * d - b * c, np.sqrt((a + b) * (c + d) * (a + c) * (b + d))),
        "disagreement": b + c,
        "double_fault": d,
    }


def diversity(correct):
    """`correct` is members by rows."""
    m = len(correct)
    right = correct.sum(axis=0)
    mean_accuracy = correct.mean()
    wrong = m - right
    pairs = [pair(*two) for two in combinations(correct, 2)]
    return {name: np.mean([one[name] for one in pairs]) for name in pairs[0]} | {
        "entropy": np.minimum(right, wrong).mean() / (m // 2),
        "kohavi_wolpert": np.mean(right * wrong) / m**2,
        "interrater_kappa": 1 - np.mean(right * wrong) / (m * (m - 1) * mean_accuracy * (1 - mean_accuracy)),
        "difficulty": np.var(right / m),
        "generalized_diversity": 1 - np.mean(wrong * (wrong - 1)) / ((m - 1) * wrong.mean()),
        "coincident_failure": np.mean(right[wrong > 0] / (m - 1)),
    }
