"""Bad input has one type and ends in one message; a bug keeps its traceback."""

import ast
import pickle
import re
import shlex
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fewvote as fv
from fewvote.errors import Argument
from tests.helpers.commands import run

SOURCES = {path: ast.parse(path.read_text(encoding="utf-8")) for path in Path(fv.__file__).parent.rglob("*.py")}
KEYWORD = re.compile(r'\bmax_(bytes|members|nodes|drop)\b|\bn_jobs\b|\b(rows|validation_rows|method)="|\bvalidation=')


def refusal(command):
    return run(command, exit_code=2).stderr.splitlines()[-1]


@pytest.fixture(autouse=True)
def votes(empty_folder):
    y = np.arange(40) % 2
    labels = np.array(["猫", "Łódź"])
    table = pd.DataFrame({name: labels[y ^ (np.arange(40) % step == 0)] for name, step in [("甲", 5), ("乙", 7)]})
    table.assign(target=labels[y]).to_csv("votes.csv", index_label="id")
    pd.DataFrame({"x": np.arange(40) * 7 % 11, "y": y}).to_csv("data.csv", index=False)


def calls(names):
    """Where the source calls or raises one of these names."""
    for path, tree in SOURCES.items():
        for node in ast.walk(tree):
            named = node.func if isinstance(node, ast.Call) else node.exc if isinstance(node, ast.Raise) else None
            if isinstance(named, ast.Name) and re.fullmatch(names, named.id):
                yield f"{path.name}:{node.lineno}", node


def test_the_source_raises_no_bare_value_or_type_error():
    assert [place for place, _ in calls("ValueError|TypeError")] == []


def test_messages_name_the_keywords_of_options_as_data():
    """Written into the text, they would reach the command line as keywords."""
    texts = [
        (place, text.value)
        for place, call in calls(r"\w+Error")
        for part in getattr(call, "args", ())
        for text in getattr(part, "values", [part])
        if isinstance(text, ast.Constant) and isinstance(text.value, str)
    ]
    assert len(texts) > 100
    assert [place for place, text in texts if KEYWORD.search(text)] == []


def test_an_input_error_is_a_value_error_that_keeps_its_arguments():
    error = fv.InputError("Say ", Argument("rows", "held_out"), " or pass ", Argument("validation", ("X", "y")), ".")
    copy = pickle.loads(pickle.dumps(error))
    assert isinstance(copy, ValueError)
    assert str(copy) == 'Say rows="held_out" or pass validation=(X, y).'
    assert copy.parts == error.parts


@pytest.mark.parametrize("name", ["max_nodes", "max_bytes=3", 'method="x"', "two  spaces"])
def test_what_was_typed_is_quoted_unchanged(name):
    assert f"no column {name!r}" in refusal(f"shrink data.csv --target {shlex.quote(name)}")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("blend votes.csv --max-members 0", "--max-members must be"),
        ("blend votes.csv --folds ²", "no column '²'"),
        (f"blend votes.csv --skip-rows {10**20}", "--skip-rows takes"),
        ("blend votes.csv --jobs 0", "--jobs must be"),
        ("shrink data.csv --target y --trees 2 --max-nodes 0", "--max-nodes must be"),
        ("shrink data.csv --target y --trees 2 --max-drop -1", "--max-drop must be"),
    ],
)
def test_a_bad_option_is_named_as_an_option(command, message):
    assert message in refusal(command)


@pytest.mark.parametrize(
    "bug", [lambda: len(3), lambda: int("x"), lambda: np.zeros(2) + np.zeros(3), lambda: KFold(3).split()]
)
def test_a_bug_keeps_its_traceback(monkeypatch, bug):
    monkeypatch.setattr("fewvote.blending.job.blend", lambda *_, **__: bug())
    with pytest.raises((TypeError, ValueError)):
        run("blend votes.csv")


def test_what_scikit_learn_refuses_is_bad_input(monkeypatch):
    monkeypatch.setattr("fewvote.blending.job.blend", lambda *_, **__: next(KFold(3).split([1, 2])))
    assert "greater than the number of samples" in refusal("blend votes.csv")


def look_up_codes(X):
    return np.array([[CODES[value]] for value in np.asarray(X)[:, 0]])


CODES = {0: 0.0, 1: 1.0}


def test_what_a_users_model_refuses_is_bad_input():
    model = make_pipeline(FunctionTransformer(look_up_codes), RandomForestClassifier(2))
    joblib.dump(model.fit(pd.DataFrame({"x": [0, 1] * 9}), [0, 1] * 9), "own.joblib")
    assert "KeyError" in refusal("shrink data.csv --target y --model own.joblib --trust-pickle")


def test_a_worker_tells_a_models_refusal_from_a_bug(monkeypatch):
    members = {"a": LogisticRegression(C=-1), "b": LogisticRegression()}
    monkeypatch.setattr(
        "fewvote.blending.job.blend",
        lambda *_, **__: fv.FusionClassifier(list(members.items()), n_jobs=2).fit([[0], [1]], [0, 1]),
    )
    assert "'C' parameter" in refusal("blend votes.csv")
    monkeypatch.setattr("fewvote.ensemble.pool.fitting.fit_model", lambda *_: int("x"))
    with pytest.raises(ValueError, match="invalid literal"):
        run("blend votes.csv")


def test_labels_outside_the_encoding_stop_nothing_and_reach_the_predictions():
    result = run("blend votes.csv --save b.fewvote", charset="cp1252")
    assert result.exit_code == 0
    assert "\\u7532" in result.stdout
    run("predict b.fewvote votes.csv --out file.csv")
    printed = run("predict b.fewvote votes.csv", charset="cp1252").stdout_bytes
    assert printed == Path("file.csv").read_bytes()
    assert "猫" in printed.decode()
