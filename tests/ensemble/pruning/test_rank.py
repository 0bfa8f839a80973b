"""The rank metrics, and the pruners that work on arrays alone."""

import threading

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import cohen_kappa_score, roc_auc_score

import fewvote as fv
from tests.helpers import naive_rank as naive

# Two small pools, in sixteenths, with every member's score worked out from the formulas.
# fmt: off
TWO_CLASSES = {
    "proba": np.array([
        [[12, 4],[5, 11],[8, 8],[7, 9],[12, 4],[6, 10],[9, 7],[5, 11],[8, 8],[4, 12],[10, 6],[7, 9]],
        [[10, 6],[7, 9],[8, 8],[10, 6],[10, 6],[8, 8],[8, 8],[6, 10],[15, 1],[11, 5],[10, 6],[6, 10]],
        [[7, 9],[7, 9],[9, 7],[8, 8],[13, 3],[8, 8],[10, 6],[4, 12],[8, 8],[10, 6],[11, 5],[7, 9]],
        [[10, 6], [8, 8], [8, 8], [5, 11], [7, 9], [8, 8], [8, 8], [9, 7], [10, 6], [8, 8], [7, 9], [4, 12]],
        [[7, 9],[6, 10],[9, 7],[5, 11],[8, 8],[6, 10],[7, 9],[6, 10],[9, 7],[6, 10],[9, 7],[5, 11]],
        [[11, 5],[8, 8],[8, 8],[7, 9],[6, 10],[5, 11],[7, 9],[5, 11],[6, 10],[7, 9],[9, 7],[11, 5]],
    ]) / 16,
    "target": np.array([0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1]),
    "scores": {
        "individual_error":
            [0.0, 0.25, 0.3333333333, 0.5, 0.1666666667, 0.4166666667],
        "individual_neg_auc":
            [-1.0, -0.7361111111, -0.7916666667, -0.6388888889, -1.0, -0.6111111111],
        "individual_contribution":
            [-20.0, -4.0, 0.0, 4.0, -12.0, -4.0],
        "individual_margin_diversity":
            [-5.4540130659, -3.0841792451, -2.5400847009, -2.0861841668, -4.3658239775, -3.3678288991],
        "reference_vector":
            [0.4625161501, 1.2273970134, 1.3721042038, 1.3307592922, 0.7519305308, 0.8552928096],
        "reference_vector reference=ensemble":
            [0.0, 0.5, 0.6666666667, 1.0, 0.3333333333, 0.8333333333],
        "error_ambiguity":
            [0.2671260127, 0.3825774016, 0.3689055266, 0.4168655961, 0.3554506655, 0.4565791377],
        "error_ambiguity loss=exponential":
            [0.7651587382, 0.8812037127, 0.8677181914, 0.9174622045, 0.8549307633, 0.9568069441],
        "individual_kappa_statistic":
            [0.0, -0.2307692308, -0.4210526316, -0.2, -0.2, -0.4210526316],
    },
}

