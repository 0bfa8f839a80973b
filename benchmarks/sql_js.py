"""A student's query beside orbital's for its teacher, and its ES module beside onnxruntime-web.

    python benchmarks/sql_js.py FOLDER NODE_FOLDER

FOLDER holds the tables of flash.py, and NODE_FOLDER has seen `npm install onnxruntime-web`. It also needs orbital.
The teacher is 200 boosted trees of depth 5 behind an imputer and one-hot encoding. The student is the first that a few
sizes give within 0.005 of its score on the test rows. Queries run in DuckDB on one thread, over 100,000 rows.
"""

import argparse
import json
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import orbital
import orbital.types
import pandas as pd
from flash import NUMBERS, read
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from timing import print_frame, time_ratio

import fewvote as fv

TABLES = ("magic", "flights", "diamonds")
SIZES = (700, 1000, 1500, 2000, 3000, 5000)
MAX_DROP = 0.005
N_ROWS = 100_000
TIMING = """
import { readFileSync } from "node:fs";
const records = JSON.parse(readFileSync("records.json")), matrix = JSON.parse(readFileSync("matrix.json"));
const start = performance.now();
let one;
if (process.argv[2] == "module") {
  const { predict } = await import("./m.mjs");
  one = at => predict(records[at]);
} else {
  const ort = await import("onnxruntime-web");
  ort.env.wasm.numThreads = 1;
  const session = await ort.InferenceSession.create(readFileSync("m.onnx"));
  const [type, Numbers] = process.argv[3] == "float64" ? ["float64", Float64Array] : ["float32", Float32Array];
  one = at => session.run({ X: new ort.Tensor(type, Numbers.from(matrix[at], x => x ?? NaN), [1, matrix[at].length]) });
}
await one(0);
const first = performance.now() - start;
let later = Infinity;
for (let turn = 0; turn < 5; turn++) {
  const begun = performance.now();
  for (let at = 0; at < records.length; at++) await one(at);
  later = Math.min(later, (performance.now() - begun) / records.length);
}
console.log(JSON.stringify([first, later]));
"""


def teacher_and_student(folder: Path, table: str) -> tuple[Any, Any, pd.DataFrame, float]:
    split = read(folder, table, 0)
    texts = list(split.X.select_dtypes("category"))
    numbers = [name for name in split.X if name not in texts]
    X, X_test = (
        rows.astype(dict.fromkeys(texts, str) | dict.fromkeys(numbers, float)) for rows in (split.X, split.X_test)
    )
    columns = make_column_transformer((SimpleImputer(), numbers), (OneHotEncoder(handle_unknown="ignore"), texts))
    kind = GradientBoostingRegressor if table in NUMBERS else GradientBoostingClassifier
    teacher = make_pipeline(columns, kind(n_estimators=200, max_depth=5, random_state=0)).fit(X, split.y)
    for size in SIZES:
        small = fv.shrink(teacher, X, split.y, max_bytes=size)
        if (drop := teacher.score(X_test, split.y_test) - small.score(X_test, split.y_test)) <= MAX_DROP:
            break
    return teacher, small, X_test, drop


def in_sql(teacher: Any, small: Any, X: pd.DataFrame) -> dict[str, float]:
    kinds = {
        name: orbital.types.DoubleColumnType() if X[name].dtype == float else orbital.types.StringColumnType()
        for name in X
    }
    theirs = orbital.export_sql("given", orbital.parse_pipeline(teacher, features=kinds), dialect="duckdb")
    ours = small.to_sql(table="given")
    connection = duckdb.connect(config={"threads": 1})
    connection.from_df(X.sample(N_ROWS, replace=True, random_state=0)).create("given")
    runs = (partial(connection.execute, f"CREATE OR REPLACE TABLE scored AS {query}") for query in (theirs, ours))
    return {
        "query kB": len(ours) / 1000,
        "times shorter": len(theirs) / len(ours),
        "times faster": time_ratio(*runs, 2),
    }


def in_node(small: Any, X: pd.DataFrame, folder: Path) -> dict[str, float]:
    """ONNX Runtime is spared the reading of text: it gets rows of numbers."""
    small.to_js(folder / "m.mjs")
    small.to_onnx(folder / "m.onnx")
    columns = small.input_columns
    (folder / "records.json").write_text(X[:2000].to_json(orient="records"))
    matrix = columns.encode(X[:2000].to_numpy(object), warn=False)[:, : columns.count]
    (folder / "matrix.json").write_text(pd.DataFrame(matrix).to_json(orient="values"))
    (folder / "timing.mjs").write_text(TIMING)
    kind = "float32" if all(formula.is_whole for formula in columns.formulas) else "float64"

    def timed(side: str) -> list[float]:
        return json.loads(subprocess.check_output(["node", "timing.mjs", side, kind], cwd=folder))

    ours, theirs = np.min([[timed("module"), timed("onnx")] for _ in range(3)], axis=0)
    first, later = theirs / ours
    return {"module bytes": (folder / "m.mjs").stat().st_size, "first row sooner": first, "later rows faster": later}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("node_folder", type=Path)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    arguments = parser.parse_args()
    rows = {}
    for table in arguments.tables:
        teacher, small, X, drop = teacher_and_student(arguments.folder, table)
        rows[table] = {"student": small.report_.method, "drop": drop, "file bytes": small.n_bytes_}
        rows[table] |= in_sql(teacher, small, X) | in_node(small, X, arguments.node_folder)
    print_frame("SQL and JavaScript", pd.DataFrame.from_dict(rows, orient="index").rename_axis("table"), 4)


if __name__ == "__main__":
    main()
