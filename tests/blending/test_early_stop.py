"""A blend that stops early: what it saves, what it keeps, and how it is asked."""

import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import metrics

import fewvote as fv
from fewvote.blending.search.stopping.thresholds import Stages, backward_induction
from fewvote.rules.cascade import NEVER

CLASSES = np.array(["ant", "bee", "cat"])
NAMES = list("abcdef")


def outputs(seed, n_rows=2500):
    """Six like members. Most rows are easy."""
    random = np.random.default_rng(seed)
    y = random.integers(3, size=n_rows)
    logits = random.exponential(4, (n_rows, 1)) * np.eye(3)[y] + random.standard_normal((6, n_rows, 3))
    return fv.DecisionProfile(softmax(logits, axis=2), CLASSES, NAMES), CLASSES[y]


def votes_of(profile, presence=1.0):
    labels = CLASSES[profile.votes].astype(object)
    labels[np.random.default_rng(0).random(labels.shape) > presence] = None
    return fv.DecisionProfile.from_labels(labels, CLASSES, NAMES)


PROFILE, Y = outputs(0)
NEW, NEW_Y = outputs(1, 20_000)
KINDS = {"probabilities": lambda profile: profile, "votes": votes_of, "crowd": lambda profile: votes_of(profile, 0.45)}


def fit(profile=PROFILE, y=Y, **options):
    return fv.blend(profile, y, early_stop=True, cv=3, **options)


class Members:
    """Answers from a profile, and a record of the calls."""

    def __init__(self, profile):
        self.profile = profile
        self.calls = []
        self.n_answers = dict.fromkeys(NAMES, 0)

    def __call__(self, member, rows):
        self.calls.append(member)
        place = NAMES.index(member)
        votes = self.profile.votes[place, rows]
        self.n_answers[member] += len(rows) / self.profile.n_samples
        return np.array([*CLASSES, None])[votes] if self.profile.source.hard else self.profile.proba[place, rows]


@pytest.fixture(scope="module")
def best():
    return fit()


@pytest.mark.parametrize("kind", KINDS)
def test_it_asks_fewer_members_for_nearly_the_same_score_as_its_report_says(kind, tmp_path):
    train, new = KINDS[kind](PROFILE), KINDS[kind](NEW)
    best = fit(train, max_drop=0.005)
    get = Members(new)
    labels = best.ask(get, len(NEW_Y))
    cost = sum(get.n_answers.values())
    stopping = best.report_.stopping
    assert get.calls == best.order_[: len(get.calls)]
    assert cost < 0.95 * stopping.whole.cost
    assert cost == pytest.approx(stopping.cost, rel=0.2)
    assert np.mean(labels == NEW_Y) > np.mean(fv.blend(train, Y, cv=3).predict(new) == NEW_Y) - 0.01
    assert np.mean(labels == NEW_Y) == pytest.approx(best.report_.estimate.score, abs=0.025)
    best.save(tmp_path / "blend.fewvote")
    for model in (best, fv.load(tmp_path / "blend.fewvote"), pickle.loads(pickle.dumps(best))):
        assert_array_equal(model.predict(new), labels)


def test_a_tighter_limit_costs_more_and_loses_less():
    tight, loose = (fit(max_drop=max_drop) for max_drop in (0.0005, 0.03))
    assert tight.report_.stopping.cost > 1.4 * loose.report_.stopping.cost
    assert np.mean(tight.predict(NEW) == NEW_Y) > np.mean(loose.predict(NEW) == NEW_Y) + 0.01


def test_the_default_limit_forgives_no_noise():
    votes = votes_of(PROFILE).take(np.arange(400))
    assert fit(votes, Y[:400], max_drop=0.002).report_.stopping.cost == fit(votes, Y[:400]).report_.stopping.cost


def test_the_limit_is_on_the_score_that_was_asked_for():
    def loss(model):
        return metrics.log_loss(NEW_Y, model.predict_proba(NEW))

    best = fit(scoring="log_loss", max_drop=0.01)
    assert 0 < loss(best) - loss(fv.blend(PROFILE, Y, cv=3)) < 0.02
    assert best.report_.stopping.cost < 0.9 * best.report_.stopping.whole.cost


