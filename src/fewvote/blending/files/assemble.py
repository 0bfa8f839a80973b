"""Pivot the joined files' lines into a profile, a truth and other columns, with one entry for each row."""

from collections import Counter

import numpy as np

from fewvote.blending.files.categorical import Categorical
from fewvote.blending.files.class_labels import ClassLabels
from fewvote.blending.files.contents import ROUNDING, Contents, MemberOutput, all_scores
from fewvote.blending.files.format import SavedMembers
from fewvote.blending.files.matching import match_names
from fewvote.errors import InputError
from fewvote.model.classes import MAX_PROBABILITY
from fewvote.profile.profile import DecisionProfile
from fewvote.profile.scales import softmax
from fewvote.profile.sources import VoteSource, is_mapped
from fewvote.questions import Answer, Question
from fewvote.text import preview

MAX_COPIED_BYTES = 2**28
MAX_CHANGED_SHARE = 0.02  # more suggests that a column is missing from the key
_ABSENT = -1
_STRAY = -2


def choose_members(files: list[Contents], saved: SavedMembers | None, notes: list[str]) -> list[str]:
    """The members' names. Outputs take the names of the `saved` members, and other outputs are left out."""
    outputs = [output for file in files for output in file.outputs]
    names = [output.name for output in outputs if output.voters is None]
    voters = list(dict.fromkeys(voter for file in files for voter in _voters(file)))
    if twins := [name for name, count in Counter(names + voters).items() if count > 1]:
        paths = [str(file.path) for file in files if any(output.name == twins[0] for output in file.outputs)]
        raise InputError(f"Two members are named {twins[0]!r}, in {' and '.join(paths[:2])}. Rename one.")
    if saved is None or saved.names is None:
        return names + voters
    wanted = saved.names
    may_lack = saved.may_lack
    matches = match_names(saved, names)
    renamed = {name: member for member, name in matches.items()}
    present = {*renamed.values(), *voters}
    missing = [member for member in wanted if member not in present]
    is_long = files[0].layout == "long"
    if missing and (not (is_long or may_lack) or len(missing) == len(wanted)):
        raise InputError(
            f"No predictions were found for {preview(missing)}. The files hold {preview(names + voters)}. "
            "Name each member's file or column after it, or --ignore it and blend again."
        )
    for file in files:
        file.outputs = [output for output in file.outputs if output.voters or output.name in renamed]
        for output in file.outputs:
            output.name = renamed.get(output.name, output.name)
    if missing and not may_lack:
        notes.append(f"Members with no lines, who abstain: {len(missing):,} ({preview(missing)}).")
    if is_long and (unknown := sorted({*voters, *names} - {*wanted, *renamed})):
        notes.append(f"Voters who are not in the blend, and were left out: {len(unknown):,} ({preview(unknown)}).")
    return list(wanted)


def members_in(files: list[Contents]) -> set[str]:
    named = {output.name for file in files for output in file.outputs if output.voters is None}
    return named.union(*map(_voters, files))


class Grid:
    """A cell for each member and row, which the files' lines fill. Lines that share a cell must agree."""

    def __init__(self, members: list[str], n_rows: int) -> None:
        self._position = {member: i for i, member in enumerate(members)}
        self._n_rows = n_rows
        self._repeats: dict[Contents, int] = {}
        self.has_scores = np.zeros((len(members), n_rows), bool)

    def cells(self, file: Contents, output: MemberOutput) -> np.ndarray:
        """Each line's cell, which is negative for a voter who is left out."""
        member = output.voters.encode(self._position) if output.voters else self._position[output.name]
        return np.asarray(member, np.int64) * self._n_rows + file.rows

    def put_votes(self, file: Contents, cells: np.ndarray, codes: np.ndarray, out: np.ndarray) -> None:
        _check_earlier(file, cells, codes, out, out[cells] != _ABSENT, "vote by this voter")
        self._repeats[file] = scatter(file, cells, codes, out, "vote")

    def put_scores(self, file: Contents, cells: np.ndarray, scores: np.ndarray, out: np.ndarray) -> None:
        is_filled = self.has_scores.ravel()
        _check_earlier(file, cells, scores, out, is_filled[cells], "prediction by this member")
        self._repeats[file] = scatter(file, cells, scores, out, "prediction")
        is_filled[cells[cells >= 0]] = True

    def note_repeats(self, notes: list[str]) -> None:
        if n_repeats := sum(self._repeats.values()):
            notes.append(f"Repeated lines of predictions that agree, and count once: {n_repeats:,}.")


