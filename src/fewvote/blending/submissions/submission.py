"""Fill a sample submission with labels, probabilities or numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewvote.blending.files.format import PredictionFormat
from fewvote.blending.submissions.alignment import match_rows
from fewvote.blending.submissions.label_spellings import class_of, spell_classes
from fewvote.blending.submissions.sample import Sample, read_sample
from fewvote.data.files.output import Batch, TextStyle, resembles_formula, write_table
from fewvote.data.files.spelling import canonical, to_integer
from fewvote.data.files.suffixes import is_tab_separated
from fewvote.errors import InputError
from fewvote.names import may_be_truth
from fewvote.text import preview

_YES_OR_NO = re.compile(r"^(is|has)[_ ]?", re.IGNORECASE)


@dataclass(frozen=True)
class Submission:
    """A sample, and what to write in it."""

    sample: Sample
    takes_labels: bool
    positive: int  # the class whose probability a lone column takes
    by_position: bool
    verbatim: bool

    @classmethod
    def plan(
        cls,
        path: Path,
        classes: np.ndarray | None,
        file_format: PredictionFormat,
        write: str | None,
        wants_labels: bool | None,
        verbatim: bool,
    ) -> "Submission":
        """`write` is the user's word, and `wants_labels` the metric's, which counts where the sample is unclear.

        Numbers have no `classes`, and are written as labels are.
        """
        sample = read_sample(path, classes, file_format.table, file_format.key)
        if classes is None:
            if write is not None:
                raise InputError("--write chooses between labels and probabilities, but these are numbers.")
            return cls(sample, True, 0, file_format.by_position, verbatim)
        takes_labels = _takes_labels(sample, wants_labels) if write is None else write == "labels"
        if not takes_labels and len(sample.outputs) == 1 and len(sample.classes) > 2:
            raise InputError(
                f"{sample.table.path} has one column, {sample.outputs[0]!r}, for the probabilities of "
                f"{len(sample.classes)} classes. Give it a column for each, or pass --write labels."
            )
        return cls(
            sample, takes_labels, _positive_class(sample, file_format.classes), file_format.by_position, verbatim
        )

    def check_ids(self, ids: Batch, n_rows: int) -> None:
        match_rows(self.sample, ids, n_rows, self.by_position)

    def write(self, ids: Batch, labels: np.ndarray, proba: np.ndarray | None, path: Path | None) -> str:
        """Returns a note on what was written. Numbers have no `proba`."""
        table = self.sample.table
        rows, how = match_rows(self.sample, ids, len(labels), self.by_position)
        columns = {name: np.array(ids.spellings, object)[ids.codes] for name, ids in self.sample.ids.items()}
        formulas = [cell for ids in self.sample.ids.values() for cell in ids.spellings if resembles_formula(cell)]
        if proba is None:
            outputs = {self.sample.outputs[0]: labels[rows]}
            contents = f"{'numbers' if labels.dtype.kind == 'f' else 'whole grades'} in {self.sample.outputs[0]!r}"
        else:
            outputs, contents = self._outputs(labels[rows], proba[rows])
        columns |= outputs
        is_parquet = path is not None and path.suffix.lower() == ".parquet"
        if is_parquet:
            columns = {name: _typed(column) for name, column in columns.items()}
        separator = None if path is not None and is_tab_separated(path) else table.separator
        style = TextStyle(separator, table.decimal, table.has_header, self.verbatim)
        write_table([{name: columns[name] for name in table.names}], path, style)
        note = f"Wrote {contents} for the {len(rows):,} rows of {table.path}, joined {how}."
        if formulas and not self.verbatim and not is_parquet:
            note += (
                f" Ids that a spreadsheet would run as formulas got a leading apostrophe: {preview(formulas, 3)}. "
                "To submit them as they are, pass --verbatim."
            )
        return note

    def _outputs(self, labels: np.ndarray, proba: np.ndarray) -> tuple[Batch, str]:
        """The columns of predictions, and what they hold. Under a squared error, `labels` lie between the grades."""
        sample = self.sample
        classes = sample.classes.labels
        code_of = {label: code for code, label in enumerate(classes.tolist())}
        codes = np.array([code_of.get(label, -1) for label in labels.tolist()])
        are_classes = bool((codes >= 0).all())
        if len(sample.outputs) > 1:
            is_one_hot = self.takes_labels and are_classes
            values = (codes[:, None] == np.arange(len(classes))).astype(np.int64) if is_one_hot else proba
            kind = "one-hot labels" if is_one_hot else "probabilities"
            columns = dict(zip(sample.outputs, values.T, strict=True))
            return columns, f"{kind} of {preview(classes)} in {preview(sample.outputs)}"
        (name,) = sample.outputs
        if not self.takes_labels:
            return {
                name: proba[:, self.positive]
            }, f"the probability of {preview(classes[[self.positive]])} in {name!r}"
        if not are_classes:
            return {name: labels}, f"expected grades in {name!r}"
        spellings = spell_classes(sample.table.words(name)[0], sample.classes, sample.table.decimal)
        return {name: np.array(spellings, object)[codes]}, f"labels ({preview(spellings)}) in {name!r}"


def _takes_labels(sample: Sample, wants_labels: bool | None) -> bool:
    values, strays = map(np.concatenate, zip(*map(sample.table.parse, sample.outputs), strict=True))
    values = values[np.isfinite(values)]
    if (values % 1 != 0).any():  # one column cannot hold the probabilities of more classes, but may show a mean grade
        return bool(wants_labels) and len(sample.outputs) == 1 and len(sample.classes) > 2
    if len(sample.outputs) > 1:
        return bool(wants_labels)
    cells = sample.table.words(sample.outputs[0])[0]
    shows_labels = any(class_of(canonical(cell, sample.table.decimal), sample.classes) >= 0 for cell in cells)
    if len(sample.classes) > 2 or (shows_labels and (strays.any() or not np.isin(values, (0, 1)).all())):
        return True
    if wants_labels is None:
        raise InputError(
            f"Column {sample.outputs[0]!r} of {sample.table.path} holds {preview(sorted(cells))}, which may stand for "
            "labels or for probabilities, and no metric says which. Pass --write labels or --write probabilities."
        )
    return wants_labels


def _positive_class(sample: Sample, listed: Sequence[str] | None) -> int:
    """The class that the column is named after, or else the last that the user listed, or else the second."""
    classes = sample.classes
    heading = sample.outputs[0]
    named = classes.named_class(_YES_OR_NO.sub("", heading))
    if named is not None and not may_be_truth(heading):  # a column y is not named after the class Y
        return named
    code = classes.code(canonical(listed[-1])) if listed else -1
    return code if code >= 0 else 1


def _typed(column: np.ndarray) -> np.ndarray:
    """Parquet has types, so text that spells whole numbers goes back to those."""
    if column.dtype != object or not all(str(to_integer(cell, ".")) == cell != "None" for cell in column):
        return column
    return column.astype(np.int64)
