"""Find where a small model is farthest from its original."""

import warnings

import numpy as np

from fewvote.data.containers import take_rows
from fewvote.runtime.sampling import seeded_rows
from fewvote.runtime.threads import thread_map
from fewvote.shrinking.differences import Differences, Gap, Largest, Slice
from fewvote.shrinking.result import SmallModel, StandaloneModel
from fewvote.shrinking.search.given_rows import Rows
from fewvote.shrinking.search.original import Original
from fewvote.shrinking.search.outputs import Outputs, row_scores
from fewvote.shrinking.search.slices import Slices, names_of

MAX_ROWS = 20_000
MAX_SLICES = 5
MAX_GAP_COLUMNS = 32  # the most important
GAP_ROWS = 300


def find_differences(
    original: Original, model: SmallModel, rows: Rows, has_truth: bool, is_student: bool
) -> Differences:
    """Without `has_truth`, labels flatter the original, which may have learned them, so it stands in for them."""
    chosen = seeded_rows(len(rows), MAX_ROWS)
    X = take_rows(rows.X, chosen)
    before = original.outputs(X)
    after = original.outputs_of(model, X)
    weights = rows.weights[chosen]
    y = rows.y[chosen] if has_truth and rows.y is not None else None
    agreements = row_scores(after, before.predictions)
    slices = original.slices_of(X)
    return Differences(
        agreement=float(np.average(agreements, weights=weights)),
        slices=[] if slices is None else _worst_slices(slices, before, after, y, weights),
        gaps=_gaps(original, model, is_student),
        largest=_largest(original, before, after, chosen),
    )


def _worst_slices(
    slices: Slices, before: Outputs, after: Outputs, y: np.ndarray | None, weights: np.ndarray
) -> list[Slice]:
    """The worst of each column, those that are clearly worse first."""
    scores = [row_scores(side, before.predictions if y is None else y) for side in (before, after)]
    is_worse = slices.are_clearly_worse(scores[0] - scores[1], weights)
    agreements = slices.means(row_scores(after, before.predictions), weights)
    old, new = (slices.means(own, weights) for own in scores)
    worst: dict[str, Slice] = {}
    for at in np.lexsort((agreements, ~is_worse)):
        found = Slice(
            column=slices.columns[at],
            where=slices.places[at],
            n_rows=int(slices.masks[at].sum()),
            agreement=float(agreements[at]),
            before=None if y is None else float(old[at]),
            after=None if y is None else float(new[at]),
            is_clearly_worse=bool(is_worse[at]),
        )
        worst.setdefault(found.column, found)
    return list(worst.values())[:MAX_SLICES]


def _gaps(original: Original, model: SmallModel, is_student: bool) -> list[Gap]:
    """Of a student. Whole members treat a gap as they always did."""
    behaviour = original.behaviour
    if behaviour is None or not is_student or not isinstance(model, StandaloneModel) or original.teacher.is_sparse:
        return []
    teacher = original.teacher
    rows = seeded_rows(len(teacher.features), GAP_ROWS)
    names = names_of(model.model.columns)

    def gap_in(column: int) -> Gap:
        if column in behaviour.refused_gaps or (answers := teacher.try_edit(rows, column, np.nan)) is None:
            return Gap(names[column], None)
        features, values = answers
        offsets = 0 if teacher.decision_offsets is None else teacher.decision_offsets
        before = Outputs(values, (values * np.exp(offsets)).argmax(axis=1))
        predicted = model.model.predict(features)
        after = Outputs(predicted[:, None], before.labels) if teacher.is_regressor else Outputs(values, predicted)
        return Gap(names[column], float(row_scores(after, before.predictions, spread).mean()))

    spread = float(teacher.on_real_rows(rows).var())
    with warnings.catch_warnings(action="ignore"):  # about cells that the user never gave
        gaps = list(thread_map(gap_in, [response.column for response in behaviour.responses[:MAX_GAP_COLUMNS]]))
    return sorted(gaps, key=lambda gap: np.inf if gap.agreement is None else gap.agreement)


def _largest(original: Original, before: Outputs, after: Outputs, chosen: np.ndarray) -> Largest:
    distances = np.abs(after.values - before.values)
    row = distances.max(axis=1).argmax()
    code = before.labels[row]
    label = None if original.classes is None else str(original.classes[code])
    return Largest(int(chosen[row]), label, float(before.values[row, code]), float(after.values[row, code]))
