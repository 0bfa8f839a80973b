"""Dynamic selection as the papers give it, one row and one member at a time."""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis


def nearest(points, query, k, allowed=None):
    order = np.argsort(((points - query) ** 2).sum(axis=1), kind="stable")
    return [row for row in order if allowed is None or allowed[row]][:k]


def competence(method, right, truth, vote, n_classes):
    if method == "knora_e":
        return [*right, False].index(False)
    if method == "des_p":
        return np.mean(right) > 1 / n_classes
    if method == "lca":
        return right[truth == vote].mean() if vote in truth else 0
    return right.sum()


def weights(method, k, X, y, proba, mask, X_new, proba_new):
    """Each member's share of each new row."""
    n_members, _, n_classes = proba.shape
    shares = np.ones((len(X_new), n_members))
    is_competent = meta_classifier(k, X, y, proba, mask) if method == "meta_des" else None
    for row, query in enumerate(X_new):
        votes = proba_new[:, row].argmax(axis=1)
        if len(set(votes)) == 1:
            continue
        if method == "meta_des":
            scores = is_competent(query, proba_new[:, row])
        else:
            regions = [nearest(X, query, k, allowed) for allowed in mask]
            scores = np.array(
                [
                    competence(method, proba[i, own].argmax(axis=1) == y[own], y[own], votes[i], n_classes)
                    for i, own in enumerate(regions)
                ]
            )
        if method == "knora_e":
            scores = scores == scores.max()
        if method in ("ola", "lca"):
            scores = np.eye(n_members)[scores.argmax()]
        if scores.any():
            shares[row] = scores
    return shares / shares.sum(axis=1, keepdims=True)


def meta_classifier(k, X, y, proba, mask):
    right = proba.argmax(axis=2) == y
    members = range(len(proba))

    def place(said, present):
        return said.ravel() if mask.all() else said[present].sum(axis=0) / max(present.sum(), 1)

    places = np.array([place(proba[:, row], mask[:, row]) for row in range(len(y))])

    def features(i, query, said, present, allowed):
        near = nearest(X, query, k, allowed)
        similar = nearest(places, place(said, present), 5, allowed)
        return [*right[i, near], *proba[i, near, y[near]], *right[i, similar], said[i].max()]

    pairs = [(i, row) for i, row in np.argwhere(mask) if len(set(right[mask[:, row], row])) == 2]
    examples = [
        features(i, X[row], proba[:, row], mask[:, row], mask[i] & (np.arange(len(y)) != row)) for i, row in pairs
    ]
    model = LinearDiscriminantAnalysis().fit(examples, [right[pair] for pair in pairs])
    everyone = np.ones(len(proba), bool)
    return lambda query, said: model.predict([features(i, query, said, everyone, mask[i]) for i in members])
