"""Settle the classes, and which column of probabilities is which class."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from fewvote.blending.files.categorical import Categorical
from fewvote.blending.files.contents import Contents, MemberOutput, all_scores, all_votes
from fewvote.blending.files.patterns import common_start
from fewvote.data.dependence import are_dependent
from fewvote.data.files.spelling import canonical, to_integer
from fewvote.errors import InputError
from fewvote.model.categories import category_finder, usual_spellings
from fewvote.model.classes import MAX_CLASSES
from fewvote.text import folded, preview

_SEPARATOR = re.compile(r"[\W_]")
_PROBABILITY_OF = re.compile(r"^(prob(a|ability)?s?|p)[\W_]?|\)$", re.IGNORECASE)


class ClassLabels:
    """The class labels, and the position of each however it is spelled."""

    def __init__(self, labels: np.ndarray, is_given: bool) -> None:
        self.labels = labels
        self.is_given = is_given
        self.code_of = {canonical(str(label)): k for k, label in enumerate(labels.tolist())}
        if len(self.code_of) < len(labels):
            raise InputError(f"The classes {preview(labels, 12)} hold duplicates. Check --classes.")
        self._find = category_finder(list(self.code_of), unambiguous=True)

    def __len__(self) -> int:
        return len(self.labels)

    def __str__(self) -> str:
        return preview(self.labels, 12)

    def code(self, word: str) -> int:
        """The class of this value, in any letter case or Unicode form that fits only one; or -1."""
        code = self._find(word)
        return -1 if code is None else code

    def encode(self, words: Categorical) -> np.ndarray:
        return words.encode({word: self.code(word) for word in words.values})

    def order(self, file: Contents, output: MemberOutput, width: int) -> list[int]:
        """The column of each class. A lone column counts as the second of two, the first being its complement."""
        if max(width, 2) != len(self):
            raise InputError(
                f"{file.path} has {width} column(s) of probabilities for {output.name!r}, but there are "
                f"{len(self)} classes: {self}. Check --classes, --layout, --values and --task."
            )
        if output.headings is None:
            return list(range(len(self)))
        if width == 1:
            return [1, 0] if self.named_class(output.headings[0]) == 0 else [0, 1]
        names = [canonical(name) for name in without_affixes(output.headings, self.code_of)]
        if sorted(codes := list(map(self.code, names))) == list(range(width)):
            return np.argsort(codes).tolist()
        if self.is_given and names == [str(k) for k in range(width)]:
            return list(range(width))
        raise InputError(
            f"{file.path} has the class columns {preview(output.headings, 12)}, but the classes are {self}. "
            "Rename the columns or, if they are numbered from 0, list their classes with --classes."
        )

    def named_class(self, heading: str) -> int | None:
        """The class in a heading such as proba_no."""
        names = [heading, _PROBABILITY_OF.sub("", heading)]
        return next((code for name in names if (code := self.code(canonical(name))) >= 0), None)


def find_classes(files: list[Contents], truths: list[Contents], given: Sequence[str] | None) -> ClassLabels:
    """The classes that are given, or else those of the class columns, or of the truth and the votes."""
    if given is not None:
        return ClassLabels(_typed([str(label).strip() for label in given]), is_given=True)
    widths = [max(scores.shape[1], 2) for _, _, scores in all_scores(files)]
    votes = [(file, votes) for file, _, votes in all_votes(files)]
    true_labels = [(file, file.truth.labels) for file in truths if file.truth]
    known = _spellings(true_labels or votes, true_labels[:1] + votes, widths[0] if widths else None)
    headed = [output.headings for _, output, _ in all_scores(files) if len(output.headings or ()) > 1]
    if true_labels and votes and not widths:
        known |= _shared_votes(votes, known)
    labels = list(known.values())
    if headed:
        find = category_finder(list(known))
        names = without_affixes(headed[0] or [], known)
        labels = [name if (code := find(canonical(name))) is None else labels[code] for name in names]
    elif widths and len(known) != widths[0]:
        numbered = [str(k) for k in range(widths[0])]
        if not known or 2 * len(known.keys() & numbered) > len(known):
            labels = numbered
    if not 1 < len(labels) <= MAX_CLASSES:
        raise InputError(
            f"The {'truth' if truths else 'predictions'} for {files[0].path} gave {len(labels):,} class(es): "
            f"{preview(labels)}. List the classes with --classes, or check --target and --key."
        )
    return ClassLabels(np.sort(_typed(labels)), is_given=False)


Labels = Sequence[tuple[Contents, Categorical]]


def _spellings(sources: Labels, everything: Labels, n_classes: int | None) -> dict[str, str]:
    """The labels by their values. Of those that differ only in case or Unicode form, the commonest stands for all.

    They stay apart if the members tell them apart.
    """
    counts: Counter[str] = Counter()
    labels: dict[str, str] = {}
    for _, words in sources:
        uses = np.bincount(words.codes, minlength=len(words.values)).tolist()
        for value, word, count in sorted(zip(words.values, words.spellings, uses, strict=True), key=lambda x: -x[2]):
            if value:
                counts[value] += count
                labels.setdefault(value, word if value in ("true", "false") else value)
    if len(labels) == n_classes:
        return dict(sorted(labels.items()))
    usual = usual_spellings(counts, lambda alike: _are_told_apart(alike, everything))
    return {value: labels[value] for value in usual}


def _shared_votes(votes: Labels, known: dict[str, str]) -> dict[str, str]:
    """The classes that the truth lacks, and that two votes give to one row. A lone vote may be a typo."""
    labels = _spellings(votes, votes, None)
    find = category_finder(list(known))
    others = [value for value in labels if find(value) is None and value != "-1"]
    if not others or len(others) == len(labels):
        return {}
    code_of = {value: code for code, value in enumerate(others)}
    rows = np.concatenate([file.rows for file, _ in votes])
    codes = np.concatenate([words.encode(code_of) for _, words in votes])
    pairs, counts = np.unique(np.c_[rows, codes][(codes >= 0) & (rows >= 0)], axis=0, return_counts=True)
    return {others[code]: labels[others[code]] for code in np.unique(pairs[counts > 1, 1]).tolist()}


def _are_told_apart(spellings: Sequence[str], columns: Labels) -> bool:
    """Whether those who name a row by one of the spellings tend to use the same one."""
    code_of = {word: code for code, word in enumerate(spellings)}
    rows = np.concatenate([file.rows for file, _ in columns])
    return are_dependent(rows, np.concatenate([words.encode(code_of) for _, words in columns]))


def _typed(labels: list[str]) -> np.ndarray:
    integers = [to_integer(label, ".") for label in labels]
    return np.array(labels) if None in integers else np.array(integers, np.int64)


def without_affixes(headings: Sequence[str], known: Iterable[str]) -> list[str]:
    """The classes in headings such as proba_cat and proba_dog: those that fit the known labels best."""
    prefix = common_start(headings)
    suffix = common_start([heading[::-1] for heading in headings])[::-1]

    def cut(start: int, end: int) -> list[str]:
        return [heading[start : len(heading) - end] for heading in headings]

    cuts = [cut(start, end) for start in range(len(prefix) + 1) for end in range(len(suffix) + 1)]
    # With no labels to go by, whole words are cut off, or else all that comes before a number.
    start = max((mark.end() for mark in _SEPARATOR.finditer(prefix)), default=0)
    end = next((len(suffix) - mark.start() for mark in _SEPARATOR.finditer(suffix)), 0)
    numbered = [names for names in cuts if all(re.fullmatch(r"-?\d+(\.0)?", name) for name in names)]
    known = {folded(word) for word in known}
    options = [*numbered[:1], cut(start, end), *cuts]
    return max(options, key=lambda names: len(known & {folded(canonical(name)) for name in names}))
