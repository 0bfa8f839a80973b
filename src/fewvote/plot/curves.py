"""Scores against size, rule and number of members."""

from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from fewvote.errors import InputError
from fewvote.measures import VoteVariance
from fewvote.plot.style import BLUE, GREY, INK, ORANGE, axes, name_ticks, plain

MAX_LINEAR_RATIO = 10  # of the greatest number to the median, beyond which most points would crowd in a corner


def size_curve(report: Any, ax: Axes | None = None) -> Axes:
    """Score against size from a report of `shrink`, with its 95% band, the original and any random members."""
    if not report.curve:
        raise InputError("This report has no scores to draw: shrink was given no validation rows.")
    has_bytes = all(model.bytes for model in [report.after, *report.curve])  # what cannot be pickled has none
    unit = "bytes" if has_bytes else "members"
    ax = axes(ax, unit, report.score_title)
    sign = report.score_sign
    sizes = [getattr(point, unit) for point in report.curve]
    scores = [sign * point.score for point in report.curve]
    low, high = sign * np.array([point.interval for point in report.curve]).T
    if len(sizes) > 1:
        ax.fill_between(sizes, low, high, color=BLUE, alpha=0.15, linewidth=0)
    else:
        ax.vlines(sizes, low, high, color=BLUE, alpha=0.3, linewidth=6)
    ax.plot(sizes, scores, "o-", color=BLUE, markersize=4, label="small model")
    random_scores = [point.random_score for point in report.curve]
    if None not in random_scores:
        ax.plot(sizes, random_scores, "s--", color=GREY, markersize=3, label="random members")
    whole = sign * report.before.quality.score
    ax.axhline(whole, color=INK, linewidth=0.8, linestyle=":")
    whole_size = getattr(report.before, unit) or max(sizes)
    if getattr(report.before, unit):
        ax.plot(whole_size, whole, "D", color=INK, label="original")
    ax.axvline(getattr(report.after, unit), color=ORANGE, linewidth=1.2, label="chosen")
    ax.set_xscale("log")
    decades = np.log10(max(whole_size, *sizes) / min(whole_size, *sizes))
    ax.xaxis.set_major_locator(LogLocator(subs=(1,) if decades > 2 else (1, 2, 5)))
    formatter = EngFormatter("B") if has_bytes else StrMethodFormatter("{x:,.0f}")
    ax.xaxis.set(major_formatter=formatter, minor_formatter=NullFormatter())
    ax.legend(fontsize=9, framealpha=0.8, edgecolor="none")
    return ax


def agreement(report: Any, ax: Axes | None = None) -> Axes:
    """The small model's predictions against the original's, from a report of `shrink` for a regressor."""
    if report.sample is None:
        raise InputError("This report has no predicted numbers to draw: it is of a classifier.")
    ax = axes(ax, "original", "small model")
    ends = [report.sample.min(), report.sample.max()]
    ax.plot(ends, ends, color=INK, linewidth=0.8, linestyle=":")
    ax.scatter(report.sample[:, 0], report.sample[:, 1], s=9, color=BLUE, alpha=0.4, linewidths=0)
    if ends[0] > 0 and ends[1] > MAX_LINEAR_RATIO * np.median(report.sample):
        ax.set(xscale="log", yscale="log")
    else:
        ax.locator_params(nbins=5)
    return ax