def assemble_profile(
    files: list[Contents], members: list[str], n_rows: int, classes: ClassLabels, values: str | None, notes: list[str]
) -> DecisionProfile:
    scores = {output.name: array for _, output, array in all_scores(files)}
    are_plain = values is None and all(is_mapped(array) and array.shape[1] == len(classes) for array in scores.values())
    if are_plain and len(scores) == len(members) and sum(array.nbytes for array in scores.values()) > MAX_COPIED_BYTES:
        return DecisionProfile([scores[member] for member in members], classes.labels, members)

    shape = len(members), n_rows
    is_single = all(array.dtype.kind == "f" and array.itemsize <= 4 for array in scores.values())
    proba = np.zeros((*shape, len(classes) if scores else 0), np.float32 if is_single else np.float64)
    votes = np.full(shape, _ABSENT, np.int16)
    grid = Grid(members, n_rows)
    strays = []
    for file in files:
        for output in file.outputs:
            cells = grid.cells(file, output)
            if isinstance(output.values, Categorical):
                codes = _encode_votes(file, output.name, output.values, classes)
                if output.voters:
                    cells = _without_changed_votes(file, cells, codes, notes)
                grid.put_votes(file, cells, codes, votes.ravel())
                for line in np.flatnonzero((codes == _STRAY) & (cells >= 0))[:1]:
                    strays.append(f"{output.values.spelling(line)!r} at {file.place(line)}")
            else:
                own = _probabilities(file, output, output.values, classes, values, notes)
                grid.put_scores(file, cells, own.astype(proba.dtype, copy=False), proba.reshape(-1, len(classes)))
    grid.note_repeats(notes)
    if strays:
        notes.append(f"Votes outside the classes, which abstain: {(votes == _STRAY).sum():,}, such as {strays[0]}.")
    has_vote = votes >= 0
    if not scores:
        return DecisionProfile(VoteSource(np.maximum(votes, _ABSENT), len(classes)), classes.labels, members, has_vote)
    if has_vote.any():
        proba[has_vote] = votes[has_vote][:, None] == np.arange(len(classes))
        notes.append(f"Members that give labels, read as probabilities of 0 and 1: {has_vote.any(axis=1).sum():,}.")
    return DecisionProfile(proba, classes.labels, members, grid.has_scores | has_vote)


def assemble_truth(files: list[Contents], n_rows: int, classes: ClassLabels, notes: list[str]) -> np.ndarray:
    """Each row's class, or None. All the files that know a row's truth must agree on it."""
    codes = np.full(n_rows, -1)
    source = np.zeros(n_rows, int)
    for i, (file, truth) in enumerate((file, file.truth.labels) for file in files if file.truth):
        own = classes.encode(truth)
        positions = {str(k): k for k in range(len(classes))}
        may_be_positions = truth.categories <= positions.keys() and not (own[~truth.gaps()] >= 0).all()
        if may_be_positions and classes.is_given:
            own = truth.encode(positions)
            notes += [] if i else [f"The truth's {preview(list(positions))} were read as the classes {classes}."]
        if (unknown := (own < 0) & ~truth.gaps()).any():
            line = int(unknown.argmax())
            seen = (
                f"{file.cite(line)}: the truth {truth.spelling(line)!r} matches none of the classes, {classes} "
                f"({unknown.sum():,} such rows)."
            )
            if may_be_positions:
                listed = list(map(str, classes.labels))
                raise Question(seen, [Answer("it numbers them from 0, in that order", {"classes": listed})])
            raise InputError(f"{seen} Correct it, check --target, or list the classes in column order with --classes.")
        rows = np.where(own >= 0, file.rows, -1)
        for line in np.flatnonzero((rows >= 0) & (codes[rows] >= 0) & (codes[rows] != own))[:1]:
            row = rows[line]
            raise InputError(
                f"{file.cite(line)}: the truth{in_column(file)} is {truth.spelling(line)!r}, but "
                f"{files[source[row]].path} has {str(classes.labels[codes[row]])!r}. If the rows do not line up, "
                "name their ids with --key. If this column is not the truth, leave it out with --ignore."
            )
        scatter(file, rows, own, codes, "truth")
        source[rows[rows >= 0]] = i
    count_truth(files[0], codes < 0, notes)
    return np.array([*classes.labels.tolist(), None], dtype=object)[codes]


