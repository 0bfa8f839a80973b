"""The scores that the jobs report hold on fresh rows."""

import json

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import fewvote as fv
from tests.helpers import scenarios
from tests.helpers.commands import offered, reading, run

SHRINK = "shrink data.csv --target y --trees 16 --method first --max-members 16 --jobs 1 --out small.fewvote"
STUDY = "study data.csv --target y --rule mean --scoring accuracy --repeats 1 --jobs 1"
QUICK = {"rules": "mean", "scoring": "accuracy", "n_repeats": 1, "max_combinations": 1, "n_jobs": 1}
SAID = {
    "tripled": "keeping together copies of a row (300 groups)",
    "oversampled": "keeping together copies of a row",
    "patients": "keeping together rows with the same 'patient_id' (160 groups)",
    "drifting": " 'date'",
    "coarse": "at random",
    "stores": "at random",
    "postcodes": "at random",
}


pytestmark = pytest.mark.usefixtures("empty_folder")


def write(name, seed=1):
    table, fresh = getattr(scenarios, name)(np.random.default_rng(seed))
    table.to_csv("data.csv", index=False)
    return table, fresh


def run_for_json(command, exit_code=0):
    result = run(f"{command} --json", exit_code)
    return result.stderr if exit_code else json.loads(result.stdout) | {"stderr": result.stderr}


def as_numbers(table):
    X = table.drop(columns="y")
    return (X.assign(date=(X["date"] - pd.Timestamp(0)).dt.days) if "date" in X else X).to_numpy(float)


def fresh_forest_score(table, fresh):
    def features(rows):
        if "postcode" in rows:
            rows = rows.assign(postcode=rows["postcode"].map({word: int(word[1:]) for word in table["postcode"]}))
        return as_numbers(rows.drop(columns="patient_id", errors="ignore"))

    return (
        RandomForestClassifier(50, random_state=0).fit(features(table), table["y"]).score(features(fresh), fresh["y"])
    )


ANSWERS = {"stores": {"groups": "none"}}  # new rows come from the old stores


def answer(name):
    return "".join(f" --{option} {value}" for option, value in ANSWERS.get(name, {}).items())


@pytest.mark.filterwarnings("ignore:Column 'postcode' has new categories")
@pytest.mark.parametrize("name", SAID)
def test_the_score_of_the_shrink_command_holds(name):
    n_covered = 0
    for seed in range(5):  # a 95% interval misses now and then
        _, fresh = write(name, seed)
        report = run_for_json(SHRINK + answer(name))
        labels = fv.load("small.fewvote").predict(fresh.drop(columns=["y", "patient_id"], errors="ignore"))
        low, high = report["after"]["quality"]["accuracy_interval"]
        n_covered += low < np.mean(labels == fresh["y"]) < high
    assert n_covered >= 4
    assert any(note.startswith("Held out") and SAID[name] in note for note in report["notes"])
    assert "new categories" not in report["stderr"]


@pytest.mark.parametrize(
    ("name", "through"),
    [
        (name, through)
        for name in SAID
        for through in ("command", "frame", "array")
        if (name, through) != ("postcodes", "array")
    ],
)
def test_the_score_of_a_study_holds(name, through):
    table, fresh = write(name)
    if through == "command":
        report = run_for_json(STUDY + answer(name))
    else:
        X = table.drop(columns="y") if through == "frame" else as_numbers(table)
        said = {"time": "4"} if (name, through) == ("drifting", "array") else ANSWERS.get(name, {})
        report = fv.study(None, X, table["y"], **QUICK, **said).report_.to_dict()
    forest = report["members"][-1]
    margin = 2.78 * np.sqrt(forest["variance"]["accuracy"] * (1 / 5 + 1 / 4))
    assert forest["mean"]["accuracy"] == pytest.approx(
        fresh_forest_score(table, fresh), abs=np.clip(margin, 0.03, 0.12)
    )
    assert through == "array" or any("olds" in note and SAID[name] in note for note in report["notes"])


def test_the_forest_is_trained_without_copies_unless_they_weigh_a_class():
    table, _ = write("tripled")
    tripled = run_for_json(SHRINK)
    assert "The forest was trained without 450 copies of other rows." in tripled["notes"]
    table.drop_duplicates().to_csv("data.csv", index=False)
    assert tripled["before"]["nodes"] == pytest.approx(run_for_json(SHRINK)["before"]["nodes"], rel=0.1)
    write("oversampled")
    assert "trained without" not in str(run_for_json(SHRINK)["notes"])


