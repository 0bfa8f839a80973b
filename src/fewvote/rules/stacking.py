"""A classifier trained on the members' outputs."""

import warnings
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from fewvote.data.splits.folds import stratified_folds
from fewvote.errors import InputError
from fewvote.measures.scoring import row_neg_log_loss
from fewvote.profile import Block, Labelled
from fewvote.profile.scales import softmax
from fewvote.rules.array_spec import CLASS_LOGITS, ArraySpec
from fewvote.rules.base import TrainedRule
from fewvote.rules.evidence import logit_spread
from fewvote.runtime.threads import one_blas_thread

C_VALUES = 10.0 ** np.arange(-3, 3.5, 0.5)  # values of scikit-learn's C
FOLDS = 3


@dataclass(eq=False)
class Stacking(TrainedRule):
    """A scikit-learn classifier on the flattened profile; by default a cross-validated logistic regression.

    `penalty` sets that regression's L2 regularisation, instead of tuning it. An absent member is a vote of all zeros.
    `drop_first` leaves out the first of two classes, as scikit-learn's StackingClassifier does.
    """

    estimator: Any = None
    penalty: float | None = None
    drop_first: bool = False
    takes_out_of_bag = False
    array_specs = MappingProxyType(
        {"coefficients_": ArraySpec(("members by classes", "classes")), "intercepts_": CLASS_LOGITS}
    )

    def importances(self, n_members: int) -> np.ndarray:
        if self.estimator is not None:
            return super().importances(n_members)
        return logit_spread(self.coefficients_.reshape(n_members, -1, len(self.classes_)))

    def get_arrays(self, n_members: int) -> dict[str, np.ndarray]:
        if self.estimator is not None or self.drop_first:
            raise InputError("A model file holds stacking only with its default estimator. Pickle the blend instead.")
        return super().get_arrays(n_members)

    def _learn(self, data: Labelled) -> None:
        from scipy.sparse import csr_array, vstack
        from sklearn.base import clone

        data = data.sample()
        folds = (
            stratified_folds(data.y, FOLDS, 0)
            if self.estimator is None and self.penalty is None
            else np.zeros_like(data.y)
        )
        if self.estimator is None and data.profile.source.hard:
            data, folds = _merged(data, folds)
            features = vstack(data.profile.blocks.each(lambda block: csr_array(self._features(block))), "csr")
        else:
            features = data.profile.blocks.stack(self._features)
        if self.estimator is None:
            with one_blas_thread():  # on products this small, its threads cost more than they save
                self.coefficients_, self.intercepts_ = _logistic(features, data, folds, self.penalty)
        else:
            options = {} if data.sample_weight is None else {"sample_weight": data.sample_weight}
            self.estimator_ = clone(self.estimator).fit(features, data.y, **options)

    def _support(self, block: Block) -> np.ndarray:
        features = self._features(block)
        support = np.zeros((block.n_rows, block.n_classes))
        if self.estimator is None:
            return softmax(features @ self.coefficients_ + self.intercepts_)
        if block.n_rows == 0:
            return support
        if hasattr(self.estimator_, "predict_proba"):
            support[:, self.estimator_.classes_] = self.estimator_.predict_proba(features)
        else:
            support[np.arange(block.n_rows), self.estimator_.predict(features)] = 1
        return support

    def _features(self, block: Block) -> np.ndarray:
        proba = block.proba[:, :, 1:] if self.drop_first and block.n_classes == 2 else block.proba
        return proba.transpose(1, 0, 2).reshape(block.n_rows, block.n_members * proba.shape[2])


def _merged(data: Labelled, folds: np.ndarray) -> tuple[Labelled, np.ndarray]:
    """A few voters have few ways to vote. Rows with the same votes, truth and fold become one, with their weights."""
    factors = np.random.default_rng(0).integers(2**63, size=data.profile.n_members + 2)
    hashes = data.profile.blocks.stack(lambda block: factors[2:] @ np.where(block.present, block.votes, -1))
    hashes += factors[0] * data.y + factors[1] * folds
    _, rows, merged_row = np.unique(hashes, return_index=True, return_inverse=True)
    weights = np.bincount(merged_row, data.weights)[rows.argsort()]
    rows.sort()
    return Labelled(data.profile.take(rows), data.y[rows], weights), folds[rows]


def _logistic(features: Any, data: Labelled, folds: np.ndarray, penalty: float | None) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.linear_model import LogisticRegression

    if penalty is not None and not penalty > 0:
        raise InputError(f"penalty must be above 0, not {penalty}.")
    c_value = _best_c_value(features, data, folds) if penalty is None else 1 / penalty
    model = _penalised(LogisticRegression(max_iter=500), c_value)
    return _fit(model, features, data.y, np.array(data.weights), data.profile.n_classes)


def _best_c_value(features: Any, data: Labelled, folds: np.ndarray) -> float:
    """Weaken the penalty step by step, each fit starting from the last, until the held-out loss turns up."""
    from sklearn.linear_model import LogisticRegression

    y = data.y
    weights = np.array(data.weights)
    n_classes = data.profile.n_classes
    parts = [
        (LogisticRegression(warm_start=True, max_iter=200), features[folds != fold], folds == fold)
        for fold in range(FOLDS)
    ]
    best = C_VALUES[0]
    best_score = -np.inf
    for c_value in C_VALUES:
        score = 0.0
        for model, train, test in parts:
            coefficients, intercepts = _fit(_penalised(model, c_value), train, y[~test], weights[~test], n_classes)
            score += row_neg_log_loss(softmax(features[test] @ coefficients + intercepts), y[test]) @ weights[test]
        if score <= best_score:
            break
        best = c_value
        best_score = score
    return best


def _penalised(model: Any, c_value: float) -> Any:
    """scikit-learn 1.10 replaces C by its inverse, alpha."""
    return model.set_params(alpha=1 / c_value) if hasattr(model, "alpha") else model.set_params(C=c_value)


def _fit(
    model: Any, features: Any, y: np.ndarray, weights: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients for all classes, of which some may not occur."""
    from sklearn.exceptions import ConvergenceWarning

    present = np.unique(y)
    coefficients = np.zeros((features.shape[1], n_classes))
    intercepts = np.full(n_classes, -np.inf)
    intercepts[present if len(present) else slice(None)] = 0
    if len(present) > 1 and weights.any():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # stopping early only regularises
            model.fit(features, y, sample_weight=weights)
        fitted = present[-len(model.coef_) :]
        coefficients[:, fitted] = model.coef_.T
        intercepts[fitted] = model.intercept_
    return coefficients, intercepts
