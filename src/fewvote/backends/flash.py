"""The bytes that a model's C export takes in firmware.

The code's costs are fitted from above to the objects of random models, and then raised by a margin. They hold only for
today's templates.
"""

from dataclasses import dataclass

from fewvote.backends.bit_table import WORD_BITS
from fewvote.backends.c_tables import CTables
from fewvote.model.derived import CALENDAR_KINDS
from fewvote.model.link import IDENTITY, LOG
from fewvote.model.model import Model

MAX_IMMEDIATE = 255  # a larger constant does not fit in an instruction
MAX_NEAR_WORDS = 110  # on the stack; a larger frame takes longer instructions


@dataclass(frozen=True)
class Family:
    """The costs that differ with what the compiler inlines."""

    base: int
    many_scores: int
    lookups: int
    field: float


NET = Family(base=316, many_scores=44, lookups=72, field=12.1)
TREES = Family(base=146, many_scores=44, lookups=94, field=14.9)
BOTH = Family(base=418, many_scores=67, lookups=64, field=11.4)


def flash_bytes(model: Model) -> int:
    """At least the tables and code of an object that calls NAME_predict, built for a Cortex-M0 with GCC's -Os."""
    tables = CTables(model)
    return tables.n_bytes + _part_bytes(tables) + _reading_bytes(tables)


def _family(tables: CTables) -> Family:
    return NET if tables.trees is None else TREES if tables.net is None else BOTH


def _part_bytes(tables: CTables) -> int:
    family = _family(tables)
    trees = tables.trees
    net = tables.net
    costs = [
        (family.many_scores, tables.starts.count > 1),
        (family.lookups, tables.lookups is not None),
        (29, net is not None and net.inputs.fields["is_indicator"].values.any()),
        (9, net is not None and net.n_units + tables.starts.count > MAX_NEAR_WORDS),
        (90, trees is not None and trees.shape is not None),
        (7, trees is not None and trees.threshold_base > 0),
        (3, trees is not None and trees.vectors is not None),
        (96, not tables.has_whole_scores),
        (36, tables.takes_doubles),
        (70, tables.derived is not None),
        (80, tables.takes_doubles and bool(tables.derived_kinds - {"offset"})),
        (36, "hour" in tables.derived_kinds),
        (48, "weekday" in tables.derived_kinds),
        (184, not tables.derived_kinds.isdisjoint(CALENDAR_KINDS)),
        (53, "offset" in tables.derived_kinds),
        (105, tables.link.kind == IDENTITY),
        (24, tables.link.kind == IDENTITY and tables.link.offset < 0),
        (232, tables.link.kind == LOG),
        (140, tables.link.origin != 0),
    ]
    return family.base + sum(n_bytes for n_bytes, is_needed in costs if is_needed)


def _reading_bytes(tables: CTables) -> int:
    """Each field that is not constant is cut from a word, and may need a base or a word of its own."""
    all_records = tables.bits.records
    n_bytes = 4.0 * len({records.start for records in all_records if records.size and records.start > MAX_IMMEDIATE})
    for records in all_records:
        for name, field in records.fields.items():
            if field.width:
                is_far = records.offsets[name] + field.width > WORD_BITS
                n_bytes += _family(tables).field + 2 * (field.base != 0) + 13 * is_far
    return round(n_bytes)
