"""What `blend` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.io.suffixes import check_model_name
from fewvote.model.archive import Arrays, pack
from fewvote.model.classes import check_classes, classes_from_json, classes_to_json
from fewvote.profile import DecisionProfile, as_profile
from fewvote.rules.base import RULES, Rule
from fewvote.runtime.atomic import write_bytes
from fewvote.text import preview

# The arrays of each rule that a file can hold. An axis is m members, c classes, or x for both.
LAYOUTS = {
    "mean": {"weights": "m"},
    "majority": {"weights": "m"},
    "weighted_majority": {"weights_": "m", "log_priors_": "c"},
    "naive_bayes": {"log_chances_": "mcc", "log_priors_": "c"},
    "dawid_skene": {"log_chances_": "mcc", "log_priors_": "c"},
    "log_pool": {"weights_": "m", "intercepts_": "c"},
    "stacking": {"coefficients_": "xc", "intercepts_": "c"},
}


@dataclass(eq=False, repr=False)
class Blend:
    """A few members and their rule. `report_` says how good it is; model files do not keep it."""

    names_: list[str] | None  # of the kept members, if they had any
    indices_: np.ndarray  # their places among all `n_members_in_`
    n_members_in_: int
    classes_: np.ndarray
    takes_votes: bool
    rule_: Rule
    report_: Any = None

    @classmethod
    def of(cls, profile: DecisionProfile, members: np.ndarray, rule: Rule) -> "Blend":
        """The rule's members are put in the profile's order, so that an array of just those is unambiguous."""
        order = np.argsort(members)
        for name, axes in LAYOUTS[rule.name].items():
            values = np.ones(len(members)) if getattr(rule, name) is None else getattr(rule, name)
            if axes[0] in "mx":
                values = values.reshape(len(members), -1)[order].reshape(values.shape)
            setattr(rule, name, values)
        names = [profile.names[i] for i in members[order]] if profile.named else None
        return cls(names, members[order], profile.n_members, profile.classes, profile.source.hard, rule)

    def __post_init__(self) -> None:
        vars(self.rule_).update(classes_=self.classes_, n_members_=len(self.indices_), names_=None)

    @property
    def members_(self) -> list[Any]:
        """The kept members' names, or their positions if they had none."""
        return self.indices_.tolist() if self.names_ is None else self.names_

    def predict_proba(self, profile: Any) -> np.ndarray:
        """Members and classes are matched by name. With no names, give all the members or just the kept ones."""
        return self.rule_.predict_proba(self._aligned(profile))

    def predict(self, profile: Any) -> np.ndarray:
        return self.rule_.predict(self._aligned(profile))

    def save(self, path: Any) -> None:
        """Write the model file, atomically."""
        check_model_name(path)
        manifest: dict[str, Any] = {"kind": "blend", "rule": self.rule_.name, "classes": classes_to_json(self.classes_)}
        manifest |= {"names": self.names_, "of": self.n_members_in_, "votes": self.takes_votes}
        arrays = {name: getattr(self.rule_, name) for name in LAYOUTS[self.rule_.name]}
        write_bytes(path, pack(manifest, arrays | {"indices": self.indices_}))

    @classmethod
    def from_file(cls, manifest: dict[str, Any], arrays: Arrays) -> "Blend":
        layout, indices, names = LAYOUTS[manifest["rule"]], arrays["indices"].astype(np.intp), manifest["names"]
        rule, classes = RULES[manifest["rule"]](), check_classes(classes_from_json(manifest["classes"]))
        lengths = {"m": len(indices), "c": len(classes), "x": len(indices) * len(classes)}
        for name, axes in layout.items():
            values = arrays[name].astype(np.float64)
            # Logs of chances may be minus infinity, though not all of them.
            is_log = axes[-1] == "c" and axes[0] != "x"
            sound = (values < 1e30) & ((values > -1e30).any() if is_log else values > -1e30)
            if values.shape != tuple(lengths[axis] for axis in axes) or not sound.all():
                raise InputError(f"the rule's {name} is impossible")
            setattr(rule, name, values)
        in_range = indices.ndim == 1 and (np.diff(indices, prepend=-1, append=int(manifest["of"])) > 0).all()
        named = names is None or (
            len(set(names)) == len(names) == len(indices) and all(isinstance(name, str) for name in names)
        )
        if not (len(indices) and in_range and named):
            raise InputError("its list of members is impossible")
        return cls(names, indices, int(manifest["of"]), classes, bool(manifest["votes"]), rule)

    def __repr__(self) -> str:
        return f"Blend({self.rule_.name} of {preview(self.members_)})"

    def _aligned(self, given: Any) -> DecisionProfile:
        profile = as_profile(given)
        if self.names_ is not None and profile.named:
            places = {name: place for place, name in enumerate(profile.names)}
            if missing := [name for name in self.names_ if name not in places]:
                raise InputError(f"The profile lacks members that the blend uses: {preview(missing)}.")
            profile = profile.select([places[name] for name in self.names_])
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
