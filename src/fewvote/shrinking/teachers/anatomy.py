"""What a model is made of: the fitted models inside it, and their trees."""

from collections.abc import Iterator
from typing import Any

from sklearn import ensemble, multiclass
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from fewvote.ensemble.fusion import FusionClassifier
from fewvote.ensemble.pool.encoded import LabelEncodedClassifier
from fewvote.ensemble.pool.estimator_list import name_models
from fewvote.ensemble.pool.models import unwrap
from fewvote.shrinking.teachers.boosters import booster_of
from fewvote.shrinking.teachers.predictor import is_list

WITH_MEMBERS = (
    ensemble.VotingClassifier,
    ensemble.StackingClassifier,
    ensemble.AdaBoostClassifier,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesClassifier,
    ensemble.BaggingClassifier,
    ensemble.VotingRegressor,
    ensemble.StackingRegressor,
    ensemble.AdaBoostRegressor,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesRegressor,
    ensemble.BaggingRegressor,
    multiclass.OneVsRestClassifier,
    multiclass.OneVsOneClassifier,
    multiclass.OutputCodeClassifier,
)


def inner_models(model: Any) -> list[Any]:
    """The fitted models that this one hands its rows to."""
    if is_list(model):
        return list(name_models(model).values())
    if isinstance(model, CalibratedClassifierCV):
        return [calibrated.estimator for calibrated in model.calibrated_classifiers_]
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV | LabelEncodedClassifier):
        return [getattr(model, "estimator_", model.estimator)]
    if isinstance(model, TransformedTargetRegressor):
        return [model.regressor_]
    if isinstance(model, FusionClassifier):
        return getattr(model, "estimators_", None) or inner_models(model.estimators)
    if isinstance(model, ensemble.GradientBoostingClassifier | ensemble.GradientBoostingRegressor):
        return list(model.estimators_.ravel())
    return list(model.estimators_) if isinstance(model, WITH_MEMBERS) else []


def tree_sizes(model: Any) -> list[int] | None:
    """The nodes of each of its trees, or None unless it is made of trees alone."""
    sizes: list[int] = []
    for part in innermost_models(model):
        if booster := booster_of(part):
            own = booster.tree_sizes()
        elif isinstance(part, ensemble.HistGradientBoostingClassifier | ensemble.HistGradientBoostingRegressor):
            own = [len(tree.nodes) for trees in part._predictors for tree in trees]  # nothing public counts them
        else:
            own = [part.tree_.node_count] if hasattr(part, "tree_") else []
        if not own:
            return None
        sizes += own
    return sizes


def innermost_models(model: Any, behind_steps: bool = True) -> Iterator[Any]:
    """`behind_steps=False` leaves out those whose rows are transformed first."""
    steps, final = unwrap(model)
    if not behind_steps and any(hasattr(step, "transform") for _, step in steps):
        return
    inner = inner_models(final)
    if not inner:
        yield final
    for part in inner:
        yield from innermost_models(part, behind_steps)
