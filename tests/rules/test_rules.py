"""Every rule: worked examples, plain twins, properties and bad input."""

import pickle
import tracemalloc
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from fewvote import DecisionProfile, rules
from fewvote.profile import sources
from fewvote.rules import stacking
from fewvote.rules.base import RULES, as_rule
from fewvote.runtime.threads import use_threads
from tests.helpers import naive_rules as naive

BUILT_IN = [name for name, kind in RULES.items() if kind.__name__ in rules.__all__]
LEARNING = [name for name in BUILT_IN if as_rule(name).learns]
every_rule = pytest.mark.parametrize("name", BUILT_IN)
every_learner = pytest.mark.parametrize("name", LEARNING)
few = settings(max_examples=6)


class Sample(NamedTuple):
    proba: np.ndarray
    mask: np.ndarray
    y: np.ndarray

    @property
    def profile(self):
        return DecisionProfile(self.proba, mask=self.mask)

    def rows(self, rows):
        return Sample(self.proba[:, rows], self.mask[:, rows], self.y[rows])


def make_sample(n_members=4, n_classes=3, presence=1.0, seed=0, n_rows=24):
    """Eighths, so that ties and zeros are common. Everyone votes on the first row."""
    random = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    leaning = (np.eye(n_classes)[y] + 1) / (n_classes + 1)
    mask = random.random((n_members, n_rows)) < presence
    mask[:, 0] = True
    return Sample(random.multinomial(8, leaning, (n_members, n_rows)) / 8, mask, y)


samples = st.builds(
    make_sample, st.integers(1, 9), st.integers(2, 5), st.sampled_from([1, 0.7, 0.3]), st.integers(0, 99)
)


def one_row(members):
    return np.array(members, float)[:, None]


def fitted(name, sample, sample_weight=None):
    # The default stacker tunes itself on folds, which is slow and depends on the order of the rows.
    rule = rules.Stacking(LogisticRegression(solver="newton-cholesky")) if name == "stacking" else as_rule(name)
    return rule.fit(sample.profile, sample.y, sample_weight)


def assert_matches(rule, twin, sample):
    heard = np.flatnonzero(sample.mask.any(axis=0))
    expected = [twin(sample.proba[:, row], sample.mask[:, row]) for row in heard]
    assert_allclose(rule.support(sample.profile)[heard], expected, rtol=1e-9, atol=1e-13)


def assert_sound(rule, profile):
    proba = rule.predict_proba(profile)
    assert proba.shape == profile.shape[1:]
    assert ((proba >= 0) & (proba <= 1)).all()
    assert_allclose(proba.sum(axis=1), 1)
    assert_array_equal(rule.predict(profile), profile.classes[proba.argmax(axis=1)])
    assert not np.isnan([rule.support(profile), rule.log_support(profile)]).any()


THREE = [[0.2, 0.5, 0.3], [0, 0.6, 0.4], [0.4, 0.4, 0.2]]
SEVEN = [
    [0.2, 0.3, 0.5],
    [0.4, 0.1, 0.5],
    [0.6, 0.4, 0],
    [0.5, 0.2, 0.3],
    [0.3, 0.5, 0.2],
    [0.7, 0.1, 0.2],
    [0.4, 0.3, 0.3],
]


@pytest.mark.parametrize(
    ("rule", "of_three", "of_seven"),
    [
        (rules.Mean(), [0.2, 0.5, 0.3], [0.4428571429, 0.2714285714, 0.2857142857]),
        (rules.Median(), [0.2, 0.5, 0.3], [0.4, 0.3, 0.3]),
        (rules.Minimum(), [0, 0.4, 0.2], [0.2, 0.1, 0]),
        (rules.Maximum(), [0.4, 0.6, 0.4], [0.7, 0.5, 0.5]),
        (rules.Product(), [0, 0.12, 0.024], [0.002016, 3.6e-05, 0]),
        (rules.PowerMean(0), [0, 0.4932424149, 0.2884499141], [0.412028463, 0.231838774, 0]),
        (rules.PowerMean(-1), [0, 0.4864864865, 0.2769230769], [0.3798449612, 0.1935483871, 0]),
        (rules.PowerMean(np.inf), [0.4, 0.6, 0.4], [0.7, 0.5, 0.5]),
    ],
    ids=repr,
)
def test_worked_examples(rule, of_three, of_seven):
    assert_allclose(rule.support(one_row(THREE)), [of_three], atol=1e-9)
    assert_allclose(rule.support(one_row(SEVEN)), [of_seven], atol=1e-9)


