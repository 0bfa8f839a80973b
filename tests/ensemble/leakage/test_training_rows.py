"""No choice may rest on rows that the model was trained on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris, make_blobs, make_classification
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from tests.helpers import naive_rank as naive

BOOTSTRAPPED = {
    "random forest": RandomForestClassifier(30),
    "small bags": RandomForestClassifier(30, max_samples=0.6),
    "balanced classes": RandomForestClassifier(30, class_weight="balanced"),
    "balanced bags": RandomForestClassifier(30, class_weight="balanced_subsample"),
    "shallow forest": RandomForestClassifier(30, max_depth=3),
    "extra trees": ExtraTreesClassifier(30, bootstrap=True),
    "bagging": BaggingClassifier(n_estimators=30),
    "bagging half the features": BaggingClassifier(n_estimators=30, max_features=0.5),
}
WITHOUT_BAGS = {
    "forest without bootstrap": RandomForestClassifier(30, bootstrap=False),
    "plain extra trees": ExtraTreesClassifier(30),
    "bagging without bootstrap": BaggingClassifier(n_estimators=10, bootstrap=False, max_features=0.5),
    "adaboost": AdaBoostClassifier(n_estimators=20),
    "adaboost of deep trees": AdaBoostClassifier(DecisionTreeClassifier(max_depth=7), n_estimators=20),
}
MODELS = BOOTSTRAPPED | WITHOUT_BAGS
# Only trees that memorise their rows give away a part of them.
MEMORISING = ["random forest", "extra trees", "bagging", "plain extra trees", "adaboost of deep trees"]


def seeded(kind, **settings):
    return clone(MODELS[kind]).set_params(random_state=0, **settings)


@pytest.fixture(scope="module")
def fitted(split):
    models = {kind: seeded(kind, oob_score=True) for kind in BOOTSTRAPPED}
    models |= {kind: seeded(kind) for kind in WITHOUT_BAGS}
    return {kind: model.fit(split.X, split.y) for kind, model in models.items()}


def prune(model, X, y, metric="individual_error", **arguments):
    pruner = fv.RankPruningClassifier(5, metric)
    pruner.prune(X, y, model, **arguments)
    return pruner


def out_of_bag(model, X):
    """Each tree's probabilities, and the rows that it never saw."""
    columns = getattr(model, "estimators_features_", [slice(None)] * len(model))
    proba = np.array([tree.predict_proba(X[:, own]) for tree, own in zip(model, columns, strict=True)])
    return proba, np.array([~np.isin(np.arange(len(X)), bag) for bag in model.estimators_samples_])


def out_of_bag_errors(model, X, y, sample_weight=None):
    proba, mask = out_of_bag(model, X)
    return naive.scores("individual_error", naive.Pool(proba, y, mask, sample_weight))


class Watching(fv.PruningClassifier):
    """A user's pruner that opts in to the mask."""

    def prune_(self, proba, target, data=None, mask=None):
        self.profile_ = fv.DecisionProfile(proba, mask=mask)
        return [0], [1.0]


@pytest.mark.parametrize("kind", BOOTSTRAPPED)
@pytest.mark.parametrize("rows", ["auto", "train"])
def test_each_tree_is_judged_on_rows_that_it_never_saw(kind, rows, fitted, split):
    pruner = prune(fitted[kind], split.X, split.y, rows=rows)
    assert pruner.rows_ == "train"
    assert_allclose(pruner.scores_, out_of_bag_errors(fitted[kind], split.X, split.y))


@pytest.mark.parametrize(
    "metric",
    [
        "individual_neg_auc",
        "individual_kappa_statistic",
        "individual_contribution",
        "individual_margin_diversity",
        "reference_vector",
        "error_ambiguity",
    ],
)
def test_every_metric_works_out_of_bag(metric, forest, split):
    proba, mask = out_of_bag(forest, split.X)
    expected = getattr(fv, metric).scores(fv.DecisionProfile(proba, mask=mask), split.y)
    assert_allclose(prune(forest, split.X, split.y, metric).scores_, expected, rtol=1e-5)


