"""`blend` under scores other than its default, against what a modeller would do by hand.

    python benchmarks/blend_metrics.py DATA [--sets lending churn] [--seeds 0 1 2 3 4] [--cache FOLDER]

DATA holds the folders predictions and tables; docs/benchmarks.md says where they are from. Each method is fitted on
a stratified half of the rows and scored on the other half. The rivals and the scores use NumPy and scikit-learn alone,
apart from the stacking, which is fewvote's cross-validated logistic regression.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from blend import HAS_AUTOGLUON, PROBABILITIES, VOTES, autogluon_weights, read
from out_of_fold import classifier_outputs
from sklearn import metrics
from sklearn.model_selection import train_test_split
from timing import print_table

import fewvote as fv

TABLES = ("lending", "churn", "winequality-white")
GRADED = ("llmjudge", "winequality-white")
SCORES = {
    "f1": metrics.f1_score,
    "f1_macro": partial(metrics.f1_score, average="macro"),
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "matthews_corrcoef": metrics.matthews_corrcoef,
    "quadratic_kappa": partial(metrics.cohen_kappa_score, weights="quadratic"),
    "roc_auc": metrics.roc_auc_score,
}
STEPS = 25
Decide = Callable[[np.ndarray], np.ndarray]


def quick_score(name: str, y: np.ndarray, answers: np.ndarray, n_classes: int) -> float:
    """The same scores without scikit-learn's checks, for the rivals' searches."""
    if name == "roc_auc":
        return float(np.searchsorted(np.sort(answers[y == 0]), answers[y == 1]).mean())
    matrix = np.bincount(y * n_classes + answers, minlength=n_classes**2).reshape(n_classes, -1) / len(y)
    true = matrix.sum(axis=1)
    predicted = matrix.sum(axis=0)
    f1 = 2 * matrix.diagonal() / (true + predicted + 1e-12)
    if name == "matthews_corrcoef":
        spread = np.sqrt(max((1 - true @ true) * (1 - predicted @ predicted), 1e-12))
        return (matrix.trace() - true @ predicted) / spread
    if name == "quadratic_kappa":
        distances = np.subtract.outer(np.arange(n_classes), np.arange(n_classes)) ** 2
        return 1 - (matrix * distances).sum() / (true @ distances @ predicted)
    return {"f1": f1[1], "f1_macro": f1.mean(), "balanced_accuracy": (matrix.diagonal() / (true + 1e-12)).mean()}[name]


def untuned(name: str) -> Decide:
    return (lambda proba: proba[:, 1]) if name == "roc_auc" else partial(np.argmax, axis=1)


def tuned(name: str, proba: np.ndarray, y: np.ndarray) -> Decide:
    """The best threshold, class multipliers or cut points on a grid, by coordinate ascent."""
    n_classes = proba.shape[1]
    if name == "roc_auc":
        return untuned(name)
    if name == "quadratic_kappa":
        point = np.arange(n_classes - 1) + 0.5
        moves = np.linspace(-0.6, 0.6, 25)

        def decide(point: np.ndarray, proba: np.ndarray) -> np.ndarray:
            return np.searchsorted(np.sort(point), proba @ np.arange(n_classes))
    else:
        point = np.zeros(n_classes)
        moves = np.linspace(-5, 5, 201 if n_classes == 2 else 21)

        def decide(point: np.ndarray, proba: np.ndarray) -> np.ndarray:
            return (proba * np.exp(point)).argmax(axis=1)

    for step in np.tile(np.eye(len(point)), (2, 1)):
        options = [point + move * step for move in sorted(moves, key=abs)]
        point = max(options, key=lambda option: quick_score(name, y, decide(option, proba), n_classes))
    return partial(decide, point)


def hill_climbing(name: str, train: np.ndarray, y: np.ndarray, test: np.ndarray) -> np.ndarray:
    decide = untuned(name)
    total = np.zeros(train.shape[1:])
    picks = []
    scores = []
    for _ in range(STEPS):
        options = [quick_score(name, y, decide(total + member), train.shape[2]) for member in train]
        picks.append(np.argmax(options))
        scores.append(max(options))
        total += train[picks[-1]]
    return decide(test[picks[: np.argmax(scores) + 1]].sum(axis=0))


def autogluon_seconds(name: str, proba: np.ndarray, y: np.ndarray) -> float:
    start = time.process_time()
    autogluon_weights(proba, y, name)
    return time.process_time() - start


def scores_for(name: str, profile: fv.DecisionProfile) -> list[str]:
    own = ["f1", "roc_auc"] if profile.n_classes == 2 else ["f1_macro"]
    return [*own, "balanced_accuracy", "matthews_corrcoef", *(["quadratic_kappa"] if name in GRADED else [])]


def one_split(profile: fv.DecisionProfile, y: np.ndarray, names: list[str], seed: int) -> Iterator[list[float]]:
    first, second = train_test_split(np.arange(len(y)), test_size=0.5, stratify=y, random_state=seed)
    train = profile.take(first)
    test = profile.take(second)
    codes = np.searchsorted(profile.classes, y)
    rules = [rule.fit(train, y[first]) for rule in (fv.rules.Mean(), fv.rules.Stacking())]
    for name in names:
        answers = [hill_climbing(name, train.proba, codes[first], test.proba)]
        answers += [tuned(name, rule.predict_proba(train), codes[first])(rule.predict_proba(test)) for rule in rules]
        start = time.process_time()
        best = fv.blend(train, y[first], scoring=name, n_jobs=1)
        seconds = time.process_time() - start
        is_ranked = name == "roc_auc"
        answers.append(
            best.predict_proba(test)[:, 1] if is_ranked else np.searchsorted(profile.classes, best.predict(test))
        )
        is_timed = HAS_AUTOGLUON and seed == 1  # after a warm-up
        time_ratio = seconds / autogluon_seconds(name, train.proba, codes[first]) if is_timed else np.nan
        scores = [SCORES[name](codes[second], answer) for answer in answers]
        yield [*scores, best.report_.estimate.score, len(best.members_), time_ratio]


def rows(arguments: argparse.Namespace) -> Iterator[list[str]]:
    for name in arguments.sets:
        if name in TABLES:
            profile, y = classifier_outputs(arguments.folder / "tables", name, arguments.cache)
        else:
            profile, y = read(arguments.folder / "predictions", *(PROBABILITIES | VOTES)[name])
        names = scores_for(name, profile)
        runs = np.array([list(one_split(profile, y, names, seed)) for seed in arguments.seeds])
        for score, own in zip(names, runs.swapaxes(0, 1), strict=True):
            *scores, kept, time_ratio = np.nanmean(own, axis=0)
            gaps = own[:, 3] - own[:, np.argmax(scores[:3])]
            gap = f"{gaps.mean():+.3f} ± {gaps.std(ddof=1) / np.sqrt(len(gaps)):.3f}"
            cells = [f"{value:.3f}" for value in scores]
            yield [name, score, *cells[:4], gap, cells[4], f"{kept:.1f}", f"{time_ratio:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", default=[*TABLES, *PROBABILITIES, *VOTES])
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(5)))
    parser.add_argument("--cache", type=Path, help="where to keep the tables' out-of-fold predictions")
    header = ["Set", "Score", "Hill climbing", "Tuned mean", "Tuned stacking", "`blend`", "Over the best"]
    with warnings.catch_warnings(action="ignore"):  # of classes that a rival never predicts
        print_table(
            "Scores on new rows", [*header, "Its estimate", "Kept", "Time / AutoGluon"], rows(parser.parse_args())
        )


if __name__ == "__main__":
    main()
