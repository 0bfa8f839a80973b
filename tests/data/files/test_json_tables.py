"""JSON Lines and JSON records are tables."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

from fewvote.data.files.tables import TableFormat, read_batches, read_table
from fewvote.errors import InputError

RECORDS = [
    {"id": "01", "size": 1.5, "when": "2024-01-31", "ok": True, "it's": 'Zoë, "Z"'},
    {"size": float("nan"), "id": "02", "when": "2024-02-01", "ok": False, "it's": None},
    {"id": "03", "size": 4_000_000_001, "when": "2024-02-02", "ok": True, "late": 7},
]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("t.jsonl", LINES.encode(), "utf-8"),
        ("t.NDJSON", LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"), "utf-8"),
        ("t.txt", LINES.encode(), "utf-8"),
        ("t.jsonl.gz", gzip.compress(LINES.encode()), "utf-8"),
        ("t.json", LINES.encode("utf-16"), "utf-16"),
        ("t.json", json.dumps(RECORDS, indent=2).encode(), "utf-8"),
        ("t.json.gz", gzip.compress(json.dumps(RECORDS).encode()), "utf-8"),
    ],
    ids=range(7),
)
def test_records_are_read_with_their_spelling(tmp_path, name, content, encoding):
    (tmp_path / name).write_bytes(content)
    table = read_table(tmp_path / name, TableFormat(encoding=encoding))
    assert table.names == ["id", "size", "when", "ok", "it's", "late"]
    assert table.text("id").tolist() == ["01", "02", "03"]
    assert table.text("it's").tolist() == ['Zoë, "Z"', None, None]
    assert table.text("when")[0] == "2024-01-31"
    assert table.labels("ok").tolist() == [True, False, True]
    np.testing.assert_array_equal(table.numbers("size"), [1.5, np.nan, 4_000_000_001])
    np.testing.assert_array_equal(table.numbers("late"), [np.nan, np.nan, 7])


def test_batches_keep_the_order_and_a_key_that_comes_late(tmp_path):
    numbers = np.random.default_rng(0).normal(size=30_000).tolist()
    records = [*({"x": x} for x in numbers), {"x": 0, "late": "here"}]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    batches = list(read_batches(tmp_path / "t.jsonl", rows=20_000))
    assert np.concatenate([batch.numbers("x") for batch in batches]).tolist() == [*numbers, 0]
    assert [batch.text("late")[-1] for batch in batches] == [None, "here"]
    assert batches[1].place(0).endswith("t.jsonl, record 20001")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINES[:-9], "Cannot read the JSON in .*t.json"),
        (json.dumps(RECORDS)[:-1], "Cannot read the JSON in .*t.json"),
        (pd.DataFrame(RECORDS * 3).to_json(), 'orient="records"'),
        (pd.DataFrame(RECORDS).to_json(orient="split"), 'orient="records"'),
        ("[[1, 2], [3, 4]]", "not records"),
        ('{"a": 1}\n3\n', "not records"),
        ('{"a": 1}\n{"A": 2}', "differ at most in case"),
        ('{"": 1, "a": 2}', "key with no name"),
        ("[]", "is empty"),
        ("", "is empty"),
    ],
    ids=range(10),
)
def test_other_json_is_refused(tmp_path, text, message):
    (tmp_path / "t.json").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.json")
