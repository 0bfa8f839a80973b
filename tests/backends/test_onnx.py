"""What is particular to ONNX: raw columns as inputs, and the file's size."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from onnx.reference import ReferenceEvaluator
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fewvote as fv
from fewvote.backends.onnx import trees as onnx_trees
from fewvote.backends.onnx.graph import Graph
from fewvote.data.features.frames import encode_rows
from fewvote.model.columns import Columns
from fewvote.model.trees import Trees
from fewvote.shrinking.result import StandaloneModel
from tests.helpers.exports import assert_onnx_agrees, assert_onnx_columns_agree, onnx_session
from tests.helpers.hand_built import HAND_BUILT, hand_built, stump
from tests.helpers.random_models import part_of, random_model, typical_student

pytestmark = pytest.mark.usefixtures("empty_folder")


def naming_codes(categories):
    """A model of one text column. Its label is the category's code plus one, or zero for a missing value."""
    count = len(categories)
    stumps = [(0, code - 0.5, True, 0, code + 1) for code in range(max(count, 1))]
    return hand_built(stumps, np.diag(np.arange(count + 2)), columns=Columns(1, ["text"], {"text": categories}))


def test_a_student_of_a_pipeline_takes_the_frame_s_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=300), "colour": rng.choice(["red", "green", "blue"], 300)})
    y = np.where((X["size"] > 0) ^ (X["colour"] == "red"), "yes", "no")
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    model = make_pipeline(encoder, RandomForestClassifier(10, random_state=0)).fit(X, y)
    small = fv.shrink(model, X, y, method="refit", max_nodes=60)
    assert small.score(X, y) > 0.9
    assert_onnx_columns_agree(small, dict(X.items()), encode_rows(small.model.columns, X))
    inputs = [(one.name, one.type, one.shape) for one in onnx_session(small, "columns").get_inputs()]
    assert inputs == [("size", "tensor(float)", ["rows", 1]), ("colour", "tensor(string)", ["rows", 1])]


def test_text_is_matched_as_python_matches_it():
    small = naming_codes(["A", "a", "dark red", "café", "12", " padded "])
    labels = {"A": 1, "a": 2, "dark red": 3, "DARK RED": 3, "Dark Red": 3, "Dark red": 3, " dark red  ": 3}
    labels |= {"café": 4, "CAFE\u0301": 4, "12": 5, "12.0": 5, "padded": 6, "dark": 0, "cafe": 0, "": 0, " ": 0}
    rows = np.array(list(labels), object)[:, None]
    with pytest.warns(UserWarning, match="new categories"):
        assert small.predict(rows).tolist() == list(labels.values())
    assert onnx_session(small, "columns").run(["label"], {"text": rows})[0].tolist() == list(labels.values())


@pytest.mark.parametrize("categories", [["a"], []])
def test_a_column_may_be_blank_in_every_row(categories):
    assert_onnx_columns_agree(naming_codes(categories), {"text": ["", ""]}, np.full((2, 1), np.nan, np.float32))


@pytest.mark.parametrize("names", [None, ["n0", "n1"], ["X", "é 猫/{}"]])
def test_inputs_are_named_as_their_columns(names):
    raw = dict(zip(names or ["x0", "x1"], np.eye(2), strict=True))
    assert_onnx_columns_agree(stump(columns=Columns(2, names)), raw, np.eye(2, dtype=np.float32))


@pytest.mark.parametrize("name", ["label", "probabilities", ""])
def test_a_column_that_cannot_name_an_input_is_refused(name, tmp_path):
    with pytest.raises(ValueError, match=f"Column '{name}' cannot name"):
        stump(columns=Columns(2, ["a", name])).to_onnx("m.onnx", inputs="columns")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("n_rows", [2, 4, 5, 8, 9, 13])
