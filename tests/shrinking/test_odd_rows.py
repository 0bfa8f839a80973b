"""A student follows its teacher on rows that the training rows lack."""

from itertools import product

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fewvote as fv
from fewvote.shrinking.students.monotonic import in_order
from tests.helpers.exports import assert_exports_agree

FAMILIES = pytest.mark.parametrize("method", ["net", "refit"])
pytestmark = pytest.mark.usefixtures("empty_folder")


def customers(n_rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": random.normal(50, 10, n_rows),
            "debt": random.normal(20, 5, n_rows),
            "region": random.choice(["north", "south", "west"], n_rows),
        }
    )
    effect = X.region.map({"north": 1.5, "south": -1.5, "west": 0})
    return X, ((50 - X.income) / 5 + (X.debt - 20) / 4 + effect + random.logistic(size=n_rows) / 2 > 0) * 1


@pytest.fixture(scope="module")
def imputing():
    """For it a gap is zero, which is far from any real value."""
    X, y = customers(1500, 0)
    columns = make_column_transformer(
        (SimpleImputer(strategy="constant"), ["income", "debt"]), (OneHotEncoder(handle_unknown="ignore"), ["region"])
    )
    return make_pipeline(columns, LogisticRegression(max_iter=1000)).fit(X, y), X, y


@FAMILIES
@pytest.mark.filterwarnings("ignore:.*new categories")
def test_gaps_and_new_categories_get_the_teachers_labels(imputing, method):
    teacher, X, y = imputing
    small = fv.shrink(teacher, X, y, method=method, max_flash=3000)
    fresh = customers(1000, 1)[0]
    for cells in {"income": np.nan}, {"debt": np.nan}, {"region": "east"}:
        rows = fresh.assign(**cells)
        assert np.mean(small.predict(rows) == teacher.predict(rows)) > 0.93, cells
    assert {gap.column for gap in small.report_.differences.gaps} == set(X)
    assert_exports_agree(small)


@FAMILIES
def test_a_gap_that_is_like_no_value_is_learned(method, rng):
    X = rng.normal(size=(1500, 3))

    def teacher(rows):
        return np.where(np.isnan(rows[:, 0]), rows[:, 1] > 1, np.nan_to_num(rows).sum(axis=1) > 0) * 1

    small = fv.shrink(teacher, X, method=method, max_flash=3000)
    blanked = rng.normal(size=(1000, 3)) * [np.nan, 1, 1]
    assert np.mean(small.predict(blanked) == teacher(blanked)) > 0.9


def test_a_gap_that_the_teacher_refuses_is_reported_and_warned_of(rng):
    X = rng.normal(size=(300, 2))
    small = fv.shrink(LogisticRegression().fit(X, X.sum(axis=1) > 0), X, max_flash=2000)
    assert "refuses a gap" in str(small.report_)
    small.save("small.fewvote")
    with pytest.warns(UserWarning, match="gap"):
        fv.load("small.fewvote").predict([[np.nan, 1.0]])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("ignore:.*has gaps")
def test_a_regressor_carries_on_beyond_its_rows(seed):
    random = np.random.default_rng(seed)
    X = np.c_[random.lognormal(4, 1.3, 51_500), random.integers(1, 6, 51_500)]
    y = X @ [0.2, 10] + random.normal(0, 5, len(X))
    teacher = LinearRegression().fit(X[:1500], y[:1500])
    small = fv.shrink(teacher, X[:1500], y[:1500])
    before, after = (r2_score(y[1500:], model.predict(X[1500:])) for model in (teacher, small))
    assert before - after < 0.005
    assert_exports_agree(small)


@pytest.mark.parametrize("monotonic", [None, {}], ids=["monotonic", "free"])
def test_a_net_stops_where_its_teacher_does(monotonic, rng):
    X = rng.uniform(-1, 1, (1500, 3))
    y = rng.poisson(np.exp(1 + X[:, 0] + X[:, 1] * X[:, 2]))
    teacher = HistGradientBoostingRegressor(loss="poisson", monotonic_cst=[1, 0, 0], max_iter=40).fit(X, y)
    small = fv.shrink(teacher, X, y, max_flash=2500, method="net", monotonic=monotonic)
    for far in -50, -3, 3, 50:
        X[:, 0] = far
        assert small.predict(X).mean() == pytest.approx(teacher.predict(X).mean(), rel=0.2)
    assert_exports_agree(small)


def test_a_net_stops_only_past_the_values_that_still_move_its_teacher(rng):
    X = rng.uniform(-1, 1, (1500, 1))
    small = fv.shrink(lambda X: X[:, 0].clip(-1, 2), X, max_flash=2500, method="net")
    assert small.predict([[-40], [1.6]]) == pytest.approx([-1, 1.6], abs=0.15)


@FAMILIES
def test_a_point_mass_is_set_apart(method, rng):
    X = rng.normal(size=(4000, 3)) * 1000
    X[:60, 0] = 0

    def teacher(rows):
        return ((rows[:, 0] == 0) | (rows[:, 1] + rows[:, 2] > 1500)) * 1

    small = fv.shrink(teacher, X, method=method, max_flash=3000)
    assert small.predict(rng.normal(size=(500, 3)) * [0, 1000, 1000]).mean() > 0.95


