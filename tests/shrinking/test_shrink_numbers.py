"""Shrinking regressors."""

import json
import pickle

import catboost
import dask.array as da
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_array_equal
from sklearn import ensemble, metrics
from sklearn.base import is_regressor
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import fewvote as fv
from fewvote.ensemble.leakage.detection import LeakageError
from fewvote.ensemble.leakage.leaf_values import leaves_hold_rows
from fewvote.errors import InputError
from fewvote.measures.numbers import number_scorer
from fewvote.shrinking.search.fidelity import NumberComparison, Standard
from fewvote.shrinking.search.outputs import Outputs
from fewvote.shrinking.teachers.new_forest import train_teacher

RANDOM = np.random.default_rng(0)
X, X_NEW = RANDOM.uniform(-1, 1, (2, 500, 4))
LIGHTGBM = {"verbose": -1, "n_jobs": 1}
CATBOOST = {"iterations": 40, "learning_rate": 0.2, "verbose": False, "allow_writing_files": False, "thread_count": 1}


def signal(X):
    return 2 * X[:, 0] + np.abs(X[:, 1]) + X[:, 0] * X[:, 2]


Y, Y_NEW = (5 + signal(rows) + RANDOM.normal(0, 0.2, 500) for rows in (X, X_NEW))


class Formula:
    """A model of the user's own making."""

    def __init__(self, predict):
        self.predict = predict


def shrink_formula(predict, rows=X, **options):
    return fv.shrink(Formula(predict), rows, task="regression", **options)


@pytest.fixture(scope="module")
def regressor():
    return ensemble.RandomForestRegressor(20, random_state=0).fit(X, Y)


@pytest.fixture(scope="module")
def small(regressor):
    return fv.shrink(regressor, X, Y, validation=(X_NEW, Y_NEW))


@pytest.mark.parametrize(
    "model",
    [
        ensemble.GradientBoostingRegressor(n_estimators=40),
        ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=30),
        ensemble.BaggingRegressor(random_state=0),
        ensemble.StackingRegressor([("line", Ridge()), ("tree", DecisionTreeRegressor(max_depth=3))], passthrough=True),
        TransformedTargetRegressor(lightgbm.LGBMRegressor(**LIGHTGBM), func=np.log, inverse_func=np.exp),
        xgboost.XGBRegressor(n_estimators=20, max_depth=3, objective="count:poisson", n_jobs=1),
        catboost.CatBoostRegressor(**CATBOOST),
    ],
    ids=lambda model: type(model).__name__,
)
def test_any_regressor_is_copied(model):
    model.fit(X, Y)
    small = fv.shrink(model, X, Y, max_flash=2000)
    assert small.score(X_NEW, model.predict(X_NEW)) > 0.95
    assert small.n_flash_ <= 2000


@pytest.mark.parametrize(
    "train",
    [
        lambda: xgboost.train({"objective": "reg:gamma", "nthread": 1}, xgboost.DMatrix(X, Y), 40),
        lambda: lightgbm.train({"objective": "poisson"} | LIGHTGBM, lightgbm.Dataset(X, Y)),
        lambda: catboost.CatBoost({"loss_function": "Poisson"} | CATBOOST).fit(X, Y),
    ],
    ids=["xgboost", "lightgbm", "catboost"],
)
def test_native_boosters_predict_on_the_targets_scale(train):
    assert fv.shrink(train(), X, max_nodes=400).score(X_NEW, Y_NEW) > 0.85


def test_the_target_settles_a_logistic_objective():
    booster = xgboost.train({"objective": "reg:logistic", "nthread": 1}, xgboost.DMatrix(X, Y / 10), 10)
    assert fv.shrink(booster, X, Y / 10, max_nodes=50).task == "regression"
    assert fv.shrink(booster, X, Y > 5, max_nodes=50).task == "classification"


def test_a_list_is_its_mean():
    models = [LinearRegression().fit(X, Y), LinearRegression().fit(X, Y + 10)]
    assert fv.shrink(models, X, max_flash=1500).score(X_NEW, models[0].predict(X_NEW) + 5) > 0.99


