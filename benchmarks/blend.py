"""`blend` with default settings against its rivals: on public predictions, on pure noise, and in time.

    python benchmarks/blend.py DATA [quality] [unlabelled] [noise] [speed] [--seeds 0 1 2 3 4]

DATA holds the folders cifar10_zoo, adult_mljar, llmjudge and crowd; docs/benchmarks.md says where they are from.
Each method is fitted on a stratified half of the rows and scored on the other half.
AutoGluon is measured only where it can be imported.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import train_test_split
from timing import print_table

import fewvote as fv
from fewvote import rules
from fewvote.profile.scales import softmax

# The files of each set's predictions and truth.
PROBABILITIES = {
    "cifar10_zoo": ("cifar10_zoo/probabilities", "cifar10_zoo/cifar10_test_set_original_labels.npy"),
    "adult_mljar": ("adult_mljar", None),
}
VOTES = {
    "llmjudge": ("llmjudge/scores", "llmjudge/llmjudge_test_qrel_idx.txt"),
    "dog": ("crowd/dog_crowd.txt", "crowd/dog_truth.txt"),
    "web": ("crowd/web_crowd.txt", "crowd/web_truth.txt"),
}
HAS_AUTOGLUON = find_spec("autogluon") is not None
Method = Callable[[fv.DecisionProfile, np.ndarray, fv.DecisionProfile], np.ndarray]  # fits, then predicts new rows


def read(folder: Path, predictions: str, truth: str | None) -> tuple[fv.DecisionProfile, np.ndarray]:
    """The rows that have a truth."""
    with warnings.catch_warnings(action="ignore"):  # of repeated lines and rows with no truth
        found = fv.read_predictions(folder / predictions, truth and folder / truth)
    rows = np.flatnonzero([label is not None for label in found.y])
    return found.profile.take(rows), np.array(found.y[rows].tolist())


def loss(y: np.ndarray, proba: np.ndarray, classes: np.ndarray) -> float:
    return log_loss(y, proba / proba.sum(axis=1, keepdims=True), labels=classes)


def accuracy(y: np.ndarray, proba: np.ndarray, classes: np.ndarray) -> float:
    return accuracy_score(y, classes[proba.argmax(axis=1)])


def best_member(train: fv.DecisionProfile, y: np.ndarray, test: fv.DecisionProfile) -> np.ndarray:
    if train.source.hard:
        return test.proba[(train.votes == np.searchsorted(train.classes, y)).sum(axis=1).argmax()]
    return test.proba[np.argmin([loss(y, proba, train.classes) for proba in train.proba])]


def by_rule(rule: rules.Rule) -> Method:
    return lambda train, y, test: rule.fit(train, y).predict_proba(test)


def autogluon_weights(proba: np.ndarray, codes: np.ndarray, scoring: str = "log_loss") -> np.ndarray:
    from autogluon.core.metrics import get_metric
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    problem = "binary" if proba.shape[2] == 2 else "multiclass"
    metric = get_metric("mcc" if scoring == "matthews_corrcoef" else scoring, problem)
    outputs = proba[:, :, 1] if problem == "binary" else proba
    return EnsembleSelection(25, problem, metric).fit(list(outputs), codes).weights_


def autogluon(train: fv.DecisionProfile, y: np.ndarray, test: fv.DecisionProfile) -> np.ndarray:
    return np.tensordot(autogluon_weights(train.proba, np.searchsorted(train.classes, y)), test.proba, 1)


def quality(folder: Path, seeds: list[int], votes: bool) -> None:
    rivals: dict[str, Method] = {"Best member": best_member}
    if votes:
        rivals |= {"Majority": by_rule(rules.Majority()), "Naive Bayes": by_rule(rules.NaiveBayes())}
    else:
        rivals |= {"Mean": by_rule(rules.Mean()), "Log pool": by_rule(rules.LogPool())}
        rivals |= {"AutoGluon": autogluon} if HAS_AUTOGLUON else {}
    rivals["Stacking"] = by_rule(rules.Stacking())
    score, sign = (accuracy, 1) if votes else (loss, -1)

    def figures(profile: fv.DecisionProfile, y: np.ndarray, seed: int) -> list[float]:
        first, second = train_test_split(np.arange(len(y)), test_size=0.5, stratify=y, random_state=seed)
        train = profile.take(first)
        test = profile.take(second)
        best = fv.blend(train, y[first])
        answers = [*(rival(train, y[first], test) for rival in rivals.values()), best.predict_proba(test)]
        scores = [score(y[second], proba, profile.classes) for proba in answers]
        return [*scores, sign * best.report_.estimate.score, len(best.members_)]

    def rows() -> Iterator[list[Any]]:
        for name, (predictions, truth) in (VOTES if votes else PROBABILITIES).items():
            profile, y = read(folder, predictions, truth)
            *scores, kept = np.mean([figures(profile, y, seed) for seed in seeds], axis=0)
            cells = [f"{value:.4f}" for value in scores]
            yield [name, *cells, f"{kept:.1f} of {profile.n_members}"]

    title = "Accuracy" if votes else "Log loss"
    print_table(title, [title, *rivals, "`blend`", "Its estimate", "Kept"], rows())


def unlabelled(folder: Path) -> None:
    """Each method sees all the votes and no truth, and is scored on the rows that have one."""

    def row(name: str) -> list[str]:
        predictions, truth = VOTES[name]
        with warnings.catch_warnings(action="ignore"):
            votes = fv.read_predictions(folder / predictions).profile
        profile, y = read(folder, predictions, truth)
        textbook = rules.DawidSkene(robust=False).fit(votes)
        models = [rules.Majority(), textbook, fv.blend(votes)]
        scores = [accuracy_score(y, model.predict(profile.with_classes(votes.classes))) for model in models]
        return [name, *(f"{score:.4f}" for score in scores)]

    header = ["Accuracy", "Majority", "Textbook Dawid-Skene", "`blend`"]
    print_table("Accuracy with no truth", header, map(row, VOTES))


def noise() -> None:
    def figures(seed: int, votes: bool) -> list[float]:
        random = np.random.default_rng(seed)
        proba = random.dirichlet([1, 1], (15, 100))
        y = random.integers(2, size=100)
        profile = fv.DecisionProfile.from_labels(proba.argmax(axis=2)) if votes else proba
        best = fv.blend(profile, y, scoring="accuracy")
        low, high = best.report_.estimate.interval
        return [best.report_.estimate.score, low <= 0.5 <= high, np.mean(best.predict(profile) == y)]

    def row(votes: bool) -> list[str]:
        runs = np.array([figures(seed, votes) for seed in range(20)])
        (reported, covered, optimistic) = runs.mean(axis=0)
        error = runs[:, 0].std(ddof=1) / np.sqrt(len(runs))
        cells = [f"{reported:.3f} ± {error:.3f}", f"{covered:.0%}", f"{optimistic:.3f}"]
        return ["votes" if votes else "probabilities", *cells]

    header = ["Members give", "Reported", "Intervals that hold 0.5", "On the rows that chose"]
    print_table("Accuracy on pure noise, 15 x 100 x 2, 20 seeds", header, map(row, (False, True)))


def speed() -> None:
    """Members of uneven skill, whose errors are partly shared."""
    random = np.random.default_rng(0)
    y = random.integers(10, size=20_000)
    truth = np.eye(10)[y]
    shared = random.standard_normal((len(y), 10))
    proba = np.array(
        [softmax(skill * truth + shared + random.standard_normal(truth.shape)) for skill in random.uniform(1, 2.5, 100)]
    ).astype(np.float32)
    runs = {"`blend`": partial(fv.blend, n_jobs=1)} | ({"AutoGluon": autogluon_weights} if HAS_AUTOGLUON else {})

    def seconds(run: Callable[..., Any], scoring: str) -> str:
        run(proba[:4, :2500], y[:2500], scoring=scoring)  # pays for imports and compiling
        start = time.process_time()
        run(proba, y, scoring=scoring)
        return f"{time.process_time() - start:.1f}"

    scorings = ("log_loss", "f1_macro", "quadratic_kappa")
    rows = ([scoring, *(seconds(run, scoring) for run in runs.values())] for scoring in scorings)
    print_table("Processor seconds on 100 x 20,000 x 10", ["Score", *runs], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["quality", "unlabelled", "noise", "speed"])
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(5)))
    arguments = parser.parse_args()
    if "quality" in arguments.parts:
        for votes in (False, True):
            quality(arguments.folder, arguments.seeds, votes)
    if "unlabelled" in arguments.parts:
        unlabelled(arguments.folder)
    if "noise" in arguments.parts:
        noise()
    if "speed" in arguments.parts:
        speed()


if __name__ == "__main__":
    main()
