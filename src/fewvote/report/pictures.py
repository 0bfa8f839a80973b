"""Which pictures each report shows."""

from collections.abc import Callable, Iterator
from functools import partial, singledispatch
from typing import Any

import numpy as np

from fewvote import plot
from fewvote.profile import DecisionProfile
from fewvote.report.blend import BlendReport
from fewvote.report.shrink import ShrinkReport
from fewvote.report.study import StudyReport

Pictures = Iterator[tuple[str, Callable[..., Any]]]


@singledispatch
def pictures(report: Any) -> Pictures:
    """Captions, each with a function that draws on `ax`."""
    return iter(())


@pictures.register
def _of_shrink(report: ShrinkReport) -> Pictures:
    if report.curve:
        yield "Score against size, with its 95% band", partial(plot.size_curve, report)
    for side, title in ((report.before, "before"), (report.after, "after")):
        if side.quality is not None:
            yield f"Confusion {title}", partial(plot.confusion, side.quality.confusion, report.classes.tolist())


@pictures.register
def _of_blend(report: BlendReport) -> Pictures:
    names = [member.name for member in report.members]
    kept = np.flatnonzero([member.kept for member in report.members]).tolist()
    yield "The kept members' weights", partial(plot.member_weights, [member.weight for member in report.members], names)
    if report.errors is not None:
        yield "Members by their own error", partial(plot.member_ranks, report.errors, names, kept, "error")
    if report.kappa is not None and report.disagreement is not None:
        yield "Pairs: accurate and unlike is low and left", partial(plot.kappa_error, report.kappa, report.errors, kept)
        yield "How often only one of two members is right", partial(plot.diversity_matrix, report.disagreement, names)


@pictures.register
def _of_study(report: StudyReport) -> Pictures:
    names = [entry.title for entry in report.members]
    example = DecisionProfile(report.example_profile[:, None], report.classes, names)
    yield "Rules over all members", partial(plot.rule_scores, report)
    yield "Averaging lowers the variance", partial(plot.vote_variance, report.variance)
    yield "How often only one of two members is right", partial(plot.diversity_matrix, report.disagreement, names)
    yield f"Row {report.example_row}, on which the members differ most", partial(plot.decision_profile, example)
    yield "The OWA weights that fit these outputs best", partial(plot.owa_weights, report.owa_weights)
