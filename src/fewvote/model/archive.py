"""The model file: a zip of a JSON manifest and raw little-endian arrays. Opening one runs no code."""

import io
import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fewvote.errors import InputError

FORMAT_VERSION = 1
MAX_BYTES = 2**31  # unpacked
MAX_MANIFEST_BYTES = 2**26
_ARRAY_TYPE = re.compile(r"[<|][biuf][1248]")

Fields = dict[str, Any]
Arrays = dict[str, np.ndarray]


def pack(manifest: dict[str, Any], arrays: Arrays) -> bytes:
    arrays = {name: _narrowed(array) for name, array in arrays.items()}
    layout = {name: [array.dtype.str, list(array.shape)] for name, array in arrays.items()}
    text = json.dumps({"fewvote": FORMAT_VERSION, **manifest, "arrays": layout}, separators=(",", ":")).encode()
    data = b"".join(array.tobytes() for array in arrays.values())
    _check_sizes(len(text), len(data))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in (("manifest.json", text), ("arrays", data)):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # undated, so saves are identical
    return packed.getvalue()


@contextmanager
def unpack(path: Any) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Whatever goes wrong while the contents are being made into a model is reported as damage to the file."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                entries = archive.getinfo("manifest.json"), archive.getinfo("arrays")
                _check_sizes(*(entry.file_size for entry in entries))
                text, data = (_read(archive, entry) for entry in entries)
            manifest = json.loads(text)
            if manifest["fewvote"] != FORMAT_VERSION:
                raise InputError(f"its format version is {manifest['fewvote']!r}, which needs a newer fewvote")
            yield manifest, _split(data, manifest["arrays"])
        except MemoryError as error:
            raise InputError(f"Cannot load {path}: it unpacks to more than the memory that is free.") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            raise InputError(f"Cannot load {path}: it is cut off, damaged or not a fewvote model file.") from error
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            raise InputError(f"Cannot load {path}: it is damaged or not a fewvote model file ({error}).") from error


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    with archive.open(entry) as content:
        return content.read(entry.file_size)  # a bound on what is inflated, even if the stated size lies


def _split(data: bytes, layout: dict[str, Any]) -> Arrays:
    arrays, start = {}, 0
    for name, (dtype, shape) in layout.items():
        if not _ARRAY_TYPE.fullmatch(dtype) or len(shape) > 3 or not all(type(n) is int and n >= 0 for n in shape):
            raise InputError(f"the stated shape or type of {name!r} is impossible")
        dtype, count = np.dtype(dtype), math.prod(shape)
        if count * dtype.itemsize > len(data) - start:
            raise InputError(f"the stated size of {name!r} is impossible")
        raw = np.frombuffer(data, dtype, count, start).reshape(shape)
        arrays[name] = raw.view(np.uint8) != 0 if dtype.kind == "b" else raw.astype(dtype.newbyteorder("="))
        start += raw.nbytes
    if start != len(data):
        raise InputError("its arrays do not have their stated sizes")
    return arrays


def _narrowed(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "iu":
        array = array.astype(np.min_scalar_type(min(int(array.min(initial=0)), -1 - int(array.max(initial=0)))))
    return array.astype(array.dtype.newbyteorder("<"), copy=False)


def _check_sizes(manifest: int, arrays: int) -> None:
    if manifest > MAX_MANIFEST_BYTES or arrays > MAX_BYTES:
        raise InputError(
            f"a model file may unpack to {MAX_BYTES:,} bytes of arrays and {MAX_MANIFEST_BYTES:,} of names at most"
        )
