"""Read predictions and truth from NumPy's .npy files."""

import gzip
import zlib
from functools import cached_property
from pathlib import Path

import numpy as np

from fewvote.blending.files.categorical import Categorical
from fewvote.blending.files.column import Column
from fewvote.blending.files.contents import Contents, Member, sums_to_one
from fewvote.blending.files.format import PredictionFormat
from fewvote.data.find_task import has_fractions
from fewvote.errors import InputError
from fewvote.questions import Answer, Question

MAX_LOADED_BYTES = 2**20  # a larger file is mapped into memory
SAMPLED_ROWS = 1000


class ArrayColumn(Column):
    def __init__(self, path: Path, values: np.ndarray) -> None:
        self.name = ""
        self.path = path
        self.values = values

    @cached_property
    def labels(self) -> Categorical:
        return Categorical.of_array(self.values)

    @property
    def numbers(self) -> np.ndarray:
        if self.values.dtype.kind == "f":
            return self.values
        return self.values.astype(np.float64) if self.is_numeric else np.full(len(self.values), np.nan)

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind in "biuf"

    def checked_numbers(self) -> np.ndarray:
        if not self.is_numeric:
            raise InputError(
                f"{self.path} holds {self.values.dtype}, such as {str(self.values[0])!r}, and not numbers."
            )
        return self.numbers


def is_array(path: Path) -> bool:
    return path.name.lower().endswith((".npy", ".npy.gz"))


def read_array(path: Path) -> Contents:
    array = _load(path)
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim > 3 or (array.ndim == 3 and array.dtype.kind not in "biuf"):
        raise InputError(
            f"{path} holds {array.dtype} with shape {array.shape}. Save labels as (rows,), and "
            "probabilities as (rows,), (rows, classes) or (members, rows, classes)."
        )
    return Contents(path, array.shape[-2], lambda row: f"{path}, index {row}", array=array)


def array_truth(path: Path, array: np.ndarray) -> Column:
    if array.shape[1:] != (1,):
        raise InputError(f"{path} holds {array.dtype} with shape {array.shape}, but the truth is one value a row.")
    return ArrayColumn(path, array[:, 0])


def array_members(file: Contents, array: np.ndarray, format: PredictionFormat, is_alone: bool) -> list[Member]:
    parts: list[Column | np.ndarray]
    if array.ndim == 3:
        parts = list(array)
    elif array.shape[1] == 1 or format.layout == "wide":
        parts = [ArrayColumn(file.path, column) for column in array.T]
    elif _holds_classes(array[:SAMPLED_ROWS], format):
        parts = [array]
    else:
        answers = [Answer("each column is a member", {"layout": "wide"})] if format.layout is None else []
        answers += [Answer(f"they are {values}", {"values": values}) for values in ("probabilities", "logits")]
        raise Question(
            f"{file.path} holds {array.dtype} with shape {array.shape}, and its rows do not sum to 1.", answers
        )
    if len(parts) == 1:
        return [Member(file.name, parts[0])]
    file.layout = "wide" if array.ndim == 2 else file.layout
    return [Member(str(i) if is_alone else f"{file.name}/{i}", part) for i, part in enumerate(parts)]


def _holds_classes(rows: np.ndarray, format: PredictionFormat) -> bool:
    if rows.dtype.kind not in "biuf" or format.values == "labels":
        return False
    return format.values is not None or sums_to_one(rows) or (format.layout == "files" and has_fractions(rows))


def _load(path: Path) -> np.ndarray:
    try:
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
        elif path.stat().st_size > MAX_LOADED_BYTES:
            array = np.lib.format.open_memmap(path, "r")
        else:
            with path.open("rb") as plain:
                array = np.lib.format.read_array(plain, allow_pickle=False)
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path} as an array of numbers or strings: {error}") from error
    if not array.ndim or not array.size:
        raise InputError(f"{path} is empty: its shape is {array.shape}.")
    return array
