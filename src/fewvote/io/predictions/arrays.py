"""Read predictions and truth from NumPy's .npy files."""

import gzip
import zlib
from pathlib import Path

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions.categorical import Categorical
from fewvote.io.predictions.contents import Contents, MemberOutput, has_fractions, sums_to_one
from fewvote.io.predictions.format import Hints

MAX_LOADED_BYTES = 2**20  # a larger file is mapped into memory


def is_array(path: Path) -> bool:
    return path.name.lower().endswith((".npy", ".npy.gz"))


def holds_labels(path: Path) -> bool:
    array = _load(path)
    return array.shape[1:] in ((), (1,)) and not has_fractions(array)


def read_array_truth(path: Path) -> Contents:
    labels = _load(path)
    if labels.shape[1:] not in ((), (1,)) or has_fractions(labels):
        raise InputError(f"{path} holds {labels.dtype} with shape {labels.shape}, but the truth is one label a row.")
    file = _empty_contents(path, len(labels))
    file.truth = Categorical.of_array(labels.ravel())
    return file


def read_array(path: Path, name: str, hints: Hints) -> Contents:
    array = _load(path)
    format = hints.format
    array = array[:, None] if array.ndim == 1 else array
    is_numeric = array.dtype.kind in "biuf"
    if array.ndim > 3 or (not is_numeric and (array.ndim == 3 or format.values not in (None, "labels"))):
        raise InputError(
            f"{path} holds {array.dtype} with shape {array.shape}. Save labels as (rows,), and "
            "probabilities as (rows,), (rows, classes) or (members, rows, classes)."
        )
    parts: list[Categorical | np.ndarray]
    if array.ndim == 3:
        parts = list(array)
    elif format.values != "labels" and is_numeric and (format.values or has_fractions(array) or sums_to_one(array)):
        parts = list(array.T[:, :, None]) if format.layout == "wide" else [array]
    elif array.shape[1] == 1 or format.layout == "wide":
        parts = [Categorical.of_array(column) for column in array.T]
    else:
        raise InputError(
            f"{path} holds labels with shape {array.shape}. If that is (rows, members), pass --layout wide; "
            "if they are scores, pass --values."
        )
    file = _empty_contents(path, array.shape[-2])
    if len(parts) == 1:
        file.outputs = [MemberOutput(name, parts[0])]
    else:
        file.layout = "wide"
        file.outputs = [MemberOutput(str(i) if hints.is_alone else f"{name}/{i}", part) for i, part in enumerate(parts)]
    return file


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
