"""Settle the classes, and which column of probabilities is which class."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions.headings import is_class_prefix, is_probability
from fewvote.io.predictions.sheet import Output, Sheet
from fewvote.io.predictions.words import Words, meaning
from fewvote.io.spelling import to_integer
from fewvote.model.classes import MAX_CLASSES
from fewvote.text import folded, preview

MAX_SLIP_SHARE = 0.02


class Classes:
    """The class labels, and the position of each however it is spelled."""

    def __init__(self, labels: np.ndarray, is_given: bool) -> None:
        self.labels, self.is_given = labels, is_given
        self.code_of = {meaning(str(label)): k for k, label in enumerate(labels.tolist())}
        if len(self.code_of) < len(labels):
            raise InputError(f"The classes {preview(labels, 12)} hold duplicates. Check --classes.")
        self._alike: dict[str, list[int]] = {}
        for word, code in self.code_of.items():
            self._alike.setdefault(folded(word), []).append(code)

    def __len__(self) -> int:
        return len(self.labels)

    def __str__(self) -> str:
        return preview(self.labels, 12)

    def code(self, word: str) -> int:
        """The class of this meaning, in any letter case or Unicode form that fits only one; or -1."""
        if word in self.code_of:
            return self.code_of[word]
        alike = self._alike.get(folded(word), ())
        return alike[0] if len(alike) == 1 else -1

    def encode(self, words: Words) -> np.ndarray:
        return words.encode({word: self.code(word) for word in words.meanings})

    def order(self, sheet: Sheet, output: Output, width: int) -> list[int]:
        """The column of each class. A lone column counts as the second of two, the first being its complement."""
        if max(width, 2) != len(self):
            raise InputError(
                f"{sheet.path} has {width} column(s) of probabilities for {output.name!r}, but there are "
                f"{len(self)} classes: {self}. Check --classes, --layout and --values."
            )
        if output.columns is None:
            return list(range(len(self)))
        if width == 1:
            return [1, 0] if self.named_class(output.columns[0]) == 0 else [0, 1]
        names = [meaning(name) for name in without_affixes(output.columns, self.code_of)]
        if sorted(codes := list(map(self.code, names))) == list(range(width)):
            return np.argsort(codes).tolist()
        if self.is_given and names == [str(k) for k in range(width)]:
            return list(range(width))
        raise InputError(
            f"{sheet.path} has the class columns {preview(output.columns, 12)}, but the classes are {self}. "
            "Rename the columns or, if they are numbered from 0, list their classes with --classes."
        )

    def named_class(self, heading: str) -> int | None:
        """The class in a heading such as proba_no."""
        heading = heading.removesuffix(")")
        for cut in range(len(heading)):
            if (not cut or is_probability(heading[:cut])) and (code := self.code(meaning(heading[cut:]))) >= 0:
                return code
        return None


def find_classes(sheets: list[Sheet], truths: list[Words], given: Sequence[str] | None) -> Classes:
    """The classes that are given, or else those of the class columns, of the truth, or of the votes."""
    if given is not None:
        return Classes(_typed([str(label).strip() for label in given]), is_given=True)
    outputs = [output for sheet in sheets for output in sheet.outputs]
    known = _spellings(truths or [output.values for output in outputs if isinstance(output.values, Words)])
    widths = [max(output.values.shape[1], 2) for output in outputs if isinstance(output.values, np.ndarray)]
    headed = [output.columns for output in outputs if len(output.columns or ()) > 1]
    labels = list(known.values())
    if headed:
        spelled = {folded(value): word for value, word in known.items()} | known
        names = without_affixes(headed[0] or [], known)
        labels = [spelled.get(meaning(name), spelled.get(folded(name), name)) for name in names]
    elif widths and len(known) != widths[0]:
        numbered = [str(k) for k in range(widths[0])]
        if not known or 2 * len(known.keys() & numbered) > len(known):
            labels = numbered
    if not 1 < len(labels) <= MAX_CLASSES:
        raise InputError(
            f"The {'truth' if truths else 'predictions'} for {sheets[0].path} gave {len(labels):,} class(es): "
            f"{preview(labels)}. List the classes with --classes, or check --target and --key."
        )
    return Classes(np.sort(_typed(labels)), is_given=False)


def _spellings(columns: Iterable[Words]) -> dict[str, str]:
    """The labels by their meanings. Of those that differ only in case or Unicode form, the commonest stands for all."""
    counts: Counter[str] = Counter()
    labels: dict[str, str] = {}
    for words in columns:
        uses = np.bincount(words.codes, minlength=len(words.meanings)).tolist()
        for value, word, count in sorted(zip(words.meanings, words.spellings, uses, strict=True), key=lambda x: -x[2]):
            if value:
                counts[value] += count
                labels.setdefault(value, word if value in ("true", "false") else value)
    commonest: dict[str, str] = {}
    for value, count in counts.most_common():
        usual = commonest.setdefault(folded(value), value)
        # Single letters, such as a and A, may be two classes, unless one is so rare that it is a slip.
        is_own_letter = len(value) == len(usual) == 1 and count > max(1, MAX_SLIP_SHARE * counts[usual])
        if value != usual and not is_own_letter:
            del labels[value]
    return dict(sorted(labels.items()))


def _typed(labels: list[str]) -> np.ndarray:
    integers = [to_integer(label, ".") for label in labels]
    return np.array(labels) if None in integers else np.array(integers, np.int64)


def _common_start(words: list[str]) -> str:
    return words[0][: len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*words, strict=False))))]


def without_affixes(headings: list[str], known: Iterable[str]) -> list[str]:
    """The classes in headings such as proba_cat and proba_dog: those that fit the known labels best."""
    prefix, suffix = _common_start(headings), _common_start([heading[::-1] for heading in headings])[::-1]

    def cut(start: int, end: int) -> list[str]:
        return [heading[start : len(heading) - end] for heading in headings]

    cuts = [cut(start, end) for start in range(len(prefix) + 1) for end in range(len(suffix) + 1)]
    starts = [mark.end() for mark in re.finditer(r"[_ .:(=]", prefix) if is_class_prefix(prefix[: mark.end()])]
    usual = cut(max(starts, default=0), suffix.endswith(")") and "(" in prefix)
    numbered = [names for names in cuts if all(re.fullmatch(r"-?\d+", name) for name in names)]
    known = {folded(word) for word in known}
    options = [*([] if starts or not is_class_prefix(prefix) else numbered[:1]), usual, *cuts]
    return max(options, key=lambda names: len(known & {folded(meaning(name)) for name in names}))
