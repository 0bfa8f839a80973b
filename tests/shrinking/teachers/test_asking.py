"""Any fitted classifier answers for synthetic rows just as it would for the user."""

import time
from concurrent.futures import ThreadPoolExecutor

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import fewvote as fv
from fewvote.shrinking.teachers.threshold import decision_offsets
from tests.helpers.teachers import CATBOOST, LIGHTGBM, TREES, ask, encoded, original_of, trips

FOREST = ensemble.RandomForestClassifier(5, random_state=0)
PAIR = [("bayes", GaussianNB()), ("linear", LogisticRegression())]


class Timid(ensemble.RandomForestClassifier):
    def predict_proba(self, X):
        return 0.5 * super().predict_proba(X) + 0.5 / 3


MODELS = {
    "xgboost": (xgboost.XGBClassifier(**TREES), False),
    "lightgbm": (lightgbm.LGBMClassifier(**LIGHTGBM), False),
    "catboost": (catboost.CatBoostClassifier(**CATBOOST), False),
    "boosting": (ensemble.GradientBoostingClassifier(n_estimators=4), False),
    "histogram": (ensemble.HistGradientBoostingClassifier(max_iter=4), False),
    "voting": (ensemble.VotingClassifier(PAIR, voting="soft"), True),
    "passthrough": (ensemble.StackingClassifier(PAIR, passthrough=True, cv=2), False),
    "search": (GridSearchCV(make_pipeline(StandardScaler(), FOREST), {}, cv=2), True),
    "calibrated": (CalibratedClassifierCV(FOREST, cv=2), False),
    "one against rest": (OneVsRestClassifier(FOREST), False),
    "own predict_proba": (Timid(5), False),
    "fusion": (fv.FusionClassifier(PAIR, "median"), False),
    "smote": (make_sampling_pipeline(SMOTE(random_state=0), StandardScaler(), xgboost.XGBClassifier(**TREES)), False),
    "forest": (FOREST, True),
}


@pytest.mark.parametrize("as_frame", [False, True], ids=["array", "frame"])
@pytest.mark.parametrize(("model", "has_pool"), MODELS.values(), ids=MODELS)
def test_the_teacher_says_what_the_model_says(model, has_pool, as_frame, split):
    X = pd.DataFrame(split.X).add_prefix("a b") if as_frame else split.X
    model = clone(model).fit(X, split.y)
    original = original_of(model, X[::-1], split.y[::-1])
    rows, proba = ask(original, X[::-1])
    assert_allclose(proba, model.predict_proba(rows), atol=1e-6)
    assert original.teacher.decision_offsets is None
    assert (original.pool is not None) == has_pool
    assert original.teacher.accuracy is None


def test_margins_and_bare_labels_become_probabilities(split):
    margins = LinearSVC().fit(split.X, split.y)
    rows, proba = ask(original_of(margins, split.X), split.X)
    assert_allclose(proba, softmax(margins.decision_function(rows), axis=1))
    labels = OutputCodeClassifier(GaussianNB(), code_size=3, random_state=0).fit(split.X, split.y)
    rows, proba = ask(original_of(labels, split.X), split.X)
    assert_array_equal(proba, np.eye(3)[labels.predict(rows)])


