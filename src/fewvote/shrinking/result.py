"""What `shrink` returns. Whatever predicting does without is imported where it is used, so services start quickly."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from fewvote.backends.fast import FastPredictor
from fewvote.data.features.frames import encode_rows
from fewvote.data.features.records import are_records
from fewvote.data.files.suffixes import check_model_name
from fewvote.errors import InputError
from fewvote.model.columns import Columns
from fewvote.model.compact import pack_compact
from fewvote.model.file_format import columns_from_json, columns_to_json, model_from_fields, model_to_fields
from fewvote.model.model import Model
from fewvote.runtime.atomic import write_bytes
from fewvote.runtime.distributed import Chunks, is_dask
from fewvote.runtime.extras import needing_full_install, require

BLOCK_CELLS = 2**24  # large or sparse rows are made dense float32 this many cells at a time
STATE_VERSION = 2


class SmallModel(ABC):
    """A shrunk classifier or regressor. `report_` compares it with the original; model files do not keep that."""

    __module__ = "fewvote"  # pickles name this class, and its public name is the one that stays

    task = "classification"
    classes_: np.ndarray  # a regressor has none
    n_members_: int
    n_nodes_: int | None
    n_weights_ = 0
    input_columns: Columns
    encodes_itself = True  # takes rows as the user has them, text included
    report_: Any = None

    @abstractmethod
    def predict_proba(self, X: Any) -> np.ndarray: ...

    @abstractmethod
    def standalone(self) -> Model:
        """The model as files can hold it, or an error that says what else it needs."""

    def predict(self, X: Any) -> np.ndarray:
        if is_dask(X):
            return Chunks.of(X).map(self.predict).as_array((), self.classes_.dtype)
        return self.classes_[self.predict_positions(X)]

    def predict_positions(self, X: Any) -> np.ndarray:
        """Each row's label as its position in `classes_`. Under a decision threshold it may not be the likeliest."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_with_proba(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The labels and the probabilities, in one pass."""
        proba = self.predict_proba(X)
        return self.classes_[proba.argmax(axis=1)], proba

    def outputs(self, X: Any) -> np.ndarray:
        """The probabilities, or a regressor's numbers as one column."""
        return self.predict_proba(X)

    @needing_full_install()
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        from sklearn.metrics import accuracy_score

        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))

    def save(self, path: Any) -> None:
        """Write the model file, atomically."""
        check_model_name(path)
        write_bytes(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        return pack_compact(*model_to_fields(self.standalone()))

    @needing_full_install()
    def to_onnx(self, path: Any, inputs: str = "matrix") -> None:
        """Write an ONNX model, atomically: its input is the matrix `X` or, with "columns", each raw column."""
        from fewvote.backends.onnx.export import to_onnx

        write_bytes(path, to_onnx(self.standalone(), inputs))

    @needing_full_install()
    def to_c(self, path: Any, name: str | None = None) -> None:
        """Write a C99 header, atomically. Its C names start with `name`, which by default follows the file's."""
        from fewvote.backends.c.header import prefix_for, to_c

        write_bytes(path, to_c(self.standalone(), prefix_for(path) if name is None else name))

    def to_sql(self, path: Any = None, table: str = "rows", dialect: str = "duckdb") -> str:
        """One SELECT of the table's columns, `prediction` and `proba_*`. A path gets it too, atomically."""
        require("sqlglot", extra="sql")
        from fewvote.backends.sql.export import to_sql

        query = to_sql(self.standalone(), table, dialect)
        if path is not None:
            write_bytes(path, f"{query}\n".encode())
        return query

    @needing_full_install()
    def to_js(self, path: Any) -> None:
        """Write an ES module with `predict(record)` and `predictProba(record)`, atomically."""
        from fewvote.backends.js.export import to_js

        write_bytes(path, to_js(self.standalone()))

    @property
    def n_bytes_(self) -> int:
        """The size of the model file, or of the pickle, less the report, of a model that has none."""
        return pickled_size(self.without_report())

    # Upper bounds for the C export on `device_`, or None for a model that cannot be exported.

    @property
    def n_flash_(self) -> int | None:
        return self._costs and self._costs.flash

    @property
    def n_stack_(self) -> int | None:
        return self._costs and self._costs.stack

    @property
    def n_cycles_(self) -> int | None:
        return self._costs and self._costs.cycles

    @property
    def _costs(self) -> Any:
        return None

    @property
    def device_(self) -> str | None:
        return None

    @property
    def mean_cycles_(self) -> int | None:
        """An estimate, on the rows that the model was made from."""
        return None

    def _refuse_records(self, X: Any) -> None:
        """scikit-learn's own error would speak of an array's shape."""
        if self.input_columns.names is not None and are_records(X):
            raise InputError("This model keeps the original's own steps or members, so pass a data frame, not dicts.")

    def without_report(self) -> Self:
        bare = object.__new__(type(self))
        vars(bare).update(vars(self), report_=None)
        return bare

    def __reduce__(self) -> tuple[Any, ...]:
        """Only named fields and other libraries' objects are pickled, so moving our code cannot break a pickle."""
        state = {
            "version": STATE_VERSION,
            "input_columns": columns_to_json(self.input_columns),
            "report": None if self.report_ is None else asdict(self.report_),
        }
        return SmallModel._from_state, (state | self._state(),)

    @abstractmethod
    def _state(self) -> dict[str, Any]: ...

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "SmallModel":
        """Every pickle calls this by name."""
        from fewvote.shrinking.report import ShrinkReport

        if state["version"] > STATE_VERSION:
            raise InputError(f"This small model was pickled in version {state['version']}, by a newer fewvote.")
        columns = columns_from_json(state["input_columns"])
        small: SmallModel
        if "model" in state:
            small = standalone_model(model_from_fields(*state["model"]), state["transformers"], columns)
        else:
            from fewvote.ensemble.pool.state import pool_from_state
            from fewvote.rules.base import rule_from_state

            pool = pool_from_state(state["pool"])
            small = SmallEnsemble(pool, rule_from_state(state["rule"]), columns, state["n_nodes"])
        small.report_ = state["report"] and ShrinkReport.from_fields(state["report"])
        return small

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def __repr__(self) -> str:
        weights = f"{self.n_weights_} weights, " if self.n_weights_ else ""
        target = f"{len(self.classes_)} classes" if hasattr(self, "classes_") else self.task
        return f"SmallModel({self.n_members_} members, {self.n_nodes_} nodes, {weights}{target})"


class StandaloneModel(SmallModel):
    """A model of our own, behind the transformers of a Pipeline if it needs any."""

    def __init__(self, model: Model, transformers: Sequence[Any] = (), input_columns: Columns | None = None) -> None:
        self.model = model
        self.transformers = transformers
        self.input_columns = input_columns or model.columns
        self.encodes_itself = bool(transformers)
        if model.classes is not None:
            self.classes_ = model.classes
        self.n_members_ = sum(part.n_members for part in model.parts)
        self.n_nodes_ = sum(part.n_nodes for part in model.parts)
        self.n_weights_ = sum(part.n_weights for part in model.parts)

    def predict_proba(self, X: Any) -> np.ndarray:
        if is_dask(X):
            return Chunks.of(X).map(self.predict_proba).as_array(self.classes_.shape, np.float64)
        return self._in_blocks(self._predictor.predict_proba, X)

    def predict_positions(self, X: Any) -> np.ndarray:
        return self._in_blocks(self._predictor.predict, X)

    def predict_with_proba(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        scores = self._in_blocks(self._predictor.scores, X)
        return self.classes_[self.model.decide(scores)], self.model.link(scores)

    def _in_blocks(self, predict: Callable[[np.ndarray], np.ndarray], X: Any) -> np.ndarray:
        if self.transformers:
            self._refuse_records(X)
        for transformer in self.transformers:
            X = transformer.transform(X)
        columns = self.model.columns

        def checked(features: np.ndarray) -> np.ndarray:
            columns.warn_of_gaps(features)
            return predict(features)

        if hasattr(X, "tocsr"):
            X = X.tocsr()
        elif not (isinstance(X, np.ndarray) and X.size > BLOCK_CELLS):
            return checked(encode_rows(columns, X))
        step = max(1, BLOCK_CELLS // columns.count)
        blocks = (columns.encode(X[start : start + step]) for start in range(0, max(X.shape[0], 1), step))
        return np.concatenate([checked(block) for block in blocks])

    def standalone(self) -> Model:
        if self.transformers:
            steps = ", ".join(type(transformer).__name__ for transformer in self.transformers)
            raise InputError(
                f"Model files and exports cannot hold the Pipeline's preprocessing that this model keeps ({steps}). "
                "Whole members keep it, and so does a student if it reads free text, durations (timedeltas) or "
                "collections. Pickle this model instead, or turn such columns into numbers before the Pipeline."
            )
        return self.model

    @property
    def n_bytes_(self) -> int:
        return super().n_bytes_ if self.transformers else len(self.to_bytes())

    @cached_property
    def _costs(self) -> Any:
        from fewvote.backends.c.costs import Costs

        return None if self.transformers else Costs.of(self.model)

    @property
    def device_(self) -> str | None:
        return None if self.transformers else self.model.firmware.device

    @property
    def mean_cycles_(self) -> int | None:
        return self.model.firmware.mean_cycles

    @cached_property
    def _predictor(self) -> FastPredictor:
        return FastPredictor(self.model)

    def _state(self) -> dict[str, Any]:
        return {"model": model_to_fields(self.model), "transformers": list(self.transformers)}


class NoProbabilitiesError(InputError, AttributeError):
    """As an AttributeError, it lets scikit-learn's tools see that there is no such method."""


class StandaloneRegressor(StandaloneModel):
    task = "regression"

    def predict(self, X: Any) -> np.ndarray:
        if is_dask(X):
            return Chunks.of(X).map(self.predict).as_array((), np.float64)
        return self._in_blocks(self._predictor.predict, X)

    def outputs(self, X: Any) -> np.ndarray:
        return self.predict(X)[:, None]

    def _no_probabilities(self) -> Any:
        raise NoProbabilitiesError("This model is a regressor, so it has no classes or probabilities. Call predict.")

    predict_proba = predict_with_proba = predict_positions = property(_no_probabilities)

    @needing_full_install()
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        from sklearn.metrics import r2_score

        return float(r2_score(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())


def standalone_model(
    model: Model, transformers: Sequence[Any] = (), input_columns: Columns | None = None
) -> StandaloneModel:
    kind = StandaloneRegressor if model.classes is None else StandaloneModel
    return kind(model, transformers, input_columns)


class SmallEnsemble(SmallModel):
    """Members of any kind, under any rule."""

    def __init__(self, pool: Any, rule: Any, columns: Columns, n_nodes: int | None) -> None:
        self.pool = pool
        self.rule_ = rule
        self.input_columns = columns
        self.classes_ = pool.classes
        self.n_members_ = len(pool.members)
        self.n_nodes_ = n_nodes

    def predict_proba(self, X: Any) -> np.ndarray:
        self._refuse_records(X)
        return self.rule_.predict_proba(self.pool.profile(self.pool.prepare(X)))

    def to_sklearn(self) -> Any:
        return self.pool.to_sklearn(self.rule_)

    def standalone(self) -> Model:
        kinds = ", ".join(sorted({type(model).__name__ for model in self.pool.models}))
        raise InputError(
            f"Model files and exports hold the trees of a forest, Bagging, AdaBoost or a list, not {kinds} "
            f"under the {self.rule_.name} rule. Pickle this model instead."
        )

    def _state(self) -> dict[str, Any]:
        from fewvote.ensemble.pool.state import pool_state
        from fewvote.rules.base import rule_state

        return {"pool": pool_state(self.pool), "rule": rule_state(self.rule_), "n_nodes": self.n_nodes_}


def pickled_size(model: Any) -> int:
    sizes: list[int] = []
    counter = SimpleNamespace(write=lambda chunk: sizes.append(memoryview(chunk).nbytes))
    pickle.dump(model, counter, protocol=5)
    return sum(sizes)
