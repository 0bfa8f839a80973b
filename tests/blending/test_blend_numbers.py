"""Blending members that predict numbers."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import fewvote as fv
from fewvote.blending.search.number_objective import NumberObjective
from fewvote.blending.search.number_recipes import Climb
from fewvote.profile import Labelled


def prices(seed, n_rows=1500):
    """Three members with errors of their own, one of them biased, and one of noise."""
    random = np.random.default_rng(seed)
    logs = 5 + 0.7 * random.standard_normal(n_rows)
    noise = random.standard_normal((5, n_rows))
    members = {"a": logs + 0.25 * noise[0], "b": logs + 0.25 * noise[1], "c": logs + 0.4 + 0.2 * noise[2]}
    return np.exp(pd.DataFrame(members | {"noise": 5 + 0.7 * noise[3]})), np.exp(logs + 0.15 * noise[4])


FRAME, Y = prices(0)
NEW, NEW_Y = prices(1, 20_000)


def quick(outputs=FRAME, y=Y, **options):
    return fv.blend(outputs, y, **{"cv": 2} | options)


def pinball(y_true, y_pred):
    return metrics.mean_pinball_loss(y_true, y_pred, alpha=0.4)


@pytest.mark.parametrize(
    ("scoring", "score"),
    [
        (None, lambda y, predicted: -metrics.root_mean_squared_error(y, predicted)),
        ("mae", lambda y, predicted: -metrics.mean_absolute_error(y, predicted)),
        ("rmsle", lambda y, predicted: -metrics.root_mean_squared_log_error(y, predicted)),
        ("r2", metrics.r2_score),
        (pinball, lambda y, predicted: -pinball(y, predicted)),
    ],
)
def test_it_beats_every_member_on_new_rows_as_it_says_and_is_saved(scoring, score, tmp_path):
    best = quick(scoring=scoring)
    predicted = best.predict(NEW)
    assert score(NEW_Y, predicted) > max(score(NEW_Y, NEW[name]) for name in NEW)
    assert score(NEW_Y, predicted) > score(NEW_Y, NEW.mean(axis=1))
    assert score(NEW_Y, predicted) == pytest.approx(best.report_.estimate.score, rel=0.1)
    assert best.report_.plain.score == pytest.approx(score(Y, FRAME.mean(axis=1)))
    assert best.report_.members[3].useless
    assert (best.report_.task, best.classes_) == ("regression", None)
    best.save(tmp_path / "blend.fewvote")
    for copy in (fv.load(tmp_path / "blend.fewvote"), pickle.loads(pickle.dumps(best))):
        assert_array_equal(copy.predict(NEW), predicted)


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame.to_numpy(),
        lambda frame: frame.to_numpy().T,
        lambda frame: list(frame.to_numpy().T),
        lambda frame: {name: frame[[name]].to_numpy() for name in frame},
        lambda frame: pl.DataFrame(frame.to_dict("list")),
        lambda frame: fv.DecisionProfile.from_numbers(frame.to_numpy().T),
    ],
)
def test_every_form_gives_the_same_blend_even_on_as_many_rows_as_members(form):
    best = quick(form(FRAME))
    for n_rows in (1, 4):
        assert_allclose(best.predict(form(NEW[:n_rows])), quick().predict(NEW[:n_rows]))


def test_continuous_guesses_of_grades_are_numbers_and_kappa_cuts_them():
    def grades(seed, n_rows):
        random = np.random.default_rng(seed)
        skill = random.standard_normal(n_rows)
        y = np.rint(3 + skill + 0.5 * random.standard_normal(n_rows)).clip(1, 5).astype(int)
        return list(3 + 0.3 * (skill + 0.5 * random.standard_normal((3, n_rows)))), y

    new, y = grades(1, 10_000)
    assert quick(*grades(0, 1000)).report_.scoring == "neg_root_mean_squared_error"
    best = quick(*grades(0, 1000), scoring="qwk", rule="mean")
    kappa = metrics.cohen_kappa_score(y, best.predict(new), weights="quadratic")
    assert kappa == pytest.approx(best.report_.estimate.score, abs=0.04)
    assert kappa > metrics.cohen_kappa_score(y, np.rint(np.mean(new, axis=0)), weights="quadratic") + 0.2


def test_a_few_whole_numbers_stay_classes_unless_the_task_says():
    y = np.arange(60) % 3
    votes = {"a": y * (np.arange(60) % 4 > 0), "b": y * (np.arange(60) % 5 > 0)}
    assert [quick(votes, y, task=task).task for task in (None, "regression")] == ["classification", "regression"]


@pytest.mark.parametrize("max_members", [1, 2, 3])
def test_max_members(max_members):
    assert set(quick(max_members=max_members).members_) <= {"a", "b", "c"}
    assert len(quick(max_members=max_members).members_) == max_members


def test_a_fixed_rule_and_no_truth():
    best = quick(rule="median")
    assert_allclose(best.predict(NEW), NEW[best.members_].median(axis=1))
    assert_allclose(fv.blend(FRAME).predict(NEW), NEW.mean(axis=1))
    assert len(fv.blend(FRAME, max_members=2).members_) == 2


def test_noise_is_reported_as_no_gain():
    runs = [np.random.default_rng(seed).standard_normal((9, 80)) for seed in range(8)]
    assert np.mean([fv.blend(run[1:], run[0], scoring="r2", cv=3).report_.estimate.score for run in runs]) < 0


def test_on_few_rows_a_lucky_recipe_seldom_displaces_the_favourite():
    def is_favourite(seed):
        random = np.random.default_rng(seed)
        y = random.standard_normal(60)
        return quick(y + random.standard_normal((6, 60)), y).rule_.name == "ridge_stacking"

    assert sum(map(is_favourite, range(20))) >= 12


def test_weights_and_rows_with_no_truth():
    corrupted = np.where(np.arange(len(Y)) % 3 == 0, -Y, Y)
    weighted = quick(y=corrupted, sample_weight=corrupted > 0)
    assert_allclose(weighted.predict(NEW), quick(y=np.where(corrupted > 0, Y, np.nan)).predict(NEW))


def test_a_blend_of_prices_is_never_negative():
    frame = pd.DataFrame({"a": Y + 200 + FRAME["noise"], "b": FRAME["noise"], "c": FRAME["c"]})
    frame["a"] += np.random.default_rng(0).normal(size=len(Y))
    assert quick(frame).predict({"a": [0.0], "b": [500.0], "c": [1.0]}).tolist() == [0]


def test_raters_who_skip_rows():
    mask = np.random.default_rng(0).random((4, len(Y))) < 0.6
    mask[:, 0] = False
    profile = fv.DecisionProfile.from_numbers(np.where(mask, FRAME.T, np.nan), mask=mask)
    best = quick(profile, scoring="r2")
    assert best.predict(profile)[0] == pytest.approx(Y.mean())
    assert best.report_.estimate.score > best.report_.plain.score


@pytest.mark.parametrize(
    "leak",
    [
        Y,
        Y.round(2),
        np.log(Y),
        np.digitize(Y, np.quantile(Y, [0.2, 0.4, 0.6, 0.8])),
        Y - FRAME["a"],
        (FRAME["a"] - Y).round(2),
        (Y - FRAME["b"]).abs(),
        (Y - FRAME["c"]) ** 2,
    ],
)
def test_a_column_made_from_the_truth_is_left_out(leak):
    report = quick(FRAME.assign(extra=leak).iloc[:, ::-1]).report_
    assert [member.name for member in report.members if member.leaks] == ["extra"]
    assert report.estimate.score == pytest.approx(quick().report_.estimate.score, rel=0.02)


def test_a_model_that_solves_an_easy_problem_is_no_leak():
    exact = Y * (1 + 1e-14 * np.random.default_rng(0).standard_normal(len(Y)))
    assert quick(FRAME.assign(exact=exact)).members_ == ["exact"]


@pytest.mark.parametrize("unit", [1e-14, 1e40])
def test_the_unit_of_the_numbers_does_not_matter(unit):
    assert_allclose(quick(FRAME * unit, Y * unit).predict(NEW * unit) / unit, quick().predict(NEW), rtol=1e-6)


def test_greedy_steps_from_products_are_those_from_the_rows():
    data = Labelled(fv.DecisionProfile.from_numbers(FRAME.T), Y, np.random.default_rng(0).random(len(Y)))
    climb = Climb(data, NumberObjective.of("rmse", data))
    counts = np.array([2.0, 0, 1, 0])
    assert_allclose(climb._losses(counts) / data.total_weight, climb._measured_losses(counts))


def with_cell(value):
    frame = FRAME.astype(object if isinstance(value, str) else float)
    frame.loc[7, "b"] = value
    return frame


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: quick(with_cell(np.nan)), "'b' predicts nan on row 7"),
        (lambda: quick(with_cell(np.inf)), "'b' holds an infinite number on row 7"),
        (lambda: quick(with_cell("n/a")), "'b' .* row 7 has 'n/a'"),
        (lambda: quick().predict(with_cell(np.nan)), "'b' predicts nan on row 7"),
        (lambda: quick({"a": FRAME.to_numpy()}), "'a' has 4 outputs a row"),
        (lambda: quick(y=np.c_[Y, Y]), "one output at a time"),
        (lambda: quick(y=np.r_[np.inf, Y[1:]]), "inf in row 0"),
        (lambda: quick(early_stop=True), "Stopping early is for classifiers"),
        (lambda: quick(rule="majority"), "for classes"),
        (lambda: quick(y=Y - 200, scoring="rmsle"), "RMSLE takes no truth below zero"),
        (lambda: quick(scoring="f1"), "scores classes"),
        (lambda: quick(scoring="qwk"), "is for grades"),
        (lambda: quick().predict_proba(NEW), "predicts numbers"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_report_gives_the_errors_with_digits_that_suit_them():
    report = quick(FRAME * 1e-6, Y * 1e-6).report_
    assert report.figures["RMSE"] == -report.estimate.score
    assert f"expect RMSE of {-report.estimate.score:.9f}" in report.headline
    assert "For numbers" in report.to_html()


def noisy_members(n_rows=200):
    y, *errors = np.random.default_rng(0).normal(0, [[10], [1], [2]], (3, n_rows))
    return {"a": y + errors[0], "b": y + errors[1]}, y


@pytest.mark.parametrize("name", ["id", "PassengerId", "kfold"])
def test_ids_and_folds_are_not_averaged_with_the_members(name):
    members, _ = noisy_members()
    with pytest.raises(fv.InputError, match=f"'{name}' is named like ids"):
        fv.blend(members | {name: np.arange(200)})
    assert name in fv.blend(members | {name: members["a"] + 1}).members_


def test_a_truth_of_text_is_read_as_numbers_and_a_word_in_it_is_named():
    members, y = noisy_members()
    assert fv.blend(members, y.astype(str)).report_.headline == fv.blend(members, y).report_.headline
    with pytest.raises(fv.InputError, match="has 'n/a' in row 199"):
        fv.blend(members, [*y[:-1], "n/a"])


@pytest.mark.parametrize(("scoring", "message"), [("auc", "scores classes"), ("RMSE", "Did you mean rmse")])
def test_a_wrong_scoring_gets_the_right_hint(scoring, message):
    with pytest.raises(fv.InputError, match=message):
        fv.blend(*noisy_members(), scoring=scoring)


def test_copies_of_a_row_stay_in_one_fold():
    """Otherwise many members fit the noise of a few rows, and those rows' copies reward it."""
    random = np.random.default_rng(0)
    members = random.normal(size=(30, 40)).repeat(8, axis=1)
    y = random.normal(size=40).repeat(8)
    assert fv.blend(members, y, scoring="r2").report_.estimate.score < 0.1


