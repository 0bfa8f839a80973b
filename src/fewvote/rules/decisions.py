"""From a rule's probabilities to the answers that a metric rewards, where those are not the likeliest classes."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from fewvote.errors import InputError
from fewvote.measures.scoring import MIN_PROBABILITY
from fewvote.runtime.jit import kernel
from fewvote.text import preview

MAX_LISTED = 12
DECISIONS: dict[str, type["Decision"]] = {}


@dataclass(eq=False)
class Decision:
    """Its fields are arrays of numbers, which model files hold under their names."""

    name: ClassVar[str]

    def __init_subclass__(cls, name: str) -> None:
        cls.name = name
        DECISIONS[name] = cls

    def reported(self, proba: np.ndarray) -> np.ndarray:
        """The probabilities that the user gets."""
        return proba

    def codes(self, proba: np.ndarray) -> np.ndarray:
        """The class of each row, from the reported probabilities."""
        return proba.argmax(axis=1)

    def answers(self, proba: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return classes[self.codes(proba)]

    def scored(self, proba: np.ndarray) -> np.ndarray:
        """What a scorer must see to score this decision, from the rule's probabilities."""
        return self.reported(proba)

    def final_codes(self, proba: np.ndarray) -> np.ndarray:
        """The class of each row, from the rule's probabilities."""
        return self.codes(self.reported(proba))

    def margins(self, proba: np.ndarray) -> np.ndarray:
        """How far the rule's probabilities are from giving another class, between 0 and 1."""
        return _lead(proba)

    def describe(self, classes: np.ndarray) -> str:
        raise NotImplementedError

    def _lengths(self, n_classes: int) -> dict[str, int]:
        raise NotImplementedError


@dataclass(eq=False)
class Offsets(Decision, name="offsets"):
    """The class with the greatest `log(proba) + offsets`. Of two classes, that is a threshold."""

    offsets: np.ndarray

    @property
    def threshold(self) -> float:
        """The second of two classes is predicted where its probability is above this."""
        return float(1 / (1 + np.exp(self.offsets[1] - self.offsets[0])))

    def scaled(self, proba: np.ndarray) -> np.ndarray:
        return np.maximum(proba, MIN_PROBABILITY) * np.exp(self.offsets - self.offsets.max())

    def codes(self, proba: np.ndarray) -> np.ndarray:
        return self.scaled(proba).argmax(axis=1)

    def scored(self, proba: np.ndarray) -> np.ndarray:
        return np.eye(proba.shape[1]).take(self.codes(proba), axis=0)

    def margins(self, proba: np.ndarray) -> np.ndarray:
        scaled = self.scaled(proba)
        return _lead(scaled) / scaled.sum(axis=1)

    def describe(self, classes: np.ndarray) -> str:
        if len(classes) == 2:
            return f"Predict {classes.tolist()[1]!r} where its probability is above {self.threshold:.4g}."
        return f"Predict the likeliest class after multiplying the probabilities by {self._factors(classes)}."

    def _factors(self, classes: np.ndarray) -> str:
        factors = np.exp(self.offsets - self.offsets.min())
        return preview([f"{label}: {factor:.3g}" for label, factor in zip(classes.tolist(), factors, strict=True)])

    def _lengths(self, n_classes: int) -> dict[str, int]:
        return {"offsets": n_classes}


@dataclass(eq=False)
class Shift(Offsets, name="shift"):
    """Offsets that move the probabilities themselves, for a scoring function that applies its own threshold to them."""

    def reported(self, proba: np.ndarray) -> np.ndarray:
        scaled = self.scaled(proba)
        return scaled / scaled.sum(axis=1, keepdims=True)

    def codes(self, proba: np.ndarray) -> np.ndarray:
        return proba.argmax(axis=1)

    def scored(self, proba: np.ndarray) -> np.ndarray:
        return self.reported(proba)

    def describe(self, classes: np.ndarray) -> str:
        return f"To suit the score's own threshold, the classes' odds are multiplied by {self._factors(classes)}."


