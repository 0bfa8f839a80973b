"""Outputs that prove, once the files are joined, to be no member's: the truth, what was made from it, or costs."""

import re
from pathlib import Path

import numpy as np

from fewvote.io.predictions.categorical import is_thresholded
from fewvote.io.predictions.contents import Contents, MemberOutput, all_scores, all_votes
from fewvote.io.predictions.headings import is_truth
from fewvote.text import folded

MIN_PANEL_SIZE = 3
COMPARED_ROWS = 20  # of each class
MIN_COMPARED_ROWS = 10
MAX_ROUNDING_ERROR = 0.002

_CALLED_PREDICTION = re.compile(r"pred|vote|verdict|y_?hat", re.IGNORECASE)


def without_possible_truth(files: list[Contents], notes: list[str]) -> list[Contents]:
    """With no truth given, a file of labels among files of probabilities may be the truth, whatever its name.

    It stays if its name or heading calls it a prediction, or if it is one of a panel of judges.
    """
    voting = [(file, output, votes) for file, output, votes in all_votes(files) if file.layout == "files"]
    n_different = len({votes.codes[file.rows.argsort()].tobytes() for file, _, votes in voting})
    if not all_scores(files) or n_different >= MIN_PANEL_SIZE:
        return files
    doubtful = [
        file.path
        for file, output, _ in voting
        if not _CALLED_PREDICTION.search(" ".join([output.name, file.path.name, *(output.headings or ())]))
    ]
    return _without(files, doubtful, "Files of labels among probabilities", notes)


def without_possible_true_numbers(files: list[Contents], notes: list[str]) -> list[Contents]:
    """With no truth given, one file that is headed like the truth, among files that are not, may be that."""
    doubtful = [file.path for file in files if any(map(is_truth, file.outputs[0].headings or ()))]
    return (
        _without(files, doubtful, "Files headed unlike the others", notes) if len(doubtful) == 1 < len(files) else files
    )


def _without(files: list[Contents], doubtful: list[Path], what: str, notes: list[str]) -> list[Contents]:
    if doubtful:
        notes.append(
            f"{what}, which may be the truth and were left out: "
            f"{', '.join(map(str, doubtful))}. Pass the truth as --truth, or --layout files if they are members."
        )
    return [file for file in files if file.path not in doubtful]


def leave_out_derived(file: Contents, truth_file: Contents, n_rows: int) -> None:
    """Leave out columns, among probabilities, that were made from those or from the truth. The files may be one."""
    scores = {output.name: values[:, -1] for _, output, values in all_scores([file])}
    labels = {output.name: votes for _, output, votes in all_votes([file])}
    if not scores or len(file.outputs) < 2 or truth_file.truth is None:
        return
    truth = np.full(n_rows, -1)
    is_known = (truth_file.rows >= 0) & ~truth_file.truth.gaps()
    truth[truth_file.rows[is_known]] = truth_file.truth.codes[is_known]
    lines = np.flatnonzero(truth[file.rows] >= 0)
    if not len(lines):
        return
    truth = truth[file.rows[lines]]
    derived = _error_columns(scores, lines, truth)
    if labels:
        numbers = [values[lines] for name, values in scores.items() if name not in derived]
        numbers.append(np.mean(numbers, axis=0))
        derived += [name for name in labels if _is_derived(labels[name].codes[lines], truth, numbers)]
    file.outputs = [output for output in file.outputs if output.name not in derived]
    file.unused += derived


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
        is_near = np.abs(errors[:column, :, 0] - own[0]) < MAX_ROUNDING_ERROR  # one row rules out most
        gaps = np.abs(errors[:column][is_near] - own)
        return bool(np.ptp(own) > MAX_ROUNDING_ERROR and (gaps < MAX_ROUNDING_ERROR).all(axis=1).any())

    return [name for column, name in enumerate(scores) if is_error(column)]


def settle_possible_votes(files: list[Contents], n_rows: int) -> None:
    """The truth is the same whoever predicts it, so labels on which members differ are their votes."""
    doubtful = [(file, file.possible_vote) for file in files if file.possible_vote]
    if not doubtful:
        return
    code_of: dict[str, int] = {}
    rows = []
    codes = []
    for file, (_, column) in doubtful:
        own = np.array([code_of.setdefault(folded(word), len(code_of)) for word in column.values])[column.codes]
        rows.append(file.rows[~column.gaps()])
        codes.append(own[~column.gaps()])
    last = np.full(n_rows, -1)
    last[np.concatenate(rows)] = np.concatenate(codes)
    if (last[np.concatenate(rows)] == np.concatenate(codes)).all():
        return
    for file, (name, votes) in doubtful:
        scores = file.outputs[0]
        file.outputs = [MemberOutput(scores.name, votes, voters=scores.voters)]
        file.unused = [column for column in [*file.unused, *(scores.headings or ())] if column != name]
        if file.truth_column == name:
            file.truth = file.truth_column = None
