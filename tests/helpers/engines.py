"""Real SQL engines and Node, to run the exports in."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from numpy.testing import assert_allclose

POSTGRES = os.environ.get("FEWVOTE_TEST_POSTGRES")
needs_postgres = pytest.mark.skipif(not POSTGRES, reason="set FEWVOTE_TEST_POSTGRES to a database's connection string")
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
ENGINES = pytest.mark.parametrize("dialect", ["duckdb", "sqlite", pytest.param("postgres", marks=needs_postgres)])


def records_of(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def run_sql(query, frame, dialect, table="rows", types=None):
    """The rows come back in their order. `types` are those of the columns that are no doubles or text."""
    frame = frame.assign(position=np.arange(len(frame)))
    if dialect == "duckdb":
        casts = ", ".join(f"CAST({quoted(name)} AS {kind}) AS {quoted(name)}" for name, kind in (types or {}).items())
        with duckdb.connect() as connection:
            connection.execute(
                f"CREATE TABLE {quoted(table)} AS SELECT * {f'REPLACE ({casts})' * bool(casts)} FROM frame"
            )
            return connection.execute(query).df().sort_values("position").drop(columns="position")
    kinds = {name: "DOUBLE PRECISION" if frame[name].dtype.kind in "if" else "TEXT" for name in frame} | (types or {})
    with closing(sqlite3.connect(":memory:") if dialect == "sqlite" else psycopg.connect(POSTGRES)) as connection:
        cursor = connection.cursor()
        cursor.execute(
            f"CREATE TEMP TABLE {quoted(table)} ({', '.join(f'{quoted(name)} {kinds[name]}' for name in frame)})"
        )
        marks = ", ".join(["?" if dialect == "sqlite" else "%s"] * frame.shape[1])
        cursor.executemany(
            f"INSERT INTO {quoted(table)} VALUES ({marks})", [list(row.values()) for row in records_of(frame)]
        )
        found = pd.DataFrame(cursor.execute(query).fetchall(), columns=[column[0] for column in cursor.description])
    return found.sort_values("position").drop(columns="position")


def run_js(body, data=None):
    """`body` sees the module as `m` and `data`, and returns what can be JSON."""
    Path("data.json").write_text(json.dumps(data))
    Path("main.mjs").write_text(
        'import * as m from "./m.mjs"; import { readFileSync } from "node:fs";'
        f'console.log(JSON.stringify((data => {{ {body} }})(JSON.parse(readFileSync("data.json")))))'
    )
    return json.loads(subprocess.run(["node", "main.mjs"], capture_output=True, check=True).stdout)


def _assert_gives(small, frame, predictions, proba):
    if small.task == "regression":
        assert_allclose(
            np.array(predictions, float), small.predict(frame), rtol=1e-12, atol=1e-13 * small.model.link.magnitude
        )
    else:
        assert predictions == small.predict(frame).tolist()
        assert_allclose(np.array(proba, float), small.predict_proba(frame), atol=1e-12)


def assert_sql_agrees(small, frame, dialect, table="rows", types=None):
    found = run_sql(small.to_sql(table=table, dialect=dialect), frame, dialect, table, types)
    assert list(found) == [*frame, "prediction", *(f"proba_{label}" for label in getattr(small, "classes_", ()))]
    _assert_gives(small, frame, found.prediction.tolist(), found.iloc[:, frame.shape[1] + 1 :])


def assert_js_agrees(small, frame):
    small.to_js("m.mjs")
    _assert_gives(small, frame, *run_js("return [m.predict(data), m.predictProba?.(data)]", records_of(frame)))