def differences(report: Any, ax: Axes | None = None) -> Axes:
    """Agreement with the original on the worst slices, and with a column blanked, from a report of `shrink`."""
    found = report.differences
    if found is None or not (found.slices or found.shown_gaps):
        raise InputError("This report has no slices to draw: its rows are no table, or too few.")
    ax = axes(ax, "agreement with the original")
    points = [(one.title, one.agreement, ORANGE if one.is_clearly_worse else BLUE) for one in found.slices]
    points += [(f"{gap.column} is blanked", gap.agreement, GREY) for gap in found.shown_gaps]
    titles, agreements, colours = zip(*points[::-1], strict=True)
    ax.hlines(range(len(titles)), agreements, found.agreement, colours, linewidth=1)
    ax.scatter(agreements, range(len(titles)), color=colours, zorder=3)
    ax.axvline(found.agreement, color=INK, linewidth=0.8, linestyle=":", label="all rows")
    ax.set_yticks(range(len(titles)), [fill(plain(title, 52), 26) for title in titles], fontsize=8)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.legend(fontsize=9, frameon=False, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    return ax


def cost_curve(report: Any, ax: Axes | None = None) -> Axes:
    """Score against cost from a report of `blend` that stops early, beside the best fixed subset at each cost."""
    stopping = report.stopping
    if stopping is None:
        raise InputError("This report has no costs to draw: blend was not asked to stop early.")
    ax = axes(ax, f"{stopping.unit} a row", stopping.scoring)
    costs, scores = np.array([(point.cost, point.score) for point in stopping.curve]).T
    ax.plot(costs, scores, color=BLUE, label="stopping early")
    costs, scores = np.array([(point.cost, point.score) for point in stopping.fixed]).T
    ax.plot(costs, scores, "s--", color=GREY, markersize=3, drawstyle="steps-post", label="best fixed subset")
    ax.axhline(stopping.whole.score, color=INK, linewidth=0.8, linestyle=":")
    ax.plot(stopping.whole.cost, stopping.whole.score, "D", color=INK, label="whole blend")
    ax.errorbar(stopping.cost, stopping.score, stopping.noise, fmt="o", color=ORANGE, linewidth=1, label="chosen")
    if stopping.whole.cost > MAX_LINEAR_RATIO * stopping.cost > 0:
        ax.set_xscale("log", nonpositive="mask")
        ax.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    else:
        ax.set_xlim(left=0)
    ax.legend(fontsize=9, framealpha=0.8, edgecolor="none", loc="lower right")
    return ax


def deferral_curve(report: Any, ax: Axes | None = None) -> Axes:
    """Error against the share of rows answered, surest first, from a report of `blend` with `max_error`."""
    deferring = report.deferring
    if deferring is None or not deferring.curve:
        raise InputError("This report has no deferring to draw: blend had no max_error, or too few truths.")
    ax = axes(ax, "share of the rows answered", "errors among them")
    ax.plot(*np.transpose(deferring.curve), color=BLUE, label="surest rows first")
    ax.axhline(deferring.max_error, color=INK, linewidth=0.8, linestyle=":", label="promised")
    if deferring.answered:
        ax.plot(deferring.answered, deferring.error, "o", color=ORANGE, label="chosen")
    ax.set(xlim=(0, 1.02), ylim=(0, None))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    ax.legend(fontsize=9, framealpha=0.8, edgecolor="none")
    return ax


def rule_scores(report: Any, ax: Axes | None = None) -> Axes:
    """Each rule over all members, from a report of `study`: the mean score and one standard deviation."""
    score = report.scoring[0]
    entries = report.rules[::-1]
    ax = axes(ax, f"{score}, mean ± standard deviation")
    means = [entry.mean[score] for entry in entries]
    deviations = [entry.variance[score] ** 0.5 for entry in entries]
    ax.errorbar(means, range(len(entries)), xerr=deviations, fmt="o", color=BLUE, markersize=4, linewidth=1)
    ax.axvline(max(entry.mean[score] for entry in report.members), color=ORANGE, linewidth=1.2, label="best member")
    name_ticks(ax.yaxis, [entry.rule for entry in entries], max_labels=24)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.legend(fontsize=9, frameon=False, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    return ax


def vote_variance(variance: VoteVariance, ax: Axes | None = None) -> Axes:
    """The variance of the mean vote against the number of members, from `measures.vote_variance`."""
    ax = axes(ax, "members, L", "variance of the mean vote")
    marker = "o" if len(variance.sizes) <= 30 else ""
    ax.plot(variance.sizes, variance.variance, color=BLUE, marker=marker, markersize=4, label="measured")
    ax.plot(variance.sizes, variance.independent, "--", color=GREY, label="if independent (1/L)")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.set_ylim(bottom=0)
    ax.legend(fontsize=9, frameon=False)
    return ax
