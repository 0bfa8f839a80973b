"""Format 2 files: saved ones load for ever, and damage to any field gives a clean error.

The files in fixtures/format_2 were saved from random models. Never make them again.
"""

import json
import random
import zlib
from contextlib import suppress
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fewvote as fv
from fewvote.model import arrays as limits
from fewvote.model.archive import unpack
from fewvote.model.compact import DICTIONARY, VERSION, pack_compact
from tests.helpers import FIXTURES
from tests.helpers.damage import ODD_VALUES, altered, places

FOLDER = FIXTURES / "format_2"
STUDENT = (FOLDER / "student.fewvote").read_bytes()


def example(name):
    saved = json.loads((FOLDER / f"{name}.json").read_text())
    return np.array(saved["input"], float), saved["labels"], saved["proba"]


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "m.fewvote"
        path.unlink(missing_ok=True)  # some file systems are slow to overwrite
        path.write_bytes(content)
        return fv.load(path)

    return load


@pytest.fixture
def fields():
    with unpack(FOLDER / "student.fewvote") as contents:
        return contents


@pytest.fixture
def is_refused(load):
    """If not, the model must give probabilities, or say that the input does not suit it."""
    X = example("student")[0]

    def is_refused(content):
        try:
            model = load(content)
        except ValueError as error:
            return "m.fewvote" in str(error) or pytest.fail(str(error))
        assert model.n_flash_ > 0
        with suppress(fv.InputError):
            assert_allclose(model.predict_proba(X).sum(axis=1), 1)
        return False

    return is_refused


def inflated(content):
    return zlib.decompressobj(zdict=DICTIONARY).decompress(content[4:])


def deflated(content):
    compressor = zlib.compressobj(zdict=DICTIONARY)
    return STUDENT[:4] + compressor.compress(content) + compressor.flush()


@pytest.mark.parametrize("name", ["student", "whole"])
def test_saved_files_predict_the_same(name):
    X, labels, proba = example(name)
    model = fv.load(FOLDER / f"{name}.fewvote")
    assert model.predict(X).tolist() == labels
    assert_allclose(model.predict_proba(X), proba, atol=1e-6)


def test_damaged_bytes_are_refused_or_change_nothing(is_refused):
    dice = random.Random(0)
    for _ in range(400):
        start = dice.randrange(len(STUDENT))
        removed, added = dice.choice([(1, 1), (4, 4), (0, 3), (9, 0), (len(STUDENT), 0)])
        content = STUDENT[:start] + dice.randbytes(added) + STUDENT[start + removed :]
        assert is_refused(content) or inflated(content) == inflated(STUDENT)


def test_any_part_of_the_manifest_altered(is_refused):
    text, _, data = inflated(STUDENT).partition(b"\n")
    refusals = []
    for *keys, last in places(json.loads(text)):
        for odd in ODD_VALUES:
            manifest = json.loads(text)
            reduce(getitem, keys, manifest)[last] = odd
            refusals.append(is_refused(deflated(json.dumps(manifest).encode() + b"\n" + data)))
    assert 0.5 < np.mean(refusals) < 1


def test_altered_arrays(fields, is_refused):
    manifest, arrays = fields
    dice = random.Random(0)
    refusals = [is_refused(pack_compact(manifest, altered(arrays, dice))) for _ in range(600)]
    assert 0.2 < np.mean(refusals) < 1


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("tests", -1, "table of tests"),
        ("features", 99, "column index"),
        ("inputs", 99, "net does not match"),
        ("exponents", 121, "impossible layer"),
        ("weights", 9, "impossible layer"),
        ("lookup_sizes", 1, "lookups do not have their stated sizes"),
    ],
)
def test_impossible_values_are_named(name, value, cause, fields, load):
    manifest, arrays = fields
    arrays[name][0] = value
    with pytest.raises(ValueError, match=cause):
        load(pack_compact(manifest, arrays))


@pytest.mark.parametrize("limits", [[1, 5], [-5, -1], [-129, 5], [-5.5, 5.5], [-5, 0, 5]])
def test_impossible_limits_are_refused(limits, fields, load):
    manifest, arrays = fields
    arrays["limits"] = np.tile(limits, (len(arrays["inputs"]), 1))
    with pytest.raises(ValueError, match="damaged"):
        load(pack_compact(manifest, arrays))


@pytest.mark.parametrize("key", ["step", "widths", "lookups"])
def test_a_part_cannot_go_missing_unnoticed(key, fields, load):
    manifest, arrays = fields
    del manifest[key]
    with pytest.raises(ValueError, match=f"damaged.*missing: '{key}'"):
        load(pack_compact(manifest, arrays))


def test_wrong_lengths_and_versions_are_named(load, monkeypatch):
    for content, cause in [
        (STUDENT[:-2], "cut off"),
        (b"", "empty"),
        (STUDENT[:-1] + bytes([STUDENT[-1] ^ 1]), "bytes changed"),
        (STUDENT.decode(errors="replace").encode(), "copied as text"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<html>Not found</html>", "does not start as one does"),
        (STUDENT + b"more", "stated sizes"),
        (deflated(inflated(STUDENT) + bytes(10**6)), "stated sizes"),
        (STUDENT[:3] + bytes([VERSION + 1]) + STUDENT[4:], "newer fewvote"),
    ]:
        with pytest.raises(ValueError, match=cause):
            load(content)
    monkeypatch.setattr(limits, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="at most"):
        load(STUDENT)


def test_arrays_longer_than_the_first_read_load_whole(load, monkeypatch):
    monkeypatch.setattr("fewvote.model.compact.MAX_MANIFEST_BYTES", inflated(STUDENT).index(b"\n") + 5)
    assert inflated(load(STUDENT).to_bytes()) == inflated(STUDENT)
