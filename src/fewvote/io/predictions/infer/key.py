"""Find the columns that identify a row."""

from collections.abc import Iterable
from itertools import dropwhile, takewhile

from fewvote.errors import InputError
from fewvote.io.predictions import headings
from fewvote.io.predictions.infer.candidates import Candidates
from fewvote.io.roles import is_id
from fewvote.text import preview

MIN_DISTINCT_VOTES = 0.9  # as a share of the lines; voters seldom meet an item twice


def take_key(columns: Candidates, spared: Iterable[str | None], voter: str | None = None) -> list[str]:
    """The key is never among `spared`. Ids that it does not need are set aside with it."""
    spared = set(spared)
    format = columns.hints.format
    ids = columns.where(lambda name: headings.names_an_id(name) and name not in spared and name != columns.vote)
    key = [name for name in map(columns.find, format.key or ()) if name is not None]
    if format.key and not key and columns.table.has_header and not format.by_position:
        raise InputError(
            f"{columns.table.path} has no column {preview(format.key)}, but {preview(columns.table.names, 12)}. "
            "Add its own id column to --key, or pass --by-position if it has none."
        )
    if format.key is None or (format.key and not key):
        index = list(filter(headings.is_index, ids))
        is_long = voter is not None
        key = [] if voter is None else items_beside_line_ids(columns, voter, spared)
        key = key or _infer_key(columns, [name for name in ids if name not in index], spared.union(index), is_long)
        key += [] if is_long else index
    columns.take([*key, *ids, *columns.extra.values()])
    return key


def items_beside_line_ids(columns: Candidates, voter: str, spared: Iterable[str | None] = ()) -> list[str]:
    """Exports give each vote an id of its own. The item is then in other columns, such as task_id or vars.id."""
    n_rows = columns.table.n_rows
    taken = {voter, columns.vote, *spared}
    others = columns.where(lambda name: name not in taken and not headings.is_index(name))
    ids = list(filter(headings.names_an_id, others))
    if columns.count([voter]) == 1 or all(columns.count([name]) < n_rows for name in ids):
        return []
    shared = [name for name in others if name in columns.hints.truth_key]
    nested = [name for name in others if is_id(name.rpartition(".")[2])]
    for names in ids, shared, nested:
        items = [name for name in names if 1 < columns.count([name]) < n_rows]
        if items and columns.count([*items, voter]) >= MIN_DISTINCT_VOTES * n_rows:
            return items
    return []


def _infer_key(columns: Candidates, ids: list[str], spared: set[str | None], is_long: bool) -> list[str]:
    n_rows = columns.table.n_rows
    plain_ids = list(filter(is_id, ids))
    shared = columns.where(lambda name: name in columns.hints.truth_key and columns.table.has_header)
    custom_ids = [name for name in ids if name == "custom_id"]  # in a batch API's output, `id` names the request
    whole_ids = [name for name in ids if not columns.categorical(name).has_gaps]  # unlike a source's own, if it had one
    for key in custom_ids, plain_ids, whole_ids, ids, shared if len(shared) < len(columns.free) else []:
        if key and columns.count(key) == n_rows:
            return key
    others = columns.where(lambda name: name not in spared)
    if is_long:
        others = list(dropwhile(lambda name: _is_outcome(columns, name), others))
        return ids or others[:1] + list(takewhile(lambda name: _may_identify(columns, name), others[1:]))
    leading = takewhile(lambda name: name in ids or _may_identify(columns, name), others)
    key = list(dict.fromkeys([*leading, *ids]))
    for size in range(1, len(key)):
        if columns.count(key[:size]) == n_rows:
            return key[:size]
    # Columns that repeat their values this much are groups or votes, unless whole lines repeat.
    if not key or plain_ids or 2 * columns.count(key) > n_rows:
        return key
    n_last_values = len(columns.categorical(columns.last).values)
    return key if columns.count(key) == columns.count(columns.free) > n_last_values else []


def _is_outcome(columns: Candidates, name: str) -> bool:
    """Whether the column tells what a member said, or what that cost, and so is no item."""
    return (
        name == columns.vote or headings.names_labels(name) or headings.is_measurement(name) or columns.is_score(name)
    )


def _may_identify(columns: Candidates, name: str) -> bool:
    table = columns.table
    last = columns.last
    is_aside = headings.is_aside(name) and not (columns.holds_numbers and headings.is_time(name))  # as in a forecast
    if name == last or headings.names_labels(name) or is_aside or columns.is_score(name):
        return False
    if name in columns.hints.truth_key and table.has_header:
        return True
    own = columns.categories(name)
    if columns.is_score(last):
        return not own <= {"0", "1"}
    if not table.has_header and (columns.is_trec or len(own) == table.n_rows or len(columns.free) == 2):
        return True
    return 2 * len(own & columns.categories(last)) < len(own)
