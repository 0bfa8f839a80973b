"""Many rows of votes and a few truths: the blend, the classes' rates, and the rows that go to a person."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import softmax
from scipy.stats import binomtest

import fewvote as fv
from fewvote.blending.search.deferring import min_confidence, promise
from fewvote.blending.search.rates import seem_drawn_at_random, true_rates
from fewvote.measures.numbers import number_scorer
from fewvote.profile import Labelled
from tests.helpers.commands import run

pytestmark = pytest.mark.usefixtures("empty_folder")


def panel(seed, n_rows=600, accuracy=0.8):
    random = np.random.default_rng(seed)
    y = random.choice(list("ABC"), n_rows, p=[0.45, 0.45, 0.1]).astype(object)
    judges = {
        f"judge{i}": np.where(random.random(n_rows) < accuracy, y, random.choice(list("ABC"), n_rows)) for i in range(5)
    }
    return pd.DataFrame(judges), y


def first(y, n_rows):
    return np.where(np.arange(len(y)) < n_rows, y, None)


@pytest.mark.parametrize("n_truths", [3, 20])
@pytest.mark.parametrize("seed", range(3))
def test_a_few_truths_that_lack_a_class_do_no_harm(seed, n_truths):
    votes, y = panel(seed)
    best = fv.blend(votes, np.where(y == "C", None, first(y, n_truths)))
    assert (best.classes_.tolist(), len(best.members_)) == (["A", "B", "C"], 5)
    assert np.mean(best.predict(votes) == y) > np.mean(fv.blend(votes).predict(votes) == y) - 0.01


def bloc_and_expert(seed):
    """Four judges share their errors and are 68% right. The fifth is 90% right."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=1000)
    shared = y ^ (random.random(1000) < 0.3)
    return [*(shared ^ (random.random((4, 1000)) < 0.04)), y ^ (random.random(1000) < 0.1)], y


def test_thirty_truths_can_show_that_a_bloc_has_captured_the_model():
    panels = map(bloc_and_expert, range(20))
    assert np.mean([np.mean(fv.blend(votes, first(y, 30)).predict(votes) == y) for votes, y in panels]) > 0.84


@pytest.mark.parametrize("seed", range(3))
def test_truths_correct_the_accuracies_that_a_bloc_claims(seed):
    votes, y = bloc_and_expert(seed)
    *bloc, expert = (member.estimated_accuracy for member in fv.blend(votes, first(y, 100)).report_.members)
    assert max(bloc) < 0.82 < expert


def test_truths_correct_a_class_that_most_voters_miss(rng):
    y = rng.integers(2, size=1000)
    shared = np.where(rng.random(1000) < 0.65, y, 1 - y)
    votes = [np.where(rng.random(1000) < 0.85, source, 1 - source) for source in [shared] * 6 + [y]]
    assert np.mean(fv.blend(votes).predict(votes) == y) < 0.75
    assert np.mean(fv.blend(votes, first(y, 300)).predict(votes) == y) > 0.82


@pytest.mark.parametrize("seed", range(4))
def test_few_rows_keep_all_members_of_probabilities(seed):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=30)
    assert (
        len(
            fv.blend(softmax(2 * np.eye(3)[y] + random.normal(size=(6, 30, 3)), axis=2), y, scoring="accuracy").members_
        )
        == 6
    )


@pytest.mark.parametrize("as_profile", [False, True])
def test_a_truth_that_no_voter_uses_is_named(as_profile):
    votes, y = panel(0)
    given = first(y, 40)
    given[:2] = "D"
    best = fv.blend(fv.DecisionProfile.from_labels(votes) if as_profile else votes, given)
    assert "No member ever votes for 'D'." in best.report_.notes


def lenient(seed, n_rows=2000):
    random = np.random.default_rng(seed)
    y = (random.random(n_rows) < 0.4) * 1
    return (random.random((5, n_rows)) < np.where(y, 0.98, 0.4)) * 1, y


