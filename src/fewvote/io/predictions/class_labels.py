"""Settle the classes, and which column of probabilities is which class."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions.categorical import Categorical
from fewvote.io.predictions.contents import Contents, MemberOutput, all_scores, all_votes
from fewvote.io.predictions.headings import is_class_prefix, is_probability
from fewvote.io.spelling import canonical, to_integer
from fewvote.model.categories import category_finder, usual_spellings
from fewvote.model.classes import MAX_CLASSES
from fewvote.text import folded, preview

# Judges who write No and no mean one class, so case sets apart only single letters, as in the answers a and A.
MAX_CASED_LENGTH = 1
MIN_CASED_SHARE = 0.02

_NESTED_SCORES = re.compile(r"(^|\.)(scores|probs|probas?|probabilities|logits)\.", re.IGNORECASE)  # output.scores.cat
_NESTED_SCORE = re.compile(r"\.(score|p|proba?|probability|logit)$", re.IGNORECASE)  # output.cat.score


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
        heading = heading.removesuffix(")")
        for cut in range(len(heading)):
            if (not cut or is_probability(heading[:cut])) and (code := self.code(canonical(heading[cut:]))) >= 0:
                return code
        return None


def find_classes(files: list[Contents], truths: list[Categorical], given: Sequence[str] | None) -> ClassLabels:
    """The classes that are given, or else those of the class columns, of the truth, or of the votes."""
    if given is not None:
        return ClassLabels(_typed([str(label).strip() for label in given]), is_given=True)
    known = _spellings(truths or [votes for _, _, votes in all_votes(files)])
    widths = [max(scores.shape[1], 2) for _, _, scores in all_scores(files)]
    headed = [output.headings for _, output, _ in all_scores(files) if len(output.headings or ()) > 1]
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


def _spellings(columns: Iterable[Categorical]) -> dict[str, str]:
    """The labels by their values. Of those that differ only in case or Unicode form, the commonest stands for all."""
    counts: Counter[str] = Counter()
    labels: dict[str, str] = {}
    for words in columns:
        uses = np.bincount(words.codes, minlength=len(words.values)).tolist()
        for value, word, count in sorted(zip(words.values, words.spellings, uses, strict=True), key=lambda x: -x[2]):
            if value:
                counts[value] += count
                labels.setdefault(value, word if value in ("true", "false") else value)
    usual = usual_spellings(counts, max_cased_length=MAX_CASED_LENGTH, min_cased_share=MIN_CASED_SHARE)
    return {value: labels[value] for value in usual}


def _typed(labels: list[str]) -> np.ndarray:
    integers = [to_integer(label, ".") for label in labels]
    return np.array(labels) if None in integers else np.array(integers, np.int64)


def _common_start(words: Sequence[str]) -> str:
    return words[0][: len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*words, strict=False))))]


def without_affixes(headings: Sequence[str], known: Iterable[str]) -> list[str]:
    """The classes in headings such as proba_cat and proba_dog: those that fit the known labels best."""
    prefix = _common_start(headings)
    suffix = _common_start([heading[::-1] for heading in headings])[::-1]

    def cut(start: int, end: int) -> list[str]:
        return [heading[start : len(heading) - end] for heading in headings]

    cuts = [cut(start, end) for start in range(len(prefix) + 1) for end in range(len(suffix) + 1)]
    starts = [mark.end() for mark in re.finditer(r"[_ .:(=]", prefix) if is_class_prefix(prefix[: mark.end()])]
    usual = cut(max(starts, default=0), suffix.endswith(")") and "(" in prefix)
    if field := _NESTED_SCORES.search(prefix):
        usual = cut(field.end(), 0)
    elif "." in prefix and (field := _NESTED_SCORE.search(suffix)):
        usual = cut(prefix.rindex(".") + 1, len(field[0]))
    numbered = [names for names in cuts if all(re.fullmatch(r"-?\d+", name) for name in names)]
    known = {folded(word) for word in known}
    options = [*([] if starts or not is_class_prefix(prefix) else numbered[:1]), usual, *cuts]
    return max(options, key=lambda names: len(known & {folded(canonical(name)) for name in names}))
