"""Months and days agree with datetime, in Python and in the exports."""

from datetime import date, timedelta

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fewvote.backends.onnx.export import with_formulas
from fewvote.backends.onnx.graph import Graph
from fewvote.model.columns import Columns
from fewvote.model.derived import CALENDAR_KINDS, Derived
from tests.helpers.exports import COMPILERS, run_c
from tests.helpers.hand_built import hand_built

pytestmark = pytest.mark.usefixtures("empty_folder")

# Every day of more than 400 years, and some from the year 1 to 9999.
DAYS = np.r_[-26_000:125_000, -719_162:2_932_896:997]
DATES = [date(1970, 1, 1) + timedelta(day) for day in DAYS.tolist()]
EXPECTED = np.array([(day.month, day.day, day.timetuple().tm_yday) for day in DATES] + [(np.nan,) * 3])
ROWS = np.r_[DAYS + 0.75, np.nan][:, None]
PRINT_FEATURES = """
    VALUE row[1];
    while (fread(row, sizeof row, 1, stdin))
        for (int32_t feature = 1; feature <= 3; feature++) {
            int32_t key = m_key(row, false, feature);
            fwrite(&key, sizeof key, 1, stdout);
        }
"""


def calendar(*more):
    return Columns(1, ["t"], derived=[Derived("t", kind) for kind in (*CALENDAR_KINDS, *more)])


def test_python():
    assert_array_equal(calendar().encode(ROWS)[:, 1:], EXPECTED)


def test_onnx():
    import onnxruntime

    graph = Graph()
    output = graph.tensor(with_formulas(graph, "X", calendar().formulas), np.float32, 4)
    model = graph.to_model([graph.tensor("X", np.float64, 1)], [output])
    features = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"X": ROWS})[0]
    assert_array_equal(features[:, 1:], EXPECTED)


@pytest.mark.parametrize("language", COMPILERS)
@pytest.mark.parametrize("more", [(), ("weekday",), ("weekday", "hour")])
def test_c(more, language):
    columns = calendar(*more)
    stumps = [(feature, 5, False, 0, feature) for feature in range(1, columns.n_features)]
    hand_built(stumps, np.eye(columns.n_features), columns=columns).to_c("m.h")
    rows = ROWS if "hour" in more else ROWS.astype(np.float32)
    program = PRINT_FEATURES.replace("VALUE", "double" if "hour" in more else "float")
    keys = run_c(program, rows.tobytes(), language=language)  # a positive float's key is its bits
    assert_array_equal(np.frombuffer(keys, np.float32).reshape(-1, 3), EXPECTED)
