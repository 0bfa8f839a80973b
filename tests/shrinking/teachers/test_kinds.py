"""Teachers that are no scikit-learn predictor, and those that are easily misread."""

from types import SimpleNamespace

import catboost
import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import xgboost
from scipy.special import expit, softmax
from scipy.stats import spearmanr
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression

import fewvote as fv
from fewvote.shrinking.teachers.files import read_model
from fewvote.shrinking.teachers.functions import Function
from tests.helpers.commands import run

pytestmark = pytest.mark.usefixtures("empty_folder")

WEIGHTS = np.array([[2, -2, 0], [0, 1, -1], [-1, 0, 1]], np.float32) * 2
X = np.random.default_rng(0).normal(size=(600, 3)).astype(np.float32)
CODES = (X @ WEIGHTS).argmax(axis=1)
IS_HIGH = (X[:, 0] + X[:, 1] > 0) * 1
QUIET = {"verbose": 0, "allow_writing_files": False}


def shrink(model, rows=X, y=None, **options):
    return fv.shrink(model, rows, y, max_flash=2500, method="refit", **options)


def agreement(small, labels, rows=X):
    return np.mean(small.predict(rows) == np.ravel(labels))


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: rows @ WEIGHTS,
        lambda rows: softmax(rows @ WEIGHTS, axis=1),
        lambda rows: (rows @ WEIGHTS).argmax(axis=1),
        SimpleNamespace(predict=lambda rows: softmax(rows @ WEIGHTS, axis=1)),
    ],
    ids=["logits", "probabilities", "labels", "object"],
)
def test_a_function_teaches(function):
    small = shrink(function)
    assert agreement(small, CODES) > 0.93
    assert small.report_.before.bytes is None


def test_one_probability_or_a_quantity_is_a_question():
    def function(rows):
        return expit(4 * (rows[:, 0] + rows[:, 1]))

    with pytest.raises(fv.InputError, match="it is a probability"):
        shrink(function)
    assert agreement(shrink(function, task="classification"), IS_HIGH) > 0.95
    assert shrink(function, task="regression").score(X, function(X)) > 0.97


@pytest.mark.parametrize("function", [lambda rows: rows[:5], lambda rows: rows[:, :, None], lambda rows: 1.0])
def test_a_wrong_shape_is_named(function):
    with pytest.raises(fv.InputError, match="returns shape"):
        shrink(function)


def write_graph(outputs):
    tensor = onnx.helper.make_tensor_value_info
    nodes = [onnx.helper.make_node("MatMul", ["x", "w"], [name]) for name in outputs]
    ends = [[tensor(name, onnx.TensorProto.FLOAT, [None, 3]) for name in names] for names in (["x"], outputs)]
    graph = onnx.helper.make_graph(nodes, "linear", *ends, [onnx.numpy_helper.from_array(WEIGHTS, "w")])
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8), "m.onnx")


def test_an_onnx_file_or_session_teaches(empty_folder):
    write_graph(["logits"])
    small = shrink("m.onnx")
    assert agreement(small, CODES) > 0.93
    assert small.report_.before.bytes == (empty_folder / "m.onnx").stat().st_size
    assert agreement(shrink(onnxruntime.InferenceSession("m.onnx")), CODES) > 0.93


def test_an_onnx_file_teaches_on_the_command_line():
    write_graph(["logits"])
    pd.DataFrame(X, columns=list("abc")).assign(label=CODES).to_csv("rows.csv", index=False)
    run("shrink rows.csv --target label --model m.onnx --max-flash 2500 --out small.fewvote")
    assert agreement(fv.load("small.fewvote"), CODES, pd.DataFrame(X, columns=list("abc"))) > 0.93


def test_one_score_beside_labels_gives_those_two_classes():
    graph = Function("graph", lambda rows: rows[:, :1], label=lambda rows: np.where(rows[:, 0] > 0, 1, -1))
    assert agreement(shrink(graph), np.sign(X[:, 0])) > 0.97


def test_a_graph_with_no_one_output_is_refused():
    write_graph(["logits", "embedding"])
    with pytest.raises(fv.InputError, match=r"logits: tensor.*embedding"):
        shrink("m.onnx")


def test_a_torch_module_teaches_in_evaluation_mode():
    torch = pytest.importorskip("torch", reason="PyTorch is too large to install for one test")
    module = torch.nn.Sequential(torch.nn.Dropout(0.9), torch.nn.Linear(3, 3, bias=False))
    module[1].weight.data = torch.tensor(WEIGHTS.T)
    small = shrink(module, torch.tensor(X), torch.tensor(CODES))
    assert agreement(small, CODES) > 0.93
    assert (module.training, small.report_.before.bytes) == (True, 36)


def test_an_outlier_detector_gives_two_classes_that_rank_as_its_scores():
    detector = IsolationForest(contamination=0.1, random_state=0).fit(X)
    small = shrink(detector)
    assert agreement(small, detector.predict(X)) > 0.95
    assert spearmanr(small.predict_proba(X)[:, 1], detector.decision_function(X)).statistic > 0.9
    assert shrink(detector, task="regression").score(X, detector.decision_function(X)) > 0.9


def test_a_custom_loss_on_two_classes_is_a_classifier():
    def loss(scores, data):
        return expit(scores) - data.get_label(), expit(scores) * expit(-scores)

    booster = lightgbm.train({"objective": loss, "verbose": -1}, lightgbm.Dataset(X, IS_HIGH), 40)
    assert agreement(shrink(booster, y=IS_HIGH), booster.predict(X) > 0) > 0.95


