"""The user's rows in two forms: as the features that a student reads, and as the teacher takes them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse

from fewvote.data.containers import is_frame
from fewvote.data.features.frames import encode_rows
from fewvote.data.raw_column import has_category_type, numbers_of
from fewvote.errors import InputError
from fewvote.model.categories import whole_numbers
from fewvote.model.columns import UNKNOWN_CATEGORY, Columns
from fewvote.model.derived import Derived
from fewvote.shrinking.students.teacher import UNKNOWN
from fewvote.shrinking.teachers.inference import TeacherInference, UnreadableError
from fewvote.shrinking.teachers.usage import Usage


class Inputs(ABC):
    """`features` are the real rows as `columns` encodes them. `is_read` marks those that the teacher does not drop."""

    def __init__(self, columns: Columns, features: Any, own_codes: Sequence[int] = ()) -> None:
        self.columns = columns
        self.features = features
        self.is_code = columns.is_code
        self.is_code[list(own_codes)] = True
        self.is_read = np.ones(columns.n_features, bool)
        derived = [columns.place_of(feature.column) for feature in columns.derived]
        self.sources = np.array([*range(columns.count), *derived], np.intp)

    def drop(self, dropped: Sequence[Derived]) -> None:
        """Do without these derived features."""
        derived = self.columns.derived
        is_kept = np.array([True] * self.columns.count + [feature not in dropped for feature in derived])
        self.columns = replace(self.columns, derived=[feature for feature in derived if feature not in dropped])
        self.features = np.ascontiguousarray(self.features[:, is_kept])
        self.is_code = self.is_code[is_kept]
        self.is_read = self.is_read[is_kept]
        self.sources = self.sources[is_kept]

    @property
    def unknown_codes(self) -> dict[int, float]:
        """For each column of categories, the student's code for one that no real row has."""
        codes = {}
        for place in np.flatnonzero(self.is_code).tolist():
            words = self._categories(place)
            is_known = ~np.isnan(self.features[:, place])
            own = self.features[is_known, place].max(initial=-1) + 1 if words is None else len(words)
            codes[place] = np.nan if whole_numbers(words or []) else float(own)
        return codes

    def with_cells(self, rows: Any, features: Any, place: int, cells: np.ndarray) -> Any:
        """Rows for the teacher with an `Edit` made. `features` have it already."""
        return rows

    def _categories(self, place: int) -> list[str] | None:
        return self.columns.categories.get(self.columns.names[place]) if self.columns.names else None

    def _unknown_cell(self, place: int) -> Any:
        words = self._categories(place)
        levels = whole_numbers(words or [])
        return (
            int(self.unknown_codes[place]) if words is None else UNKNOWN_CATEGORY if levels is None else max(levels) + 1
        )

    def edited(self, rows: np.ndarray, place: int, edit: Callable[[list[Any]], list[Any]]) -> Any:
        """Real rows for the teacher, in which one column's cells have gone through `edit`."""
        raise NotImplementedError

    @abstractmethod
    def for_teacher(self, features: Any, picks: np.ndarray | None) -> Any:
        """Synthetic rows in the user's own container and types. See `Teacher` for the arguments."""


class SparseInputs(Inputs):
    def __init__(self, X: Any) -> None:
        super().__init__(Columns(X.shape[1]), X.astype(np.float32))
        self._container = type(X)
        self._dtype = X.dtype

    def for_teacher(self, features: Any, picks: np.ndarray | None) -> Any:
        return self._container(features, dtype=self._dtype)


class ArrayInputs(Inputs):
    def __init__(self, X: np.ndarray, columns: Columns, own_codes: Sequence[int] = ()) -> None:
        super().__init__(columns, columns.encode(X), own_codes)
        self._X = X

    def for_teacher(self, features: Any, picks: np.ndarray | None) -> Any:
        if picks is None:
            return features.astype(self._X.dtype)
        n_columns = self._X.shape[1]  # rows that came encoded hold the derived features too
        return self._X[picks[:, self.sources[:n_columns]], np.arange(n_columns)]

    def with_cells(self, rows: Any, features: Any, place: int, cells: np.ndarray) -> Any:
        is_encoded = (
            rows.dtype.kind == "f" and self._categories(place) and not whole_numbers(self._categories(place) or [])
        )
        if is_encoded or rows.shape[1] > self.columns.count:
            if (cells == UNKNOWN).any():
                raise InputError("Rows that came encoded have no unknown categories.")
            return features.astype(rows.dtype)
        if rows.dtype.kind != "f" and not _fits(cells, rows.dtype):
            rows = rows.astype(np.float64 if rows.dtype.kind in "biu" else object)
        is_unknown = cells == UNKNOWN
        rows[~is_unknown, place] = cells[~is_unknown]
        if is_unknown.any():
            rows[is_unknown, place] = self._unknown_cell(place)
        return rows

    def edited(self, rows: np.ndarray, place: int, edit: Callable[[list[Any]], list[Any]]) -> Any:
        X = self._X[rows]
        X[:, place] = edit(list(X[:, place]))
        return X


