"""What keeps an optimistic bias out of the scores of `study` and `blend`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import fewvote as fv
from fewvote.blending.search.objective import Objective
from fewvote.blending.search.recipe_search import Search, simplest_near_best
from fewvote.blending.search.recipes import recipes
from fewvote.data.splits.structure import Structure
from fewvote.measures.scoring import Scorer
from fewvote.profile import Labelled
from fewvote.studying.plan import Plan
from fewvote.studying.verdict import verdict_of

ACCURACY = Scorer.of("accuracy", np.arange(2))


def test_a_study_scores_each_fold_with_what_the_other_folds_chose():
    lucky_once = np.eye(5)[:, None]  # each candidate is best on one fold
    verdict = verdict_of(lucky_once, lucky_once, 1)
    assert (verdict.best_member, verdict.best_combination) == (0, 0)


def test_the_noise_is_that_of_the_corrected_t_test():
    member, combination = np.random.default_rng(0).normal(0.7, 0.02, size=(2, 1, 3, 5))

    def margin(scores):
        return stats.t.ppf(0.975, 14) * scores.std(ddof=1) * np.sqrt(1 / 15 + 0.2 / 0.8)

    verdict = verdict_of(member, combination, 1)
    assert verdict.noise == pytest.approx(margin(combination - member))
    assert verdict.interval == pytest.approx(combination.mean() + np.array([-1, 1]) * margin(combination))
    assert verdict_of(member, combination, 0.71).interval[1] == 0.71
    assert verdict_of(member, combination, 1, worst=0.69).interval[0] == 0.69


@pytest.mark.parametrize("has_times", [False, True])
def test_a_trained_rule_learns_from_nothing_that_knows_the_rows_it_is_scored_on(has_times):
    random = np.random.RandomState(0)
    groups = np.arange(400) // 4
    structure = Structure(groups, times=np.arange(400) if has_times else None)
    plan = Plan.of(structure, random.randint(2, size=400), 3, 1, random)
    splits = plan.repeats[0]
    applied = []
    for learn, apply in plan.rule_splits(splits):
        learn = plan.rows[learn]
        apply = plan.rows[apply]
        teachers = np.concatenate([train for train, test in splits if np.isin(test, learn).any()])
        assert not np.isin(groups[apply], groups[np.r_[learn, teachers]]).any()
        assert not has_times or learn.max() < apply.min()
        applied += apply.tolist()
    assert sorted(applied) == sorted(plan.rows[np.concatenate(plan.tests(splits))])


def test_a_rule_that_memorises_scores_chance_on_noise():
    random = np.random.default_rng(0)
    models = [KNeighborsClassifier(1, p=p, algorithm="brute") for p in (1, 2)] + [LogisticRegression()]
    rule = fv.rules.Stacking(KNeighborsClassifier(1))
    X = random.normal(size=(200, 5))
    report = fv.study(models, X, random.integers(2, size=200), rules=rule, n_folds=2, n_repeats=1).report_
    assert report.rules[0].mean["accuracy"] < 0.62


def search(data, scoring, folds, groups=None):
    objective = Objective.of(scoring, data)
    return Search(data, objective, lambda part: recipes(part, objective, None, 3, len(folds)), folds, groups)


@pytest.mark.parametrize("scoring", ["accuracy", "f1"])
def test_the_labels_of_a_fold_play_no_part_in_blending_it(scoring):
    folds = np.arange(60) % 3
    for seed in range(4):
        random = np.random.default_rng(seed)
        proba = random.dirichlet([1, 1], size=(6, 60))
        y = random.integers(2, size=60)
        first, second = (search(Labelled.of(proba, labels), scoring, folds).run() for labels in (y, y ^ (folds == 0)))
        assert first.nested
        assert_array_equal(first.outputs[folds == 0], second.outputs[folds == 0])


def test_without_nesting_the_labels_of_a_fold_score_none_of_the_recipes_that_compete_for_it():
    folds = np.arange(60) % 2
    for seed in range(4):
        random = np.random.default_rng(seed)
        data = Labelled.of(random.dirichlet([1, 1], size=(6, 60)), random.integers(2, size=60))
        searching = search(data, "accuracy", folds)
        outcome = searching.run()
        others = np.array([ACCURACY(proba, data.y[1::2]) for proba in searching.fits[1,].proba])
        chosen = [np.array_equal(proba, outcome.outputs[::2]) for proba in searching.fits[0,].proba]
        assert not outcome.nested
        assert others[chosen].max() > others[[recipe.is_eligible for recipe, _ in outcome.tried]].max() - 0.13


def simplest(n_right, groups=None, times=1):
    """Candidates are right on that many of 400 rows, the last on other rows than the rest."""
    right = [np.arange(400) < count for count in n_right[:-1]] + [np.arange(400)[::-1] < n_right[-1]]
    candidates = [np.eye(2)[row.repeat(times).astype(int)] for row in right]
    return simplest_near_best(candidates, ACCURACY, (np.ones(400 * times, int), None), groups)


def test_the_simpler_recipe_wins_within_noise_and_a_single_member_gets_more_room():
    # The standard error of these gaps is about 14 rows.
    assert simplest([100, 298, 300]) == 1
    assert simplest([100, 290, 300]) == 2
    assert simplest([290, 295, 300]) == 0
    assert simplest([280, 290, 300]) == 2


def test_copies_in_a_group_do_not_make_a_gap_look_real():
    assert simplest([290, 300], times=9) == 1
    assert simplest([290, 300], np.arange(400).repeat(9), times=9) == 0


def test_a_blend_chooses_with_the_noise_of_its_groups():
    def size(seed, grouped):
        random = np.random.default_rng(seed)
        rows = np.arange(40).repeat(50)
        data = Labelled.of(random.dirichlet([1, 1], size=(5, 40))[:, rows], random.integers(2, size=40)[rows])
        return search(data, "accuracy", rows % 2, rows if grouped else None).run().recipe.size

    assert sum(size(seed, True) for seed in range(8)) < sum(size(seed, False) for seed in range(8))
