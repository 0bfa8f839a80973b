"""The flash size bounds the object that the ARM compiler makes, and closely."""

import re
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
from sklearn.ensemble import BaggingClassifier
from sklearn.naive_bayes import GaussianNB

import fewvote as fv
from fewvote.backends.c import header
from fewvote.shrinking.result import StandaloneModel
from tests.helpers import FIXTURES
from tests.helpers.firmware import library_calls, needs, object_size
from tests.helpers.hand_built import stump
from tests.helpers.random_models import random_model, typical_student

pytestmark = pytest.mark.usefixtures("empty_folder")
needs_arm = needs("arm-none-eabi-gcc")


@needs_arm
def test_students_come_close_to_the_bound_and_link_no_arithmetic():
    slack = []
    for seed in range(24):
        small = StandaloneModel(typical_student(seed))
        slack.append(small.n_flash_ - object_size(small))
        assert not library_calls()
    assert min(slack) >= 0
    assert np.median(slack) < 70


@needs_arm
@pytest.mark.parametrize("seed", [1125, 1350, *range(5000, 5025)])
def test_no_model_passes_the_bound(seed):
    small = StandaloneModel(random_model(seed))
    assert object_size(small) <= small.n_flash_


@needs_arm
def test_the_bound_is_within_15_percent_from_5_kb_on():
    models = (StandaloneModel(make(seed)) for seed in range(200) for make in (random_model, typical_student))
    for small in islice((small for small in models if small.n_flash_ >= 5000), 12):
        assert 1 <= small.n_flash_ / object_size(small) <= 1.15


@needs_arm
def test_text_takes_no_room_unless_it_is_used():
    columns = fv.Columns(2, ["a" * 900, "colour"], {"colour": ["red" * 300, "blue"]})
    wordy = stump(np.array(["no" * 400, "yes"]), columns)
    assert object_size(wordy) == object_size(stump())
    assert wordy.n_flash_ == stump().n_flash_


def test_members_that_cannot_be_exported_have_no_flash_size(split):
    model = BaggingClassifier(GaussianNB(), 3, random_state=0).fit(split.X, split.y)
    small = fv.shrink(model, split.X, split.y, method="first", max_members=2)
    assert small.n_flash_ is small.n_stack_ is None


def test_the_report_and_the_header_give_the_stack(split):
    model = BaggingClassifier(n_estimators=3, random_state=0).fit(split.X, split.y)
    small = fv.shrink(model, split.X, split.y, method="first", max_members=2)
    assert re.search(rf"stack\b.* {small.n_stack_} B", str(small.report_))
    assert re.search(rf"at most .*\n.* {small.n_stack_} bytes of stack", header.to_c(small.model, "m").decode())


def test_a_table_too_large_for_its_indices_is_refused(monkeypatch):
    monkeypatch.setattr(header, "MAX_TABLE_BYTES", 0)
    with pytest.raises(ValueError, match="512 MiB"):
        stump().to_c("m.h")


SMALL_THEN_LARGE_JOB = """
import sys
import numpy as np
import fewvote as fv

small = fv.load(sys.argv[1])
X = np.zeros((3_000_000, small.input_columns.count), np.float32)
small.n_flash_, small.predict(X[:5])
assert not {"numba", "jinja2"} & set(sys.modules)
small.predict(X)
assert "numba" in sys.modules
"""


def test_sizing_and_a_few_rows_load_no_compiler():
    subprocess.run([sys.executable, "-c", SMALL_THEN_LARGE_JOB, FIXTURES / "whole.fewvote"], check=True)
