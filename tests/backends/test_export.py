"""Exports, run in ONNX Runtime and through a C compiler, predict what the Python model does."""

import json
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from fewvote.backends.onnx import trees as onnx_trees
from fewvote.model.columns import Columns
from fewvote.model.derived import Derived
from tests.helpers.exports import COMPILERS, PREDICT, assert_exports_agree, compile_c, onnx_session, run_c
from tests.helpers.hand_built import HAND_BUILT, hand_built, stump

AWKWARD = ['say "hi"', "back\\slash\\", "*/ /* //", "what??/", "two\nlines", "é1 猫", "{{ p }} %s"]


pytestmark = pytest.mark.usefixtures("empty_folder")


@pytest.mark.parametrize("n_classes", [2, 26])
@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(5),
        ExtraTreesClassifier(5, min_samples_leaf=3),
        AdaBoostClassifier(DecisionTreeClassifier(max_depth=4), n_estimators=5),
    ],
    ids=["forest", "extra", "boosted"],
)
def test_whole_trees(model, n_classes, split):
    X = split.X.copy()
    y = split.X[:, 0].argsort().argsort() // 15 % n_classes
    if not isinstance(model, AdaBoostClassifier):
        X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    model.set_params(random_state=0).fit(X, y)
    assert_exports_agree(fv.shrink(model, X, y, method="first", max_members=5))


@pytest.mark.parametrize("name", HAND_BUILT)
def test_hand_built_forests(name):
    assert_exports_agree(HAND_BUILT[name]())


def test_ties_go_to_the_first_class():
    small = hand_built([0, 1], np.int8([[0, 2, 1], [0, 1, 2]]), True)
    small.to_c("m.h")
    assert run_c('float row[2] = {0, 0}; printf("%d", m_predict(row));') == b"1"
    assert onnx_session(small).run(["label"], {"X": np.zeros((1, 2), np.float32)})[0] == [1]


@pytest.mark.parametrize(
    ("classes", "spec", "c_type"),
    [
        (np.array(["no", "sí"]), "%s", "const char *"),
        (np.array([-(2**63), 2**63 - 1]), "%lld", "long long"),
        (np.array([3, 2**64 - 1], np.uint64), "%llu", "unsigned long long"),
        (np.array([7, -7], object), "%d", "int"),
        (np.array([False, True]), "%d", "int"),
        (np.array([-1.5, 2.5], np.float32), "%g", "double"),
    ],
)
def test_labels_keep_their_type(classes, spec, c_type):
    small = stump(classes)
    expected = classes.tolist()
    labels = onnx_session(small).run(["label"], {"X": np.float32([[0, 0], [1, 0]])})[0].tolist()
    assert (labels, type(labels[0])) == (expected, type(expected[0]))
    small.to_c("m.h")
    printed = run_c(f'for (int k = 0; k < 2; k++) printf("{spec} ", ({c_type})m_label(k));').decode()
    assert printed.split() == [str(int(label) if isinstance(label, bool) else label) for label in expected]


@pytest.mark.parametrize("language", COMPILERS)
def test_awkward_text_stays_text(language):
    count = len(AWKWARD)
    columns = Columns(count, AWKWARD, {AWKWARD[2]: AWKWARD[::-1]})
    small = hand_built([0], np.ones((1, count)), True, classes=np.array(AWKWARD), columns=columns)
    small.to_c("m.h")
    body = """for (int k = 0; k < m_n_classes; k++)
        printf("%s|%s|%g|", m_label(k), m_column_name(k), m_category_code(2, m_label(k)));"""
    expected = "".join(f"{text}|{text}|{count - 1 - k}|" for k, text in enumerate(AWKWARD))
    assert run_c(body, language=language, flags=["-O2"]).decode() == expected
    metadata = onnx_session(small).get_modelmeta().custom_metadata_map
    assert {key: json.loads(value) for key, value in metadata.items()} == {
        "dates": [],
        "classes": AWKWARD,
        "columns": AWKWARD,
        "categories": columns.categories,
    }


