"""The commands, as a user runs them."""

import json
import re
import subprocess
import sys
from importlib.metadata import version
from io import StringIO
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fewvote as fv
from tests.helpers.commands import run

WHOLE = "--method individual_contribution --max-members 4"
TRAIN = f"shrink data.csv --target y --trees 8 {WHOLE}"
OWN = f"--target y --model own.joblib --trust-pickle {WHOLE}"


def predictions(command):
    return pd.read_csv(StringIO(run(f"predict {command}").stdout))


@pytest.fixture(autouse=True)
def table(empty_folder):
    """Written to data.csv, in a working folder of its own."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "size": np.where(random.random(300) < 0.1, np.nan, random.normal(size=300).round(3)),
            "flag": random.random(300) < 0.5,
            "city": random.choice(["Oslo", "Rome", "?"], 300),
            "zip": random.choice(["01", "1", "10"], 300),
        }
    )
    table["y"] = np.where((table["size"] > 0) ^ (table["city"] == "Oslo"), "yes", "no")
    table.to_csv("data.csv", index=False)
    return table


def test_example():
    assert "Recall" in run(f"shrink --example iris --trees 8 {WHOLE}").stdout


def test_text_gaps_and_ids_from_table_to_predictions(table):
    table.rename_axis("id").to_csv("data.csv")
    report = json.loads(run(f"{TRAIN} --out m.fewvote --json").stdout)
    assert (report["validation_rows"], report["after"]["members"]) == (75, 4)
    assert report["after"]["bytes"] == Path("m.fewvote").stat().st_size
    table.iloc[:, ::-1].rename_axis("id").reset_index().to_parquet("other.parquet")
    result = predictions("m.fewvote other.parquet --proba")
    assert list(result) == ["id", "prediction", "proba_no", "proba_yes"]
    assert (result["prediction"] == table["y"]).mean() > 0.9
    assert_allclose(result.iloc[:, 2:], fv.load("m.fewvote").predict_proba(table))


@pytest.mark.parametrize("slip", ["Yes", "yes."])
def test_labels_that_look_alike_warn(table, slip):
    table.loc[0, "y"] = slip
    table.to_csv("data.csv", index=False)
    assert "count as two classes" in run(TRAIN).stderr


def test_new_category_warns(table):
    run(f"{TRAIN} --out m.fewvote")
    table.assign(city="Lima").to_csv("new.csv", index=False)
    assert "new categories" in run("predict m.fewvote new.csv").stderr


@pytest.mark.parametrize(
    ("labels", "suffix"), [(["n", "y"], "csv"), ([False, True], "csv"), ([False, True], "parquet"), ([1.0, 2.0], "csv")]
)
def test_own_forest_with_a_boolean_column(table, labels, suffix):
    X = table[["size", "flag"]]
    y = np.array(labels)[(table["y"] == "yes").astype(int)]
    forest = RandomForestClassifier(8, random_state=0).fit(X, y)
    joblib.dump(forest, "own.joblib")
    getattr(X.assign(y=y), f"to_{suffix}")(f"own.{suffix}", index=False)
    assert "not measured" in run(f"shrink own.{suffix} {OWN} --out m.fewvote").stdout
    expected = fv.shrink(forest, X, y, method="individual_contribution", max_members=4).predict(X)
    assert_array_equal(predictions(f"m.fewvote own.{suffix}")["prediction"], expected)


@pytest.mark.parametrize("imputed", [False, True])
def test_pipeline_gets_its_columns_as_it_knows_them(table, imputed):
    X = table.drop(columns="y")
    y = table["y"]
    encoder = OneHotEncoder(handle_unknown="ignore")
    text = make_pipeline(SimpleImputer(strategy="most_frequent"), encoder) if imputed else encoder
    columns = make_column_transformer(
        (text, ["city", "zip"]), (encoder, ["flag"]), remainder="passthrough", sparse_threshold=0
    )
    model = make_pipeline(columns, RandomForestClassifier(8, random_state=0)).fit(X, y)
    joblib.dump(model, "own.joblib")
    assert "end --out in .joblib" in run(f"shrink data.csv {OWN} --out m.fewvote", 2).stderr
    run(f"shrink data.csv {OWN} --out m.joblib.gz")
    assert Path("m.joblib.gz").read_bytes().startswith(b"\x1f\x8b")
    expected = fv.shrink(model, X, y, method="individual_contribution", max_members=4).predict_proba(X)
    assert_allclose(predictions("m.joblib.gz data.csv --proba --trust-pickle").iloc[:, 1:], expected)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("shrink data.csv", "--target"),
        ("shrink data.csv --target label", "no column 'label'"),
        ("shrink absent.csv --target y", "absent.csv"),
        (f"{TRAIN} --method best", "Unknown method"),
        (f"{TRAIN} --max-size huge", "200kB"),
        (f"{TRAIN} --max-size 10", "--max-size 10 is below the least possible"),
        (f"{TRAIN} --validation data.csv", "--validation-rows held_out"),
        (f"{TRAIN} --rows train", "Without --model"),
        ("shrink data.csv --target y --model old.csv", "--trust-pickle"),
        (f"{TRAIN} --model old.csv", "--trees is the size of a new forest"),
        (f"{TRAIN} --validation-rows held_out", "Without --validation"),
        (f"{TRAIN} --model old.csv --example iris", "cannot go with --model"),
        ("predict data.csv data.csv", "not a fewvote model"),
    ],
)
def test_bad_input_names_the_cause_and_spares_the_output(command, cause):
    out = "out.fewvote" if command.startswith("shrink") else "out.csv"
    for name in ("old.csv", out):
        Path(name).write_text("old")
    result = run(f"{command} --out {out}", 2)
    assert cause in result.stderr
    assert (result.stdout, Path(out).read_text()) == ("", "old")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{TRAIN} --out m.onnx", "fewvote export"),
        (f"{TRAIN} --out m.H", "fewvote export"),
        (f"{TRAIN} --out m.csv.gz", "another format"),
        ("blend data.csv --out m.xlsx", "another format"),
        ("blend data.csv --save m.pkl", "another format"),
    ],
)
def test_a_model_is_not_saved_under_another_formats_name(command, cause):
    assert cause in run(command, 2).stderr
    assert not list(Path().glob("m.*"))


@pytest.mark.parametrize("out", ["votes/a.csv", "votes/new.csv", "votes/../votes/a.csv"])
def test_no_table_is_written_into_a_folder_of_inputs(table, out):
    Path("votes").mkdir()
    for name in "abc":
        table[["y"]].to_csv(f"votes/{name}.csv", index=False)
    before = Path("votes/a.csv").read_text()
    assert "is inside votes" in run(f"blend votes --out {out}", 2).stderr
    assert (len(list(Path("votes").iterdir())), Path("votes/a.csv").read_text()) == (3, before)


def test_missing_column_in_a_later_file_spares_the_output(table):
    run(f"{TRAIN} --out m.fewvote")
    table.drop(columns="city").to_csv("short.csv", index=False)
    Path("out.csv").write_text("old")
    assert "short.csv has no column 'city'" in run("predict m.fewvote data.csv short.csv --out out.csv", 2).stderr
    assert Path("out.csv").read_text() == "old"


def test_input_is_not_overwritten():
    assert "also an input" in run(f"{TRAIN} --out data.csv", 2).stderr


@pytest.mark.parametrize(
    ("command", "unwanted"), [("--help", {"sklearn", "numba"}), ("predict m.fewvote data.csv", {"sklearn"})]
)
def test_commands_import_only_what_they_need(command, unwanted):
    run(f"{TRAIN} --out m.fewvote")
    arguments = [sys.executable, "-X", "importtime", "-m", "fewvote", *command.split()]
    log = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted


def write_dated(path, days, format):
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    table = pd.DataFrame({"day": dates.strftime(format), "y": np.asarray(days) >= 150})
    table.to_csv(path, index=False)
    return table.assign(day=dates)


@pytest.mark.parametrize("format", ["%Y-%m-%d", "%d.%m.%Y %H:%M", "%m/%d/%y", "%d/%m/%Y", "%b %d, %Y"])
def test_dates_keep_their_order_in_any_spelling(format):
    write_dated("dated.csv", np.arange(300), format)
    assert "Read as dates" in run(f"shrink dated.csv --target y --trees 8 {WHOLE} --out m.fewvote").stdout
    for spelling in (format, "%Y-%m-%dT%H:%M:%S"):  # 2024-01-11 would be late if it were read as November
        later = write_dated("later.csv", [10, 400], spelling)
        assert predictions("m.fewvote later.csv")["prediction"].tolist() == [False, True]
    assert fv.load("m.fewvote").score(later, later["y"]) == 1


@pytest.mark.parametrize(
    ("cells", "cause"),
    [(["01/02/2024", "03/04/2024"], "day or month first"), (["2024-01-01", "2024-01-02", "soon"], "but has .?soon")],
)
def test_doubtful_dates_are_refused(cells, cause):
    pd.DataFrame({"day": cells * 20, "y": [0, 1] * 10 * len(cells)}).to_csv("dated.csv", index=False)
    assert re.search(cause, run("shrink dated.csv --target y", 2).stderr)


def test_a_key_that_many_rows_share_is_a_feature(table):
    table.rename(columns={"city": "key"}).to_csv("data.csv", index=False)
    run(f"{TRAIN} --out m.fewvote")
    assert "key" in fv.load("m.fewvote").input_columns.names


def test_points_that_may_mark_thousands_need_the_option(table):
    run(f"{TRAIN} --out m.fewvote")
    table[:2].assign(size=["2.278", "236"]).to_csv("new.csv", sep=";", index=False)
    assert "thousands mark" in run("predict m.fewvote new.csv", 2).stderr
    assert len(predictions("m.fewvote new.csv --decimal .")) == 2


def test_a_pickled_pipeline_keeps_to_the_size_limit(table):
    X = table[["size", "flag"]]
    y = table["y"]
    joblib.dump(make_pipeline(SimpleImputer(), RandomForestClassifier(30, random_state=0)).fit(X, y), "own.joblib")
    run(f"shrink data.csv {OWN} --max-members 30 --max-size 6kB --out m.pkl")
    assert 4000 < Path("m.pkl").stat().st_size <= 6000


def test_the_version_is_printed():
    assert run(["--version"]).stdout == f"fewvote {version('fewvote')}\n"


def test_json_stands_alone_though_a_library_prints(empty_folder):
    X = np.random.default_rng(0).normal(size=(200, 2))
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": X[:, 0] > 0}).to_csv("data.csv", index=False)
    code = (
        "import os, fewvote.shrinking.job as job, fewvote.cli as cli; shrink = job.shrink;"
        "job.shrink = lambda **given: (print('Python'), os.write(1, b'C'), shrink(**given))[-1]; cli.main()"
    )
    options = [
        "shrink",
        "data.csv",
        "--target",
        "y",
        "--trees",
        "4",
        "--method",
        "first",
        "--max-members",
        "2",
        "--json",
    ]
    assert json.loads(subprocess.check_output([sys.executable, "-c", code, *options]))["method"] in ("first", "all")


def test_a_target_with_thousands_marks_is_told_of_them(empty_folder):
    Path("data.csv").write_text("a;y\n" + "".join(f"{i},5;2.{400 + i},52\n" for i in range(50)))
    assert "thousands marks" in run("shrink data.csv --target y", 2).stderr