class FrameInputs(Inputs):
    def __init__(self, X: Any, kept: list[Any], columns: Columns, own_codes: Sequence[int] = ()) -> None:
        """`kept` are the frame's names for the student's columns."""
        super().__init__(columns, encode_rows(columns, X), own_codes)
        frame = nw.from_native(X, eager_only=True)
        self._kept = kept
        place_of = {name: place for place, name in enumerate(kept)}
        # A column that the teacher drops must still be there, and may hold any value.
        self._series = [(frame.get_column(name), place_of.get(name, 0)) for name in frame.columns]

    def for_teacher(self, features: Any, picks: np.ndarray | None) -> Any:
        assert picks is not None
        gathered = [nw.maybe_reset_index(series[picks[:, place]]).to_frame() for series, place in self._series]
        return nw.concat(gathered, how="horizontal").to_native()

    def with_cells(self, rows: Any, features: Any, place: int, cells: np.ndarray) -> Any:
        frame = nw.from_native(rows, eager_only=True)
        name = self._kept[place]
        old = frame.get_column(name)
        is_unknown = cells == UNKNOWN
        if is_unknown.any():
            values: Any = [self._unknown_cell(place) if unknown else None for unknown in is_unknown]
            new = nw.new_series(name, values, backend=frame.implementation)
            new = new.cast(nw.Categorical) if has_category_type(old) else new
        elif np.isnan(cells).all():
            new = old
        else:
            own_type = old.to_numpy().dtype
            values = cells.astype(own_type if own_type.kind == "f" or _fits(cells, own_type) else np.float64)
            new = nw.new_series(name, values, backend=frame.implementation)
        if np.isnan(cells).any():  # as that library writes a gap in that type
            is_kept = nw.new_series("kept", ~np.isnan(cells), backend=frame.implementation)
            pair = nw.concat([new.alias("new").to_frame(), is_kept.to_frame()], how="horizontal")
            new = pair.select(nw.when(nw.col("kept")).then(nw.col("new"))).get_column("new").alias(name)
        series = [new if other == name else frame.get_column(other) for other in frame.columns]
        return nw.concat([own.to_frame() for own in series], how="horizontal").to_native()

    def edited(self, rows: np.ndarray, place: int, edit: Callable[[list[Any]], list[Any]]) -> Any:
        gathered = [nw.maybe_reset_index(series[rows]) for series, _ in self._series]
        name = self._kept[place]
        edited = [
            series.scatter(list(range(len(rows))), edit(series.to_list())) if series.name == name else series
            for series in gathered
        ]
        return nw.concat([series.to_frame() for series in edited], how="horizontal").to_native()


def inputs_of(model: Any, X: Any, columns: Columns | None = None) -> Inputs:
    """`columns` is what X was encoded with, if it was."""
    if issparse(X):
        return SparseInputs(X.tocsr())
    if is_frame(X):
        return _frame_inputs(model, X, columns)
    if isinstance(X, list | tuple) and isinstance(X[0], list | tuple | np.ndarray):
        X = np.array(X, object if any(isinstance(cell, str) for cell in X[0]) else None)
    if not isinstance(X, np.ndarray) or X.ndim != 2:
        raise UnreadableError("its rows are not a table")
    if columns is not None:
        return ArrayInputs(np.asarray(X), columns)
    return _array_inputs(model, np.asarray(X))


def _array_inputs(model: Any, X: np.ndarray) -> Inputs:
    """Columns go by position, so even those that the teacher drops keep their place."""
    names = [f"x{place}" for place in range(X.shape[1])]
    usage = _usage(model, list(range(len(names))))
    inference = TeacherInference()
    for place in sorted(usage.categorical) if np.can_cast(X.dtype, np.float32) else range(len(names)):
        if place in usage.read:
            inference.add_cells(names[place], X[:, place], place in usage.categorical)
        elif numbers_of(X[:, place]) is None:
            inference.categories[names[place]] = []
    inputs = ArrayInputs(X, inference.columns(names, has_names=False), inference.places_of_codes(names))
    inputs.is_read = np.isin(inputs.sources, list(usage.read))
    return inputs


def _frame_inputs(model: Any, X: Any, given: Columns | None) -> Inputs:
    frame = nw.from_native(X, eager_only=True)
    if given is not None and given.n_features == given.count == len(frame.columns) and not given.categories:
        return FrameInputs(X, frame.columns, given)
    usage = _usage(model, frame.columns)
    has_names = all(isinstance(name, str) for name in frame.columns)
    kept = [name for name in frame.columns if name in usage.read or not has_names]
    inference = TeacherInference()
    for name in kept:
        inference.add_series(frame.get_column(name), name in usage.categorical)
    names = list(map(str, kept))
    return FrameInputs(X, kept, inference.columns(names, has_names), inference.places_of_codes(names))


def _usage(model: Any, columns: list[Any]) -> Usage:
    usage = Usage.of(model, columns)
    if usage.reads_free_text:
        raise UnreadableError("it reads free text")
    return usage


def _fits(cells: np.ndarray, dtype: np.dtype) -> bool:
    """Whether a type of whole numbers holds them."""
    with np.errstate(invalid="ignore"):
        return dtype.kind in "biu" and bool((cells.astype(dtype) == cells).all())
