"""The pictures show their data, and stay legible."""

from io import BytesIO
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from fewvote.plot.style import SIZE


@pytest.fixture
def ax():
    return Figure(SIZE, layout="constrained").subplots()


def labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_size_curve(forest, split, ax):
    report = fv.shrink(forest, split.X, split.y, validation=split[2:], method="first").report_
    small, random, whole, _, kept = fv.plot.size_curve(report, ax).lines
    assert_allclose(small.get_xydata(), [(point.bytes, point.score) for point in report.curve])
    assert_allclose(random.get_ydata(), [point.random_score for point in report.curve])
    assert (whole.get_ydata()[0], kept.get_xdata()[0]) == (report.before.quality.score, report.after.bytes)
    with pytest.raises(ValueError, match="no validation rows"):
        fv.plot.size_curve(fv.shrink(forest, split.X, split.y, method="first").report_)


def test_rule_scores_and_vote_variance_on_new_figures(split):
    plt.switch_backend("agg")
    models = [GaussianNB(), DecisionTreeClassifier()]
    report = fv.study(models, split.X, split.y, rules=["mean", "product"], n_folds=2, n_repeats=2).report_
    scores = fv.plot.rule_scores(report)
    variance = fv.plot.vote_variance(report.variance)
    plt.close("all")
    shown = dict(zip(labels(scores.yaxis), scores.lines[0].get_xdata(), strict=True))
    assert shown == {entry.rule: entry.mean["accuracy"] for entry in report.rules}
    assert_allclose(variance.lines[0].get_ydata(), report.variance.variance)


def test_member_ranks_leave_out_members_with_no_score(ax):
    dropped, kept = fv.plot.member_ranks([0.3, np.nan, 0.1, 0.2], list("abcd"), [3], ax=ax).collections
    assert labels(ax.yaxis) == list("cda")
    assert (dropped.get_offsets().tolist(), kept.get_offsets().tolist()) == ([[0.1, 0], [0.3, 2]], [[0.2, 1]])


def test_member_weights(ax):
    bars = fv.plot.member_weights([0.2, 0, -0.8], list("abc"), ax).patches
    assert (labels(ax.yaxis), [bar.get_width() for bar in bars]) == (["c", "a"], [-0.8, 0.2])


def test_kappa_error(ax):
    kappa = [[1, 0.5, np.nan], [0.5, 1, 0.2], [np.nan, 0.2, 1]]
    others, kept = fv.plot.kappa_error(kappa, [0.1, 0.3, 0.5], [0, 1], ax).collections
    assert_allclose([others.get_offsets(), kept.get_offsets()], [[[0.2, 0.4]], [[0.5, 0.2]]])


def test_owa_weights(ax):
    assert fv.plot.owa_weights([0.5, 0.5], ax).get_title() == "orness 0.50, dispersion 0.69, Gini 0.50"


def test_confusion_writes_counts_and_colours_shares(ax):
    fv.plot.confusion([[3, 1], [0, 0]], ax=ax)
    assert [text.get_text() for text in ax.texts] == ["3", "1", "0", "0"]
    assert_allclose(ax.images[0].get_array(), [[0.75, 0.25], [0, 0]])


def test_decision_profile_names_the_classes_that_got_votes(ax):
    fv.plot.decision_profile(fv.DecisionProfile.from_labels([[0, 41], [0, 97], [0, None]], range(100)), 1, ax)
    cells = ax.images[0].get_array()
    classes = labels(ax.xaxis)
    assert [classes[k] for k in cells[:2].argmax(axis=1)] == ["41", "97"]
    assert_array_equal(cells.mask.all(axis=1), [False, False, True])


@pytest.mark.parametrize("count", [2, 20, 500])
@pytest.mark.parametrize("name", ["confusion", "diversity_matrix", "member_ranks", "member_weights"])
def test_long_names_differ_and_do_not_overlap(name, count, ax):
    names = [f"runs/2026/gradient_boosting_depth{i}_learning_rate_0.05_predictions" for i in range(count)]
    values = np.random.default_rng(0).random((count, count))
    getattr(fv.plot, name)(values[0] if name.startswith("member") else values, names, ax=ax)
    ax.figure.draw_without_rendering()
    assert min(ax.get_position().size) > 0.4
    for axis in (ax.xaxis, ax.yaxis):
        assert len(set(labels(axis))) == len(labels(axis))
        assert not any(
            a.get_window_extent().overlaps(b.get_window_extent()) for a, b in pairwise(axis.get_ticklabels())
        )


def test_names_are_never_formulas(ax):
    names = [r"$\nope{$", r"\$a\$ $b$", "<b>&\x1b"]
    svg = BytesIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        fv.plot.member_weights([3, 2, 1], names, ax).figure.savefig(svg, format="svg")
    for shown in [*names[:2], r"&lt;b&gt;&amp;\x1b"]:
        assert f">{shown}</text>" in svg.getvalue().decode()
