"""Model files: old ones load for ever, damaged ones give clean errors, and a failed save harms nothing.

The files in fixtures/ were saved by version 0.1 from generated data. Never make them again.
"""

import json
import random
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fewvote as fv
from fewvote.model.archive import unpack
from fewvote.model.zipped import pack
from tests.helpers import FIXTURES
from tests.helpers.damage import ODD_VALUES, altered, places


@pytest.fixture(params=["whole", "refitted", "probabilities", "votes"])
def kind(request):
    return request.param


@pytest.fixture
def path(kind, tmp_path):
    return Path(shutil.copy(FIXTURES / f"{kind}.fewvote", tmp_path))


def example(path):
    saved = json.loads((FIXTURES / f"{path.stem}.json").read_text())
    given = fv.DecisionProfile.from_labels(saved["input"]) if path.stem == "votes" else saved["input"]
    return given, saved["labels"], saved["proba"]


def is_refused(path):
    """If not, the model must give probabilities, or say that the input does not suit it."""
    try:
        model = fv.load(path)
    except ValueError as error:
        message = str(error)
    else:
        proba = np.ones((1, 1))
        with suppress(ValueError, UserWarning):  # its columns, categories or classes may now be others
            proba = model.predict_proba(example(path)[0])
        assert proba.min() >= 0
        assert_allclose(proba.sum(axis=1), 1, atol=1e-5)
        return False
    assert path.name in message
    return True


def entries(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("manifest.json"), archive.read("arrays")


def write_zip(path, manifest, arrays, stated_size=None):
    path.unlink()  # some file systems are slow to overwrite
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", manifest)
        archive.writestr("arrays", arrays)
        archive.getinfo("arrays").file_size = stated_size or len(arrays)


def test_old_files_predict_the_same(path):
    model = fv.load(path)
    (given, labels, proba) = example(path)
    assert model.predict(given).tolist() == labels
    assert_allclose(model.predict_proba(given), proba, atol=1e-6)


def test_damaged_bytes_are_refused_or_change_nothing(path):
    whole = path.read_bytes()
    dice = random.Random(0)
    (given, _, proba) = example(path)
    for _ in range(300):
        start = dice.randrange(len(whole))
        removed, added = dice.choice([(1, 1), (4, 4), (0, 3), (9, 0), (len(whole), 0)])
        path.unlink()
        path.write_bytes(whole[:start] + dice.randbytes(added) + whole[start + removed :])
        if not is_refused(path):
            assert_allclose(fv.load(path).predict_proba(given), proba, atol=1e-6)


def test_any_part_of_the_manifest_altered(path):
    (text, arrays) = entries(path)
    refusals = []
    for *keys, last in places(json.loads(text)):
        for odd in ODD_VALUES:
            manifest = json.loads(text)
            reduce(getitem, keys, manifest)[last] = odd
            write_zip(path, json.dumps(manifest), arrays)
            refusals.append(is_refused(path))
    assert 0.5 < np.mean(refusals) < 1


def test_altered_arrays(path):
    dice = random.Random(0)
    refusals = []
    with unpack(path) as contents:
        manifest, arrays = contents
    for _ in range(400):
        path.unlink()
        path.write_bytes(pack(manifest, altered(arrays, dice)))
        refusals.append(is_refused(path))
    assert 0.2 < np.mean(refusals) < 1


def test_absurd_sizes(path):
    text, arrays = entries(path)
    long_labels = json.loads(text) | {"classes": {"dtype": "U", "labels": ["x" * 10**6, *map(str, range(10**4))]}}
    for content, cause in [
        ((text, arrays, 2**40), "at most"),
        ((text, arrays + bytes(10**6), len(arrays)), "damaged"),
        (("[" * 10**6, arrays), "damaged"),
        ((json.dumps(long_labels), arrays), "impossibly long"),
    ]:
        write_zip(path, *content)
        with pytest.raises(ValueError, match=cause):
            fv.load(path)


SAVE_WITH_LITTLE_ROOM = """
import resource, signal, sys
import fewvote as fv

model = fv.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
model.save(sys.argv[1])
"""


@pytest.mark.skipif(not hasattr(signal, "SIGXFSZ"), reason="needs a limit on file size")
@pytest.mark.parametrize(("kind", "killed"), [("whole", False), ("votes", True)], ids=["disk full", "killed"])
def test_a_save_that_stops_halfway_leaves_the_old_file(path, killed):
    """At the 101st byte the write fails, or the system kills the process."""
    old = path.read_bytes()
    action = "SIG_DFL" if killed else "SIG_IGN"
    result = subprocess.run([sys.executable, "-B", "-c", SAVE_WITH_LITTLE_ROOM, path, action], capture_output=True)
    assert result.returncode == (-signal.SIGXFSZ if killed else 1), result.stderr
    assert path.read_bytes() == old
    assert [draft.stat().st_size for draft in path.parent.iterdir() if draft != path] == [100] * killed
