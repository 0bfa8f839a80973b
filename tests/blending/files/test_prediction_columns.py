"""Which columns and files are members: not the truth, what is made from it, or what a verdict cost."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fewvote as fv
from fewvote.blending.files import PredictionFormat, SavedMembers, read_predictions
from fewvote.blending.predict import read_members
from fewvote.questions import Question

N = 120
RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(2, size=N)
WORDS = np.array(["fail", "pass"])
PROBA = {name: (0.35 * Y + 0.65 * RANDOM.random(N)).round(4) for name in ("lgb", "xgb")}
CODES = {name: Y ^ (RANDOM.random(N) < 0.2) for name in "abc"}
MEAN_SAYS = (PROBA["lgb"] + PROBA["xgb"] > 1).astype(int)
BESIDE = {
    "cost_usd": lambda codes, rng: rng.random(N) / 50,
    "cost": lambda codes, rng: 0.2 + 0.6 * codes,
    "temperature": lambda codes, rng: np.full(N, 0.7),
    "spend": lambda codes, rng: (rng.random(N) + 2 * codes) / 100,
    "wait": lambda codes, rng: rng.random(N),
    "took": lambda codes, rng: rng.random(N) * 9,
    "length": lambda codes, rng: rng.integers(20, 900, N),
    "score": lambda codes, rng: 0.5 + rng.random(N) / 2,
    "probability": lambda codes, rng: 0.5 + rng.random(N) / 2,
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p").mkdir()
    write("truth.csv", label=WORDS[Y])
    return tmp_path / "p"


def write(path, **columns):
    frame = pd.DataFrame({"id": np.arange(N)} | columns)
    if ".json" in path:
        frame.to_json(path, orient="records", lines=".jsonl" in path)
    else:
        frame.to_csv(path, index=False)


def settled(paths, truth=None, meaning="", **options):
    """The reading, after the first answer with this meaning if there is a question."""
    format = PredictionFormat(**options)
    try:
        return read_predictions(paths, truth, format)
    except Question as question:
        answer = next(answer for answer in question.answers if meaning in answer.meaning)
    return read_predictions(paths, truth, format.adding(answer.options))


def unused(found):
    (note,) = [note for note in found.notes if note.startswith("Columns that were not used")]
    return set(note.split("'")[1::2])


def assert_votes(found):
    assert found.profile.source.hard
    assert found.profile.classes.tolist() == ["fail", "pass"]
    assert_array_equal(found.profile.votes, list(CODES.values()))


@pytest.mark.parametrize(("layout", "truth"), [("files", "truth.csv"), ("long", None), ("wide", None)])
@pytest.mark.parametrize("verdict", ["verdict", "label", "ruling"])
@pytest.mark.parametrize("beside", BESIDE)
def test_a_verdict_beside_numbers_is_the_vote(beside, verdict, layout, truth):
    rng = np.random.default_rng(1)
    tables = {name: {verdict: WORDS[codes], beside: BESIDE[beside](codes, rng)} for name, codes in CODES.items()}
    left_out = {beside}
    if layout == "files":
        for name, table in tables.items():
            write(f"p/{name}.csv", **table)
    elif layout == "long":
        frames = [pd.DataFrame({"item": np.arange(N), "judge": name} | table) for name, table in tables.items()]
        pd.concat(frames).to_csv("p/votes.csv", index=False)
    else:
        write("p/votes.csv", **{f"{name}_{key}": cells for name in tables for key, cells in tables[name].items()})
        left_out = {f"{name}_{beside}" for name in tables}
    if beside in ("cost", "spend"):  # these follow the verdict, so they might be its probability
        found = settled("p", truth, f"members are 'a_{verdict}', 'b_" if layout == "wide" else f"is {verdict!r}")
    else:
        found = read_predictions("p", truth)
    assert_votes(found)
    assert unused(found) == left_out
    assert (found.y is None) == (truth is None)


@pytest.mark.parametrize("beside", ["cost_usd", "spend"])
def test_a_faulty_cell_in_a_column_that_is_left_out_stops_nothing(beside):
    for name, codes in CODES.items():
        write(f"p/{name}.csv", verdict=WORDS[codes], **{beside: ["#DIV/0!", *RANDOM.random(N - 1) / 50]})
    assert_votes(read_predictions("p"))


def test_a_saved_blend_of_one_judge_reads_its_verdict_again():
    for name, codes in CODES.items():
        write(f"p/{name}.csv", ruling=WORDS[codes], wait=RANDOM.random(N))
    found = read_predictions("p", "truth.csv")
    blend = fv.blend(found.profile, found.y, max_members=1)
    labels = blend.predict(read_members(blend, ["p"], PredictionFormat()).profile)
    assert_array_equal(labels, WORDS[CODES[blend.names_[0]]])


@pytest.mark.parametrize(
    "columns",
    [
        lambda p: {"verdict": WORDS[(p > 0.5) * 1], "mine": p},
        lambda p: {"verdict": WORDS[(p > 0.7) * 1], "score": p},
        lambda p: {"verdict": WORDS[(p > 0.5) * 1], "p_pass": p, "spend": p / 9},
        lambda p: {"verdict": WORDS[(p > 0.5) * 1], "fail": 1 - p, "pass": p, "spend": p / 90},
        lambda p: {"fail": 1 - p, "pass": p, "cost_usd": p / 900},
        lambda p: {"prob": p, "latency_ms": p * 900},
        lambda p: {"label": WORDS[Y], "mine": p},
        lambda p: {"Churn": WORDS[Y], "mine": p},
    ],
)
def test_probabilities_beside_labels_are_still_read(columns):
    for name, p in PROBA.items():
        write(f"p/{name}.csv", **columns(p))
    assert_allclose(
        settled("p", "truth.csv", "is 'score'" if "score" in columns(p) else "is 'p_pass'").profile.proba[:, :, 1],
        list(PROBA.values()),
    )


@pytest.mark.parametrize("truth", [{}, {"target": Y}], ids=["no truth", "truth"])
@pytest.mark.parametrize(
    "others",
    [
        {"Churn": Y},
        {"Churn": WORDS[Y], "stayed": 1 - Y},
        {"pred": CODES["a"], "correct": CODES["a"] == Y},
        {"final": MEAN_SAYS, "ok": (MEAN_SAYS == Y) * 1},
        {"lgb_says": (PROBA["lgb"] > 0.3) * 1},
        {f"note{j}": RANDOM.choice(["x", "y", "z"], N) for j in range(9)},
    ],
    ids=lambda others: next(iter(others)),
)
def test_labels_among_probabilities_are_named_and_left_out(others, truth):
    write("p/oof.csv", **truth, **PROBA, **others)
    found = settled("p", meaning="the members are 'lgb', 'xgb'")
    assert found.profile.names == ["lgb", "xgb"]
    assert unused(found) == set(others)


def test_logits_beside_their_prediction_are_not_taken_for_costs():
    write("p/oof.csv", target=Y, **{name: 6 * p - 3 for name, p in PROBA.items()}, pred=MEAN_SAYS)
    with pytest.raises(fv.InputError, match="--values"):
        read_predictions("p")


def test_a_member_that_gives_labels_stays_once_the_truth_is_known():
    write("p/oof.csv", Churn=Y, **PROBA, svm=CODES["a"])
    assert settled("p", meaning="'lgb', 'xgb', 'svm'", target="Churn").profile.names == ["lgb", "xgb", "svm"]


def test_columns_that_describe_the_rows_are_no_judges():
    write("p/oof.csv", **PROBA, male=RANDOM.integers(2, size=N), new=RANDOM.integers(2, size=N))
    assert read_predictions("p").profile.names == ["lgb", "xgb"]


@pytest.mark.parametrize("name", ["y_true.npy", "y_val.npy", "labels.npy", "ground_truth.npy"])
@pytest.mark.parametrize("is_given", [False, True])
def test_a_truth_array_in_the_folder_is_no_member(name, is_given):
    for member, p in PROBA.items():
        np.save(f"p/{member}.npy", p)
    np.save(f"p/{name}", Y)
    np.save("y.npy", Y)
    found = read_predictions("p", "y.npy" if is_given else None)
    assert found.profile.names == ["lgb", "xgb"]
    assert name in found.notes[1]


@pytest.mark.parametrize(
    "suffixes", [["jsonl"] * 3, ["json", "jsonl.gz", "json.gz"], ["csv"] * 3, ["csv", "jsonl", "json"]], ids="-".join
)
def test_json_in_a_folder_is_read_if_it_holds_predictions(folder, suffixes):
    for (name, codes), suffix in zip(CODES.items(), suffixes, strict=True):
        write(f"p/{name}.{suffix}", verdict=WORDS[codes], **({"tags": [["x"]] * N} if "json" in suffix else {}))
    write("p/truth.csv", label=WORDS[Y])
    (folder / "config.json").write_text(json.dumps({"id": 7, "model": "a", "grid": [1, 2]}, indent=2))
    (folder / "history.jsonl").write_text('{"epoch": 1, "loss": 0.5}\n{"epoch": 2, "loss": 0.4}\n')
    found = settled("p", "p/truth.csv", "the members are 'p/a")
    assert found.profile.names == ["a", "b", "c"]
    assert_votes(found)


def test_a_members_damaged_json_lines_are_reported(folder):
    write("p/a.jsonl", verdict=WORDS[Y])
    (folder / "b.jsonl").write_text('{"id": 0, "verd')
    with pytest.raises(fv.InputError, match=r"Cannot read the JSON in .*b\.jsonl"):
        read_predictions("p")


@pytest.mark.parametrize("truth", [None, "truth.csv"])
@pytest.mark.parametrize(
    ("classes", "slip"), [(["café", "thé"], "cafe\u0301"), (["café", "thé"], "CAFE\u0301"), (["A", "B"], "a")]
)
def test_one_vote_in_another_case_or_unicode_form_is_that_vote(classes, slip, truth):
    votes = {name: np.array(classes, dtype=object)[codes] for name, codes in CODES.items()}
    votes["a"][CODES["a"].argmin()] = slip
    write("p/votes.csv", **votes)
    write("truth.csv", label=np.array(classes)[Y])
    profile = read_predictions("p", truth).profile
    assert profile.classes.tolist() == classes
    assert_array_equal(profile.votes, list(CODES.values()))
    assert profile.mask is None or profile.mask.all()


def test_letters_that_are_both_common_are_two_classes():
    write("p/votes.csv", **{name: np.array(["A", "a"])[codes] for name, codes in CODES.items()})
    assert read_predictions("p").profile.classes.tolist() == ["A", "a"]


@pytest.mark.parametrize("labels", [WORDS, np.arange(2)])
def test_a_panel_of_judges_stays_beside_a_probability_with_no_truth(labels):
    write("wide.csv", **{name: labels[codes] for name, codes in CODES.items()}, lgb=PROBA["lgb"])
    profile = settled("wide.csv", meaning="are 'a', 'b', 'c', 'lgb'").profile
    assert list(profile.names) == [*CODES, "lgb"]
    assert_array_equal(profile.votes[:3], list(CODES.values()))


@pytest.mark.parametrize("truth", [None, "truth.csv"])
def test_each_judges_column_of_marks_is_left_out(truth):
    marks = {f"{name}_correct": codes == Y for name, codes in CODES.items()}
    write("wide.csv", **{name: WORDS[codes] for name, codes in CODES.items()}, **marks)
    found = read_predictions("wide.csv", truth)
    assert_votes(found)
    assert unused(found) == set(marks)


@pytest.mark.parametrize(
    "error",
    [
        lambda p: abs(Y - p),
        lambda p: (Y - p) ** 2,
        lambda p: np.where(Y, p, 1 - p),
    ],
)
def test_a_members_error_on_each_row_is_no_member(error):
    report = fv.blend({"extra": error(PROBA["xgb"]).round(3), **PROBA, "twin": PROBA["lgb"]}, Y).report_
    assert [member.name for member in report.members if member.leaks] == ["extra"]


def save_probabilities():
    for member, p in PROBA.items():
        np.save(f"p/{member}.npy", p)


@pytest.mark.parametrize(
    "names", [["answers.npy"], ["answers.csv"], ["answers.npy", "svm.npy"], ["a.npy", "b.npy", "c.npy"]], ids="-".join
)
def test_with_no_truth_a_file_of_labels_among_probabilities_is_a_question(names):
    save_probabilities()
    for name in names:
        labels = CODES["a"] if name == "svm.npy" else Y
        write(f"p/{name}", answer=labels) if name.endswith(".csv") else np.save(f"p/{name}", labels)
    with pytest.raises(Question, match="is the truth, pass truth="):
        read_predictions("p")
    assert settled("p", meaning="the members are").profile.names == ["lgb", "xgb"]


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["svm"], {"truth": "y.npy"}),
        (["svm"], {"format": PredictionFormat(layout="files")}),
        (["svm"], {"saved": SavedMembers(["lgb", "svm", "xgb"], np.arange(2))}),
    ],
    ids=["truth", "layout", "saved blend"],
)
def test_files_of_labels_that_are_members_stay(names, options):
    save_probabilities()
    np.save("y.npy", Y)
    for name, codes in zip(names, CODES.values(), strict=False):
        np.save(f"p/{name}.npy", codes)
    assert read_predictions("p", **options).profile.names == sorted([*names, *PROBA])


def write_log(record):
    """A line for each vote of each judge."""
    records = [record(i, name, WORDS[codes[i]].item()) for i in range(N) for name, codes in CODES.items()]
    Path("log.jsonl").write_text("\n".join(map(json.dumps, records)))


def assert_has_the_judges(found):
    assert found.profile.names == list(CODES)
    assert_array_equal(found.profile.proba.argmax(axis=2), list(CODES.values()))


@pytest.mark.parametrize("truth", ["truth.csv", None])
@pytest.mark.parametrize(
    ("item", "key"),
    [(lambda i: {"task_id": i}, None), (lambda i: {"vars": {"id": i}}, None), (lambda i: {"a": {"q": i}}, ["a.q"])],
)
def test_the_id_of_a_vote_is_not_that_of_its_item(item, key, truth):
    # Whole numbers, which would join the truth's ids without complaint.
    write_log(lambda i, name, vote: {"id": 3 * i + "abc".index(name), **item(i), "judge": name, "verdict": vote})
    found = read_predictions("log.jsonl", truth, PredictionFormat(key=key))
    assert_has_the_judges(found)
    assert truth is None or found.y.tolist() == WORDS[Y].tolist()


def test_the_model_whose_answer_is_judged_is_no_voter():
    write("all.csv", question_id=np.arange(N) // 2, model=["small", "large"] * (N // 2), **PROBA)
    assert settled("all.csv", meaning="each is a member").profile.names == list(PROBA)


def test_votes_that_share_no_item_are_refused():
    write_log(lambda i, name, vote: {"id": f"{i}{name}", "about": i, "judge": name, "verdict": vote})
    with pytest.raises(fv.InputError, match=r"nothing to combine.*--key.*'about'"):
        read_predictions("log.jsonl", None, PredictionFormat(voter="judge", key=["id"]))
    assert_has_the_judges(read_predictions("log.jsonl"))


def test_a_voter_inside_a_list_is_found():
    write_log(lambda i, name, vote: {"question_id": i, "winner": vote, "judge": [name, "v2"], "turn": 1})
    assert_has_the_judges(read_predictions("log.jsonl", "truth.csv"))


def test_an_id_with_gaps_is_no_part_of_a_key_that_does_without_it():
    for name, codes in CODES.items():
        frame = pd.DataFrame({"pair_id": range(N), "original_id": [None, *range(1, N)], "verdict": WORDS[codes]})
        frame.to_csv(f"p/{name}.csv", index=False)
    assert_has_the_judges(read_predictions("p"))


@pytest.mark.parametrize("heading", ["output.scores.{}", "output.{}.score"])
def test_nested_scores_name_their_classes_with_no_truth(heading):
    for name, p in PROBA.items():
        write(f"p/{name}.csv", **{heading.format("fail"): 1 - p, heading.format("pass"): p})
    assert read_predictions("p").profile.classes.tolist() == ["fail", "pass"]


def test_the_ensemble_of_an_automl_run_is_a_question(folder):
    files = {name: f"p/{name}/predictions_validation.csv" for name in PROBA}
    files["Ensemble"] = "p/Ensemble/predictions_ensemble.csv"
    for name, path in files.items():
        (folder / name).mkdir()
        write(path, prediction=PROBA.get(name, PROBA["lgb"] / 2 + PROBA["xgb"] / 2))
    (folder / "Ensemble/ensemble.json").write_text('{"name": "Ensemble"}')
    assert settled("p", "truth.csv").profile.n_members == 2
    assert settled("p", "truth.csv", "it is a member too").profile.n_members == 3
