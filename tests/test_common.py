"""Every public classifier goes through scikit-learn's own estimator checks."""

import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import fewvote as fv

PRUNER_CLASSES = [
    getattr(fv, name) for name in dir(fv) if name.endswith("PruningClassifier") and name != "PruningClassifier"
]
BOOTSTRAP = "A bootstrap draws other bags from weighted rows than from repeated ones."
WAIVED = {
    "check_sample_weight_equivalence_on_dense_data": BOOTSTRAP,
    "check_sample_weight_equivalence_on_sparse_data": BOOTSTRAP,
}
every_pruner = pytest.mark.parametrize("pruner_class", PRUNER_CLASSES)


# The checks fit hundreds of times, so they get a smaller forest than the default.
@parametrize_with_checks(
    [
        pruner_class(estimator=RandomForestClassifier(4, random_state=0), n_estimators=3)
        for pruner_class in PRUNER_CLASSES
    ],
    expected_failed_checks=lambda pruner: WAIVED,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


MEMBERS = [
    ("linear", LogisticRegression(solver="newton-cholesky")),
    ("tree", DecisionTreeClassifier(max_depth=3, random_state=0)),
]


@parametrize_with_checks(
    [
        fv.FusionClassifier(MEMBERS),
        fv.FusionClassifier(MEMBERS, "naive_bayes", cv=2),
        fv.FusionClassifier(MEMBERS, early_stop=True),
    ],
)
def test_scikit_learn_checks_of_fusion(estimator, check):
    check(estimator)


@parametrize_with_checks(
    [
        fv.DynamicSelectionClassifier(MEMBERS),
        fv.DynamicSelectionClassifier(MEMBERS, "lca", scale=True),
        fv.DynamicSelectionClassifier(RandomForestClassifier(4, random_state=0), "meta_des"),
    ]
)
def test_scikit_learn_checks_of_dynamic_selection(estimator, check):
    check(estimator)


def test_the_checks_reach_the_built_in_pruners():
    families = {pruner_class.__name__.removesuffix("PruningClassifier") for pruner_class in PRUNER_CLASSES}
    assert families >= {"Rank", "Random", "Greedy", "Cluster", "MIQP", "Prox"}
    assert not any(get_tags(pruner_class())._skip_test for pruner_class in PRUNER_CLASSES)


@every_pruner
def test_the_defaults_learn_and_follow_their_seed(pruner_class, split):
    first, second = (pruner_class(random_state=0).fit(split.X, split.y) for _ in range(2))
    assert len(first.estimators_) == first.n_estimators
    assert first.score(split.X_new, split.y_new) > 0.5
    assert (first.predict_proba(split.X_new) == second.predict_proba(split.X_new)).all()
