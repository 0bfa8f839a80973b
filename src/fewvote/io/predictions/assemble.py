"""Gather the joined files' predictions into one profile."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions.classes import Classes
from fewvote.io.predictions.join import scatter
from fewvote.io.predictions.names import match_names
from fewvote.io.predictions.sheet import ROUNDING, Output, Sheet
from fewvote.io.predictions.words import Words
from fewvote.profile.kernels import MAX_PROBABILITY
from fewvote.profile.profile import DecisionProfile
from fewvote.profile.scales import softmax
from fewvote.profile.sources import VoteSource, is_mapped
from fewvote.text import preview

MOST_COPIED_BYTES = 2**28
_ABSENT, _STRAY = -1, -2


def choose_members(sheets: list[Sheet], wanted: Sequence[str] | None, notes: list[str]) -> list[str]:
    """The members' names. With `wanted`, outputs take the names of those members, and other outputs are left out."""
    outputs = [output for sheet in sheets for output in sheet.outputs]
    names = [output.name for output in outputs if output.voters is None]
    voters = list(dict.fromkeys(voter for sheet in sheets for voter in _voters(sheet)))
    if twins := [name for name, count in Counter(names + voters).items() if count > 1]:
        paths = [str(sheet.path) for sheet in sheets if any(output.name == twins[0] for output in sheet.outputs)]
        raise InputError(f"Two members are named {twins[0]!r}, in {' and '.join(paths[:2])}. Rename one.")
    if wanted is None:
        return names + voters
    renamed = {name: member for member, name in match_names(wanted, names).items()}
    present = {*renamed.values(), *voters}
    missing = [member for member in wanted if member not in present]
    is_long = sheets[0].layout == "long"
    if missing and (not is_long or len(missing) == len(wanted)):
        raise InputError(f"No predictions were found for {preview(missing)}. The files hold {preview(names + voters)}.")
    for sheet in sheets:
        sheet.outputs = [output for output in sheet.outputs if output.voters or output.name in renamed]
        for output in sheet.outputs:
            output.name = renamed.get(output.name, output.name)
    if missing:
        notes.append(f"Members with no lines, who abstain: {len(missing):,} ({preview(missing)}).")
    if is_long and (unknown := sorted({*voters, *names} - {*wanted, *renamed})):
        notes.append(f"Voters who are not in the blend, and were left out: {len(unknown):,} ({preview(unknown)}).")
    return list(wanted)


def assemble(
    sheets: list[Sheet], members: list[str], n_rows: int, classes: Classes, values: str | None, notes: list[str]
) -> DecisionProfile:
    outputs = [(sheet, output) for sheet in sheets for output in sheet.outputs]
    scores = [output.values for _, output in outputs if isinstance(output.values, np.ndarray)]
    if _can_stay_on_disk([output.values for _, output in outputs], len(classes), values):
        by_name = {output.name: output.values for _, output in outputs}
        return DecisionProfile([by_name[member] for member in members], classes.labels, members)
    is_single = all(array.dtype.kind == "f" and array.itemsize <= 4 for array in scores)
    proba = np.zeros((len(members), n_rows, len(classes) if scores else 0), np.float32 if is_single else np.float64)
    votes = np.full((len(members), n_rows), _ABSENT, np.int16)
    mask = np.zeros(votes.shape, bool)
    position = {member: i for i, member in enumerate(members)}
    strays, repeats = [], 0
    for sheet, output in outputs:
        who = output.voters.encode(position) if output.voters else np.full(sheet.n_rows, position[output.name])
        lines = np.flatnonzero(who >= 0) if output.voters else slice(None)
        if isinstance(output.values, Words):
            codes = _encode_votes(sheet, output, output.values, classes)
            earlier = votes[who, sheet.rows]  # from another file of lines
            if (differs := (earlier != _ABSENT) & (earlier != codes) & (who >= 0)).any():
                raise InputError(
                    f"{sheet.cite(int(differs.argmax()))}: an earlier file has another vote by this voter."
                )
            scatter(sheet, codes, votes, (who, sheet.rows), "vote", lines)
            if (is_stray := (codes == _STRAY) & (who >= 0)).any():
                line = int(is_stray.argmax())
                strays.append(f"{output.values.spelling(line)!r} at {sheet.place(line)}")
        else:
            own = _probabilities(sheet, output, output.values, classes, values, notes).astype(proba.dtype, copy=False)
            seen = np.flatnonzero(mask[who, sheet.rows] & (who >= 0))
            for line in seen[(proba[who[seen], sheet.rows[seen]] != own[seen]).any(axis=1)][:1]:
                raise InputError(f"{sheet.cite(line)}: an earlier file has another prediction by this member.")
            scatter(sheet, own, proba, (who, sheet.rows), "prediction", lines)
            mask[who[lines], sheet.rows[lines]] = True
        if sheet.key and output is sheet.outputs[0]:
            cells = np.sort(who[lines].astype(np.int64) * n_rows + sheet.rows[lines])
            repeats += int(np.count_nonzero(cells[1:] == cells[:-1]))
    if repeats:
        notes.append(f"Repeated lines of predictions that agree, and count once: {repeats:,}.")
    if strays:
        notes.append(f"Votes outside the classes, which abstain: {(votes == _STRAY).sum():,}, such as {strays[0]}.")
    cast = votes >= 0
    if not scores:
        return DecisionProfile(VoteSource(np.maximum(votes, _ABSENT), len(classes)), classes.labels, members, cast)
    if cast.any():
        proba[cast] = votes[cast][:, None] == np.arange(len(classes))
        notes.append(f"Members that give labels, read as probabilities of 0 and 1: {cast.any(axis=1).sum():,}.")
    return DecisionProfile(proba, classes.labels, members, mask | cast)


