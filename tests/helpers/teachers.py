"""A small table of mixed columns, and a plain twin of how a teacher is asked about synthetic rows."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fewvote.shrinking.search.original import Original

TREES = {"n_estimators": 8, "n_jobs": 1}
LIGHTGBM = {**TREES, "verbose": -1}
CATBOOST = {"iterations": 8, "depth": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


def trips(n_rows=600, seed=0):
    """Each of city, gate, zip and miles matters; note does not."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "note": [f"trip {seed} {row}" for row in range(n_rows)],
            "city": random.choice(["Oslo", "Zürich", "NA", "01"], n_rows),
            "gate": random.integers(1, 6, n_rows),
            "zip": random.choice([1, 10115, 75001], n_rows),
            "miles": np.where(random.random(n_rows) < 0.05, np.nan, random.normal(size=n_rows)),
        }
    )
    score = 2.0 * X.city.isin(["Zürich", "01"]) + 2.0 * (X.gate % 2) - 2.0 * (X.zip == 10115) + X.miles.fillna(0)
    return X, (score > 1.5).to_numpy().astype(int)


def encoded(model, encoder=None):
    encoder = encoder or OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(
        make_column_transformer((encoder, ["city", "gate", "zip"]), (SimpleImputer(), ["miles"])), model
    )


def original_of(model, X, y=None, rows="auto", task=None):
    return Original(model, X, y, None, rows, None, task=task)


def ask(original, X, n_rows=200):
    """Synthetic rows built cell by cell in the user's container, and what the teacher says of them."""
    teacher = original.teacher
    columns = original.handover.inputs.columns
    picks = np.random.default_rng(1).integers(len(X), size=(n_rows, columns.count))
    features = teacher.features[picks[:, teacher.sources], np.arange(len(teacher.sources))]
    if isinstance(X, np.ndarray):
        rows = np.array([[X[row, place] for place, row in enumerate(own)] for own in picks], X.dtype)
    else:
        rows = X.iloc[:n_rows].reset_index(drop=True)
        for name, own in zip(columns.names or X.columns, picks.T, strict=True):
            rows[name] = X[name].iloc[own].reset_index(drop=True)
    return rows, teacher.predict(features, picks)
