"""From fitted models to members: the only code that knows scikit-learn's ensembles and trees."""

from fewvote.pool.ensembles import as_pool
from fewvote.pool.pool import Pool
from fewvote.pool.seen import which_rows

__all__ = ["Pool", "as_pool", "which_rows"]
