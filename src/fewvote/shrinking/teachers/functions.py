"""Models that only map rows to outputs, and say nothing of classes: functions, PyTorch modules and the like."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fewvote.ensemble.pool.models import unwrap
from fewvote.shrinking.teachers.boosters import booster_of
from fewvote.shrinking.teachers.predictor import is_list

TORCH_BATCH_ROWS = 4096


@dataclass
class Function:
    title: str
    call: Callable[[Any], Any]
    n_bytes: int | None = None  # of the model behind it, if that is known
    classes: np.ndarray | None = None  # if the model names them
    label: Callable[[Any], Any] | None = None  # if it gives labels beside its outputs


def function_of(model: Any) -> Function | None:
    """None for a model that says what it predicts."""
    if isinstance(model, Function):
        return model
    torch = sys.modules.get("torch")  # whoever has a module has imported it
    if torch is not None and isinstance(model, torch.nn.Module):
        n_bytes = sum(tensor.numel() * tensor.element_size() for tensor in (*model.parameters(), *model.buffers()))
        return Function(type(model).__name__, lambda X: _run_module(torch, model, X), n_bytes)
    final = unwrap(model)[1]
    is_described = any(hasattr(final, name) for name in ("classes_", "predict_proba", "decision_function"))
    if is_described or isinstance(model, type) or is_list(model) or booster_of(final) or _has_kind(final):
        return None
    if hasattr(model, "predict"):
        return Function(type(final).__name__, model.predict)
    return Function(getattr(model, "__name__", type(model).__name__), model) if callable(model) else None


def _has_kind(model: Any) -> bool:
    return isinstance(model, BaseEstimator) and model.__sklearn_tags__().estimator_type is not None


def _run_module(torch: Any, module: Any, X: Any) -> np.ndarray:
    """In evaluation mode, so that dropout is off and batch norms learn nothing. The user's modes are put back."""
    like = next((tensor for tensor in module.parameters() if tensor.is_floating_point()), torch.zeros(0))
    rows = torch.as_tensor(np.array(X.toarray() if hasattr(X, "toarray") else X, np.float64)).to(like)
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        with torch.no_grad():
            return torch.cat([module(batch) for batch in rows.split(TORCH_BATCH_ROWS)]).cpu().double().numpy()
    finally:
        for part, is_training in modes.items():
            part.training = is_training