def in_column(file: Contents) -> str:
    return f" in column {file.truth.name!r}" if file.truth and file.names else ""


def count_truth(first: Contents, is_unknown: np.ndarray, notes: list[str]) -> None:
    if is_unknown.all():
        raise InputError(f"{first.path} has no truth for any row that has a prediction.")
    joined = first.rows[first.rows >= 0]
    counts = {
        "Repeated lines of truth that agree, and count once": 0 if first.outputs else _count_repeats(joined),
        "Rows with no truth, which are not scored": np.count_nonzero(is_unknown),
        "Lines of truth with no predictions, which are left out": first.n_lines - len(joined),
    }
    notes += [f"{what}: {count:,}." for what, count in counts.items() if count]


def assemble_extra(name: str, files: list[Contents], n_rows: int) -> np.ndarray:
    """A column as text, from the first file that has it for each row."""
    owners = [file for file in files if name in file.extra]
    if not owners:
        columns = list(dict.fromkeys(column for file in files for column in file.names))
        raise InputError(f"There is no column {name!r} in {files[0].path} or the other files: {preview(columns, 40)}.")
    column = np.full(n_rows, None, dtype=object)
    is_open = np.ones(n_rows, bool)
    for file in owners:
        rows = np.where(is_open[file.rows] & ~file.extra[name].gaps(), file.rows, -1)
        if (rows >= 0).any():
            scatter(file, rows, file.extra[name].text(), column, repr(name))
            is_open[rows[rows >= 0]] = False
    return column


def scatter(file: Contents, cells: np.ndarray, values: np.ndarray, out: np.ndarray, what: str) -> int:
    """Write each line's value to its cell of `out`, unless that is negative. Counts repeats, which must agree."""
    lines = np.flatnonzero(cells >= 0)
    if len(lines) < len(cells):
        cells = cells[lines]
        values = values[lines]
    for out_column, column in zip(np.atleast_2d(out.T), np.atleast_2d(values.T), strict=True):
        out_column[cells] = column  # several times quicker than whole rows
    n_repeats = _count_repeats(cells)
    if n_repeats and len(clashes := np.argwhere(out[cells] != values)):
        first, *twins = np.flatnonzero(cells == cells[clashes[0, 0]])
        other = next(twin for twin in twins if np.any(values[twin] != values[first]))
        raise InputError(
            f"{file.cite(lines[other])} repeats the id of {file.place(lines[first])} with another {what}. "
            "Remove one, name all the id columns with --key, or name the column of members with --voter."
        )
    return n_repeats


def _without_changed_votes(file: Contents, cells: np.ndarray, codes: np.ndarray, notes: list[str]) -> np.ndarray:
    """In a crowd, a few voters meet an item twice and answer it in two ways. On that item they abstain."""
    order = np.argsort(cells)
    is_change = (np.diff(cells[order]) == 0) & (np.diff(codes[order]) != 0)
    changed = np.unique(cells[order][1:][is_change])
    changed = changed[changed >= 0]
    if not 0 < len(changed) <= MAX_CHANGED_SHARE * len(cells):
        return cells
    is_changed = np.isin(cells, changed)
    notes.append(
        f"Times that a voter answers an item in two ways, and so abstains: {len(changed):,}, "
        f"such as at {file.cite(int(is_changed.argmax()))}."
    )
    return np.where(is_changed, -1, cells)


