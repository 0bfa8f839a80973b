"""A rule gives and takes its own state, and says how much each member counts."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB

import fewvote as fv
from fewvote.rules.base import RULES, rule_from_state, rule_state

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(3, size=200)
SKILL = np.array([0, 2.5, 1.2, 1.2])
PROFILE = fv.DecisionProfile.from_scores(RANDOM.normal(size=(4, 200, 3)) + SKILL[:, None, None] * np.eye(3)[Y])
BUILT_IN = [name for name, rule in RULES.items() if rule.__module__.startswith("fewvote.")]
FORMAT_1 = {
    "mean": {"weights": (4,)},
    "majority": {"weights": (4,)},
    "weighted_majority": {"weights_": (4,), "log_priors_": (3,)},
    "naive_bayes": {"log_chances_": (4, 3, 3), "log_priors_": (3,)},
    "dawid_skene": {"log_chances_": (4, 3, 3), "log_priors_": (3,)},
    "weighted_sum": {"weights_": (4,)},
    "log_pool": {"weights_": (4,), "intercepts_": (3,)},
    "stacking": {"coefficients_": (12, 3), "intercepts_": (3,)},
}


@dataclass(eq=False)
class Median(fv.rules.Rule):
    """A user's rule whose name is taken."""

    def _support(self, block):
        return block.proba[0].copy()


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_state_is_plain_data_that_restores_the_rule(name):
    rule = RULES[name]().fit(PROFILE, Y)
    pickled = pickle.dumps(rule_state(rule))
    assert b"fewvote" not in pickled
    assert_array_equal(rule_from_state(pickle.loads(pickled)).predict_proba(PROFILE), rule.predict_proba(PROFILE))


def test_a_users_rule_is_not_mistaken_for_the_built_in_one_of_its_name():
    restored = rule_from_state(pickle.loads(pickle.dumps(rule_state(Median()))))
    assert_allclose(restored.predict_proba(PROFILE), PROFILE.proba[0])


@pytest.mark.parametrize("name", FORMAT_1)
def test_the_arrays_are_those_of_the_model_file(name):
    rule = RULES[name]().fit(PROFILE, Y)
    arrays = rule.get_arrays(4)
    assert {field: values.shape for field, values in arrays.items()} == FORMAT_1[name]
    restored = RULES[name].from_arrays(arrays, 4, PROFILE.classes)
    assert_array_equal(restored.predict_proba(PROFILE), rule.predict_proba(PROFILE))


@pytest.mark.parametrize("rule", [Median(), fv.rules.Stacking(GaussianNB()), fv.rules.Stacking(drop_first=True)])
def test_a_rule_that_its_arrays_do_not_decide_is_not_stored(rule):
    with pytest.raises(ValueError, match="Pickle the blend"):
        rule.fit(PROFILE, Y).get_arrays(4)


def test_arrays_of_a_length_of_the_rules_own_must_agree():
    arrays = fv.rules.BehaviorKnowledgeSpace().fit(PROFILE, Y).get_arrays(4)
    with pytest.raises(ValueError, match="counts_ is impossible"):
        fv.rules.BehaviorKnowledgeSpace.from_arrays(arrays | {"counts_": arrays["counts_"][1:]}, 4, PROFILE.classes)


@pytest.mark.parametrize("name", ["weighted_majority", "naive_bayes", "log_pool", "stacking", "bayesian_average"])
def test_the_best_member_is_the_most_important_and_noise_the_least(name):
    importances = RULES[name]().fit(PROFILE, Y).importances(4)
    assert importances.argmax() == 1
    assert importances.argmin() == 0


def test_weights_by_rank_are_not_importances_of_members():
    assert fv.rules.OWA([0.7, 0.2, 0.1]).importances(3).tolist() == [1, 1, 1]
    assert fv.rules.Mean([0.7, 0.2, 0.1]).importances(3).tolist() == [0.7, 0.2, 0.1]
