"""Nested JSON, as judges' logs have it, becomes columns with dotted names."""

import json
from pathlib import Path

import numpy as np
import pytest

from fewvote.blending.files import read_predictions
from fewvote.data.files.flatten import MAX_DEPTH, MAX_FIELDS
from fewvote.data.files.tables import TableFormat, read_table
from fewvote.data.roles import Roles
from fewvote.errors import InputError

ROWS = [{"id": "q1", "v": "a"}, {"id": "q2", "v": "b"}, {"id": "q3", "v": "a"}]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines(records, path="t.jsonl"):
    Path(path).write_text("\n".join(map(json.dumps, records)))
    return path


def document(value, path="t.json"):
    Path(path).write_text(json.dumps(value, indent=1))
    return path


def cells(path, **options):
    table = read_table(path, TableFormat(**options))
    return {name: "nested" if table.is_nested(name) else table.text(name).tolist() for name in table.names}


def vote(judge, verdict):
    return {"verdict": verdict, "judge": judge}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([{"a": {"b": 3}}, None], {"x.a.b": ["3", None]}),
        ([[0.25, 0.75], []], {"x.0": ["0.25", None], "x.1": ["0.75", None]}),
        ([[{"m": {"c": "hi"}}], None], {"x.0.m.c": ["hi", None]}),
        (
            [[vote("ann", "y"), vote("b'o", "y")], [vote("b'o", "n"), vote("ann", "y")]],
            {"x.ann.verdict": ["y", "y"], "x.b'o.verdict": ["y", "n"]},
        ),
        (['{"v": "y"}', ' {"v": "n"}', '{"v": '], {"x": [None, None, '{"v":'], "x.v": ["y", "n", None]}),
        (['{"v": 1}', "so", "no"], {"x": ['{"v": 1}', "so", "no"]}),
        ([{"v": "y"}, "timeout", {}], {"x": [None, "timeout", None], "x.v": ["y", None, None]}),
        ([[1], "timeout"], {"x": [None, "timeout"], "x.0": ["1", None]}),
        ([{}, {}], {"x": [None, None]}),
        ([[], []], {"x": [None, None]}),
        ([["a"], ["b", "a"]], {"x.0": ["a", "b"], "x.1": [None, "a"]}),
        ([[{"v": "y"}, {"v": "y"}]], {"x.0.v": ["y"], "x.1.v": ["y"]}),
        ([[{"v": "y"}, {"v": "y"}], [{"v": "n"}]], {"x.0.v": ["y", "n"], "x.1.v": ["y", None]}),
        ([[{"decision": "y"}, {"decision": "n"}]], {"x.0.decision": ["y"], "x.1.decision": ["n"]}),
        ([[{"vote": "y", "p": 0.75}, {"vote": "n", "p": 0.25}]], {"x.y.p": ["0.75"], "x.n.p": ["0.25"]}),
        ([{"a": 1}, {"A": 2}], {"x.a": ["1", None], "x.A": [None, "2"]}),
        ([{"a/b": {"*": 1, '~0 "': 2}}], {"x.a/b.*": ["1"], 'x.a/b.~0 "': ["2"]}),
        ([[0] * (MAX_FIELDS + 1)], {"x": "nested"}),
        ([dict.fromkeys(range(MAX_FIELDS + 1), 0)], {"x": "nested"}),
    ],
    ids=range(19),
)
def test_nested_values_become_columns(values, expected):
    assert cells(lines({"x": value} for value in values)) == expected


def test_what_is_too_deep_is_refused_when_used():
    value = 1
    for _ in range(MAX_DEPTH + 1):
        value = {"a": value}
    with pytest.raises(InputError, match="is nested"):
        read_table(lines([value])).text(".".join("a" * (MAX_DEPTH + 1)))


@pytest.mark.parametrize(
    "value",
    [
        {"model": "m", "results": ROWS},
        {"config": {"graders": [{"id": "g"}]}, "run": {"version": 3, "cases": ROWS}},
        {row["id"]: {"v": row["v"]} for row in ROWS},
        {"model": "m", "by_id": {row["id"]: {"v": row["v"]} for row in ROWS}},
    ],
    ids=range(4),
)
def test_records_are_found_inside_one_object(value):
    assert cells(document(value)) == {"id": ["q1", "q2", "q3"], "v": ["a", "b", "a"]}


def test_a_key_never_replaces_a_records_own_id():
    assert cells(document({"a": {"id": 1}, "b": {"id": 2}})) == {"key": ["a", "b"], "id": ["1", "2"]}


def test_no_set_of_records_and_no_repeated_id_is_passed_over_in_silence():
    with pytest.raises(InputError, match=r"sheet='train'\n.*sheet='test'"):
        read_table(document({"train": ROWS, "test": ROWS[1:]}))
    assert cells("t.json", sheet="test")["id"] == ["q2", "q3"]
    Path("t.json").write_text('{"q1": {"v": 1}, "q2": {"v": 2}, "q1": {"v": 3}}')
    with pytest.raises(InputError, match="'q1' 2 times"):
        read_table("t.json")


def test_ignoring_a_field_ignores_what_is_inside_it():
    table = read_table(lines([{"y": 1, "usage": {"in": 1, "out": [2]}, "usages": 3}]))
    assert Roles(ignore=["usage"]).find_in(table, "y").ignore == ["usage.in", "usage.out.0"]


@pytest.mark.parametrize("shape", ["long", "list of votes", "reply", "wrapped"])
def test_judges_logs_need_no_option(shape):
    judges = ["ann", "bob", "cy"]
    votes = np.random.default_rng(0).choice(["fail", "pass"], (3, 30)).tolist()
    truth = document({f"q{i}": votes[0][i] for i in range(30)}, "truth.json")
    Path("p").mkdir()

    def record(j, i):
        output = {"verdict": votes[j][i], "reason": f"r{i}"}
        return {"id": f"q{i}", "judge": {"model": judges[j]}, "output": output, "usage": {"total_tokens": 9 + i}}

    if shape == "long":
        lines([record(j, i) for i in range(30) for j in range(3)], "p/log.jsonl")
    elif shape == "list of votes":
        panels = [[vote(judges[j % 3], votes[j % 3][i]) for j in range(i, i + 3)] for i in range(30)]
        lines(
            [{"id": f"q{i}", "meta": {"gold": votes[0][i]}, "votes": panel} for i, panel in enumerate(panels)],
            "p/log.jsonl",
        )
    for j, judge in enumerate(judges):
        if shape == "wrapped":
            document({"run": 1, "results": [record(j, i) for i in range(30)]}, f"p/{judge}.json")
        elif shape == "reply":
            replies = [{"role": "assistant", "content": json.dumps(record(j, i)["output"])} for i in range(30)]
            lines(
                [{"id": f"{j}-{i}", "custom_id": f"q{i}", "choices": [{"message": m}]} for i, m in enumerate(replies)],
                f"p/{judge}.jsonl",
            )
    found = read_predictions("p", truth)
    assert [name.removeprefix("votes.").removesuffix(".verdict") for name in found.profile.names] == judges
    assert found.profile.classes[found.profile.proba.argmax(axis=2)].tolist() == votes
    assert found.y.tolist() == votes[0]
