import gzip
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from fewvote.blending.files import PredictionFormat, SavedMembers, read_predictions
from fewvote.blending.files.column import KnownIds, TableColumn
from fewvote.data.files.output import write_table
from fewvote.data.files.tables import Table, read_table

TRUTH = "id,label|1,cat|2,dog|3,dog"
A = "id,cat,dog|1,0.9,0.1|2,0.2,0.8|3,0.4,0.6"
A_PROBA = [[0.9, 0.1], [0.2, 0.8], [0.4, 0.6]]
LINES = "i1 ann yes|i1 bob no|i2 ann no|i3 cy yes|i3 ann yes|i1 ann yes"


@pytest.fixture
def read(tmp_path_factory):
    """Write files, with | for a line break, to a new folder and read it. The file named truth is the truth."""

    def read(members=None, saved=None, extra=(), options=None, **files):
        folder = tmp_path_factory.mktemp("files")
        truth = None
        for name, content in files.items():
            path = folder / (name.replace("__", "/") + (".csv" if isinstance(content, str) else ".npy"))
            path.parent.mkdir(exist_ok=True)
            if isinstance(content, str):
                path.write_text(content.replace("|", "\n") + "\n")
            else:
                np.save(path, content)
            truth = path if name == "truth" else truth
        saved = members and SavedMembers(members, np.array(["cat", "dog"]) if saved is None else saved)
        return read_predictions([folder], truth, PredictionFormat(**options or {}), saved, extra)

    return read


def close(result, expected):
    np.testing.assert_allclose(result.profile.proba, expected, atol=1e-6)


@pytest.mark.parametrize(
    "other",
    [
        "id,cat,dog|3,0.4,0.6|1,0.9,0.1|2,0.2,0.8",
        "ID,dog,cat|1.0,0.1,0.9|2.0,0.8,0.2|3.0,0.6,0.4",
        ",id,fold,p_dog,p_cat|0,1,0,0.1,0.9|1,2,1,0.8,0.2|2,3,0,0.6,0.4",
        "id,prediction,proba_cat,proba_dog|1,cat,0.9,0.1|2,dog,0.2,0.8|3,dog,0.4,0.6",
        "id,label,P(cat),P(dog)|1,cat,0.9,0.1|2,dog,0.2,0.8|3,dog,0.4,0.6",
        "id,cat_prob,dog_prob|1,0.9,0.1|2,0.2,0.8|3,0.4,0.6",
        "id,target|1,0.1|2,0.8|3,0.6",
        "id,proba_cat|1,0.9|2,0.2|3,0.4",
        "id;cat;dog|1;0,9;0,1|2;0,2;0,8|3;0,4;0,6",
        "1,0.9,0.1|3,0.4,0.6|2,0.2,0.8",
        A + "|1,0.9,0.1",
        np.array(A_PROBA),
        np.array([0.1, 0.8, 0.6]),
    ],
)
def test_files_are_joined_by_id_and_class_name(read, other):
    result = read(a=A, b=other, truth=TRUTH)
    close(result, [A_PROBA, A_PROBA])
    assert (result.profile.names, result.profile.classes.tolist()) == (["a", "b"], ["cat", "dog"])
    assert (result.ids["id"].tolist(), result.y.tolist()) == (["1", "2", "3"], ["cat", "dog", "dog"])


def test_rows_keep_the_first_files_order_and_what_is_left_over_is_counted(read):
    result = read(a="id,p|3.0,0.6|1.0,0.1|2.0,0.8|1.0,0.1", truth="id,y|1,0|1,0|3,1|9,1")
    assert (result.ids["id"].tolist(), result.y.tolist()) == (["3.0", "1.0", "2.0"], [1, 0, None])
    assert "on 3 rows and 2 classes (0, 1), joined by 'id'" in result.notes[0]
    assert [note[-4:] for note in result.notes[1:]] == [": 1."] * 4


def test_folders_name_members_and_the_repeated_truth_is_no_prediction(read):
    result = read(m10__oof="target,prediction|0,0.2|1,0.7", m2__oof="target,prediction|0,0.6|1,0.9", README="Notes")
    assert (result.profile.names, result.y.tolist(), result.ids) == (["m2", "m10"], [0, 1], {})
    close(result, [[[0.4, 0.6], [0.1, 0.9]], [[0.8, 0.2], [0.3, 0.7]]])


def test_a_truth_file_with_predictions_like_the_others_is_a_member(read):
    assert read(a="y,p|0,0.2|1,0.7", truth="y,p|0,0.6|1,0.9").profile.names == ["a", "truth"]


