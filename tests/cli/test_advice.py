"""Odd prediction files give the blend of the clean ones: at once, after one question, or by an error's advice."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.helpers.commands import offered, reading, run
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
    each,
    expected,
    lines,
    scores,
    table,
    votes,
    write,
)

pytestmark = pytest.mark.usefixtures("empty_folder")

WITH_TRUTH = "p --truth truth.csv"
LOGITS = {name: np.log(p / (1 - p)) for name, p in P.items()}
GRADES = np.array([0.5, 1.5])
PHOTOS = [f"photo{i}" for i in range(N)]
PAIRS = {"query": np.arange(N) // 8, "doc": np.arange(N) % 8}
SCORES = each(scores)
VOTES = each(votes)
WIDE_VOTES = table(id=IDS, **{name: WORDS[codes] for name, codes in V.items()})


def truth(**columns):
    return {"truth.csv": table(**columns)}


def case(files, kind="scores", command=WITH_TRUTH, message="", advice=""):
    """`kind` says which clean files these are or, if they hold other predictions, what must be read from them."""
    return files, kind, f"blend {command} --folds 2 --out out.csv", message, advice


ONE_READING = [
    case(SCORES | {"p/a.npy": P["a"]}),
    case(SCORES | {"p/status.txt": "ALL OK!"}),
    case(each(lambda m: table(says=V[m], photo=PHOTOS)), "2 classes (0, 1), joined by 'photo'", "p"),
    case(each(lambda m: table(id=IDS, best_id=WORDS[V[m]])), "votes"),
    case(SCORES | truth(id=IDS, grade=GRADES[Y])),
    case(
        {
            "p/all.csv": lines(
                lambda m: table(n=IDS, by="abc".index(m), says=2 * V[m] + (m == "c") * (IDS == 100) * (1 - 2 * V[m]))
            )
        }
        | truth(n=IDS, label=2 * Y),
        "votes of 3 members (one line a vote) on 48 rows",
    ),
    case({"p/all.csv": WIDE_VOTES.assign(topic=TOPICS)}, "votes"),
    case(each(lambda m: table(id=IDS, answer=TOPICS, ruling=WORDS[V[m]])), "votes"),
    case({"p/all.csv": WIDE_VOTES.assign(topic=TOPICS)}, "votes of 3 members", "p"),
    case(each(lambda m: table(photo=IDS, pred=P[m])), command=f"{WITH_TRUTH} --key photo"),
    case(SCORES | truth(label=Y), command=f"{WITH_TRUTH} --key id"),
    case(each(lambda m: scores(m).assign(photo=PHOTOS)) | truth(id=IDS + N, photo=PHOTOS, label=Y)),
    case(SCORES | {"p/b.csv": table(index=SHUFFLED, pred=P["b"])}),
    case(each(lambda m: table(pred=P[m], photo=PHOTOS)) | truth(image=[*PHOTOS, "more"], label=[*Y, 0])),
    case(
        {"p/all.csv": lines(lambda m: table(photo=PHOTOS, judge=m, vote=V[m]))}
        | truth(topic=NOISE, photo=PHOTOS, label=Y),
        "votes",
    ),
    case(each(lambda m: table(id=PAIRS["query"], pred=P[m], turn=PAIRS["doc"], target=Y)), command="p"),
    case({"p/all.csv": lines(lambda m: scores(m).assign(llm=m))}),
    case(each(lambda m: scores(m).assign(y=WORDS[1 - Y]))),
    case(each(lambda m: table(y=Y, pred=P[m], photo=PHOTOS).iloc[SHUFFLED if m == "b" else slice(None)]), command="p"),
    case(each(lambda m: table(id=IDS, no=1 - P[m], yes=P[m], loss=NOISE))),
    case({"p/all.csv": table(id=IDS, **P, age=50 * NOISE)}),
]
QUESTIONS = [
    case(SCORES | {"p/key.csv": table(id=IDS, y_true=Y)}, command="p"),
    case({"p/all.npy": WORDS[np.array([*V.values()]).T]}, "votes"),
    case(each(lambda m: np.c_[1 - V[m], V[m]] * 5, "p/{}.npy"), "probabilities of 3 members"),
    case(each(lambda m: table(id=IDS, says=WORDS[V[m]], draft=WORDS[1 - V[m]])), "votes"),
    case(each(lambda m: table(id=IDS, says=V[m], real=Y)), "votes", "p"),
    case({"p/1.csv": WIDE_VOTES[["id", "a", "b"]], "p/2.csv": WIDE_VOTES[["id", "c"]]}, "votes"),
    case(each(lambda m: scores(m).assign(truth=1 - Y, gold=Y)), command="p"),
    case(SCORES | truth(id=IDS, kind=Y, topic=TOPICS)),
    case({"p/all.csv": table(id=IDS, **LOGITS)}, command=f"{WITH_TRUTH} --values logits"),
    case(SCORES | truth(id=PHOTOS, label=Y)),
    case(SCORES | truth(query_id=PAIRS["query"], doc_id=PAIRS["doc"], label=Y)),
    case(SCORES | {"p/b.csv": table(id=IDS + N, pred=P["b"])}),
    case(SCORES | {"p/d.csv": scores("a")[1:]}),
    case(VOTES | {"p/d.csv": votes("a")[1:]}, "votes of 4 members (one line a vote) on 48 rows and 2 classes"),
    case(
        each(lambda m: table(id=IDS, target=WORDS[Y], ruling=WORDS[V[m]], cost_usd=NOISE)[int(m == "c") :]),
        "votes of 3 members (one line a vote) on 48 rows and 2 classes",
    ),
    case(
        each(lambda m: table(**PAIRS, grade=10 + V[m])[int(m == "c") :]) | truth(**PAIRS, label=10 + Y),
        "votes of 3 members (one line a vote) on 48 rows and 2 classes",
    ),
    case(SCORES | {"p/d.npy": NOISE[1:]}),
    case(SCORES | {"p/b.csv": table(id=IDS[::-1], pred=P["b"]), "p/c.csv": table(pred=P["c"])}),
    case(each(lambda m: table(target=Y, p_no=1 - P[m], p_yes=P[m])), command="p"),
    case({"p/all.npy": np.array([*P.values()]).T / 1}),
    case({"p/1.csv": table(id=IDS, a=P["a"], b=P["b"]), "p/2.csv": table(id=IDS, c=P["c"])} | truth(id=IDS, label=Y)),
    case(SCORES | truth(id=IDS, label=np.array(["stayed", "left"])[Y])),
]
ERRORS = [
    case(
        each(lambda m: scores(m).assign(real=Y)),
        command="p --target rael",
        message="has no truth in a column",
        advice="--target real",
    ),
    case({"p/all.csv": table(id=IDS, **P, d=np.nan)}, message="column 'd' is empty", advice="--ignore d"),
    case(
        each(lambda m: table(id=IDS, no=1 - P[m], yes=P[m])) | truth(id=IDS, label=TOPICS, kind=WORDS[Y]),
        message="matches none of the classes",
        advice="--target kind",
    ),
    case(
        each(lambda m: table(id=IDS, **{"0": 1 - P[m], "1": P[m]})),
        message="the truth 'no' matches none",
        advice="--classes no,yes",
    ),
    case(SCORES, command=f"{WITH_TRUTH} --classes NO,NO", message="hold duplicates", advice="--classes no,yes"),
    case(SCORES | truth(id=IDS, label="x", kind=WORDS[Y]), message="gave 1 class", advice="--target kind"),
    case(
        each(lambda m: table(id=IDS, vote="no")),
        "2 classes ('no', 'yes')",
        "p",
        message="gave 1 class",
        advice="--classes no,yes",
    ),
    case(each(lambda m: table(id=IDS, pred=LOGITS[m])), message="is not a probability", advice="--values logits"),
    case(
        each(lambda m: table(id=IDS, pred=GRADES[V[m]])) | truth(id=IDS, label=GRADES[Y]),
        "votes",
        f"{WITH_TRUTH} --target label",
        message="is not a probability",
        advice="--values labels",
    ),
    case(
        each(lambda m: table(id=IDS, no=(1 - P[m]) / 2, yes=P[m] / 2)),
        message="sum to 0.5, not 1",
        advice="--values probabilities",
    ),
]


def is_right(result, kind):
    if kind not in ("scores", "votes"):
        return kind in " ".join(result.output.split())
    written = pd.read_csv("out.csv").iloc[:, -1]
    return len(written) == N and np.allclose(written, expected(kind), atol=2e-3)


def assert_repeats(command, result):
    """The options that were printed give the same result, with no question."""
    written = Path("out.csv").read_text()
    again = run(["blend", "p", "--folds", "2", "--out", "out.csv", *_truth_option(command), *reading(result)])
    assert Path("out.csv").read_text() == written
    assert sorted(reading(again)) == sorted(reading(result))


def _truth_option(command):
    return command[command.index("--truth") :][:2] if "--truth" in command else []


@pytest.mark.parametrize("case", ONE_READING)
def test_the_one_reading_that_fits_is_taken(case):
    files, kind, command, *_ = case
    write(files)
    result = run(command)
    assert is_right(result, kind)
    assert_repeats(command.split(), result)


@pytest.mark.parametrize("case", QUESTIONS)
def test_every_command_of_a_question_works_and_one_is_right(case):
    files, kind, command, *_ = case
    write(files)
    commands = offered(command)
    assert not Path("out.csv").exists()
    outcomes = []
    for answer in commands:
        result = run(answer)
        outcomes.append(is_right(result, kind))
        assert_repeats(answer, result)
    assert any(outcomes)


@pytest.mark.parametrize("case", ERRORS)
def test_the_advice_of_an_error_works(case):
    files, kind, command, message, advice = case
    write(files)
    error = " ".join(run(command, 2).output.split())
    assert message in error
    assert advice.split()[0] in error
    assert is_right(run(f"{command.replace('--classes NO,NO', '')} {advice}"), kind)