THREE_CLASSES = {
    "proba": np.array([
        [[8, 5, 3], [2, 9, 5], [2, 4, 10], [5, 7, 4], [3, 8, 5], [5, 6, 5],
         [10, 4, 2], [3, 7, 6], [6, 2, 8], [7, 4, 5], [5, 6, 5], [6, 4, 6]],
        [[7, 3, 6], [5, 8, 3], [5, 5, 6], [8, 4, 4], [1, 9, 6], [3, 7, 6],
         [6, 5, 5], [7, 6, 3], [4, 4, 8], [6, 3, 7], [5, 4, 7], [5, 6, 5]],
        [[10, 4, 2], [6, 4, 6], [6, 3, 7], [6, 4, 6], [4, 7, 5], [4, 6, 6],
         [7, 3, 6], [4, 7, 5], [6, 2, 8], [5, 6, 5], [4, 6, 6], [4, 4, 8]],
        [[9, 3, 4], [3, 9, 4], [4, 4, 8], [7, 7, 2], [3, 8, 5], [6, 6, 4],
         [13, 1, 2], [5, 4, 7], [2, 6, 8], [5, 7, 4], [8, 4, 4], [1, 4, 11]],
        [[6, 7, 3], [3, 7, 6], [4, 4, 8], [7, 4, 5], [4, 6, 6], [5, 6, 5],
         [6, 3, 7], [4, 5, 7], [5, 8, 3], [1, 7, 8], [6, 5, 5], [5, 5, 6]],
        [[9, 4, 3], [5, 6, 5], [6, 4, 6], [7, 5, 4], [6, 6, 4], [2, 6, 8],
         [9, 4, 3], [5, 7, 4], [4, 6, 6], [4, 8, 4], [7, 3, 6], [3, 3, 10]],
    ]) / 16,
    "target": np.array([0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2]),
    "scores": {
        "individual_error":
            [0.25, 0.4166666667, 0.25, 0.3333333333, 0.5833333333, 0.4166666667],
        "individual_neg_auc":
            [-0.9114583333, -0.796875, -0.8854166667, -0.8177083333, -0.5677083333, -0.796875],
        "individual_contribution":
            [-9.0, 7.0, -1.0, 6.0, 16.0, -1.0],
        "individual_margin_diversity":
            [-5.4820872757, -1.9057961466, -4.2919587652, -2.3687976692, -1.3708025908, -3.8557092406],
        "reference_vector":
            [0.6104234202, 1.2199650076, 0.7535331842, 1.0821556053, 1.400177303, 0.9337454796],
        "reference_vector reference=ensemble":
            [0.6666666667, 0.3333333333, 0.3333333333, 0.1666666667, 0.6666666667, 0.6666666667],
        "error_ambiguity":
            [0.4356553819, 0.5188802083, 0.5050998264, 0.4487847222, 0.6564670139, 0.5138888889],
        "error_ambiguity loss=exponential":
            [0.9073241181, 0.9428819576, 0.9361941745, 0.9073375209, 0.995624915, 0.9378353373],
        "individual_kappa_statistic":
            [-0.0434782609, 0.0, 0.125, 0.2653061224, 0.0, -0.0434782609],
    },
}
# fmt: on

PROBA = THREE_CLASSES["proba"]
TARGET = THREE_CLASSES["target"]


def variant(text):
    name, *options = text.split()
    return pytest.param(name, dict(option.split("=") for option in options), id=text)


VARIANTS = [variant(text) for text in TWO_CLASSES["scores"]]
every_metric = pytest.mark.parametrize(("name", "options"), VARIANTS)


def pruner_scores(name, options, proba, target, mask=None, sample_weight=None, n_jobs=None):
    pruner = fv.RankPruningClassifier(2, name, n_jobs, options)
    pruner.prune_(fv.DecisionProfile(proba, mask=mask), target, sample_weight=sample_weight)
    return pruner.scores_


def random_pool(seed, n_members, n_rows, n_classes, grain=16):
    """Multiples of 1/grain add up exactly, so ties are frequent and no rounding can break them."""
    rng = np.random.default_rng(seed)
    target = rng.integers(n_classes, size=n_rows)
    leaning = 1 + np.eye(n_classes)[target] * rng.uniform(0, 2, (n_members, 1, 1))
    return rng.multinomial(grain, leaning / leaning.sum(axis=2, keepdims=True)) / grain, target


@st.composite
def pools(draw, masked, weighted):
    seed = draw(st.integers(0, 10_000))
    n_members = draw(st.integers(1, 7))
    n_rows = draw(st.integers(2, 45))
    n_classes = draw(st.integers(2, 5))
    proba, target = random_pool(seed, n_members, n_rows, n_classes, draw(st.sampled_from([1, 4, 64])))
    rng = np.random.default_rng(seed + 1)
    mask = rng.random((n_members, n_rows)) < rng.choice([0.05, 0.5, 0.9], (n_members, 1)) if masked else None
    weight = rng.choice([0, 0.5, 1, 3], n_rows) if weighted else None
    return proba, target, mask, weight


