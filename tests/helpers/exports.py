"""Run an export in ONNX Runtime, in ONNX's reference evaluator or through a C compiler, in the current folder."""

import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator

from fewvote.model.derived import input_type
from tests.helpers.random_models import random_rows

COMPILERS = {"c": ["cc", "-std=c99"], "c++": ["c++", "-std=c++11"]}
MAX_REFERENCE_ROWS = 60  # it walks trees in Python
PREDICT = """
float row[m_n_features];
double proba[m_n_classes];
while (fread(row, sizeof row, 1, stdin)) {
    double best = m_predict(row);
    m_predict_proba(row, proba);
    fwrite(&best, sizeof best, 1, stdout);
    fwrite(proba, sizeof proba, 1, stdout);
}
"""
PREDICT_NUMBER = """
float row[m_n_features];
while (fread(row, sizeof row, 1, stdin)) {
    double number = m_predict(row);
    fwrite(&number, sizeof number, 1, stdout);
}
"""


def compile_c(body, headers=("m.h",), language="c", flags=()):
    if not shutil.which(COMPILERS[language][0]):
        pytest.skip(f"no {language} compiler")
    source = (
        "".join(f'#include "{header}"\n' for header in headers) + f"#include <stdio.h>\nint main(void) {{{body}}}\n"
    )
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", *flags]
    command = [*COMPILERS[language], *strict, "-I.", "-x", language, "-", "-o", "program"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def run_c(body, stdin=b"", **options):
    compiled = compile_c(body, **options)
    assert compiled.returncode == 0, compiled.stderr
    return subprocess.run(["./program"], input=stdin, capture_output=True, check=True).stdout


def onnx_session(small, inputs="matrix"):
    small.to_onnx("m.onnx", inputs)
    onnx.checker.check_model("m.onnx", full_check=True)
    return onnxruntime.InferenceSession("m.onnx")


def assert_same_numbers(found, model, features):
    link = model.link
    expected = model.predict(features)
    tolerance = (
        1e-8 * (expected - link.origin) + 1e-15 * abs(link.origin) if link.kind == "log" else 1e-13 * link.magnitude
    )
    assert (np.abs(found - expected) <= tolerance).all()


def assert_c_agrees(small, X, **options):
    X = X.astype(input_type(small.model.columns.derived))
    small.to_c("m.h")
    program = PREDICT_NUMBER if small.task == "regression" else PREDICT
    program = program if X.dtype == np.float32 else program.replace("float", "double")
    from_c = np.frombuffer(run_c(program, X.tobytes(), **options)).reshape(len(X), -1)
    features = small.model.columns.encode(X)
    if small.task == "regression":
        assert_same_numbers(from_c[:, 0], small.model, features)
        return
    assert_allclose(from_c[:, 1:], small.model.predict_proba(features), rtol=1e-11, atol=1e-300)
    assert_array_equal(from_c[:, 0], small.model.predict(features))


def assert_c_codes_agree(small, raw, X):
    """The header gives the words of `raw` the codes that they have in `X`."""
    columns = small.model.columns
    places = {name: columns.names.index(name) for name in columns.categories}
    codes = {
        (place, word): code for name, place in places.items() for word, code in zip(raw[name], X[:, place], strict=True)
    }
    if codes:
        printed = run_c("".join(f'printf("%f ", m_category_code({place}, "{word}"));' for place, word in codes))
        assert_array_equal(np.array(printed.split(), float), list(codes.values()))


def assert_onnx_gives(small, inputs, feed, features):
    """Both runtimes turn `feed` into what the plain predictor makes of `features`."""
    session = onnx_session(small, inputs)
    no_rows = {name: rows[:0] for name, rows in feed.items()}
    if small.task == "regression":
        assert_same_numbers(session.run(["prediction"], feed)[0], small.model, features)
        assert session.run(None, no_rows)[0].shape == (0,)
        return
    labels = small.classes_[small.model.predict(features)]
    proba = small.model.predict_proba(features)
    for runtime, n_rows in [(session, len(features)), (session, 1), (ReferenceEvaluator("m.onnx"), MAX_REFERENCE_ROWS)]:
        with np.errstate(all="ignore"):
            outputs = runtime.run(["label", "probabilities"], {name: rows[:n_rows] for name, rows in feed.items()})
        assert_array_equal(outputs[0], labels[:n_rows])
        assert_allclose(outputs[1], proba[:n_rows], atol=1e-7, rtol=0)
    assert [len(output) for output in session.run(None, no_rows)] == [0, 0]


def assert_onnx_agrees(small, X):
    X = X.astype(input_type(small.model.columns.derived))
    assert_onnx_gives(small, "matrix", {"X": X}, small.model.columns.encode(X))


def assert_onnx_columns_agree(small, raw, features):
    """`raw` holds each column's values by the name of its input."""
    columns = small.model.columns
    dtypes = {name: object if name in columns.categories else input_type(columns.derived) for name in raw}
    feed = {name: np.array(values, dtypes[name]).reshape(-1, 1) for name, values in raw.items()}
    assert_onnx_gives(small, "columns", feed, features)


def assert_exports_agree(small):
    X = random_rows(small.model, 1500)
    assert_array_equal(small.outputs(X), small.model.predict_proba(small.model.columns.encode(X)))
    assert_c_agrees(small, X)
    assert_onnx_agrees(small, X)