def steps_along(small, X, column):
    """Of the last output, as one column of some real rows goes from far below its range to far above."""
    values = np.sort(np.r_[np.linspace(-6, 6, 200), -1e6, 1e6])
    rows = X[:100].repeat(len(values), axis=0)
    rows[:, column] = np.tile(values, 100)
    outputs = small.predict_proba(rows)[:, 1] if hasattr(small, "classes_") else small.predict(rows)
    return np.diff(outputs.reshape(100, -1))


@pytest.fixture(scope="module")
def risks():
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 3))
    return X, X[:, 1] - X[:, 0] + np.sin(3 * X[:, 2]) + random.normal(size=1500)


@FAMILIES
@pytest.mark.parametrize("objective", ["binary:logistic", "reg:squarederror"])
def test_a_saved_monotonic_booster_gives_a_monotonic_student(risks, method, objective):
    X, risk = risks
    y = (risk > 0) * 1 if objective.startswith("binary") else risk
    settings = {"objective": objective, "monotone_constraints": "(-1,1,0)", "max_depth": 3}
    saved = xgboost.train(settings, xgboost.DMatrix(X, y), 40).save_raw("json")
    small = fv.shrink(xgboost.Booster(model_file=saved), X, y, method=method, max_flash=2500)
    assert steps_along(small, X, 0).max() <= 0
    assert steps_along(small, X, 1).min() >= 0
    assert steps_along(small, X, 2).min() < 0 < steps_along(small, X, 2).max()
    assert sorted(small.report_.monotonic.values()) == [-1, 1]


@FAMILIES
def test_a_monotonic_student_follows_a_step_across_two_columns(method, rng):
    def teacher(rows):
        return np.tanh(2 * (rows[:, 0] - rows[:, 1]))

    X, fresh = rng.normal(size=(2, 600, 2))
    small = fv.shrink(teacher, X, method=method, max_flash=2500)
    assert list(small.report_.monotonic.values()) == [1, -1]
    assert small.score(fresh, teacher(fresh)) > 0.995


@pytest.mark.parametrize("seed", range(20))
def test_pooled_leaves_rise_along_every_line_and_keep_their_mean(seed):
    random = np.random.default_rng(seed)
    cells = np.array(list(product(range(5), repeat=3)))  # bin 4 holds the gaps
    nodes = [[0, 0, 0, 0]]
    reached = np.zeros(len(cells), int)
    for leaf in (random.choice(reached) for _ in range(25)):
        column, last_left, missing_left = random.integers([3, 3, 2])
        nodes[leaf] = [column, last_left, missing_left, len(nodes)]
        goes_left = np.where(cells[:, column] == 4, missing_left, cells[:, column] <= last_left)
        reached = np.where(reached == leaf, len(nodes) + 1 - goes_left, reached)
        nodes += [[0, 0, 0, len(nodes)], [0, 0, 0, len(nodes) + 1]]
    nodes = np.array(nodes)
    scores, weights = random.random((2, len(nodes)))
    pooled = in_order(nodes, np.array([1, -1, 0])[nodes[:, 0]], scores, weights)
    grid = pooled[reached].reshape(5, 5, 5)
    assert np.diff(grid[:4], axis=0).min() >= 0 >= np.diff(grid[:, :4], axis=1).max()
    assert weights @ pooled == pytest.approx(weights @ scores)


@FAMILIES
def test_a_trend_leaves_room_for_rows_that_rise_more_slowly(method, rng):
    def teacher(rows):
        return rows[:, 0] * (2 + 1.8 * rows[:, 1])

    X, fresh = rng.uniform(-1, 1, (2, 500, 2))
    small = fv.shrink(teacher, X, method=method, max_flash=2500)
    assert list(small.report_.monotonic.values()) == [1]
    assert small.score(fresh, teacher(fresh)) > 0.98


@FAMILIES
def test_the_users_directions_hold_though_the_teacher_has_none(risks, method):
    X, risk = risks
    teacher = RandomForestClassifier(20, random_state=0).fit(X, risk > 0)
    small = fv.shrink(teacher, X, risk > 0, method=method, max_flash=2500, monotonic={0: -1})
    assert steps_along(small, X, 0).max() <= 0 > steps_along(small, X, 0).min()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotonic": {"incme": 1}}, "'incme', which is no column"),
        ({"monotonic": {"region": 1}}, "holds categories"),
        ({"monotonic": {"income": 2}}, "1 or -1"),
        ({"monotonic": ["income"]}, "1 or -1"),
        ({"segments": ["regin"]}, "'regin', which is no column"),
        ({"segments": ["income"]}, "columns of a few values"),
    ],
)
def test_unsuitable_columns_are_refused(imputing, options, message):
    with pytest.raises(fv.InputError, match=message):
        fv.shrink(*imputing, validation=customers(200, 1), **options)


def test_three_classes_have_no_direction(forest, split):
    with pytest.raises(fv.InputError, match="two classes"):
        fv.shrink(forest, split.X, split.y, monotonic={0: 1})


@pytest.mark.parametrize("kind", [RandomForestClassifier, HistGradientBoostingClassifier, lightgbm.LGBMClassifier])
def test_numpys_strict_errors_do_not_stop_a_job(kind, rng):
    X = rng.integers(0, 1000, (400, 4))
    y = X[:, 0] > X[:, 1]
    teacher = kind(**({"verbose": -1} if kind is lightgbm.LGBMClassifier else {})).fit(X, y)
    with np.errstate(all="raise"):
        small = fv.shrink(teacher, X, y, max_flash=2000, n_jobs=1)
        assert small.score(X, y) > 0.9