@pytest.mark.parametrize(("members", "expected"), [(THREE, [0.2, 0.5, 0.3]), (SEVEN, [0.44, 0.26, 0.3])])
def test_trimming_one_at_each_end(members, expected):
    assert_allclose(rules.TrimmedMean(1 / len(members)).support(one_row(members)), [expected])


def test_naive_bayes_likelihoods():
    matrices = [
        [[50, 10, 5], [15, 45, 10], [5, 10, 50]],
        [[45, 15, 5], [10, 50, 15], [10, 5, 45]],
        [[55, 5, 5], [10, 50, 10], [5, 15, 45]],
    ]
    votes = DecisionProfile.from_labels(np.transpose([[1, 0, 1], [1, 0, 0], [0, 1, 2]]))
    expected = [
        [0.0081929904, 0.0612244898, 0.0059171598],
        [0.0901228949, 0.012244898, 0.0019723866],
        [0.0136549841, 0.0204081633, 0.0044378698],
    ]
    for priors, scale in (([1, 1, 1], 1), ("uniform", 3)):
        rule = rules.NaiveBayes.from_confusion(matrices, smoothing=0, priors=priors)
        assert_allclose(scale * rule.support(votes), expected, atol=1e-9)


def test_naive_bayes_smoothed():
    rule = rules.NaiveBayes.from_confusion([[[6, 2, 0], [1, 8, 0], [1, 0, 2]], [[4, 3, 1], [3, 5, 1], [0, 0, 3]]])
    assert_allclose(rule.support(one_row(np.eye(3)[[1, 0]])), [[0.0499314129, 0.125, 0.0010416667]], atol=1e-9)


def test_templates_and_dempster_shafer():
    training = np.swapaxes([[[0.6, 0.4], [0.8, 0.2], [0.5, 0.5]], [[0.3, 0.7], [0.4, 0.6], [0.1, 0.9]]], 0, 1)
    row = one_row([[0.3, 0.7], [0.6, 0.4], [0.5, 0.5]])
    evidence = rules.DempsterShafer().fit(training, [0, 1])
    assert_allclose(rules.DecisionTemplates().fit(training, [0, 1]).support(row), [[0.9566666667, 0.9333333333]])
    assert_allclose(evidence.support(row), [[0.04002062, 0.03198159]], atol=1e-9)
    assert_allclose(evidence.predict_proba(row), [[0.555824933, 0.444175067]])
    each_alone = DecisionProfile(row.repeat(3, axis=1), mask=np.eye(3))
    beliefs = [[0.2799238607, 0.3333333333, 0.4289090193], [0.3897659837, 0.3333333333, 0.2461599055]]
    assert_allclose(evidence.support(each_alone).T, beliefs)


def test_borda_points():
    places = np.argsort([[0, 1, 2, 3], [1, 2, 3, 0], [2, 3, 1, 0], [3, 2, 1, 0]], axis=1)
    assert_allclose(rules.Borda([42, 26, 15, 17]).support(one_row((3 - places) / 6)), [[126, 194, 173, 107]])