@pytest.fixture(scope="module")
def large_pool():
    """A small masked, weighted pool, and the same rows repeated until they fill many blocks."""
    proba, target = random_pool(0, 12, 101, 4)
    rng = np.random.default_rng(1)
    mask = rng.random((12, 101)) < 0.7
    weight = rng.choice([0.5, 1, 3], 101)
    rows = np.sort(rng.integers(101, size=150_001))  # Sorted, so that no block resembles the whole.
    small = proba, target, mask, weight * np.bincount(rows)
    return small, (proba.astype(np.float32)[:, rows], target[rows], mask[:, rows], weight[rows])


@pytest.mark.parametrize("example", [TWO_CLASSES, THREE_CLASSES], ids=["two classes", "three classes"])
@pytest.mark.parametrize("text", TWO_CLASSES["scores"])
def test_worked_examples(example, text):
    name, options = variant(text).values
    proba = example["proba"]
    target = example["target"]
    metric = getattr(fv, name)
    expected = pytest.approx(example["scores"][text], abs=1e-6)
    assert naive.scores(name, naive.Pool(proba, target), **options) == expected
    assert metric.scores(proba, target, **options) == expected
    assert [metric(i, proba, target, **options) for i in range(6)] == expected
    assert pruner_scores(name, options, proba, target) == expected
    assert pruner_scores(metric, options, proba.astype(np.float32), target) == expected


@every_metric
@pytest.mark.parametrize("masked", [False, True], ids=["all rows", "masked"])
@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
@given(data=st.data())
def test_metrics_match_their_twins(name, options, masked, weighted, data):
    proba, target, mask, weight = data.draw(pools(masked, weighted))
    pool = naive.Pool(proba, target, mask, weight)
    expected = naive.scores(name, pool, **options)
    assume(not np.isnan(expected).any())
    metric = getattr(fv, name)
    found = metric.scores(fv.DecisionProfile(proba, mask=mask), target, sample_weight=weight, **options)
    assert_allclose(found, expected, atol=1e-5)
    assert metric(0, proba, target, mask=mask, sample_weight=weight, **options) == pytest.approx(found[0])
    ranked_by = pruner_scores(name, options, proba, target, mask, weight)
    assert_allclose(ranked_by, naive.pulled_to_the_mean(expected, pool), atol=1e-5)


@pytest.mark.parametrize("alpha", [0, 0.7, 1])
def test_margin_diversity_takes_alpha(alpha):
    expected = naive.scores("individual_margin_diversity", naive.Pool(PROBA, TARGET), alpha=alpha)
    assert_allclose(pruner_scores("individual_margin_diversity", {"alpha": alpha}, PROBA, TARGET), expected)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_auc_matches_scikit_learn_on_continuous_probabilities(n_classes, dtype, monkeypatch):
    monkeypatch.setattr("fewvote.measures.auc.GROUP_BYTES", 100)  # as on millions of rows
    rng = np.random.default_rng(0)
    # A small concentration crowds the values near 0 and 1, where binning them would make false ties.
    proba = rng.dirichlet(np.full(n_classes, 0.05), (3, 3000)).astype(dtype)
    target = rng.integers(n_classes, size=3000)
    weight = rng.random(3000)
    classes = [1] if n_classes == 2 else range(n_classes)
    expected = [[roc_auc_score(target == k, p[:, k], sample_weight=weight) for k in classes] for p in proba]
    found = fv.individual_neg_auc.scores(proba, target, sample_weight=weight)
    assert_allclose(found, -np.mean(expected, axis=1), atol=1e-7)


def test_kappa_matches_scikit_learn():
    proba, target = random_pool(0, 4, 333, 3)
    labels = proba.argmax(axis=2)
    expected = [min(cohen_kappa_score(labels[i], labels[j]) for j in range(4) if j != i) for i in range(4)]
    assert_allclose(fv.individual_kappa_statistic.scores(proba, target), expected, atol=1e-7)


