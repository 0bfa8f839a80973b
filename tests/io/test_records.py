"""Rows read in chunks equal rows read one at a time."""

import random
from pathlib import Path

import pytest

from fewvote.io import records
from fewvote.io.layout import TableFormat

ODD_LINES = [
    "",
    "size,name",
    ",",
    '"",""',
    '1,"a\nb"',
    '1,"a,b"',
    '1, "a" ',
    '1,a"b',
    "1,a,",
    "1,,a",
    "Total,",
    "# end",
]


def outcome(lines):
    try:
        return list(records.read_records(Path("rows.csv"), lines, TableFormat())[1])
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("separator", ",\t ")
def test_chunks_change_nothing(separator, monkeypatch):
    monkeypatch.setattr(records, "_SAMPLE_ROWS", 12)
    dice = random.Random(0)
    for odd in ODD_LINES * 10:
        lines = ["size,name", *(f"{row}.5," + dice.choice(["a", '"b"']) for row in range(dice.randrange(30, 70)))]
        lines.insert(dice.choice([len(lines), 27, dice.randrange(12, len(lines))]), odd)
        lines = ("\n".join(lines) + dice.choice(["", "\n"])).replace(",", separator).splitlines(keepends=True)
        monkeypatch.setattr(records, "_CHUNK_ROWS", 16)
        chunked = outcome(lines)
        monkeypatch.setattr(records, "_CHUNK_ROWS", 1)
        assert chunked == outcome(lines)