@pytest.mark.parametrize(
    ("accuracy", "expected"),
    [
        (0.6, [0.648, 0.68256, 0.710208, 0.73343232]),
        (0.7, [0.784, 0.83692, 0.873964, 0.90119134]),
        (0.8, [0.896, 0.94208, 0.966656, 0.98041856]),
        (0.9, [0.972, 0.99144, 0.997272, 0.99910908]),
    ],
)
def test_majority_of_independent_members(accuracy, expected):
    for size, wanted in zip((3, 5, 7, 9), expected, strict=True):
        right = np.transpose(list(product((0, 1), repeat=size)))
        chances = np.where(right, accuracy, 1 - accuracy).prod(axis=0)
        assert chances @ rules.Majority().predict(DecisionProfile.from_labels(right)) == pytest.approx(wanted)


def test_hundreds_of_members_do_not_underflow():
    row = one_row([[0.08] * 9 + [0.28]] * 700)
    bayes = rules.NaiveBayes.from_confusion([8 + 20 * np.eye(10)] * 700)
    for rule in (rules.Product(), rules.PowerMean(0), bayes):
        assert rule.predict(row) == [9]
        assert_sound(rule, DecisionProfile(row))
    assert_allclose(rules.Product().log_support(row), 700 * np.log(row[0]))


def test_the_smallest_numbers_keep_their_logs():
    row = one_row([[5e-324, 1], [1e-300, 1], [1, 1e-200]] * 3)
    assert_allclose(rules.Product().log_support(row), np.log(row).sum(axis=0))


def test_the_geometric_mean_as_probabilities():
    assert_allclose(rules.PowerMean(0).predict_proba(one_row([[0.9, 0.1], [0.5, 0.5]])), [[0.75, 0.25]])


@pytest.mark.parametrize(("a", "limit"), [(1e-13, 0), (-1e-13, 0), (1e12, np.inf), (-1e12, -np.inf)])
def test_the_power_mean_nears_its_limits(a, limit):
    row = one_row(SEVEN)
    assert_allclose(rules.PowerMean(a).support(row), rules.PowerMean(limit).support(row))


@pytest.mark.parametrize("step", [1, -1])
def test_ties_go_to_the_larger_mean_and_then_the_first_class(step):
    row = one_row([[0.55, 0.45], [0.1, 0.9]])[::step]
    proba = rules.Majority().predict_proba(row)
    assert rules.Majority().predict(row) == proba.argmax() == 1
    assert_allclose(proba, 0.5)
    assert rules.Mean().predict(one_row([[0.1, 0.9], [0.7, 0.3], [0.7, 0.3]])[::step]) == 0


@pytest.mark.parametrize("name", ["product", "minimum", "power_mean"])
def test_the_mean_decides_where_every_class_is_vetoed(name):
    assert_allclose(as_rule(name).predict_proba(one_row([[1, 0], [0, 1], [0, 1]])), [[1 / 3, 2 / 3]])


@pytest.mark.parametrize("name", naive.FIXED)
@given(samples)
def test_fixed_rules_match_their_twins(name, sample):
    assert_matches(as_rule(name), lambda row, present: naive.FIXED[name](row[present]), sample)


@given(samples, st.sampled_from([-np.inf, -3, -1, 0.5, 1, 2, np.inf]))
def test_options_match_the_twins(sample, a):
    weights = np.arange(1.0, len(sample.proba) + 1)
    assert_matches(rules.PowerMean(a), lambda row, present: naive.power_mean(row[present], a), sample)
    assert_matches(rules.OWA(weights), lambda row, present: naive.owa(row[present], weights), sample)
    for name in ("mean", "majority", "borda", "samme"):
        twin = naive.FIXED[name]
        assert_matches(RULES[name](weights), lambda row, on, twin=twin: twin(row[on], weights[on]), sample)


@pytest.mark.parametrize("n_members", [15, 16, 17, 100, 257])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_pools_are_sorted(n_members, dtype):
    proba = np.random.default_rng(0).dirichlet(np.ones(3), (n_members, 150)).astype(dtype)
    weights = np.random.default_rng(1).dirichlet(np.ones(n_members))
    assert_allclose(rules.Median().support(proba), np.median(proba, axis=0), rtol=1e-6)
    assert_allclose(rules.OWA(weights).support(proba), np.tensordot(weights[::-1], np.sort(proba, axis=0), 1))


