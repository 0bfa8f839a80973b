"""Each error about prediction files that names an option: following it gives the blend of the clean files."""

import numpy as np
import pytest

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


def case(message, advice, files, kind="scores", command=WITH_TRUTH):
    """`kind` says which clean files these are or, if they hold other predictions, what must be read from them."""
    return pytest.param(message, advice, files, kind, command, id=f"{message} {advice}")


CASES = [
    # Files
    case("would be members of one name", "--ignore a.npy", SCORES | {"p/a.npy": P["a"]}),
    case("--ignore p/status.txt", "--ignore p/status.txt", SCORES | {"p/status.txt": "ALL OK!"}),
    case(
        "holds the truth, 'y_true'", "--truth p/key.csv", SCORES | {"p/key.csv": table(id=IDS, y_true=Y)}, command="p"
    ),
    case("holds labels with shape", "--layout wide", {"p/all.npy": WORDS[np.array([*V.values()]).T]}, "votes"),
    case(
        "holds labels with shape",
        "--values probabilities",
        each(lambda m: np.c_[1 - V[m], V[m]] * 5, "p/{}.npy"),
        "probabilities of 3 members",
    ),
    # Columns
    case(
        "several columns of labels",
        "--vote says",
        each(lambda m: table(id=IDS, says=WORDS[V[m]], draft=WORDS[1 - V[m]])),
        "votes",
    ),
    case("several columns of labels", "--target real", each(lambda m: table(id=IDS, says=V[m], real=Y)), "votes", "p"),
    case(
        "several columns of labels",
        "--key photo",
        each(lambda m: table(says=V[m], photo=PHOTOS)),
        "2 classes (0, 1), joined by 'photo'",
        "p",
    ),
    case(
        "several columns of labels",
        "--layout wide",
        {"p/1.csv": WIDE_VOTES[["id", "a", "b"]], "p/2.csv": WIDE_VOTES[["id", "c"]]},
        "votes",
    ),
    case("no column of predictions", "--vote best_id", each(lambda m: table(id=IDS, best_id=WORDS[V[m]])), "votes"),
    case(
        "the truth could be any of", "--target gold", each(lambda m: scores(m).assign(truth=1 - Y, gold=Y)), command="p"
    ),
    case("Cannot tell which column", "--target kind", SCORES | truth(id=IDS, kind=Y, topic=TOPICS)),
    case("holds fractions, not classes", "--target grade", SCORES | truth(id=IDS, grade=GRADES[Y])),
    case(
        "has no truth in a column", "--target real", each(lambda m: scores(m).assign(real=Y)), command="p --target rael"
    ),
    case("column 'd' is empty", "--ignore d", {"p/all.csv": table(id=IDS, **P, d=np.nan)}),
    case(
        "classes or members",
        "--layout wide",
        {"p/all.csv": table(id=IDS, **LOGITS)},
        command=f"{WITH_TRUTH} --values logits",
    ),
    case(
        "could be `item voter label`",
        "--layout long",
        {
            "p/all.csv": lines(
                lambda m: table(n=IDS, by="abc".index(m), says=2 * V[m] + (m == "c") * (IDS == 100) * (1 - 2 * V[m]))
            )
        }
        | truth(n=IDS, label=2 * Y),
        "votes of 3 members (one line a vote) on 48 rows",
    ),
    case("no vote of 'topic'", "--ignore topic", {"p/all.csv": WIDE_VOTES.assign(topic=TOPICS)}, "votes"),
    case("no vote of 'a'", "--vote ruling", each(lambda m: table(id=IDS, answer=TOPICS, ruling=WORDS[V[m]])), "votes"),
    case(
        "which no other member says",
        "--ignore topic",
        {"p/all.csv": WIDE_VOTES.assign(topic=TOPICS)},
        "votes of 3 members",
        "p",
    ),
    case(
        "which no other member says",
        "--classes no,yes,law,math",
        {"p/all.csv": WIDE_VOTES.assign(d=TOPICS)},
        "votes of 4 members",
        "p",
    ),
    # Ids
    case(
        "has no column 'photo'",
        "--key id",
        each(lambda m: table(photo=IDS, pred=P[m])),
        command=f"{WITH_TRUTH} --key photo",
    ),
    case("has no column 'id'", "--by-position", SCORES | truth(label=Y), command=f"{WITH_TRUTH} --key id"),
    case("No id in truth.csv", "--by-position", SCORES | truth(id=PHOTOS, label=Y)),
    case(
        "No id in truth.csv",
        "--key photo",
        each(lambda m: scores(m).assign(photo=PHOTOS)) | truth(id=IDS + N, photo=PHOTOS, label=Y),
    ),
    case("has only an index", "--by-position", SCORES | {"p/b.csv": table(index=SHUFFLED, pred=P["b"])}),
    case(
        "but those of truth.csv", "--by-position", SCORES | truth(query_id=PAIRS["query"], doc_id=PAIRS["doc"], label=Y)
    ),
    case("lacks 48 of the 96 ids", "--by-position", SCORES | {"p/b.csv": table(id=IDS + N, pred=P["b"])}),
    case("lacks 1 of the 48 ids", "--ignore d", SCORES | {"p/d.csv": scores("a")[1:]}),
    case(
        "lacks 1 of the 48 ids",
        "--layout long",
        VOTES | {"p/d.csv": votes("a")[1:]},
        "votes of 4 members (one line a vote) on 48 rows and 2 classes",
    ),
    case(
        "lacks 1 of the 48 ids",
        "--layout long",
        each(lambda m: table(id=IDS, target=WORDS[Y], ruling=WORDS[V[m]], cost_usd=NOISE)[int(m == "c") :]),
        "votes of 3 members (one line a vote) on 48 rows and 2 classes",
    ),
    case(
        "--layout long --key query,doc",
        "--layout long --key query,doc",
        each(lambda m: table(**PAIRS, grade=10 + V[m])[int(m == "c") :]) | truth(**PAIRS, label=10 + Y),
        "votes of 3 members (one line a vote) on 48 rows and 2 classes",
    ),
    case("so the lengths must be equal", "--ignore d.npy", SCORES | {"p/d.npy": NOISE[1:]}),
    case(
        "so the lengths must be equal",
        "--key photo,image",
        each(lambda m: table(pred=P[m], photo=PHOTOS)) | truth(image=[*PHOTOS, "more"], label=[*Y, 0]),
    ),
    case(
        "differ in order",
        "--by-position",
        SCORES | {"p/b.csv": table(id=IDS[::-1], pred=P["b"]), "p/c.csv": table(pred=P["c"])},
    ),
    case(
        "has no ids to match",
        "--key photo",
        {"p/all.csv": lines(lambda m: table(photo=PHOTOS, judge=m, vote=V[m]))}
        | truth(topic=NOISE, photo=PHOTOS, label=Y),
        "votes",
    ),
    case(
        "repeats the id of",
        "--key id,turn",
        each(lambda m: table(id=PAIRS["query"], pred=P[m], turn=PAIRS["doc"], target=Y)),
        command="p",
    ),
    case("repeats the id of", "--voter llm", {"p/all.csv": lines(lambda m: scores(m).assign(llm=m))}),
    case("the truth in column 'y'", "--ignore y", each(lambda m: scores(m).assign(y=WORDS[1 - Y]))),
    case(
        "the truth in column 'y'",
        "--key photo",
        each(lambda m: table(y=Y, pred=P[m], photo=PHOTOS).iloc[SHUFFLED if m == "b" else slice(None)]),
        command="p",
    ),
    # Classes and values
    case(
        "--classes no,yes", "--classes no,yes", each(lambda m: table(target=Y, p_no=1 - P[m], p_yes=P[m])), command="p"
    ),
    case(
        "matches none of the classes",
        "--target kind",
        each(lambda m: table(id=IDS, no=1 - P[m], yes=P[m])) | truth(id=IDS, label=TOPICS, kind=WORDS[Y]),
    ),
    case(
        "the truth 'no' matches none",
        "--classes no,yes",
        each(lambda m: table(id=IDS, **{"0": 1 - P[m], "1": P[m]})),
    ),
    case("hold duplicates", "--classes no,yes", SCORES, command=f"{WITH_TRUTH} --classes NO,NO"),
    case("gave 1 class", "--target kind", SCORES | truth(id=IDS, label="x", kind=WORDS[Y])),
    case("gave 1 class", "--classes no,yes", each(lambda m: table(id=IDS, vote="no")), "2 classes ('no', 'yes')", "p"),
    case("column(s) of probabilities", "--layout wide", {"p/all.npy": np.array([*P.values()]).T / 1}),
    case("not 1", "--ignore loss", each(lambda m: table(id=IDS, no=1 - P[m], yes=P[m], loss=NOISE))),
    case("is not a probability", "--values logits", each(lambda m: table(id=IDS, pred=LOGITS[m]))),
    case("is not a probability", "--ignore age", {"p/all.csv": table(id=IDS, **P, age=50 * NOISE)}),
    case(
        "is not a probability",
        "--values labels",
        each(lambda m: table(id=IDS, pred=GRADES[V[m]])) | truth(id=IDS, label=GRADES[Y]),
        "votes",
        f"{WITH_TRUTH} --target label",
    ),
    case("sum to 0.5, not 1", "--values probabilities", each(lambda m: table(id=IDS, no=(1 - P[m]) / 2, yes=P[m] / 2))),
    case(
        "not 1",
        "--layout wide",
        {"p/1.csv": table(id=IDS, a=P["a"], b=P["b"]), "p/2.csv": table(id=IDS, c=P["c"])} | truth(id=IDS, label=Y),
    ),
    case(
        "--classes stayed,left", "--classes stayed,left", SCORES | truth(id=IDS, label=np.array(["stayed", "left"])[Y])
    ),
]


@pytest.mark.parametrize(("message", "advice", "files", "kind", "command"), CASES)
def test_the_advice_works(message, advice, files, kind, command):
    write(files)
    error = blend(command, 2)
    assert message in error
    assert advice.split()[0] in error
    if advice.startswith("--classes"):  # lists add up
        command = command.partition("--classes")[0]
    said = blend(f"{command} {advice}")
    if kind in ("scores", "votes"):
        assert_blended(kind)
    else:
        assert kind in said
