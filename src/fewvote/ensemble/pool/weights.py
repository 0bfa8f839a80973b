"""Handing row weights to a model's `fit`."""

from contextlib import suppress
from inspect import signature
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline

from fewvote.ensemble.pool.models import is_sampler
from fewvote.errors import InputError


def fit_weighted(model: Any, X: Any, y: np.ndarray, sample_weight: np.ndarray | None) -> Any:
    """A Pipeline's weights go to its last step, unless the user has routed them."""
    if sample_weight is None:
        return model.fit(X, y)
    prefix = ""
    last = model
    while isinstance(last, Pipeline):
        if samplers := [step for _, step in last.steps if is_sampler(step)]:
            raise InputError(
                f"{type(samplers[0]).__name__} changes the rows, so sample_weight cannot follow them; "
                "leave out the weights or that step."
            )
        prefix += f"{last.steps[-1][0]}__"
        last = last[-1]
    parameters = signature(last.fit).parameters.values()
    if not any(
        parameter.name == "sample_weight" or parameter.kind is parameter.VAR_KEYWORD for parameter in parameters
    ):
        raise InputError(f"{type(last).__name__} takes no sample_weight; leave out the weights or that model.")
    if get_config()["enable_metadata_routing"]:
        with suppress(UnsetMetadataPassedError):  # raised before anything is fitted
            return model.fit(X, y, sample_weight=sample_weight)
    with config_context(enable_metadata_routing=False):
        return model.fit(X, y, **{f"{prefix}sample_weight": sample_weight})