def test_the_saved_categories_are_those_of_the_training_rows():
    table, _ = write("postcodes")
    run_for_json(SHRINK)
    with pytest.warns(UserWarning, match="new categories"):
        fv.load("small.fewvote").predict(table.drop(columns="y"))


@pytest.mark.parametrize("times", [1, 3])
@pytest.mark.parametrize("as_array", [False, True])
def test_a_row_counter_in_a_sorted_table_does_not_help_the_default_members(times, as_array):
    X = pd.DataFrame({"line": range(200), "a": np.random.default_rng(0).normal(size=200)})
    X = pd.concat([X] * times)
    arguments = None, X.to_numpy() if as_array else X, X["line"] < 100
    with pytest.raises(fv.InputError, match="looks like a row counter") as question:
        fv.study(*arguments, **QUICK)
    report = fv.study(*arguments, **QUICK, **question.value.answers[0].options).report_
    assert report.verdict.best_member < 0.65


@pytest.fixture
def wards(empty_folder):
    """Nothing tells that the rows of a ward belong together, or that `step` is a time."""
    random = np.random.default_rng(0)
    ward = random.integers(15, size=300)
    table = pd.DataFrame({"ward": ward, "a": ward + random.normal(0, 0.1, 300), "step": random.random(300)})
    table = table.assign(y=ward % 2, gappy=np.where(ward, ward, np.nan), word=np.where(ward, "x", "z"), one=1)
    table.to_csv("data.csv", index=False)
    return table


def test_the_options_of_the_commands(wards):
    ignore = "--ignore gappy --ignore WORD --ignore one"
    shrunk = run_for_json(f"{SHRINK} --groups ward {ignore}")
    assert shrunk["after"]["quality"]["accuracy"] < 0.6
    assert len(fv.load("small.fewvote").predict(wards[["a", "step"]])) == 300
    assert run_for_json(f"{STUDY} --groups ward {ignore} --folds 3")["members"][-1]["mean"]["accuracy"] < 0.6
    assert "Held out 75 of the latest rows by 'step', out of 300." in run_for_json(f"{SHRINK} --time step")["notes"]
    assert "in the order of 'step'" in str(run_for_json(f"{STUDY} --time step --folds 2")["notes"])


def test_an_ignored_id_still_makes_the_groups():
    write("patients")
    assert SAID["patients"] in str(run_for_json(f"{SHRINK} --ignore patient_id")["notes"])


def test_an_ignored_column_need_not_be_readable(wards):
    wards.assign(when=["01/02/2020", "03/04/2020"] * 150, size=[*range(299), "1,2,3"]).to_csv("data.csv", index=False)
    assert "'when', 'size'" in str(run_for_json(f"{SHRINK} --ignore when --ignore size")["notes"])


@pytest.mark.parametrize("command", [SHRINK, STUDY])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--groups wart", "Nearest names: 'ward'"),
        ("--time stop", "no column 'stop'"),
        ("--ignore nothing", "no column 'nothing'"),
        ("--groups y", "column of labels"),
        ("--time y", "column of labels"),
        ("--ignore y", "column of labels"),
        ("--groups one", "two groups"),
        ("--groups gappy", "is empty in"),
        ("--time gappy", "is empty in"),
        ("--time word", "numbers, or dates"),
        ("--time one", "same time"),
    ],
)
@pytest.mark.usefixtures("wards")
def test_bad_use_of_the_options(command, options, cause):
    assert cause in run_for_json(f"{command} {options}", 2)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{STUDY} --groups word", "5 folds need as many groups, but there are 2"),
        (f"{STUDY} --groups ward --folds 15 --rule naive_bayes", "two groups a fold"),
        (f"{SHRINK} --groups word", "needs 4 groups, but there are 2"),
        (f"{SHRINK} --time step --validation data.csv", "not split"),
        (f"{SHRINK} --groups ward --validation data.csv", "15 values of 'ward' are in both"),
        ("shrink data.csv --target y --model data.csv --groups ward", "rows of --validation"),
        ("study --example iris --ignore a", "cannot go with --example"),
    ],
)
@pytest.mark.usefixtures("wards")
def test_splits_that_cannot_be_made(command, cause):
    assert cause in run_for_json(command, 2)