@pytest.mark.parametrize("name", naive.TRAINED)
@given(samples)
def test_trained_rules_match_their_twins(name, sample):
    training = sample.rows(slice(17))
    assert_matches(fitted(name, training), naive.TRAINED[name](*training), sample)


@few
@given(samples)
def test_dawid_skene_and_the_log_pool_match_their_twins(sample):
    rule = rules.DawidSkene(max_iter=3, tol=0, robust=False).fit(sample.profile)
    assert_matches(rule, naive.dawid_skene(sample.proba, sample.mask, 3), sample)
    pool = fitted("log_pool", sample)
    assert_matches(pool, lambda row, present: naive.log_pool(row, present, pool.weights_, pool.intercepts_), sample)


@every_rule
@few
@given(samples)
def test_answers_are_sound_whatever_the_order_or_batch(name, sample):
    rule = fitted(name, sample)
    turned = Sample(sample.proba[::-1], sample.mask[::-1], sample.y)
    assert_sound(rule, sample.profile)
    proba = rule.predict_proba(sample.profile)
    labels = rule.predict(sample.profile)
    assert_allclose(fitted(name, turned).predict_proba(turned.profile), proba, atol=1e-5)
    assert_array_equal(fitted(name, turned).predict(turned.profile), labels)
    for rows in ([0], [5], slice(7, 20)):
        assert_allclose(rule.predict_proba(sample.rows(rows).profile), proba[rows], atol=1e-12)
        assert_array_equal(rule.predict(sample.rows(rows).profile), labels[rows])


@every_learner
@few
@given(samples)
def test_a_weight_of_three_is_three_copies(name, sample):
    weights = np.resize([3, 1, 0, 1, 2, 1, 1], len(sample.y))
    copied = fitted(name, sample.rows(np.arange(len(weights)).repeat(weights)))
    assert_allclose(
        fitted(name, sample, weights).predict_proba(sample.profile), copied.predict_proba(sample.profile), atol=1e-3
    )


@every_rule
def test_labels_act_as_one_hot_probabilities(name):
    sample = make_sample(presence=0.7)
    votes = sample.proba.argmax(axis=2)
    classes = np.array(["cat", "cow", "dog"])
    hard = DecisionProfile.from_labels(np.where(sample.mask, classes.astype(object)[votes], None))
    dense = DecisionProfile(np.eye(3)[votes], classes, mask=sample.mask)
    first, second = (as_rule(name).fit(profile, classes[sample.y]) for profile in (hard, dense))
    assert_sound(first, hard)
    assert_allclose(first.predict_proba(hard), second.predict_proba(dense), atol=1e-3)


@every_rule
@pytest.mark.parametrize(("n_members", "n_classes", "n_rows"), [(1, 3, 9), (3, 1, 9), (3, 3, 2), (3, 2, 1)])
def test_the_smallest_profiles(name, n_members, n_classes, n_rows):
    sample = make_sample(n_members, n_classes, n_rows=n_rows)
    rule = as_rule(name).fit(sample.proba, sample.y)
    assert_sound(rule, sample.profile)
    assert_sound(rule, sample.rows(slice(0)).profile)


@every_rule
def test_rows_with_no_voter(name):
    sample = make_sample(presence=0.7)
    sample.mask[:, 1] = False
    sample.proba[:, 1] = np.nan
    rule = fitted(name, sample)
    assert_sound(rule, sample.profile)
    assert_sound(rule, sample.rows(slice(0)).profile)
    if not rule.learns:
        assert_allclose(rule.predict_proba(sample.profile)[1], 1 / 3)


