"""Fitting ensembles and their members."""

from typing import Any

import numpy as np
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import column_or_1d, validate_data
from threadpoolctl import threadpool_limits

from fewvote.data.containers import as_rows, count_rows, take_rows
from fewvote.data.labels import as_target
from fewvote.ensemble.pool.encoded import LabelEncodedClassifier
from fewvote.ensemble.pool.ensembles import ForestPool, as_pool, kind_of
from fewvote.ensemble.pool.lazy import sampled
from fewvote.ensemble.pool.models import (
    ONLY_CLASSIFIERS,
    is_fitted,
    is_sampler,
    resamples,
    unfitted_copy,
    unwrap,
    uses_library,
)
from fewvote.ensemble.pool.weights import fit_weighted
from fewvote.errors import InputError
from fewvote.profile import DecisionProfile
from fewvote.profile.sources import OwnVoteSource
from fewvote.runtime.checks import check_weights
from fewvote.runtime.distributed import is_dask, joblib_workers
from fewvote.runtime.progress import track
from fewvote.runtime.refusals import remembering_refusals
from fewvote.runtime.threads import thread_count


def training_data(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """Check what `fit` was given. X is left for the members to judge, so data frames and text pass."""
    if is_dask(X):  # scikit-learn fits in memory
        X, y, sample_weight = sampled(X, y, sample_weight)
    y = as_target(y if y is None else column_or_1d(y, warn=True))
    check_array(y, ensure_2d=False, dtype=None, input_name="y")
    if y.dtype.kind == "f" and (y % 1).any():  # scikit-learn's checks look for the word "continuous"
        raise InputError(f"y holds continuous numbers, not classes. {ONLY_CLASSIFIERS}")
    check_classification_targets(y)
    X = as_rows(X)
    if getattr(X, "shape", ())[1:] == (0,):
        raise InputError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    if estimator is not None:
        validate_data(estimator, X, skip_check_array=True)
    if count_rows(X) != len(y):
        raise InputError(f"The lengths differ: X has {count_rows(X)} rows and y has {len(y)}.")
    return (
        X,
        y,
        None if sample_weight is None else check_weights(sample_weight, len(y), "sample_weight", "rows"),
    )


def draws_bags(model: Any) -> bool:
    """Whether each member will be fitted on a draw of the very rows that the model is given."""
    steps, ensemble = unwrap(model)
    resampled = any(is_sampler(step) for _, step in steps) or (resamples(ensemble) and kind_of(ensemble) is ForestPool)
    return bool(getattr(ensemble, "bootstrap", False)) and not resampled


def fit_model(model: Any, X: Any, y: np.ndarray, sample_weight: Any, rows: np.ndarray, random_state: Any) -> Any:
    """Fit on some rows, with every seed that the user left open set from `random_state`."""
    if random_state is not None:
        seeds = check_random_state(random_state)
        unset = [
            name
            for name, value in model.get_params().items()
            if value is None and name.split("__")[-1] == "random_state"
        ]
        model.set_params(**{name: seeds.randint(2**31 - 1) for name in sorted(unset)})
    if not np.array_equal(rows, np.arange(len(y))):
        X = take_rows(X, rows)
    return fit_weighted(model, X, y[rows], None if sample_weight is None else sample_weight[rows])


def fit_members(
    members: dict[str, Any], X: Any, y: np.ndarray, sample_weight: Any, trains: list[np.ndarray], random_state: Any
) -> list[dict[str, Any]]:
    """For each set of training rows, the members with each unfitted one replaced by a fitted clone."""
    return _for_each_fit(members, X, y, sample_weight, [(train, None) for train in trains], None, random_state)


def out_of_fold(
    members: dict[str, Any],
    X: Any,
    y: np.ndarray,
    sample_weight: Any,
    splits: list[Any],
    classes: np.ndarray,
    random_state: Any,
) -> DecisionProfile:
    """The members' outputs on each split's test rows, one split after another."""
    outputs = _for_each_fit(members, X, y, sample_weight, splits, classes, random_state)
    proba = np.concatenate([[proba for proba, _ in split.values()] for split in outputs], axis=1)
    if all(votes is None for split in outputs for _, votes in split.values()):
        return DecisionProfile(proba, classes, list(members))
    votes = [[proba.argmax(axis=1) if own is None else own for proba, own in split.values()] for split in outputs]
    source = OwnVoteSource(proba, np.concatenate(votes, axis=1).astype(np.int16))
    return DecisionProfile(source, classes, list(members))


def _for_each_fit(
    members: dict[str, Any],
    X: Any,
    y: np.ndarray,
    sample_weight: Any,
    splits: list[Any],
    classes: Any,
    random_state: Any,
) -> list[dict[str, Any]]:
    """Runs on threads, or on whichever joblib backend the user has chosen."""
    seeds = (
        [None] * len(members)
        if random_state is None
        else check_random_state(random_state).randint(2**31 - 1, size=len(members))
    )
    tasks = (
        delayed(_fit_member)(name, model, X, y, sample_weight, *split, classes, seed)
        for split in splits
        for (name, model), seed in zip(members.items(), seeds, strict=True)
    )
    n_tasks = len(splits) * len(members)
    with threadpool_limits(max(1, thread_count() // n_tasks), "blas"):  # the fits share the cores
        results = Parallel(joblib_workers(), prefer="threads", return_as="generator")(tasks)
        flat = iter(list(track(results, n_tasks, "Fitting members")))
    return [{name: next(flat) for name in members} for _ in splits]


@remembering_refusals()
def _fit_member(
    name: str,
    model: Any,
    X: Any,
    y: np.ndarray,
    sample_weight: Any,
    train: np.ndarray,
    test: Any,
    classes: Any,
    seed: Any,
) -> Any:
    """The fitted model, or with `test` rows, its probabilities on them and its own votes, if it has any."""
    if not is_fitted(model):
        labels = np.unique(y[train])
        if uses_library(model, "xgboost") and labels.tolist() != list(range(len(labels))):
            model = LabelEncodedClassifier(model)
        model = fit_model(unfitted_copy(model), X, y, sample_weight, train, seed)
    if test is None:
        return model
    pool = as_pool({name: model}, classes)
    profile = pool.profile(pool.prepare(take_rows(X, test)))
    return profile.proba[0], profile.votes[0] if profile.source.has_own_votes else None
