"""A recipe is a way to choose members and a rule, which `blend` follows again in every fold."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from fewvote.profile import DecisionProfile, Labelled
from fewvote.rules import Majority, Mean, Rule

SIZES = (2, 4, 8, 16, 32)
FIXED_RULE_SIZES = (1, 2, 3, 5, 7, 11, 15, 31, 63)
GREEDY_STEPS = 25


@dataclass
class Recipe:
    title: str
    members: np.ndarray  # ascending, so that an array of just those is unambiguous
    rule: Rule
    size: int  # the most members that it may use, whichever rows it is given
    is_eligible: bool = True  # or else it is only there to compare with
    is_plain: bool = False  # it combines all the members and learns nothing
    is_favourite: bool = False  # it is seldom far from the best, so others must show that they are as good

    def predict_proba(self, profile: DecisionProfile) -> np.ndarray:
        """For numbers, one column of them."""
        return self.rule.combine(profile.select(self.members.tolist()))


def plain(profile: DecisionProfile) -> Recipe:
    rule = Majority() if profile.source.hard else Mean()
    return Recipe(f"{rule.name} of all", np.arange(profile.n_members), rule, profile.n_members, is_plain=True)


def fitted(title: str, members: np.ndarray, rule: Rule, data: Labelled) -> Recipe:
    members = np.sort(members)
    rule.fit(data.profile.select(members.tolist()), data.truth, data.sample_weight)
    return Recipe(title, members, rule, len(members))


def of_rule(rule: Rule, members: np.ndarray, data: Labelled, remark: str = "") -> Recipe:
    """It fits a copy of the rule, and takes its title from it."""
    return fitted(f"{rule.name.replace('_', ' ')} of {len(members)}{remark}", members, deepcopy(rule), data)


def thinned(
    fit: Recipe, rule: Rule, sizes: list[int], title: str, data: Labelled, spreads: np.ndarray
) -> Iterator[Recipe]:
    """Each size drops the lightest members of the one above. A member weighs its importance times its spread."""
    for size in reversed(sizes):
        kept = heaviest(fit.rule.importances(len(fit.members)) * spreads[fit.members], size)
        if len(kept) < len(fit.members):
            fit = fitted("", fit.members[kept], deepcopy(rule), data)
        yield replace(fit, title=title.format(size), size=size)


def heaviest(weights: np.ndarray, size: int) -> np.ndarray:
    return np.argsort(-weights, kind="stable")[: np.clip(np.count_nonzero(weights), 1, size)]


def sizes_up_to(steps: tuple[int, ...], max_members: int) -> list[int]:
    return [*(size for size in steps if size < 0.8 * max_members), max_members]


def simplest_first(recipes: list[Recipe], max_members: int) -> list[Recipe]:
    recipes = [recipe if recipe.size <= max_members else replace(recipe, is_eligible=False) for recipe in recipes]
    return sorted(recipes, key=lambda recipe: recipe.size)
