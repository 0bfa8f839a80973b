"""blend and predict, on files of numbers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewvote as fv
from tests.helpers.commands import run
from tests.helpers.prediction_files import table, write

pytestmark = pytest.mark.usefixtures("empty_folder")

N = 120
IDS = np.arange(N) + 500
NEW_IDS = IDS + 1000
RNG = np.random.default_rng(0)
Y = 2e5 + 3e4 * RNG.normal(size=N)
OOF = {name: Y + 1e4 * RNG.normal(size=N) for name in "abc"}
NEW = {name: values[::-1] + 0.5 for name, values in OOF.items()}
BLEND = "blend oof --truth truth.csv"


def write_members(oof=OOF, new=NEW, y=Y):
    write({f"oof/{name}.csv": table(id=IDS, pred=values) for name, values in oof.items()})
    write({f"new/{name}.csv": table(id=NEW_IDS, pred=values) for name, values in new.items()})
    write({"truth.csv": table(id=IDS, y=y, fold=IDS % 3, shop=IDS // 4, w=1 + IDS % 2)})


def written(path="out.csv"):
    return pd.read_csv(path, dtype=str).astype(float)


def in_python(columns, path="b.fewvote"):
    return fv.load(path).predict(pd.DataFrame(columns))


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("", {}),
        ("--folds fold --weights w", {"cv": (IDS % 3).astype(str), "sample_weight": 1 + IDS % 2}),
        ("--groups shop --scoring mae", {"groups": (IDS // 4).astype(str), "scoring": "mae"}),
    ],
)
def test_the_command_writes_what_python_predicts(options, keywords):
    write_members()
    run(f"{BLEND} --apply new --out out.csv --save b.fewvote {options}")
    expected = fv.blend(pd.DataFrame(OOF), Y, random_state=0, **keywords).predict(pd.DataFrame(NEW))
    assert written().columns.tolist() == ["id", "prediction"]
    np.testing.assert_array_equal(written()["id"], NEW_IDS)
    np.testing.assert_allclose(written()["prediction"], expected, rtol=1e-12)
    run("predict b.fewvote new --out again.csv")
    assert Path("again.csv").read_text() == Path("out.csv").read_text()
    np.testing.assert_array_equal(written()["prediction"], in_python(NEW))


@pytest.mark.parametrize("filler", [0, 1000, 180921.2])
def test_a_sample_gets_numbers_in_its_own_order(filler):
    write_members()
    table(Id=NEW_IDS[::-1], SalePrice=filler).to_csv("sample.csv", index=False)
    run(f"{BLEND} --apply new --like sample.csv --out out.csv --save b.fewvote")
    assert written().columns.tolist() == ["Id", "SalePrice"]
    np.testing.assert_array_equal(written()["SalePrice"], in_python(NEW)[::-1])
    assert run("predict b.fewvote new --like sample.csv").stdout == Path("out.csv").read_text()


def test_a_sample_for_other_rows_is_refused_before_the_search(monkeypatch):
    write_members(new=dict.fromkeys(NEW, 7))
    table(id=IDS, y=0).to_csv("sample.csv", index=False)
    monkeypatch.delattr("fewvote.blending.job.blend")
    assert "with no prediction" in run(f"{BLEND} --apply new --like sample.csv --out out.csv", 2).output


def test_a_sample_gets_whole_grades_under_quadratic_kappa():
    def scaled(columns):
        return {name: (values - 2e5) / 3e4 + 3 for name, values in columns.items()}

    write_members(scaled(OOF), scaled(NEW), scaled({"y": Y})["y"].round().clip(1, 5).astype(int))
    table(id=NEW_IDS, grade=3).to_csv("sample.csv", index=False)
    run(f"{BLEND} --scoring qwk --apply new --like sample.csv --out out.csv --save b.fewvote")
    assert {line.split(",")[1] for line in Path("out.csv").read_text().split()[1:]} == set("12345")
    np.testing.assert_array_equal(written()["grade"], in_python(scaled(NEW)))


@pytest.mark.parametrize(
    "files",
    [
        {f"one/{name}.csv": f"id,pred\n7,{value}\n" for name, value in zip("abc", (1, 0, 5), strict=True)},
        {f"one/{name}.npy": np.array([value]) for name, value in zip("abc", (1, 0, 5), strict=True)},
        {"one/all.csv": "c,b,a\n5,0,1\n"},
        {"one/all.csv": "id,model,pred\n7,a,1\n7,b,0\n7,c,5\n"},
        {"one/a.csv": "id,pred\n7,1\n", "one/rest.csv": "id,a,b,c\n7,1,0,5\n"},
        {"one/1.csv": "id,y,a,b\n7,0.5,1,0\n", "one/2.csv": "id,y,c,d\n7,0.25,5,9\n"},
    ],
)
def test_a_saved_blend_reads_one_row_of_whole_numbers_as_numbers(files):
    blend = fv.blend(pd.DataFrame(OOF), Y, rule="mean")
    assert blend.members_ == ["a", "b", "c"]
    blend.save("b.fewvote")
    write(files)
    run("predict b.fewvote one --out out.csv")
    np.testing.assert_array_equal(written()["prediction"], in_python({"a": [1.0], "b": [0.0], "c": [5.0]}))


def test_rows_that_no_member_predicts_get_no_prediction_and_are_refused_if_new():
    write_members({name: np.where(IDS < 520, np.nan, values) for name, values in OOF.items()})
    run(f"{BLEND} --out out.csv --save b.fewvote")
    np.testing.assert_array_equal(written()["prediction"].isna(), IDS < 520)
    assert "is empty or NaN" in run("predict b.fewvote oof", 2).output


def test_the_task_makes_numbers_of_votes():
    grades = {name: (values // 4e4).astype(int) for name, values in OOF.items()}
    write_members(grades, grades, (Y // 4e4).astype(int))
    run(f"{BLEND} --task regression --out b.fewvote")
    assert fv.load("b.fewvote").takes_numbers
    assert "no probabilities" in run("predict b.fewvote new --proba", 2).output


@pytest.mark.parametrize(("first", "kind", "task"), [(100, "votes", "classification"), (0, "numbers", "regression")])
def test_the_members_errors_tell_codes_from_ages(first, kind, task):
    random = np.random.default_rng(0)
    y, *guesses = first + random.integers(30, size=(4, 400))
    votes = [np.where(random.random(400) < 0.7, y, guess) for guess in guesses]
    ages = random.normal(y, 3, (3, 400)).round().clip(0, 29).astype(int)
    members = dict(zip("abc", votes if kind == "votes" else ages, strict=True))
    order = random.permutation(400)
    write({f"oof/{name}.csv": table(id=order, pred=values[order]) for name, values in members.items()})
    write({"truth.csv": table(id=np.arange(400), y=y)})
    assert f"Read the {kind} of 3 members" in run(f"{BLEND} --rule mean --out b.fewvote").stderr
    assert fv.load("b.fewvote").task == fv.blend(members, y, rule="mean").task == task


@pytest.mark.parametrize("is_wide", [False, True])
def test_a_member_that_the_new_files_lack_is_left_out_before_the_search(is_wide):
    new = {name: NEW[name] for name in "ac"}
    write({"wide.csv": table(id=NEW_IDS, **new)})
    write_members(new=new)
    result = run(f"{BLEND} --apply {'wide.csv' if is_wide else 'new'} --out out.csv")
    assert "have no predictions of theirs: 'b'" in result.stderr
    expected = fv.blend({name: OOF[name] for name in new}, Y).predict(new)
    np.testing.assert_allclose(written()["prediction"], expected, rtol=1e-12)


def test_what_was_read_is_said_once_in_one_place():
    write_members()
    assert run(f"{BLEND} --apply new").stderr.count("the truth is from") == 1
    assert "Read the numbers" in run(BLEND).stdout  # which may be a file
