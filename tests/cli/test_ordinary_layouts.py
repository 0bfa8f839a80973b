"""Files as people write them, in which a column or a file could be taken for something else."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fewvote.blending.files import read_predictions
from fewvote.questions import Question
from tests.helpers.commands import offered, reading, run

N = 200
RANDOM = np.random.default_rng(0)
IDS = np.arange(N)
Y = (RANDOM.random(N) < 0.7).astype(int)
VOTES = {name: Y ^ (RANDOM.random(N) < 0.1) for name in "abc"}
PROBA = {name: (0.35 * Y + 0.65 * RANDOM.random(N)).round(5) for name in "abc"}
SMALL = "--target label --trees 8 --max-nodes 60"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, header=True, shuffled=False, **columns):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    frame = pd.DataFrame(columns)
    frame = frame.sample(frac=1, random_state=sum(path.encode())) if shuffled else frame
    frame.to_csv(path, index=False, header=header)


def test_a_saved_blend_remembers_the_column_of_its_votes():
    for name, votes in VOTES.items():
        write(f"old/{name}.csv", id=IDS, gold=Y, verdict=votes, retries=RANDOM.integers(2, size=N))
        write(f"new/{name}.csv", id=IDS[:5], verdict=[1, 1, 0, 1, 1], retries=RANDOM.integers(2, size=5))
    run("blend old --rule majority --out m.fewvote")
    run("predict m.fewvote new --out o.csv")
    assert pd.read_csv("o.csv").prediction.tolist() == [1, 1, 0, 1, 1]


@pytest.mark.parametrize("has_truth", [True, False])
def test_two_columns_may_name_the_item_of_a_vote(has_truth):
    keys = pd.DataFrame(product(["north", "south", "east", "west"], range(100, 150)), columns=["shop", "week"])
    truth = {"gold": Y} if has_truth else {}
    pd.concat(keys.assign(model=name, says=VOTES[name], **truth) for name in VOTES).to_csv("v.csv", index=False)
    assert_array_equal(read_predictions("v.csv").profile.votes, list(VOTES.values()))


def test_fractions_in_different_orders_are_not_joined_by_position():
    for key in ("id", "t"):
        for name, proba in PROBA.items():
            write(f"{key}/{name}.csv", shuffled=True, **{key: IDS + 0.5}, pred=proba)
    found = read_predictions("id")
    assert_allclose(found.profile.proba[1, np.argsort(found.ids["id"].astype(float)), 1], PROBA["b"], atol=1e-6)
    with pytest.raises(Question, match=r"key=\['t'\]"):
        read_predictions("t")


def test_ids_may_come_last_in_files_with_no_header():
    for name, proba in PROBA.items():
        write(f"p/{name}.csv", header=False, shuffled=True, pred=proba, id=[f"i{row:03}" for row in IDS])
    found = read_predictions("p")
    assert_allclose(found.profile.proba[1, np.argsort(found.ids["column2"]), 1], PROBA["b"], atol=1e-6)


def test_a_verdict_and_a_small_cost_are_not_two_classes():
    for name, votes in VOTES.items():
        write(f"p/{name}.csv", id=IDS, gold=Y, verdict=votes, cost=RANDOM.random(N) / 100)
    assert_array_equal(read_predictions("p").profile.votes, list(VOTES.values()))


@pytest.mark.parametrize("outputs", [VOTES, PROBA])
def test_members_may_be_numbered_like_the_classes(outputs):
    write("p.csv", id=IDS, target=Y, model_0=outputs["a"], model_1=outputs["b"])
    assert list(read_predictions("p.csv").profile.names) == ["model_0", "model_1"]


def test_a_few_rows_do_not_show_that_a_regressor_predicts_nothing():
    y = RANDOM.normal(size=24)
    write("p.csv", y=y, good=y + 0.1 * RANDOM.normal(size=24), weak=0.3 * RANDOM.normal(size=24))
    assert list(read_predictions("p.csv").profile.names) == ["good", "weak"]


def test_test_predictions_in_each_models_folder_are_left_for_apply():
    for name, proba in PROBA.items():
        write(f"p/{name}/oof.csv", id=IDS, target=Y, pred=proba)
        write(f"p/{name}/test.csv", id=N + IDS[:50], pred=proba[:50])
    run("blend p --apply p --out o.csv")
    assert pd.read_csv("o.csv").id.tolist() == list(N + IDS[:50])


def test_the_reading_can_be_repeated_with_new_files_in_another_layout():
    pd.concat(pd.DataFrame({"item": IDS, "judge": name, "says": VOTES[name], "gold": Y}) for name in VOTES).to_csv(
        "long.csv", index=False
    )
    write("wide.csv", item=N + IDS, **VOTES)
    command = ["blend", "long.csv", "--apply", "wide.csv"]
    first = run(command)
    assert run(command + reading(first)).stdout == first.stdout


DRIFTING = {f"x{j}": np.random.default_rng(j).normal(size=600).cumsum() for j in range(4)}
WAVES = (np.sin(np.arange(600) / 17) > 0).astype(int)
DEVICES = RANDOM.permutation(600) % 15
FLATTERING = {
    "--time id": {"id": np.arange(600), **DRIFTING, "label": WAVES},
    "--time day": {"day": np.tile(pd.date_range("2020", periods=200), 3), **DRIFTING, "label": WAVES},
    "--groups unit": {"unit": [f"D{unit}" for unit in DEVICES], "label": DEVICES % 2}
    | {f"x{j}": RANDOM.normal(size=15)[DEVICES] + RANDOM.normal(0, 0.05, 600) for j in range(4)},
    "--ignore no": {"x": RANDOM.random(600), "no": RANDOM.integers(1, 50, 600).cumsum(), "label": np.sort(WAVES)},
}


@pytest.mark.parametrize("answer", FLATTERING)
def test_a_table_that_a_random_split_would_flatter_gets_a_question(answer):
    write("t.csv", **FLATTERING[answer])
    assert offered(f"shrink t.csv {SMALL}")[0][-2:] == answer.split()


def test_patients_who_are_also_in_the_validation_file_get_a_question():
    for name in "ab":
        write(f"{name}.csv", patient_id=IDS // 4, x=RANDOM.random(N), label=Y[IDS // 4])
    (command,) = offered(f"shrink a.csv --validation b.csv {SMALL}")
    run(command)


def test_the_validation_file_need_not_have_the_groups():
    write("a.csv", patient_id=IDS // 4, x=RANDOM.random(N), label=Y)
    write("b.csv", x=RANDOM.random(N), label=Y)
    command = f"shrink a.csv --validation b.csv {SMALL}".split()
    run(command + reading(run(command)))


def test_numbers_with_a_trailing_minus_are_not_taken_for_categories():
    write("t.csv", x=[f"{abs(value):.3f}{'-' * int(value < 0)}" for value in RANDOM.normal(size=N)], label=Y)
    assert "'x'" in run(f"shrink t.csv {SMALL}", exit_code=2).stderr
