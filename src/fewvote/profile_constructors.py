"""The public `DecisionProfile`, with the two constructors that need higher layers than its own.

They are added to the class itself, not to a subclass, so that every profile is an instance of the public name.
"""

from typing import Any

from fewvote.profile import DecisionProfile

__all__ = ["DecisionProfile"]


def from_models(models: Any, X: Any, classes: Any = None) -> DecisionProfile:
    """From a list of fitted models or a fitted ensemble. Rows are predicted as they are needed."""
    from fewvote.pool import as_pool  # scikit-learn is slow to import

    pool = as_pool(models, classes)
    return pool.profile(pool.prepare(X))


def from_files(paths: Any, **options: Any) -> DecisionProfile:
    """From files or folders of probabilities, votes or numbers. The options are those of `read_predictions`."""
    from fewvote.io.predictions.keywords import read_predictions  # so is DuckDB

    return read_predictions(paths, **options).profile


DecisionProfile.from_models = staticmethod(from_models)
DecisionProfile.from_files = staticmethod(from_files)
