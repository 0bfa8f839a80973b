"""Which method wins across data sets."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np

from fewvote.data.containers import is_frame
from fewvote.errors import InputError
from fewvote.studying.compare_report import ComparisonReport
from fewvote.studying.rank_report import LEVEL, Friedman, RankReport
from fewvote.studying.rank_tests import friedman, least_data_sets, pairwise_pvalues, ranks_of, rounded
from fewvote.studying.report import StudyReport
from fewvote.text import preview

MAX_METHODS = 1000


@dataclass
class Result:
    """Of one data set, by method."""

    scores: dict[str, Any]
    scoring: str | None = None
    variances: dict[str, float] | None = None


def rank_methods(scores: Any, *, greater_is_better: bool = True) -> RankReport:
    """Rank methods over several data sets, and test whether they differ.

    `scores` is a data frame with a row for each data set and a column for each method; its index, or a first column of
    text, names the data sets. Or it is a dict from each data set's name to its result of `study` or `compare_pruners`,
    or to a dict of scores by method. For errors or times, pass `greater_is_better=False`.
    """
    results = _of_frame(scores) if is_frame(scores) else _of_dict(scores)
    methods = _check(results)
    scoring = next(iter(results.values())).scoring
    if scoring is not None and not greater_is_better:
        raise InputError(f"Greater is better for {scoring}, as for every score of fewvote's. Leave that option out.")
    table = np.array([[result.scores[method] for method in methods] for result in results.values()], np.float64)
    signed = rounded(table if greater_is_better else -table)
    ranks = ranks_of(signed)
    order = np.argsort(ranks.mean(axis=0), kind="stable")
    methods = [methods[at] for at in order]
    signed = signed[:, order]
    variances = [[own[method] for method in methods] for result in results.values() if (own := result.variances)]
    tests = Friedman(*friedman(ranks))
    return RankReport(
        notes=[
            f"Friedman's test gives a chi-square of {tests.statistic:.2f} and p = {tests.pvalue:.2g}. A method clearly "
            f"beats another where that p, and Wilcoxon's under Holm's correction, are below {LEVEL}."
        ],
        scoring=scoring,
        data_sets=list(results),
        mean_ranks=dict(zip(methods, ranks.mean(axis=0)[order].tolist(), strict=True)),
        scores=table[:, order],
        variances=np.array(variances) if len(variances) == len(results) else None,
        ranks=ranks[:, order],
        wins=np.array([(own[:, None] > signed).sum(axis=0) for own in signed.T]),
        friedman=tests,
        pvalues=pairwise_pvalues(signed),
        least_data_sets=least_data_sets(len(methods), LEVEL),
    )


def _of_frame(given: Any) -> dict[str, Result]:
    frame = nw.from_native(given, eager_only=True)
    columns = frame.to_dict(as_series=False)
    index = nw.maybe_get_index(frame)
    names = range(len(frame)) if index is None else index
    if columns and all(isinstance(cell, str) for cell in columns[frame.columns[0]]):
        names = columns.pop(frame.columns[0])
    elif len(columns) > 2 and _may_be_ids(*columns.values()):
        raise InputError(
            f"Column {frame.columns[0]!r} may number the data sets. If so, make it text or the index. If it holds a "
            "method's scores, make them floats."
        )
    methods = list(map(str, columns))
    rows = zip(map(str, names), zip(*columns.values(), strict=True), strict=False)
    results = {name: Result(dict(zip(methods, row, strict=True))) for name, row in rows}
    if columns and len(results) < len(frame):
        twice = next(name for name in results if list(map(str, names)).count(name) > 1)
        raise InputError(
            f"Data set {twice!r} has several rows, but takes one, with a column for each method. Pivot a long table, "
            "and average folds or seeds, which are no data sets."
        )
    return results


def _may_be_ids(first: list[Any], *others: list[Any]) -> bool:
    """Whether it holds distinct whole numbers that count the rows, or that stand beside fractions."""
    if not all(isinstance(cell, int) for cell in first) or not 1 < len(set(first)) == len(first):
        return False
    return max(first) - min(first) < len(first) or any(isinstance(cell, float) for own in others for cell in own)


def _of_dict(given: Any) -> dict[str, Result]:
    if not isinstance(given, Mapping):
        raise InputError(
            f"Give a data frame of data sets by methods, or a dict of results, not a {type(given).__name__}."
        )
    return {str(name): _result_of(str(name), getattr(result, "report_", result)) for name, result in given.items()}


def _result_of(name: str, report: Any) -> Result:
    if isinstance(report, StudyReport):
        score = report.scoring[0]
        entries = {entry.title: entry for entry in report.members} | {
            f"{entry.rule} rule": entry for entry in report.rules
        }
        means = {title: entry.mean[score] for title, entry in entries.items()}
        return Result(means, score, {title: entry.variance[score] for title, entry in entries.items()})
    if isinstance(report, ComparisonReport):
        by_size = report.scores | {"random choice": report.random}
        scoring = f"{report.scoring} at {preview(report.sizes)} members"
        return Result({method: float(np.mean(own)) for method, own in by_size.items()}, scoring)
    if isinstance(report, Mapping):
        return Result({str(method): score for method, score in report.items()})
    raise InputError(f"Data set {name!r} has a {type(report).__name__}, not a result of study or compare_pruners.")


def _check(results: dict[str, Result]) -> list[str]:
    """Returns the methods."""
    if len(results) < 2:
        raise InputError(f"Ranking needs at least two data sets, but there is {preview(list(results)) or 'none'}.")
    methods = list(dict.fromkeys(method for result in results.values() for method in result.scores))
    if not 2 <= len(methods) <= MAX_METHODS:
        raise InputError(f"Ranking takes 2 to {MAX_METHODS:,} methods, not {len(methods):,}.")
    first, model = next(iter(results.items()))
    for name, result in results.items():
        if result.scoring != model.scoring:
            raise InputError(f"Data set {first!r} is scored by {model.scoring}, but {name!r} by {result.scoring}.")
        for method in methods:
            if method not in result.scores:
                raise InputError(f"Data set {name!r} lacks the method {method!r}. Run it there, or leave it out.")
            if not (isinstance(score := result.scores[method], float | Real) and -np.inf < float(score) < np.inf):
                raise InputError(f"The score of {method!r} on data set {name!r} is {score!r}, not a finite number.")
    return methods
