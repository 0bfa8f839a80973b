"""Tell `item voter label` lines from other tables."""

from fewvote.errors import InputError
from fewvote.io.predictions import headings
from fewvote.io.predictions.columns import Columns
from fewvote.io.predictions.words import meaning


def find_voter_column(columns: Columns) -> str | None:
    """The column that names each line's member, if the table has one."""
    hints = columns.hints
    layout, key = hints.format.layout, [columns.find(name) for name in hints.format.key or ()]
    if layout in ("files", "wide"):
        return None
    for name in columns.named(lambda name: headings.is_voter(name) and name not in key):
        if layout or _names_members(columns, name):
            return name
    names = [name for name in columns.free if name not in columns.extra.values() and not headings.is_index(name)]
    if len(names) < 3 or (columns.is_trec and not layout):
        return None
    if layout:
        others = [name for name in names[:-1] if name not in key]
        return others[-1] if others and not columns.is_score(others[-1]) else None
    item, voter = names[1::-1] if names[1] in key else names[:2]
    may_be_long = len(hints.truth_key) == 1 or (hints.is_alone and not hints.truth_key)
    if len(names) > 3 or voter in key or not may_be_long or any(map(columns.is_score, (item, voter))):
        return None
    return voter if _are_triples(columns, item, voter, names[2]) else None


def _names_members(columns: Columns, name: str) -> bool:
    """Whether a column headed `judge` or `model` holds members' names, and not one member's predictions."""
    if columns.is_score(name) or name == columns.free[-1] == columns.table.names[1 % len(columns.table.names)]:
        return False
    voters, hints = columns.words(name).vocabulary, columns.hints
    if hints.members is not None and voters & set(map(meaning, hints.members)):
        return True
    ids = columns.named(headings.names_an_id)
    return len(voters) > 1 and not (ids and columns.count(ids) == columns.count([*ids, name]))


def _are_triples(columns: Columns, item: str, voter: str, label: str) -> bool:
    if any(test(voter) for test in (headings.is_truth, headings.is_label, headings.is_prediction)):
        return False
    voters, members = columns.words(voter).vocabulary, columns.hints.members
    pairs, items = columns.count([item, voter]), columns.count([item])
    if columns.is_score(label) or not voters <= columns.words(label).vocabulary:
        is_known = members is not None and bool(voters & set(map(meaning, members)))
        return is_known or (2 * pairs > columns.table.n_rows and pairs > 1.1 * items)
    if pairs == items or 2 * pairs <= columns.table.n_rows or (columns.table.has_header and pairs < 1.1 * items):
        return False
    raise InputError(
        f"{columns.table.path} could be `item voter label` lines or a table with a column for each member. "
        "Pass --layout long or --layout wide."
    )
