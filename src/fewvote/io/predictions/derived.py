"""Columns, among members that give probabilities, that were made from those or from the truth."""

import numpy as np

from fewvote.io.predictions.sheet import Sheet
from fewvote.io.predictions.verdicts import is_thresholded
from fewvote.io.predictions.words import Words

COMPARED_ROWS = 20  # of each class
MIN_COMPARED_ROWS = 10
ROUNDING = 0.002


def leave_out_derived(sheet: Sheet, truth_sheet: Sheet, n_rows: int) -> None:
    """Both sheets are joined already, and may be the same."""
    scores = {output.name: output.values[:, -1] for output in sheet.outputs if isinstance(output.values, np.ndarray)}
    labels = {output.name: output.values for output in sheet.outputs if isinstance(output.values, Words)}
    if not scores or len(sheet.outputs) < 2 or truth_sheet.truth is None:
        return
    truth = np.full(n_rows, -1)
    is_known = (truth_sheet.rows >= 0) & ~truth_sheet.truth.gaps()
    truth[truth_sheet.rows[is_known]] = truth_sheet.truth.codes[is_known]
    lines = np.flatnonzero(truth[sheet.rows] >= 0)
    if not len(lines):
        return
    truth = truth[sheet.rows[lines]]
    derived = _error_columns(scores, lines, truth)
    if labels:
        numbers = [values[lines] for name, values in scores.items() if name not in derived]
        numbers.append(np.mean(numbers, axis=0))
        derived += [name for name in labels if _is_derived(labels[name].codes[lines], truth, numbers)]
    sheet.outputs = [output for output in sheet.outputs if output.name not in derived]
    sheet.unused += derived


def _is_derived(labels: np.ndarray, truth: np.ndarray, numbers: list[np.ndarray]) -> bool:
    """Whether the labels are what some numbers predict, whether that is right, or the truth itself."""
    agreement = ((labels == labels[0]) == (truth == truth[0])).astype(int)
    return any(is_thresholded(codes, values) for codes in (labels, agreement) for values in numbers)


def _error_columns(scores: dict[str, np.ndarray], lines: np.ndarray, truth: np.ndarray) -> list[str]:
    """Those that hold an earlier column's error on each row, which gives a rare class away.

    Of two classes, a probability is also the absolute error of its own absolute error, so the order has to decide.
    """
    classes = np.unique(truth)
    if len(classes) != 2 or len(truth) < MIN_COMPARED_ROWS:
        return []
    sample = np.concatenate([np.flatnonzero(truth == code)[:COMPARED_ROWS] for code in classes])
    values = np.array([column[lines[sample]] for column in scores.values()])
    is_first = truth[sample] == classes[0]
    residuals = np.stack([is_first - values, ~is_first - values], axis=1)  # either class may be the positive one
    sizes = np.abs(residuals)
    log_losses = -np.log(np.maximum(1 - sizes, np.finfo(float).eps))
    errors = np.concatenate([residuals, -residuals, sizes, sizes**2, log_losses], axis=1)

    def is_error(column: int) -> bool:
        own = values[column]
        is_near = np.abs(errors[:column, :, 0] - own[0]) < ROUNDING  # one row rules out most
        gaps = np.abs(errors[:column][is_near] - own)
        return bool(np.ptp(own) > ROUNDING and (gaps < ROUNDING).all(axis=1).any())

    return [name for column, name in enumerate(scores) if is_error(column)]
