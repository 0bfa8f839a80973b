"""Whatever the columns are called and in whatever order they stand, a reading is right or is a question."""

import numpy as np
import pandas as pd
import pytest

from fewvote.blending.files import PredictionFormat, read_predictions
from fewvote.data.datasets import read_dataset
from fewvote.data.files.tables import TableFormat
from fewvote.data.roles import Roles
from fewvote.questions import Question
from tests.helpers.prediction_files import write

pytestmark = pytest.mark.usefixtures("empty_folder")

N = 150
# Words that suggest a role. The usual names of ids, truths and folds are left out, since those do settle one.
NAMES = [
    "cost",
    "price",
    "latency",
    "tokens",
    "temperature",
    "judge",
    "model",
    "worker",
    "method",
    "verdict",
    "answer",
    "vote",
    "score",
    "probability",
    "confidence",
    "error",
    "residual",
    "std",
    "forecast",
    "oof",
    "year",
    "week",
    "date",
    "time",
    "weight",
    "reason",
    "note",
    "correct",
    "task",
    "question",
    "Q7",
    "x",
    "größe",
]
WORDS = np.array(["fail", "pass", "tie"])


class Panel:
    """Three members' predictions of one kind, and columns that may stand beside them."""

    def __init__(self, kind, random):
        self.random = random
        self.kind = kind
        self.ids = random.permutation(N) + 1000 if random.random() < 0.5 else np.array([f"q{i}" for i in range(N)])
        if kind == "numbers":
            self.y = random.normal(50, 10, N).round(2)
            self.said = [(self.y + random.normal(0, 4, N)).round(2) for _ in range(3)]
        elif kind == "votes":
            self.y = WORDS[random.integers(3, size=N)]
            self.said = [np.where(random.random(N) < 0.7, self.y, random.choice(WORDS, N)) for _ in range(3)]
        else:
            self.y = random.integers(2, size=N)
            self.said = [(0.4 * self.y + 0.6 * random.random(N)).round(4) for _ in range(3)]
        self.of_row = {"topic": random.choice(["law", "art", "maths"], N), "run": "v1"}

    def of_vote(self):
        return {"tokens": self.random.integers(200, 900, N), "spent": (self.random.random(N) * 9 + 2).round(3)}

    def tables(self, layout, extras):
        def beside(columns):
            return {name: values for name, values in columns.items() if name in extras}

        if layout == "wide":
            members = {f"m{i}": said for i, said in enumerate(self.said)}
            return {"p/all.csv": pd.DataFrame({"key": self.ids} | members | beside(self.of_row | self.of_vote()))}
        own = [
            pd.DataFrame({"key": self.ids, "said": said} | beside(self.of_row | self.of_vote())) for said in self.said
        ]
        if layout == "long":
            return {"p/all.csv": pd.concat(table.assign(by=f"m{i}") for i, table in enumerate(own))}
        return {f"p/m{i}.csv": table.sample(frac=1, random_state=i) for i, table in enumerate(own)}

    def is_read(self, found, has_truth):
        if found.profile.shape[:2] != (3, N) or len(found.ids) != 1 or (found.y is None) == has_truth:
            return False
        (ids,) = found.ids.values()
        if set(ids) != set(self.ids.astype(str)):
            return False
        rows = pd.Index(ids).get_indexer(self.ids.astype(str))
        profile = found.profile
        outputs = profile.classes[profile.votes] if self.kind == "votes" else profile.proba[:, :, -1].round(4)
        is_same = sorted(map(tuple, outputs[:, rows].tolist())) == sorted(tuple(own.tolist()) for own in self.said)
        return is_same and (not has_truth or found.y[rows].tolist() == self.y.tolist())


def renamed(tables, random):
    old = list(dict.fromkeys(name for table in tables.values() for name in table))
    new = dict(zip(old, random.choice(NAMES, len(old), replace=False).tolist(), strict=True))
    return {path: table[random.permutation(table.columns)].rename(columns=new) for path, table in tables.items()}, new


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("has_truth", [True, False])
@pytest.mark.parametrize("kind", ["votes", "probabilities", "numbers"])
@pytest.mark.parametrize("layout", ["files", "wide", "long"])
def test_predictions(layout, kind, has_truth, seed):
    random = np.random.default_rng([seed, len(layout), len(kind), has_truth])
    panel = Panel(kind, random)
    extras = [name for name in ("topic", "run", "tokens", "spent") if seed and random.random() < 0.6]
    truth_table = pd.DataFrame({"key": panel.ids, "y": panel.y})[::-1]
    write(renamed(panel.tables(layout, extras) | {"truth.csv": truth_table}, random)[0])
    truth = "truth.csv" if has_truth else None
    try:
        readings = [read_predictions("p", truth)]
    except Question as question:
        assert extras or layout == "long"  # the ordinary layouts need no option
        readings = [read_predictions("p", truth, PredictionFormat(**one.options)) for one in question.answers]
    right = [found for found in readings if panel.is_read(found, has_truth)]
    assert right
    assert panel.is_read(read_predictions("p", truth, PredictionFormat(**right[0].options)), has_truth)


@pytest.mark.parametrize("seed", range(6))
def test_a_training_table(seed):
    random = np.random.default_rng(seed)
    size = random.normal(size=300)
    table = pd.DataFrame(
        {"size": size, "town": random.choice(["Ely", "Rye"], 300), "age": random.integers(18, 70, 300)}
    )
    table["y"] = size + random.normal(size=300) > 0
    table = table.sort_values("y") if seed % 2 else table
    tables, new = renamed({"data.csv": table.assign(line=np.arange(300))}, random)
    write(tables)

    def read(**roles):
        return read_dataset("data.csv", new["y"], None, TableFormat(), Roles(**roles))

    if seed % 2:
        with pytest.raises(Question) as question:
            read()
        assert question.value.answers[0].options == {"ignore": [new["line"]]}
    dataset = read(ignore=[new["line"]] if seed % 2 else [])
    assert set(dataset.encode(None)[1].names) == {new["size"], new["town"], new["age"]}
    assert (dataset.structure.groups, dataset.structure.times) == (None, None)
