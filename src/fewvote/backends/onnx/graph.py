"""Writing ONNX nodes and constants in few bytes."""

from collections.abc import Iterable
from copy import copy
from itertools import count
from typing import Any

import numpy as np

from fewvote.runtime.extras import require

ML = "ai.onnx.ml"
MIN_OPSET = 17  # onnx's own default is newer than runtimes accept
NEWER_OPERATORS = {"TreeEnsemble": (ML, 5), "LabelEncoder": (ML, 5), "StringSplit": ("", 20)}
INTEGER_TYPES = [np.int8, np.uint8, np.int16, np.int32, np.int64]
UNPACKING_BYTES = 350  # about what the nodes that unpack one table take


class Graph:
    """Nodes in order. An input is the name of an earlier output, or else a constant: float64 unless it is typed."""

    def __init__(self, reserved_names: Iterable[str] = ()) -> None:
        self.onnx = require("onnx", extra="onnx")
        self._nodes: list[Any] = []
        self._opsets = {"": MIN_OPSET}
        self._constants: dict[tuple[Any, ...], Any] = {}
        reserved = set(reserved_names)
        self._names = (name for number in count() if (name := f"n{number}") not in reserved)

    def __call__(self, operator: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
        return self.with_outputs(operator, inputs, [name or self.new_name()], **attributes)[0]

    def with_outputs(self, operator: str, inputs: Iterable[Any], outputs: list[str], **attributes: Any) -> list[str]:
        domain, opset = NEWER_OPERATORS.get(operator, ("", MIN_OPSET))
        self._opsets[domain] = max(opset, self._opsets.get(domain, 0))
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        self._nodes.append(self.onnx.helper.make_node(operator, names, outputs, domain=domain or None, **attributes))
        return outputs

    def new_name(self) -> str:
        return next(self._names)

    def inner(self) -> "Graph":
        """For the body of a loop. It shares this graph's supply of names and its opsets."""
        inner = copy(self)
        inner._nodes = []
        inner._constants = {}  # older reference evaluators hide the outer graph from a loop
        return inner

    def cast(self, source: Any, dtype: Any, name: str | None = None) -> str:
        return self("Cast", source, name=name, to=self._type(dtype))

    def columns(self, source: str, positions: Any) -> str:
        return self("Gather", source, np.array(positions, np.int32), axis=1)

    def table(self, values: np.ndarray, dtype: Any) -> str:
        """A constant of `dtype`, stored in a narrower type that loses nothing. Runtimes widen it once, on loading."""
        narrow = _narrowest(values)
        if narrow.dtype.kind == "f":
            return self.cast(narrow, dtype)
        low = int(narrow.min())
        base = max(int(narrow.max()) - low + 1, 2)
        n_digits = sum(base**power <= 2**31 for power in range(1, 32))
        if not n_digits or 4 * values.size / n_digits + UNPACKING_BYTES >= narrow.nbytes:
            return self.cast(narrow, dtype)
        digits = self._packed(narrow.astype(np.int64) - low, base, n_digits)
        return self.cast(self("Add", digits, np.int64(low)), dtype)

    def tensor(self, name: str, dtype: Any, *shape: int, rows: str = "rows") -> Any:
        return self.onnx.helper.make_tensor_value_info(name, self._type(dtype), [rows, *shape])

    def to_proto(self, inputs: list[Any], outputs: list[Any]) -> Any:
        return self.onnx.helper.make_graph(self._nodes, "model", inputs, outputs, list(self._constants.values()))

    def to_model(self, inputs: list[Any], outputs: list[Any]) -> Any:
        helper = self.onnx.helper
        body = self.to_proto(inputs, outputs)
        opsets = [helper.make_opsetid(*opset) for opset in self._opsets.items()]
        return helper.make_model_gen_version(body, opset_imports=opsets, producer_name="fewvote")

    def _packed(self, digits: np.ndarray, base: int, n_digits: int) -> str:
        """Each word holds `n_digits` of them. It stays below 2 ** 31, since tract reads it as signed."""
        powers = base ** np.arange(n_digits, dtype=np.int64)
        padded = np.pad(digits.ravel(), (0, -digits.size % n_digits))
        words = (padded.reshape(-1, n_digits) @ powers[:, None]).astype(np.int32)
        unpacked = self("Mod", self("Div", self.cast(words, np.int64), powers), np.int64(base))
        flat = self("Slice", self("Reshape", unpacked, int64s(-1)), int64s(0), int64s(digits.size))
        return self("Reshape", flat, int64s(*digits.shape))

    def _type(self, dtype: Any) -> Any:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, None if isinstance(value, np.ndarray | np.generic) else np.float64)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._constants:
            self._constants[key] = self.onnx.numpy_helper.from_array(array, self.new_name())
        return str(self._constants[key].name)


def int64s(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def _narrowest(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # a value that a type cannot hold just fails the comparison
        candidates = (values.astype(dtype) for dtype in [*INTEGER_TYPES, np.float32])
        return next((narrow for narrow in candidates if (narrow == values).all()), values)