@dataclass(eq=False)
class ExpectedGrade(Decision, name="expected_grade"):
    """The mean of the classes' `grades`, weighted by their probabilities. It may lie between two of them."""

    grades: np.ndarray

    def answers(self, proba: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return proba @ self.grades

    def describe(self, classes: np.ndarray) -> str:
        return "Predict the expected grade, which may lie between two grades."

    def _lengths(self, n_classes: int) -> dict[str, int]:
        return {"grades": n_classes}


@dataclass(eq=False)
class CutPoints(Decision, name="cut_points"):
    """The grade between the two ascending `cuts` that enclose the expected grade."""

    grades: np.ndarray
    cuts: np.ndarray

    def codes(self, proba: np.ndarray) -> np.ndarray:
        return np.argsort(self.grades)[np.searchsorted(self.cuts, proba @ self.grades)]

    def scored(self, proba: np.ndarray) -> np.ndarray:
        return np.eye(proba.shape[1]).take(self.codes(proba), axis=0)

    def margins(self, proba: np.ndarray) -> np.ndarray:
        distances = np.abs(proba @ self.grades - self.cuts[:, None]).min(axis=0)
        return np.tanh(distances * len(self.cuts) / np.ptp(self.grades))

    def describe(self, classes: np.ndarray) -> str:
        return f"Predict the expected grade, cut into grades at {_listed(self.cuts)}."

    def _lengths(self, n_classes: int) -> dict[str, int]:
        return {"grades": n_classes, "cuts": n_classes - 1}


@dataclass(eq=False)
class Numbers(Decision, name="numbers"):
    """`limits` holds the guess for a row with no member, and then 1 if no number may be negative, or else 0."""

    limits: np.ndarray

    def reported(self, proba: np.ndarray) -> np.ndarray:
        guess, is_never_negative = self.limits
        return np.where(np.isnan(proba), guess, proba.clip(min=0) if is_never_negative else proba)

    def answers(self, proba: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return proba[:, 0]

    def describe(self, classes: np.ndarray) -> str:
        return ""

    def _lengths(self, n_classes: int) -> dict[str, int]:
        return {"limits": 2}


@dataclass(eq=False)
class NumberCuts(Numbers, name="number_cuts"):
    """The one of the ascending `grades` between the two `cuts` that enclose the number."""

    grades: np.ndarray
    cuts: np.ndarray

    def answers(self, proba: np.ndarray, classes: np.ndarray) -> np.ndarray:
        grades = self.grades.astype(np.int64) if (self.grades % 1 == 0).all() else self.grades
        return grades[np.searchsorted(self.cuts, proba[:, 0])]

    def scored(self, proba: np.ndarray) -> np.ndarray:
        return self.answers(self.reported(proba), self.grades)[:, None]

    def describe(self, classes: np.ndarray) -> str:
        return f"Cut the numbers into grades at {_listed(self.cuts)}."

    def _lengths(self, n_classes: int) -> dict[str, int]:
        return {"limits": 2, "grades": self.cuts.size + 1, "cuts": self.cuts.size}


def _listed(cuts: np.ndarray) -> str:
    return ", ".join(f"{cut:.3g}" for cut in cuts[:MAX_LISTED]) + (", ..." if len(cuts) > MAX_LISTED else "")


LIKELIEST = Decision()


@kernel
def _lead(proba: np.ndarray) -> np.ndarray:
    """Of each row's greatest number over its second."""
    leads = np.empty(len(proba))
    for row in range(len(proba)):
        top = second = 0.0
        for value in proba[row]:
            second = max(second, min(top, value))
            top = max(top, value)
        leads[row] = top - second
    return leads


def decision_from(name: str | None, arrays: Mapping[str, Any], n_classes: int) -> Decision | None:
    """From numbers that may be damaged."""
    if name is None:
        return None
    kind = DECISIONS[name]
    decision = kind(**{field.name: np.asarray(arrays[field.name], np.float64) for field in fields(kind)})
    for field, length in decision._lengths(n_classes).items():
        values = getattr(decision, field)
        if values.shape != (length,) or not np.isfinite(values).all():
            raise InputError(f"the decision's {field} are impossible")
    return decision
