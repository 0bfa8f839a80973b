"""The size search: the smallest candidate that keeps enough, and predictions that do not flatter that choice."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from fewvote.jobs.shrinking.candidate import ALL, Candidate
from fewvote.jobs.shrinking.evaluator import Evaluator
from fewvote.jobs.shrinking.fidelity import Comparison, Standard
from fewvote.jobs.shrinking.limits import Limits
from fewvote.runtime.progress import track
from fewvote.validation.folds import stratified_folds

FOLDS = 5


@dataclass
class Trial:
    candidate: Candidate
    proba: np.ndarray  # on the validation rows
    failure: str | None = None


@dataclass
class Choice:
    candidate: Candidate
    notes: list[str] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    cross_fitted: np.ndarray | None = None  # each validation row's probabilities at the size that other rows chose


def smallest_within(
    standard: Standard, candidates: Iterable[Candidate], limits: Limits, evaluator: Evaluator
) -> Choice:
    """`candidates` grow ever larger."""
    folds = stratified_folds(standard.y, FOLDS, 0, standard.groups)
    judges = [folds >= 0, *(folds != fold for fold in range(FOLDS))]
    trials, (chosen, *by_fold) = _first_to_pass(candidates, judges, standard, evaluator)

    goal = f"within {standard.max_drop:g} of the original's {standard.scorer.name}"
    goal += ", noise aside," if standard.forgives_noise and chosen and chosen.candidate.is_ample else ""
    goal += " with its ranking and rare classes kept"
    is_capped = bool(limits.given and trials) and not limits.allow(evaluator.original.whole())
    if chosen is None and not is_capped:
        note = f"Nothing smaller was shown to be {goal}, so the whole ensemble is kept."
        return Choice(Candidate(evaluator.original.whole(), ALL), [note], trials)
    cross_fitted = (trials[-1].proba if is_capped else standard.proba).copy()
    for fold, trial in enumerate(by_fold):
        if trial is not None:
            cross_fitted[folds == fold] = trial.proba[folds == fold]
    if chosen is None:
        note = f"Nothing inside the size limit was shown to be {goal}, so this is the largest model inside it."
        return Choice(trials[-1].candidate, [note], trials, cross_fitted)
    return Choice(chosen.candidate, [f"This is the smallest size found {goal}."], trials, cross_fitted)


def _first_to_pass(
    candidates: Iterable[Candidate], judges: list[np.ndarray], standard: Standard, evaluator: Evaluator
) -> tuple[list[Trial], list[Trial | None]]:
    """The trials made, and for each judge, a mask of rows, the first that it passes. The first judge has all rows."""
    trials: list[Trial] = []
    chosen: list[Trial | None] = [None] * len(judges)
    for candidate in track(candidates, None, "Trying sizes"):
        proba = candidate.model.predict_proba(evaluator.rows.X)
        comparison = Comparison(standard, proba, candidate.is_ample)
        trial = Trial(candidate, proba, comparison.failure(judges[0]))
        trials.append(trial)
        for place, rows in enumerate(judges):
            if chosen[place] is None and (comparison.failure(rows) if place else trial.failure) is None:
                chosen[place] = trial
        if all(chosen):
            break
    return trials, chosen
