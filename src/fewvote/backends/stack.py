"""The stack that a call of the C export's NAME_predict needs, built with GCC's -Os.

Nothing recurses, so it is two arrays and an allowance for frames, which is fitted from above to random models.
"""

from fewvote.backends.c_tables import CTables

FRAME_BYTES = 176
DOUBLE_FRAME_BYTES = 80  # wider values, and the compiler's floating-point routines


def stack_bytes(tables: CTables) -> int:
    """On a Cortex-M0."""
    uses_doubles = tables.takes_doubles or not tables.has_whole_scores
    return _array_bytes(tables, unit_bytes=4) + FRAME_BYTES + DOUBLE_FRAME_BYTES * uses_doubles


def avr_stack_bytes(tables: CTables) -> int:
    return _array_bytes(tables, unit_bytes=2) + FRAME_BYTES


def _array_bytes(tables: CTables, unit_bytes: int) -> int:
    n_units = 0 if tables.net is None else tables.net.n_units
    score_bytes = 4 if tables.has_whole_scores else 8
    return n_units * unit_bytes + tables.starts.count * score_bytes
