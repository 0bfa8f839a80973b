"""However DuckDB gets the text, the rows are those that tidying every line gives."""

import gzip
import random

import pytest

from fewvote.data.files import delimited
from fewvote.data.files.tables import read_batches, read_table

ODD_LINES = [
    "",
    "size,name",
    ",",
    " , ",
    '"",""',
    '1,"a\nb"',
    '1,"a,b"',
    '1, "a" ',
    '1,  "a"',
    '1,"a" "b"',
    '1,a"b',
    '1,"a',
    "1,a,",
    "1,,a",
    "1,",
    "1_0,a",
    "NA,a",
    "Total,",
    "\nnote,",
    "# end",
]


def outcome(path, rows):
    try:
        return [
            (table.place(row), *cells)
            for table in read_batches(path, rows=rows)
            for row, cells in enumerate(zip(map(str, table.parse("size")[0]), table.text("name"), strict=True))
        ]
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("separator", ",\t ")
@pytest.mark.parametrize("odd", ODD_LINES)
def test_files_blocks_and_batches_read_as_tidied_lines_do(odd, separator, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "SAMPLE_ROWS", 12)
    monkeypatch.setattr(delimited, "TAIL_CHARACTERS", 20)
    dice = random.Random(odd + separator)
    path = tmp_path / "rows.csv"
    for position in 20, 31:
        lines = ["size,name", *(f"{row}.5," + dice.choice(["a", '"b"']) for row in range(30))]
        lines.insert(position, odd)
        text = ("\n".join(lines) + dice.choice(["", "\n"])).replace(",", separator)
        path.write_text(text, newline=dice.choice(["\n", "\n", "\r\n"]))
        with monkeypatch.context() as patch:
            patch.setattr(delimited, "_needs_tidying", lambda *_: True)
            expected = outcome(path, rows=None)
        assert outcome(path, rows=None) == expected
        assert outcome(path, rows=position) == expected


def test_many_blocks_make_one_table(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "SAMPLE_ROWS", 12)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 50)
    monkeypatch.setattr(delimited, "MIN_COLUMN_CHARACTERS", 1)
    lines = [f'{row},"a\nb"\n' if row == 30 else f"{row},a\n" for row in range(80)]
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress("".join(["size,name\n", *lines, "\nSource: us\n"]).encode()))
    table = read_table(tmp_path / "t.csv.gz")
    assert table.numbers("size").tolist() == list(range(80))
    assert table.place(79).endswith("line 82")


def test_a_plain_file_is_parsed_in_place_and_keeps_its_spelling(tmp_path, monkeypatch):
    monkeypatch.delattr(delimited, "_Blocks")
    (tmp_path / "t.csv").write_text("id,grade\nitem_1,0.50\nitem_2,1e0\n")
    table = read_table(tmp_path / "t.csv")
    assert table.numbers("grade").tolist() == [0.5, 1]
    assert table.text("grade").tolist() == ["0.50", "1e0"]
