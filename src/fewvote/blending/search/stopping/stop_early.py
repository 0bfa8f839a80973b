"""Give a whole blend its cascade, and say what that costs and scores."""

from dataclasses import dataclass, replace

import numpy as np

from fewvote.blending.search.stopping.choice import Decided, Stopping
from fewvote.blending.search.stopping.limit import DEFAULT_DROP
from fewvote.blending.stopping_report import Point, Stage, StoppingFigures
from fewvote.measures.scoring import Z95
from fewvote.rules.cascade import NEVER, Cascade, Walk
from fewvote.rules.decisions import LIKELIEST


@dataclass
class EarlyStop:
    members: np.ndarray  # ascending; the cascade counts among these
    cascade: Cascade
    outputs: np.ndarray  # for each row, from a cascade chosen and fitted on the other folds
    figures: StoppingFigures


def stop_early(
    stopping: Stopping, whole: Decided, max_drop: float | None, subsets: list[tuple[np.ndarray, float]]
) -> EarlyStop:
    """`subsets` are other fixed sets of members with their scores, for the report to compare with."""
    everything = stopping.folds >= 0
    cascade, cost = stopping.final(whole, stopping.choose(everything, max_drop))
    never_stops = (cascade.thresholds >= NEVER).all()
    outputs = stopping.outputs(stopping.never) if never_stops else stopping.cross_fitted(max_drop)
    members = np.sort(cascade.order)

    data = stopping.data
    costs = stopping.goal.costs
    block = data.profile.as_block()
    walk = Walk(cascade, whole[1] or LIKELIEST, block.n_rows)
    stages = []
    for stage, member in enumerate(cascade.order):
        share = np.average(walk.is_open, weights=data.weights)
        stages.append(Stage(data.profile.names[member], float(stopping.goal.costs[member]), float(share)))
        walk.hear_in(block, stage)

    whole_point = Point(float(costs[whole[0].members].sum()), stopping.score(stopping.outputs(stopping.never)))
    fixed = [whole_point, *(Point(*point) for point in stopping.prefixes())]
    fixed += [
        Point(float(costs[subset].sum()), score)
        for subset, score in subsets
        if len(subset) <= stopping.goal.max_members
    ]
    policy_costs, regrets = stopping.costs_and_regrets(everything)
    policies = _cheapest_for_their_regret(policy_costs, regrets)
    truth = (data.y, data.sample_weight, stopping.groups)
    gap_errors = stopping.scorer.errors(outputs, *truth) - stopping.scorer.errors(
        stopping.outputs(stopping.never), *truth
    )
    figures = StoppingFigures(
        scoring="agreement" if stopping.goal.keeps == "agreement" else stopping.scorer.name,
        max_drop=DEFAULT_DROP if max_drop is None else max_drop,
        cost=cost,
        score=stopping.score(outputs),
        noise=Z95 * float(np.linalg.norm(gap_errors)),
        whole=whole_point,
        stages=stages,
        curve=[Point(float(policy_costs[policy]), stopping.score(stopping.outputs(policy))) for policy in policies],
        fixed=_best_at_each_cost(fixed),
    )
    return EarlyStop(members, replace(cascade, order=np.searchsorted(members, cascade.order)), outputs, figures)


def _cheapest_for_their_regret(costs: np.ndarray, regrets: np.ndarray) -> list[int]:
    by_cost = np.lexsort((regrets, costs))
    return by_cost[np.diff(np.minimum.accumulate(regrets[by_cost]), prepend=np.inf) < 0].tolist()


def _best_at_each_cost(points: list[Point]) -> list[Point]:
    costs = np.array([point.cost for point in points])
    return [points[i] for i in _cheapest_for_their_regret(costs, -np.array([point.score for point in points]))]