def test_the_groups_of_a_validation_file_widen_the_interval():
    table, fresh = write("patients")
    fresh = fresh[fresh["patient_id"] < 5040].rename(columns={"patient_id": "who"})
    fresh.assign(alone=-1 - np.arange(len(fresh))).to_csv("new.csv", index=False)
    table.rename(columns={"patient_id": "who"}).assign(alone=np.arange(len(table))).to_csv("data.csv", index=False)
    forest = RandomForestClassifier(8, random_state=0).fit(table[list("abcd")].to_numpy(), table["y"])
    joblib.dump(forest, "own.joblib")
    command = "shrink data.csv --target y --model own.joblib --trust-pickle --method first --max-members 8"
    command += " --validation new.csv --validation-rows held_out"
    quality = run_for_json(f"{command} --groups who --ignore alone")["after"]["quality"]
    independent = 2 * 1.96 * np.sqrt(quality["accuracy"] * (1 - quality["accuracy"]) / len(fresh))
    assert np.ptp(quality["accuracy_interval"]) > 1.5 * independent


MEMORISERS = {"near": KNeighborsClassifier(1), "linear": LogisticRegression()}


def test_a_study_takes_groups_and_times_as_values_or_names(wards):
    X = wards[["ward", "a", "step"]]
    for role, name in {"groups": "ward", "time": "step"}.items():
        by_name, by_values = (fv.study(MEMORISERS, X, wards["y"], **QUICK, **{role: how}) for how in (name, X[name]))
        assert by_name.report_.members == by_values.report_.members
        assert (by_name.report_.members[0].mean["accuracy"] < 0.5) == (role == "groups")
        with pytest.raises(ValueError, match="each of the 300 rows"):
            fv.study(MEMORISERS, X, wards["y"], **{role: [1, 2]})
        with pytest.raises(ValueError, match="no column 'wart'"):
            fv.study(MEMORISERS, X, wards["y"], **{role: "wart"})
    assert X["step"][by_name.rows_].min() > X["step"].drop(by_name.rows_).max()
    assert by_name.profiles_[0].n_samples == len(by_name.rows_)


@pytest.mark.parametrize("name", ["tripled", "patients"])
def test_a_fusion_learns_its_rule_from_new_rows(name):
    table, fresh = write(name)
    X = table[list("abcd")]
    fusion = fv.FusionClassifier(list(MEMORISERS.items()), rule="stacking")
    fusion.fit(X, table["y"], groups=table.get("patient_id"))
    assert (
        np.mean(fusion.predict(fresh[X.columns]) == LogisticRegression().fit(X, table["y"]).predict(fresh[X.columns]))
        > 0.9
    )


def test_a_fusion_gives_the_groups_to_its_splitter_and_checks_them(wards):
    def fit(cv, groups=wards["ward"]):
        return fv.FusionClassifier([GaussianNB()] * 2, "naive_bayes", cv).fit(wards[["a"]], wards["y"], groups=groups)

    assert fit(GroupKFold(3)).classes_.tolist() == [0, 1]
    with pytest.raises(ValueError, match="split a group"):
        fit(KFold(3))
    with pytest.raises(ValueError, match="too few rows or groups"):
        fit(3, wards["one"])
    with pytest.raises(ValueError, match="no gaps"):
        fit(3, wards["gappy"])


def test_a_pruner_holds_out_whole_groups_of_copies():
    table, _ = write("tripled")

    class Scored(fv.PruningClassifier):
        def prune_(self, proba, target, data=None):
            self.accuracy_ = np.mean(proba.mean(axis=0).argmax(axis=1) == target)
            return [0], [1.0]

    assert Scored(ExtraTreesClassifier(5), random_state=0).fit(as_numbers(table), table["y"]).accuracy_ < 0.75


