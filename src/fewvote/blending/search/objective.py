"""The metric that a blend is chosen for, and the kind of decision that suits it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fewvote.blending.search.tuning import Tuner
from fewvote.data.labels import find_codes
from fewvote.errors import InputError
from fewvote.measures.auc import mean_auc
from fewvote.measures.forms import right_and_wrong
from fewvote.measures.grades import numbers_of, places_of
from fewvote.measures.label_scores import GRADE_SCORES
from fewvote.measures.numbers import SQUARED_ERROR_SCORES
from fewvote.measures.scoring import BRIER, Scorer, full_name
from fewvote.profile import Labelled
from fewvote.rules.decisions import Decision, ExpectedGrade

RANK_SCORES = ("roc_auc", "average_precision")
# The likeliest class is the best answer for accuracy. Precision is best at a useless extreme.
UNTUNED_SCORES = ("accuracy", "precision")
TRIAL_ROWS = 2000
MAX_PROOF = 2.5  # standard errors by which a recipe must lead the favourite, on very few rows
MIN_PROOF = -1.0  # and on very many
PROOF_ROWS = 400  # at which it is halfway between

# What the score depends on. "steps" is a function that applies its own threshold to probabilities.
Reads = Literal["labels", "steps", "expected grade", "ranks", "probabilities", "numbers"]
SmoothScore = Callable[[np.ndarray, np.ndarray, np.ndarray | None], float]


@dataclass
class Objective:
    scorer: Scorer
    reads: Reads
    grades: np.ndarray | None = None  # each class's number, if the score may care how far off an answer is

    @classmethod
    def of(cls, scoring: Any, data: Labelled, order: list[Any] | None = None) -> "Objective":
        """`order` lists the classes from the lowest grade up, if the user has said."""
        classes = data.profile.classes
        scoring = scoring or ("accuracy" if data.profile.source.hard else "neg_log_loss")
        name = full_name(scoring)
        if name in GRADE_SCORES and order is not None and numbers_of(classes) is None:
            classes = find_codes(classes, np.array(order, object))
        numbers = numbers_of(classes)
        if name in SQUARED_ERROR_SCORES and numbers is not None:
            return cls(_expected_grade_scorer(name, numbers), "expected grade", numbers)
        scorer = Scorer.of(scoring, classes)
        if name in GRADE_SCORES and len(classes) > 2:
            return cls(scorer, "labels", places_of(classes, name) if numbers is None else numbers)
        if scorer.of_matrix is not None:
            return cls(scorer, "labels")
        if name.startswith(RANK_SCORES):
            return cls(scorer, "ranks")
        if name == "neg_log_loss":
            return cls(scorer, "probabilities")
        rows = np.argsort(data.y, kind="stable")[:: -(-len(data.y) // TRIAL_ROWS)]
        rows = np.union1d(rows, np.unique(data.y, return_index=True)[1])
        reads = _try_out(scorer, *data.truth_on(rows), len(classes))
        return cls(scorer, reads, numbers if reads == "labels" and len(classes) > 2 else None)

    @property
    def is_tuned(self) -> bool:
        return self.reads in ("labels", "steps") and self.scorer.name.partition(":")[0] not in UNTUNED_SCORES

    @property
    def wants_labels(self) -> bool:
        """Whether it scores what `predict` gives, and not what `predict_proba` does."""
        return self.reads in ("labels", "expected grade", "numbers")

    @property
    def chooser(self) -> Scorer:
        """A score that orders recipes as this one does, and whose errors may be quicker to find."""
        return self.scorer

    @property
    def smooth_scores(self) -> tuple[SmoothScore, ...]:
        """Stand-ins for a tuned score, before tuning. AUC forgives bad calibration."""
        return BRIER.function, mean_auc

    @property
    def fixed_decision(self) -> Decision | None:
        """For a score that is not tuned. None means the likeliest class."""
        return ExpectedGrade(self.grades) if self.reads == "expected grade" and self.grades is not None else None

    def least_lead(self, score: float, error: float, n_rows: int) -> float:
        """Over the favourite's `score`. One more row is taken to differ, since a few may all agree by luck."""
        proof = MIN_PROOF + (MAX_PROOF - MIN_PROOF) * PROOF_ROWS / (PROOF_ROWS + n_rows)
        return proof * float(np.hypot(error, 1 / n_rows))

    def decision(self, proba: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Decision:
        is_recall = self.scorer.name.partition(":")[0] == "recall"  # alone, it would give every row that class
        scorer = Scorer.of("balanced_accuracy", np.arange(proba.shape[1])) if is_recall else self.scorer
        tuner = Tuner(scorer, proba, y, weights)
        if self.reads == "steps":
            return tuner.shift()
        if self.grades is None:
            return tuner.offsets()
        if self.scorer.name in GRADE_SCORES:
            return tuner.cut_points(self.grades)
        # There is no telling whether the user's score takes numbered classes as grades.
        return max(tuner.offsets(), tuner.cut_points(self.grades), key=tuner.score)


def _expected_grade_scorer(name: str, grades: np.ndarray) -> Scorer:
    return Scorer(name, lambda proba, y, weights: SQUARED_ERROR_SCORES[name](proba @ grades, grades[y], weights))


def _try_out(scorer: Scorer, y: np.ndarray, weights: np.ndarray | None, n_classes: int) -> Reads:
    """Find what a function depends on by changing one thing at a time."""
    right, wrong = right_and_wrong(y, n_classes)
    if scorer(right, y, weights) < scorer(wrong, y, weights):
        raise InputError(f"{scorer.name} scores wrong answers above right ones. Greater must be better: negate it.")
    proba = (3 * np.random.default_rng(0).dirichlet(np.full(n_classes, 0.3), len(y)) + 0.2 * right) / 3.2
    score = scorer(proba, y, weights)

    def mixed_with_uniform(share: float) -> float:
        return scorer((1 - share) * proba + share / n_classes, y, weights)

    if scorer(proba, y, weights, votes=y) != score:
        return "labels"
    if mixed_with_uniform(1e-9) != score:
        return "probabilities"
    follows_likeliest = scorer(np.eye(n_classes)[proba.argmax(axis=1)], y, weights) == score
    return "steps" if follows_likeliest or mixed_with_uniform(0.5) != score else "ranks"
