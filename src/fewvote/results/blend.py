"""What `blend` returns."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.io.suffixes import check_model_name
from fewvote.model.arrays import Arrays
from fewvote.model.classes import check_classes, classes_from_json, classes_to_json
from fewvote.model.zipped import pack
from fewvote.profile import DecisionProfile
from fewvote.profile.outputs import profile_of_outputs
from fewvote.report.blend import BlendReport
from fewvote.rules.base import RULES, Rule, rule_from_state, rule_state
from fewvote.rules.decisions import Decision, decision_from
from fewvote.runtime.atomic import write_bytes
from fewvote.text import preview

STATE_VERSION = 1


@dataclass(eq=False, repr=False)
class Blend:
    """A few members and their rule. `report_` says how good it is; model files do not keep it."""

    __module__ = "fewvote"  # pickles name this class, and its public name is the one that stays

    names_: list[str] | None  # of the kept members, if they had any
    indices_: np.ndarray  # their places among all `n_members_in_`
    n_members_in_: int
    classes_: np.ndarray
    takes_votes: bool
    rule_: Rule
    report_: Any = None
    decision_: Decision | None = None  # None means the likeliest class
    scoring_: str | None = None  # the name of the score that it was chosen for
    wants_labels: bool | None = None  # whether that scores `predict`, and not `predict_proba`
    left_out_: tuple[str, ...] = ()  # the other members' names, whose files must not be taken for the kept ones'

    @classmethod
    def of(cls, profile: DecisionProfile, members: np.ndarray, rule: Rule, **fields: Any) -> "Blend":
        """`members` ascend, so that an array of just those is unambiguous."""
        return cls(
            names_=[profile.names[i] for i in members] if profile.named else None,
            left_out_=tuple(np.delete(np.array(profile.names, object), members)) if profile.named else (),
            indices_=members,
            n_members_in_=profile.n_members,
            classes_=profile.classes,
            takes_votes=profile.source.hard,
            rule_=rule.by_position(profile.classes, len(members)),
            **fields,
        )

    @property
    def members_(self) -> list[Any]:
        """The kept members' names, or their positions if they had none."""
        return self.indices_.tolist() if self.names_ is None else self.names_

    def predict_proba(self, profile: Any) -> np.ndarray:
        """Members and classes are matched by name. With no names, give all the members or just the kept ones."""
        proba = self.rule_.predict_proba(self._aligned(profile))
        return proba if self.decision_ is None else self.decision_.reported(proba)

    def predict(self, profile: Any) -> np.ndarray:
        if self.decision_ is None:
            return self.rule_.predict(self._aligned(profile))
        return self.decide(np.asarray(self.predict_proba(profile)))

    def decide(self, proba: np.ndarray) -> np.ndarray:
        """What `predict` gives for rows with these probabilities."""
        if self.decision_ is None:
            return self.classes_[proba.argmax(axis=1)]
        return self.decision_.answers(proba, self.classes_)

    def save(self, path: Any) -> None:
        """Write the model file, atomically."""
        check_model_name(path)
        manifest = {
            "kind": "blend",
            "rule": self.rule_.name,
            "classes": classes_to_json(self.classes_),
            "names": self.names_,
            "left_out": list(self.left_out_),
            "of": self.n_members_in_,
            "votes": self.takes_votes,
            "options": self.rule_.get_options(),
            "decision": self.decision_ and self.decision_.name,
            "scoring": self.scoring_,
            "wants_labels": self.wants_labels,
        }
        arrays = self.rule_.get_arrays(len(self.indices_)) | {"indices": self.indices_}
        arrays |= asdict(self.decision_) if self.decision_ else {}
        write_bytes(path, pack(manifest, arrays))

    @classmethod
    def from_file(cls, manifest: dict[str, Any], arrays: Arrays) -> "Blend":
        indices = arrays["indices"].astype(np.intp)
        n_members_in = int(manifest["of"])
        classes = check_classes(classes_from_json(manifest["classes"]))
        rule = RULES[manifest["rule"]].from_arrays(arrays, len(indices), classes, **manifest.get("options", {}))
        if not (_are_ascending_positions(indices, n_members_in) and _are_names(manifest["names"], len(indices))):
            raise InputError("its list of members is impossible")
        return cls(
            names_=manifest["names"],
            indices_=indices,
            n_members_in_=n_members_in,
            classes_=classes,
            takes_votes=bool(manifest["votes"]),
            rule_=rule,
            decision_=decision_from(manifest.get("decision"), arrays, len(classes)),
            scoring_=manifest.get("scoring"),
            wants_labels=manifest.get("wants_labels"),
            left_out_=tuple(map(str, manifest.get("left_out", ()))),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Only named fields are pickled, so moving our code cannot break a pickle."""
        state = {
            "version": STATE_VERSION,
            "names": self.names_,
            "left_out": self.left_out_,
            "indices": self.indices_,
            "n_members_in": self.n_members_in_,
            "classes": self.classes_,
            "takes_votes": self.takes_votes,
            "rule": rule_state(self.rule_),
            "report": None if self.report_ is None else asdict(self.report_),
            "decision": self.decision_ and self.decision_.name,
            "decision_arrays": asdict(self.decision_) if self.decision_ else {},
            "scoring": self.scoring_,
            "wants_labels": self.wants_labels,
        }
        return Blend._from_state, (state,)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "Blend":
        """Every pickle calls this by name."""
        if state["version"] > STATE_VERSION:
            raise InputError(f"This blend was pickled in version {state['version']}, by a newer fewvote.")
        return cls(
            names_=state["names"],
            indices_=state["indices"],
            n_members_in_=state["n_members_in"],
            classes_=state["classes"],
            takes_votes=state["takes_votes"],
            rule_=rule_from_state(state["rule"]),
            report_=state["report"] and BlendReport.from_fields(state["report"]),
            decision_=decision_from(state["decision"], state["decision_arrays"], len(state["classes"])),
            scoring_=state["scoring"],
            wants_labels=state["wants_labels"],
            left_out_=state.get("left_out", ()),
        )

    def __repr__(self) -> str:
        return f"Blend({self.rule_.name} of {preview(self.members_)})"

    def _aligned(self, given: Any) -> DecisionProfile:
        profile = profile_of_outputs(given, classes=self.classes_, takes_votes=self.takes_votes, members=self.names_)
        if self.names_ is not None and profile.named:
            profile = profile.select_named(self.names_, needed_by="the blend")
        elif profile.n_members == self.n_members_in_:
            profile = profile.select(self.indices_.tolist())
        elif profile.n_members != len(self.indices_):
            raise InputError(
                f"The profile has {profile.n_members} members, but the blend takes all {self.n_members_in_} "
                f"or the {len(self.indices_)} that it kept."
            )
        if profile.source.hard and not self.takes_votes:
            raise InputError("The blend was chosen for probabilities, but was given labels.")
        profile = profile.with_classes(self.classes_)
        return profile.as_votes() if self.takes_votes else profile


def _are_ascending_positions(indices: np.ndarray, n_members: int) -> bool:
    if indices.ndim != 1 or len(indices) == 0:
        return False
    return bool((np.diff(indices, prepend=-1, append=n_members) > 0).all())


def _are_names(names: Any, n_members: int) -> bool:
    if names is None:
        return True
    return len(set(names)) == len(names) == n_members and all(isinstance(name, str) for name in names)
