"""What `blend` returns."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from fewvote.blending import file_format as blend_format
from fewvote.blending.asking import Answers, collect, walk_rows
from fewvote.data.files.suffixes import check_model_name
from fewvote.errors import Argument, InputError
from fewvote.model.arrays import Arrays
from fewvote.profile import Block, DecisionProfile
from fewvote.profile.number_outputs import profile_of_numbers
from fewvote.profile.outputs import names_given, profile_of_outputs
from fewvote.profile.profile import classes_of
from fewvote.rules.base import Rule
from fewvote.rules.cascade import Cascade, Walk
from fewvote.rules.decisions import LIKELIEST, Decision
from fewvote.runtime.atomic import write_bytes
from fewvote.runtime.checks import check_count
from fewvote.text import preview


@dataclass(eq=False, repr=False)
class Blend:
    """A few members and their rule. `report_` says how good it is; model files do not keep it."""

    __module__ = "fewvote"  # pickles name this class, and its public name is the one that stays

    names_: list[str] | None  # of the kept members, if they had any
    indices_: np.ndarray  # their places among all `n_members_in_`
    n_members_in_: int
    classes_: Any  # an array, or None for numbers
    takes_votes: bool
    rule_: Rule
    report_: Any = None
    decision_: Decision | None = None  # None means the likeliest class
    scoring_: str | None = None  # the name of the score that it was chosen for
    wants_labels: bool | None = None  # whether that scores `predict`, and not `predict_proba`
    left_out_: tuple[str, ...] = ()  # the other members' names, whose files must not be taken for the kept ones'
    cascade_: Cascade | None = None  # None, unless it stops early
    members_axis: int = 0  # of the array of numbers that it was fitted on
    file_columns: dict[str, Any] = field(default_factory=dict)  # the `vote` and `voter` of the files it was fitted on
    min_confidence_: float | None = None  # in its answer, below which a row is deferred; None, unless it defers

    @classmethod
    def of(cls, profile: DecisionProfile, members: np.ndarray, rule: Rule, **others: Any) -> "Blend":
        """`members` ascend, so that an array of just those is unambiguous."""
        cascade = others.get("cascade_")
        return cls(
            names_=[profile.names[i] for i in members] if profile.named else None,
            left_out_=tuple(np.delete(np.array(profile.names, object), members)) if profile.named else (),
            indices_=members,
            n_members_in_=profile.n_members,
            classes_=classes_of(profile),
            takes_votes=profile.source.hard,
            rule_=rule.by_position(profile.classes, len(cascade.whole_members if cascade else members)),
            **others,
        )

    @property
    def members_(self) -> list[Any]:
        """The kept members' names, or their positions if they had none."""
        return self.indices_.tolist() if self.names_ is None else self.names_

    @property
    def takes_numbers(self) -> bool:
        return self.classes_ is None

    @property
    def task(self) -> str:
        return "regression" if self.takes_numbers else "classification"

    @property
    def cascade(self) -> Cascade:
        return self.cascade_ or Cascade.without_stops(
            len(self.indices_), 1 if self.takes_numbers else len(self.classes_)
        )

    @property
    def order_(self) -> list[Any]:
        """The members in the order of asking."""
        members = self.members_
        return [members[place] for place in self.cascade.order]

    def predict_proba(self, profile: Any) -> np.ndarray:
        """Members and classes are matched by name. With no names, give all the members or just the kept ones."""
        self._check_has_classes("predict_proba")
        return self._reported(profile)

    def predict(self, profile: Any) -> np.ndarray:
        if self.decision_ is None and self.cascade_ is None:
            return self.rule_.predict(self._aligned(profile)[0])
        return self.decide(np.asarray(self._reported(profile)))

    def defers(self, profile: Any) -> np.ndarray:
        """For each row, whether a person should decide it, so that the other rows keep `max_error`."""
        if self.min_confidence_ is None:
            raise InputError("This blend answers every row. To defer some, make it with ", Argument("max_error"), ".")
        proba = np.asarray(self._reported(profile))
        is_unsure = proba[np.arange(len(proba)), self._decision.codes(proba)] < self.min_confidence_
        mask = self._aligned(profile)[0].mask
        return is_unsure if mask is None else is_unsure | ~np.asarray(mask).any(axis=0)

    def combine(self, profile: Any) -> np.ndarray:
        """The rule's probabilities, before any decision; on a row that stops early, their estimate at that point."""
        aligned, lacking = self._aligned(profile)
        if self.cascade_ is None:
            return self.rule_.combine(aligned)
        early, needed = self._walk(aligned, asked=set(self.members_) - set(lacking))
        if len(needed := needed[needed >= 0]):
            raise InputError(
                f"{len(needed):,} rows still need members that the profile lacks, "
                f"such as {self.members_[needed[0]]!r}. `needs` says which for each row."
            )
        still_open = np.flatnonzero(np.isnan(early[:, 0]))
        whole = aligned.select(self.cascade_.whole_members.tolist())
        early[still_open] = self.rule_.predict_proba(whole.take(still_open))
        return early

    def ask(self, get: Callable[[Any, np.ndarray], Any], n_rows: int, answers: Answers | None = None) -> np.ndarray:
        """Predict `n_rows` rows by calling `get(member, rows)`, at most once for each member, on the rows still open.

        If anything is raised, its `answers` attribute holds those so far. Pass them back to go on from there.
        """
        self._check_has_classes("ask")
        answers = {} if answers is None else answers
        if check_count(n_rows, "n_rows", minimum=0) == 0:
            return self.decide(np.zeros((0, len(self.classes_))))
        walk = Walk(self.cascade, self._decision, n_rows)
        try:
            heard = collect(get, walk, self.members_, self._read_member, answers)
        except BaseException as error:
            vars(error)["answers"] = answers
            error.add_note("The answers so far are in this error's `answers`. To go on, pass them as ask(answers=...).")
            raise
        heard.classes = self.classes_
        return self.predict(heard)

    def needs(self, profile: Any, asked: Collection[Any] = ()) -> np.ndarray:
        """For each row, the member to ask next, or None. The profile may lack members, or mask them on some rows.

        The members in `asked` have had their turn, so a row that lacks their output passes over them.
        """
        self._check_has_classes("needs")
        members = self.members_
        asked = [asked] if isinstance(asked, str) else list(asked)
        if unknown := [member for member in asked if member not in members]:
            raise InputError(
                Argument("asked"), f" names {preview(unknown)}, but the members are {preview(members, 12)}."
            )
        aligned, _ = self._aligned(profile, is_partial=True)
        _, needed = self._walk(aligned, asked)
        return np.array([*members, None], object)[needed]

    def decide(self, proba: np.ndarray) -> np.ndarray:
        """What `predict` gives for rows with these probabilities."""
        return self._decision.answers(proba, self.classes_)

    def save(self, path: Any) -> None:
        """Write the model file, atomically."""
        check_model_name(path)
        write_bytes(path, blend_format.to_bytes(self._fields()))

    @classmethod
    def from_file(cls, manifest: dict[str, Any], arrays: Arrays) -> "Blend":
        return cls(**blend_format.from_file(manifest, arrays))

    def __reduce__(self) -> tuple[Any, ...]:
        """Only named fields are pickled, so moving our code cannot break a pickle."""
        return Blend._from_state, (blend_format.to_state(self._fields()),)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "Blend":
        """Every pickle calls this by name."""
        return cls(**blend_format.from_state(state))

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        return f"Blend({self.rule_.name} of {preview(self.members_)})"

    @property
    def _decision(self) -> Decision:
        return self.decision_ or LIKELIEST

    def _check_has_classes(self, method: str) -> None:
        if self.takes_numbers:
            raise InputError(f"{method} is for classes, but this blend predicts numbers. Call predict.")

    def _reported(self, profile: Any) -> np.ndarray:
        return self._decision.reported(self.combine(profile))

    def _walk(self, aligned: DecisionProfile, asked: Collection[Any]) -> tuple[np.ndarray, np.ndarray]:
        places = {place for place, member in enumerate(self.members_) if member in asked}
        return walk_rows(self.cascade, self._decision, aligned, places)

    def _profile_of(self, given: Any, members: list[str] | None) -> DecisionProfile:
        if not self.takes_numbers:
            if getattr(given, "holds_numbers", False):
                raise InputError("The blend was chosen for classes, but was given numbers.")
            return profile_of_outputs(given, classes=self.classes_, takes_votes=self.takes_votes, members=members)
        return profile_of_numbers(given, axis=self.members_axis, members=members or [])

    def _read_member(self, member: Any, outputs: Any) -> Block:
        profile = profile_of_outputs({member: outputs}, classes=self.classes_, takes_votes=self.takes_votes)
        return self._as_fitted(profile).as_block()

    def _aligned(self, given: Any, is_partial: bool = False) -> tuple[DecisionProfile, list[str]]:
        """The kept members' outputs as the rule takes them, and the names of those that were not given."""
        lacking = []
        may_lack = is_partial or self.cascade_ is not None
        wanted = names_given(given, self.names_) if may_lack else self.names_
        profile = self._profile_of(given, wanted)
        if self.names_ is not None and profile.named:
            lacking = [name for name in self.names_ if name not in profile.names] if may_lack else []
            profile = profile.with_absent(lacking).select_named(self.names_, needed_by="the blend")
        elif profile.n_members == self.n_members_in_:
            profile = profile.select(self.indices_.tolist())
        elif profile.n_members != len(self.indices_):
            raise InputError(
                f"The profile has {profile.n_members} members, but the blend takes all {self.n_members_in_} "
                f"or the {len(self.indices_)} that it kept."
            )
        return profile if self.takes_numbers else self._as_fitted(profile), lacking

    def _as_fitted(self, profile: DecisionProfile) -> DecisionProfile:
        if profile.source.hard and not self.takes_votes:
            raise InputError("The blend was chosen for probabilities, but was given labels.")
        profile = profile.with_classes(self.classes_)
        return profile.as_votes() if self.takes_votes and not profile.source.hard else profile
