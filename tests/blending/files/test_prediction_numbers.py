"""Files of predicted numbers, in every layout."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewvote as fv
from fewvote.blending.files import PredictionFormat, SavedMembers, read_predictions
from fewvote.blending.files.row_settings import text_column
from tests.helpers.prediction_files import write

pytestmark = pytest.mark.usefixtures("empty_folder")

N = 90
IDS = np.arange(N) + 500
RNG = np.random.default_rng(0)
SIGNAL = RNG.normal(size=N)
NOISE = RNG.normal(size=(4, N))
TRUTHS = {
    "fractions": 20 + 5 * SIGNAL,
    "prices": np.round(2e5 + 3e4 * SIGNAL),
    "grades": np.clip(np.round(2 + SIGNAL), 0, 4),
    "shares": 0.5 + 0.1 * SIGNAL,
}
Y = TRUTHS["fractions"]


def members(y):
    return {name: y + 0.3 * y.std() * noise for name, noise in zip("abc", NOISE, strict=False)}


P = members(Y)


def table(**columns):
    return pd.DataFrame(columns)


def each(make, suffix="csv", p=P):
    return {f"p/{name}.{suffix}": make(values) for name, values in p.items()}


def save(files):
    write({path: contents for path, contents in files.items() if not callable(contents)})
    for path, contents in files.items():
        if callable(contents):
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            contents(path)


def read(files, truth=None, **options):
    save(files)
    truth = truth or next((path for path in files if path.startswith("truth")), None)
    return read_predictions("p", truth, PredictionFormat(**options))


def numbers_of(found):
    assert found.profile.holds_numbers
    return found.profile.as_block().proba[:, :, 0]


def assert_read(found, p=P, y=Y):
    assert list(found.profile.names) == list(p)
    np.testing.assert_allclose(numbers_of(found), list(p.values()), rtol=1e-9)
    np.testing.assert_allclose(found.y, y, rtol=1e-9)
    assert found.y.dtype == np.float64


def long(p, **columns):
    return pd.concat([table(item=IDS, rater=name, score=values, **columns) for name, values in p.items()])


def layouts(y, p):
    truth = {"truth.csv": table(id=IDS, size=NOISE[3], target=y)[::-1]}
    features = {"age": 1e7 + 1e6 * NOISE[3], "town": np.where(NOISE[3] > 0, "Ely", "Rye")}
    return {
        "files": each(lambda v: table(id=IDS, pred=v), p=p) | truth,
        "headed like the truth": each(lambda v: table(id=IDS, price=v), p=p)
        | {"truth.csv": table(id=IDS, y=NOISE[3], price=y)},
        "own truth": each(lambda v: table(target=y, prediction=v), p=p),
        "mljar": {f"p/{name}/predictions_validation.csv": table(target=y, prediction=v) for name, v in p.items()},
        "arrays": each(lambda v: v, "npy", p) | {"truth.npy": y},
        "column arrays": each(lambda v: v[:, None], "npy", p) | {"truth.npy": y[:, None]},
        "wide": {"p/all.csv": table(id=IDS, fold=IDS % 5, **p)} | truth,
        "wide with no ids": {"p/all.csv": table(**p, y_true=y)},
        "wide with features": {"p/all.csv": table(id=IDS, **features, y=y, **p)},
        "long": {"p/all.csv": long(p)} | truth,
        "decimal commas": each(
            lambda v: lambda path: table(id=IDS, y=y, pred=v).to_csv(path, sep=";", decimal=",", index=False), p=p
        ),
        "json": each(
            lambda v: (
                lambda path: table(id=IDS, pred=v).to_json(path, orient="records", lines=True, double_precision=15)
            ),
            "jsonl",
            p,
        )
        | truth,
    }


@pytest.mark.parametrize("kind", TRUTHS)
@pytest.mark.parametrize("layout", layouts(Y, P))
def test_every_layout_gives_the_numbers(layout, kind):
    y = TRUTHS[kind]
    found = read(layouts(y, members(y))[layout])
    assert_read(found, members(y), y)
    assert found.notes[0].startswith("Read the numbers of 3 members")
    assert found.options["task"] == "regression"


@pytest.mark.parametrize("layout", layouts(Y, P))
def test_rounded_predictions_of_many_whole_numbers_are_not_ids_or_votes(layout):
    y = TRUTHS["prices"]
    p = {name: values.round() for name, values in members(y).items()}
    assert_read(read(layouts(y, p)[layout]), p, y)


@pytest.mark.parametrize("layout", ["files", "wide", "long", "arrays"])
def test_votes_for_a_few_whole_numbers_are_classes_unless_the_task_says_otherwise(layout):
    y = TRUTHS["grades"]
    p = {name: values.round().clip(0, 4) for name, values in members(y).items()}
    files = layouts(y, p)[layout]
    found = read(files)
    assert found.profile.source.hard
    assert_read(read(files, task="regression"), p, y)


def test_one_continuous_member_makes_grades_numbers():
    y = TRUTHS["grades"]
    p = members(y) | {"a": y[::-1]}
    assert_read(read(layouts(y, p)["files"]), p, y)


CODES = np.arange(30) * 7 + 100


def test_classes_with_scattered_numbers_stay_classes():
    y = np.resize(CODES, N)
    truth = {"truth.csv": table(id=IDS, target=y)}
    found = read({f"p/{k}.csv": table(id=IDS, pred=np.roll(y, k)) for k in range(3)} | truth)
    assert found.profile.source.hard
    proba = pd.DataFrame(RNG.dirichlet(np.ones(30), N), columns=CODES.astype(str)).assign(id=IDS)
    found = read({f"p/{k}.csv": proba for k in range(3)} | truth)
    assert found.profile.classes.tolist() == CODES.tolist()


@pytest.mark.parametrize("other", ["false"])
def test_a_probability_that_is_headed_like_the_truth_is_no_truth(other):
    share = TRUTHS["shares"]
    found = read({"p/a.csv": table(id=IDS, true=share, **{other: 1 - share if other == "false" else Y})})
    assert found.y is None
    assert not found.profile.holds_numbers


def test_with_no_truth_fractions_that_are_no_probabilities_are_numbers():
    strays = {"p/y_val.npy": Y, "p/folds.npy": IDS % 5, "p/train.csv": table(id=IDS, target=Y)}
    with pytest.raises(fv.InputError, match=r"train.csv is unlike"):
        read(each(lambda v: table(id=IDS, pred=v)) | strays)
    found = read({}, ignore=["train"])
    assert found.y is None
    np.testing.assert_allclose(numbers_of(found), list(P.values()))


@pytest.mark.parametrize(
    "others",
    [
        {"outer_fold": IDS % 5 + 18},
        {"area": 100 + 20 * NOISE[3], "is_new": IDS % 2, "is_old": 1 - IDS % 2},
        {"rooms": 20 + NOISE[3]},  # the truth's file has it too
    ],
)
def test_features_are_no_members(others):
    found = read({"p/all.csv": table(id=IDS, **P, **others), "truth.csv": table(id=IDS, rooms=NOISE[3], target=Y)})
    assert_read(found)
    assert all(name in found.notes[-1] for name in others)


def test_a_column_that_predicts_nothing_is_no_member_whatever_the_names():
    p = {"pred_a": P["a"], "b_oof": P["b"], "c": P["c"]}
    assert_read(read({"p/all.csv": table(id=IDS, rating=20 + 5 * NOISE[3], y=Y, **p)}), p)


def test_a_members_file_may_have_features_and_a_spread():
    assert_read(read(each(lambda v: table(id=IDS, rating=20 + NOISE[3], y=Y, pred=v, pred_std=v / 2))))


@pytest.mark.parametrize(
    "files",
    [
        lambda y, p: {"p/all.csv": table(id=IDS, sex=IDS % 2, y=y, **p)},
        lambda y, p: each(lambda v: table(id=IDS, y=y, pred=v, pred_std=NOISE[3]), p=p),
    ],
)
def test_grades_may_have_other_numbers_beside_them(files):
    y = TRUTHS["grades"]
    found = read(files(y, members(y)))
    np.testing.assert_allclose(numbers_of(found), list(members(y).values()))


@pytest.mark.parametrize("names", [["score_0", "score_1", "score_2"]])
def test_logits_are_not_taken_for_numbers(names):
    with pytest.raises(fv.InputError, match="--values"):
        read({"p/a.csv": table(id=IDS, y=IDS % 3, **dict(zip(names, NOISE, strict=False)))})


def test_forecasts_are_joined_by_their_dates():
    key = {"store": IDS % 9, "date": pd.date_range("2020", periods=10).repeat(9)}
    truth = {"truth.csv": table(**key, sales=Y)[::-1]}
    found = read(each(lambda v: table(**key, forecast=v)) | truth, target="sales")
    assert_read(found)
    assert list(found.ids) == ["store", "date"]


def test_the_target_chooses_among_outputs_that_are_headed_like_the_truths():
    truth = {"truth.csv": table(id=IDS, tall=Y, wide=Y + 1)}
    assert_read(read(each(lambda v: table(id=IDS, tall=v, wide=v + 1)) | truth, target="tall"))


def test_a_prediction_that_is_headed_like_the_truth_is_not_passed_over():
    files = each(lambda v: table(id=IDS, tall=v, other=v + 1)) | {"truth.csv": table(id=IDS, tall=Y)}
    assert_read(read(files))


def test_in_new_files_the_target_does_not_leave_another_output_for_the_prediction():
    save(each(lambda v: table(id=IDS, tall=v, wide=v + 1)))
    with pytest.raises(fv.InputError, match="could be any of 'tall', 'wide'"):
        read_predictions("p", None, PredictionFormat(target="tall"), SavedMembers(list(P), None))
    found = read_predictions("p", None, PredictionFormat(target="tall", vote=["tall"]), SavedMembers(list(P), None))
    np.testing.assert_allclose(numbers_of(found), list(P.values()))


def test_members_may_be_named_like_costs():
    p = {f"{name}_price": values for name, values in P.items()}
    assert_read(read({"p/all.csv": table(id=IDS, price=Y, **p)}, target="price"), p)


def test_several_wide_files_join():
    second = table(c=P["c"], d=Y + 1, id=IDS, y=Y.round(3))[::-1]
    found = read({"p/1.csv": table(id=IDS, y=Y, a=P["a"], b=P["b"]), "p/2.csv": second}, layout="wide")
    assert_read(found, P | {"d": Y + 1})


def test_raters_who_skip_items_are_masked():
    lines = long(P, cost_usd=0.25).iloc[np.arange(3 * N) % 7 > 0]
    found = read({"p/all.csv": lines, "truth.csv": table(item=IDS, truth=Y)})
    expected = lines.pivot(index="rater", columns="item", values="score")[found.ids["item"].astype(int)].to_numpy()
    np.testing.assert_array_equal(found.profile.mask, ~np.isnan(expected))
    np.testing.assert_allclose(numbers_of(found)[found.profile.mask], expected[found.profile.mask])


def test_rows_with_no_truth_are_counted_and_need_no_fold():
    y = np.where(IDS < 504, np.nan, Y)
    save(each(lambda v: table(id=IDS, pred=v)) | {"truth.csv": table(id=IDS, y=y, fold=y.round() % 3)})
    found = read_predictions("p", "truth.csv", extra=["fold"])
    assert_read(found, y=y)
    assert "Rows with no truth, which are not scored: 4." in found.notes
    assert len(text_column(found, "fold", "--folds")) == N


def test_rows_that_a_split_by_time_never_predicted_are_not_scored():
    found = read(each(lambda v: np.where(IDS < 530, np.nan, v), "npy") | {"truth.npy": Y})
    np.testing.assert_array_equal(found.y, np.where(IDS < 530, np.nan, Y))
    assert "no member predicts, as in a split by time, which are not scored: 30." in found.notes[1]


DOLLARS = [f"${price:,.0f}" for price in TRUTHS["prices"]]


def spoiled(values, cell):
    return np.where(IDS == 503, cell, values.astype(object))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"p/b.csv": table(id=IDS, pred=spoiled(Y, ""))}, r"b.csv, line 5 \(id '503'\).*'pred' is empty or NaN \(1 of"),
        ({"p/b.csv": table(id=IDS, pred=spoiled(Y, "-inf"))}, r"b.csv, line 5 .*'pred' is infinite"),
        ({"p/b.csv": table(id=IDS, pred=spoiled(Y, "oops"))}, r"b.csv, line 5: 'oops' in column 'pred' is not a num"),
        ({"p/b.csv": table(id=IDS, pred="high")}, r"b.csv, line 2: 'high' in column 'pred' is not a number"),
        ({"p/b.csv": table(id=IDS, pred=np.nan)}, r"b.csv, line 2 .*'pred' is empty or NaN \(90 of"),
        ({"p/d.npy": spoiled(Y, np.nan).astype(float)}, r"d.npy, index 3: the prediction of 'd' is empty or NaN"),
        ({"p/d.npy": np.c_[Y, Y]}, r"d.npy holds float64 with shape \(90, 2\)"),
        ({"p/d.npy": np.full(N, "high")}, r"d.npy holds <U4, such as 'high', and not numbers"),
        (each(lambda v: table(id=IDS, wide=v, tall=v)), r"a.csv could be any of 'wide', 'tall'"),
        ({"p/b.csv": table(id=IDS, target=Y + 0.1, pred=Y)}, r"b.csv, line 2 .*'target' is .* but truth.csv has"),
        ({"truth.csv": table(id=IDS, target=spoiled(Y, "inf"))}, r"truth.csv, line 5 .*'target' is infinite"),
        ({"truth.csv": table(id=IDS, target=spoiled(Y, "n.a"))}, r"truth.csv, line 5: 'n.a' in column 'target'"),
        ({"truth.csv": table(id=IDS, target=DOLLARS)}, r"truth.csv, line 2: '\$.*' in column 'target' is not a number"),
        ({"p/b.csv": table(id=[*IDS, 500], pred=[*Y, 0.5])}, r"b.csv, line 92 .* with another prediction"),
    ],
)
def test_bad_input_is_refused_by_its_place(files, message):
    with pytest.raises(fv.InputError, match=message):
        read(each(lambda v: table(id=IDS, pred=v)) | {"truth.csv": table(id=IDS, target=Y)} | files)


def test_options_for_classes_do_not_go_with_regression():
    with pytest.raises(fv.InputError, match="are for classes"):
        PredictionFormat(task="regression", values="logits")


def test_python_takes_the_task():
    save(each(lambda v: table(id=IDS, pred=v / 100)))
    assert not fv.read_predictions("p").profile.holds_numbers
    assert fv.read_predictions("p", task="regression").profile.holds_numbers
