"""Open a model file of either format, and write format 1: a zip of a JSON manifest and raw arrays. No code is run."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fewvote.errors import InputError
from fewvote.model.arrays import Arrays, Fields, check_sizes, checked_layout, narrowed
from fewvote.model.compact import SIGNATURE, unpack_compact

FORMAT_VERSION = 1


def pack(manifest: dict[str, Any], arrays: Arrays) -> bytes:
    arrays = {name: narrowed(array) for name, array in arrays.items()}
    layout = {name: [array.dtype.str, list(array.shape)] for name, array in arrays.items()}
    text = json.dumps({"fewvote": FORMAT_VERSION, **manifest, "arrays": layout}, separators=(",", ":")).encode()
    data = b"".join(array.tobytes() for array in arrays.values())
    check_sizes(len(text), len(data))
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
            yield unpack_compact(file.read()) if file.read(len(SIGNATURE)) == SIGNATURE else _unzip(file)
        except MemoryError as error:
            raise InputError(f"Cannot load {path}: it unpacks to more than the memory that is free.") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            raise InputError(f"Cannot load {path}: it is cut off, damaged or not a fewvote model file.") from error
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            raise InputError(f"Cannot load {path}: it is damaged or not a fewvote model file ({error}).") from error


def is_model_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE or zipfile.is_zipfile(file)


def _unzip(file: BinaryIO) -> tuple[Fields, Arrays]:
    with zipfile.ZipFile(file) as archive:
        entries = archive.getinfo("manifest.json"), archive.getinfo("arrays")
        check_sizes(*(entry.file_size for entry in entries))
        text, data = (_read(archive, entry) for entry in entries)
    manifest = json.loads(text)
    if manifest["fewvote"] != FORMAT_VERSION:
        raise InputError(f"its format version is {manifest['fewvote']!r}, which needs a newer fewvote")
    return manifest, _split(data, manifest["arrays"])


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    with archive.open(entry) as content:
        return content.read(entry.file_size)  # a bound on what is inflated, even if the stated size lies


def _split(data: bytes, layout: dict[str, Any]) -> Arrays:
    arrays = {}
    start = 0
    for name, (dtype, shape) in checked_layout(layout).items():
        count = math.prod(shape)
        if count * dtype.itemsize > len(data) - start:
            raise InputError(f"the stated size of {name!r} is impossible")
        raw = np.frombuffer(data, dtype, count, start).reshape(shape)
        arrays[name] = raw.view(np.uint8) != 0 if dtype.kind == "b" else raw.astype(dtype.newbyteorder("="))
        start += raw.nbytes
    if start != len(data):
        raise InputError("its arrays do not have their stated sizes")
    return arrays