@pytest.mark.parametrize("language", COMPILERS)
@pytest.mark.parametrize("kinds", [["weekday"], ["hour", "weekday", "offset"]], ids=["float", "double"])
def test_exports_derive_features_as_python_does(kinds, language):
    derived = [Derived("code", kind, -4e9) if kind == "offset" else Derived("when", kind) for kind in kinds]
    columns = Columns(2, ["code", "when"], dates={"when": "%Y-%m-%d"}, derived=derived)
    # -4e9 holds for codes on both sides of it, but only if they are rounded to float32 as Python rounds them.
    splits = [(0, -4e9), *((feature, at) for feature in range(2, columns.n_features) for at in (0, 4, 5.5, 9))]
    stumps = [(feature, at, at > 4, 0, k + 1) for k, (feature, at) in enumerate(splits)]
    small = hand_built(stumps, np.eye(len(stumps) + 1), columns=columns)
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(-20, 20, 2000) - 4e9, rng.integers(-500_000, 500_000, 2000) / 24])
    X[rng.random(X.shape) < 0.1] = np.nan
    X, c_type = (X, "double") if "hour" in kinds else (np.floor(X).astype(np.float32), "float")
    proba = small.predict_proba(X)

    small.to_c("m.h")
    from_c = np.frombuffer(run_c(PREDICT.replace("float", c_type), X.tobytes(), language=language))
    assert_allclose(from_c.reshape(len(X), -1)[:, 1:], proba, rtol=1e-11)
    session = onnx_session(small)
    assert_allclose(session.run(["probabilities"], {"X": X})[0], proba, atol=3e-7)
    assert session.get_modelmeta().custom_metadata_map.get("times") == ('["when"]' if "hour" in kinds else None)


def test_c_gives_the_category_codes_that_python_does():
    columns = Columns(2, ["size", "colour"], {"colour": ["Red", "dark red", "red"]})
    stump(columns=columns).to_c("m.h")
    words = ["Red", "red", "RED", " Dark Red\t", "dark", "reddish", "darkred", "", None]
    with pytest.warns(UserWarning, match="new categories"):
        expected = columns.encode([[0, word] for word in words])[:, 1]
    calls = [f"1, {json.dumps(word).replace('null', 'NULL')}" for word in words] + ['0, "red"', '2, "red"']
    printed = run_c("".join(f'printf("%f ", m_category_code({call}));' for call in calls))
    assert_array_equal([float(code) for code in printed.split()], [*expected, np.nan, np.nan])


@pytest.mark.parametrize("language", COMPILERS)
def test_headers_can_be_included_twice_and_together(language):
    stump(np.array([4, 5])).to_c("2nd try.h")
    stump(np.array([6, 7])).to_c("b.h", name="other")
    body = 'printf("%d %d", (int)model_2nd_try_label(0), (int)other_label(1));'
    assert run_c(body, headers=["2nd try.h", "b.h", "2nd try.h"], language=language) == b"4 7"


def test_c_does_not_compile_when_it_would_be_wrong():
    stump().to_c("m.h")
    stump(np.array([6, 7])).to_c("namesake.h", name="m")
    assert "m_n_features" in compile_c("", headers=["m.h", "namesake.h"]).stderr
    assert "Missing values need NaN" in compile_c("", flags=["-ffast-math"]).stderr


@pytest.mark.parametrize("method", ["to_c", "to_onnx"])
def test_what_is_not_trees_is_refused_by_name(method, split, tmp_path):
    for model, name in [
        (make_pipeline(StandardScaler(), RandomForestClassifier(3, random_state=0)), "StandardScaler"),
        (BaggingClassifier(GaussianNB(), 3, random_state=0), "GaussianNB"),
    ]:
        small = fv.shrink(model.fit(split.X, split.y), split.X, split.y, method="first", max_members=2)
        with pytest.raises(ValueError, match=name):
            getattr(small, method)("out")
    with pytest.raises(ValueError, match="all text or all numbers"):
        getattr(stump(np.array(["a", 1], object)), method)("out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("label", "name", "message"),
    [("a", "x; y", "not a C name"), ("a", "", "not a C name"), ("a\0b", "m", "NUL"), ("é" * 2048, "m", "4,095")],
    ids=["code", "empty", "nul", "long"],
)
def test_refused_header_leaves_the_old_file(label, name, message, tmp_path):
    (tmp_path / "m.h").write_text("old")
    with pytest.raises(ValueError, match=message):
        stump(np.array([label, "z"])).to_c("m.h", name)
    assert (tmp_path / "m.h").read_text() == "old"


def test_onnx_names_its_size_limit_and_its_extra(monkeypatch):
    monkeypatch.setattr(onnx_trees, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="2 GiB"):
        stump().to_onnx("m.onnx")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"\[onnx\]"):
        stump().to_onnx("m.onnx")
