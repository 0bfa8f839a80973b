"""XGBoost, LightGBM and CatBoost, none of which is imported unless one of its models is at hand."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator

from fewvote.ensemble.pool.models import library_of
from fewvote.errors import InputError
from fewvote.profile.scales import to_probabilities

MISSING_ATTRIBUTE = "fewvote_missing"  # of an XGBoost Booster that was told what marks a gap


class Booster(ABC):
    """One face for each library's own model. `model` is that, or its scikit-learn wrapper."""

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    @abstractmethod
    def objective(self) -> str | None:
        """What it was trained for, or None before it is."""

    @property
    @abstractmethod
    def is_classifier(self) -> bool: ...

    @property
    def takes_shares(self) -> bool:
        """Whether its objective serves both two classes and numbers between 0 and 1."""
        return self.objective in ("reg:logistic", "binary:logistic", "cross_entropy", "cross_entropy_lambda")

    @property
    def may_have_custom_loss(self) -> bool:
        """XGBoost then keeps the name of its default."""
        return self.objective in ("custom", "reg:squarederror") or str(self.objective).startswith("PythonUserDefined")

    @property
    def wrapper_gives_raw_scores(self) -> bool:
        """Whether what its scikit-learn wrapper calls probabilities are none."""
        return self.objective in ("custom", "binary:logitraw", "cross_entropy_lambda", "MultiClassOneVsAll")

    @property
    def is_ranker(self) -> bool:
        rankings = ("rank", "lambdarank", "YetiRank", "PairLogit", "Query", "LambdaMart", "Stochastic")
        return str(self.objective).startswith(rankings)

    @property
    def threshold(self) -> float | None:
        """The probability above which it names the second class, if it keeps one."""
        return None

    @property
    @abstractmethod
    def n_classes(self) -> int: ...

    @property
    @abstractmethod
    def names(self) -> list[str] | None:
        """Of its columns, unless it made them up."""

    @property
    @abstractmethod
    def n_columns(self) -> int: ...

    @property
    @abstractmethod
    def categorical(self) -> list[int]:
        """The positions of the columns that it reads as categories."""

    @abstractmethod
    def tree_sizes(self) -> list[int]:
        """The nodes of each tree that predicts."""

    @abstractmethod
    def predict_proba(self, X: Any) -> np.ndarray: ...

    @abstractmethod
    def predict_numbers(self, X: Any) -> np.ndarray:
        """On the target's scale, whatever the objective's link."""

    def stored_categories(self, words_of: Callable[[int], set[str]]) -> dict[int, list[Any]]:
        """For each column that was a pandas category in training, its values in the order of their codes.

        `words_of` gives the values that a column has now.
        """
        return {}


class XGBoost(Booster):
    @property
    def _booster(self) -> Any:
        return self.model.get_booster() if hasattr(self.model, "get_booster") else self.model

    @property
    def _config(self) -> dict[str, Any]:
        return json.loads(self._booster.save_config())["learner"]

    @property
    def objective(self) -> str | None:
        try:
            return self._config["objective"]["name"] if self.n_columns else None
        except ValueError:  # an empty Booster cannot describe itself
            return None

    @property
    def is_classifier(self) -> bool:
        has_one_target = int(self._config["learner_model_param"]["num_target"]) <= 1
        return has_one_target and str(self.objective).startswith(("binary:", "multi:", "reg:logistic"))

    @property
    def n_classes(self) -> int:
        return max(2, int(self._config["learner_model_param"]["num_class"]))

    @property
    def names(self) -> list[str] | None:
        return self._booster.feature_names

    @property
    def n_columns(self) -> int:
        return self._booster.num_features()

    @property
    def categorical(self) -> list[int]:
        return [place for place, kind in enumerate(self._booster.feature_types or ()) if kind == "c"]

    @property
    def _n_rounds(self) -> int:
        """After early stopping, a Booster would use every round, and its wrapper the best ones."""
        best = self._booster.attr("best_iteration")
        return self._booster.num_boosted_rounds() if best is None else int(best) + 1

    def tree_sizes(self) -> list[int]:
        if self._config["gradient_booster"]["name"] == "gblinear":
            return []
        trees = self._booster.get_dump()
        n_used = len(trees) * self._n_rounds // self._booster.num_boosted_rounds()
        return [tree.count("\n") for tree in trees[:n_used]]

    def predict_proba(self, X: Any) -> np.ndarray:
        return to_probabilities(self._predict(X, output_margin=True)[None], "softmax")[0]

    def predict_numbers(self, X: Any) -> np.ndarray:
        return self._predict(X, output_margin=False)

    def _predict(self, X: Any, output_margin: bool) -> np.ndarray:
        from xgboost import DMatrix

        # An array has no names to check, and its columns are taken by position.
        names = None if hasattr(X, "columns") else self.names
        missing = float(self._booster.attr(MISSING_ATTRIBUTE) or getattr(self.model, "missing", np.nan))
        rows = DMatrix(
            X, missing=missing, enable_categorical=True, feature_names=names, feature_types=self._booster.feature_types
        )
        return self._booster.predict(rows, output_margin=output_margin, iteration_range=(0, self._n_rounds))

    def stored_categories(self, words_of: Callable[[int], set[str]]) -> dict[int, list[Any]]:
        trees = json.loads(self._booster.save_raw("json"))["learner"]["gradient_booster"]
        encodings = trees.get("gbtree", trees)["model"].get("cats", {}).get("enc", [])
        return {place: _xgboost_categories(encodings[place]) for place in self.categorical if encodings}


