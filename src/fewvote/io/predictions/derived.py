"""Columns of labels, among members that give probabilities, that were made from those or from the truth."""

import numpy as np

from fewvote.io.predictions.sheet import Sheet
from fewvote.io.predictions.verdicts import is_thresholded
from fewvote.io.predictions.words import Words


def leave_out_derived(sheet: Sheet, truth_sheet: Sheet, n_rows: int) -> None:
    """Both sheets are joined already, and may be the same."""
    scores = [output.values[:, -1] for output in sheet.outputs if isinstance(output.values, np.ndarray)]
    labels = {output.name: output.values for output in sheet.outputs if isinstance(output.values, Words)}
    if not scores or not labels or truth_sheet.truth is None:
        return
    truth = np.full(n_rows, -1)
    is_known = (truth_sheet.rows >= 0) & ~truth_sheet.truth.gaps()
    truth[truth_sheet.rows[is_known]] = truth_sheet.truth.codes[is_known]
    lines = np.flatnonzero(truth[sheet.rows] >= 0)
    if not len(lines):
        return
    numbers = [values[lines] for values in [*scores, np.mean(scores, axis=0)]]
    derived = [name for name in labels if _is_derived(labels[name].codes[lines], truth[sheet.rows[lines]], numbers)]
    sheet.outputs = [output for output in sheet.outputs if output.name not in derived]
    sheet.unused += derived


def _is_derived(labels: np.ndarray, truth: np.ndarray, numbers: list[np.ndarray]) -> bool:
    """Whether the labels are what some numbers predict, whether that is right, or the truth itself."""
    agreement = ((labels == labels[0]) == (truth == truth[0])).astype(int)
    return any(is_thresholded(codes, values) for codes in (labels, agreement) for values in numbers)
