"""The recipes for probabilities and votes. Each sees only the rows that it is given."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fewvote.blending.search.objective import Objective
from fewvote.blending.search.recipe import (
    FIXED_RULE_SIZES,
    GREEDY_STEPS,
    SIZES,
    Recipe,
    fitted,
    heaviest,
    of_rule,
    plain,
    simplest_first,
    sizes_up_to,
    thinned,
)
from fewvote.blending.search.voters import Voters
from fewvote.ensemble.pruning.greedy import GreedyPruningClassifier
from fewvote.ensemble.pruning.rank_metrics import individual_error
from fewvote.measures.auc import mean_auc
from fewvote.profile import Block, Labelled
from fewvote.profile.block import ProbaBlock
from fewvote.rules import LogPool, Majority, Mean, NaiveBayes, RankAverage, Rule, Stacking, WeightedMajority
from fewvote.rules.ranks import quantiles_of, ranked
from fewvote.rules.simplex import nonnegative_least_squares

VOTER_SIZES = (3, 7, 15, 31, 63)
MAX_STACKING_WORK = 6e6  # multiplications in one pass over the rows; more members than that allows are not stacked
MAX_BAYES_CELLS = 2**22  # in the confusion matrices of one fit
VOTE_PENALTIES = (100, 10, 1)
AUC_STEPS = 10
MAX_CLIMBED_MEMBERS = 16
MAX_RANKED_MEMBERS = 8
MAX_GRADE_MEMBERS = 256


def best_member(data: Labelled, objective: Objective) -> Recipe:
    def score(i: int) -> float:
        proba = Mean().predict_proba(data.profile.select([i]))
        if not objective.is_tuned:
            return objective.scorer(proba, data.y, data.sample_weight)
        # Its decision is tuned later, so what counts is how well it orders the rows.
        if objective.grades is None:
            return mean_auc(proba, data.y, data.sample_weight)
        return _correlation(proba @ objective.grades, objective.grades[data.y], data.weights)

    greedy = {"neg_log_loss": "log_loss", "accuracy": "reduced_error"}.get(objective.scorer.name)
    best = _greedy(data, greedy, 1)[0] if greedy else np.array([max(range(data.profile.n_members), key=score)])
    return Recipe("best member", best, Mean(), 1)


def recipes(
    data: Labelled, objective: Objective, rule: Rule | None, max_members: int, n_rows: int, voters: Voters | None = None
) -> list[Recipe]:
    """The same titles for any part of the `n_rows` rows, simplest first: by size, then by how much the rule learns."""
    found = [best_member(data, objective), replace(plain(data.profile), is_favourite=voters is None)]
    if rule is not None:
        found = [replace(found[0], is_eligible=False), *_for_rule(data, rule, max_members, found[0].members)]
    elif data.profile.source.hard:
        found += [voters.recipe(data, max_members)] if voters else []
        found += _for_votes(data, max_members, n_rows)
    else:
        found += _for_probabilities(data, objective, max_members, n_rows)
    if rule is None and objective.grades is not None and max_members > 1:
        found += _for_grades(data, objective.grades, max_members)
    return simplest_first(found, max_members)


def _for_rule(data: Labelled, rule: Rule, max_members: int, best: np.ndarray) -> Iterator[Recipe]:
    takes_votes = data.profile.source.hard or rule.reads_votes
    sizes = sizes_up_to(FIXED_RULE_SIZES, max_members)
    order = _greedy_order(data.as_votes() if takes_votes else data, "brier", sizes)
    for size in sizes:
        yield of_rule(rule, best if size == 1 else order[:size], data)


def _for_probabilities(data: Labelled, objective: Objective, max_members: int, n_rows: int) -> Iterator[Recipe]:
    sizes = sizes_up_to(SIZES, min(max_members, SIZES[-1]))
    yield from _climbed(data, "log_loss", GREEDY_STEPS, sizes if max_members > 1 else [])
    shortlist = _greedy(data, "log_loss", min(data.profile.n_members, SIZES[-1] if max_members > 8 else 16))[0]
    log_pool = fitted("", shortlist, LogPool(), data)
    several = [size for size in sizes if size > 1]
    yield from thinned(log_pool, LogPool(), several, "log pool of up to {}", data, np.ones(data.profile.n_members))
    if not (objective.is_tuned or objective.reads == "ranks") or data.profile.n_classes > 2:
        yield of_rule(LogPool(), shortlist[:1], data)
    if (size := _stackable(data, min(max_members, 8), n_rows)) > 1:
        yield of_rule(Stacking(penalty=1), shortlist[:size], data)
    if objective.reads == "ranks" and max_members > 1:
        yield _climbed_on_auc(data, shortlist[:MAX_CLIMBED_MEMBERS], min(max_members, MAX_RANKED_MEMBERS))
    if objective.reads == "ranks" and data.profile.n_classes == 2 and max_members > 1:
        yield _rank_average(data, min(max_members, MAX_RANKED_MEMBERS))


def _climbed(data: Labelled, metric: str, n_steps: int, sizes: list[int]) -> Iterator[Recipe]:
    """Greedy selection with replacement, cut back to its best step."""
    choose = GreedyPruningClassifier(metric=metric, replace=True, best_step=True).chooser(data, None)
    steps = [choose(step) for step in range(1, n_steps + 1)]
    for size in sizes:
        members, weights = next(step for step in reversed(steps) if len(step[0]) <= size)
        yield Recipe(f"weighted mean of up to {size}", np.sort(members), Mean(weights[members.argsort()]), size)


def _climbed_on_auc(data: Labelled, shortlist: np.ndarray, size: int) -> Recipe:
    shortlist = np.sort(shortlist)
    [recipe] = _climbed(data.select(shortlist.tolist()), "neg_auc", AUC_STEPS, [size])
    return replace(recipe, title=f"{recipe.title}, by AUC", members=shortlist[recipe.members])


def _rank_average(data: Labelled, size: int) -> Recipe:
    """Ranks do not care how a member is calibrated, so it may take members that the log loss passes over."""
    quantiles = quantiles_of(data)[:, 1:]

    def second_class_ranks(block: Block) -> np.ndarray:
        ranks = ranked(ProbaBlock(block.proba[:, :, 1:], block.mask), quantiles).proba[:, :, 0]
        return np.where(block.present, ranks, 0.5)

    ranks = data.profile.blocks.stack(second_class_ranks, axis=1)
    members, weights = _least_squares(ranks, data.y, data.weights, size)
    return replace(fitted(f"rank average of up to {size}", members, RankAverage(weights), data), size=size)


def _for_grades(data: Labelled, grades: np.ndarray, max_members: int) -> Iterator[Recipe]:
    def expected(block: Block) -> np.ndarray:
        return np.where(block.present, block.proba @ grades, block.mean() @ grades)

    shortlist = np.sort(np.argsort(individual_error.of(data), kind="stable")[:MAX_GRADE_MEMBERS])
    outputs = data.profile.select(shortlist.tolist()).blocks.stack(expected, axis=1)
    for size in sizes_up_to(SIZES[:3], min(max_members, SIZES[3])):
        members, weights = _least_squares(outputs, grades[data.y], data.weights, size)
        yield Recipe(f"mean grade of up to {size}", shortlist[members], Mean(weights), size)


def _least_squares(outputs: np.ndarray, y: np.ndarray, weights: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Ascending members, and weights whose sum correlates best with y. The lightest are dropped, half at a time."""
    covariance = np.cov(outputs, y, aweights=weights, bias=True)
    members = np.arange(len(outputs))
    while True:
        shares = nonnegative_least_squares(covariance[np.ix_(members, members)], covariance[members, -1])
        kept = np.sort(heaviest(shares, max(size, int(np.count_nonzero(shares)) // 2)))
        if len(kept) == len(members):
            return members, shares / shares.sum() if shares.any() else np.ones(1)
        members = members[kept]


def _correlation(predicted: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """Up to a factor that depends on y alone."""
    covariance = np.cov(predicted, y, aweights=weights, bias=True)
    return covariance[0, 1] / np.sqrt(max(covariance[0, 0], 1e-12))


def _for_votes(data: Labelled, max_members: int, n_rows: int) -> Iterator[Recipe]:
    n_members = data.profile.n_members
    sizes = sizes_up_to(VOTER_SIZES, max_members)
    order = _greedy_order(data, "brier", sizes)
    stacked = _stackable(data, max_members, n_rows)
    for size in sizes:
        members = order[:size]
        has_few_classes = size * data.profile.n_classes**2 <= MAX_BAYES_CELLS
        for rule in [Majority(), WeightedMajority(), *([NaiveBayes()] if has_few_classes else [])]:
            if size < n_members or rule.learns:
                yield of_rule(rule, members, data)
        if size in [size for size in sizes if size <= stacked][-2:]:
            for penalty in VOTE_PENALTIES:
                yield of_rule(Stacking(penalty=penalty), members, data, f", penalty {penalty}")


def _stackable(data: Labelled, max_members: int, n_rows: int) -> int:
    n_classes = data.profile.n_classes
    features_per_member = 1 if data.profile.source.hard else n_classes  # that are not zero
    return min(max_members, int(MAX_STACKING_WORK / (n_rows * n_classes * features_per_member)))


def _greedy(data: Labelled, metric: str, size: int) -> tuple[np.ndarray, np.ndarray]:
    return GreedyPruningClassifier(metric=metric).chooser(data, None)(size)


def _greedy_order(data: Labelled, metric: str, sizes: list[int]) -> np.ndarray:
    """All the members, in greedy order as far as a cut at one of the sizes can tell."""
    everyone = np.arange(data.profile.n_members)
    n_ordered = max((size for size in sizes if size < len(everyone)), default=0)
    first = _greedy(data, metric, n_ordered)[0] if n_ordered else everyone[:0]
    return np.r_[first, np.delete(everyone, first)]