@pytest.mark.parametrize("kind", BOOTSTRAPPED)
def test_the_masked_mean_is_the_out_of_bag_decision_function(kind, fitted, split):
    pruner = Watching()
    pruner.prune(split.X, split.y, fitted[kind])
    mean = fv.rules.Mean().predict_proba(pruner.profile_)
    assert_allclose(mean, fitted[kind].oob_decision_function_, atol=1e-6)


def test_a_hook_or_metric_without_a_mask_is_never_shown_seen_rows(forest, split):
    class Unaware(fv.PruningClassifier):
        def prune_(self, proba, target, data=None):
            raise AssertionError("The hook was shown outputs on seen rows.")

    with pytest.raises(ValueError, match=r"held.out"):
        Unaware().prune(split.X, split.y, forest)
    with pytest.raises(ValueError, match=r"held.out"):
        prune(forest, split.X, split.y, metric=lambda i, proba, target: i)


@pytest.mark.parametrize("kind", ["random forest", "bagging"])
@pytest.mark.parametrize("weighted_pruning", [False, True])
def test_training_rows_are_known_after_a_weighted_fit(kind, weighted_pruning, split):
    weight = np.random.default_rng(0).choice([0, 0.5, 1, 3], 400)
    model = seeded(kind).fit(split.X, split.y, sample_weight=weight)
    weight = weight if weighted_pruning else None
    pruner = prune(model, split.X, split.y, sample_weight=weight)
    assert_allclose(pruner.scores_, out_of_bag_errors(model, split.X, split.y, weight))


def test_training_rows_are_known_behind_a_pipeline(make_frame, split):
    X = make_frame(split.X)
    model = make_pipeline(StandardScaler(), seeded("random forest")).fit(X, split.y)
    expected = out_of_bag_errors(model[-1], np.asarray(model[0].transform(X)), split.y)
    assert_allclose(prune(model, X, split.y).scores_, expected)


def test_training_rows_are_known_with_missing_values(split):
    X = np.where(np.random.default_rng(0).random(split.X.shape) < 0.1, np.nan, split.X)
    model = seeded("random forest").fit(X, split.y)
    assert_allclose(prune(model, X, split.y).scores_, out_of_bag_errors(model, X, split.y))


def test_training_rows_are_known_when_sparse(split):
    X = split.X.clip(0)
    model = seeded("random forest").fit(sparse.csr_array(X), split.y)
    assert_allclose(prune(model, sparse.csr_array(X), split.y).scores_, out_of_bag_errors(model, X, split.y))


@pytest.mark.parametrize("kind", WITHOUT_BAGS)
@pytest.mark.parametrize("rows", ["auto", "train"])
def test_training_rows_are_refused_when_every_member_saw_them(kind, rows, fitted, split):
    with pytest.raises(ValueError, match=r"held.out"):
        prune(fitted[kind], split.X, split.y, rows=rows)


@pytest.mark.parametrize("kind", MEMORISING)
@pytest.mark.parametrize(
    "rows",
    [np.random.default_rng(0).permutation(400), np.arange(200), np.arange(200, 600), np.arange(800)],
    ids=["shuffled", "halved", "half new", "all and as many new"],
)
def test_disguised_training_rows_are_refused(kind, rows, fitted, split):
    X = np.vstack([split.X, split.X_new])
    y = np.concatenate([split.y, split.y_new])
    with pytest.raises(ValueError, match="rows="):
        prune(fitted[kind], X[rows], y[rows])


def test_shuffled_rows_are_not_scored_on_the_users_word_that_they_are_training_rows(forest, split):
    with pytest.raises(ValueError, match=r"order|held.out"):
        prune(forest, split.X[::-1], split.y[::-1], rows="train")


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("n_rows", [400, 60, 5])
def test_new_rows_are_taken_as_new(kind, n_rows, fitted, split):
    assert prune(fitted[kind], split.X_new[:n_rows], split.y_new[:n_rows]).rows_ == "held_out"