def _can_stay_on_disk(arrays: list[Any], n_classes: int, values: str | None) -> bool:
    """Whether these are mapped probabilities, too many to copy, that need no change."""
    plain = values is None and all(is_mapped(array) and array.shape[1] == n_classes for array in arrays)
    return plain and sum(array.nbytes for array in arrays) > MOST_COPIED_BYTES


def _voters(sheet: Sheet) -> list[str]:
    """The members that the lines name, in order of first appearance."""
    voters = sheet.outputs[0].voters
    if voters is None:
        return []
    if (gaps := voters.gaps()).any():
        raise InputError(f"{sheet.cite(int(gaps.argmax()))}: the voter is missing.")
    codes, first = np.unique(voters.codes, return_index=True)
    return [voters.meanings[code] for code in codes[first.argsort()]]


def _encode_votes(sheet: Sheet, output: Output, votes: Words, classes: Classes) -> np.ndarray:
    codes = classes.encode(votes)
    if (codes < 0).all() and votes.vocabulary and sheet.n_rows > 1:
        raise InputError(
            f"{sheet.path}: no vote of {output.name!r} ({preview(sorted(votes.vocabulary))}) is one of the classes, "
            f"{classes}. Check --classes and --values, or name the column with --key if it is an id."
        )
    return np.where((codes < 0) & ~votes.gaps(), _STRAY, codes)


def _probabilities(
    sheet: Sheet, output: Output, scores: np.ndarray, classes: Classes, values: str | None, notes: list[str]
) -> np.ndarray:
    """The scores as rows that sum to 1, in the order of the classes."""
    width = scores.shape[1]
    is_valid = np.isfinite(scores) if values == "logits" else (scores >= 0) & (scores <= MAX_PROBABILITY)
    if not is_valid.all():
        line, j = np.argwhere(~is_valid)[0]
        column = f"column {output.columns[j]!r}" if output.columns else f"column {j + 1} of {output.name!r}"
        if not np.isfinite(scores[line, j]):
            raise InputError(f"{sheet.cite(line)}: {column} is empty, NaN or infinite. Fill it in.")
        raise InputError(
            f"{sheet.cite(line)}: {scores[line, j]:g} in {column} is not a probability. "
            "If these are logits or labels, say so with --values."
        )
    order = classes.order(sheet, output, width)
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
            f"{sheet.cite(line)}: the probabilities sum to {totals[line, 0]:.4g}, not 1 ({refused.sum():,} such rows). "
            "Pass --values probabilities to rescale them, --values logits, or --layout wide if each column is a member."
        )
    if n_far := np.count_nonzero(errors > ROUNDING):
        notes.append(f"Rows of {output.name!r} that were rescaled to sum to 1: {n_far:,}.")
    return (scores / totals if errors.max() > 1e-5 else scores)[:, order]
