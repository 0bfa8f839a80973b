"""Find the columns that identify a row."""

from collections.abc import Iterable
from itertools import takewhile

from fewvote.io.predictions import headings
from fewvote.io.predictions.infer.candidates import Candidates
from fewvote.io.roles import is_id


def take_key(columns: Candidates, spared: Iterable[str | None], is_long: bool = False) -> list[str]:
    """The key is never among `spared`. Ids that it does not need are set aside with it."""
    spared = set(spared)
    given = columns.hints.format.key
    ids = columns.where(lambda name: headings.names_an_id(name) and name not in spared)
    if given is not None and (columns.table.has_header or all(map(columns.find, given))):
        key = [columns.table.find(name) for name in given]
    else:
        index = list(filter(headings.is_index, ids))
        key = _infer_key(columns, [name for name in ids if name not in index], spared.union(index), is_long)
        key += [] if is_long else index
    columns.take([*key, *ids, *columns.extra.values()])
    return key


def _infer_key(columns: Candidates, ids: list[str], spared: set[str | None], is_long: bool) -> list[str]:
    n_rows = columns.table.n_rows
    plain_ids = list(filter(is_id, ids))
    for key in plain_ids, ids:
        if key and columns.count(key) == n_rows:
            return key
    others = columns.where(lambda name: name not in spared)
    if is_long:
        return ids or others[:1] + list(takewhile(lambda name: _may_identify(columns, name), others[1:]))
    leading = takewhile(lambda name: name in ids or _may_identify(columns, name), others)
    key = list(dict.fromkeys([*leading, *ids]))
    for size in range(1, len(key)):
        if columns.count(key[:size]) == n_rows:
            return key[:size]
    # Columns that repeat their values this much are groups or votes, unless whole lines repeat.
    if not key or plain_ids or 2 * columns.count(key) > n_rows:
        return key
    n_last_values = len(columns.categorical(columns.free[-1]).values)
    return key if columns.count(key) == columns.count(columns.free) > n_last_values else []


def _may_identify(columns: Candidates, name: str) -> bool:
    table = columns.table
    last = columns.free[-1]
    if name == last or headings.names_labels(name) or headings.is_aside(name) or columns.is_score(name):
        return False
    if name in columns.hints.truth_key and table.has_header:
        return True
    own = columns.categories(name)
    if columns.is_score(last):
        return not own <= {"0", "1"}
    if not table.has_header and (columns.is_trec or len(own) == table.n_rows or len(columns.free) == 2):
        return True
    return 2 * len(own & columns.categories(last)) < len(own)