@pytest.mark.parametrize(
    "options",
    [
        {"max_bytes": 700},
        {"max_nodes": 300},
        {"max_flash": 1500, "method": "net"},
        {"max_flash": 1500, "method": "refit"},
    ],
    ids=str,
)
def test_every_limit_and_student(regressor, options):
    small = fv.shrink(regressor, X, Y, **options)
    name, limit = next(iter(options.items()))
    assert 0.6 * limit < getattr(small, f"{name.replace('max', 'n')}_") <= limit
    assert small.score(X_NEW, Y_NEW) > 0.9


@pytest.mark.parametrize("method", ["net", "refit"])
@pytest.mark.parametrize(("offset", "scale"), [(1e9, 0.01), (0, 1e-9), (-1e12, 1e6)])
def test_numbers_far_from_zero_keep_their_precision(method, offset, scale):
    small = shrink_formula(lambda X: offset + scale * signal(X), method=method, max_flash=2000)
    assert metrics.r2_score(signal(X_NEW), (small.predict(X_NEW) - offset) / scale) > 0.98


@pytest.mark.parametrize("options", [{"max_flash": 2000}, {"max_nodes": 1500}], ids=str)
def test_skewed_numbers_keep_their_precision_at_both_ends(options):
    def price(X):
        return 1e4 * np.exp(3 * X[:, 0] + np.abs(X[:, 1]))

    small = shrink_formula(price, **options)
    errors = np.abs(small.predict(X_NEW) / price(X_NEW) - 1)
    assert np.median(errors[X_NEW[:, 0] < -0.5]) < 0.07
    assert small.score(X_NEW, price(X_NEW)) > 0.98
    assert small.predict(X).mean() == pytest.approx(price(X).mean(), rel=0.001)


@pytest.mark.parametrize("offset", [-1, 1e9])
def test_a_long_tail_may_start_anywhere(offset):
    def tail(X):
        return np.exp(3 * X[:, 0] + 2 * X[:, 1])

    small = shrink_formula(lambda X: offset + tail(X), max_flash=2000, monotonic={})
    assert np.median(np.abs((small.predict(X_NEW) - offset) / tail(X_NEW) - 1)) < 0.03


def test_a_long_tail_with_zeros_stays_above_zero():
    predicted = shrink_formula(lambda X: np.expm1(3 * X[:, 0] + 2 * X[:, 1]).clip(min=0), max_flash=2000).predict(X_NEW)
    assert predicted.min() >= 0
    assert np.median(predicted[3 * X_NEW[:, 0] + 2 * X_NEW[:, 1] < 0]) < 0.03


def test_a_skewed_sum_is_not_forced_through_logarithms():
    def fees(rows):
        return 1 + rows.sum(axis=1)

    rows = 10.0 * (np.random.default_rng(0).random((1000, 12)) < 0.02)
    assert shrink_formula(fees, rows, max_nodes=60).score(rows, fees(rows)) > 0.98


@pytest.mark.parametrize("method", ["net", "refit"])
def test_a_teacher_that_stays_between_zero_and_one_gets_a_student_that_does(method):
    predicted = shrink_formula(lambda X: signal(X).clip(0, 1), method=method, max_flash=1000).predict(3 * X_NEW)
    assert predicted.min() == 0
    assert 0.99 < predicted.max() <= 1


def test_a_constant_teacher_is_copied_exactly():
    assert_array_equal(shrink_formula(lambda X: np.full(len(X), 2.5), max_flash=1000).predict(X_NEW), 2.5)


def test_labels_do_not_pull_a_quantile_toward_the_mean():
    y, y_new = (RANDOM.normal(0, 1.1 + rows[:, 0]) for rows in (X, X_NEW))
    model = Formula(lambda X: 1.28 * (1.1 + X[:, 0]))
    small = fv.shrink(model, X, y, validation=(X_NEW, y_new))
    assert small.score(X_NEW, model.predict(X_NEW)) > 0.95


