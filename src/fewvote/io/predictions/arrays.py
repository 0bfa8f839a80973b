"""Read predictions and truth from NumPy's .npy files."""

import gzip
import zlib
from pathlib import Path

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions.categorical import Categorical
from fewvote.io.predictions.contents import Contents, MemberOutput, sums_to_one
from fewvote.io.predictions.format import Hints
from fewvote.validation.task import CLASSIFICATION, REGRESSION, has_fractions, task_of

MAX_LOADED_BYTES = 2**20  # a larger file is mapped into memory


def is_array(path: Path) -> bool:
    return path.name.lower().endswith((".npy", ".npy.gz"))


def holds_labels(path: Path) -> bool:
    array = _load(path)
    return array.shape[1:] in ((), (1,)) and not has_fractions(array)


def read_array_truth(path: Path, task: str | None) -> Contents:
    truth = _load(path)
    file = _empty_contents(path, len(truth))
    file.task = task_of(truth.ravel(), task)
    if truth.shape[1:] not in ((), (1,)) or (file.task == CLASSIFICATION and has_fractions(truth)):
        what = "number" if file.task == REGRESSION else "label"
        raise InputError(f"{path} holds {truth.dtype} with shape {truth.shape}, but the truth is one {what} a row.")
    if file.task == REGRESSION:
        file.true_numbers = _as_numbers(path, truth).astype(np.float64).ravel()
    else:
        file.truth = Categorical.of_array(truth.ravel())
    return file


def read_array(path: Path, name: str, hints: Hints) -> Contents:
    array = _load(path)
    format = hints.format
    array = array[:, None] if array.ndim == 1 else array
    is_numeric = array.dtype.kind in "biuf"
    holds_numbers = format.task == REGRESSION or (is_numeric and hints.true_numbers is not None)
    array = _as_numbers(path, array) if holds_numbers else array
    if array.ndim > 3 or (not is_numeric and (array.ndim == 3 or format.values not in (None, "labels"))):
        raise InputError(
            f"{path} holds {array.dtype} with shape {array.shape}. Save labels as (rows,), and "
            "probabilities as (rows,), (rows, classes) or (members, rows, classes)."
        )
    parts: list[Categorical | np.ndarray]
    if array.ndim == 3:
        parts = list(array)
    elif holds_numbers or (
        format.values != "labels" and is_numeric and (format.values or has_fractions(array) or sums_to_one(array))
    ):
        parts = list(array.T[:, :, None]) if format.layout == "wide" else [array]
    elif array.shape[1] == 1 or format.layout == "wide":
        parts = [Categorical.of_array(column) for column in array.T]
    else:
        raise InputError(
            f"{path} holds labels with shape {array.shape}. If that is (rows, members), pass --layout wide; "
            "if they are scores, pass --values."
        )
    file = _empty_contents(path, array.shape[-2])
    file.task = REGRESSION if holds_numbers else CLASSIFICATION
    if len(parts) == 1:
        file.outputs = [MemberOutput(name, parts[0])]
    else:
        file.layout = "wide"
        file.outputs = [MemberOutput(str(i) if hints.is_alone else f"{name}/{i}", part) for i, part in enumerate(parts)]
    return file


def _as_numbers(path: Path, array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise InputError(f"{path} holds {array.dtype}, such as {str(array.flat[0])!r}, and not numbers.")
    return array


def _empty_contents(path: Path, n_rows: int) -> Contents:
    return Contents(path, n_rows, lambda row: f"{path}, index {row}")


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
