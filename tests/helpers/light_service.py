"""A program for an environment that has only fewvote and NumPy. It predicts with the saved files of both formats."""

import json
import pickle
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import fewvote as fv

FIXTURES = Path(__file__).parents[1] / "fixtures"
MANY = 50_000

assert not any(map(find_spec, ["numba", "joblib", "sklearn", "narwhals"])), "This is no light install."


def saved(name):
    model = pickle.loads(pickle.dumps(fv.load(FIXTURES / f"{name}.fewvote")))
    return model, json.loads((FIXTURES / f"{name}.json").read_text())


for model, example in map(saved, ["format_2/student", "format_2/whole"]):
    X = np.array(example["input"], float)
    rows = np.arange(MANY) % len(X)
    np.testing.assert_allclose(model.predict_proba(X[rows]), np.array(example["proba"])[rows], atol=1e-6)

model, example = saved("refitted")
records = [dict(zip(model.input_columns.names, row, strict=True)) for row in example["input"]]
assert model.predict(records).tolist() == example["labels"]
assert model.predict({key: str(cell) for key, cell in records[0].items()}).tolist() == example["labels"][:1]
