"""What `shrink` returns."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from fewvote.errors import InputError
from fewvote.forest.flat import FlatForest
from fewvote.io.atomic import write_bytes
from fewvote.io.model_file import Arrays, classes_from_json, classes_to_json, pack
from fewvote.io.suffixes import check_model_name
from fewvote.models.columns import Columns
from fewvote.profile.labels import check_classes
from fewvote.runtime.cluster import Chunks, is_dask

BLOCK_CELLS = 2**24  # large or sparse rows are made dense float32 this many cells at a time


class SmallModel(ABC):
    """A shrunk classifier. `report_` says how it compares with the original; model files do not keep it."""

    classes_: np.ndarray
    n_members_: int
    n_nodes_: int | None
    input_columns: Columns
    encodes_itself = True  # takes rows as the user has them, text included
    report_: Any = None

    @abstractmethod
    def predict_proba(self, X: Any) -> np.ndarray: ...

    @abstractmethod
    def as_forest(self) -> "SmallForest":
        """The model as trees alone, which is what files can hold, or an error that says what else it needs."""

    def predict(self, X: Any) -> np.ndarray:
        if is_dask(X):
            return Chunks.of(X).map(self.predict).as_array((), self.classes_.dtype)
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        from sklearn.metrics import accuracy_score

        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))

    def save(self, path: Any) -> None:
        """Write the model file, atomically."""
        check_model_name(path)
        write_bytes(path, self.as_forest().to_bytes())

    def to_onnx(self, path: Any) -> None:
        """Write an ONNX model, atomically: rows `X` go in, and `label` and `probabilities` come out."""
        from fewvote.io.onnx_export import to_onnx

        small = self.as_forest()
        columns = small.columns
        write_bytes(
            path,
            to_onnx(
                small.forest, small.classes_, columns.names, columns.categories, list(columns.dates), columns.derived
            ),
        )

    def to_c(self, path: Any, name: str | None = None) -> None:
        """Write a C99 header, atomically. Its C names start with `name`, which by default follows the file's."""
        from fewvote.io.c_export import prefix_for, to_c

        small, prefix = self.as_forest(), prefix_for(path) if name is None else name
        columns = small.columns
        write_bytes(
            path, to_c(small.forest, small.classes_, columns.names, columns.categories, columns.derived, prefix)
        )

    @property
    def n_bytes_(self) -> int:
        """The size of the model file, or of the pickle of a model that has none."""
        return pickled_size(self.without_report())

    def without_report(self) -> Self:
        bare = copy(self)
        vars(bare).pop("report_", None)
        return bare

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n_members_} members, {self.n_nodes_} nodes, {len(self.classes_)} classes)"


class SmallForest(SmallModel):
    """Flat trees, behind the transformers of a Pipeline if the original had any."""

    def __init__(
        self,
        forest: FlatForest,
        classes: np.ndarray,
        columns: Columns,
        transformers: Sequence[Any] = (),
        input_columns: Columns | None = None,
    ) -> None:
        if (len(check_classes(classes)), columns.n_features) != (forest.n_classes, forest.n_features):
            raise InputError("the trees do not match the model's classes or columns")
        self.forest, self.classes_, self.columns, self.transformers = forest, classes, columns, transformers
        self.input_columns, self.encodes_itself = input_columns or columns, bool(transformers)
        self.n_members_, self.n_nodes_ = forest.n_trees, forest.n_nodes

    def predict_proba(self, X: Any) -> np.ndarray:
        if is_dask(X):
            return Chunks.of(X).map(self.predict_proba).as_array(self.classes_.shape, np.float64)
        for transformer in self.transformers:
            X = transformer.transform(X)
        if not hasattr(X, "tocsr") and not (isinstance(X, np.ndarray) and X.size > BLOCK_CELLS):
            return self.forest.predict_proba(self.columns.encode(X))
        X, step = X.tocsr() if hasattr(X, "tocsr") else X, max(1, BLOCK_CELLS // self.columns.count)
        parts = (self.columns.encode(X[start : start + step]) for start in range(0, max(X.shape[0], 1), step))
        return np.concatenate([self.forest.predict_proba(part) for part in parts])

    def as_forest(self) -> "SmallForest":
        if self.transformers:
            steps = ", ".join(type(transformer).__name__ for transformer in self.transformers)
            raise InputError(
                f"Model files and exports hold trees only, not a Pipeline's preprocessing ({steps}). "
                "Pickle this model instead, or shrink the forest alone on transformed rows."
            )
        return self

    @property
    def n_bytes_(self) -> int:
        return super().n_bytes_ if self.transformers else len(self.to_bytes())

    def to_bytes(self) -> bytes:
        parts = self.forest.__getstate__()
        arrays = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
        settings = {name: part for name, part in parts.items() if name not in arrays}
        manifest = {
            "kind": "forest",
            "classes": classes_to_json(self.classes_),
            "columns": self.columns.to_json(),
        }
        return pack(manifest | {"forest": settings}, arrays)

    @classmethod
    def from_file(cls, manifest: dict[str, Any], arrays: Arrays) -> "SmallForest":
        forest = FlatForest(**(arrays | manifest["forest"]))
        return cls(forest, classes_from_json(manifest["classes"]), Columns.from_json(manifest["columns"]))


class SmallEnsemble(SmallModel):
    """Members of any kind, under any rule."""

    def __init__(self, pool: Any, rule: Any, columns: Columns, n_nodes: int | None) -> None:
        self.pool, self.rule_, self.input_columns = pool, rule, columns
        self.classes_, self.n_members_, self.n_nodes_ = pool.classes, len(pool.members), n_nodes

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.rule_.predict_proba(self.pool.profile(self.pool.prepare(X)))

    def to_sklearn(self) -> Any:
        return self.pool.to_sklearn(self.rule_)

    def as_forest(self) -> SmallForest:
        kinds = ", ".join(sorted({type(model).__name__ for model in self.pool.models}))
        raise InputError(
            f"Model files and exports hold the trees of a forest, Bagging, AdaBoost or a list, not {kinds} "
            f"under the {self.rule_.name} rule. Pickle this model instead."
        )


def pickled_size(model: Any) -> int:
    sizes: list[int] = []
    counter = SimpleNamespace(write=lambda chunk: sizes.append(memoryview(chunk).nbytes))
    pickle.dump(model, counter, protocol=5)
    return sum(sizes)