@every_rule
def test_blocks_threads_and_pickling_change_nothing(name, monkeypatch):
    sample = make_sample(presence=0.8, n_rows=200)
    whole = fitted(name, sample).predict_proba(sample.profile)
    monkeypatch.setattr(sources, "CACHE_CELLS", 1)
    with use_threads(2):
        rule = pickle.loads(pickle.dumps(fitted(name, sample)))
        assert_allclose(rule.predict_proba(sample.profile), whole, atol=1e-7)


@every_rule
def test_no_rule_copies_or_changes_the_profile(name, monkeypatch):
    sample = make_sample(32, n_rows=24)
    rule = fitted(name, sample)
    proba = np.tile(sample.proba, (1, 200, 1))
    monkeypatch.setattr(sources, "CACHE_CELLS", 2**13)
    rule.predict_proba(proba[:, :200])
    tracemalloc.start()
    with use_threads(1):
        rule.predict_proba(proba)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < proba.nbytes / 2
    assert (proba[:, :24] == sample.proba).all()


@pytest.mark.parametrize(
    "name", sorted(set(LEARNING) - {"owa", "rank_average", "decision_templates", "dempster_shafer"})
)
def test_trained_rules_find_the_members_worth_hearing(name):
    random = np.random.default_rng(0)
    y = random.integers(3, size=1200)
    right = random.random((7, 1200)) < np.array([0.9, 0.8, 0.8, 0, 0, 0, 0])[:, None]
    proba = np.eye(3)[np.where(right, y, random.integers(3, size=right.shape))] * 0.7 + 0.1
    proba = proba[:4] if name == "behavior_knowledge_space" else proba
    assert np.mean(as_rule(name).fit(proba[:, :600], y[:600]).predict(proba[:, 600:]) == y[600:]) > 0.92


def test_the_bayesian_average_with_no_data_follows_its_prior():
    proba = make_sample().proba
    assert_allclose(rules.BayesianAverage().fit(proba).predict_proba(proba), proba.mean(axis=0))
    assert_allclose(rules.BayesianAverage(sizes=[1, 3, 9, 9], top=2).fit(proba).weights_, [0.75, 0.25, 0, 0])


def test_stacking_takes_a_classifier_of_labels_only():
    sample = make_sample()
    flat = np.hstack(sample.proba)
    rule = rules.Stacking(LinearSVC(random_state=0)).fit(sample.proba, sample.y)
    assert_array_equal(rule.predict(sample.proba), LinearSVC(random_state=0).fit(flat, sample.y).predict(flat))


@pytest.mark.parametrize("kind", [rules.Mean, rules.Majority, rules.Borda, rules.OWA])
@pytest.mark.parametrize(
    ("weights", "cause"), [([1, 1], "length"), ([1, -1, 1], "negative"), ([0, 0, 0], "zero"), ([1, np.nan, 1], "NaN")]
)
def test_bad_weights(kind, weights, cause):
    with pytest.raises(ValueError, match=cause):
        kind(weights).predict(one_row(THREE))


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (rules.OWA(orness=1.1), "orness"),
        (rules.OWA([1, 1, 1, 1], 0.5), "not both"),
        (rules.TrimmedMean(0.5), "trim everything"),
        (rules.TrimmedMean(-0.1), "at least 0"),
        (rules.PowerMean(np.nan), "NaN"),
        (rules.NaiveBayes(-1), "smoothing"),
        (rules.NaiveBayes(priors=[1, 1]), "priors"),
        (rules.BayesianAverage(temperature=0), "temperature"),
        (rules.LogPool(floor=0), "floor"),
        ("medain", "Did you mean median"),
    ],
    ids=repr,
)
def test_bad_options(rule, cause):
    sample = make_sample()
    with pytest.raises(ValueError, match=cause):
        as_rule(rule).fit(sample.proba, sample.y).predict(sample.proba)


@every_rule
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-0.5, "from_scores"), (3, "from_scores")])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_values_that_are_not_probabilities(name, value, cause, n_classes):
    sample = make_sample(n_classes=n_classes)
    rule = fitted(name, sample)
    sample.proba[2, 5, 1] = value
    with pytest.raises(ValueError, match=f"Member 2 on row 5.*{cause}"):
        rule.predict(sample.proba)


