"""Members' outputs as users hold them in Python, read as votes or as probabilities."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from fewvote.data.labels import as_target, distinct, find_codes, is_missing
from fewvote.errors import InputError
from fewvote.model.classes import check_classes
from fewvote.profile.member_outputs import Output, split_members
from fewvote.profile.output_checks import check_direction, check_no_stray_column, check_range
from fewvote.profile.profile import DecisionProfile, as_profile
from fewvote.profile.sources import VoteSource
from fewvote.text import preview


def profile_of_outputs(
    outputs: Any,
    y: Any = None,
    *,
    classes: np.ndarray | None = None,
    takes_votes: bool = True,
    members: Sequence[str] | None = None,
) -> DecisionProfile:
    """From a profile, a 3-D array, a data frame with a column for each member, or a dict or list of members.

    `classes`, `takes_votes` and `members` are those of a fitted blend, so that new rows are read as its own were.
    """
    outputs = eager(outputs, may_be_row=members is not None)
    truth = None if y is None else as_target(y)
    is_fitted = classes is not None
    if truth is not None:
        classes = _distinct_labels(truth[~is_missing(truth)])
    if _is_stacked(outputs):
        _check_has_three_axes(outputs)
        profile = as_profile(outputs)
        if classes is not None and profile.source.hard and not is_fitted:
            is_new = find_codes(classes, profile.classes) < 0
            if not is_new.all():
                return profile.with_classes(_joined(profile.classes, classes[is_new].tolist()))
        if classes is None or profile.has_classes or profile.n_classes != len(classes):
            return profile
        return profile.with_classes(check_classes(classes))

    split = split_members(outputs, y, members)
    names = None if isinstance(outputs, list | tuple) else [output.name for output in split]
    present = np.array([output.present for output in split])
    are_votes = takes_votes and _are_votes(split, classes)
    if classes is None:
        check_no_stray_column(split, are_votes)
    if are_votes:
        if classes is None or not is_fitted:
            classes = _classes_of_votes(split, classes)
        votes = np.array([_votes(output, check_classes(classes)) for output in split])
        return DecisionProfile(VoteSource(votes, len(classes)), classes, names, votes >= 0)

    check_range(split, is_fitted)
    if classes is None or not is_fitted:
        classes = _classes_of_columns(split, classes)
    proba = np.array([_probabilities(output, classes) for output in split])
    profile = DecisionProfile(proba, classes, names, present)
    if not is_fitted and len(classes) == 2:
        check_direction(split, proba[:, :, 1], truth, classes)
    return profile


def eager(outputs: Any, may_be_row: bool) -> Any:
    """A lazy frame's rows, and a frame's row as a dict."""
    if hasattr(outputs, "collect_schema") and hasattr(outputs, "collect"):  # Polars' LazyFrame
        return outputs.collect()
    is_row = may_be_row and getattr(outputs, "ndim", None) == 1 and hasattr(outputs, "to_dict")
    return outputs.to_dict() if is_row else outputs


def names_given(outputs: Any, names: list[str] | None) -> list[str] | None:
    """Those of the names that a dict or frame has. All of them, if it has none or is something else."""
    keys = outputs if isinstance(outputs, Mapping) else getattr(outputs, "columns", ())
    given = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
    return [name for name in names or () if name in given] or names


def _is_stacked(outputs: Any) -> bool:
    """Whether the outputs have a profile's form already, which may be on disk or on Dask's workers."""
    if isinstance(outputs, list | tuple):
        return all(not hasattr(one, "columns") and np.ndim(one) == 2 and np.shape(one)[1] > 1 for one in outputs)
    return not isinstance(outputs, Mapping) and not hasattr(outputs, "columns")


def _check_has_three_axes(outputs: Any) -> None:
    """A table of numbers could be rows by members, members by rows, or one member's rows by classes."""
    if isinstance(outputs, str | PathLike):
        raise InputError(f"To blend the files at {str(outputs)!r}, pass the profile from fv.read_predictions.")
    if getattr(outputs, "ndim", 3) < 3:
        raise InputError(
            f"An array of shape {outputs.shape} does not show which axis is the members'. Pass list(array.T) if "
            "each column is a member, list(array) if each row is, or [array] if it is one member's."
        )


def _distinct_labels(labels: np.ndarray) -> np.ndarray:
    """Gaps turn whole numbers into floats, which turn back here."""
    found = distinct(labels)
    return found.astype(np.int64) if found.dtype.kind == "f" and (found == found.round()).all() else found