def test_error_ambiguity_averages_to_the_loss_of_the_ensemble():
    loss = np.mean(np.sum((PROBA.mean(axis=0) - np.eye(3)[TARGET]) ** 2, axis=1))
    assert fv.error_ambiguity.scores(PROBA, TARGET).mean() == pytest.approx(loss)


@every_metric
@pytest.mark.parametrize("shape", [(300, 6, 2), (3, 40, 300)], ids=["300 members", "300 classes"])
def test_counts_beyond_one_byte(name, options, shape):
    proba, target = random_pool(0, *shape, grain=64)
    if name == "individual_kappa_statistic":
        proba = proba[:40]  # The twin is too slow for every pair of 300.
    pool = naive.Pool(proba, target)
    found = getattr(fv, name).scores(proba, target, **options)
    assert found[-1] == pytest.approx(getattr(naive, name)(pool, len(proba) - 1, **options), abs=1e-6)


@every_metric
@pytest.mark.parametrize("shift", [0, 1], ids=["all right", "all wrong"])
def test_unanimous_members(name, options, shift):
    proba = np.tile(np.eye(3)[(TARGET + shift) % 3], (4, 1, 1))
    expected = naive.scores(name, naive.Pool(proba, TARGET), **options)
    assert_allclose(pruner_scores(name, options, proba, TARGET), expected, atol=1e-7)


@every_metric
@pytest.mark.parametrize("masked", [False, True])
def test_a_weight_of_three_is_three_copies(name, options, masked):
    proba, target = random_pool(3, 6, 40, 3)
    rng = np.random.default_rng(3)
    mask = rng.random((6, 40)) < (np.linspace(0.15, 0.9, 6)[:, None] if masked else 1)
    weight = rng.choice([0, 1, 3], 40)
    rows = np.repeat(np.arange(40), weight)
    weighted = pruner_scores(name, options, proba, target, mask, weight)
    repeated = pruner_scores(name, options, proba[:, rows], target[rows], mask[:, rows])
    assert_allclose(weighted, repeated, atol=1e-6)


@every_metric
def test_masked_outputs_play_no_part(name, options):
    proba, target = random_pool(4, 6, 60, 3)
    mask = np.random.default_rng(4).random((6, 60)) < 0.4
    perfect_in_bag = np.where(mask[..., None], proba, np.eye(3)[target])
    assert_array_equal(
        pruner_scores(name, options, perfect_in_bag, target, mask),
        pruner_scores(name, options, proba, target, mask),
    )


@every_metric
def test_many_blocks_give_the_answer_of_one_on_any_number_of_threads(name, options, large_pool):
    small, large = large_pool
    one_thread = pruner_scores(name, options, *large, n_jobs=1)
    assert_allclose(one_thread, pruner_scores(name, options, *small), rtol=1e-5, atol=1e-6)
    for n_jobs in (3, None):
        assert_array_equal(pruner_scores(name, options, *large, n_jobs=n_jobs), one_thread)


@every_metric
def test_many_blocks_with_no_mask_or_weights(name, options, large_pool):
    (proba, target, _, _), _ = large_pool
    tiled = pruner_scores(name, options, np.tile(proba, (1, 999, 1)), np.tile(target, 999))
    weighted = pruner_scores(name, options, proba, target, sample_weight=np.full(101, 999))
    assert_allclose(tiled, weighted, rtol=1e-5, atol=1e-6)


@every_metric
def test_memory_layout_does_not_matter(name, options, tmp_path):
    np.save(tmp_path / "proba.npy", PROBA)
    layouts = [
        np.asfortranarray(PROBA),
        np.repeat(PROBA, 2, axis=1)[:, ::2],
        np.load(tmp_path / "proba.npy", mmap_mode="r"),
        PROBA.astype(np.float16),
        PROBA.tolist(),
    ]
    metric = getattr(fv, name)
    for proba in layouts:
        assert_allclose(metric.scores(proba, TARGET, **options), metric.scores(PROBA, TARGET, **options), 1e-6)