def test_a_label_that_follows_the_probabilities_is_not_the_truth(read):
    assert read(a="label,cat,dog|cat,0.9,0.1|dog,0.2,0.8").y is None
    assert read(a="label,cat,dog|cat,0.9,0.1|cat,0.2,0.8").y.tolist() == ["cat", "cat"]


def test_a_lone_label_is_a_vote_and_spellings_stay_apart(read):
    result = read(a="id,label,confidence|1,01,0.5|2,1,0.7", b="id,label|2,01|1,01")
    assert result.y is None
    assert (result.profile.classes.tolist(), result.profile.votes.tolist()) == (["01", "1"], [[0, 1], [0, 0]])


def test_wide_votes_abstain_outside_the_classes(read):
    result = read(votes="id,label,ann,bob|1,yes,yes,maybe|2,no,,no|3,no,yes,no")
    assert (result.profile.names, result.y.tolist()) == (["ann", "bob"], ["yes", "no", "no"])
    assert result.profile.votes.tolist() == [[1, -1, 1], [-1, 0, 0]]
    assert "abstain: 1, such as 'maybe'" in result.notes[1]


@pytest.mark.parametrize(
    "table",
    [
        "id,a,b|1,0.1,0.3|2,0.8,0.9|3,0.6,0.5",
        "id,a_cat,a_dog,b_dog,b_cat|1,0.9,0.1,0.3,0.7|2,0.2,0.8,0.9,0.1|3,0.4,0.6,0.5,0.5",
        "id,model,p|1,a,0.1|2,a,0.8|3,a,0.6|3,b,0.5|2,b,0.9|1,b,0.3",
    ],
)
def test_one_table_of_several_members_probabilities(read, table):
    b = [[0.7, 0.3], [0.1, 0.9], [0.5, 0.5]]
    close(read(all=table, truth=TRUTH), [A_PROBA, b])
    close(read(["b"], np.array(["cat", "dog"]), new=table), [b])


@pytest.mark.parametrize("header", ["", "item worker label|", "photo person says|"])
def test_lines_of_votes(read, header):
    result = read(votes=header + LINES, truth="id,truth|i3,yes|i1,no")
    assert (result.profile.names, result.y.tolist()) == (["ann", "bob", "cy"], ["no", None, "yes"])
    assert result.profile.votes.tolist() == [[1, 0, 1], [0, -1, -1], [-1, -1, 1]]


def test_saved_voters_may_be_absent_and_new_ones_are_counted(read):
    result = read(["dee", "bob"], np.array(["yes", "no"]), votes=LINES)
    assert result.profile.votes.tolist() == [[-1, -1, -1], [1, -1, -1]]
    assert "left out: 2 ('ann', 'cy')" in result.notes[2]


def test_a_key_of_two_columns(read):
    grades = "q1 0 d1 2|q1 0 d2 0|q2 0 d1 1"
    result = read(a=grades, b="q2 Q0 d1 5|q1 Q0 d2 1|q1 Q0 d1 2", truth=grades)
    assert [column.tolist() for column in result.ids.values()] == [["q1", "q1", "q2"], ["d1", "d2", "d1"]]
    assert result.profile.votes.tolist() == [[2, 0, 1], [2, 1, -1]]


def test_arrays_of_members_and_of_labels(read):
    result = read(zoo=np.float32([A_PROBA, A_PROBA]), votes=np.array([7, 7, 3]), truth=np.uint16([3, 7, 7]))
    assert (result.profile.names, result.profile.proba.dtype) == (["votes", "zoo/0", "zoo/1"], np.float32)
    close(result, [[[0, 1], [0, 1], [1, 0]], A_PROBA, A_PROBA])


def test_parquet_and_gzip(tmp_path):
    write_table([{"id": np.array([2.0, 1.0]), "prediction": np.array([True, False])}], tmp_path / "a.parquet")
    (tmp_path / "b.tsv.gz").write_bytes(gzip.compress(b"id\tprediction\n1\tTRUE\n2\tFALSE\n"))
    (tmp_path / ".hidden.csv").touch()
    assert read_predictions([tmp_path]).profile.votes.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("name", ["a_oof", "a_test", "a_oof__predictions"])
def test_a_saved_member_is_found_by_name_and_other_files_are_not_read(read, name):
    result = read(["a_oof"], np.array(["dog", "cat"], object), **{name: A, "broken": ""})
    assert (result.profile.names, result.profile.classes.dtype) == (["a_oof"], object)
    close(result, [np.fliplr(A_PROBA)])


