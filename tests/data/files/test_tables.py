import csv
import gzip
import io
import stat
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from fewvote.data.files.output import write_table
from fewvote.data.files.tables import TableFormat, read_batches, read_table
from fewvote.runtime.atomic import atomic_path

HEADER = "size,town,label\n"
BODY = "1.5,Köln,yes\n2,New York,no\n,NA,yes\n-4.25,?,no\n"
CLEAN = HEADER + BODY


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, TableFormat(**options))

    return write_and_read


@pytest.fixture
def column(read):
    return lambda *cells, **options: read("id;x\n" + "".join(f"r{i};{c}\n" for i, c in enumerate(cells)), **options)


def assert_clean(table):
    assert table.names == ["size", "town", "label"]
    assert_array_equal(table.features("size"), [1.5, 2, np.nan, -4.25])
    assert table.features("town").tolist() == ["Köln", "New York", "NA", None]
    assert table.labels("label").tolist() == ["yes", "no", "yes", "no"]


SAVED_AS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-4.25", '"-4,25"'),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Survey, final\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("no\n", "no\n\n,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces around quotes": CLEAN.replace("New York", ' "New York" '),
    "no-break space": CLEAN.replace(" ", "\xa0"),
    "repeated header": CLEAN.replace(",NA", HEADER + ",NA"),
    "totals": CLEAN + "Total,,\n",
    "note": CLEAN + "\nFrom the 2020 census\n",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(read, form):
    assert_clean(read(SAVED_AS[form]))


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "utf-16"])
def test_another_encoding_must_be_named(read, encoding):
    assert_clean(read(CLEAN.encode(encoding), encoding=encoding))
    with pytest.raises(ValueError, match="--encoding"):
        read(CLEAN.encode(encoding))


def test_options_settle_the_layout(read):
    text = "a:b:c\n" + CLEAN.replace(",", ":").replace(".", ",")
    assert_clean(read(text, separator=":", decimal=",", skip_rows=1, header=True))
    assert read(CLEAN, header=False).n_rows == 5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (CLEAN + "5,Oslo\n6,Rome,no\n", "line 6 has 2 cells"),
        (CLEAN + "5,Oslo,no,extra\n", "line 6 has 4 cells"),
        (CLEAN + '5,"Oslo,no\n', "line 6: a quote is never closed"),
        ("a,a\n1,2\n", "2 columns named 'a'"),
        ("0,1,2\n1,1,0\n2,0,1\n", "could be column names or data"),
        ("p\n0,5\n0,25\n0,75\n", "--decimal"),
        ("id,x\na,1\nb,2\nTotal,3\n", "row of totals"),
        pytest.param("1," * 100_000 + "1\n", "100,001 columns", id="too wide"),
        pytest.param(gzip.compress(CLEAN.encode())[:-12], "cut off", id="cut gzip"),
        (b"PAR1 and no more", "cut off"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_a_refusal_names_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("options", [{"separator": "ab"}, {"decimal": ";"}, {"skip_rows": -1}, {"encoding": "x"}])
def test_bad_options_are_named(read, options):
    with pytest.raises(ValueError, match="--" + next(iter(options)).replace("_", "-")):
        read(CLEAN, **options)


@pytest.mark.parametrize(
    ("content", "names", "n_rows"),
    [
        ("q49 0 p3659 3\nq49  0 p11 2\nq50 0 p12 0\n", ["column1", "column2", "column3", "column4"], 3),
        ("1\t1\t4\n1\t2\t3\n", ["column1", "column2", "column3"], 2),
        ("i1,ann,cat\ni1,bob,dog\ni2,ann,cat\n", ["column1", "column2", "column3"], 3),
        ("0,1\n1,0\n2,1\n", ["column1", "column2"], 3),
        ("0,1,2\n0.1,0.2,0.7\n1.0,0.0,0.0\n", ["0", "1", "2"], 2),
        ("id,1,2,5\na,0.1,0.2,0.7\nb,0.5,0.5,0.0\n", ["id", "1", "2", "5"], 2),
        (",0\n0,3\n1,4\n", ["", "0"], 2),
        (",label\n0,cat\n1,dog\n", ["", "label"], 2),
        ("label\nvery good\nvery bad\n", ["label"], 2),
        ('p\n0.5\n""\n0.25\n', ["p"], 3),
    ],
)
def test_headers_are_told_from_data(read, content, names, n_rows):
    table = read(content)
    assert (table.names, table.n_rows, table.has_header) == (names, n_rows, names[0] != "column1")


def test_quoted_cells_and_the_lines_after_them(read):
    table = read('Title\n\nx,note\n1,"a,\n\n""b"""\n\n2,5" pipe\n')
    assert table.text("note").tolist() == ['a,\n\n"b"', '5" pipe']
    assert table.place(1).endswith("data.csv, line 8")


def test_find(read):
    table = read(CLEAN)
    assert table.find(" Label ") == "label"
    with pytest.raises(ValueError, match=r"data\.csv has no column 'lable'.*'label'"):
        table.find("lable")


def test_missing_markers(column):
    table = column("1e-2", "", "?", "NA", " n/a ", "NaN", "null", "#N/A", "\u22123")
    assert table.is_numeric("x")
    assert_array_equal(table.numbers("x"), [0.01, *[np.nan] * 7, -3])


@pytest.mark.parametrize("stray", ["12 kg", "1,234.5", "1_0", "inf"])
def test_a_slip_does_not_turn_numbers_into_categories(column, stray):
    with pytest.raises(ValueError, match=f"line 4: '{stray}' in column 'x'"):
        column(1.5, 2, stray, 4, 5).features("x")


def test_a_recurring_word_among_few_numbers_is_a_category(column):
    cells = ["0", "1", "2", "0", "1", "3+"] * 5
    assert column(*cells).features("x").tolist() == cells


def test_an_ambiguous_comma_is_not_guessed(column):
    with pytest.raises(ValueError, match=r"'1,234'.*--decimal"):
        column("1,234", "5,678").features("x")
    assert column("1,234", "5,678", decimal=",").numbers("x").tolist() == [1.234, 5.678]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1", "2.0", "-1", "3.00e+00"], [1, 2, -1, 3]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["01", "1"], ["01", "1"]),
        (["true", "None"], ["true", "None"]),
    ],
)
def test_labels(column, cells, labels):
    assert column(*cells, header=True).labels("x").tolist() == labels


