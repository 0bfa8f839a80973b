"""The bytes that a model's C export takes in firmware."""

from fewvote.backends.c_tables import CTables
from fewvote.model.model import Model


def flash_bytes(model: Model) -> int:
    """At least the tables and code of an object that calls NAME_predict, built for a Cortex-M0 with GCC's -Os."""
    tables = CTables(model)
    return tables.n_bytes + _code_bytes(tables)


def _code_bytes(tables: CTables) -> int:
    """Each part's cost is fitted from above to the objects of random models. Fit again if the templates change."""
    trees = tables.trees
    has_net = tables.net is not None
    fields = [field for records in tables.bits.records for field in records.fields.values() if field.width]
    costs = [
        (160, True),
        (180, has_net),
        (72, has_net and trees is not None),
        (54, tables.starts.count > 1),
        (98, trees is not None and trees.shape is not None),
        (58, not tables.has_whole_scores),
        (80, tables.lookups is not None),
        (110, "hour" in tables.derived_kinds),
        (120, "weekday" in tables.derived_kinds),
        (94, "offset" in tables.derived_kinds),
        (15, len(fields)),
        (3, sum(field.base != 0 for field in fields)),
    ]
    return sum(n_bytes * count for n_bytes, count in costs)
