"""Run an export in ONNX Runtime or through a C compiler, in the current folder."""

import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fewvote.model.derived import input_type
from tests.helpers.random_models import random_rows

COMPILERS = {"c": ["cc", "-std=c99"], "c++": ["c++", "-std=c++11"]}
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


def onnx_session(small):
    small.to_onnx("m.onnx")
    onnx.checker.check_model("m.onnx", full_check=True)
    return onnxruntime.InferenceSession("m.onnx")


def assert_c_agrees(small, X, **options):
    X = X.astype(input_type(small.model.columns.derived))
    small.to_c("m.h")
    program = PREDICT if X.dtype == np.float32 else PREDICT.replace("float", "double")
    from_c = np.frombuffer(run_c(program, X.tobytes(), **options)).reshape(len(X), -1)
    features = small.model.columns.encode(X)
    assert_allclose(from_c[:, 1:], small.model.predict_proba(features), rtol=1e-11, atol=1e-300)
    assert_array_equal(from_c[:, 0], small.model.predict(features))


def assert_onnx_agrees(small, X):
    X = X.astype(input_type(small.model.columns.derived))
    session = onnx_session(small)
    labels, from_onnx = session.run(["label", "probabilities"], {"X": X})
    features = small.model.columns.encode(X)
    proba = small.model.predict_proba(features)
    assert_allclose(from_onnx, proba, atol=3e-7, rtol=0)
    trees = small.model.trees
    is_exact = trees is None or ((trees.values % 1 == 0).all() and np.abs(trees.values * 1.0).max() < 2**16)
    compared = is_exact | ((proba > proba.max(axis=1, keepdims=True) - 1e-6).sum(axis=1) == 1)
    assert_array_equal(labels[compared], small.classes_[small.model.predict(features)][compared])
    assert [len(output) for output in session.run(None, {"X": X[:0]})] == [0, 0]


def assert_exports_agree(small):
    X = random_rows(small.model, 1500)
    assert_array_equal(small.predict_proba(X), small.model.predict_proba(small.model.columns.encode(X)))
    assert_c_agrees(small, X)
    assert_onnx_agrees(small, X)
