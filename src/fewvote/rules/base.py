"""What all rules share: from a block's supports to probabilities and labels."""

import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, fields
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np

from fewvote.errors import InputError
from fewvote.profile import Block, DecisionProfile, Labelled, as_profile
from fewvote.profile.block import ProbaBlock
from fewvote.rules.array_spec import MEMBER_WEIGHTS, ArraySpec
from fewvote.rules.decide import decide
from fewvote.runtime.checks import check_weights, look_up
from fewvote.text import preview

RULES: dict[str, type["Rule"]] = {}
NUMBER_RULES: dict[str, type["Rule"]] = {}  # those that take nothing else
RULE_ALIASES = {"sum": "mean", "min": "minimum", "max": "maximum", "vote": "majority"}
NUMBER_ALIASES = {"nnls": "non_negative_least_squares", "ridge": "ridge_stacking"}


@dataclass(eq=False)
class Rule:
    """A new rule is a dataclass of its options with a `_support` method; its snake_case name then works."""

    name: ClassVar[str]
    logarithmic: ClassVar[bool] = False  # `_support` returns logs
    reads_votes: ClassVar[bool] = False  # it looks only at each member's label
    takes_classes: ClassVar[bool] = True
    takes_numbers: ClassVar[bool] = (
        False  # a fixed rule may, if shifting and scaling its inputs does the same to its support
    )
    takes_out_of_bag: ClassVar[bool] = True
    array_specs: ClassVar[Mapping[str, ArraySpec] | None] = None  # if these and its plain options decide it in full

    def __init_subclass__(cls, abstract: bool = False) -> None:
        cls.name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", cls.__name__).lower()
        if not abstract:
            (RULES if cls.takes_classes else NUMBER_RULES).setdefault(cls.name, cls)

    @property
    def learns(self) -> bool:
        return False

    @property
    def needs_fit(self) -> bool:
        return self.learns and not hasattr(self, "classes_")

    def fit(self, profile: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from outputs on rows that the members have not seen. A fixed rule learns nothing."""
        return self

    def support(self, profile: Any) -> np.ndarray:
        """The rule's raw value for each row and class."""
        support = self._supports(profile)
        return np.exp(support) if self.logarithmic else support

    def log_support(self, profile: Any) -> np.ndarray:
        """The log of `support`, which does not underflow where that does."""
        support = self._supports(profile)
        with np.errstate(divide="ignore"):
            return support if self.logarithmic else np.log(support)

    def predict_proba(self, profile: Any) -> np.ndarray:
        """Supports scaled to sum to 1. The winner of a tie is ahead by a rounding error."""
        return self._with_classes(profile).blocks.rows(self._proba)

    def combine(self, profile: DecisionProfile) -> np.ndarray:
        """`predict_proba`, or for numbers `predict` as one column."""
        return self.predict(profile)[:, None] if profile.holds_numbers else self.predict_proba(profile)

    def predict(self, profile: Any) -> np.ndarray:
        """Labels, or numbers if the profile holds those. A row of numbers with no member present gets NaN."""
        profile = self._checked(self.check_takes(profile))
        if profile.holds_numbers:
            return profile.blocks.rows(self._numbers)
        classes = profile.classes
        return profile.blocks.rows(lambda block: classes[self._proba(block).argmax(axis=1)])

    def check_takes(self, given: Any) -> Any:
        holds_numbers = getattr(given, "holds_numbers", False)
        if holds_numbers and not self.takes_numbers:
            suited = [name for name, rule in all_rules().items() if rule.takes_numbers]
            raise InputError(f"The {self.name} rule is for classes. For numbers, choose from {', '.join(suited)}.")
        if not (holds_numbers or self.takes_classes):
            raise InputError(f"The {self.name} rule is for numbers, as from DecisionProfile.from_numbers, not classes.")
        return given

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            look_up(name, self.get_params(), f"option of {type(self).__name__}")
            setattr(self, name, value)
        return self

    def get_state(self) -> dict[str, Any]:
        """Its options and all that it has learned, by name."""
        return dict(vars(self))

    def get_options(self) -> dict[str, Any]:
        """Those that are single numbers or words."""
        options = {
            name: value.item() if isinstance(value, np.generic) else value for name, value in self.get_params().items()
        }
        return {name: value for name, value in options.items() if isinstance(value, int | float | str)}

    def get_arrays(self, n_members: int) -> dict[str, np.ndarray]:
        """The arrays that decide its predictions, by name. Weights that were left out are ones."""
        arrays = {name: getattr(self, name) for name in self._required_specs()}
        return {name: np.ones(n_members) if values is None else np.asarray(values) for name, values in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], n_members: int, classes: np.ndarray, **options: Any) -> Self:
        """The reverse of `get_arrays` and `get_options`, for numbers that may be damaged."""
        rule = cls(**options)
        lengths = {"members": n_members, "classes": len(classes), "members by classes": n_members * len(classes)}
        for name, spec in rule._required_specs().items():
            values = arrays[name].astype(np.float64)
            if not spec.allows(values, lengths):
                raise InputError(f"the rule's {name} is impossible")
            setattr(rule, name, values)
        return rule.by_position(classes, n_members)

    def by_position(self, classes: np.ndarray, n_members: int) -> Self:
        """From now on it takes its members in the order in which it learned them, whatever their names."""
        return self._fitted_to(classes, n_members, names=None)

    def importances(self, n_members: int) -> np.ndarray:
        """How much say each member has, on a scale of the rule's own."""
        return np.ones(n_members)

    def _required_specs(self) -> Mapping[str, ArraySpec]:
        if self.array_specs is None or all_rules().get(self.name) is not type(self):
            raise InputError(f"A model file cannot hold this {self.name} rule. Pickle the blend instead.")
        return self.array_specs

    def _fitted_to(self, classes: np.ndarray, n_members: int, names: list[str] | None) -> Self:
        self.classes_ = classes
        self.n_members_ = n_members
        self.names_ = names
        return self

    def _support(self, block: Block) -> np.ndarray:
        raise NotImplementedError

    def _checked(self, profile: Any) -> DecisionProfile:
        return as_profile(profile)

    def _with_classes(self, profile: Any) -> DecisionProfile:
        if getattr(profile, "holds_numbers", False):
            raise InputError("Numbers have no classes, and so no probabilities or supports. Call predict.")
        return self._checked(self.check_takes(profile))

    def _numbers(self, block: Block) -> np.ndarray:
        """The kernels expect numbers from 0 to 1, so each row is brought to that range and back."""
        numbers = block.proba
        present = block.present[:, :, None]
        least = numbers.min(axis=0, where=present, initial=np.inf)
        span = numbers.max(axis=0, where=present, initial=-np.inf) - least
        least[span < 0] = np.nan
        scaled = ProbaBlock((numbers - least) / np.where(span > 0, span, 1), block.mask)
        return (least + self._support(scaled) * span.clip(min=0))[:, 0]

    def _supports(self, profile: Any) -> np.ndarray:
        return self._with_classes(profile).blocks.rows(
            lambda block: self._support(block).astype(np.float64, copy=False)
        )

    def _proba(self, block: Block) -> np.ndarray:
        return decide(self._support(block), block, self.logarithmic)