def test_honest_forecasts_of_a_rising_series_are_members(rng):
    series = 1000 + np.cumsum(rng.normal(10, 2, 61))
    forecasts = {"naive": series[:-1], "drift": series[:-1] + 10, "noisy": series[1:] + rng.normal(0, 30, 60)}
    report = fv.blend(forecasts, series[1:]).report_
    assert not any(member.leaks for member in report.members)
    assert report.estimate.score > -3


def test_a_member_that_looks_like_the_truth_can_be_kept(rng):
    y = rng.normal(size=60)
    members = {"exact": 2 * y, "rough": y + rng.normal(size=60)}
    assert fv.blend(members, y).members_ == ["rough"]
    assert "exact" in fv.blend(members, y, keep=["exact"]).members_
    with pytest.raises(fv.InputError, match="keep names 'exakt'"):
        fv.blend(members, y, keep=["exakt"])


def test_a_member_and_its_residual_alone_are_a_question(rng):
    y = rng.normal(size=60)
    model = y + rng.normal(size=60)
    with pytest.raises(fv.InputError, match="the other's error"):
        fv.blend({"a": y - model, "b": model}, y)
    assert fv.blend({"a": y - model, "b": model}, y, keep="b").members_ == ["b"]


def test_a_score_with_no_truth_is_refused():
    with pytest.raises(fv.InputError, match="scoring needs a truth"):
        fv.blend(FRAME, scoring="mae")