def test_rates_are_corrected_and_shown():
    votes, y = lenient(0)
    best = fv.blend(list(votes), first(y, 100))
    rates = best.report_.rates
    assert rates[1].interval[0] < y.mean() < rates[1].interval[1] < votes.mean()
    assert rates[0].rate + rates[1].rate == pytest.approx(1)
    assert json.loads(json.dumps(best.report_.to_dict()))["rates"]["1"]["rate"] == rates[1].rate
    assert "drawn at random" in str(best.report_)
    assert "true rate" in best.report_.to_html()
    assert not any("seem not" in note for note in best.report_.notes)
    assert pickle.loads(pickle.dumps(best)).report_.rates == rates
    assert fv.blend(list(votes), y, cv=2).report_.rates is None


@pytest.mark.parametrize("error", [0.01, 0.1])
def test_rates_cover_the_truth_and_beat_the_labels_alone(error, rng):
    y = (rng.random(3000) < 0.3) * 1
    guesses = np.eye(2)[y | (rng.random(3000) < error)]
    data = Labelled(fv.DecisionProfile(guesses[None]), y)
    draws = [rng.permutation(3000) < 100 for _ in range(400)]
    rates = [true_rates(data, has_truth, guesses[:, :, None], None)[1] for has_truth in draws]
    assert np.mean([one.interval[0] <= y.mean() <= one.interval[1] for one in rates]) > 0.93
    assert np.var([one.rate for one in rates]) < np.var([one.of_labels for one in rates]) / 3
    assert np.mean([seem_drawn_at_random(has_truth, guesses, None) for has_truth in draws]) > 0.98


def test_truths_of_one_class_still_give_a_rate(rng):
    y = rng.random(2000) < 0.96
    votes = [y ^ (rng.random(2000) < 0.1) for _ in range(5)]
    report = fv.blend(votes, np.where(y & (np.arange(2000) < 50), y, None)).report_
    assert report.rates[True].interval[0] < y.mean() < report.rates[True].interval[1]
    assert any("of two classes" in note and "True" in note for note in report.notes)


def test_truths_for_only_the_disputed_rows_are_noticed():
    votes, y = lenient(0)
    best = fv.blend(list(votes), np.where(np.isin(votes.sum(axis=0), [3, 4]), y, None))
    assert any("seem not to be drawn at random" in note for note in best.report_.notes)


def members(seed, n_rows):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=n_rows)
    return softmax(2 * np.eye(3)[y] + random.normal(size=(n_rows, 3)) + random.normal(size=(4, n_rows, 3)), axis=2), y


@pytest.mark.parametrize("options", [{}, {"early_stop": True}, {"scoring": "f1_macro"}], ids=str)
def test_the_promise_holds_on_new_rows_and_is_saved(options):
    best = fv.blend(*members(0, 2500), max_error=0.04, cv=3, **options)
    proba, y = members(1, 20_000)
    is_deferred = best.defers(proba)
    assert np.mean((best.predict(proba) != y)[~is_deferred]) <= 0.04 < np.mean(best.predict(proba) != y) / 3
    assert 0.3 < 1 - is_deferred.mean() == pytest.approx(best.report_.deferring.answered, abs=0.05)
    best.save("blend.fewvote")
    for model in fv.load("blend.fewvote"), pickle.loads(pickle.dumps(best)):
        assert_array_equal(model.defers(proba), is_deferred)
    assert len(fv.plot.deferral_curve(best.report_).lines) == 3


def promised(confidences, is_wrong, groups=None):
    return promise(0.05, np.c_[is_wrong, confidences], np.zeros(len(is_wrong)), np.ones(len(is_wrong)), groups)


def test_a_promise_passes_an_exact_test_and_is_seldom_broken(rng):
    broken = []
    for _ in range(200):
        confidences = rng.random(800)
        found = promised(confidences, rng.random(800) < 0.2 * (1 - confidences))
        broken.append(found.answered > 0.5)  # where the true error reaches 5%
        if n_answered := round(800 * found.answered):
            assert binomtest(round(found.error * n_answered), n_answered, 0.05, alternative="less").pvalue <= 0.05
    assert np.mean(broken) <= 0.1


def test_one_early_error_does_not_end_the_search():
    assert promised(-np.arange(500), np.arange(500) == 0).answered == 1


