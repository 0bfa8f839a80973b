"""What a student learns from: the real rows, and many synthetic rows that the teacher labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewvote.distill.bins import Bins
from fewvote.distill.synthetic import mix, nearest_neighbours
from fewvote.distill.teacher import Teacher
from fewvote.model.classes import rare_classes
from fewvote.runtime._simd.lanes import padded
from fewvote.runtime.threads import thread_map

MAX_COLUMNS = 1024  # that a student may read, the teacher's most important first
MAX_REAL_ROWS = 400_000
SYNTHETIC_ROWS_A_ROW = 16
MAX_SYNTHETIC_ROWS = 120_000
MAX_SYNTHETIC_CELLS = 2**28
SYNTHETIC_WEIGHT = 1.6  # of them all together, against the real rows' 1
NEIGHBOURS = 5
PARENT_WEIGHT = 0.5  # of a synthetic row's parents' labels, against the teacher's 1
SHARPNESS = 2  # a forest's probabilities are too timid
PART_CELLS = 2**21
MAX_ERROR_RATIO = 0.45  # of the teacher's errors to those of always naming the commonest class; above, labels are noisy
MAX_ERROR_RATIO_WITH_RARE = 0.25  # the same, among three or more classes of which one is rare
MIN_TILT = 1.15  # a class's share of the teacher's training over its share of the labels, from which it is favoured


@dataclass
class TransferSet:
    bins: Bins
    binned: np.ndarray  # each value's bin
    targets: np.ndarray  # probabilities, padded to whole lanes
    weights: np.ndarray
    n_classes: int
    n_features: int
    n_real: int  # the real rows come first
    accuracy: float | None  # the teacher's
    least_rates: np.ndarray  # how often the teacher names each rare or favoured class on synthetic rows; else 0


def make_transfer_set(teacher: Teacher, y: np.ndarray, weights: np.ndarray, random: np.random.Generator) -> TransferSet:
    kept = np.flatnonzero(weights > 0)
    if len(kept) > MAX_REAL_ROWS:
        kept = np.sort(random.choice(kept, MAX_REAL_ROWS, replace=False))
    X = teacher.features[kept]
    y = y[kept]
    weights = weights[kept] / weights[kept].mean()
    n_real, n_features = X.shape
    importances = np.full(n_features, 1 / n_features) if teacher.importances is None else teacher.importances
    columns = np.argsort(-importances, kind="stable")[: np.clip(np.count_nonzero(importances), 1, MAX_COLUMNS)]
    values = _dense(X[:, columns])
    bins = Bins.of(values, columns, teacher.splits)
    real = bins.place(values)

    # Given only a few rows, lean more on the teacher, and look farther from them.
    shortage = max(1.0, min(teacher.n_rows or n_real, MAX_REAL_ROWS) / n_real)
    most = min(MAX_SYNTHETIC_ROWS, MAX_SYNTHETIC_CELLS // n_features)
    n_synthetic = int(min(SYNTHETIC_ROWS_A_ROW * n_real * shortage, most))
    first = np.resize(random.permutation(n_real), n_synthetic)
    neighbours = nearest_neighbours(real, importances[columns], round(NEIGHBOURS * min(shortage, 10)), random)
    second = neighbours[first, random.integers(neighbours.shape[1], size=n_synthetic)]
    step = max(64, min(PART_CELLS // n_features, 2**14))
    parts = [slice(start, start + step) for start in range(0, n_synthetic, step)]

    def synthesise(task: tuple[slice, np.random.Generator]) -> tuple[np.ndarray, np.ndarray]:
        part, own_random = task
        rows = mix(_dense(X[first[part]]), _dense(X[second[part]]), teacher.is_code, own_random)
        return bins.place(rows[:, columns]), teacher.predict_proba(rows, None)

    results = list(thread_map(synthesise, list(zip(parts, random.spawn(len(parts)), strict=True))))
    synthetic = np.concatenate([binned for binned, _ in results])
    taught = np.concatenate([proba for _, proba in results])

    n_classes = teacher.n_classes
    counts = np.bincount(y, weights, n_classes)
    favoured = _favoured_classes(teacher.prior, counts)
    rates = np.bincount(taught.argmax(axis=1), weights[first], n_classes) / weights[first].sum()
    targets = np.zeros((n_real + n_synthetic, padded(n_classes)), np.float32)
    if favoured.any() or _are_noisy(counts, teacher.accuracy):
        # The labels would undo the teacher's operating point, or be learned by heart.
        real_parts = (_dense(X[start : start + step]) for start in range(0, n_real, step))
        targets[:n_real, :n_classes] = np.concatenate([teacher.predict_proba(part, None) for part in real_parts])
    else:
        targets[np.arange(n_real), y] = 1
        for parents in (first, second):
            taught[np.arange(n_synthetic), y[parents]] += PARENT_WEIGHT / 2 / shortage
        taught **= SHARPNESS
    targets[n_real:, :n_classes] = taught / taught.sum(axis=1, keepdims=True)
    synthetic_weight = SYNTHETIC_WEIGHT * shortage * n_real / n_synthetic
    return TransferSet(
        bins=bins,
        binned=np.r_[real, synthetic],
        targets=targets,
        weights=np.r_[weights, weights[first] * synthetic_weight].astype(np.float32),
        n_classes=n_classes,
        n_features=n_features,
        n_real=n_real,
        accuracy=teacher.accuracy,
        least_rates=rates * (favoured | rare_classes(counts)),
    )


def _favoured_classes(prior: np.ndarray | None, counts: np.ndarray) -> np.ndarray:
    """The classes that weighed more in the teacher's training than sampling error in the labels can explain."""
    expected = counts if prior is None else prior * counts.sum()
    return (expected > MIN_TILT * counts) & (expected - counts > 3 * np.sqrt(expected))


def _are_noisy(counts: np.ndarray, accuracy: float | None) -> bool:
    # Labels learned by heart call for a high temperature, which hands the common classes' doubt to the rare ones.
    has_rare_bystander = len(counts) > 2 and rare_classes(counts).any()
    max_ratio = MAX_ERROR_RATIO_WITH_RARE if has_rare_bystander else MAX_ERROR_RATIO
    return accuracy is not None and 1 - accuracy > max_ratio * (1 - counts.max() / counts.sum())


def _dense(X: Any) -> np.ndarray:
    return X if isinstance(X, np.ndarray) else X.toarray(order="C")
