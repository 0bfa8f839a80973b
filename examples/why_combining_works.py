"""Draw three reasons to combine classifiers, and the variance of their vote, as why-combining-works.png."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

import fewvote as fv

GREY = "#9aa0a6"
BLUE = "#2166ac"
STEPS = np.linspace(-1, 1, 100)
GRID = np.stack(np.meshgrid(STEPS, STEPS), axis=-1).reshape(-1, 2)
random = np.random.default_rng(0)


def diagonal(X):
    return (X[:, 1] > X[:, 0]).astype(int)


def disc(X):
    return (np.hypot(*X.T) < 0.75).astype(int)


def sample(n_rows, truth):
    X = random.uniform(-1, 1, (n_rows, 2))
    return X, truth(X)


def draw(ax, title, members, truth, rule):
    """Some members' boundaries in grey and the vote's in blue, over the true classes."""
    profile = fv.DecisionProfile.from_models(members, GRID)
    y = truth(GRID)
    vote = rule.predict(profile)
    shape = (len(STEPS), len(STEPS))
    ax.contourf(STEPS, STEPS, y.reshape(shape), [0.5, 1], colors="#fdebd3")
    for labels in profile.votes[:12]:
        ax.contour(STEPS, STEPS, labels.reshape(shape), [0.5], colors=GREY, linewidths=0.6)
    ax.contour(STEPS, STEPS, vote.reshape(shape), [0.5], colors=BLUE, linewidths=2)
    alone = (profile.votes == y).mean(axis=1)
    scores = f"members {alone.min():.0%} to {alone.max():.0%}, vote {(vote == y).mean():.0%}"
    ax.set(title=title, xlabel=scores, xticks=[], yticks=[])


figure, axes = plt.subplots(2, 2, figsize=(8, 7), layout="constrained")

# Every tree fits these few rows perfectly, so the rows cannot say which tree is best.
X, y = sample(60, diagonal)
trees = [ExtraTreeClassifier(random_state=seed).fit(X, y) for seed in range(50)]
draw(axes[0, 0], "It averages away an unlucky choice", trees, diagonal, fv.rules.Mean())

# Rows are plenty, but a greedy search never undoes a split.
X, y = sample(3000, disc)
trees = [DecisionTreeClassifier(max_leaf_nodes=8, splitter="random", random_state=seed).fit(X, y) for seed in range(50)]
draw(axes[0, 1], "It escapes local optima", trees, disc, fv.rules.Mean())

# A stump draws one horizontal or vertical line.
X, y = sample(1000, diagonal)
boosted = AdaBoostClassifier(n_estimators=60, random_state=0).fit(X, y)
weighted = fv.rules.Majority(boosted.estimator_weights_)
draw(axes[1, 0], "It draws what no member can", boosted.estimators_, diagonal, weighted)

# Trees that share their training rows err together, so the variance stays above 1/L.
fits = [BaggingClassifier(n_estimators=12, random_state=seed).fit(*sample(200, disc)) for seed in range(10)]
profiles = [fv.DecisionProfile.from_models(bagged, GRID) for bagged in fits]
fv.plot.vote_variance(fv.measures.vote_variance(profiles, disc(GRID)), ax=axes[1, 1]).set_title("Its variance falls")

figure.savefig("why-combining-works.png", dpi=100)
