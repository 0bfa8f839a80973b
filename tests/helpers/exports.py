"""Run an export in ONNX Runtime or through a C compiler, in the current folder."""

import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fewvote.model.trees import LEAF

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


def edge_rows(forest):
    """Values on and either side of the thresholds, with NaN among them."""
    rng = np.random.default_rng(0)
    tested = forest.features[forest.features != LEAF]
    columns = []
    for column in range(forest.n_features):
        on = np.append(forest.thresholds[tested == column].clip(-1e38, 1e38), np.float32(0))
        columns.append(rng.choice(np.r_[on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf)], 1500))
    X = np.column_stack(columns)
    X[rng.random(X.shape) < 0.1] = X[0] = np.nan
    return X


def assert_exports_agree(small):
    X = edge_rows(small.model.trees)
    proba = small.predict_proba(X)
    assert_allclose(small.model.predict_proba(X), proba, rtol=1e-11, atol=1e-300)

    small.to_c("m.h")
    from_c = np.frombuffer(run_c(PREDICT, X.tobytes())).reshape(len(X), -1)
    assert_allclose(from_c[:, 1:], proba, rtol=1e-11, atol=1e-300)
    assert_array_equal(from_c[:, 0], from_c[:, 1:].argmax(axis=1))

    session = onnx_session(small)
    labels, from_onnx = session.run(["label", "probabilities"], {"X": X})
    assert_allclose(from_onnx, proba, atol=3e-7, rtol=0)
    clear = (proba > proba.max(axis=1, keepdims=True) - 1e-6).sum(axis=1) == 1
    assert_array_equal(labels[clear], small.predict(X)[clear])
    assert [len(output) for output in session.run(None, {"X": X[:0]})] == [0, 0]
