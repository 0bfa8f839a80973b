"""Small sets of predictions to write in many layouts, and the blend that each must give."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import fewvote as fv
from tests.helpers.commands import run

N = 48
RANDOM = np.random.default_rng(3)
IDS = np.arange(N) + 100
SHUFFLED = RANDOM.permutation(N)
WORDS = np.array(["no", "yes"])
Y = RANDOM.permutation(np.arange(N) % 2)
P = {name: (0.01 + 0.3 * Y + 0.68 * RANDOM.random(N)).round(4) for name in "abc"}
V = {name: Y ^ (RANDOM.random(N) < 0.2) for name in "abc"}
NOISE = RANDOM.random(N).round(4)
TOPICS = RANDOM.choice(["law", "math"], N)


def table(**columns):
    return pd.DataFrame(columns)


def each(content, path="p/{}.csv"):
    """A file for each member."""
    return {path.format(name): content(name) for name in "abc"}


def lines(content):
    """The members' tables, one below another."""
    return pd.concat([content(name) for name in "abc"], ignore_index=True)


def scores(name):
    return table(id=IDS, pred=P[name])


def votes(name):
    return table(id=IDS, vote=WORDS[V[name]])


def write(files):
    """With truth.csv, unless the files have their own."""
    for name, content in ({"truth.csv": table(id=IDS, label=WORDS[Y])} | files).items():
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content.to_csv(path, index=False)
        elif isinstance(content, str):
            path.write_text(content)
        else:
            np.save(path, content)


@cache
def expected(kind):
    """The probability of yes on each row, from the arrays themselves."""
    if kind == "votes":
        profile = fv.DecisionProfile.from_labels(np.array([*V.values()]), classes=[0, 1])
    else:
        profile = fv.DecisionProfile(np.array([np.c_[1 - p, p] for p in P.values()]), classes=[0, 1])
    return fv.blend(profile, Y, cv=2, random_state=0).predict_proba(profile)[:, 1]


def blend(arguments, exit_code=0):
    """What the command said, on one line."""
    return " ".join(run(f"blend {arguments} --folds 2 --out out.csv", exit_code).output.split())


def assert_blended(kind, rows=slice(None), column=-1):
    assert_allclose(pd.read_csv("out.csv").iloc[:, column], expected(kind)[rows], atol=2e-3)