def test_copies_neither_bias_a_comparison_nor_narrow_its_noise():
    random = np.random.default_rng(0)
    X = random.normal(size=(560, 4))
    y = random.integers(2, size=560)
    forest = RandomForestClassifier(100, max_depth=4, random_state=0).fit(X[:500], y[:500])
    rows = np.arange(500, 560).repeat(9)
    report = fv.compare_pruners(forest, X[rows], y[rows], methods=["reduced_error"], sizes=[15], rows="held_out")
    assert report.scores["reduced_error"][0] < 0.7
    assert report.noise > 0.15


def test_copies_with_timestamps_of_their_own_stay_together():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(200, 4))).assign(label=random.integers(2, size=200))
    table = pd.concat([rows] * 3).add_prefix("c")
    table["loaded"] = pd.to_datetime(1.7e9 + random.integers(10**7, size=600), unit="s")
    table.to_csv("stamped.csv", index=False)
    report = run_for_json("shrink stamped.csv --target clabel --trees 8 --max-nodes 100")
    assert report["before"]["quality"]["accuracy"] < 0.65
    assert "copies of a row (200 groups)" in " ".join(report["notes"])


@pytest.fixture
def years():
    table = pd.DataFrame({"year": range(1900, 2020), "rain": np.random.default_rng(0).normal(size=120)})
    table["label"] = table.year // 20 % 2
    table.sample(frac=1, random_state=0).to_csv("years.csv", index=False)
    return table.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("option", "is_kept"), [("--ignore year", False), ("--keep year", True), ("--time year", True)]
)
def test_a_measurement_that_looks_like_a_counter_can_be_kept(years, option, is_kept):
    run_for_json(f"shrink years.csv --target label --trees 8 --max-nodes 50 --out small.fewvote {option}")
    assert ("year" in fv.load("small.fewvote").input_columns.names) == is_kept


@pytest.mark.parametrize("models", [None, [KNeighborsClassifier(3), GaussianNB()]])
def test_a_study_can_keep_what_looks_like_a_counter(years, models):
    result = fv.study(models, years[["year", "rain"]], years.label, keep=["year"], rules="mean", n_repeats=1)
    assert result.report_.verdict.best_member > 0.8


def test_a_column_is_not_both_kept_and_ignored(years):
    assert "cannot also" in run_for_json("study years.csv --target label --keep year --ignore year", 2)


def test_a_study_says_that_the_classifiers_come_first(years):
    with pytest.raises(ValueError, match="classifiers come first"):
        fv.study(years[["rain"]], years.label, [GaussianNB()])


def test_an_id_with_many_rows_each_is_a_question():
    write("stores")
    assert [command[-2:] for command in offered(SHRINK)] == [["--groups", "store_id"], ["--groups", "none"]]


@pytest.mark.parametrize("name", ["patients", "drifting", "tripled"])
def test_the_printed_options_repeat_the_split(name):
    write(name)
    first = run(f"{STUDY} --json")
    again = run([*STUDY.split(), "--json", *reading(first)])
    assert json.loads(again.stdout)["members"] == json.loads(first.stdout)["members"]
    assert reading(again) == reading(first)


@pytest.fixture
def cars(rng, empty_folder):
    year = np.arange(1995, 2025).repeat(12)
    table = pd.DataFrame({"built": year, "km": rng.integers(10, 200, len(year))})
    table.assign(y=(1000 * 1.11 ** (year - 1995) * rng.normal(1, 0.02, len(year))).round(1)).to_csv(
        "cars.csv", index=False
    )


@pytest.mark.usefixtures("cars")
@pytest.mark.parametrize("size", ["", "--max-flash 2kB"])
def test_rows_sorted_by_a_feature_are_a_question_and_the_saved_model_knows_the_latest(size):
    commands = offered(f"shrink cars.csv --target y --trees 16 --out small.fewvote --json {size}")
    assert [command[-2:] for command in commands] == [["--time", "built"], ["--time", "none"]]
    for command in commands:
        report = json.loads(run(command).stdout)
        small = fv.load("small.fewvote")
        assert small.predict({"built": 2024, "km": 50}) > 1000 * 1.11**26  # the earlier rows end at 1.11**22
        assert report["after"]["bytes"] == small.n_bytes_
        assert ("before that last fit" in str(report["notes"])) == ("built" in command)


def test_time_none_turns_the_split_by_dates_off():
    write("drifting")
    assert "rows at random" in str(run_for_json(f"{SHRINK} --time none")["notes"])