def failure(before, after, y, max_drop=0.005):
    before, after = (Outputs.likeliest(numbers[:, None]) for numbers in (before, after))
    standard = Standard(before, y, None, None, None, number_scorer("r2"), max_drop, False, False)
    return NumberComparison(standard, after, False).failure(np.ones(len(y), bool))


def test_a_better_r2_does_not_excuse_straying_from_a_quantile():
    quantile = 1.28 * (1.1 + X[:, 0])
    assert failure(quantile, np.full(500, quantile.mean()), RANDOM.normal(0, 1.1 + X[:, 0])) == "agreement"


def test_a_student_may_leave_out_the_noise_of_a_model_of_the_mean():
    noise, own_noise = np.random.default_rng(1).normal(size=(2, 500))
    assert failure(signal(X) + own_noise, signal(X), signal(X) + noise) is None


@pytest.mark.parametrize(("noise", "least", "most"), [(0, 1, 1), (4, 16, 64)])
def test_a_new_forest_has_leaves_that_suit_the_noise(noise, least, most):
    y = signal(X) + np.random.default_rng(1).normal(0, noise, 500)
    assert least <= train_teacher(X, y, "regression", n_trees=2, seed=0).min_samples_leaf <= most


@pytest.mark.parametrize(
    ("floor", "n_trees", "kind"),
    [
        (-9, 60, ensemble.HistGradientBoostingRegressor),
        (-9, 2, ensemble.RandomForestRegressor),  # so few stages fit badly
        (0, 60, ensemble.RandomForestRegressor),  # a booster would go below zero
    ],
)
def test_many_rows_get_a_booster_where_that_does_better(floor, n_trees, kind):
    rows = np.random.default_rng(1).uniform(-1, 1, (10_000, 4))
    assert isinstance(train_teacher(rows, np.maximum(signal(rows), floor), "regression", n_trees, seed=0), kind)


def test_a_nearly_empty_column_does_not_stop_the_teacher():
    rows = np.random.default_rng(1).uniform(-1, 1, (10_000, 4))
    rows[:, 3] = np.nan
    assert train_teacher(rows, signal(rows), "regression", n_trees=4, seed=0).score(X, signal(X)) > 0.9


@pytest.mark.parametrize(("origin", "unit"), [(1e9, 1), (0, 1e-10)])
def test_a_new_forest_learns_numbers_of_any_size(origin, unit):
    teacher = train_teacher(X, origin + unit * signal(X), "regression", n_trees=16, seed=0)
    assert teacher.score(X_NEW, origin + unit * signal(X_NEW)) > 0.9


def test_r2_does_not_hide_what_small_numbers_lose():
    y = np.exp(4 * X[:, 0])
    assert failure(y, y, y) is None
    assert failure(y, y.clip(min=0.5), y) == "relative errors"


def test_a_small_size_that_may_pass_by_luck_does_not():
    noise = np.random.default_rng(1).normal(0, 0.08, 500)
    before = 5 + signal(X)
    drop = metrics.r2_score(Y, before) - metrics.r2_score(Y, before + noise)
    assert failure(before, before + noise, Y, max_drop=1.001 * drop) == "r2, unsure"


@pytest.mark.parametrize("model", [ensemble.RandomForestRegressor(20, random_state=0), Ridge()], ids=["trees", "none"])
@pytest.mark.parametrize("max_drop", [None, 0.05])
def test_max_members_counts_the_students_trees(model, max_drop):
    small = fv.shrink(model.fit(X, Y), X, Y, validation=(X_NEW, Y_NEW), max_members=3, max_drop=max_drop)
    assert 1 <= small.n_members_ <= 3
    assert small.score(X_NEW, Y_NEW) > model.score(X_NEW, Y_NEW) - 0.1


def test_it_acts_as_a_regressor(small):
    assert is_regressor(small)
    assert small.score(X_NEW, Y_NEW) == metrics.get_scorer("r2")(small, X_NEW, Y_NEW)
    assert_array_equal(small.predict(da.from_array(X_NEW, (200, 4))).compute(), small.predict(X_NEW))
    assert not hasattr(small, "predict_proba")
    assert not hasattr(small, "classes_")
    with pytest.raises(InputError, match="is a regressor"):
        small.predict_proba(X)