def _classes_of_votes(outputs: list[Output], of_truth: np.ndarray | None) -> np.ndarray:
    """Those of the votes and the truth together. One that the truth lacks needs two voters who also name its own."""
    own = [distinct(output.values).astype(object) for output in outputs]
    if of_truth is None:
        return _distinct_labels(np.concatenate(own))
    known = [find_codes(votes, of_truth) >= 0 for votes in own]
    others = Counter(vote for votes, are in zip(own, known, strict=True) if are.any() for vote in votes[~are])
    return _joined(of_truth, [vote for vote, n_voters in others.items() if n_voters > 1 and vote != -1])


def _joined(classes: np.ndarray, others: list[Any]) -> np.ndarray:
    return _distinct_labels(np.array([*classes.tolist(), *others], object)) if others else classes


def _are_votes(outputs: list[Output], classes: np.ndarray | None) -> bool:
    """Zeros and ones that are not the two classes are sure probabilities, as a tree gives them."""
    if not all(output.may_be_votes for output in outputs):
        return False
    if classes is None or len(classes) != 2:
        return True
    are_binary = all(output.is_numeric and np.isin(output.values, (0, 1)).all() for output in outputs)
    return not are_binary or all((find_codes(output.values, classes) >= 0).all() for output in outputs)


def _votes(output: Output, classes: np.ndarray) -> np.ndarray:
    """Class codes, and -1 where the member abstains."""
    codes = find_codes(output.values, classes)
    unknown = output.values[codes < 0]
    if output.is_numeric:
        unknown = unknown[unknown != -1]
    if len(unknown):
        raise InputError(
            f"Member {output.name!r} holds {preview(distinct(unknown))}, but the classes are {preview(classes, 12)}. "
            "Leave it out if it is no member, and write None where it abstains. For classes that y lacks, "
            "blend DecisionProfile.from_labels(votes, classes=...)."
        )
    votes = np.full(len(output.present), -1, np.int16)
    votes[output.present] = codes
    return votes


def _classes_of_columns(outputs: list[Output], of_truth: np.ndarray | None) -> np.ndarray:
    """The truth's classes, unless the columns name or number more than it happens to hold."""
    tables = [output for output in outputs if output.values.ndim == 2]
    numbered = np.arange(tables[0].values.shape[1] if tables else 2)
    headed = [distinct(np.array(output.headings, object)) for output in tables if output.headings]
    own = headed[0] if headed else numbered
    if of_truth is None or (len(of_truth) < len(own) and (find_codes(of_truth, own) >= 0).all()):
        return own
    return of_truth


def _probabilities(output: Output, classes: np.ndarray) -> np.ndarray:
    """Rows by classes, and zero where the member is absent."""
    values = output.values.astype(np.result_type(output.values, np.float32), copy=False)
    width = 1 if values.ndim == 1 else values.shape[1]
    if max(width, 2) != len(classes):
        raise InputError(
            f"Member {output.name!r} has {width} column(s) of probabilities, but there are {len(classes):,} classes: "
            f"{preview(classes)}. Give a dict with an array of shape (n_samples, n_classes) for each member."
        )
    if width == 1:
        is_of_first = output.headings is not None and _is_probability_of(output.headings[0], classes[0])
        values = np.column_stack([values, 1 - values] if is_of_first else [1 - values, values]).clip(min=0)
    elif output.headings is not None:
        values = values[:, _class_order(output.name, output.headings, classes)]
    proba = np.zeros((len(output.present), len(classes)), values.dtype)
    proba[output.present] = values
    return proba


def _is_probability_of(heading: Any, label: Any) -> bool:
    """A lone column that is called 0 or model_0 is only numbered."""
    pattern = rf"(?i:p|prob[a-z]*)[_ ]?{re.escape(str(label))}"
    return isinstance(heading, str) and (heading == label or re.fullmatch(pattern, heading) is not None)


def _class_order(name: str, headings: list[Any], classes: np.ndarray) -> np.ndarray:
    """The column of each class. Columns that are only numbered come in the classes' order."""
    positions = list(range(len(classes)))
    for labels in (classes, np.array(positions)):
        codes = [_named_class(heading, labels) for heading in headings]
        if Counter(codes) == Counter(positions):
            return np.argsort(codes)
    raise InputError(
        f"Member {name!r} has the columns {preview(headings, 12)}, but the classes are {preview(classes, 12)}. "
        "Name each column after its class."
    )


def _named_class(heading: Any, classes: np.ndarray) -> int:
    """The class that a heading such as cat or proba_cat names, or -1."""
    labels = classes.tolist()
    if heading in labels:
        return labels.index(heading)
    spellings = list(map(str, labels))
    text = str(heading)
    endings = [text, *(text[mark.end() :] for mark in re.finditer(r"[_ ]|^\D+(?=\d)", text))]
    return next((spellings.index(ending) for ending in endings if ending in spellings), -1)
