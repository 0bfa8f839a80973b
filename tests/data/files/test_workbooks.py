"""A workbook as people save it gives what its clean CSV file gives."""

import json
import sys
from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import fewvote as fv
from fewvote.data.files.tables import TableFormat, read_batches, read_table
from fewvote.data.raw_column import RawColumn
from fewvote.errors import InputError
from tests.helpers.commands import run

HEADER = ["id", "size", "when", "ok", "kind"]
ROWS = [
    [4_000_000_001, 1.234, date(2024, 1, 31), True, 'Zoë, "Z"'],
    [4_000_000_002, "#N/A", datetime(2024, 2, 1, 12), False, "#N/A"],
    [4_000_000_003, 2.125, date(2024, 2, 2), True, "two\nlines"],
    [4_000_000_004, 7, date(2024, 2, 3), False, "01"],
]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, merged=(), **sheets):
    book = openpyxl.Workbook()  # its first sheet stays empty
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(path)
    return path


def spaced(row):
    return [None, None, *row[:2], None, *row[2:]]


@pytest.mark.parametrize(
    ("rows", "last_row"),
    [
        ([HEADER, *ROWS], 5),
        ([["Results"], [], HEADER, *ROWS[:2], [], *ROWS[2:], [], ["Source: us"]], 8),
        ([[], [], *map(spaced, [HEADER, *ROWS])], 7),
        ([["Results"], *map(spaced, [HEADER, *ROWS]), [], ["Source: us"]], 6),
        ([HEADER, *ROWS, ["Total", 10.359]], 5),
    ],
    ids=["plain", "title and gaps", "margins", "title in the margin", "total"],
)
@pytest.mark.parametrize("format", [TableFormat(), TableFormat(";", ",", "cp1252")], ids=["default", "for other files"])
def test_a_sheet_is_read_like_its_clean_csv(rows, last_row, format):
    table = read_table(save("t.xlsx", data=rows), format)
    assert table.names == HEADER
    assert table.text("id").tolist() == [str(row[0]) for row in ROWS]
    np.testing.assert_array_equal(table.numbers("size"), [1.234, np.nan, 2.125, 7])
    assert RawColumn.of_table(table, "when").days().tolist() == [19753, 19754.5, 19755, 19756]
    assert table.labels("ok").tolist() == [True, False, True, False]
    assert table.text("kind").tolist() == ['Zoë, "Z"', None, "two lines", "01"]
    assert table.place(3) == f"t.xlsx, sheet 'data', row {last_row}"


def test_batches_keep_every_row_of_a_single_column():
    batches = read_batches(save("t.xlsx", data=[["x"], [0.5], ["#N/A"], [], [2]]), rows=2)
    np.testing.assert_array_equal(np.concatenate([batch.numbers("x") for batch in batches]), [0.5, np.nan, 2])


def test_an_error_cell_among_numbers_is_named_with_its_row():
    table = read_table(save("t.xlsx", data=[[], ["a", "b"], *([n, n / 7] for n in range(20)), [20, "#DIV/0!"]]))
    with pytest.raises(InputError, match="row 23: '#DIV/0!' in column 'b'"):
        table.features("b")


def test_a_merged_cell_stands_for_each_of_its_rows():
    rows = [[], [None, "item", "x"], [None, "a", 1], [None, None, 2], [None, "b", 3]]
    table = read_table(save("t.xlsx", merged=["B3:B4", "H9:H12"], data=rows))
    assert table.text("item").tolist() == ["a", "a", "b"]


def test_several_sheets_need_a_name():
    save("t.xlsx", Train=[["x"], [1]], Test=[["x"], [2]])
    assert read_table("t.xlsx", TableFormat(sheet="test")).numbers("x").tolist() == [2]
    for sheet, cause in (
        (None, "several sheets.*Train.*Test.*--sheet"),
        ("tset", "no sheet 'tset'"),
        ("Sheet", "nothing"),
    ):
        with pytest.raises(InputError, match=cause):
            read_table("t.xlsx", TableFormat(sheet=sheet))


def test_a_damaged_or_empty_workbook_is_refused():
    with pytest.raises(InputError, match=r"t\.xlsx is empty"):
        read_table(save("t.xlsx"))
    Path("t.xlsx").write_bytes(Path("t.xlsx").read_bytes()[:-200])
    with pytest.raises(InputError, match=r"t\.xlsx, which may be damaged"):
        read_table("t.xlsx")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    assert ".[excel]" in run(f"study {save('t.xlsx', data=[HEADER, *ROWS])} --target ok", 2).stderr
    Path("votes.csv").write_text("id,ann,bob\nq1,yes,yes\nq2,no,yes\nq3,no,no\n")
    with pytest.warns(UserWarning, match="t.xlsx"):
        assert fv.read_predictions(".", ignore="*.xlsx").profile.names == ["ann", "bob"]


def test_a_folder_of_workbooks_has_no_lock_file_or_copy_for_a_member():
    Path("p").mkdir()
    votes = [["id", "verdict"], [1, "yes"], [2, "no"], [3, "no"]]
    for name in "ab":
        save(f"p/{name}.xlsx", votes=votes, notes=[["Run on Monday"]])
    Path("p/~$a.xlsx").write_bytes(b"\x03Ann" + b"\0" * 160)
    save("truth.xlsx", Sheet1=[["id", "label"], [3, "yes"], [2, "no"], [1, "no"]])
    for paths in "p", sorted(Path("p").glob("*.xlsx")):
        found = fv.read_predictions(paths, "truth.xlsx", sheet="votes")
        assert list(found.profile.names) == ["a", "b"]
        assert found.y.tolist() == ["no", "no", "yes"]

    Path("p/a.csv").write_text("id,verdict\n1,yes\n2,no\n3,no\n")
    with pytest.warns(UserWarning, match="Ignored"):
        assert list(fv.read_predictions("p", "truth.xlsx", sheet="votes").profile.names) == ["a", "b"]


def test_the_commands_give_what_they_give_for_csv():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=120).round(3), "kind": rng.choice(["a", "b"], 120)})
    frame["y"] = (frame.x > 0) ^ (frame.kind == "a")
    frame.to_csv("t.csv", index=False)
    save("t.xlsx", notes=[["About"]], data=[["Survey"], [], list(frame), *frame.to_numpy().tolist()])

    def results(data):
        run(f"shrink {data} --target y --trees 4 --method first --max-members 2 --out m.fewvote")
        study = json.loads(run(f"study {data} --target y --folds 2 --repeats 1 --rule mean --json").stdout)
        return run(f"predict m.fewvote {data} --proba").stdout, study["members"]

    assert results("t.xlsx --sheet data") == results("t.csv")


def test_formulas_with_no_saved_result_are_named():
    save("t.xlsx", data=[["id", "x"], [1, 2], [2, "=B2*2"], [3, '=IF(B2<3,"a","")']])
    with pytest.warns(UserWarning, match=r"no saved result.*: 2 \('B3', 'B4'\)"):
        assert read_table("t.xlsx").text("x").tolist() == ["2", None, None]
