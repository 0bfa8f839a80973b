"""What small trees learn from: the real rows, and many made-up rows between them that the forest labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from fewvote.forest.bins import Bins
from fewvote.forest.flat import FlatForest
from fewvote.profile.labels import rare_classes
from fewvote.runtime.lanes import padded
from fewvote.runtime.threads import thread_map

MOST_COLUMNS = 1024  # that the new trees may test, the forest's most important first
MOST_REAL_ROWS = 400_000
MADE_UP_A_ROW, MOST_MADE_UP = 16, 120_000
MOST_CELLS = 2**28  # of made-up rows, over all columns
MADE_UP_WEIGHT = 1.6  # of them all together, against the real rows' 1
NEIGHBOURS, NEIGHBOURHOOD, MOST_NEIGHBOUR_COLUMNS = 5, 16_000, 128
PARENTS_VOICE = 0.5  # of a made-up row's parents' labels, against the forest's 1
SHARPNESS = 2  # a forest's probabilities are too timid
PART_CELLS = 2**21
MAX_ERROR_RATIO = 0.45  # of the teacher's errors to those of always naming the commonest class; above, labels are noisy
MAX_ERROR_RATIO_WITH_RARE = 0.25  # the same, among three or more classes of which one is rare
MIN_TILT = 1.15  # a class's share of the teacher's training over its share of the labels, from which it is favoured


@dataclass
class Teacher:
    forest: FlatForest
    importances: np.ndarray
    n_rows: int  # that it was trained on, roughly
    prior: np.ndarray  # the classes' shares in its training, after class weights and resampling
    accuracy: float | None  # on rows that it has not seen, if there are any


@dataclass
class Lesson:
    bins: Bins
    rows: np.ndarray  # each value's bin
    targets: np.ndarray  # probabilities, padded to whole lanes
    weights: np.ndarray
    n_classes: int
    n_features: int
    n_real: int  # the real rows come first
    accuracy: float | None  # the teacher's
    least_rates: np.ndarray  # how often the teacher names each rare or favoured class on made-up rows; else 0

    @classmethod
    def of(
        cls,
        teacher: Teacher,
        X: Any,
        y: np.ndarray,
        weights: np.ndarray,
        is_code: np.ndarray,
        random: np.random.Generator,
    ) -> "Lesson":
        """X is float32, dense or CSR; `is_code` marks the columns that hold category codes."""
        kept = np.flatnonzero(weights > 0)
        kept = kept if len(kept) <= MOST_REAL_ROWS else np.sort(random.choice(kept, MOST_REAL_ROWS, replace=False))
        X, y, weights = X[kept], y[kept], weights[kept] / weights[kept].mean()
        n_used = np.clip(np.count_nonzero(teacher.importances), 1, MOST_COLUMNS)
        columns = np.argsort(-teacher.importances, kind="stable")[:n_used]
        values = _dense(X[:, columns])
        bins = Bins.of(values, columns, teacher.forest)
        real = bins.place(values)

        # Given only a few rows, lean more on the forest, and look farther from them.
        shortage = max(1.0, min(teacher.n_rows, MOST_REAL_ROWS) / len(y))
        n_made_up = int(min(MADE_UP_A_ROW * len(y) * shortage, MOST_MADE_UP, MOST_CELLS // X.shape[1]))
        first = np.resize(random.permutation(len(y)), n_made_up)
        near = _neighbours(real, teacher.importances[columns], round(NEIGHBOURS * min(shortage, 10)), random)
        second = near[first, random.integers(near.shape[1], size=n_made_up)]
        step = max(64, min(PART_CELLS // X.shape[1], 2**14))
        parts = [slice(start, start + step) for start in range(0, n_made_up, step)]

        def make_up(task: tuple[slice, np.random.Generator]) -> tuple[np.ndarray, np.ndarray]:
            part, own_random = task
            rows = _between(_dense(X[first[part]]), _dense(X[second[part]]), is_code, own_random)
            return bins.place(rows[:, columns]), teacher.forest.predict_proba(rows)

        made_up, taught = map(
            np.concatenate,
            zip(*thread_map(make_up, list(zip(parts, random.spawn(len(parts)), strict=True))), strict=True),
        )
        n_classes = teacher.forest.n_classes
        counts = np.bincount(y, weights, n_classes)
        favoured = _favoured_classes(teacher.prior, counts)
        rates = np.bincount(taught.argmax(axis=1), weights[first], n_classes) / weights[first].sum()
        targets = np.zeros((len(y) + n_made_up, padded(n_classes)), np.float32)
        if favoured.any() or _are_noisy(counts, teacher.accuracy):
            # The labels would undo the teacher's operating point, or be learned by heart.
            real_parts = (_dense(X[start : start + step]) for start in range(0, len(y), step))
            targets[: len(y), :n_classes] = np.concatenate(list(map(teacher.forest.predict_proba, real_parts)))
        else:
            targets[np.arange(len(y)), y] = 1
            for parents in (first, second):
                taught[np.arange(n_made_up), y[parents]] += PARENTS_VOICE / 2 / shortage
            taught **= SHARPNESS
        targets[len(y) :, :n_classes] = taught / taught.sum(axis=1, keepdims=True)
        each_made_up = MADE_UP_WEIGHT * shortage * len(y) / n_made_up
        return cls(
            bins=bins,
            rows=np.r_[real, made_up],
            targets=targets,
            weights=np.r_[weights, weights[first] * each_made_up].astype(np.float32),
            n_classes=n_classes,
            n_features=X.shape[1],
            n_real=len(y),
            accuracy=teacher.accuracy,
            least_rates=rates * (favoured | rare_classes(counts)),
        )


def _favoured_classes(prior: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The classes that weighed more in the teacher's training than sampling error in the labels can explain."""
    expected = prior * counts.sum()
    return (expected > MIN_TILT * counts) & (expected - counts > 3 * np.sqrt(expected))