def test_a_list_may_hold_native_boosters(split):
    wrapper = xgboost.XGBClassifier(**TREES).fit(split.X, split.y)
    bayes = GaussianNB().fit(split.X, split.y)
    rows, proba = ask(original_of([wrapper.get_booster(), bayes], split.X), split.X)
    assert_allclose(proba, (wrapper.predict_proba(rows) + bayes.predict_proba(rows)) / 2, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_a_native_booster_stops_at_its_best_round(library, n_classes, split):
    y = split.y % n_classes
    watched = [(split.X_new, split.y_new % n_classes)]
    if library == "xgboost":
        wrapper = xgboost.XGBClassifier(learning_rate=1, early_stopping_rounds=5, n_jobs=1)
        native = wrapper.fit(split.X, y, eval_set=watched, verbose=False).get_booster()
        n_rounds = wrapper.best_iteration + 1
        assert n_rounds < native.num_boosted_rounds()
    elif library == "lightgbm":
        wrapper = lightgbm.LGBMClassifier(learning_rate=1, n_jobs=1, verbose=-1)
        stop = lightgbm.early_stopping(5, verbose=False)
        native = wrapper.fit(split.X, y, eval_X=watched[0][0], eval_y=watched[0][1], callbacks=[stop]).booster_
        n_rounds = wrapper.best_iteration_
    else:
        wrapper = catboost.CatBoostClassifier(**CATBOOST).fit(split.X, y, eval_set=watched)
        loss = "Logloss" if n_classes == 2 else "MultiClass"
        native = catboost.CatBoost(CATBOOST | {"loss_function": loss}).fit(split.X, y, eval_set=watched)
        n_rounds = wrapper.tree_count_
    original = original_of(native, split.X)
    rows, proba = ask(original, split.X)
    assert_allclose(proba, wrapper.predict_proba(rows), atol=1e-6)
    assert original.n_members_ == n_rounds * (3 if n_classes == 3 and library != "catboost" else 1)
    assert original.n_nodes_ == original_of(wrapper, split.X).n_nodes_ > original.n_members_


def test_a_native_booster_takes_its_labels_from_y(split):
    booster = xgboost.XGBClassifier(**TREES).fit(split.X, split.y).get_booster()
    words = np.array(["a", "b", "c"])[split.y]
    assert original_of(booster, split.X, words).classes.tolist() == ["a", "b", "c"]
    assert original_of(booster, split.X, split.y.clip(1)).classes.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="3 classes, but y holds 2"):
        original_of(booster, split.X[split.y > 0], words[split.y > 0])


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "histogram"])
def test_category_columns_keep_their_type(library, native):
    X, y = trips()
    X = X.drop(columns="note").astype({"city": "category", "gate": "category", "zip": "category"})
    X.index = X.index[::-1] * 3
    model = {
        "xgboost": xgboost.XGBClassifier(**TREES, enable_categorical=True),
        "lightgbm": lightgbm.LGBMClassifier(**LIGHTGBM),
        "catboost": catboost.CatBoostClassifier(**CATBOOST, cat_features=["city", "gate", "zip"]),
        "histogram": ensemble.HistGradientBoostingClassifier(max_iter=8),
    }[library].fit(X, y)
    booster = model.get_booster() if library == "xgboost" else getattr(model, "booster_", model)
    original = original_of(booster if native else model, X, y)
    rows, proba = ask(original, X)
    assert_allclose(proba, model.predict_proba(rows), atol=1e-6)
    assert original.teacher.is_code.tolist() == [True, True, True, False]


def test_lightgbm_gets_its_columns_in_its_own_order(split):
    X = pd.DataFrame(split.X).add_prefix("x")
    model = lightgbm.LGBMClassifier(**LIGHTGBM).fit(X, split.y)
    turned = X[X.columns[::-1]]
    for teacher in (model, model.booster_):
        rows, proba = ask(original_of(teacher, turned), turned)
        assert_allclose(proba, model.predict_proba(rows[X.columns]))
        with pytest.raises(ValueError, match="was fitted on the columns"):
            original_of(teacher, X.add_prefix("other"))


