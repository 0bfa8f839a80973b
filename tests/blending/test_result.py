"""The model that `blend` returns: predicting, saving and loading."""

from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fewvote as fv
from fewvote.blending.result import Blend
from fewvote.rules.base import RULES
from tests.helpers.blending import CLASSES, NAMES, PROBA, PROFILE, VOTES, Y, quick


@pytest.fixture(scope="module")
def best():
    return quick()


def test_new_predictions_are_matched_by_name_or_else_by_position(best):
    swapped = fv.DecisionProfile(PROBA[:, :, [2, 0, 1]], CLASSES[[2, 0, 1]], NAMES)
    for given in (PROFILE.select([4, 3, 2, 1, 0]), swapped.select([2, 4, 1]), PROBA, PROBA[[1, 2, 4]]):
        assert_allclose(best.predict_proba(given), best.predict_proba(PROFILE))
        assert_array_equal(best.predict(given), best.predict(PROFILE))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (PROFILE.select([0, 1, 2]), "lacks members .* 'e'"),
        (PROBA[:4], "all 5 or the 3"),
        (VOTES, "given labels"),
        (fv.DecisionProfile(PROBA, ["ant", "bee", "dog"], NAMES), "classes"),
    ],
)
def test_new_predictions_that_do_not_fit(best, given, message):
    with pytest.raises(ValueError, match=message):
        best.predict(given)


BUILT_IN = [rule() for rule in RULES.values() if rule.__module__.startswith("fewvote.")]
WITH_OPTIONS = [fv.rules.TrimmedMean(0.4), fv.rules.PowerMean(-np.inf), fv.rules.OWA(orness=0.8), fv.rules.LogPool(0.2)]


@pytest.mark.parametrize("rule", BUILT_IN + WITH_OPTIONS, ids=repr)
def test_every_rule_survives_saving(rule, tmp_path):
    profile = VOTES if rule.reads_votes else PROFILE
    chosen = np.array([0, 2, 4])
    expected = deepcopy(rule).fit(profile.select(chosen), Y)
    Blend.of(profile, chosen, deepcopy(expected)).save(tmp_path / "blend.fewvote")
    loaded = fv.load(tmp_path / "blend.fewvote")
    assert loaded.members_ == ["a", "c", "e"]
    assert_array_equal(loaded.predict_proba(profile), expected.predict_proba(profile.select(chosen)))


@pytest.mark.parametrize(
    ("name", "values"), [("weights_", [1, np.nan]), ("weights_", [1.0]), ("intercepts_", [0, np.inf, 0])]
)
def test_a_file_with_impossible_numbers_is_refused(name, values, tmp_path):
    model = Blend.of(PROFILE, np.array([1, 2]), fv.rules.LogPool().fit(PROFILE.select([1, 2]), Y))
    setattr(model.rule_, name, np.array(values))
    model.save(tmp_path / "blend.fewvote")
    with pytest.raises(ValueError, match="impossible"):
        fv.load(tmp_path / "blend.fewvote")