def _are_noisy(counts: np.ndarray, accuracy: float | None) -> bool:
    # Labels learned by heart call for a high temperature, which hands the common classes' doubt to the rare ones.
    has_rare_bystander = len(counts) > 2 and rare_classes(counts).any()
    max_ratio = MAX_ERROR_RATIO_WITH_RARE if has_rare_bystander else MAX_ERROR_RATIO
    return accuracy is not None and 1 - accuracy > max_ratio * (1 - counts.max() / counts.sum())


def _dense(X: Any) -> np.ndarray:
    return X if isinstance(X, np.ndarray) else X.toarray(order="C")


def _neighbours(rows: np.ndarray, importances: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """By rank in the columns that matter, so that units and outliers do not count."""
    if len(rows) < 2:
        return np.zeros((len(rows), 1), np.intp)
    ranks = np.empty((len(rows), min(rows.shape[1], MOST_NEIGHBOUR_COLUMNS)), np.float32)
    for j in range(ranks.shape[1]):
        counts = np.bincount(rows[:, j])
        ranks[:, j] = ((counts.cumsum() - counts / 2) * np.sqrt(importances[j]) / len(rows))[rows[:, j]]
    near = np.empty((len(rows), min(count, len(rows) - 1)), np.intp)
    # Searching within random groups keeps the time linear.
    for group in np.array_split(random.permutation(len(rows)), -(-len(rows) // NEIGHBOURHOOD)):
        search = NearestNeighbors(n_neighbors=near.shape[1], algorithm="brute").fit(ranks[group])
        with threadpool_limits(1, "openmp"):  # its threads ignore n_jobs, and hang after a fork
            near[group] = group[search.kneighbors(return_distance=False)]
    return near


def _between(first: np.ndarray, second: np.ndarray, is_code: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each value comes from one parent, and is blurred by as much as the parents differ."""
    spread = np.nan_to_num(np.abs(first / 2 - second / 2), copy=False) * ~is_code
    with np.errstate(over="ignore"):
        rows = np.where(random.random(first.shape, np.float32) < 0.5, first, second)
        rows += spread * random.standard_normal(first.shape, np.float32)
    largest = np.finfo(np.float32).max
    return np.ascontiguousarray(rows.clip(-largest, largest))
