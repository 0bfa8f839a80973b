"""The exports that take raw columns, run in real engines."""

import re
import runpy
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from fewvote.backends.sql import export
from fewvote.model.columns import UNKNOWN_CATEGORY, Columns
from fewvote.model.derived import DATE_PARTS, Derived
from fewvote.shrinking.result import StandaloneModel, standalone_model
from tests.helpers.commands import run
from tests.helpers.engines import ENGINES, assert_js_agrees, assert_sql_agrees, needs_node, run_js, run_sql
from tests.helpers.hand_built import hand_built
from tests.helpers.random_models import (
    as_regressor,
    random_model,
    random_rows,
    rows_at_each_split,
    typical_student,
    with_categories,
    with_text,
)

pytestmark = [
    pytest.mark.usefixtures("empty_folder"),
    pytest.mark.filterwarnings("ignore:Column .* has new categories"),
]
MAX_ROWS = 300
MAX_SIZE = 6000  # of the random models, so that the engines stay quick
SEEDS = [
    seed
    for seed in range(36)
    if sum(part.n_nodes * model.n_scores + part.n_weights for model in [random_model(seed)] for part in model.parts)
    < MAX_SIZE
]


def random_case(seed):
    """With gaps, unknown categories, and doubles that round onto a threshold from either side."""
    model = random_model(seed)
    model = as_regressor(model, seed) if seed % 3 == 0 and model.has_whole_scores else model
    model = with_categories(model, count=seed % 4)
    random = np.random.default_rng(seed)
    X = random.permutation(np.r_[random_rows(model), rows_at_each_split(model)])[:MAX_ROWS]
    X = X.clip(-1e38, 1e38) * (1 + random.choice([0, 0, -(2.0**-24), 2.0**-24, -(2.0**-26), 2.0**-26], X.shape))
    return standalone_model(model), pd.DataFrame(with_text(model, X)[1])


@ENGINES
@pytest.mark.parametrize("seed", SEEDS)
def test_a_query_gives_the_plain_predictor_s_answers(seed, dialect):
    assert_sql_agrees(*random_case(seed), dialect)


@needs_node
@pytest.mark.parametrize("seed", range(36))
def test_a_module_gives_the_plain_predictor_s_answers(seed):
    assert_js_agrees(*random_case(seed))


@pytest.mark.parametrize("dialect", ["spark", "bigquery", "snowflake"])
def test_the_other_dialects_give_the_same_answers_once_translated_back(dialect):
    small, frame = random_case(SEEDS[1])
    query = sqlglot.transpile(small.to_sql(dialect=dialect), read=dialect, write="duckdb")[0]
    assert run_sql(query, frame, "duckdb").prediction.tolist() == small.predict(frame).tolist()


ODD_TEXT = [
    "it's",
    'a "b"',
    "-- c",
    "/* d */",
    "e\\",
    "f\\'; DROP TABLE rows",
    "</script>",
    "`g`",
    "Été",
    "İzmir",
    "ΒΟΛΟΣ",
    "x\ny",
    "A",
    "a",
]


def odd_text_case():
    name = "kind \"; -- '"
    words = [*ODD_TEXT, "7", "True", UNKNOWN_CATEGORY]
    columns = Columns(2, [name, "fv_1"], {name: words})
    splits = [(0, code + 0.5, False, 0, 1) for code in range(len(words))]
    model = hand_built(splits, np.int8([[0, 0], [0, 1]]), True, columns=columns).model
    model = replace(model, classes=np.array(['no "', "yes'); --"]), intercepts=np.array([4, 0]))
    cells = [*words[:-1], " IT'S ", "ÉTÉ", "été", "7.0", "true", "new", "?", "", None]
    return StandaloneModel(model), pd.DataFrame({name: cells, "fv_1": 0.0})


@ENGINES
def test_names_categories_and_labels_stay_text_in_a_query(dialect):
    assert_sql_agrees(*odd_text_case(), dialect, table='my "rows"; --')


@needs_node
def test_names_categories_and_labels_stay_text_in_a_module():
    assert_js_agrees(*odd_text_case())
    assert "</script>" not in Path("m.mjs").read_text()


def dates_case(format="%Y-%m-%d", spelling="%Y-%m-%d %H:%M:%S"):
    random = np.random.default_rng(0)
    columns = Columns(1, ["when"], dates={"when": format}, derived=[Derived("when", kind) for kind in DATE_PARTS])
    splits = [(feature, edge, True, 0, 1) for feature in range(6) for edge in (2.5, 5.5, 11.5, 20.5, 200.5)]
    model = hand_built([(0, 0.5, True, 0, 1)], np.int8([[0, 0], [0, 1]]), True).model
    trees = hand_built(splits, np.int8([[0, 0], [0, 1]]), True, columns=columns).model
    times = pd.Series(pd.to_datetime(random.integers(-3 * 10**7, 2 * 10**9, 200), unit="s"))
    return StandaloneModel(replace(trees, link=replace(model.link, scale=0.1))), pd.DataFrame(
        {"when": [*times.dt.strftime(spelling), None]}
    )


@ENGINES
@pytest.mark.parametrize("types", [None, {"when": "TIMESTAMP"}], ids=["text", "timestamps"])
@pytest.mark.parametrize("format", ["%Y-%m-%d", "%d/%m/%Y"])
def test_dates_in_a_query(format, types, dialect):
    assert_sql_agrees(*dates_case(format), dialect, types=types)