def test_large_numbers_are_not_rounded_on_the_way():
    seconds = 1.7e9 + np.random.default_rng(0).integers(100, size=(400, 1))
    model = ensemble.HistGradientBoostingClassifier(max_iter=10).fit(seconds, seconds[:, 0] // 20 % 2)
    rows, proba = ask(original_of(model, seconds), seconds)
    assert_allclose(proba, model.predict_proba(rows))


def test_polars_rows_stay_polars():
    X, y = trips()
    model = encoded(LogisticRegression()).fit(pl.from_pandas(X), y)
    original = original_of(model, pl.from_pandas(X), y)
    rows, proba = ask(original, X)
    assert_allclose(proba, model.predict_proba(pl.from_pandas(rows)))
    assert isinstance(original.handover.inputs.for_teacher(None, np.zeros((1, 4), int)), pl.DataFrame)


def test_cells_absent_from_sparse_rows_stay_missing_for_xgboost(split):
    X = sparse.csr_matrix(split.X * (np.abs(split.X) > 1))
    model = xgboost.XGBClassifier(**TREES).fit(X, split.y)
    teacher = original_of(model, X).teacher
    assert_allclose(teacher.predict(teacher.features, None), model.predict_proba(X))
    assert not np.allclose(model.predict_proba(X.toarray()), model.predict_proba(X))


@pytest.mark.parametrize("do_zeros_matter", [True, False])
def test_stored_zeros_are_refused_only_where_they_differ_from_absent_cells(do_zeros_matter, rng):
    X = sparse.random(1000, 3, density=0.6, format="csr", random_state=0)
    X.data = rng.integers(not do_zeros_matter, 4, X.nnz).astype(float)
    is_stored = np.diff(X[:, 0].indptr) > 0
    y = is_stored & (X[:, 0].toarray()[:, 0] < 2)
    model = xgboost.XGBClassifier(**TREES).fit(X, y)
    if do_zeros_matter:
        with pytest.raises(fv.InputError, match="dense rows with NaN"):
            fv.shrink(model, X, y, max_nodes=20)
    else:
        X.data[0] = 0
        assert fv.shrink(model, X, y, max_nodes=20).score(X, y) > 0.99


def test_a_model_of_the_users_own_is_never_asked_by_two_threads(split):
    class Fragile:
        is_busy = False

        def predict(self, X):
            assert not self.is_busy
            self.is_busy = True
            time.sleep(0.02)
            self.is_busy = False
            return (X[:, 0] > 0).astype(int)

    original = original_of(Fragile(), split.X, np.where(split.y == 2, 2, split.X[:, 0] > 0))
    assert original.teacher.n_scores == 3
    with ThreadPoolExecutor(4) as pool:
        for rows, proba in pool.map(lambda _: ask(original, split.X), range(4)):
            assert_array_equal(proba.argmax(axis=1), rows[:, 0] > 0)


def test_accuracy_is_known_only_from_rows_that_are_held_out(split, forest):
    model = xgboost.XGBClassifier(**TREES).fit(split.X, split.y)
    assert original_of(model, split.X_new, split.y_new).teacher.accuracy is None
    held_out = original_of(model, split.X_new, split.y_new, "held_out").teacher
    assert held_out.accuracy == pytest.approx(model.score(split.X_new, split.y_new), abs=0.01)
    bare = original_of(forest, split.X, split.y).teacher
    assert bare.accuracy == pytest.approx(forest.oob_score_, abs=0.01)
    assert_allclose(bare.importances, forest.feature_importances_, atol=1e-6)


@pytest.mark.parametrize("threshold", [0.1, 0.3, 0.8])
@pytest.mark.parametrize("positive", [0, 1])
def test_a_fixed_threshold_is_found(threshold, positive, split):
    model = FixedThresholdClassifier(LogisticRegression(), threshold=threshold, pos_label=positive)
    offsets = original_of(model.fit(split.X, split.y % 2), split.X).teacher.decision_offsets
    assert offsets[positive] - offsets[1 - positive] == pytest.approx(np.log(1 / threshold - 1), abs=0.03)


def test_a_threshold_is_found_though_no_training_row_is_near_it(split):
    y = split.y % 2
    booster = xgboost.XGBClassifier(n_estimators=60, learning_rate=1, n_jobs=1).fit(split.X, y)
    model = FixedThresholdClassifier(FrozenEstimator(booster), threshold=0.4).fit(split.X, y)
    assert_array_equal(model.predict(split.X), booster.predict(split.X))
    offsets = original_of(model, split.X).teacher.decision_offsets
    assert offsets[1] - offsets[0] == pytest.approx(np.log(0.6 / 0.4), abs=0.03)


def test_a_tuned_threshold_inside_a_pipeline_is_found():
    X, y = trips()
    model = encoded(TunedThresholdClassifierCV(GaussianNB(), scoring="f1", cv=2)).fit(X, y)
    offsets = original_of(model, X).teacher.decision_offsets
    new = trips(seed=1)[0]
    assert np.mean((np.log(model.predict_proba(new)) + offsets).argmax(axis=1) == model.predict(new)) > 0.995


@pytest.mark.parametrize("seed", range(4))
def test_offsets_of_many_classes_are_found(seed):
    random = np.random.default_rng(seed)
    proba = random.dirichlet(np.ones(4), 4000)
    offsets = random.normal(size=4)
    found = decision_offsets(proba, (np.log(proba) + offsets).argmax(axis=1))
    assert_allclose(found, offsets - offsets.min(), atol=0.05)


def test_ties_and_stray_labels_are_no_threshold(rng):
    assert decision_offsets(np.full((10, 2), 0.5), np.ones(10, int)) is None
    proba = rng.dirichlet(np.ones(2), 1000)
    assert decision_offsets(proba, proba.argmax(axis=1) ^ (rng.random(1000) < 0.02)) is None


@pytest.mark.parametrize(
    "make",
    [
        lambda X, y: ensemble.HistGradientBoostingClassifier(max_iter=2, monotonic_cst=[0, -1]).fit(X, y),
        lambda X, y: xgboost.XGBClassifier(**TREES, monotone_constraints=(0, 1)).fit(X, y).get_booster(),
        lambda X, y: lightgbm.LGBMClassifier(**LIGHTGBM, monotone_constraints=[0, -1]).fit(X, y),
        lambda X, y: catboost.CatBoostClassifier(**CATBOOST, monotone_constraints=[0, 1]).fit(X, y),
        lambda X, y: CalibratedClassifierCV(clone(FOREST).set_params(monotonic_cst=[1, 0]), cv=2).fit(X, y),
    ],
    ids=["histogram", "xgboost", "lightgbm", "catboost", "calibrated forest"],
)
def test_monotonic_constraints_are_never_dropped(make, split):
    def risk(model, rows):
        return model.inplace_predict(rows) if isinstance(model, xgboost.Booster) else model.predict_proba(rows)[:, 1]

    X = split.X[:, :2]
    model = make(X, split.y % 2)
    small = fv.shrink(model, X, split.y % 2, max_flash=1500)
    for column in range(2):
        moved = X + np.eye(2)[column]
        before, after = (risk(own, moved) - risk(own, X) for own in (model, small))
        for sign in (sign for sign in (-1, 1) if (sign * before >= 0).all()):
            assert (sign * after >= 0).all()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda X, y: xgboost.XGBClassifier(), "not fitted"),
        (lambda X, y: lightgbm.LGBMClassifier(), "not fitted"),
        (lambda X, y: catboost.CatBoostClassifier(), "not fitted"),
        (lambda X, y: xgboost.Booster(), "not fitted"),
        (lambda X, y: catboost.CatBoost(), "not fitted"),
        (lambda X, y: make_pipeline(StandardScaler(), GaussianNB()), "GaussianNB is not fitted"),
        (lambda X, y: GridSearchCV(GaussianNB(), {}), "not fitted"),
        (lambda X, y: GaussianNB, "a class, not a fitted model"),
        (lambda X, y: "model.pkl", "str is not a classifier"),
        (lambda X, y: StandardScaler().fit(X), "not a classifier"),
        (lambda X, y: catboost.CatBoostRegressor(), "not fitted"),
        (lambda X, y: xgboost.XGBRegressor(), "not fitted"),
        (lambda X, y: xgboost.train({}, xgboost.DMatrix(X, np.c_[y, y]), 1), "one number a row"),
        (
            lambda X, y: catboost.CatBoost(CATBOOST | {"loss_function": "MultiLogloss"}).fit(X, np.eye(3)[y]),
            "one number a row",
        ),
        (lambda X, y: OneVsRestClassifier(GaussianNB()).fit(X, np.eye(3)[y]), "multi-output"),
        (lambda X, y: GaussianNB().fit(X[:, :3], y), "GaussianNB failed on these rows.*expecting 3 features"),
    ],
)
def test_what_cannot_teach_is_named(make, cause, split):
    with pytest.raises(fv.InputError, match=cause):
        fv.shrink(make(split.X, split.y), split.X, split.y)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda proba: proba * np.nan, "returns NaN or infinity on synthetic rows"),
        (lambda proba: proba["key"], "failed on synthetic rows .* with IndexError"),
        (lambda proba: proba * 2, "do not sum to 1 on synthetic rows"),
        (lambda proba: proba[:, :2], "3 classes, but its output"),
    ],
)
def test_a_teacher_that_breaks_on_synthetic_rows_is_named(fault, cause, split):
    real = {row.tobytes() for row in split.X}

    class Picky(GaussianNB):
        def predict_proba(self, X):
            proba = super().predict_proba(X)
            return proba if all(row.tobytes() in real for row in X) else fault(proba)

    with pytest.raises(fv.InputError, match=cause):
        fv.shrink(Picky().fit(split.X, split.y), split.X, split.y)
