"""Members from LightGBM, XGBoost, CatBoost and imbalanced-learn, and subclasses of scikit-learn's ensembles."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    IsolationForest,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import fewvote as fv

ANIMALS = np.array(["cat", "cow", "dog"])
BOOSTERS = {
    "lightgbm": lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1),
    "xgboost": xgboost.XGBClassifier(n_estimators=5, n_jobs=1),
    "catboost": CatBoostClassifier(5, depth=3, verbose=0, allow_writing_files=False, thread_count=1),
}
LIGHTGBM = BOOSTERS["lightgbm"]
FOREST = RandomForestClassifier(6, min_samples_leaf=3, random_state=0)
VOTERS = [("bayes", GaussianNB()), ("linear", LogisticRegression())]


def keep_all(model, X, y, **arguments):
    return fv.RankPruningClassifier(100).prune(X, y, model, **arguments)


def with_own(method, model):
    def favouring_the_first_class(self, X):
        odds = type(model).predict_proba(self, X) * [2, 1, 1]
        return self.classes_[odds.argmax(axis=1)] if method == "predict" else odds / odds.sum(axis=1, keepdims=True)

    own = clone(model)
    own.__class__ = type("Homemade", (type(model),), {method: favouring_the_first_class})
    return own


@pytest.mark.parametrize("method", ["predict_proba", "predict"])
@pytest.mark.parametrize(
    "model",
    [
        FOREST,
        BaggingClassifier(n_estimators=2),
        AdaBoostClassifier(n_estimators=2),
        VotingClassifier(VOTERS, voting="soft"),
        StackingClassifier(VOTERS, cv=2),
        Pipeline([("forest", FOREST)]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_ensemble_that_predicts_in_its_own_way_is_no_pool(model, method, split):
    own = with_own(method, model).fit(split.X, split.y)
    with pytest.raises(ValueError, match=f"Homemade has its own {method},"):
        keep_all(own, split.X_new, split.y_new)
    with pytest.raises(ValueError, match=f"Homemade has its own {method},"):
        fv.shrink(FrozenEstimator(own), split.X_new, split.y_new, method="first")
    assert_allclose(fv.FusionClassifier([own]).predict_proba(split.X), own.predict_proba(split.X), atol=1e-6)


def test_a_method_set_on_one_forest_is_its_own_too(split):
    model = clone(FOREST).fit(split.X, split.y)
    model.predict_proba = model.estimators_[0].predict_proba
    with pytest.raises(ValueError, match="its own predict_proba"):
        keep_all(model, split.X_new, split.y_new)


def test_a_subclass_that_only_fits_in_its_own_way_is_a_pool(split):
    class Halving(RandomForestClassifier):
        def fit(self, X, y):
            return super().fit(X[::2], y[::2])

    model = Halving(5, random_state=0).fit(split.X, split.y)
    pruner = keep_all(model, split.X_new, split.y_new)
    assert_allclose(pruner.predict_proba(split.X), model.predict_proba(split.X), atol=1e-6)


@pytest.mark.parametrize("labels", [np.array([1, 2, 3]), np.array([0, 2, 5]), ANIMALS], ids=str)
def test_bare_trees_beside_other_models_need_their_classes(labels, split):
    y = labels[split.y]
    y_new = labels[split.y_new]
    forest = clone(FOREST).fit(split.X, y)
    bayes = GaussianNB().fit(split.X, y)
    members = [*forest.estimators_, bayes]
    for use in (
        lambda: keep_all(members, split.X_new, y_new),
        lambda: fv.shrink(members, split.X_new, y_new),
        lambda: fv.FusionClassifier(members).predict(split.X_new),
        lambda: fv.FusionClassifier([*forest.estimators_, GaussianNB()]).fit(split.X_new, y_new),
    ):
        with pytest.raises(ValueError, match=r"only the codes.*classes="):
            use()
    expected = (6 * forest.predict_proba(split.X) + bayes.predict_proba(split.X)) / 7
    assert_allclose(keep_all(members, split.X_new, y_new, classes=labels).predict_proba(split.X), expected, atol=1e-6)


def test_a_booster_fitted_on_codes_is_not_read_as_knowing_labels(split):
    members = [clone(BOOSTERS["xgboost"]).fit(split.X, split.y), GaussianNB().fit(split.X, split.y + 1)]
    with pytest.raises(ValueError, match="XGBClassifier knows only the codes"):
        keep_all(members, split.X_new, split.y_new + 1)


def test_classes_that_could_be_labels_or_codes_are_not_guessed(forest, split):
    members = [forest[0], GaussianNB().fit(split.X, split.y + 1), GaussianNB().fit(split.X, split.y % 2 + 1)]
    with pytest.raises(ValueError, match="labels or positions"):
        keep_all(members, split.X_new, split.y_new + 1, classes=[1, 2, 3])


def test_codes_that_are_the_labels_need_nothing(forest, split):
    fusion = fv.FusionClassifier([*forest.estimators_[:2], GaussianNB().fit(split.X, split.y)])
    assert fusion.predict(split.X).dtype == split.y.dtype
    halves = [GaussianNB().fit(split.X, split.y % 2 + first) for first in (0, 1)]
    assert fv.FusionClassifier(halves).classes_.tolist() == [0, 1, 2]
    assert keep_all(halves, split.X_new, split.y_new).classes_.tolist() == [0, 1, 2]


def assert_matched_or_refused(predict, X):
    expected = predict(X)
    try:
        found = predict(X[list(X.columns)[::-1]])
    except ValueError as error:
        refusal = str(error)
    else:
        assert_allclose(found, expected)
        return
    assert "order" in refusal or "mismatch" in refusal


NAMED = BOOSTERS | {
    "pipeline": make_pipeline(LIGHTGBM),
    "passthrough": make_pipeline("passthrough", LIGHTGBM),
    "calibrated": CalibratedClassifierCV(LIGHTGBM, cv=2),
    "voting": VotingClassifier([("only", LIGHTGBM)], voting="soft"),
}


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("kind", NAMED)
@pytest.mark.parametrize("with_nameless", [False, True])
def test_reversed_columns_are_matched_or_refused(kind, with_nameless, split):
    X, X_new = (pd.DataFrame(rows).add_prefix("x ") for rows in (split.X, split.X_new))
    members = [clone(NAMED[kind]).fit(X, split.y)]
    if with_nameless:
        members.insert(0, GaussianNB().fit(split.X, split.y))
    assert_matched_or_refused(fv.FusionClassifier(members).predict_proba, X_new)
    assert_matched_or_refused(keep_all(members, X_new, split.y_new).predict_proba, X_new)
    assert_matched_or_refused(lambda rows: keep_all(members, rows, split.y_new).scores_, X_new)
    assert_matched_or_refused(fv.shrink(members, X_new, split.y_new, max_members=2).predict_proba, X_new)


def test_a_shrunk_voting_model_checks_the_columns_for_lightgbm(make_frame, split):
    model = VotingClassifier([("a", LIGHTGBM), ("b", LIGHTGBM)], voting="soft").fit(make_frame(split.X), split.y)
    X = make_frame(split.X_new)
    small = fv.shrink(model, X, split.y_new, max_members=1)
    with pytest.raises(ValueError, match="same order"):
        small.predict(X[list(X.columns)[::-1]])


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("trees", [False, True])
def test_a_shrunk_list_keeps_the_names_that_it_was_shrunk_with(trees, forest, make_frame, split):
    members = forest.estimators_[:3] if trees else [clone(model).fit(split.X, split.y) for _, model in VOTERS]
    X = make_frame(split.X_new)
    small = fv.shrink(members, X, split.y_new, max_members=1)
    assert_array_equal(small.predict(X[list(X.columns)[::-1]]), small.predict(X))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_lightgbm_behind_a_column_transformer_takes_columns_in_any_order(split):
    X = pd.DataFrame(split.X).add_prefix("x")
    model = make_pipeline(make_column_transformer((StandardScaler(), ["x1", "x2"])), clone(LIGHTGBM)).fit(X, split.y)
    assert_array_equal(fv.FusionClassifier([model]).predict(X[["x2", "x1"]]), model.predict(X))


@pytest.mark.parametrize("kind", BOOSTERS)
@pytest.mark.parametrize("labels", [ANIMALS, np.array([1, 2, 5])], ids=str)
def test_unfitted_boosters_take_any_labels(kind, labels, split):
    members = [make_pipeline(StandardScaler(), BOOSTERS[kind]), BOOSTERS[kind]]
    weights = np.arange(400) % 3 + 1.0

    def fusion(y):
        return fv.FusionClassifier(members, "log_pool", cv=2).fit(split.X, y, weights)

    def study(y):
        return fv.study(members, split.X, y, rules=["mean"], n_folds=2, n_repeats=1).profiles_[0].proba

    named = pickle.loads(pickle.dumps(fusion(labels[split.y])))
    assert_array_equal(named.predict(split.X_new), labels[fusion(split.y).predict(split.X_new)])
    assert_array_equal(np.unique(named.estimators_[1].predict(split.X_new)), labels)
    assert_allclose(study(labels[split.y]), study(split.y))


def test_xgboost_takes_a_fold_that_lacks_a_class(split):
    y = np.where(split.y == 1, 0, split.y)
    y[0] = 1
    fusion = fv.FusionClassifier([BOOSTERS["xgboost"], GaussianNB(var_smoothing=0.1)], "log_pool", cv=2)
    assert fusion.fit(split.X, y).score(split.X, y) > 0.8


@pytest.mark.parametrize(
    ("fit", "cause"),
    [
        (lambda X, y: clone(LIGHTGBM).fit(X, y).booster_, "in place of a Booster"),
        (lambda X, y: clone(BOOSTERS["xgboost"]).fit(X, y).get_booster(), "in place of a Booster"),
        (lambda X, y: IsolationForest(n_estimators=2).fit(X), "is an outlier detector"),
    ],
)
def test_a_fitted_model_that_is_no_classifier_is_told_so(fit, cause, forest, split):
    model = fit(split.X, split.y)
    for use in (
        lambda: keep_all(model, split.X, split.y),
        lambda: fv.shrink([model, forest], split.X, split.y, method="first"),
        lambda: fv.FusionClassifier([model, forest]).predict(split.X),
        lambda: fv.FusionClassifier([model, forest]).fit(split.X, split.y),
        lambda: fv.study([model, forest], split.X, split.y),
    ):
        with pytest.raises(ValueError, match=cause):
            use()


def test_an_unfitted_stack_is_a_classifier(split):
    fusion = fv.FusionClassifier([StackingClassifier(VOTERS, cv=2)]).fit(split.X, split.y)
    assert fusion.score(split.X_new, split.y_new) > 0.5


def test_weights_reach_a_pipeline_with_metadata_routing_on(split):
    weights = np.where(split.y == 0, 9.0, 1.0)

    def fused(model):
        return fv.FusionClassifier([model]).fit(split.X, split.y, weights).predict_proba(split.X_new)

    plain = make_pipeline(MinMaxScaler(), LogisticRegression())
    expected = fused(plain)
    with config_context(enable_metadata_routing=True):
        assert_allclose(fused(plain), expected)
        steps = StandardScaler(), LogisticRegression()
        routed = make_pipeline(*(step.set_fit_request(sample_weight=True) for step in steps))
        expected = clone(routed).fit(split.X, split.y, sample_weight=weights).predict_proba(split.X_new)
        assert_allclose(fused(routed), expected, atol=1e-6)


def test_the_export_of_a_sampling_pipeline_predicts_and_holds_no_rows(split):
    model = make_sampling_pipeline(StandardScaler(), SMOTE(random_state=0), FOREST)
    pruner = fv.RankPruningClassifier(3, estimator=model, random_state=0).fit(split.X, split.y)
    assert_allclose(pruner.to_sklearn().predict_proba(split.X_new), pruner.predict_proba(split.X_new), atol=1e-6)
    assert b"imblearn" not in pickle.dumps(pruner.to_sklearn())
    with pytest.raises(ValueError, match="SMOTE changes the rows"):
        pruner.fit(split.X, split.y, np.ones(400))


def test_an_unfitted_catboost_with_categories_can_be_a_member():
    X = pd.DataFrame({"colour": ["red", "green", "blue"] * 20, "size": np.sin(np.arange(60))})
    y = (X["colour"] == "red").astype(int)
    settings = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    members = {name: CatBoostClassifier(n, cat_features=["colour"], **settings) for name, n in (("a", 5), ("b", 9))}
    assert fv.FusionClassifier(list(members.items())).fit(X, y).score(X, y) == 1
    fv.study(members, X, y, n_folds=2, n_repeats=1)
    assert not members["a"].is_fitted()
