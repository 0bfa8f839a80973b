"""An ONNX file or session as a function of rows."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np

from fewvote.data.containers import count_rows, is_frame
from fewvote.errors import InputError
from fewvote.model.categories import word_of
from fewvote.model.columns import Columns
from fewvote.runtime.extras import require
from fewvote.shrinking.teachers.functions import Function
from fewvote.text import preview

TYPES = {"float": np.float32, "double": np.float64, "string": object}  # the others go by NumPy's names
NUMBERS = ("tensor(float)", "tensor(double)", "tensor(float16)")


def is_onnx(model: Any) -> bool:
    runtime = sys.modules.get("onnxruntime")
    is_path = isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".onnx"
    return is_path or (runtime is not None and isinstance(model, runtime.InferenceSession))


class OnnxModel(Function):
    """It takes one matrix, or an input for each column. Of its outputs it uses the numbers, and any labels."""

    def __init__(self, source: Any) -> None:
        is_path = isinstance(source, str | os.PathLike)
        super().__init__(str(source) if is_path else "The ONNX session", self._outputs)
        self.n_bytes = Path(source).stat().st_size if is_path else None
        self._session = _open(Path(source)) if is_path else source
        self._inputs = self._session.get_inputs()
        outputs = self._session.get_outputs()
        numbers = [one.name for one in outputs if one.type in NUMBERS or one.type.startswith("seq(map(")]
        labels = [one.name for one in outputs if one.type in ("tensor(int64)", "tensor(string)", "tensor(bool)")]
        if not self._inputs or len(numbers or labels) != 1:
            raise InputError(
                f"{self.title} needs an input, and one output of probabilities, scores or labels. Its outputs are "
                f"{', '.join(f'{one.name}: {one.type}' for one in outputs)}. Export it with only the one to keep."
            )
        self._output = (numbers or labels)[0]
        if numbers and len(labels) == 1:
            self.label = lambda X: np.ravel(self._run(labels[0], X))
        if classes := self._session.get_modelmeta().custom_metadata_map.get("classes"):
            self.classes = np.array(json.loads(classes))

    @property
    def columns(self) -> Columns:
        if len(self._inputs) == 1:
            width = (self._inputs[0].shape or [0])[-1]
            return Columns(width if isinstance(width, int) else 0)
        text = {one.name: list[str]() for one in self._inputs if one.type == "tensor(string)"}
        return Columns(len(self._inputs), [one.name for one in self._inputs], text)

    def _outputs(self, X: Any) -> Any:
        outputs = self._run(self._output, X)
        if isinstance(outputs[0], dict):  # as ZipMap gives
            self.classes = np.array(list(outputs[0]))
            return np.array([list(row.values()) for row in outputs])
        return outputs

    def _run(self, output: str, X: Any) -> Any:
        feed = dict(zip((one.name for one in self._inputs), map(_cast, self._split(X), self._inputs), strict=True))
        if self._inputs[0].shape[:1] != [1]:
            return self._session.run([output], feed)[0]
        rows = ({name: values[[row]] for name, values in feed.items()} for row in range(count_rows(X)))
        return np.concatenate([self._session.run([output], row)[0] for row in rows])  # exported for one row at a time

    def _split(self, X: Any) -> list[np.ndarray]:
        if len(self._inputs) == 1:
            return [X.toarray() if hasattr(X, "toarray") else np.asarray(X)]
        if not is_frame(X):
            return list(np.asarray(X).T)
        frame = nw.from_native(X, eager_only=True)
        if lacking := [one.name for one in self._inputs if one.name not in frame.columns]:
            raise InputError(f"{self.title} has inputs for which X has no column: {preview(lacking)}.")
        return [frame[one.name].to_numpy() for one in self._inputs]


def _open(path: Path) -> Any:
    runtime = require("onnxruntime", extra="onnx")
    try:
        return runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
    except Exception as error:  # it has no base class of its own
        raise InputError(f"Cannot open {path}: it is damaged, or ONNX Runtime cannot run it ({error}).") from error


def _cast(values: np.ndarray, wanted: Any) -> np.ndarray:
    name = wanted.type.removeprefix("tensor(").removesuffix(")")
    if name.startswith(("int", "uint")) and values.dtype.kind == "f" and np.isnan(values).any():
        raise InputError(f"The ONNX input {wanted.name!r} takes whole numbers, and so no gaps.")
    values = np.vectorize(word_of, [object])(values) if name == "string" else values.astype(TYPES.get(name, name))
    return values.reshape(len(values), -1) if len(wanted.shape) == 2 else values