def test_a_ranker_is_judged_by_agreement():
    ranker = lightgbm.LGBMRanker(n_estimators=30, verbose=-1).fit(X[:400], CODES[:400], group=[20] * 20)
    report = shrink(ranker, X[:400], CODES[:400], validation=(X[400:], CODES[400:])).report_
    assert report.scoring == "agreement"
    assert report.after.quality.score > 0.8


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (xgboost.XGBClassifier(n_estimators=30, objective="binary:logitraw"), IS_HIGH),
        (
            catboost.CatBoostClassifier(60, loss_function="MultiClassOneVsAll", **QUIET),
            CODES,
        ),
    ],
    ids=["logitraw", "one against all"],
)
def test_boosters_whose_outputs_are_no_probabilities(model, y):
    assert agreement(shrink(model.fit(X, y), y=y), y) > 0.9


class Named:
    """Its frame's columns are in no sorted order."""

    classes_ = np.array(["a", "b", "c"])

    def predict_proba(self, rows):
        return pd.DataFrame(softmax(rows @ WEIGHTS, axis=1), columns=self.classes_)[["c", "a", "b"]]


def test_a_frame_of_probabilities_is_read_by_its_columns_names():
    assert agreement(shrink(Named()), Named.classes_[CODES]) > 0.93


def test_labels_that_contradict_the_probabilities_stop_the_job():
    model = SimpleNamespace(
        classes_=np.arange(3),
        predict=lambda rows: (rows @ WEIGHTS).argmax(axis=1),
        predict_proba=lambda rows: softmax(rows @ WEIGHTS, axis=1)[:, ::-1],
    )
    with pytest.raises(fv.InputError, match="contradict its probabilities"):
        shrink(model)


def test_classes_in_another_order_stop_the_job():
    with pytest.raises(fv.InputError, match="mixes others up"):
        shrink(lambda rows: rows @ WEIGHTS[:, [1, 2, 0]], y=CODES)


def test_a_model_that_is_given_the_wrong_columns_stops_the_job():
    model = LogisticRegression().fit(X, X[:, 0] > 0)
    with pytest.raises(fv.InputError, match="far below what these labels allow"):
        shrink(model, X[:, ::-1], X[:, 0] > 0)


def test_labels_that_nothing_predicts_are_no_misreading(rng):
    y = rng.integers(2, size=len(X))
    model = LogisticRegression().fit(X, y)
    assert np.abs(shrink(model, y=y).predict_proba(X) - 0.5).mean() < 0.1


def test_xgboosts_forgotten_marker_is_asked_for_and_obeyed(rng):
    rows = np.where(rng.random((600, 1)) < [0.3, 0, 0], -999, X)
    y = ((rows[:, 0] > 0) | (rows[:, 0] == -999)) * 1
    model = xgboost.XGBClassifier(n_estimators=20, missing=-999).fit(rows, y)
    booster = xgboost.Booster(model_file=model.get_booster().save_raw("json"))
    with pytest.raises(fv.InputError, match="-999 marks a gap"):
        shrink(booster, rows, y)
    assert agreement(shrink(booster, rows, y, missing=-999), y, rows) > 0.98


def shrink_table(table, model_file):
    table.to_csv("rows.csv", index=False)
    run(f"shrink rows.csv --target label --model {model_file} --max-flash 2500 --out small.fewvote")
    return fv.load("small.fewvote")


@pytest.mark.parametrize("words", [[" yes", " no"], ["?", "known"], [True, False]], ids=["spaces", "mark", "booleans"])
def test_catboost_gets_its_categories_as_it_knows_them(words, rng):
    rows = pd.DataFrame({"kind": rng.choice(words, 600), "size": X[:, 0]})
    y = ((rows.kind == words[0]) ^ (rows["size"] > 1)) * 1
    model = catboost.CatBoostClassifier(60, cat_features=["kind"], **QUIET).fit(rows, y)
    model.save_model("m.cbm")
    assert agreement(shrink_table(rows.assign(label=y), "m.cbm"), model.predict(rows), rows) > 0.97


def test_catboosts_saved_threshold_is_kept(rng, empty_folder):
    y = (X[:, 0] + rng.logistic(size=600) > 0) * 1
    model = catboost.CatBoostClassifier(60, depth=3, **QUIET).fit(X, y)
    model.set_probability_threshold(0.25)
    model.save_model("m.cbm")
    assert agreement(shrink(read_model(empty_folder / "m.cbm", False), y=y), model.predict(X)) > 0.93


def test_lightgbms_categories_go_with_their_own_columns(rng):
    rows = pd.DataFrame(
        {
            "grade": pd.Categorical(rng.choice(["low", "mid", "top"], 600), ["top", "mid", "low"], ordered=True),
            "store": rng.integers(5, size=600),
            "colour": pd.Categorical(rng.choice(["red", "blue"], 600)),
        }
    )
    y = ((rows.grade == "top") ^ (rows.store == 2) ^ (rows.colour == "red")) * 1
    data = lightgbm.Dataset(rows, y, categorical_feature=["store", "colour"])
    booster = lightgbm.train({"objective": "binary", "verbose": -1, "min_data_per_group": 5}, data, 60)
    booster.save_model("m.txt")
    assert agreement(shrink_table(rows.assign(label=y), "m.txt"), booster.predict(rows) > 0.5, rows) > 0.97
