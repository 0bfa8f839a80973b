"""Settings and fixtures that all the tests share."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, settings
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

# No deadline: the first call of a kernel compiles it.
settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


class Split(NamedTuple):
    """Rows to train on, and as many new ones."""

    X: np.ndarray
    y: np.ndarray
    X_new: np.ndarray
    y_new: np.ndarray


@pytest.fixture(scope="session")
def split():
    """Three noisy classes, on which a full tree is perfect in its bag and far from it outside."""
    X, y = make_classification(800, 8, n_informative=5, n_classes=3, flip_y=0.1, random_state=0)
    return Split(X[:400], y[:400], X[400:], y[400:])


@pytest.fixture(scope="session")
def forest(split):
    """Thirty full trees fitted on `split`. Shared, so never change it."""
    return RandomForestClassifier(30, oob_score=True, random_state=0).fit(split.X, split.y)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    """An empty folder, which is the current one during the test."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def make_frame(request):
    """Build a data frame from a matrix, whose columns become x0, x1..., and further named columns."""
    return lambda X, **more: request.param({f"x{j}": column for j, column in enumerate(X.T)} | more)