def test_rows_that_err_together_promise_less():
    is_wrong = np.arange(500) >= 490
    assert promised(np.arange(500) % 7, is_wrong).answered == 1
    assert promised(np.arange(500) % 7, is_wrong, np.arange(500) // 10).answered == 0


def test_a_tie_is_answered_whole_or_not_at_all():
    confidences = np.repeat([0.9, 0.8, 0.6], 10)
    shares = [np.mean(confidences >= min_confidence(share, confidences, np.ones(30))) for share in (0.3, 0.5, 1)]
    assert shares == [0, 1 / 3, 1]


@pytest.mark.parametrize("seed", range(4))
def test_the_share_that_is_reported_is_answered_though_confidences_tie(seed):
    votes, y = panel(seed, 200)
    votes = votes.iloc[:, :3]
    best = fv.blend(votes, y, max_error=0.1, cv=3)
    assert best.report_.deferring.answered == pytest.approx(1 - best.defers(votes).mean())


def test_a_row_with_no_vote_is_deferred():
    votes, y = panel(0, accuracy=0.95)
    best = fv.blend(votes, y, max_error=0.5, cv=2)
    best.min_confidence_ = 0
    assert best.defers({name: ["A", None] for name in votes}).tolist() == [False, True]


def test_empty_text_is_no_truth():
    votes, y = panel(0)
    assert fv.blend(votes, np.where(np.arange(600) < 40, y, "").astype(str)).report_.scored_rows == 40
    with pytest.raises(fv.InputError, match="a truth for no row"):
        fv.blend(votes, first(y, 0))


def test_a_column_of_truths_may_be_mostly_empty():
    votes, y = panel(0)
    votes.assign(truth=first(y, 40)).to_csv("votes.csv", index=False)
    assert json.loads(run("blend votes.csv --json").stdout)["scored_rows"] == 40


@pytest.mark.parametrize("seed", range(4))
def test_a_cascade_that_saves_nothing_is_the_whole_blend(seed):
    votes, y = panel(seed, 30, accuracy=0.6)
    stopping = fv.blend(votes, y, early_stop=True).report_.stopping
    assert stopping.cost < 0.98 * stopping.whole.cost or stopping.score == stopping.whole.score


@pytest.mark.parametrize("n_truths", [5, 50])
def test_too_few_truths_defer_all_and_say_how_many_are_needed(n_truths):
    votes, y = panel(0, accuracy=0.95)
    best = fv.blend(votes, first(y, n_truths), max_error=0.02)
    assert best.defers(votes).all()
    assert "at least 169 rows" in best.report_.headline


@pytest.mark.parametrize(
    ("max_error", "has_truth", "message"),
    [(0.02, False, "needs some rows with a truth"), (2, True, "between 0 and 1"), (0, True, "between 0 and 1")],
)
def test_a_bad_max_error_is_named(max_error, has_truth, message):
    votes, y = panel(0)
    with pytest.raises(fv.InputError, match=message):
        fv.blend(votes, y if has_truth else None, max_error=max_error)


def test_the_command_line_joins_the_classes_and_marks_deferred_rows():
    votes, y = panel(0)
    votes.rename_axis("id").to_csv("votes.csv")
    pd.DataFrame({"label": y}).rename_axis("id")[:200].query("label != 'C'").to_csv("gold.csv")
    run("blend votes.csv --truth gold.csv --max-error 0.05 --out out.csv --save blend.fewvote")
    run("predict blend.fewvote votes.csv --out again.csv")
    written = pd.read_csv("out.csv")
    assert np.mean(written.prediction[y == "C"] == "C") > 0.85
    assert_array_equal(written.defers, fv.load("blend.fewvote").defers(votes))
    assert_array_equal(written.defers, pd.read_csv("again.csv").defers)


@pytest.mark.parametrize("n_rows", [200, 2000])
def test_the_interval_of_rmse_covers_heavy_tails(n_rows, rng):
    scorer = number_scorer("rmse")
    true = -np.sqrt(np.e**2 - np.e)  # of a centred lognormal
    samples = rng.lognormal(size=(300, n_rows)) - np.e**0.5
    intervals = np.array([scorer.interval(errors, np.zeros(n_rows)) for errors in samples])
    assert np.mean((intervals[:, 0] <= true) & (true <= intervals[:, 1])) >= 0.9
