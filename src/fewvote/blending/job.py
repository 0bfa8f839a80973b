"""From many members' outputs to the best small combination, honestly scored."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from fewvote.blending.outputs import read_outputs
from fewvote.blending.result import Blend
from fewvote.blending.search.request import Request, can_choose
from fewvote.blending.search.stopping.costs import checked_costs
from fewvote.blending.search.voters import Voters
from fewvote.blending.search.with_truth import with_truth
from fewvote.blending.search.without_truth import with_few_truths, without_truth
from fewvote.data.labels import as_target, is_missing
from fewvote.errors import Argument, InputError
from fewvote.profile import DecisionProfile
from fewvote.rules import Rule
from fewvote.rules.base import as_rule
from fewvote.runtime.checks import check_count, check_weights
from fewvote.runtime.threads import use_threads
from fewvote.text import preview

OPTIONS_BY_MEMBER = ("weights", "prior", "sizes")


def blend(
    profile: Any,
    y: Any = None,
    *,
    scoring: Any = None,
    rule: Any = None,
    task: str | None = None,
    max_members: int | None = None,
    keep: Sequence[Any] = (),
    early_stop: bool = False,
    costs: Any = None,
    max_drop: float | None = None,
    max_error: float | None = None,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Blend:
    """Choose members and a rule together, by cross-validation, preferring the simpler where scores are within noise.

    The profile must hold held-out or out-of-fold outputs. In y, None, NaN or empty text marks a row with no truth;
    votes are learned from those rows too. With no y, votes are combined by Dawid-Skene and probabilities by their mean.
    Members made from y are left out, unless `keep` names them.
    `scoring` is a scorer's name, or a function of the true labels and the probabilities or labels; greater is better.
    The default is "neg_log_loss", or for votes "accuracy". A score of labels gets a threshold or cut points of its own.
    Members may also predict numbers, scored by RMSE by default; `task` settles whether they do.
    `rule`, a name or an object, leaves only the members to be chosen.
    With `early_stop`, each row is asked only the members that it needs, at the least `costs` within `max_drop` of the
    whole blend's score. That score is then accuracy by default, or with no y, agreement with the whole blend.
    With `max_error`, it answers only the rows on which it can promise that rate of errors, and `defers` the others.
    `cv` is a number of folds, a fold for each row, or a splitter. Rows of one of the `groups` stay in one fold.
    """
    with use_threads(n_jobs):
        y = y if y is None else _with_gaps(y)
        profile, members_axis = read_outputs(profile, y, task)
        if sample_weight is not None:
            sample_weight = check_weights(sample_weight, profile.n_samples, "sample_weight", "rows")
            # Penalties and smoothing count in rows, so the weights' unit must not matter.
            sample_weight = sample_weight / sample_weight[sample_weight > 0].mean()
        if scoring is not None and y is None:
            raise InputError(Argument("scoring"), " needs a truth to score against, and none was given or found.")
        _check_stopping(profile, early_stop, costs, max_drop)
        _check_max_error(max_error, profile, y)
        request = Request(
            profile=profile,
            scoring=scoring,
            rule=None if rule is None else _checked_rule(rule, profile),
            max_members=profile.n_members if max_members is None else check_count(max_members, "max_members"),
            costs=checked_costs(costs, profile.names) if early_stop else None,
            max_drop=max_drop,
            max_error=max_error,
            cv=5 if cv is None else cv,
            groups=groups,
            sample_weight=sample_weight,
            random_state=random_state,
            is_kept=_is_kept(keep, profile.names),
        )
        model = without_truth(request) if y is None else _with_any_truth(request, y)
    return replace(model, members_axis=members_axis)


def _with_gaps(y: Any) -> Any:
    """Empty text is no class."""
    labels = as_target(y)
    texts = labels.tolist() if labels.dtype.kind in "OU" else []
    is_blank = np.array([isinstance(one, str) and not one.strip() for one in texts], bool)
    if is_blank.any():
        y = labels = labels.astype(object)
        labels[is_blank] = None
    if len(labels) and is_missing(labels).all():
        raise InputError("y has a truth for no row. To blend without one, leave it out.")
    return y


def _with_any_truth(request: Request, y: Any) -> Blend:
    everything, has_truth = request.labelled(y)
    needs_scores = any(one is not None for one in (request.scoring, request.rule, request.costs))
    is_few = has_truth.any() and not (has_truth.all() or can_choose(everything.y[has_truth]) or needs_scores)
    if is_few and (voters := Voters.of(request.profile, ~has_truth, request.sample_weight)):
        return with_few_truths(request, everything, has_truth, voters)
    return with_truth(request, y)


def _check_max_error(max_error: Any, profile: DecisionProfile, y: Any) -> None:
    if max_error is None:
        return
    if not (isinstance(max_error, Real) and 0 < float(max_error) < 1):
        raise InputError(Argument("max_error"), f" must lie between 0 and 1, such as 0.02 for 2%, not {max_error!r}.")
    if y is None:
        raise InputError(Argument("max_error"), " needs some rows with a truth to test its promise on.")
    if profile.holds_numbers:
        raise InputError(Argument("max_error"), " is a rate of wrong classes, but these members predict numbers.")


def _is_kept(keep: Sequence[Any], names: list[str]) -> np.ndarray:
    kept = [keep] if isinstance(keep, str) else [str(name) for name in keep]
    if unknown := [name for name in kept if name not in names]:
        raise InputError(Argument("keep"), f" names {unknown[0]!r}, but the members are {preview(names, 12)}.")
    return np.isin(names, kept)


def _check_stopping(profile: DecisionProfile, early_stop: bool, costs: Any, max_drop: Any) -> None:
    if early_stop and profile.holds_numbers:
        raise InputError(
            "Stopping early is for classifiers, but these members predict numbers. To ask fewer, set ",
            Argument("max_members"),
            ".",
        )
    for name, value in (("costs", costs), ("max_drop", max_drop)):
        if value is not None and not early_stop:
            raise InputError(Argument(name), " is for stopping early. Also pass ", Argument("early_stop", True), ".")
    if max_drop is not None and not (isinstance(max_drop, Real) and 0 <= float(max_drop) < np.inf):
        raise InputError(Argument("max_drop"), f" must be a number, and not negative, but is {max_drop!r}.")


def _checked_rule(given: Any, profile: DecisionProfile) -> Rule:
    rule = as_rule(given)
    rule.check_takes(profile)
    if options := [name for name in OPTIONS_BY_MEMBER if rule.get_params().get(name) is not None]:
        raise InputError(
            f"blend chooses the members, so its rule cannot have {options[0]} for each. "
            "Leave those out, or call the rule's own predict."
        )
    return rule
