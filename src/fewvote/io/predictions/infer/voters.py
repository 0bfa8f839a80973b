"""Tell `item voter label` lines from other tables."""

from fewvote.errors import InputError
from fewvote.io.predictions import headings
from fewvote.io.predictions.infer.candidates import Candidates
from fewvote.io.predictions.infer.key import items_beside_line_ids
from fewvote.io.spelling import canonical


def find_voter_column(columns: Candidates) -> str | None:
    """The column that names each line's member, if the table has one."""
    hints = columns.hints
    layout = hints.format.layout
    key = [columns.find(name) for name in hints.format.key or ()]
    if hints.format.voter is not None:
        may_be_own_file = hints.is_new and not hints.is_alone
        return columns.find(hints.format.voter) if may_be_own_file else columns.table.find(hints.format.voter)
    if layout in ("files", "wide"):
        return None
    for name in columns.where(lambda name: headings.is_voter(name) and name not in (*key, columns.vote)):
        if layout or _names_members(columns, name):
            return name
    names = [name for name in columns.free if name not in columns.extra.values() and not headings.is_index(name)]
    if columns.vote in names:
        names = names[: names.index(columns.vote) + 1]
    if len(names) < 3 or (columns.is_trec and not layout):
        return None
    if layout:
        names = [name for name in names if not headings.is_aside(name) and not headings.is_measurement(name)]
        truth = columns.find(hints.format.target or hints.truth_column)
        others = [name for name in names[1:-1] if name not in (*key, truth) and not headings.names_labels(name)]
        others += [name for name in names[:1] if key and name not in key and not others]
        return others[-1] if others and not columns.is_score(others[-1]) else None
    item, voter = names[1::-1] if names[1] in key else names[:2]
    may_be_long = len(hints.truth_key) == 1 or (hints.is_alone and not hints.truth_key)
    if len(names) > 3 or voter in key or not may_be_long or any(map(columns.is_score, (item, voter))):
        return None
    return voter if _are_triples(columns, item, voter, names[2]) else None


def _names_members(columns: Candidates, name: str) -> bool:
    """Whether a column headed `judge` or `model` holds members' names, and not one member's predictions."""
    if columns.is_score(name) or name == columns.free[-1] == columns.table.names[1 % len(columns.table.names)]:
        return False
    voters = columns.categories(name)
    hints = columns.hints
    if hints.members is not None and voters & set(map(canonical, hints.members)):
        return True
    ids = [own for own in map(columns.find, hints.format.key or ()) if own]
    if not ids and hints.is_alone and not hints.is_new and "model" not in name.casefold():  # it may be the one judged
        ids = items_beside_line_ids(columns, name)
    ids = ids or columns.where(headings.names_an_id)
    return len(voters) > 1 and not (ids and columns.count(ids) == columns.count([*ids, name]))


def _are_triples(columns: Candidates, item: str, voter: str, label: str) -> bool:
    if headings.names_labels(voter):
        return False
    voters = columns.categories(voter)
    members = columns.hints.members
    pairs = columns.count([item, voter])
    items = columns.count([item])
    if columns.is_score(label) or not voters <= columns.categories(label):
        is_known = members is not None and bool(voters & set(map(canonical, members)))
        return is_known or (2 * pairs > columns.table.n_rows and pairs > 1.1 * items)
    if pairs == items or 2 * pairs <= columns.table.n_rows or (columns.table.has_header and pairs < 1.1 * items):
        return False
    raise InputError(
        f"{columns.table.path} could be `item voter label` lines or a table with a column for each member. "
        "Pass --layout long or --layout wide."
    )