@every_metric
def test_label_votes_score_as_their_one_hot_probabilities(name, options):
    classes = np.array(["cat", "cow", "dog"], dtype=object)
    votes = PROBA.argmax(axis=2)
    mask = np.random.default_rng(0).random(votes.shape) < 0.8
    profile = fv.DecisionProfile.from_labels(np.where(mask, classes[votes], None))
    expected = naive.scores(name, naive.Pool(np.eye(3)[votes], TARGET, mask), **options)
    assert_allclose(getattr(fv, name).scores(profile, classes[TARGET], **options), expected, atol=1e-6)


def test_the_target_holds_labels_not_columns():
    classes = np.array([5, 1, 2])
    scores = fv.individual_error.scores(fv.DecisionProfile(PROBA, classes=classes), classes[TARGET])
    assert_allclose(scores, THREE_CLASSES["scores"]["individual_error"])


def test_the_best_come_first_and_ties_go_to_the_lower_index():
    indices, weights = fv.RankPruningClassifier(4).prune_(PROBA, TARGET)
    assert list(indices) == [0, 2, 3, 1]
    assert_allclose(weights, [0.25] * 4)


def test_ties_among_many_members_keep_their_order():
    indices, _ = fv.RankPruningClassifier(20).prune_(np.tile(PROBA[:2], (30, 1, 1)), TARGET)
    assert list(indices) == list(range(0, 40, 2))


@pytest.mark.parametrize("pruner_class", [fv.RankPruningClassifier, fv.RandomPruningClassifier])
def test_asking_for_too_many_keeps_all(pruner_class):
    indices, weights = pruner_class(50).prune_(PROBA, TARGET)
    assert sorted(indices) == list(range(6))
    assert_allclose(weights, [1 / 6] * 6)


def test_one_lucky_vote_does_not_win():
    target = np.arange(100) % 2
    wrong = np.arange(100) < np.array([[0], [10], [40], [45]])
    mask = np.ones((4, 100), bool)
    mask[0, 1:] = False
    profile = fv.DecisionProfile(np.eye(2)[target ^ wrong], mask=mask)
    assert fv.individual_error.scores(profile, target)[0] == 0
    assert list(fv.RankPruningClassifier(1).prune_(profile, target)[0]) == [1]


def test_a_random_choice_is_distinct_and_follows_its_seed():
    def choose(seed):
        return tuple(fv.RandomPruningClassifier(3, random_state=seed).prune_(PROBA, TARGET)[0])

    choices = [choose(seed) for seed in range(20)]
    assert choices == [choose(seed) for seed in range(20)]
    assert {len(set(choice)) for choice in choices} == {3}
    assert set().union(*choices) == set(range(6))


def test_create_pruner_knows_a_metric_by_name():
    indices, _ = fv.create_pruner("individual_contribution", n_estimators=3).prune_(PROBA, TARGET)
    assert list(indices) == [0, 2, 5]


def doubt(i, ensemble_proba, target, power=1):
    return np.mean((1 - ensemble_proba[i, np.arange(len(target)), target]) ** power)


@pytest.mark.parametrize("n_jobs", [1, 2, -1, None])
def test_a_users_metric_gets_its_options(n_jobs):
    expected = [doubt(i, PROBA, TARGET, power=3) for i in range(6)]
    pruner = fv.RankPruningClassifier(3, doubt, n_jobs, {"power": 3})
    indices, _ = pruner.prune_(PROBA, TARGET)
    assert_allclose(pruner.scores_, expected)
    assert_array_equal(indices, np.argsort(expected)[:3])


def test_a_users_metric_runs_on_threads():
    both_running = threading.Barrier(2, timeout=20)

    def meet(i, ensemble_proba, target):
        both_running.wait()
        return -i

    assert list(fv.RankPruningClassifier(1, meet, n_jobs=2).prune_(PROBA[:2], TARGET)[0]) == [1]


def test_a_users_metric_can_index_columns_by_the_target():
    classes = np.array(["cat", "cow", "dog"])
    pruner = fv.RankPruningClassifier(3, doubt)
    pruner.prune_(fv.DecisionProfile(PROBA, classes=classes), classes[TARGET])
    assert_allclose(pruner.scores_, [doubt(i, PROBA, TARGET) for i in range(6)])