@pytest.mark.parametrize("scoring", ["f1:ant", "qwk"])
def test_a_tuned_decision_holds_wherever_a_row_stops(scoring):
    classes = CLASSES if scoring != "qwk" else np.arange(3)
    train, new = (fv.DecisionProfile(profile.proba, classes, NAMES) for profile in (PROFILE, NEW))
    y = classes[np.searchsorted(CLASSES, Y)]
    best = fit(train, y, scoring=scoring, max_drop=0.002)
    assert best.report_.stopping.cost < 0.8 * best.report_.stopping.whole.cost
    assert np.mean(best.predict(new) == fv.blend(train, y, scoring=scoring, cv=3).predict(new)) > 0.96


def test_with_no_truth_it_keeps_agreement():
    best = fit(y=None, max_drop=0.01)
    assert 0.98 < np.mean(best.predict(NEW) == fv.blend(PROFILE).predict(NEW)) < 1
    assert best.report_.stopping.cost < 3.5
    assert "agrees with it on 9" in best.report_.headline


def test_cheap_members_come_first():
    costs = dict.fromkeys(NAMES, 10) | {"e": 1, "b": 2}
    best = fit(costs=costs)
    get = Members(NEW)
    best.ask(get, len(NEW_Y))
    assert best.order_[:2] == ["e", "b"]
    assert sum(costs[name] * share for name, share in get.n_answers.items()) == pytest.approx(
        best.report_.stopping.cost, rel=0.2
    )
    assert_allclose(
        [stage.share for stage in best.report_.stopping.stages[:3]],
        [get.n_answers[name] for name in best.order_[:3]],
        atol=0.04,
    )


def test_a_cheap_member_that_the_whole_blend_lacks_spares_a_dear_one():
    truth = np.eye(3)[np.searchsorted(CLASSES, Y)]
    dear = softmax(3 * np.log(PROFILE.proba).mean(axis=0) + truth, axis=1)
    members = {"cheap": PROFILE.proba[0], "dear": dear}
    best = fit(members, costs=[1, 50], rule="mean")
    assert (best.order_, best.cascade_.in_whole.tolist()) == (["cheap", "dear"], [False, True])
    assert best.report_.stopping.cost < 35
    assert fit(members, costs=[1, 50], max_members=1).members_ == ["dear"]


def test_of_two_identical_members_the_cheaper_stays():
    members = {"dear": PROFILE.proba[0], "cheap": PROFILE.proba[0], "other": PROFILE.proba[1]}
    assert fit(members, costs=[9, 1, 1]).members_ == ["cheap", "other"]


def test_noise_is_reported_as_chance():
    random = np.random.default_rng(0)
    runs = [fit(random.dirichlet([1, 1], (4, 100)), np.arange(100) % 2) for _ in range(15)]
    assert np.mean([best.report_.estimate.score for best in runs]) < 0.53


def test_rounds_of_needs_ask_what_ask_does(best):
    new = NEW.take(np.arange(500))
    mask = np.zeros((6, 500), bool)
    while (needs := best.needs(partial := fv.DecisionProfile(new.proba, CLASSES, NAMES, mask))).any():
        mask |= needs == np.c_[NAMES].astype(object)
    get = Members(new)
    assert_array_equal(best.predict(partial), best.ask(get, 500))
    assert_allclose(mask.mean(axis=1), list(get.n_answers.values()))


def test_a_member_that_abstains_is_passed_over(best):
    first, second, third = best.order_[:3]
    unsure = np.full((2, 3), 1 / 3)
    gap = np.array([[1 / 3] * 3, [np.nan] * 3])
    assert best.needs({first: gap}).tolist() == [second, first]
    assert best.needs({first: gap}, asked=[first]).tolist() == [second, second]
    assert best.needs({first: gap, second: unsure}).tolist() == [third, third]


def test_members_may_be_lacking_only_if_no_row_needs_them(best):
    first = best.order_[0]
    assert best.predict({first: np.eye(3)}).tolist() == CLASSES.tolist()
    with pytest.raises(ValueError, match=f"1 rows still need .* {best.order_[1]!r}"):
        best.predict({first: np.array([[1, 0, 0], [0.34, 0.33, 0.33]])})


def test_a_member_that_is_left_out_is_not_taken_to_have_abstained(best):
    first, *later = best.order_
    given = {name: NEW.proba[NAMES.index(name), :5] for name in later}
    assert best.needs(given).tolist() == [first] * 5
    with pytest.raises(ValueError, match=f"5 rows still need .* {first!r}"):
        best.predict(given)


