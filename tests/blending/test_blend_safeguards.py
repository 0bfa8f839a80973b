"""What keeps `blend` honest: members made from the truth, and the care in its recipes and intervals."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

import fewvote as fv
from fewvote.blending.search import recipes
from fewvote.blending.search.member_figures import first_duplicates, importance_shares, own_figures
from fewvote.blending.search.objective import Objective
from fewvote.measures.scoring import Scorer
from fewvote.profile import Labelled
from tests.helpers.members import skilled_members


def blend_with(proba, extra, y, votes=False, name="extra"):
    proba = np.r_[proba, [extra]]
    names = [*"abcdefg"[: len(proba) - 1], name]
    if votes:
        return fv.blend(fv.DecisionProfile.from_labels(proba.argmax(axis=2), names=names), y, cv=2)
    return fv.blend(fv.DecisionProfile(proba, names=names), y, cv=2)


def leaks(model):
    return [member.name for member in model.report_.members if member.leaks]


@pytest.mark.parametrize("votes", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("form", ["copy", "smoothed", "shifted", "correct", "wrong"])
def test_a_member_made_from_the_truth_is_left_out_and_named(form, n_classes, votes):
    proba, y = skilled_members([1.5] * 3, n_classes=n_classes)
    right = (proba[1].argmax(axis=1) == y).astype(int)
    labels = {"shifted": (y + 1) % n_classes, "correct": right, "wrong": 1 - right}.get(form, y)
    extra = np.eye(n_classes)[labels]
    found = blend_with(proba, extra * 0.9 + 0.1 / n_classes if form == "smoothed" else extra, y, votes)
    clean = blend_with(proba[:2], proba[2], y, votes).report_
    assert leaks(found) == ["extra"]
    assert "made from the truth" in str(found.report_)
    assert "Left out as the truth, or as made from it: 'extra'." in found.report_.notes
    assert found.report_.estimate.score == pytest.approx(clean.estimate.score)
    assert found.report_.plain.score == pytest.approx(clean.plain.score)


@pytest.mark.parametrize("votes", [False, True])
@pytest.mark.parametrize(("skills", "n_rows"), [([0.5, 3], 200), ([1.5, 1.5], 20)], ids=["easy", "few rows"])
def test_a_flawless_member_is_kept_where_it_may_be_honest_unless_named_as_the_truth(skills, n_rows, votes):
    proba, y = skilled_members(skills, n_rows)
    assert leaks(blend_with(proba, np.eye(2)[y], y, votes)) == []
    assert leaks(blend_with(proba, np.eye(2)[y], y, votes, name="y_true")) == ["y_true"]


def test_excellent_members_are_kept_beside_poor_ones():
    proba, y = skilled_members([1, 9, 9])
    assert blend_with(proba[:1], proba[1], y).members_ == ["extra"]
    assert leaks(blend_with(proba[:2], proba[2], y, votes=True)) == []


def test_a_constant_member_is_no_leak():
    proba, y = skilled_members([1, 1])
    assert leaks(blend_with(proba, np.full((200, 2), 0.5), y, name="label")) == []


def test_the_truth_alone_is_refused():
    proba, y = skilled_members([1])
    with pytest.raises(ValueError, match="Every member is the truth"):
        blend_with(proba[:0], np.eye(2)[y], y, name="y_true")


def test_copies_are_not_searched_twice():
    proba, y = skilled_members([1, 1, 1])
    tried = [[(t.title, t.score) for t in fv.blend(p, y, cv=2).report_.tried] for p in (proba, proba[[0, 0, 1, 2]])]
    assert [title for title, _ in tried[0]] == [title for title, _ in tried[1]]
    assert [score for _, score in tried[0]] == pytest.approx([score for _, score in tried[1]])


def test_on_few_rows_nobody_is_called_a_copy_or_useless():
    y = np.arange(12) % 2
    profile = fv.DecisionProfile.from_labels([np.arange(12) // 6] * 2)
    assert first_duplicates(profile).tolist() == [0, 1]
    figures = own_figures(Labelled.of(profile, y), Scorer.of("accuracy", profile.classes))
    assert [useless for _, _, useless in figures] == [False, False]


def test_a_member_whose_rows_hold_one_class_has_no_score():
    y = np.arange(60) % 2
    profile = fv.DecisionProfile.from_labels([np.where(y, 1, -1)], classes=[0, 1])
    [figures] = own_figures(Labelled.of(profile, y), Scorer.of("accuracy", profile.classes))
    assert figures == (30, pytest.approx(np.nan, nan_ok=True), False)


def test_an_interval_stays_within_the_scores_range():
    proba, y = skilled_members([1.8] * 5, 40)
    assert fv.blend(proba, y, scoring="accuracy", cv=2).report_.estimate.interval[1] == 1


def test_a_gap_must_exceed_what_a_refit_changes():
    proba, y = skilled_members([0] * 8, 60)
    report = fv.blend(proba, y, scoring="accuracy", rule="log_pool", cv=2).report_
    assert report.estimate.noise > 0  # the blend against itself, where only the refit differs


def test_the_best_member_is_the_best_by_the_score_asked_for():
    proba, y = skilled_members([1, 3])
    proba[1] = softmax(np.log(proba[1]) + np.array([9, 0]), axis=1)  # ranks well, and is badly calibrated
    data = Labelled.of(proba, y)
    for scoring, best in [("neg_log_loss", 0), ("roc_auc", 1), ("f1", 1)]:
        assert recipes.best_member(data, Objective.of(scoring, data)).members.tolist() == [best]


@pytest.mark.parametrize(("limit", "rule"), [("MAX_STACKING_WORK", "stacking"), ("MAX_BAYES_CELLS", "naive_bayes")])
def test_rules_that_would_cost_too_much_are_skipped(limit, rule, monkeypatch):
    proba, y = skilled_members([1] * 4)
    data = Labelled.of(fv.DecisionProfile.from_labels(proba.argmax(axis=2)), y)

    def tried():
        return {found.rule.name for found in recipes.recipes(data, Objective.of("accuracy", data), None, 4, 200)}

    assert rule in tried()
    monkeypatch.setattr(recipes, limit, 1)
    assert rule not in tried()


def test_too_many_rows_are_sampled_and_too_many_members_are_not_compared(monkeypatch):
    proba, y = skilled_members([1] * 3)
    monkeypatch.setattr("fewvote.profile.labelled.MAX_CELLS_IN_MEMORY", 32 * 2 * 100)
    monkeypatch.setattr("fewvote.blending.search.reporting.MAX_COMPARED_MEMBERS", 2)
    with pytest.warns(UserWarning, match="sample of 100"):
        report = fv.blend(proba, y, cv=2).report_
    assert (report.scored_rows, report.kappa) == (100, None)


def test_voters_who_never_meet_have_no_diversity():
    proba, y = skilled_members([2, 2])
    votes = np.where(np.arange(200) % 2 == np.c_[[0, 1]], proba.argmax(axis=2), -1)
    assert fv.blend(fv.DecisionProfile.from_labels(votes, classes=[0, 1]), y, cv=2).report_.diversity == {}


def test_members_that_all_have_no_weight_share_the_influence():
    assert importance_shares(fv.rules.Mean(np.zeros(2)), 2).tolist() == [0.5, 0.5]


def found_recipes(proba, y):
    data = Labelled.of(proba, y)
    return recipes.recipes(data, Objective.of("neg_log_loss", data), None, len(proba), len(y))


def test_recipes_come_simplest_first():
    sizes = [recipe.size for recipe in found_recipes(*skilled_members([1] * 5))]
    assert sizes == sorted(sizes)


def test_greedy_steps_that_do_not_help_are_undone(monkeypatch):
    y = np.arange(100) % 2
    proba = np.array([[[0.99, 0.01], [0.7, 0.3]], [[0.3, 0.7], [0.01, 0.99]]])[:, y]
    losses = []
    for steps in (2, 3):  # a third step can only upset the balance of two mirrored members
        monkeypatch.setattr(recipes, "GREEDY_STEPS", steps)
        [mean] = [recipe for recipe in found_recipes(proba, y) if recipe.title.startswith("weighted mean")]
        losses.append(log_loss(y, mean.predict_proba(fv.DecisionProfile(proba))))
    assert losses[1] <= losses[0] + 1e-9


def test_a_log_pool_drops_members_of_zero_weight():
    [pool] = [
        recipe for recipe in found_recipes(*skilled_members([2, -2, -2])) if recipe.title == "log pool of up to 3"
    ]
    assert pool.members.tolist() == [0]


def test_a_member_that_is_ahead_of_chance_only_by_luck_is_useless():
    y = np.arange(100) % 2
    profile = fv.DecisionProfile.from_labels([np.where(np.arange(100) < 54, y, 1 - y)])
    assert own_figures(Labelled.of(profile, y), Scorer.of("accuracy", profile.classes))[0][2]