@ENGINES
def test_booleans_are_numbers_in_a_query(dialect):
    small = hand_built([(0, 0.5, True, 0, 1)], np.eye(2))
    frame = pd.DataFrame({"x0": ["True", "false"], "x1": 0.0})
    found = run_sql(small.to_sql(dialect=dialect), frame, dialect, types={"x0": "BOOLEAN"})
    assert found.prediction.tolist() == small.predict([[1, 0], [0, 0]]).tolist()


@ENGINES
def test_a_query_never_guesses_at_a_date_or_a_number(dialect):
    small, _ = dates_case("%d/%m/%Y")
    with pytest.raises(Exception, match="write 2024-12-31"):
        run_sql(small.to_sql(dialect=dialect), pd.DataFrame({"when": ["01/02/2024"]}), dialect)
    small = hand_built([(0, 0.5, True, 0, 1)], np.eye(2))
    with pytest.raises(Exception, match="many"):
        run_sql(small.to_sql(dialect=dialect), pd.DataFrame({"x0": ["many"], "x1": [0]}), dialect)


@needs_node
@pytest.mark.parametrize(
    ("format", "time"),
    [("%Y-%m-%d", "T%H:%M:%S-03:30"), ("%d/%m/%y", " %I:%M %p"), ("%B %d, %Y", ""), ("%d.%m.%Y", " %H:%M")],
)
def test_dates_in_a_module(format, time):
    small, frame = dates_case(format, format + time)
    assert_js_agrees(small, frame)
    by_object, by_text = run_js(
        'return [new Date(86400e3 * 1.5), "1970-01-02 12:00"].map(when => m.predictProba({when}))'
    )
    assert by_object == by_text


@needs_node
@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"a": 1, "B": 2}, "lacks column b. Is one of B"),
        ({"a": 1}, "Give null"),
        ({"a": "many", "b": 1}, "a takes a finite"),
    ],
)
def test_a_bad_record_is_named(record, message):
    hand_built([(0, 0.5, True, 0, 1)], np.eye(2), columns=Columns(2, ["a", "b"])).to_js("m.mjs")
    assert message in run_js("try { m.predict(data) } catch (error) { return error.message }", record)


@needs_node
def test_a_module_without_names_takes_arrays_and_a_form_s_text():
    hand_built([(0, 0.5, True, 0, 1)], np.eye(2)).to_js("m.mjs")
    assert run_js('return [m.predict([1, 0]), m.predict([["0.2", 0], [true, 0], ["", 0]])]') == [1, [0, 1, 0]]


@pytest.mark.parametrize("method", ["net", "refit"])
def test_a_module_is_about_as_small_as_the_file(method, forest, split):
    small = fv.shrink(forest, split.X, split.y, method=method, max_bytes=1500)
    small.to_js("m.mjs")
    assert Path("m.mjs").stat().st_size <= 3000 + 2 * small.n_bytes_


@ENGINES
def test_a_very_deep_tree_stays_within_the_engines_limits(dialect):
    X = pd.DataFrame({"a": np.r_[np.arange(150.0), -np.arange(1.0, 150)]})
    tree = DecisionTreeClassifier().fit(X, X.a % 2)
    assert tree.get_depth() > 100
    assert_sql_agrees(fv.shrink([tree], X, X.a % 2, method="first", max_members=1), X, dialect)


def test_a_model_past_a_limit_is_refused(monkeypatch):
    small = StandaloneModel(typical_student(0))
    with pytest.raises(fv.InputError, match=r"dialect 'oracle'.*duckdb"):
        small.to_sql(dialect="oracle")
    for limit, message in ({"max_columns": 3}, "columns"), ({"max_characters": 100}, "characters"):
        monkeypatch.setitem(export.DIALECTS, "tiny", replace(export.DIALECTS["duckdb"], **limit))
        monkeypatch.setitem(export.DIALECTS, "duckdb", export.DIALECTS["tiny"])
        with pytest.raises(fv.InputError, match=f"{message}.*Shrink the model further"):
            small.to_sql()
        monkeypatch.undo()
    with pytest.raises(fv.InputError, match="cannot keep as text"):
        small.to_sql(table="${x}", dialect="spark")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_example_page_predicts_in_a_browser(empty_folder):
    example = Path(__file__).parents[2] / "examples" / "web"
    shutil.copy(example / "index.html", ".")
    runpy.run_path(str(example / "make_model.py"))
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=empty_folder))
    with server, ThreadPoolExecutor() as pool:
        pool.submit(server.serve_forever)
        flags = [
            "--headless",
            "--no-sandbox",
            "--dump-dom",
            "--virtual-time-budget=5000",
            f"--user-data-dir={empty_folder}",
        ]
        shown = subprocess.run(
            ["chromium", *flags, f"http://127.0.0.1:{server.server_port}"], capture_output=True, text=True
        )
        server.shutdown()
    record = {
        name: float(value) for name, value in re.findall(r'name="([^"]+)" type="number".*value="(.*)"', shown.stdout)
    }
    small = fv.load("iris.fewvote")
    assert f"{small.predict(record)[0]}, {small.predict_proba(record).max():.0%} sure" in shown.stdout


def test_the_command_line_writes_both():
    small = StandaloneModel(typical_student(0))
    small.save("m.fewvote")
    run("export m.fewvote m.sql --table sales.rows --dialect postgres")
    assert Path("m.sql").read_text().strip() == small.to_sql(table="sales.rows", dialect="postgres")
    assert '"sales"."rows"' in Path("m.sql").read_text()
    run("export m.fewvote m.mjs")
    assert "export const predict" in Path("m.mjs").read_text()
    assert "--dialect is for .sql" in run("export m.fewvote m.mjs --dialect spark", exit_code=2).output
