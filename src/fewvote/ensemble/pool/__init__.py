"""From fitted models to members: the only code that knows scikit-learn's ensembles and trees."""

from fewvote.ensemble.pool.ensembles import as_pool
from fewvote.ensemble.pool.pool import Pool

__all__ = ["Pool", "as_pool"]