def test_the_report_measures_both_models(regressor, small):
    report = pickle.loads(pickle.dumps(small)).report_
    for side, model in (report.before, regressor), (report.after, small):
        predicted = model.predict(X_NEW)
        assert side.quality.rmse == pytest.approx(metrics.root_mean_squared_error(Y_NEW, predicted))
        assert side.quality.mae == pytest.approx(metrics.mean_absolute_error(Y_NEW, predicted))
        assert side.quality.r2 == side.quality.score == pytest.approx(metrics.r2_score(Y_NEW, predicted))
    assert report.after.quality.r2 > report.before.quality.r2 - 0.005
    assert_array_equal(report.sample.T, [regressor.predict(X_NEW), small.predict(X_NEW)])
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["task"] == "regression"
    assert all(word in str(report) for word in ("for regression", "RMSE", "MAE", "R²"))
    assert "The small model against the original" in report.to_html()


@pytest.mark.parametrize("scoring", ["mae", metrics.mean_absolute_error])
def test_a_drop_in_an_error_is_in_the_targets_units(regressor, scoring):
    weights = 1 + X_NEW[:, 0]
    small = fv.shrink(regressor, X, Y, validation=(X_NEW, Y_NEW, weights), scoring=scoring, max_drop=0.1)
    before, after = (
        metrics.mean_absolute_error(Y_NEW, model.predict(X_NEW), sample_weight=weights) for model in (regressor, small)
    )
    assert after <= before + 0.1
    assert f"MAE on 500 unseen rows is {before:.4f} before and {after:.4f} after" in small.report_.headline


def test_the_default_drop_in_an_error_follows_its_size():
    model = LinearRegression().fit(X, Y / 1e6)
    small = fv.shrink(model, X, validation=(X_NEW, Y_NEW / 1e6), scoring="rmse")
    assert small.report_.after.quality.rmse < 1.05 * small.report_.before.quality.rmse
    assert f"within {0.02 * small.report_.before.quality.rmse:.2g} of" in small.report_.notes[0]


def test_without_labels_the_score_is_agreement(regressor):
    small = fv.shrink(regressor, X, validation=X_NEW, max_flash=1500)
    assert f"to an R² of {small.score(X_NEW, regressor.predict(X_NEW)):.4f}" in small.report_.headline
    assert "RMSE" in str(small.report_)


def test_weights_say_where_to_be_precise():
    def wave(X):
        return np.sin(9 * X[:, 0])

    right = X_NEW[X_NEW[:, 0] > 0]
    weighted, even = (
        shrink_formula(wave, max_nodes=21, sample_weight=weights).score(right, wave(right))
        for weights in (np.where(X[:, 0] > 0, 1, 1e-3), None)
    )
    assert 1 - weighted < 0.6 * (1 - even)


def test_groups_widen_the_interval(regressor):
    copies = np.arange(50).repeat(10)
    rows = X_NEW[copies] + RANDOM.normal(0, 1e-3, (500, 4))
    grouped, plain = (
        np.ptp(fv.shrink(regressor, X, validation=given, max_nodes=9).report_.before.quality.score_interval)
        for given in ((rows, Y_NEW[copies], None, copies), (rows, Y_NEW[copies]))
    )
    assert grouped > 2 * plain


def test_training_rows_cannot_validate(regressor):
    with pytest.raises(LeakageError):
        fv.shrink(LinearRegression().fit(X, Y), X, Y, validation=(X[:100], Y[:100]))
    with pytest.raises(LeakageError):  # only the trees can tell
        fv.shrink(regressor, X_NEW, Y_NEW, validation=(X[:100], Y[:100]))


def test_new_twins_of_common_rows_are_no_leakage():
    levels = np.arange(100.0).repeat(5)[:, None]
    tree = DecisionTreeRegressor().fit(levels, levels[:, 0] / 7)
    assert not leaves_hold_rows(tree, levels[::5], levels[::5, 0] / 7)


