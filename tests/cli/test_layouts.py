"""From files as people keep them to the blend in one command, and the options that say what would be guessed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewvote as fv
from tests.helpers.commands import offered, run
from tests.helpers.prediction_files import (
    IDS,
    NOISE,
    SHUFFLED,
    TOPICS,
    WORDS,
    N,
    P,
    V,
    Y,
    assert_blended,
    blend,
    each,
    lines,
    scores,
    table,
    write,
)

pytestmark = pytest.mark.usefixtures("empty_folder")

NEW = [5, 1, 8]
SCORES = each(scores)
LONG = lines(lambda m: table(photo=IDS, says=WORDS[V[m]], llm=m, topic=TOPICS))


def new_scores(name):
    return table(id=NEW, target=P[name][NEW])


def read(paths="p", truth="truth.csv", **options):
    """The predictions, and their notes as one text."""
    with pytest.warns(UserWarning, match=".") as caught:
        found = fv.read_predictions(paths, truth, **options)
    return found, " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("held_out", "test", "arguments"),
    [
        ("p/oof_{}.csv", "p/test_{}.csv", "p --apply p"),
        ("p/oof_{}.csv", "p/test_{}.csv", "ALL --apply ALL"),
        ("p/oof_{}.csv", "p/pred_{}.csv", "p --apply p"),
        ("p/{}/val.csv", "p/{}/submission.csv", "p --apply p"),
        ("p/oof/{}.csv", "p/test/{}.csv", "p --apply p"),
        ("p/oof_{}_0.8123.csv", "q/submission_{}.csv", "p --apply q"),
        ("p/{}_oof.csv", "p/{}_sub_cv0.8123.csv", "p --apply p"),
    ],
)
def test_held_out_and_test_files_find_each_other(held_out, test, arguments):
    files = each(scores, held_out) | each(new_scores, test) | {"p/sample_submission.csv": table(id=NEW, target=0.5)}
    write(files)
    said = blend(arguments.replace("ALL", " ".join(files)) + " --truth truth.csv")
    assert_blended("scores", NEW)
    assert "sample_submission.csv" in said
    assert test.format("a") in said


def test_test_files_of_any_name_stand_for_the_held_out_ones():
    write(each(scores, "p/oof_{}.csv") | each(new_scores, "p/final_{}.csv"))
    blend("p --truth truth.csv --apply p --save b.fewvote")
    assert_blended("scores", NEW)
    run([*offered("predict b.fewvote p")[0], "--out", "out.csv"])
    assert_blended("scores", NEW)


def test_two_sets_of_arrays_for_as_many_rows_are_a_question():
    random = np.random.default_rng(0)
    for stage in ("val", "test"):
        y = random.integers(2, size=200)
        write({f"p/{stage}_{name}.npy": 0.5 * y + 0.5 * random.random(200) for name in "abc"} | {"y.npy": y})
    first, *_ = offered("blend p --truth y.npy")
    assert first[4:] == [word for name in "abc" for word in ("--members", f"p/test_{name}.npy")]


def test_named_files_are_read_whatever_stage_they_seem_to_be_of():
    write({"ridge_cv.csv": scores("a"), "t_test.csv": scores("b")})
    assert fv.read_predictions(["ridge_cv.csv", "t_test.csv"]).profile.names == ["ridge_cv", "t_test"]


@pytest.mark.parametrize(
    ("held_out", "test", "message"),
    [
        (["a_0.81", "a_0.82", "c"], ["sub_a", "sub_c"], "could be"),
        (["a", "b", "c"], ["a_0.81", "a_0.82", "b", "c"], "could be"),
    ],
)
def test_a_doubtful_match_is_an_error(held_out, test, message):
    write({f"p/{name}.csv": scores(m) for name, m in zip(held_out, "abc", strict=True)})
    write({f"q/{name}.csv": new_scores("a") for name in test})
    assert message in blend("p --truth truth.csv --apply q", 2)


@pytest.mark.parametrize("options", ["", "--layout wide"])
def test_a_wide_table_then_a_file_for_each_member(options):
    write({"oof.csv": table(target=Y, **P)} | each(new_scores))
    blend(f"oof.csv --apply p {options}")
    assert_blended("scores", NEW)


@pytest.mark.parametrize("options", ["", "--layout files", "--vote pred"])
def test_a_file_for_each_member_then_a_wide_table(options):
    write(SCORES | {"new.csv": table(id=IDS, **P).iloc[NEW]})
    blend(f"p --truth truth.csv --apply new.csv {options}")
    assert_blended("scores", NEW)


@pytest.mark.parametrize(
    "features",
    [
        {"trust": IDS % 6, "seconds": IDS // 6},
        {"age": 100 + np.minimum(SHUFFLED, 40)},
        {"": np.arange(N), "x": IDS % 6, "z": IDS // 6},
    ],
)
def test_a_training_table_with_no_id_is_joined_by_position(features):
    write(each(lambda m: table(id=IDS, fraud=P[m])) | {"truth.csv": table(**features, total=NOISE, fraud=Y)})
    assert "joined by position; the truth is from column 'fraud'" in blend("p --truth truth.csv")
    assert_blended("scores")


def test_ids_under_another_heading_are_still_ids():
    write(SCORES | {"truth.csv": table(photo=IDS, label=Y).iloc[SHUFFLED]})
    blend("p --truth truth.csv")
    assert_blended("scores")


def test_the_truths_ids_are_found_after_the_predictions_too():
    write(each(lambda m: table(pred=P[m], photo=IDS)) | {"truth.csv": table(photo=IDS, label=Y).iloc[SHUFFLED]})
    blend("p --truth truth.csv")
    assert_blended("scores")


def test_an_automl_folder():
    write(
        each(lambda m: table(target=Y, **{"prediction_4.0": 1 - P[m], "prediction_6.0": P[m]}), "p/{}/predictions.csv")
    )
    write(each(lambda m: "ALL OK!", "p/{}/status.txt") | {"p/leaderboard.csv": table(name=[*"abc"], metric=0.5)})
    write({"p/train_rows.npy": SHUFFLED})
    assert "--classes 4,6" in blend("p", 2)
    said = blend("p --classes 4,6 --apply p")
    assert_blended("scores")
    assert "left out: p/a/status.txt, p/b/status.txt, p/c/status.txt" in said
    assert "left out: p/leaderboard.csv, p/train_rows.npy" in said
    assert "The truth's '0', '1' were read as the classes 4, 6" in said


def test_long_votes_with_further_columns():
    write({"v.csv": lines(lambda m: table(item=IDS, domain=TOPICS, judge=m, verdict=WORDS[V[m]], tokens=SHUFFLED))})
    assert "not used: 'domain', 'tokens'" in blend("v.csv --truth truth.csv")
    assert_blended("votes")


@pytest.mark.parametrize(
    ("files", "options", "kind"),
    [
        (each(lambda m: table(id=IDS, pred=NOISE, cost=P[m])), "--vote cost", "scores"),
        (each(lambda m: table(id=IDS, label=WORDS[V[m]], prob=NOISE)), "--vote label", "votes"),
        ({"p/v.csv": LONG}, "--vote says --voter llm", "votes"),
        (
            {"p/v.csv": LONG.assign(took=np.arange(3 * N) / 7)[["took", "llm", "says", "photo"]]},
            "--vote says --voter llm",
            "votes",
        ),
        ({"p/v.csv": LONG}, "--voter LLM --ignore topic", "votes"),
        (SCORES | {"p/old.csv": "?", "p/x/1.csv": "?"}, "--ignore old --ignore p/x/", "scores"),
        (SCORES | {"p/d1.csv": "?", "p/d2.csv": "?"}, "--ignore 'd*'", "scores"),
        ({"p/w.csv": table(id=IDS, **P, **{"w[0]": NOISE})}, "--ignore w[0]", "scores"),
        ({"p/w.npy": np.array([*P.values(), NOISE]).T}, "--layout wide --ignore 3", "scores"),
        (
            {"p/v.csv": pd.concat([table(photo=[7], says="?", llm="d"), LONG])},
            "--vote says --voter llm --ignore d",
            "votes",
        ),
        (SCORES | {"p/b.csv": table(id=IDS[::-1], pred=P["b"])}, "--by-position", "scores"),
    ],
)
def test_what_is_said_is_obeyed_in_fitting_and_in_predicting(files, options, kind):
    write(files)
    blend(f"p --truth truth.csv --save b.fewvote {options}")
    assert_blended(kind)
    Path("out.csv").unlink()
    run(f"predict b.fewvote p --out out.csv {options}")
    assert_blended(kind)


def test_new_files_need_not_have_what_was_ignored_or_the_same_heading():
    write(each(lambda m: scores(m).assign(raw=NOISE)) | {"p/d.csv": "?"} | each(new_scores, "q/{}.csv"))
    said = blend("p --truth truth.csv --apply q --ignore d --vote pred")
    assert_blended("scores", NEW)
    assert "Names to ignore that these files do not have: 'd'" in said


def test_what_is_left_out_or_out_of_order_is_named():
    groups = {f"{m}_{word}": p for m in "ab" for word, p in [("no", 1 - P[m]), ("yes", P[m])]}
    write({"p/w.csv": table(id=IDS[::-1], **groups, x=NOISE)})
    found, notes = read(ignore=["x", "b"], by_position=True)
    assert (found.profile.names, found.y.tolist()) == (["a"], WORDS[Y].tolist())
    assert "Ignored, as asked: 2 ('b', 'x')" in notes
    assert "ids are unlike p/w.csv: 'truth.csv'" in notes


def test_lines_are_cited_by_their_place_after_others_are_ignored():
    write({"p/v.csv": "item,judge,vote\n1,x,no\n1,a,no\n1,b,no\n,a,yes\n"})
    assert "line 5: the id in column 'item' is missing" in blend("p --ignore x", 2)


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        (SCORES, "--ignore e", "no file, column or member. There are 'id', 'p/a.csv', 'p/b.csv', 'p/c.csv', 'pred'."),
        (SCORES, "--vote verdict", "--vote 'verdict' is no column of any file. They have 'id', 'pred'"),
        (SCORES, "--voter llm", "--voter 'llm' is no column"),
        (
            SCORES,
            "--key id,turn",
            "--key 'turn' is no column of any file",
        ),
        (each(P.get, "p/{}.npy"), "--vote pred", "--vote 'pred' is no column"),
        (SCORES, "--vote pred --ignore pred", "another option names"),
        (SCORES, "--vote id --key id", "both as an id and as a prediction"),
        (SCORES, "--ignore id --ignore pred", "no column of predictions"),
        (SCORES, "--vote pred --layout wide", "Drop --vote"),
        (SCORES, "--voter id --layout files", "Drop one"),
        (SCORES | {"p/b.csv": scores("b")[1:]}, "--by-position", "lengths must be equal"),
        ({"p/v.csv": LONG}, "--voter llm --vote says --by-position", "Drop --by-position"),
        ({"p/v.csv": LONG}, "--voter llm --vote says --ignore ?", "No member is left"),
    ],
)
def test_an_option_that_cannot_be_obeyed_is_an_error(files, options, message):
    write(files)
    assert message in blend(f"p --truth truth.csv {options}", 2)


def test_a_verdict_beside_prose_under_each_judges_own_heading():
    reasons = [
        f"Answer {i % 20} is the better, because it is shorter and still says all that was asked." for i in range(N)
    ]
    write(each(lambda m: table(idx=IDS, **{f"{m}_says": WORDS[V[m]], f"{m}_why": reasons})))
    assert "'a_why', 'b_why', 'c_why'" in read()[1]
    write(each(lambda m: table(idx=IDS, **{f"{m}_says": WORDS[V[m]], "source": TOPICS})))
    assert "not used: 'source'" in blend("p --truth truth.csv")
    assert_blended("votes")
    assert read(truth=None, vote="*_says")[0].profile.votes.tolist() == np.array([*V.values()]).tolist()


@pytest.mark.parametrize("n_changed", [2, 9])
def test_a_voter_who_seldom_changes_an_answer_abstains_on_that_item(n_changed):
    all_votes = lines(lambda m: table(item=IDS, worker=m, label=V[m]))
    write({"p/v.csv": pd.concat([all_votes, all_votes[:n_changed].assign(label=1 - V["a"][:n_changed])])})
    if n_changed > 2:
        assert "with another vote" in blend("p", 2)
        return
    found, notes = read(truth=None)
    assert found.profile.votes.tolist() == [[-1, -1, *V["a"][2:]], V["b"].tolist(), V["c"].tolist()]
    assert "agree" not in notes
    assert "so abstains: 2, such as at p/v.csv, line 2 (id '100')" in notes


@pytest.mark.parametrize("new", ["q/sub_a.csv", "wide.csv"])
def test_a_file_that_may_be_of_a_member_that_was_left_out_is_an_error(new):
    write({"p/a_0.81.csv": scores("a"), "p/a_0.50.csv": table(id=IDS, pred=NOISE)})
    write({"q/sub_a.csv": new_scores("a"), "r/sub_a_0.81.csv": new_scores("a"), "wide.csv": table(id=IDS, **P)})
    blend("p --truth truth.csv --max-members 1 --save b.fewvote --apply r")
    assert "No predictions were found for 'a_0.81'" in run(f"predict b.fewvote {new}", 2).stderr


def test_long_votes_then_a_file_for_each_voter():
    write({"v.csv": LONG} | each(lambda m: table(photo=IDS, says=WORDS[V[m]]).iloc[NEW]))
    blend("v.csv --truth truth.csv --voter llm --vote says --apply p")
    assert_blended("votes", NEW)


def test_a_lone_model_needs_no_name():
    write({"oof_preds.csv": scores("a"), "test_preds.csv": new_scores("a")})
    blend("oof_preds.csv --truth truth.csv --apply test_preds.csv")
    assert pd.read_csv("out.csv")["id"].tolist() == NEW


def test_a_feature_that_never_repeats_is_not_joined_to_ids_that_it_equals_by_chance():
    incomes = np.random.default_rng(0).permutation(2 * N)[:N]
    write(
        each(lambda name: table(id=np.arange(N), pred=P[name])) | {"truth.csv": table(income=incomes, label=WORDS[Y])}
    )
    assert "'income' never repeats" in blend("p --truth truth.csv", exit_code=2)
    blend("p --truth truth.csv --by-position")
    assert_blended("probabilities")


def test_with_no_truth_a_failed_call_is_not_taken_for_a_class():
    write(each(lambda name: table(id=IDS, vote=np.where(np.arange(N) % 5 == 0, "ERROR", WORDS[V[name]]))))
    assert "--classes no,yes" in blend("p", exit_code=2)
    blend("p --classes no,yes")
    assert set(pd.read_csv("out.csv")["prediction"]) == {"no", "yes"}


def test_ignoring_a_field_ignores_those_inside_it():
    columns = {name: WORDS[V[name]] for name in "abc"} | {
        "draft.first": WORDS[1 - Y],
        "draft.second": WORDS[1 - V["a"]],
    }
    write({"votes.csv": table(id=IDS, **columns)})
    assert "votes of 3 members" in blend("votes.csv --truth truth.csv --ignore draft")
