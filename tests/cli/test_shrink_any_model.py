"""`fewvote shrink --model` with boosters' own files, Pipelines and rows that have no labels."""

import io
import json
from pathlib import Path

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fewvote as fv
from fewvote.data.datasets import Roles
from fewvote.data.files.tables import TableFormat
from fewvote.shrinking.from_table import for_model
from fewvote.shrinking.teachers.files import read_model
from tests.helpers.commands import run
from tests.helpers.teachers import CATBOOST, LIGHTGBM, TREES, encoded, original_of, trips

CATEGORIES = ["city", "gate", "zip"]
NATIVE_FILES = ["xgboost.json", "xgboost.ubj", "lightgbm.txt", "catboost.cbm", "catboost.json"]


@pytest.fixture
def table(empty_folder):
    """The training rows, which are also in train.csv, with new ones in test.csv."""
    for name, seed in (("test.csv", 1), ("train.csv", 0)):
        X, y = trips(seed=seed)
        X = X.rename(columns={"miles": "air miles"}).replace("Zürich", "Bern")
        X.assign(late=np.array(["no", "yes"])[y]).to_csv(name, index=False)
    return X, y


def save_native(name, X, y):
    """The fitted wrapper, after its booster is saved."""
    if name.startswith("xgboost"):
        model = xgboost.XGBClassifier(**TREES, enable_categorical=True).fit(X, y)
        model.save_model(name)
    elif name.startswith("lightgbm"):
        model = lightgbm.LGBMClassifier(**LIGHTGBM).fit(X, y)
        model.booster_.save_model(name)
    else:
        categorical = [column for column in CATEGORIES if column in getattr(X, "columns", ())]
        model = catboost.CatBoostClassifier(**CATBOOST, cat_features=categorical).fit(X, np.array(["no", "yes"])[y])
        model.save_model(name, format=name.partition(".")[2], pool=catboost.Pool(X, cat_features=categorical))
    return model


def probabilities_from_file(model, target="late"):
    arguments = for_model(model, Path("train.csv"), target, None, TableFormat(), Roles())[0]
    return original_of(**arguments).predictor.outputs(arguments["X"])


@pytest.mark.parametrize("name", NATIVE_FILES)
def test_a_native_file_gets_the_categories_that_it_was_trained_on(name, table):
    X, y = table
    X = X.drop(columns="note").astype(dict.fromkeys(CATEGORIES, "category"))
    X["city"] = X.city.cat.reorder_categories(["Bern", "01", "Oslo", "NA"])
    wrapper = save_native(name, X, y)
    model = read_model(Path(name), trusts_pickles=False)
    assert_allclose(probabilities_from_file(model), wrapper.predict_proba(X), atol=1e-6)
    assert_allclose(probabilities_from_file(wrapper, None), wrapper.predict_proba(X), atol=1e-6)


def test_categories_that_xgboost_garbled_are_never_guessed(empty_folder):
    X, y = trips()
    X = X[["city"]].astype(pd.CategoricalDtype(["Zürich", "01", "Oslo", "NA"]))
    X.to_csv("train.csv", index=False)
    model = save_native("xgboost.json", X, y)
    try:
        outcome = probabilities_from_file(read_model(Path("xgboost.json"), False), None)
    except fv.InputError as error:
        outcome = str(error)
    assert "garbles" in outcome if isinstance(outcome, str) else np.allclose(outcome, model.predict_proba(X), atol=1e-6)


def test_histogram_boosting_gets_its_categories(table):
    X, y = table
    X = X.drop(columns="note").astype(dict.fromkeys(CATEGORIES, "category"))
    model = HistGradientBoostingClassifier(max_iter=8).fit(X, y)
    assert_allclose(probabilities_from_file(model, None), model.predict_proba(X))


def test_text_is_refused_where_a_booster_knows_only_codes(table):
    X, y = table
    X = X.drop(columns="note").assign(city=X.city.astype("category").cat.codes)
    booster = lightgbm.train(
        {"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, y, categorical_feature=["city"]), 2
    )
    with pytest.raises(ValueError, match="'city' holds text, but the LightGBM model knows only its codes"):
        probabilities_from_file(booster)


def hours(X):
    return X.when.dt.hour.to_frame()


def test_a_pipeline_that_takes_timestamps_gets_them(empty_folder):
    X = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=100, freq="7h")})
    X.to_csv("train.csv", index=False)
    model = make_pipeline(FunctionTransformer(hours), GaussianNB()).fit(X, X.when.dt.hour > 11)
    assert_allclose(probabilities_from_file(model, None), model.predict_proba(X))


