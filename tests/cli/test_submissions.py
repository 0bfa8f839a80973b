"""--like: predictions in the form of a sample submission."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import fewvote as fv
from fewvote.blending.files import PredictionFormat
from fewvote.blending.submissions import Submission
from fewvote.errors import InputError
from tests.helpers.commands import run

TWO = np.array([[0.75, 0.25], [0.125, 0.875]])
THREE = np.array([[0.5, 0.375, 0.125], [0.0, 0.25, 0.75]])


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


def fill(sample, classes=(0, 1), ids=None, wants_labels=None, write=None, verbatim=False, **options):
    """Tables are written with a space between lines. The predictions are for the ids 7 and 8."""
    Path("sample.csv").write_text(sample.replace(" ", "\n") + "\n")
    classes = np.array(classes)
    proba = TWO if len(classes) == 2 else THREE
    ids = {name: np.array(cells, object) for name, cells in ({"id": ["7", "8"]} if ids is None else ids).items()}
    submission = Submission.plan(
        Path("sample.csv"), classes, PredictionFormat(**options), write, wants_labels, verbatim
    )
    submission.write(ids, classes[proba.argmax(axis=1)], proba, Path("out.csv"))
    return " ".join(Path("out.csv").read_text().splitlines())


LABELS = {"wants_labels": True}
STATUS = {"classes": ["C", "CL", "D"]}


@pytest.mark.parametrize(
    ("sample", "options", "expected"),
    [
        ("id,y 8,0.5 7,0.5", LABELS, "id,y 8,0.875 7,0.25"),
        ("id,y 8,0 7,0", {"wants_labels": False}, "id,y 8,0.875 7,0.25"),
        ("id,y 8,0 7,0", LABELS, "id,y 8,1 7,0"),
        ("id,y 8,0.0 7,0.0", LABELS, "id,y 8,1.0 7,0.0"),
        ("id,y 8, 7,", LABELS, "id,y 8,1 7,0"),
        ("id,y 8,0.5 7,0.5", {"write": "labels"}, "id,y 8,1 7,0"),
        ("y,ID 0,8 1,7", {"write": "probabilities"}, "y,ID 0.875,8 0.25,7"),
        ("id,y 8,False 7,False", {"wants_labels": False}, "id,y 8,True 7,False"),
        ("id,y 8,FALSE 7,FALSE", {"classes": ["False", "True"]}, "id,y 8,TRUE 7,FALSE"),
        ("id,y 8,0 7,0", {"classes": ["No", "Yes"]} | LABELS, "id,y 8,1 7,0"),
        ("id,y 8,ham 7,ham", {"classes": ["ham", "spam"]}, "id,y 8,spam 7,ham"),
        ("id,y 8,2 7,2", {"classes": [1, 2]}, "id,y 8,2 7,1"),
        ("id,y 8,0 7,0", {"classes": [1, 2, 3]}, "id,y 8,3 7,1"),
        ("id,is_fraud 8,0.5 7,0.5", {"classes": ["fraud", "legit"]}, "id,is_fraud 8,0.125 7,0.75"),
        ("id,n 8,0.5 7,0.5", {"classes": ["a", "b"]}, "id,n 8,0.875 7,0.25"),
        ("id;y 8;0,5 7;0,5", {}, "id;y 8;0,875 7;0,25"),
        ("8,0.5 7,0.5", {}, "8,0.875 7,0.25"),
        ("id,y 008,0.5 007,0.5", {}, "id,y 008,0.875 007,0.25"),
        ("id,y 8,0.5 7,0.5", {"ids": {"row": ["7.0", "8.0"]}}, "id,y 8,0.875 7,0.25"),
        ("id,y 8,0.5 7,0.5", {"ids": {}}, "id,y 8,0.25 7,0.875"),
        ("id,y 8,0.5 7,0.5", {"ids": {"": ["0", "1"]}}, "id,y 8,0.25 7,0.875"),
        ("id,y 1,0.5 2,0.5", {"by_position": True}, "id,y 1,0.25 2,0.875"),
        ("id,y 8,0.5 7,0.5", {"by_position": True}, "id,y 8,0.875 7,0.25"),
        ("q,d,y a,1,0.5 a,0,0.5", {"ids": {"d": ["0", "1"], "q": ["a", "a"]}}, "q,d,y a,1,0.875 a,0,0.25"),
        ("id,part,y 8,1,0.5 7,1,0.5", {"key": ["id", "part"]}, "id,part,y 8,1,0.875 7,1,0.25"),
        ("id,y,Usage 8,0.5,Public 7,0.5,Public", {}, "id,y,Usage 8,0.875,Public 7,0.25,Public"),
        ("q1,q2,y 8,4,0.5 7,5,0.5", {"ids": {"q1": ["7", "8"]}}, "q1,q2,y 8,4,0.875 7,5,0.25"),
        ("id,S_D,S_C,S_CL 8,0,1,0 7,0,1,0", STATUS, "id,S_D,S_C,S_CL 8,0.75,0.0,0.25 7,0.125,0.5,0.375"),
        ("id,D,C,CL 8,0,1,0 7,0,1,0", STATUS | LABELS, "id,D,C,CL 8,1,0,0 7,0,1,0"),
        ("id,c1,c0 8,0.5,0.5 7,0.5,0.5", {"classes": ["a", "b"]}, "id,c1,c0 8,0.875,0.125 7,0.25,0.75"),
        ("id,c_2,c_1 8,0,0 7,0,0", {}, "id,c_2,c_1 8,0.875,0.125 7,0.25,0.75"),
        ("id,y =A1,0.5 b,0.5", {"ids": {"id": ["=A1", "b"]}}, "id,y '=A1,0.25 b,0.875"),
        ("id,y -ab,0.5 b,0.5", {"ids": {"id": ["-ab", "b"]}, "verbatim": True}, "id,y -ab,0.25 b,0.875"),
    ],
)
def test_the_sample_is_filled(sample, options, expected):
    assert fill(sample, **options) == expected


@pytest.mark.parametrize(
    ("sample", "options", "message"),
    [
        ("id,y 8,0 7,1", {}, "--write labels or --write probabilities"),
        ("id,y 8,0.5 7,0.5", STATUS, "one column, 'y', for the probabilities of 3 classes"),
        ("id,y 8,0.5 9,0.5", {}, r"no prediction: 1 \('9'\).* lacks: 1 \('7'\).*--by-position"),
        ("id,y 8,0.5", {}, r"lacks: 1 \('7'\)\.$"),
        ("id,y 8,0.5 7,0.5 8,0.5", {}, r"repeats: 1 \('8'\)"),
        ("id,y 8,0.5", {"ids": {"id": ["8", "8"]}}, r"several predictions: 1 \('8'\)"),
        ("id,y 8,0.5 7,0.5 9,0.5", {"ids": {}}, "3 rows, but there are 2 predictions"),
        ("id,y 1,0.5 0,0.5", {"ids": {"": ["0", "1"]}}, "in another order"),
        ("id,y 8,0.5 7,0.5", {"ids": {"q": ["7", "8"], "d": ["8", "7"]}}, "the same names"),
        ("id,y 8,cat 7,dog", {}, "no column for predictions"),
        ("id,a,b,c 8,0,0,0 7,0,0,0", STATUS, "several columns to fill, 'a', 'b', 'c'"),
        ("id,C,CL,D,E 8,0,0,0,0 7,0,0,0,0", STATUS, "'E' beside those of the classes"),
    ],
)
def test_what_is_unclear_is_refused(sample, options, message):
    with pytest.raises(InputError, match=message):
        fill(sample, **options)


@pytest.fixture
def members():
    """Out-of-fold and test predictions of a rare class, and a sample of zeros in reverse order."""
    random = np.random.default_rng(0)
    y = (random.random(400) < 0.2).astype(int)
    table = pd.DataFrame({name: 1 / (1 + np.exp(3 - 2 * y + random.normal(size=400))) for name in "ab"})
    table.insert(0, "id", np.arange(400) + 100)
    table[:300].assign(target=y[:300]).to_csv("oof.csv", index=False)
    table[300:].to_csv("test.csv", index=False)
    table[300:][::-1][["id"]].assign(Exited=0).to_csv("sample.csv", index=False)
    return table[300:][::-1]


BLEND = "blend oof.csv --apply test.csv --like sample.csv --out out.csv"


@pytest.mark.parametrize("scoring", ["roc_auc", "accuracy", "f1"])
def test_the_metric_decides_in_both_commands(members, scoring):
    run(f"{BLEND} --scoring {scoring} --save b.fewvote")
    best = fv.load("b.fewvote")
    written = pd.read_csv("out.csv")
    assert written["id"].tolist() == members["id"].tolist()
    expected = best.predict_proba(members)[:, 1] if scoring == "roc_auc" else best.predict(members)
    np.testing.assert_allclose(written["Exited"], expected, atol=1e-6)
    assert run("predict b.fewvote test.csv --like sample.csv").stdout == Path("out.csv").read_text()


def test_the_default_metric_settles_nothing_and_the_advice_works(members):
    assert "--write labels" in run(BLEND, exit_code=2).stderr
    run(f"{BLEND} --write labels --save b.fewvote")
    assert set(pd.read_csv("out.csv")["Exited"]) == {0, 1}
    assert "--write labels" in run("predict b.fewvote test.csv --like sample.csv", exit_code=2).stderr
    run("predict b.fewvote test.csv --like sample.csv --write labels --out out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), pd.read_csv("out.csv"))


def test_ids_are_checked_before_the_search(members, monkeypatch):
    monkeypatch.setattr("fewvote.blending.job.blend", lambda *_, **__: pytest.fail("The search ran."))
    assert "--apply" in run("blend oof.csv --like sample.csv --write labels", exit_code=2).stderr
    members[1:].to_csv("test.csv", index=False)
    assert "no prediction: 1 ('499')" in run(f"{BLEND} --write labels", exit_code=2).stderr


@pytest.mark.parametrize("save", ["", "--save b.fewvote"])
def test_a_late_error_does_not_lose_the_blend(members, save):
    Path("test.csv").write_text("id,other\n1,0.5\n")
    saved = re.search(r"saved as (.*\.fewvote)", run(f"{BLEND} --write labels {save}", exit_code=2).stderr)
    assert len(fv.load(saved[1]).predict(members)) == 100


def test_the_sample_is_never_overwritten(members):
    assert "also an input" in run("blend oof.csv --like sample.csv --out sample.csv", exit_code=2).stderr
    assert "also an input" in run("predict b.fewvote test.csv --like sample.csv --out sample.csv", exit_code=2).stderr


def test_the_rule_can_be_fixed(members):
    run(f"{BLEND} --write labels --rule median --save b.fewvote")
    assert fv.load("b.fewvote").rule_.name == "median"


def test_write_needs_a_sample(members):
    assert "--like" in run("blend oof.csv --write labels", exit_code=2).stderr


def test_a_small_model_fills_a_sample(members):
    train = pd.read_csv("oof.csv")
    X = train[["a", "b"]]
    forest = RandomForestClassifier(30, random_state=0).fit(X, train["target"])
    small = fv.shrink(forest, X, train["target"], method="first", max_members=3)
    small.save("small.fewvote")
    for path in ("test.csv", "sample.csv"):
        pd.read_csv(path).rename(columns={"id": "customer"}).to_csv(path, index=False)
    run("predict small.fewvote test.csv --like sample.csv --write probabilities --out out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv")["Exited"], small.predict_proba(members)[:, 1], atol=1e-6)


@pytest.mark.parametrize("filler", [2, 1.5])
def test_expected_grades_fill_a_sample_under_a_squared_error(filler):
    random = np.random.default_rng(0)
    grades = np.arange(60) % 3
    proba = 0.3 * np.eye(3)[grades] + 0.7 * random.dirichlet(np.ones(3), 60)
    pd.DataFrame(proba, columns=["p1", "p2", "p3"]).assign(id=range(60), target=grades + 1).to_csv("a.csv", index=False)
    pd.DataFrame({"id": range(60), "grade": filler}).to_csv("sample.csv", index=False)
    run("blend a.csv --scoring rmse --rule mean --like sample.csv --out out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv")["grade"], proba @ [1, 2, 3])