def test_rows_need_not_fill_their_blocks(n_rows, monkeypatch):
    monkeypatch.setattr(onnx_trees, "BLOCK_CELLS", 0)
    monkeypatch.setattr(onnx_trees, "MIN_BLOCK_ROWS", 4)
    assert_onnx_agrees(HAND_BUILT["int8"](), np.random.default_rng(0).normal(size=(n_rows, 2)))


def test_memory_does_not_grow_with_rows_times_trees_times_classes():
    small = hand_built([(0, 0.0, True, 0, 1)] * 30, np.ones((2, 20)))
    small.to_onnx("m.onnx")
    scan = next(node for node in onnx.load("m.onnx").graph.node if node.op_type == "Scan")
    [blocks] = ReferenceEvaluator("m.onnx").run(list(scan.input), {"X": np.zeros((600, 2), np.float32)})
    assert blocks.shape == (3, 200, 2)


@pytest.mark.parametrize("last_leaf", [[0, 1], [4, 5]], ids=["one class", "table"])
def test_whole_sums_beyond_float32_are_exact(last_leaf):
    small = hand_built([0, 1, 2], [[2**24, 0], [0, 2**24], last_leaf])
    assert onnx_session(small).run(["label"], {"X": np.zeros((1, 2), np.float32)})[0] == [1]


@pytest.mark.parametrize("n_trees", [20, 600])
def test_near_ties_fall_as_in_python(n_trees):
    """Both classes add the same fractions in different orders, so rounding alone picks the label."""
    rng = np.random.default_rng(0)
    fractions = rng.random((6, n_trees))
    leaves = np.stack([fractions, rng.permuted(fractions, axis=1)], axis=2)
    for values in leaves:
        assert_onnx_agrees(hand_built(list(range(n_trees)), values), np.zeros((3, 2)))


@pytest.mark.parametrize("seed", [seed for seed in range(60) if seed % 5 in (1, 2)])
def test_no_root_has_one_number_on_both_branches(seed):
    """ONNX Runtime 1.21 takes such a root for a leaf, even if one of the numbers is a split's."""
    StandaloneModel(random_model(seed)).to_onnx("m.onnx")
    outer = onnx.load("m.onnx").graph.node
    inner = [node for scan in outer for attribute in scan.attribute for node in attribute.g.node]
    [ensemble] = [node for node in [*outer, *inner] if node.op_type == "TreeEnsemble"]
    lists = {attribute.name: attribute.ints for attribute in ensemble.attribute}
    assert all(lists["nodes_truenodeids"][root] != lists["nodes_falsenodeids"][root] for root in lists["tree_roots"])


@pytest.mark.parametrize("seed", range(30))
def test_a_table_keeps_its_values(seed):
    rng = np.random.default_rng(seed)
    span = int(rng.choice([1, 2, 16, 17, 40, 256, 1000, 2**16, 2**32, 2**40]))
    values = (rng.integers(span, size=(1001, 3)) - rng.choice([0, 8, 2**20])) / rng.choice([1, 1, 1, 1, 4, 3])
    graph = Graph()
    output = graph.tensor(graph.table(values, np.float64), np.float64, 3)
    model = graph.to_model([], [output]).SerializeToString()
    for runtime in (onnxruntime.InferenceSession, ReferenceEvaluator):
        assert_array_equal(runtime(model).run(None, {})[0], values)


@pytest.mark.parametrize("seed", range(12))
def test_students_take_few_bytes(seed):
    """Half a byte a weight, 20 bytes a split, and beyond two classes 6 bytes a leaf and a table of scores."""
    model = typical_student(seed)
    small = StandaloneModel(model)
    small.to_onnx("m.onnx")
    allowed = 4000 + 400 * len(model.steps) + 20 * model.columns.count + small.n_weights_ / 2
    if trees := part_of(model, Trees):
        n_leaves = len(trees.leaf_rows)
        allowed += 20 * n_leaves + (6 * n_leaves + trees.values.size) * (len(model.classes) > 2)
    assert Path("m.onnx").stat().st_size < allowed