def test_a_users_metric_opts_in_to_the_mask_and_weights():
    def weight_heard(i, ensemble_proba, target, mask=None, sample_weight=None):
        return sample_weight[mask[i]].sum()

    mask = ~np.eye(6, 12, dtype=bool)
    weight = np.arange(1.0, 13)
    assert_allclose(pruner_scores(weight_heard, None, PROBA, TARGET, mask, weight), 78 - weight[:6])


def test_a_users_metric_is_not_silently_denied_the_mask_or_weights():
    with pytest.raises(ValueError, match="mask"):
        pruner_scores(doubt, None, PROBA, TARGET, mask=~np.eye(6, 12, dtype=bool))
    with pytest.raises(ValueError, match="sample_weight"):
        pruner_scores(doubt, None, PROBA, TARGET, sample_weight=np.arange(12))


@every_metric
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-0.25, "negative"), (np.inf, "inf|finite")])
@pytest.mark.parametrize("place", [(0, 0, 0), (4, 11, 2)])
def test_bad_probabilities_are_named(name, options, value, cause, place):
    proba = PROBA.copy()
    proba[place] = value
    with pytest.raises(ValueError, match=cause):
        fv.RankPruningClassifier(2, name, metric_options=options).prune_(proba, TARGET)


def test_a_bad_value_in_a_late_block_is_found_and_placed(large_pool):
    _, (proba, target, _, _) = large_pool
    proba = proba.copy()
    proba[7, 149_998, 3] = np.nan
    with pytest.raises(ValueError, match=r"149,?998"):
        fv.RankPruningClassifier().prune_(proba, target)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"proba": PROBA.transpose(1, 0, 2)}, r"(?i)axis|axes|members first|transpose"),
        ({"proba": PROBA[0]}, "n_members"),
        ({"proba": PROBA[:0]}, "member"),
        ({"proba": PROBA[:, :0], "target": TARGET[:0]}, "row|sample"),
        ({"target": TARGET[:11]}, r"11.*12|12.*11"),
        ({"target": TARGET + 5}, "5"),
        ({"target": TARGET - 1}, "-1"),
        ({"target": TARGET + 0.5}, r"0\.5"),
        ({"target": np.where(TARGET == 2, np.nan, TARGET)}, "(?i)nan|missing"),
        ({"target": np.eye(3)[TARGET]}, "shape|dimension"),
        ({"sample_weight": np.ones(11)}, "sample_weight"),
        ({"sample_weight": np.arange(12) - 1}, "(?i)negative"),
        ({"sample_weight": np.full(12, np.nan)}, "sample_weight"),
        ({"sample_weight": np.zeros(12)}, "zero"),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(value),
)
def test_bad_arrays_are_named(changes, cause):
    with pytest.raises(ValueError, match=cause):
        fv.RankPruningClassifier().prune_(**{"proba": PROBA, "target": TARGET} | changes)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"n_estimators": 0}, "n_estimators"),
        ({"n_estimators": -1}, "n_estimators"),
        ({"n_estimators": 2.5}, "n_estimators"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"metric": "individual_eror"}, "individual_eror.*individual_error"),
        ({"metric": 3}, "metric"),
        ({"metric": lambda i, proba, target: np.nan if i == 4 else 0}, "NaN.*4|4.*NaN"),
        ({"metric_options": {"alpah": 1}}, "alpah"),
        ({"metric": "error_ambiguity", "metric_options": {"loss": "hinge"}}, "hinge"),
        ({"metric": "reference_vector", "metric_options": {"reference": "north"}}, "north"),
        ({"metric": "individual_margin_diversity", "metric_options": {"alpha": 2}}, "alpha"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        fv.RankPruningClassifier(**settings).prune_(PROBA, TARGET)


def test_a_mask_that_silences_everyone_is_refused():
    with pytest.raises(ValueError, match="no votes"):
        pruner_scores("individual_error", None, PROBA, TARGET, mask=np.zeros((6, 12), bool))