@every_learner
def test_a_trained_rule_holds_to_what_it_learned(name):
    proba, _, y = make_sample()
    with pytest.raises(ValueError, match="not fitted"):
        as_rule(name).predict(proba)
    rule = as_rule(name).fit(DecisionProfile(proba, names=list("abcd")), y)
    assert_allclose(rule.predict_proba(DecisionProfile(proba[::-1], names=list("dcba"))), rule.predict_proba(proba))
    for other, cause in (
        (proba[:3], "given 3 members"),
        (proba[:, :, :2], "and 2 classes"),
        (DecisionProfile(proba, classes=[0, 1, 5]), "learned the classes"),
        (DecisionProfile(proba, names=list("abcz")), "has the members"),
    ):
        with pytest.raises(ValueError, match=cause):
            rule.predict(other)


@pytest.mark.parametrize("rule", [rules.NaiveBayes, rules.DawidSkene, rules.DecisionTemplates])
def test_tables_of_classes_by_classes_that_would_not_fit_are_refused(rule):
    votes = np.random.default_rng(0).integers(2000, size=(100, 20))
    with pytest.raises(ValueError, match=r"needs 3\.2 GB"):
        rule().fit(DecisionProfile.from_labels(votes, range(2000)), votes[0])


@pytest.mark.parametrize("seed", range(4))
def test_the_log_pool_reaches_the_least_loss(seed, monkeypatch):
    monkeypatch.setattr("fewvote.rules.pool_weights.PART_CELLS", 200)
    random = np.random.default_rng(seed)
    y = random.integers(3, size=300)
    logs = log_softmax(random.normal(size=(4, 300, 3)) + np.array([4, 1, -1, 0])[:, None, None] * np.eye(3)[y], axis=2)
    weights = random.random(300)
    prior = np.r_[np.full(4, 0.25), np.zeros(3)]

    def loss(point):
        pooled = log_softmax(np.tensordot(point[:4], logs, 1) + point[4:], axis=1)
        return np.sum((point - prior) ** 2) / 2 - weights @ pooled[np.arange(300), y]

    pool = rules.LogPool(floor=1e-30).fit(np.exp(logs), y, weights)
    least = minimize(loss, prior, bounds=[(0, None)] * 4 + [(None, None)] * 3)
    assert_allclose(np.r_[pool.weights_, pool.intercepts_], least.x, atol=2e-3)


def test_the_log_pool_tames_an_overconfident_member():
    """From the start, a full Newton step overshoots."""
    random = np.random.default_rng(0)
    y = random.integers(2, size=500)
    profile = DecisionProfile.from_scores(25 * (y - 0.5 + random.normal(size=(1, 500))) + 30)
    proba = rules.LogPool(floor=1e-40).fit(profile, y).predict_proba(profile)
    assert -np.log(proba[np.arange(500), y]).mean() < 0.65


def test_stacking_fits_each_way_of_voting_once_and_gets_what_all_the_rows_give(monkeypatch):
    random = np.random.default_rng(0)
    y = random.integers(3, size=3000)
    votes = np.where(random.random((3, 3000)) < 0.6, y, random.integers(3, size=(3, 3000)))
    profile = DecisionProfile.from_labels(np.where(random.random(votes.shape) < 0.1, None, votes))
    weights = random.random(3000)
    sizes = []
    fit = stacking._fit
    monkeypatch.setattr(stacking, "_fit", lambda model, X, *others: sizes.append(X.shape[0]) or fit(model, X, *others))
    merged = stacking.Stacking().fit(profile, y, weights)
    assert max(sizes) <= 4**3 * 3 * stacking.FOLDS
    monkeypatch.setattr(stacking, "_merged", lambda data, folds: (data, folds))
    np.testing.assert_allclose(
        merged.coefficients_, stacking.Stacking().fit(profile, y, weights).coefficients_, atol=1e-4
    )