def test_rows_are_called_unseen_only_beside_the_whole_training_set(regressor, small):
    assert small.report_.unseen
    for rows in np.arange(400), np.arange(400).repeat(2)[:500]:
        assert not fv.shrink(regressor, X[rows], Y[rows], validation=(X_NEW, Y_NEW), max_nodes=9).report_.unseen


def test_a_pipeline_is_replaced_from_its_raw_columns_far_from_zero():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(600), "D")
    frame = pd.DataFrame({"shop": RANDOM.choice(list("abcde"), 600), "day": days, "x": RANDOM.random(600)})

    def sales(frame):
        return (
            1e9 + frame.shop.map(dict(zip("abcde", [3, 0, 4, 1, 2], strict=True))) + 3 * (frame.day.dt.day_of_week > 4)
        )

    small = shrink_formula(sales, frame[:500], max_flash=2000)
    assert np.abs(small.predict(frame[500:]) - sales(frame[500:])).max() < 0.2
    encoder = make_column_transformer((OneHotEncoder(), ["shop"]), (("passthrough"), ["x"]))
    model = TransformedTargetRegressor(make_pipeline(encoder, Ridge())).fit(frame, sales(frame))
    assert fv.shrink(model, frame, max_flash=2000).score(frame[["x", "shop"]], model.predict(frame)) > 0.99


def test_a_text_front_end_is_kept():
    texts = [" ".join(words) for words in RANDOM.choice(["good", "bad", "the", "film", "was"], (300, 4))]
    model = make_pipeline(CountVectorizer(), Ridge()).fit(texts, [text.count("good") + 0.5 for text in texts])
    small = pickle.loads(pickle.dumps(fv.shrink(model, texts, max_nodes=100)))
    assert small.score(texts, model.predict(texts)) > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "first"}, "only for classifiers"),
        ({"task": "classification"}, "made for regression"),
        ({"scoring": "accuracy"}, "scores classes"),
        ({"y": np.where(np.arange(500) == 7, np.nan, Y)}, "y must hold finite numbers, but has nan in row 7"),
        ({"validation": (X_NEW, [*Y_NEW[:-1], "n/a"])}, "validation rows' y .* 'n/a' in row 499"),
        ({"model": LinearRegression().fit(X, np.c_[Y, Y])}, r"LinearRegression .* shape \(64, 2\)"),
        ({"model": Formula(lambda X: np.where(X[:, 0] > 0.9, np.inf, 0))}, "output of Formula .* inf in row"),
        ({"model": Formula(lambda X: X[:3, 0])}, "returns shape \\(3,\\) for"),
        ({"model": Ridge()}, "Ridge is not fitted"),
        ({"model": [Ridge().fit(X, Y), GaussianNB().fit(X, Y > 5)]}, "mixes classifiers and regressors"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(regressor, options, message):
    with pytest.raises(InputError, match=message):
        fv.shrink(**{"model": regressor, "X": X, "y": Y} | options)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: fv.study(None, X, Y),
        lambda model: fv.study(None, X, np.rint(100 * Y)),
        lambda model: fv.study([model, Ridge()], X, Y > 5),
        lambda model: fv.FusionClassifier([GaussianNB(), GaussianNB()]).fit(X, Y),
        lambda model: fv.RankPruningClassifier(3).fit(X, Y),
        lambda model: fv.RankPruningClassifier(3).prune(X, Y, model),
        lambda model: fv.RankPruningClassifier(3).prune(X, Y, model.estimators_),
        lambda model: fv.compare_pruners(model, X, Y),
    ],
)
def test_the_rest_says_that_it_is_for_classifiers(regressor, call):
    with pytest.raises(InputError, match="only for classifiers"):
        call(regressor)


def test_trees_do_not_win_their_trial_by_copying_a_teachers_noise():
    random = np.random.default_rng(2)
    X = random.normal(size=(5000, 8))
    y = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(0, 1.5, 5000)
    booster = lightgbm.LGBMRegressor(n_estimators=200, num_leaves=63, verbose=-1).fit(X[:1000], y[:1000])
    small = fv.shrink(booster, X[:1000], y[:1000], max_flash=5000)
    assert small.score(X[1000:], y[1000:]) > booster.score(X[1000:], y[1000:])
