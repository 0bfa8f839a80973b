"""The container of formats 2 and 3: a signature, then one zlib stream of a JSON manifest, a newline and arrays."""

import json
import math
import zlib
from typing import Any

import numpy as np

from fewvote.errors import InputError
from fewvote.model.arrays import MAX_MANIFEST_BYTES, Arrays, Fields, check_sizes, checked_layout, narrowed

SIGNATURE = b"\x89FV"
VERSION = 3
READABLE_VERSIONS = (2, 3)  # 3 only adds fields
MIN_BLOCK_BYTES = 48  # a shorter run of bytes does not pay for a Huffman table of its own
# zlib's preset dictionary, which makes the manifest's keys nearly free. It is part of the format, so it never changes.
DICTIONARY = (
    b'"first_years":{"derived":[{"column":"","kind":"hour","offset":0.0},{"column":"","kind":"weekday","offset":0.0}]'
    b'"dates":{"%Y-%m-%d %H:%M:%S"},"link":"normalize","scale":1.0,"dtype":"object"bool"float64"U"},'
    b'"decision_offsets":[0,"lookups":["lookup_sizes":["|i1",["lookup_values":["|i1",["leaf_rows":["<i2",["<f8",['
    b'{"kind":"model","classes":{"labels":[0,1],"dtype":"int64"},"columns":{"count":,"names":null,"categories":{},'
    b'"dates":{}},"link":"softmax","scale":0.0,"intercepts":[0,],"step":1,"widths":[],"shifts":[],'
    b'"arrays":{"is_split":["|b1",[]],"missing_left":["|b1",[]],"features":["|i1",[]],"thresholds":["<f4",[]],'
    b'"tests":["|i1",[]],"leaves":["|i1",[,1]],"is_indicator":["|b1",[]],"inputs":["|i1",[]],"exponents":["|i1",[]],'
    b'"centres":["<i2",[]],"biases":["|i1",[]],"weights":["|i1",[]]}}\n'
)


def pack_compact(manifest: Fields, arrays: Arrays) -> bytes:
    arrays = {name: narrowed(array) for name, array in arrays.items()}
    layout = {name: [array.dtype.str, list(array.shape)] for name, array in arrays.items()}
    text = json.dumps(manifest | {"arrays": layout}, separators=(",", ":")).encode() + b"\n"
    check_sizes(len(text), sum(array.nbytes for array in arrays.values()))
    compressor = zlib.compressobj(strategy=zlib.Z_FILTERED, zdict=DICTIONARY)
    chunks = [SIGNATURE, bytes([VERSION]), compressor.compress(text)]
    was_long = True
    for plane in (plane for array in arrays.values() for plane in _planes(array)):
        is_long = len(plane) >= MIN_BLOCK_BYTES
        if is_long or was_long:
            chunks.append(compressor.flush(zlib.Z_BLOCK))
        chunks.append(compressor.compress(plane.tobytes()))
        was_long = is_long
    return b"".join([*chunks, compressor.flush()])


def unpack_compact(content: bytes) -> tuple[Fields, Arrays]:
    """`content` is what follows the signature."""
    if not content:
        raise EOFError
    if content[0] not in READABLE_VERSIONS:
        raise InputError(f"its format version is {content[0]}, which needs a newer fewvote")
    stream = zlib.decompressobj(zdict=DICTIONARY)
    text, newline, data = stream.decompress(content[1:], MAX_MANIFEST_BYTES).partition(b"\n")
    if not newline:
        raise EOFError
    manifest = json.loads(text)
    layout = checked_layout(manifest["arrays"])
    check_sizes(len(text), sum(math.prod(shape) * dtype.itemsize for dtype, shape in layout.values()))
    sizes = [_stored_size(dtype, shape) for dtype, shape in layout.values()]
    data += stream.decompress(stream.unconsumed_tail, max(sum(sizes) - len(data), 0) + 1)
    if len(data) <= sum(sizes) and not stream.eof:
        raise EOFError
    if len(data) != sum(sizes) or stream.unused_data:
        raise InputError("its arrays do not have their stated sizes")
    parts = np.split(np.frombuffer(data, np.uint8), np.cumsum(sizes, dtype=np.int64))
    return manifest, {name: _from_planes(part, *layout[name]) for name, part in zip(layout, parts, strict=False)}


def _planes(array: np.ndarray) -> Any:
    """Every number's first byte, then every second byte, and so on: like bytes compress better together."""
    if array.dtype == bool:
        return [np.packbits(array)]
    return array.ravel().view(np.uint8).reshape(-1, _n_planes(array.dtype)).T


def _from_planes(data: np.ndarray, dtype: np.dtype, shape: list[int]) -> np.ndarray:
    if dtype.kind == "b":
        return np.unpackbits(data, count=math.prod(shape)).astype(bool).reshape(shape)
    return data.reshape(_n_planes(dtype), -1).T.ravel().view(dtype).astype(dtype.newbyteorder("=")).reshape(shape)


def _n_planes(dtype: np.dtype) -> int:
    """Numbers of eight bytes stay whole. They are leaves' shares, which repeat."""
    return dtype.itemsize if dtype.itemsize < 8 else 1


def _stored_size(dtype: np.dtype, shape: list[int]) -> int:
    return -(-math.prod(shape) // 8) if dtype.kind == "b" else math.prod(shape) * dtype.itemsize
