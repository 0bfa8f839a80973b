"""Tell numbers from classes, and pivot joined files of numbers into a profile and a truth."""

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions.assemble import check_earlier, count_truth, scatter
from fewvote.io.predictions.class_labels import without_affixes
from fewvote.io.predictions.contents import Contents, MemberOutput, all_scores, all_votes, sums_to_one
from fewvote.io.predictions.headings import is_score, mentions_logits, mentions_prediction
from fewvote.io.predictions.infer.number_columns import several_outputs
from fewvote.profile.profile import DecisionProfile
from fewvote.validation.task import (
    CLASSIFICATION,
    FEW_VALUES,
    REGRESSION,
    Task,
    are_bounded,
    task_of,
    task_of_members,
    task_of_misses,
)

TRUTH_TOLERANCE = 1e-3  # in standard deviations, since files round their copies of the truth differently
SINGLE_PRECISION = 1e-6
SAMPLED_ROWS = 1000  # an array may be larger than memory


def task_of_files(files: list[Contents], truth: Contents | None) -> Task:
    """The task of the files as they were first read."""
    source = truth or next((file for file in files if file.truth_column is not None), None)
    if source and source.truth and len(source.truth.categories) <= 2:
        return CLASSIFICATION
    y = None if source is None else _true_numbers(source)
    if source is not None and y is None:
        return CLASSIFICATION
    is_quantity = y is not None and task_of(y) == REGRESSION
    grades = source.truth.categories if source and source.truth else frozenset()
    if not is_quantity and any(_may_hold_verdicts(file) or _names_classes(file, grades) for file in files):
        return CLASSIFICATION
    columns = []
    for _, _, scores in all_scores(files):
        first = scores[:SAMPLED_ROWS]
        if is_quantity:
            are_classes = sums_to_one(first)
        else:
            are_classes = scores.shape[1] > 1 and (y is None or scores.shape[1] == len(grades) or are_bounded(first))
        columns += [scores] if are_classes else list(scores.T)
    if not is_quantity and not columns:
        return CLASSIFICATION
    for _, _, votes in all_votes(files):
        numbers = votes.numbers()
        columns.append(votes.text() if numbers is None else numbers)
    return task_of_members(columns, y)


def task_of_joined(profile: DecisionProfile, y: np.ndarray) -> Task | None:
    """What the members' errors say of the task, now that their rows line up with the truth's."""
    if profile.holds_numbers:
        said = profile.proba[:, :, 0]
    elif profile.source.hard and profile.n_classes > FEW_VALUES and profile.classes.dtype.kind == "i":
        said = profile.classes[profile.votes]
    else:
        return None
    return task_of_misses(list(said if profile.mask is None else np.where(profile.mask, said, np.nan)), y)


def _names_classes(file: Contents, classes: frozenset[str]) -> bool:
    """Headings such as logit, or score_1, score_2 and score_3 for those three classes."""
    names = [name for _, output, _ in all_scores([file]) for name in output.headings or [output.name]]
    return any(map(mentions_logits, names)) or (len(names) > 1 and set(without_affixes(names, classes)) == classes)


def _may_hold_verdicts(file: Contents) -> bool:
    """Beside labels, a number with no telling name may be what each label cost."""
    names = file.outputs[0].headings or ()
    return file.possible_vote is not None and not any(is_score(name) or mentions_prediction(name) for name in names)


def _true_numbers(file: Contents) -> np.ndarray | None:
    return file.truth.numbers() if file.truth else file.true_numbers


def check_one_output(files: list[Contents]) -> None:
    """Several wide files must have different members. The same headings in each are one model's outputs."""
    seen: set[str] = set()
    for file in files:
        names = [output.name for output in file.outputs if file.layout == "wide"]
        if len(names) > 1 and seen.issuperset(names):
            raise InputError(several_outputs(str(file.path), names))
        seen.update(names)


