"""The search for odd rows on which a student and its teacher differ, for the next student to learn from."""

import warnings
from dataclasses import replace

import numpy as np

from fewvote.model.link import softmax
from fewvote.shrinking.students.odd_rows import odd_rows
from fewvote.shrinking.students.student import Student
from fewvote.shrinking.students.transfer_set import TransferSet

ASKED_SHARE = 0.4  # of the usual rows
MAX_ASKED_ROWS = 30_000
USUAL_ROWS = 4000
USUAL_DISPUTED = 0.1  # the share of usual rows that counts as disputed
FULLY_DISPUTED = 0.4  # the share of a column's odd rows from which all of them are kept


def with_disputed_rows(transfer: TransferSet, student: Student, random: np.random.Generator) -> TransferSet:
    """The more a column's odd cells are disputed, the more of its rows are added. One that is copied well adds none."""
    teacher = transfer.teacher
    n_features = len(transfer.bins.columns) - len(transfer.lookups)
    features = transfer.bins.columns[:n_features]
    shares = np.bincount(teacher.sources[features], transfer.importances[:n_features], teacher.n_columns)
    count = min(int(ASKED_SHARE * transfer.n_usual), MAX_ASKED_ROWS)
    with warnings.catch_warnings(action="ignore"):  # about cells that the user never gave
        parts = odd_rows(teacher, transfer.behaviour, transfer.rows, features, shares, count, random)
    if not parts:
        return transfer
    asked = transfer.with_odd_rows(parts)
    student = replace(student, transfer=replace(asked, scale=student.transfer.scale))
    usual = _differences(student, random.integers(transfer.n_real, transfer.n_usual, USUAL_ROWS))
    differences = _differences(student, np.arange(len(transfer.values), len(asked.values)))
    is_disputed = differences > np.quantile(usual, 1 - USUAL_DISPUTED)
    ends = np.cumsum([len(part.values) for part in parts])
    kept = []
    for part, own in zip(parts, np.split(is_disputed, ends[:-1]), strict=True):
        share = np.clip((own.mean() - USUAL_DISPUTED) / (FULLY_DISPUTED - USUAL_DISPUTED), 0, 1)
        kept.append(part[: int(share * len(own))])
    return transfer.with_odd_rows(kept)


def _differences(student: Student, rows: np.ndarray) -> np.ndarray:
    transfer = student.transfer
    if transfer.scale is None:
        return np.abs(softmax(student.logits(rows)) - transfer.outputs[rows]).sum(axis=1)
    return np.abs(student.logits(rows) - transfer.scale.encode(transfer.outputs[rows]))[:, 0]