def _xgboost_categories(encoding: dict[str, Any]) -> list[Any]:
    """Text is held as UTF-8 bytes, with the offset at which each word starts."""
    if "offsets" not in encoding:
        return encoding["values"]
    text = bytes(value % 256 for value in encoding["values"])
    offsets = encoding["offsets"]
    return [text[offsets[i] : offsets[i + 1]].decode(errors="replace") for i in range(len(offsets) - 1)]


class LightGBM(Booster):
    @property
    def _booster(self) -> Any:
        return getattr(self.model, "booster_", self.model)

    @property
    def _description(self) -> dict[str, Any]:
        return self._booster.dump_model(num_iteration=1)

    @property
    def objective(self) -> str | None:
        return self._description.get("objective", "custom").split()[0] if self._booster.num_trees() else None

    @property
    def is_classifier(self) -> bool:
        return self.objective in ("binary", "multiclass", "multiclassova", "cross_entropy", "cross_entropy_lambda")

    @property
    def n_classes(self) -> int:
        return max(2, self._booster.num_model_per_iteration())

    @property
    def names(self) -> list[str] | None:
        names = self._booster.feature_name()
        return None if names == [f"Column_{i}" for i in range(len(names))] else names

    @property
    def n_columns(self) -> int:
        return self._booster.num_feature()

    def _setting(self, name: str) -> list[int]:
        found = re.search(rf"^\[{name}: ([-\d,]*)\]", self._booster.model_to_string(num_iteration=1), re.MULTILINE)
        return [int(value) for value in found[1].split(",") if value] if found else []

    @property
    def categorical(self) -> list[int]:
        return self._setting("categorical_feature")

    def tree_sizes(self) -> list[int]:
        leaves = re.findall(r"^num_leaves=(\d+)", self._booster.model_to_string(), re.MULTILINE)
        return [2 * int(count) - 1 for count in leaves]

    def predict_proba(self, X: Any) -> np.ndarray:
        if self.wrapper_gives_raw_scores:
            return to_probabilities(self._booster.predict(X, raw_score=True)[None], "softmax")[0]
        proba = self._booster.predict(X)
        return np.column_stack([1 - proba, proba]) if proba.ndim == 1 else proba / proba.sum(axis=1, keepdims=True)

    def predict_numbers(self, X: Any) -> np.ndarray:
        return self._booster.predict(X)

    def stored_categories(self, words_of: Callable[[int], set[str]]) -> dict[int, list[Any]]:
        """It has a list for each column that had pandas' type for categories, but does not say which those were."""
        stored = self._booster.pandas_categorical or []
        if not stored:
            return {}
        seen = [words_of(place) for place in range(self.n_columns)]
        lists = [{str(level).removesuffix(".0") for level in levels} for levels in stored]
        fits = np.array([[len(own & words) / len(own | words or {""}) for words in seen] for own in lists])
        fits[:, self.categorical] += 0.1
        return dict(zip(np.sort(linear_sum_assignment(fits, maximize=True)[1]).tolist(), stored, strict=True))


class CatBoost(Booster):
    @property
    def objective(self) -> str | None:
        return self.model.get_all_params().get("loss_function", "custom") if self.model.is_fitted() else None

    @property
    def is_classifier(self) -> bool:
        return len(self.model.classes_) > 0 and not str(self.objective).startswith(("MultiLogloss", "MultiCross"))

    @property
    def n_classes(self) -> int:
        return max(len(self.model.classes_), 2)

    @property
    def threshold(self) -> float | None:
        threshold = dict(self.model.get_metadata()).get("binclass_probability_threshold")
        return None if threshold is None else float(threshold)

    @property
    def names(self) -> list[str] | None:
        names = self.model.feature_names_
        return None if names == [str(i) for i in range(len(names))] else names

    @property
    def n_columns(self) -> int:
        return len(self.model.feature_names_)

    @property
    def categorical(self) -> list[int]:
        return self.model.get_cat_feature_indices()

    def tree_sizes(self) -> list[int]:
        return [2 * int(count) - 1 for count in self.model.get_tree_leaf_counts()]

    def predict_proba(self, X: Any) -> np.ndarray:
        proba = self.model.predict(X, prediction_type="Probability")
        return proba / proba.sum(axis=1, keepdims=True)

    def predict_numbers(self, X: Any) -> np.ndarray:
        gives_logs = str(self.objective).startswith(("Poisson", "Tweedie"))
        return self.model.predict(X, prediction_type="Exponent" if gives_logs else "RawFormulaVal")


BOOSTERS: dict[tuple[str, str], type[Booster]] = {
    ("xgboost", "Booster"): XGBoost,
    ("xgboost", "XGBModel"): XGBoost,
    ("lightgbm", "Booster"): LightGBM,
    ("lightgbm", "LGBMModel"): LightGBM,
    ("catboost", "CatBoost"): CatBoost,
}


def booster_of(model: Any) -> Booster | None:
    """For a model of one of the three libraries."""
    kinds = (BOOSTERS.get((library_of(kind), kind.__name__)) for kind in type(model).__mro__)
    return next((kind(model) for kind in kinds if kind), None)


def native_booster(model: Any) -> Booster | None:
    """For one that has no scikit-learn interface. It must be fitted."""
    booster = booster_of(model)
    if booster is None or hasattr(model, "predict_proba") or isinstance(model, BaseEstimator):
        return None
    if booster.objective is None:
        raise InputError(f"This {type(booster).__name__} model is not fitted: it has no trees.")
    return booster