@pytest.mark.parametrize("kind", MEMORISING)
@pytest.mark.parametrize("problem", ["separable", "nearly separable", "iris"])
def test_new_rows_of_an_easy_problem_are_taken_as_new(kind, problem):
    if problem == "iris":
        X, y = load_iris(return_X_y=True)
    else:
        spread = 0.5 if problem == "separable" else 2
        X, y = make_blobs(600, centers=[[0, 0, 0], [6, 6, 6]], cluster_std=spread, random_state=0)
    model = seeded(kind).fit(X[::2], y[::2])
    assert prune(model, X[1::2], y[1::2]).rows_ == "held_out"


def test_the_users_word_that_rows_are_new_overrules_the_statistical_test(forest, split):
    X = split.X[:200]
    y = split.y[:200]
    pruner = prune(forest, X, y, rows="held_out")
    assert pruner.rows_ == "held_out"
    assert_allclose(pruner.scores_, [1 - tree.score(X, y) for tree in forest])


def test_an_unknown_kind_of_rows_is_named(forest, split):
    with pytest.raises(ValueError, match="held_out"):
        prune(forest, split.X_new, split.y_new, rows="test")


def test_fit_uses_every_row_when_there_are_bags(forest, split):
    pruner = fv.RankPruningClassifier(estimator=clone(forest)).fit(split.X, split.y)
    assert_array_equal(pruner.scores_, prune(forest, split.X, split.y).scores_)


@pytest.mark.parametrize("fraction", [0.25, 0.5])
def test_fit_holds_rows_out_when_there_are_no_bags(fraction, split):
    model = seeded("plain extra trees")
    pruner = fv.RankPruningClassifier(estimator=model, validation_fraction=fraction, random_state=0)
    pruner.fit(split.X, split.y)
    assert pruner.estimators_[0].tree_.n_node_samples[0] == pytest.approx(400 * (1 - fraction), abs=2)
    assert pruner.scores_.min() > 0.2


def test_fit_holds_rows_out_for_a_metric_that_takes_no_mask(forest, split):
    def error(i, proba, target):
        return np.mean(proba[i].argmax(axis=1) != target)

    pruner = fv.RankPruningClassifier(metric=error, estimator=clone(forest), random_state=0)
    assert pruner.fit(split.X, split.y).scores_.min() > 0.25


@pytest.mark.parametrize(
    "model",
    [KNeighborsClassifier(), make_pipeline(StandardScaler(), SVC()), GradientBoostingClassifier(n_estimators=10)],
)
def test_other_models_recognise_their_training_rows(model):
    X, y = make_classification(400, random_state=0)
    members = [model.fit(X[:200], y[:200]), GaussianNB().fit(X[:200], y[:200])]
    assert fv.RankPruningClassifier(1).prune(X[200:], y[200:], members).rows_ == "held_out"
    with pytest.raises(ValueError, match="held-out"):
        fv.RankPruningClassifier(1).prune(X[:200], y[:200], members)


def test_duplicates_in_the_population_do_not_alarm_nearest_neighbours():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(600, 8))
    y = random.integers(2, size=600)
    members = [KNeighborsClassifier(k).fit(X[:256], y[:256]) for k in (1, 3)]
    assert fv.RankPruningClassifier(1).prune(X[256:], y[256:], members).rows_ == "held_out"


def test_a_frozen_forest_at_the_end_of_a_pipeline_is_pruned_out_of_bag(forest, split):
    pruner = fv.RankPruningClassifier(3, estimator=make_pipeline(FunctionTransformer(), FrozenEstimator(forest)))
    expected = fv.RankPruningClassifier(3).prune(split.X, split.y, forest).indices_
    assert_array_equal(pruner.fit(split.X, split.y).indices_, expected)
    assert pruner.fit(split.X_new[:100], split.y_new[:100]).rows_ == "held_out"


def test_a_frozen_voter_is_not_judged_on_its_training_rows(forest, split):
    voting = VotingClassifier([("forest", FrozenEstimator(forest)), ("bayes", GaussianNB())], voting="soft")
    pruner = fv.RankPruningClassifier(1, estimator=voting, random_state=0)
    with pytest.raises(ValueError, match="held-out rows"):
        pruner.fit(split.X, split.y)
    assert len(pruner.fit(split.X_new, split.y_new).estimators_) == 1
    with pytest.raises(ValueError, match="frozen"):
        fv.study([voting, GaussianNB()], split.X, split.y)