def test_extra_columns_are_neither_classes_nor_members(read):
    result = read(extra=["w", "site"], a="id,w,p|2,0.5,0.7|1,2,0.1", truth="id,site,kind|1,x,0|2,z,1")
    assert {name: column.tolist() for name, column in result.extra.items()} == {"w": ["0.5", "2"], "site": ["z", "x"]}
    close(result, [[[0.3, 0.7], [0.9, 0.1]]])


def test_options_settle_what_the_numbers_are(read):
    close(read(options={"values": "logits"}, a=np.log(A_PROBA) + 5), [A_PROBA])
    close(read(options={"values": "probabilities"}, a=np.array(A_PROBA) / 2), [A_PROBA])
    result = read(options={"classes": ["dog", "cat"]}, a="0,1|0.9,0.1|0.2,0.8", truth="y|dog|cat")
    assert result.profile.classes[result.profile.votes[0]].tolist() == ["dog", "cat"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a": A, "b": A[:-10]}, r"b.csv lacks 1 of the 3 ids.*a.csv, line 4 \(id '3'\)"),
        ({"a": A + "|2,0.3,0.7"}, r"a.csv, line 5 \(id '2'\) repeats the id of .*line 3"),
        ({"a": A + "|,0.3,0.7"}, "a.csv, line 5: the id in column 'id' is missing"),
        ({"a": A, "b": A.replace("dog", "fox")}, "b.csv has the class columns 'cat', 'fox'"),
        ({"a": A.replace("0.2", "NaN")}, r"a.csv, line 3 \(id '2'\): column 'cat' is empty, NaN"),
        ({"a": A, "b": A.replace("0.2", "0.7")}, "b.csv, line 3.*sum to 1.5.*--values"),
        ({"a": A.replace("0.2", "0.7")}, "a.csv, line 3.*sum to 1.5.*--layout wide"),
        ({"a": np.array([[2.5, -1], [0, 1]])}, "a.npy holds float64.*do not sum to 1"),
        ({"a": np.array([{}])}, "Cannot read .*a.npy"),
        ({"a": "id,cat,dog|1,,0.1|2,,0.8"}, "a.csv: column 'cat' is empty"),
        ({"a": A, "b": ""}, "b.csv is empty"),
        ({"a": A, "truth": TRUTH + "|4,fox"}, "truth.csv, line 5.*'fox' matches none of the classes"),
        ({"a": A, "truth": TRUTH + "|1,dog"}, "truth.csv, line 5.*another truth"),
        ({"a": A, "truth": "id,y|7,cat|8,dog"}, "No id in .*truth.csv"),
        ({"a": A, "truth": "id,age,kind|1,5,cat|2,6,dog"}, "target='kind'"),
        ({"a": "p|0.1|0.2", "b": "p|0.1|0.2|0.3"}, "b.csv has 3 rows and .*a.csv has 2"),
        ({"a": "id,p|1,0.1|2,0.2", "b": "id,p|2,0.1|1,0.2", "truth": np.arange(2)}, "differ in order"),
        ({"a": "y,p|0,0.1|1,0.2", "b": "y,p|1,0.1|0,0.2"}, "b.csv, line 2: the truth in column 'y' is '1'"),
        ({"a": LINES + "|i2 ann yes"}, "a.csv, line 7.*line 3 with another vote"),
        ({"a": "1 1 2|1 2 2|2 1 1|2 2 2"}, "may have a line for each vote"),
        ({"a": A, "key": "id,y_true|1,cat|2,dog|3,dog"}, "key.csv is the truth, pass truth="),
        ({"a": A, "members": ["a", "b"]}, "No predictions were found for 'b'"),
        ({"a_test": A, "a_new": "id,p|1,cat|2,cat", "members": ["a_oof"]}, "'a_oof' could be"),
        ({"all": "id,a,b|1,x,z|2,z,z", "members": ["a", "c"]}, "No predictions were found for 'c'"),
        ({"a": A, "extra": ["site"]}, "no column 'site'"),
        ({"a": A, "options": {"layout": "tall"}}, "--layout takes one of"),
    ],
)
def test_bad_input_is_named_with_its_place(read, files, message):
    with pytest.raises(ValueError, match=message):
        read(**files)


def test_a_path_that_does_not_exist():
    with pytest.raises(ValueError, match="nowhere does not exist"):
        read_predictions([Path("nowhere")])