def test_any_blend_can_be_asked():
    whole = fv.blend(PROFILE, Y, cv=2)
    get = Members(NEW)
    assert_array_equal(whole.ask(get, len(NEW_Y)), whole.predict(NEW))
    assert get.calls == whole.members_
    assert len(whole.ask(get, 0)) == 0


@pytest.mark.parametrize("kind", [TimeoutError, KeyboardInterrupt])
def test_answers_that_were_paid_for_outlive_an_error(best, kind):
    get = Members(NEW)

    def failing(member, rows):
        if member == best.order_[2]:
            raise kind
        return get(member, rows)

    with pytest.raises(kind) as caught:
        best.ask(failing, len(NEW_Y))
    assert_array_equal(best.ask(get, len(NEW_Y), caught.value.answers), best.predict(NEW))
    assert len(get.calls) == len(set(get.calls))
    with pytest.raises(ValueError, match="for other rows"):
        best.ask(get, 10, caught.value.answers)


@pytest.mark.parametrize(
    ("kind", "answer", "message"),
    [
        ("votes", ["ant"] * 4, "gave 4 outputs for '.', but was asked about 5 rows"),
        ("votes", None, "gave a NoneType"),
        ("votes", ["ant"] * 4 + ["dog"], "holds 'dog'"),
        ("probabilities", np.full((5, 2), 0.5), "2 column"),
        ("probabilities", np.full((5, 3), 7.0), "7"),
    ],
)
def test_bad_answers_are_named_and_kept(kind, answer, message):
    best = fv.blend(KINDS[kind](PROFILE).take(np.arange(200)), Y[:200], early_stop=True, cv=2)
    with pytest.raises(ValueError, match=message) as caught:
        best.ask(lambda member, rows: answer, 5)
    assert caught.value.rejected[1] is answer


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": [1, 1, -1, 1, 1, 1]}, "cost of 'c' is -1"),
        ({"costs": [1, 1, np.nan, 1, 1, 1]}, "cost of 'c' is nan"),
        ({"costs": [1, 2]}, "each of the 6 members"),
        ({"costs": [0] * 6}, "All the costs are 0"),
        ({"costs": dict.fromkeys("abcdefz", 1)}, "names 'z'"),
        ({"costs": dict.fromkeys("abcde", 1)}, "lacks 'f'"),
        ({"max_drop": -1}, "max_drop must be"),
        ({"early_stop": False, "costs": [1] * 6}, "costs is for stopping early"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        fv.blend(PROFILE, Y, **{"early_stop": True} | options)


def test_a_file_with_an_impossible_order_is_refused(best, tmp_path):
    replace(best, cascade_=replace(best.cascade_, order=best.cascade_.order * 0)).save(tmp_path / "blend.fewvote")
    with pytest.raises(ValueError, match="order of members"):
        fv.load(tmp_path / "blend.fewvote")


def test_the_page_draws_score_against_cost(best):
    page = best.report_.to_html()
    assert "Score against cost" in page
    assert "rows that reach it" in page
    assert best.report_.stopping.fixed[-1].cost <= best.report_.stopping.whole.cost


@pytest.mark.parametrize("seed", range(5))
def test_backward_induction_gives_the_sum_of_its_thresholds_and_the_best_last_one(seed):
    random = np.random.default_rng(seed)
    margins = random.integers(6, size=(3, 40)) / 5
    margins[random.random(margins.shape) < 0.2] = -np.inf
    stages = Stages(
        margins, random.random((3, 40)) * (1 - margins.clip(0)), np.isfinite(margins) * random.random((3, 1))
    )
    weights = random.random(40)

    def total(thresholds, first_stage=0):
        """Row by row."""
        value = 0
        for row, weight in enumerate(weights):
            for stage in range(first_stage, 3):
                value += weight * 0.3 * stages.costs[stage, row]
                if margins[stage, row] >= thresholds[stage]:
                    value += weight * stages.regrets[stage, row]
                    break
            else:
                value += weight * 0.3 * 2
        return value

    [thresholds], [least] = backward_induction(stages, weights, np.array([0.3]), cost_of_rest=2)
    assert least == pytest.approx(total(thresholds))
    for stage, other in product(range(3), [*np.arange(6) / 5, NEVER]):
        assert total(thresholds, stage) <= total(np.where(np.arange(3) == stage, other, thresholds), stage) + 1e-12
