"""The container of blends, and of all files in format 1: a zip of a JSON manifest and raw arrays."""

import io
import json
import math
import zipfile
from typing import Any, BinaryIO

import numpy as np

from fewvote.errors import InputError
from fewvote.model.arrays import Arrays, Fields, check_sizes, checked_layout, narrowed

FORMAT_VERSION = 2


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


def unzip(file: BinaryIO) -> tuple[Fields, Arrays]:
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.getinfo("manifest.json"), archive.getinfo("arrays")
            check_sizes(*(entry.file_size for entry in entries))
            text, data = (_read(archive, entry) for entry in entries)
    except zipfile.BadZipFile as error:
        raise InputError("it is cut off, or its bytes were changed") from error
    manifest = json.loads(text)
    if manifest["fewvote"] not in (1, FORMAT_VERSION):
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
