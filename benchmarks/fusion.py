"""Speed and memory of the fusion rules beside NumPy and other libraries, on generated data.

    python benchmarks/fusion.py [rules] [classifier] [early_stop] [--jobs N] [--full]

Every figure is a ratio of two measurements made side by side. Each library runs with its default threads, as its
users get it: fewvote on every core and the others on one. `--jobs 1` holds fewvote to one as well.
The largest profile is cut to 40,000 rows, since the others need minutes for it; `--full` keeps them all.
DESlib and mlxtend are measured only where they can be imported.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from timing import best_time, peak_memory, print_table, time_ratio

import fewvote as fv
from fewvote.runtime.threads import thread_count, use_threads

MEMBERS = (5, 16, 256)
CLASSES = (2, 10)
SMALL = 1_000
LARGE = 200_000
MAX_CELLS = 256 * 40_000 * 10
Call = Callable[[], object]


def make_profile(n_members: int, n_rows: int, n_classes: int) -> np.ndarray:
    proba = np.random.default_rng(0).random((n_members, n_rows, n_classes), np.float32)
    proba /= np.einsum("mnc->mn", proba)[:, :, None]
    return proba


def contenders(proba: np.ndarray) -> dict[str, tuple[fv.rules.Rule, Call]]:
    """Each rule, and the plain NumPy expression for it."""
    n_members, _, n_classes = proba.shape
    cut = int(0.2 * n_members)
    weights = fv.owa.from_orness(n_members, 0.7)
    bayes = fv.rules.NaiveBayes().fit(proba[:, :SMALL], np.arange(SMALL) % n_classes)

    def scaled(support: np.ndarray) -> np.ndarray:
        return support / support.sum(axis=1, keepdims=True)

    def naive_bayes() -> np.ndarray:
        logs = bayes.log_chances_[np.arange(n_members)[:, None], proba.argmax(axis=2)].sum(axis=0) + bayes.log_priors_
        return scaled(np.exp(logs - logs.max(axis=1, keepdims=True)))

    return {
        "median": (fv.rules.Median(), lambda: scaled(np.median(proba, axis=0))),
        "trimmed mean": (fv.rules.TrimmedMean(0.2), lambda: scaled(np.sort(proba, axis=0)[cut:-cut].mean(axis=0))),
        "OWA": (
            fv.rules.OWA(weights),
            lambda: scaled(np.tensordot(weights[::-1].astype(proba.dtype), np.sort(proba, axis=0), 1)),
        ),
        "majority": (
            fv.rules.Majority(),
            lambda: (proba.argmax(axis=2)[:, :, None] == np.arange(n_classes)).mean(axis=0),
        ),
        "naive Bayes": (bayes, naive_bayes),
        "mean": (fv.rules.Mean(), lambda: proba.mean(axis=0)),
        "minimum": (fv.rules.Minimum(), lambda: proba.min(axis=0)),
        "maximum": (fv.rules.Maximum(), lambda: proba.max(axis=0)),
    }


def deslib_calls(proba: np.ndarray) -> dict[str, Call]:
    if not find_spec("deslib"):
        return {}
    from deslib.util import aggregation

    by_row = np.ascontiguousarray(proba.swapaxes(0, 1))
    return {
        "median": lambda: aggregation.median_rule(by_row),
        # Its majority_voting_rule fails with SciPy 1.11 and later.
        "majority": lambda: aggregation.weighted_majority_voting_rule(by_row.argmax(axis=2), np.ones(by_row.shape[:2])),
    }


def patient_time(run: Call) -> float:
    """A slow call is timed once."""
    first = best_time(run, 1, warm_up=False)
    return first if first > 0.3 else best_time(run, 5, warm_up=False)


def rule_rows(full: bool) -> Iterator[list[object]]:
    for n_rows, n_members, n_classes in product((SMALL, LARGE), MEMBERS, CLASSES):
        if not full:
            n_rows = min(n_rows, MAX_CELLS // (n_members * n_classes))
        proba = make_profile(n_members, n_rows, n_classes)
        peers = deslib_calls(proba)
        for name, (rule, plain) in contenders(proba).items():
            run = partial(rule.predict_proba, proba)
            ours = best_time(run, 3 if proba.size > 1e8 else 7, warm_up=n_rows == SMALL)
            gains = [patient_time(call) / ours for call in (plain, peers.get(name)) if call]
            yield [
                f"{n_members} x {n_rows:,} x {n_classes}",
                name,
                f"{ours * 1e3:.2f}",
                f"{gains[0]:.2f}",
                f"{gains[1]:.2f}" if name in peers else "-",
                f"{peak_memory(run) / proba.nbytes:.2f}",
            ]


def classifier_rows() -> Iterator[list[object]]:
    for n_members, n_classes in product((5, 16), CLASSES):
        X, y = make_classification(SMALL, 12, n_informative=8, n_classes=n_classes, random_state=0)
        trees = [DecisionTreeClassifier(max_depth=4, max_features=4, random_state=seed) for seed in range(n_members)]
        named = [(str(i), tree) for i, tree in enumerate(trees)]
        for voting, rule in (("soft", "mean"), ("hard", "majority")):
            models = [fv.FusionClassifier(named, rule), VotingClassifier(named, voting=voting)]
            if find_spec("mlxtend"):
                from mlxtend.classifier import EnsembleVoteClassifier

                models.append(EnsembleVoteClassifier(trees, voting=voting))
            models = [model.fit(X, y) for model in models]
            for n_rows in (SMALL, LARGE):
                rows = np.tile(X, (n_rows // SMALL, 1))
                method = "predict_proba" if voting == "soft" else "predict"
                ours, *others = (patient_time(partial(getattr(model, method), rows)) for model in models)
                gains = [other / ours for other in others]
                yield [
                    f"{n_members} x {n_rows:,} x {n_classes}",
                    voting,
                    f"{ours * 1e3:.2f}",
                    *[*(f"{gain:.2f}" for gain in gains), "-"][:2],
                ]


def early_stop_rows() -> Iterator[list[object]]:
    X, y = make_classification(7_000, 20, n_informative=10, random_state=0)
    pools = {
        "9 nearest-neighbour models": [KNeighborsClassifier()] * 9,
        "9 logistic regressions": [LogisticRegression()] * 9,
        "64 full trees": [DecisionTreeClassifier(max_features=4, random_state=0)] * 64,
        "64 trees of depth 3": [DecisionTreeClassifier(max_depth=3, max_features=4, random_state=0)] * 64,
    }
    for name, models in pools.items():
        bags = np.random.default_rng(0).integers(2_000, size=(len(models), 2_000))
        members = [clone(model).fit(X[bag], y[bag]) for model, bag in zip(models, bags, strict=True)]
        for rule in ("mean", "majority"):
            plain = fv.FusionClassifier(members, rule).fit()
            early = fv.FusionClassifier(members, rule, early_stop=True).fit()
            batches = (X[-n_rows:] for n_rows in (1, 100, 5_000))
            gains = (time_ratio(partial(plain.predict, rows), partial(early.predict, rows)) for rows in batches)
            yield [name, rule, *(f"{gain:.2f}" for gain in gains)]


def main() -> None:
    size = "members x rows x classes"
    sections = {
        "rules": (
            "Rules on float32 arrays",
            [size, "rule", "ms", "speed-up over NumPy", "over DESlib", "peak memory / profile"],
            lambda: rule_rows(arguments.full),
        ),
        "classifier": (
            "FusionClassifier over trees of depth 4",
            [size, "voting", "ms", "speed-up over scikit-learn", "over mlxtend"],
            classifier_rows,
        ),
        "early_stop": ("Speed-up from early_stop", ["members", "rule", "1 row", "100", "5,000"], early_stop_rows),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; default: all")
    parser.add_argument("--jobs", type=int, help="fewvote's threads; default: every core")
    parser.add_argument("--full", action="store_true", help="keep all rows of the largest profile")
    arguments = parser.parse_args()
    with use_threads(arguments.jobs):
        for title, header, rows in (sections[name] for name in arguments.sections or sections):
            print_table(f"{title}; fewvote's threads: {thread_count()}", header, rows())


if __name__ == "__main__":
    main()
