"""The model that `blend` returns: predicting, saving and loading."""

from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fewvote as fv
from fewvote.results.blend import Blend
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


@pytest.mark.parametrize("name", [name for name, rule in RULES.items() if rule.array_specs])
def test_every_rule_survives_sorting_its_members_and_saving(name, tmp_path):
    profile = PROFILE if name in ("mean", "log_pool", "stacking") else VOTES
    chosen = np.array([4, 0, 2])
    options = {"mean": {"weights": np.array([0.6, 0.1, 0.3])}, "stacking": {"penalty": 1}}.get(name, {})
    rule = RULES[name](**options).fit(profile.select(chosen), Y)
    model = Blend.of(profile, chosen, deepcopy(rule))
    model.save(tmp_path / "blend.fewvote")
    loaded = fv.load(tmp_path / "blend.fewvote")
    assert loaded.members_ == ["a", "c", "e"]
    assert_allclose(model.predict_proba(profile), rule.predict_proba(profile.select(chosen)), atol=1e-6)
    assert_array_equal(loaded.predict_proba(profile), model.predict_proba(profile))


@pytest.mark.parametrize(
    ("name", "values"), [("weights_", [1, np.nan]), ("weights_", [1.0]), ("intercepts_", [0, np.inf, 0])]
)
def test_a_file_with_impossible_numbers_is_refused(name, values, tmp_path):
    model = Blend.of(PROFILE, np.array([1, 2]), fv.rules.LogPool().fit(PROFILE.select([1, 2]), Y))
    setattr(model.rule_, name, np.array(values))
    model.save(tmp_path / "blend.fewvote")
    with pytest.raises(ValueError, match="impossible"):
        fv.load(tmp_path / "blend.fewvote")
