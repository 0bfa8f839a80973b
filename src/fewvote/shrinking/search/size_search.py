"""The size search: the smallest candidate that keeps enough, and predictions that do not flatter that choice."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from fewvote.data.splits.cross_fitting import cross_fitted
from fewvote.data.splits.folds import stratified_folds
from fewvote.data.task import Task
from fewvote.render.formats import figure
from fewvote.runtime.progress import track
from fewvote.shrinking.search.candidate import ALL, Candidate
from fewvote.shrinking.search.evaluator import Evaluator
from fewvote.shrinking.search.fidelity import ROUNDING, Comparison, Standard
from fewvote.shrinking.search.limits import Limits
from fewvote.shrinking.search.outputs import Outputs

FOLDS = 5


@dataclass(eq=False)
class Trial:
    candidate: Candidate
    outputs: Outputs  # on the validation rows
    failure: str | None = None


@dataclass
class Choice:
    candidate: Candidate
    notes: list[str] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    cross_fitted: Outputs | None = None  # each validation row's at the size that other rows chose


def smallest_within(
    standard: Standard, candidates: Iterable[Candidate], limits: Limits, evaluator: Evaluator
) -> Choice:
    """`candidates` grow ever larger."""
    folds = stratified_folds(Task.with_classes(standard.classes).strata(standard.y), FOLDS, 0, standard.groups)
    search = _Search(candidates, standard, evaluator)
    trials = search.trials
    chosen = search.first_to_pass(folds >= 0)

    near, kept = evaluator.goal(standard)
    goal = near + kept
    has_pool = evaluator.original.pool is not None
    is_capped = not has_pool or (bool(limits.given and trials) and not limits.allow(evaluator.original.whole()))
    if chosen is None and not is_capped:
        note = f"Nothing smaller was shown to be {goal}, so the whole ensemble is kept."
        return Choice(Candidate(evaluator.original.whole(), ALL), [note], trials)

    def outputs_chosen_on(rows: np.ndarray) -> np.ndarray:
        if trial := search.first_to_pass(rows):
            return trial.outputs.as_table()
        return (trials[-1].outputs if is_capped else standard.outputs).as_table()

    outputs = Outputs.from_table(cross_fitted(folds, outputs_chosen_on))
    if chosen is None:
        note = f"Nothing inside the size limit was shown to be {goal}, so this is the largest model inside it."
        note = note if limits.given else f"No size was shown to be {goal}, so this is the largest that was tried."
        return Choice(trials[-1].candidate, [note], trials, outputs)
    note = f"This is the smallest size found {goal}."
    if (drop := search.comparisons[trials.index(chosen)].drop) > standard.max_drop + ROUNDING:
        note = (
            f"This size loses {figure(drop, 2)}, more than the default limit of {figure(standard.max_drop, 2)}, but by "
            "no more than noise explains. A limit that you give forgives nothing."
        )
    return Choice(chosen.candidate, [note], trials, outputs)


class _Search:
    """Makes each candidate once, and only when all the smaller ones have failed on some rows."""

    def __init__(self, candidates: Iterable[Candidate], standard: Standard, evaluator: Evaluator) -> None:
        self.untried = iter(track(candidates, None, "Trying sizes"))
        self.standard = standard
        self.evaluator = evaluator
        self.trials: list[Trial] = []
        self.comparisons: list[Comparison] = []

    def first_to_pass(self, rows: np.ndarray) -> Trial | None:
        """`rows` is a mask of the validation rows."""
        place = 0
        while place < len(self.trials) or self._try_next():
            failure = self.trials[place].failure if rows.all() else self.comparisons[place].failure(rows)
            if failure is None:
                return self.trials[place]
            place += 1
        return None

    def _try_next(self) -> bool:
        candidate = next(self.untried, None)
        if candidate is None:
            return False
        outputs = self.evaluator.outputs(candidate.model)
        comparison = self.evaluator.comparison(self.standard, outputs, candidate.is_ample)
        self.comparisons.append(comparison)
        self.trials.append(Trial(candidate, outputs, comparison.failure(np.ones(len(outputs.labels), bool))))
        return True