@dataclass(eq=False)
class WeightedRule(Rule, abstract=True):
    """A fixed rule that takes a weight for each member."""

    weights: Any = None
    array_specs = MappingProxyType({"weights": MEMBER_WEIGHTS})

    def importances(self, n_members: int) -> np.ndarray:
        return np.ones(n_members) if self.weights is None else np.asarray(self.weights)

    def _weights(self, block: Block) -> np.ndarray | None:
        return None if self.weights is None else check_weights(self.weights, block.n_members, "weights", "members")


@dataclass(eq=False)
class TrainedRule(Rule, abstract=True):
    """A rule that also has a `_learn` method, which stores arrays in attributes that end in `_`."""

    @property
    def learns(self) -> bool:
        return True

    def fit(self, profile: Any, y: Any = None, sample_weight: Any = None) -> Self:
        if not self.learns:
            return self
        profile = as_profile(self.check_takes(profile))
        data = Labelled.of_any_task(profile, y, sample_weight)
        if data.profile.out_of_bag and not self.takes_out_of_bag:
            raise InputError(
                f"The {self.name} rule cannot learn from out-of-bag outputs, since at prediction every member "
                "votes. Give it held-out rows."
            )
        self._learn(data)
        return self._remember(data.profile)

    def _learn(self, data: Labelled) -> None:
        raise NotImplementedError

    def _remember(self, profile: DecisionProfile) -> Self:
        return self._fitted_to(profile.classes, profile.n_members, profile.names if profile.named else None)

    def _checked(self, profile: Any) -> DecisionProfile:
        title = type(self).__name__
        if not self.learns:
            return as_profile(profile)
        if self.needs_fit:
            raise InputError(f"{title} is not fitted: call fit(profile, y) first.")
        given = as_profile(profile)
        if (given.n_members, given.n_classes) != (self.n_members_, len(self.classes_)):
            raise InputError(
                f"{title} learned {self.n_members_} members and {len(self.classes_)} classes, "
                f"but was given {given.n_members} members and {given.n_classes} classes."
            )
        if given is not profile:
            given.classes = self.classes_
        if given.classes.tolist() != self.classes_.tolist():
            raise InputError(f"{title} learned the classes {preview(self.classes_)}, not {preview(given.classes)}.")
        return given if self.names_ is None else given.with_members(self.names_)


def all_rules() -> dict[str, type[Rule]]:
    return RULES | NUMBER_RULES


def as_rule(rule: Any) -> Rule:
    """A rule of our own to fit and keep, from a name or from the user's object."""
    if isinstance(rule, Rule):
        return deepcopy(rule)
    rules = all_rules()
    aliases = {alias: rules[name] for alias, name in (RULE_ALIASES | NUMBER_ALIASES).items()}
    return look_up(rule, aliases | rules, "rule")()


def rule_state(rule: Rule) -> dict[str, Any]:
    """A built-in rule as plain named data. A user's own stays an object, since its name may not find it again."""
    if type(rule).__module__.startswith("fewvote."):
        return {"name": rule.name, "attributes": rule.get_state()}
    return {"object": rule}


def rule_from_state(state: dict[str, Any]) -> Rule:
    if "object" in state:
        return state["object"]
    rule = all_rules()[state["name"]]()
    vars(rule).update(state["attributes"])
    return rule