@pytest.mark.parametrize("gap", ["", "?", "NA"])
def test_a_missing_label_has_a_place(column, gap):
    with pytest.raises(ValueError, match="line 3: the label in column 'x' is missing"):
        column(1, gap, 0).labels("x")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".parquet"])
def test_a_wide_table_comes_back_in_batches(tmp_path, suffix):
    rng = np.random.default_rng(0)
    columns = {f"x'{j}": rng.choice([f"a{j}", 'b,"'], 25) if j % 7 == 0 else rng.random(25) for j in range(70)}
    path = tmp_path / f"it's[1]*{suffix}"
    write_table([{name: cells[rows] for name, cells in columns.items()} for rows in np.s_[:9, 9:]], path)
    (tmp_path / f"it's1{suffix}").write_text("decoy")
    batches = list(read_batches(path, rows=10))
    assert [batch.n_rows for batch in batches] == [10, 10, 5]
    assert batches[2].place(0).endswith("row 21" if suffix == ".parquet" else "line 22")
    for name, cells in columns.items():
        assert_array_equal(np.concatenate([batch.features(name) for batch in batches]), cells)


def test_parquet_types(tmp_path):
    columns = {"a": [1.0, np.nan], "file_row_number": [7, 8], "flag": [True, None], "list": [[1], [2]]}
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    table = read_table(tmp_path / "data.parquet")
    assert table.text("a").tolist() == ["1.0", None]
    assert table.labels("file_row_number").tolist() == [7, 8]
    assert table.features("flag").tolist() == ["true", None]
    with pytest.raises(ValueError, match="nested"):
        table.features("list")


def test_parquet_names_that_differ_only_in_case_are_refused(tmp_path):
    pq.write_table(pa.table({"a": [1], "A": [2]}), tmp_path / "data.parquet")
    with pytest.raises(ValueError, match="'A' that differ at most in case"):
        read_table(tmp_path / "data.parquet")


def test_formulas_stay_text(capsys):
    write_table([{"=name": np.array(["=1+1", "@x", "-1+2", "-1", "+1", "-0.5", "-"])}], None)
    cells = [cell for (cell,) in csv.reader(io.StringIO(capsys.readouterr().out))]
    assert cells == ["'=name", "'=1+1", "'@x", "'-1+2", "-1", "+1", "-0.5", "-"]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_an_interrupted_write_leaves_the_old_file(tmp_path, name):
    def batches():
        yield {"x": np.arange(3)}
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(batches(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_replacing_keeps_links_and_permissions(tmp_path):
    target = tmp_path / "target"
    link = tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    with atomic_path(link) as draft:
        draft.write_text("new")
    assert link.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", 0o640)


@pytest.mark.parametrize(("name", "message"), [("no/out.csv", "does not exist"), ("out.xlsx", "which format")])
def test_bad_output_paths(tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        write_table([{"x": np.arange(3)}], tmp_path / name)


def test_reading_loads_no_heavy_library(tmp_path):
    (tmp_path / "data.csv").write_text(CLEAN, encoding="utf-8")
    script = (
        "import sys; from fewvote.data.files.tables import read_table; read_table('data.csv').features('town');"
        "print({'pandas', 'pyarrow', 'sklearn', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "set()\n"


def test_folders_named_like_partitions_change_no_column(tmp_path, monkeypatch):
    folder = tmp_path / "c0=9"
    folder.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    (folder / "t.jsonl").write_text('{"c0": 1}\n{"c0": 2}\n')
    for name in "t.parquet", "t.csv":
        write_table([{"c0": np.array([1, 2])}], folder / name)
    for path in folder.glob("t.*"):
        assert read_table(path).numbers("c0").tolist() == [1, 2]


def test_wide_decimals_keep_their_value(tmp_path):
    values = [Decimal("1.5"), Decimal("-12345.25")]
    pq.write_table(pa.table({"a": pa.array(values, pa.decimal256(50, 4))}), tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").numbers("a").tolist() == [1.5, -12345.25]