def assemble_numbers(
    files: list[Contents], members: list[str], n_rows: int, may_skip_rows: bool, notes: list[str]
) -> DecisionProfile:
    """With `may_skip_rows`, rows that are NaN for every member are masked: a split in time never predicts the first."""
    outputs = [(file, output, _one_column(file, scores)) for file, output, scores in all_scores(files)]
    is_predicted = np.zeros(n_rows, bool)
    for file, _, values in outputs:
        is_predicted[file.rows[~np.isnan(values)]] = True
    is_skipped = ~is_predicted if may_skip_rows and is_predicted.any() else np.zeros(n_rows, bool)

    numbers = np.zeros(len(members) * n_rows)
    is_filled = np.zeros(len(numbers), bool)
    position = {member: i for i, member in enumerate(members)}
    repeats = {}
    for file, output, values in outputs:
        member = output.voters.encode(position) if output.voters else np.full(file.n_lines, position[output.name])
        cells = np.where(is_skipped[file.rows], -1, member.astype(np.int64) * n_rows + file.rows)
        _check_finite(file, output, values, cells >= 0)
        check_earlier(file, cells, values, numbers, is_filled[np.maximum(cells, 0)], "prediction by this member")
        repeats[file.path] = scatter(file, cells, values, numbers, "prediction")
        is_filled[cells[cells >= 0]] = True
    if n_repeats := sum(repeats.values()):
        notes.append(f"Repeated lines of predictions that agree, and count once: {n_repeats:,}.")
    if is_skipped.any():
        notes.append(
            f"Rows that no member predicts, as in a split by time, which are not scored: {is_skipped.sum():,}."
        )
    mask = None if is_filled.all() else is_filled.reshape(-1, n_rows)
    return DecisionProfile.from_numbers(numbers.reshape(-1, n_rows), members, mask)


def _one_column(file: Contents, scores: np.ndarray) -> np.ndarray:
    if scores.shape[1] > 1:
        raise InputError(
            f"{file.path} has {scores.shape[1]} numbers a row for one member, but a blend takes one output at a time. "
            "Save one column, or pass --layout wide if each column is a member."
        )
    return scores[:, 0].astype(np.float64, copy=False)


def _check_finite(file: Contents, output: MemberOutput, values: np.ndarray, is_used: np.ndarray) -> None:
    is_bad = ~np.isfinite(values) & is_used
    if is_bad.any():
        line = int(is_bad.argmax())
        column = f" in column {(output.headings or [output.name])[0]!r}" if file.columns else f" of {output.name!r}"
        fault = "empty or NaN" if np.isnan(values[line]) else "infinite"
        remedy = "remove the line" if output.voters else "leave the member out with --ignore"
        raise InputError(
            f"{file.cite(line)}: the prediction{column} is {fault} ({is_bad.sum():,} of {file.n_lines:,} rows). "
            f"Fill it in, or {remedy}."
        )


def assemble_true_numbers(files: list[Contents], profile: DecisionProfile, notes: list[str]) -> np.ndarray:
    """Each row's truth, or NaN if it is not scored. All the files that know a row's truth must agree on it."""
    y = np.full(profile.n_samples, np.nan)
    for file in files:
        own = file.true_numbers
        if own is None:
            continue
        column = f" in column {file.truth_column!r}" if file.columns else ""
        for line in np.flatnonzero(np.isinf(own))[:1]:
            raise InputError(f"{file.cite(line)}: the truth{column} is infinite. Correct it or leave it empty.")
        rows = np.where(np.isnan(own), -1, file.rows)
        is_new = np.isnan(y[rows])
        if (again := np.flatnonzero((rows >= 0) & ~is_new)).size:
            is_same = np.isclose(own[again], y[rows[again]], SINGLE_PRECISION, TRUTH_TOLERANCE * np.nanstd(y))
            for line in again[~is_same][:1]:
                raise InputError(
                    f"{file.cite(line)}: the truth{column} is {own[line]}, but {files[0].path} has {y[rows[line]]}. "
                    "If the rows do not line up, name their ids with --key. "
                    "If this column is not the truth, leave it out with --ignore, or name it with --vote."
                )
        scatter(file, np.where(is_new, rows, -1), own, y, "truth")
    count_truth(files[0], np.isnan(y), notes)
    return y if profile.mask is None else np.where(profile.mask.any(axis=0), y, np.nan)