def _count_repeats(cells: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(cells)) == 0))


def _check_earlier(
    file: Contents, cells: np.ndarray, values: np.ndarray, out: np.ndarray, is_filled: np.ndarray, what: str
) -> None:
    """Several files of lines may speak for one member, but must agree."""
    lines = np.flatnonzero(is_filled & (cells >= 0))
    for clash in np.argwhere(out[cells[lines]] != values[lines])[:1, 0]:
        raise InputError(f"{file.cite(lines[clash])}: an earlier file has another {what}.")


def _voters(file: Contents) -> list[str]:
    """The members that the lines name, in order of first appearance."""
    voters = file.outputs[0].voters if file.outputs else None
    if voters is None:
        return []
    if (gaps := voters.gaps()).any():
        raise InputError(f"{file.cite(int(gaps.argmax()))}: the voter is missing.")
    codes, first = np.unique(voters.codes, return_index=True)
    return [voters.values[code] for code in codes[first.argsort()]]


def _encode_votes(file: Contents, name: str, votes: Categorical, classes: ClassLabels) -> np.ndarray:
    codes = classes.encode(votes)
    if (codes < 0).all() and votes.categories and file.n_lines > 1:
        raise InputError(
            f"{file.path}: no vote of {name!r} ({preview(sorted(votes.categories))}) is one of the classes, "
            f"{classes}. If it is no member, leave it out with --ignore. Or check --classes, --vote and --values."
        )
    return np.where((codes < 0) & ~votes.gaps(), _STRAY, codes)


def _probabilities(
    file: Contents, output: MemberOutput, scores: np.ndarray, classes: ClassLabels, values: str | None, notes: list[str]
) -> np.ndarray:
    """The scores as rows that sum to 1, in the order of the classes."""
    width = scores.shape[1]
    maximum = np.finfo(np.float32).max if values and width > 1 else MAX_PROBABILITY  # counts are rescaled
    is_valid = np.isfinite(scores) if values == "logits" else (scores >= 0) & (scores <= maximum)
    if not is_valid.all():
        line, j = np.argwhere(~is_valid)[0]
        column = f"column {output.headings[j]!r}" if output.headings else f"column {j + 1} of {output.name!r}"
        if not np.isfinite(scores[line, j]):
            raise InputError(f"{file.cite(line)}: {column} is empty, NaN or infinite. Fill it in.")
        raise InputError(
            f"{file.cite(line)}: {scores[line, j]:g} in {column} is not a probability. "
            "Say with --values what these are, pass --task regression, or leave them out with --ignore."
        )
    order = classes.order(file, output, width)
    scores = scores.astype(np.result_type(scores, np.float32), copy=False)
    if values == "logits":
        return softmax(scores if width > 1 else np.hstack([np.zeros_like(scores), scores]))[:, order]
    if width == 1:
        return np.hstack([1 - scores, scores]).clip(0, 1)[:, order]
    totals = scores.sum(axis=1, keepdims=True)
    errors = np.abs(totals[:, 0] - 1)
    refused = errors > ROUNDING if values is None else totals[:, 0] == 0
    if refused.any():
        line = int(refused.argmax())
        raise InputError(
            f"{file.cite(line)}: the probabilities sum to {totals[line, 0]:.4g}, not 1 ({refused.sum():,} such rows). "
            "Pass --values probabilities to rescale them, --values logits, or --layout wide if each column is "
            "a member. If a column is no class, leave it out with --ignore."
        )
    if n_far := np.count_nonzero(errors > ROUNDING):
        notes.append(f"Rows of {output.name!r} that were rescaled to sum to 1: {n_far:,}.")
    return (scores / totals if errors.max() > 1e-5 else scores)[:, order]
