"""The ways to choose members and a rule that `blend` tries. Each sees only the rows that it is given."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fewvote.measures.scoring import Scorer
from fewvote.profile import DecisionProfile, Labelled
from fewvote.pruning.greedy import GreedyPruningClassifier
from fewvote.rules import LogPool, Majority, Mean, NaiveBayes, Rule, Stacking, WeightedMajority

SIZES = (2, 4, 8, 16, 32)
VOTER_SIZES = (3, 7, 15, 31, 63)
GREEDY_STEPS = 25
MAX_STACKING_WORK = 6e6  # multiplications in one pass over the rows; more members than that allows are not stacked
MAX_BAYES_CELLS = 2**22  # in the confusion matrices of one fit
VOTE_PENALTIES = (100, 10, 1)


@dataclass
class Recipe:
    title: str
    members: np.ndarray
    rule: Rule
    size: int  # the most members that it may use, whichever rows it is given

    def predict_proba(self, profile: DecisionProfile) -> np.ndarray:
        return self.rule.predict_proba(profile.select(self.members.tolist()))


def best_member(data: Labelled, scorer: Scorer) -> Recipe:
    def score(i: int) -> float:
        return scorer(Mean().predict_proba(data.profile.select([i])), data.y, data.sample_weight)

    greedy = {"neg_log_loss": "log_loss", "accuracy": "reduced_error"}.get(scorer.name)
    best = _greedy(data, greedy, 1)[0] if greedy else np.array([max(range(data.profile.n_members), key=score)])
    return Recipe("best member", best, Mean(), 1)


def plain(profile: DecisionProfile) -> Recipe:
    rule = Majority() if profile.source.hard else Mean()
    return Recipe(f"{rule.name} of all", np.arange(profile.n_members), rule, profile.n_members)


def recipes(data: Labelled, scorer: Scorer, max_members: int, n_rows: int) -> list[Recipe]:
    """The same titles for any part of the `n_rows` rows, simplest first: by size, then by how much the rule learns."""
    found = [best_member(data, scorer), plain(data.profile)]
    family = _for_votes if data.profile.source.hard else _for_probabilities
    found += family(data, max_members, n_rows)
    if scorer.name.startswith(("balanced", "f1", "recall")):
        # These scores care about rare classes as much as common ones.
        weights = data.weights / data.class_weights()[data.y]
        balanced = Labelled(data.profile, data.y, weights * data.total_weight / weights.sum())
        found += [
            replace(recipe, title=f"balanced {recipe.title}")
            for recipe in family(balanced, max_members, n_rows)
            if recipe.rule.learns
        ]
    return sorted(found, key=lambda recipe: recipe.size)


def _for_probabilities(data: Labelled, max_members: int, n_rows: int) -> Iterator[Recipe]:
    sizes = _sizes(SIZES, min(max_members, SIZES[-1]))
    choose = GreedyPruningClassifier(metric="log_loss", replace=True, best_step=True).chooser(data, None)
    steps = [choose(step) for step in range(1, GREEDY_STEPS + 1)]
    for size in sizes if max_members > 1 else ():
        members, weights = next(step for step in reversed(steps) if len(step[0]) <= size)
        yield Recipe(f"weighted mean of up to {size}", members, Mean(weights), size)
    shortlist = _greedy(data, "log_loss", min(data.profile.n_members, SIZES[-1] if max_members > 8 else 16))[0]
    log_pool = _fitted("", shortlist, LogPool(), data)
    for size in reversed([size for size in sizes if size > 1]):
        # Each size drops the lightest members of the one above.
        weights = log_pool.rule.importances(len(log_pool.members))
        n_kept = np.clip(np.count_nonzero(weights), 1, size)
        heaviest = np.argsort(-weights, kind="stable")[:n_kept]
        if len(heaviest) < len(log_pool.members):
            log_pool = _fitted("", log_pool.members[heaviest], LogPool(), data)
        yield replace(log_pool, title=f"log pool of up to {size}", size=size)
    yield _fitted("log pool of 1", shortlist[:1], LogPool(), data)
    if (size := _stackable(data, min(max_members, 8), n_rows)) > 1:
        yield _fitted(f"stacking of {size}", shortlist[:size], Stacking(penalty=1), data)


def _for_votes(data: Labelled, max_members: int, n_rows: int) -> Iterator[Recipe]:
    n_members = data.profile.n_members
    sizes = _sizes(VOTER_SIZES, max_members)
    ranked = max((size for size in sizes if size < n_members), default=0)
    order = _greedy(data, "brier", ranked)[0] if ranked else np.zeros(0, np.intp)
    stacked = _stackable(data, max_members, n_rows)
    for size in sizes:
        members = order[:size] if size < n_members else np.arange(n_members)
        has_few_classes = size * data.profile.n_classes**2 <= MAX_BAYES_CELLS
        for rule in [Majority(), WeightedMajority(), *([NaiveBayes()] if has_few_classes else [])]:
            if size < n_members or rule.learns:
                yield _fitted(f"{rule.name.replace('_', ' ')} of {size}", members, rule, data)
        if size in [size for size in sizes if size <= stacked][-2:]:
            for penalty in VOTE_PENALTIES:
                yield _fitted(f"stacking of {size}, penalty {penalty}", members, Stacking(penalty=penalty), data)


def _sizes(steps: tuple[int, ...], max_members: int) -> list[int]:
    return [*(size for size in steps if size < 0.8 * max_members), max_members]


def _stackable(data: Labelled, max_members: int, n_rows: int) -> int:
    n_classes = data.profile.n_classes
    features_per_member = 1 if data.profile.source.hard else n_classes  # that are not zero
    return min(max_members, int(MAX_STACKING_WORK / (n_rows * n_classes * features_per_member)))


def _greedy(data: Labelled, metric: str, size: int) -> tuple[np.ndarray, np.ndarray]:
    return GreedyPruningClassifier(metric=metric).chooser(data, None)(size)


def _fitted(title: str, members: np.ndarray, rule: Rule, data: Labelled) -> Recipe:
    rule.fit(data.profile.select(members.tolist()), data.profile.classes[data.y], data.sample_weight)
    return Recipe(title, members, rule, len(members))