@pytest.mark.parametrize("one_file", [True, False])
def test_large_arrays_stay_on_disk(tmp_path, monkeypatch, one_file):
    monkeypatch.setattr("fewvote.blending.files.arrays.MAX_LOADED_BYTES", 0)
    monkeypatch.setattr("fewvote.blending.files.assemble.MAX_COPIED_BYTES", 0)
    proba = np.random.default_rng(0).dirichlet(np.ones(3), (4, 50))
    for name, array in [("all", proba)] if one_file else enumerate(proba):
        np.save(tmp_path / f"{name}.npy", array)
    profile = read_predictions([tmp_path]).profile
    assert profile.source.is_mapped
    np.testing.assert_array_equal(profile.proba, proba)


@pytest.mark.parametrize("header", ["ID,CAT,DOG", "id,Proba_Cat,Proba_Dog"])
def test_class_columns_in_another_case(read, header):
    result = read(a=A.replace("id,cat,dog", header), b=A, truth=TRUTH)
    close(result, [A_PROBA, A_PROBA])
    assert result.profile.classes.tolist() == ["cat", "dog"]


def test_votes_in_another_case_are_one_class(read):
    profile = read(votes="id,ann,bob,cy|1,tie,Tie,tie|2,win,win,WIN|3,tie,tie,win").profile
    assert profile.classes.tolist() == ["tie", "win"]
    assert profile.votes.tolist() == [[0, 1, 0], [0, 1, 0], [0, 1, 1]]


def test_a_column_of_other_text_is_no_judge(read):
    rows = [f"{i},{vote},{topic},{vote}" for i, (vote, topic) in enumerate(product(["tie", "win"] * 9, ["law", "art"]))]
    assert read(votes="|".join(["id,ann,topic,bob", *rows])).profile.names == ["ann", "bob"]


def test_a_lone_column_that_belongs_to_the_first_class(read):
    files = {
        "a": "id,p|" + "|".join(f"{i},{0.9 if i % 2 else 0.2}" for i in range(60)),
        "truth": "id,label|" + "|".join(f"{i},{'left' if i % 2 else 'stayed'}" for i in range(60)),
    }
    with pytest.raises(ValueError, match=r"classes=\['stayed', 'left'\]"):
        read(**files)
    result = read(options={"classes": ["stayed", "left"]}, **files)
    assert (result.profile.classes[result.profile.votes[0]] == result.y).all()


def test_later_files_ids_are_joined_without_being_decoded(read, monkeypatch):
    decoded = []
    words = Table.words
    monkeypatch.setattr(Table, "words", lambda table, name: decoded.append(table.path.name) or words(table, name))
    close(read(a=A, b="id,cat,dog|3,0.4,0.6|1,0.9,0.1|2,0.2,0.8", c=A, d=A, e=A), [A_PROBA] * 5)
    assert "a.csv" in decoded
    assert "e.csv" not in decoded


def test_a_new_id_is_not_taken_for_a_known_one(read):
    for known in "123":
        with pytest.raises(ValueError, match=r"a.csv lacks 1 of the 4 ids.*id '7'"):
            read(a=A, b=A.replace(f"|{known},", "|7,"))


@pytest.mark.parametrize(
    ("line", "message"), [("1,a,0.3", "another prediction by this member"), ("1,a,yes", "another vote by this voter")]
)
def test_files_of_lines_must_agree(read, line, message):
    first = "1,a,0.1|1,b,0.2|2,a,0.6" if "0.3" in line else "1,a,no|1,b,yes|2,a,no"
    with pytest.raises(ValueError, match=f"y.csv, line 2.*{message}"):
        read(options={"layout": "long"}, x="id,model,pred|" + first, y="id,model,pred|" + line)


def test_a_vote_that_is_like_two_classes_abstains(read):
    result = read(options={"classes": ["Ab", "AB"]}, votes="id,ann,bob|1,Ab,ab|2,AB,AB")
    assert result.profile.votes.tolist() == [[0, 1], [-1, 1]]


def test_judges_who_differ_in_case_on_a_short_word_agree(read):
    result = read(a="id,vote|1,No|2,No|3,Yes", b="id,vote|1,no|2,no|3,yes")
    assert result.profile.votes.tolist() == [[0, 0, 1]] * 2


def test_a_file_with_some_of_the_known_ids_has_only_its_own(tmp_path):
    (tmp_path / "a.csv").write_text("id\n1\n2\n3\n")
    (tmp_path / "b.csv").write_text("id\n3\n1\n")
    first = read_table(tmp_path / "a.csv")
    with first.cells.index(0) as index:
        second = TableColumn(read_table(tmp_path / "b.csv"), "id")
        second.adopt(KnownIds(".", first.cells.database, TableColumn(first, "id").labels, index))
        assert second.labels.categories == {"1", "3"}