@pytest.mark.parametrize("name", NATIVE_FILES)
def test_a_native_file_that_is_cut_short_is_named(name, table):
    X, y = table
    save_native(name, X[["gate", "zip"]].to_numpy(), y)
    Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size // 2])
    assert "it is damaged" in run(f"shrink train.csv --model {name}", 2).output


def test_a_binary_xgboost_file_that_is_cut_anywhere_never_reaches_its_reader(table):
    X, y = table
    save_native("xgboost.ubj", X[["gate", "zip"]].to_numpy(), y)
    data = Path("xgboost.ubj").read_bytes()
    for length in [*range(20, len(data), len(data) // 100), len(data) - 1]:
        Path("xgboost.ubj").write_bytes(data[:length])
        with pytest.raises(ValueError, match="it is cut short"):
            read_model(Path("xgboost.ubj"), False)


@pytest.mark.parametrize("name", ["xgboost.json", "lightgbm.txt"])
def test_a_native_file_may_have_passed_through_a_windows_editor(name, table):
    X, y = table
    X = X[["gate", "zip"]]
    wrapper = save_native(name, X, y)
    Path("model").write_text(Path(name).read_text(), "utf-8-sig", newline="\r\n")
    assert_allclose(probabilities_from_file(read_model(Path("model"), False)), wrapper.predict_proba(X), atol=1e-6)


def test_a_native_file_becomes_a_model_file_with_no_pickle(table):
    X, y = table
    X = X.drop(columns="note").astype(dict.fromkeys(CATEGORIES, "category"))
    save_native("xgboost.json", X, y)
    command = "shrink train.csv --target late --model xgboost.json --validation test.csv --max-flash 5kB --json"
    report = json.loads(run(f"{command} --out small.fewvote").stdout)
    assert report["after"]["flash"] == fv.load("small.fewvote").n_flash_ <= 5000
    said = pd.read_csv(io.StringIO(run("predict small.fewvote test.csv").stdout)).prediction
    accuracy = np.mean(said == pd.read_csv("test.csv").late)
    assert accuracy == pytest.approx(report["after"]["quality"]["accuracy"])
    assert accuracy > 0.9


def test_a_pipeline_needs_no_labels(table):
    X, y = trips()
    X.to_csv("rows.csv", index=False)
    trips(seed=1)[0].to_csv("new.csv", index=False)
    joblib.dump(encoded(LogisticRegression()).fit(X, y), "model.joblib")
    command = "shrink rows.csv --model model.joblib --trust-pickle --validation new.csv --max-nodes 200"
    report = " ".join(run(f"{command} --out small.fewvote").stdout.split())
    assert "agrees with the original on" in report
    assert "name it with --target" in report
    X.drop(columns="note").to_csv("fewer.csv", index=False)
    said = pd.read_csv(io.StringIO(run("predict small.fewvote fewer.csv").stdout)).prediction
    assert np.mean(said == y) > 0.9


def test_members_that_a_file_cannot_hold_give_way_to_a_student(table):
    X, y = table
    members = [("bayes", GaussianNB()), ("linear", LogisticRegression())]
    joblib.dump(VotingClassifier(members, voting="soft").fit(X[["gate"]], y), "model.joblib")
    command = "shrink train.csv --model model.joblib --trust-pickle --max-members 1 --out small.fewvote"
    run(command)
    assert fv.load("small.fewvote").n_flash_
    assert "cannot hold" in run(f"{command} --method first", 2).output


def test_a_front_end_that_must_stay_is_pickled(table):
    X, y = table
    front = make_column_transformer((TfidfVectorizer(), "note"))
    joblib.dump(make_pipeline(front, LogisticRegression()).fit(X, y), "model.joblib")
    command = "shrink train.csv --model model.joblib --trust-pickle --max-nodes 30"
    assert "end --out in .joblib" in " ".join(run(f"{command} --out small.fewvote", 2).output.split())
    run(f"{command} --out small.joblib")
    assert len(run("predict small.joblib test.csv --trust-pickle").stdout.splitlines()) == 601
