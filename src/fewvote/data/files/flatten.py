"""Give each value inside JSON records a column with a dotted name, such as choices.0.message.content.

DuckDB's json_tree finds the paths that occur, and its json_extract_string reads them.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fewvote.data.files.database import connect, literal
from fewvote.data.files.layout import MAX_COLUMNS, check_width
from fewvote.errors import InputError

MAX_DEPTH = 16  # parts of a column's name
MAX_FIELDS = 5_000  # inside one field of a record

_STEP = re.compile(r'\."((?:[^"\\]|\\.)*)"|\.([^.\[]+)|\[(\d+)\]', re.DOTALL)

Steps = tuple[str | int, ...]


class Column(NamedTuple):
    steps: Steps
    cell: str  # SQL


class Leaf(NamedTuple):
    steps: Steps
    n_values: int
    n_words: int  # strings and whole numbers
    n_objects: int  # written inside a string, as a model replies


def flatten(path: Path, source: str, file: Path) -> list[str]:
    """Write the column `json` of `source` to a Parquet file of text. Returns the names of its columns."""
    columns = list(_columns(source, "json", ()))
    names = [".".join(str(step).strip() for step in column.steps) for column in columns]
    check_width(path, len(names))
    spellings = Counter(str(key).strip().lower() for key in {column.steps[0] for column in columns})
    if "" in spellings:
        raise InputError(f"{path} has a key with no name. Name or remove it.")
    for key in (key for key, count in spellings.items() if count > 1):
        raise InputError(f"{path} has keys named {key!r} that differ at most in case. Spell them alike, or rename one.")
    cells = ", ".join(f"{column.cell} AS c{j}" for j, column in enumerate(columns))
    connect().execute(f"COPY (SELECT {cells} FROM {source}) TO {literal(str(file))} (FORMAT parquet)")
    return names


def _columns(source: str, value: str, outer: Steps) -> Iterator[Column]:
    """The columns inside the JSON that the SQL `value` gives. What cannot be opened is a list, and refused if used."""
    leaves = _leaves(source, value)
    widths = Counter(leaf.steps[0] for leaf in leaves)
    too_large = {key for key, width in widths.items() if width > MAX_FIELDS}
    for key in sorted(too_large, key=str):
        yield Column((*outer, key), "[NULL::VARCHAR]")
    leaves = [leaf for leaf in leaves if leaf.steps[0] not in too_large]
    named_lists = dict(_named_lists(source, value, leaves))
    parents = {leaf.steps[:end] for leaf in leaves for end in range(len(leaf.steps))}
    extracted = f"json_extract_string({value}, [{', '.join(_pointer(leaf.steps) for leaf in leaves)}])"
    for position, leaf in enumerate(leaves, 1):
        steps = (*outer, *leaf.steps)
        cell = f"{extracted}[{position}]" if len(leaves) < 100 else f"({value} ->> {_pointer(leaf.steps)})"
        if holder := next((own for own in named_lists if leaf.steps[: len(own)] == own != leaf.steps), None):
            if by_name := named_lists[holder]:
                yield from _columns(source, by_name, (*outer, *holder))
            named_lists[holder] = ""
        elif len(steps) > MAX_DEPTH:
            yield Column(steps, "[NULL::VARCHAR]")
        elif 2 * leaf.n_objects > leaf.n_values:
            if leaf.n_objects < leaf.n_values:
                yield Column(steps, f"CASE WHEN NOT {_is_object(cell)} THEN {cell} END")
            yield from _columns(source, f"CASE WHEN {_is_object(cell)} THEN {cell} END", steps)
        elif not leaf.n_values:
            yield from [] if leaf.steps in parents else [Column(steps, "NULL::VARCHAR")]
        elif leaf.steps in parents:  # such as "timeout" where other records have an object
            is_plain = f"json_type({value}, {_pointer(leaf.steps)}) NOT IN ('OBJECT', 'ARRAY')"
            yield Column(steps, f"CASE WHEN {is_plain} THEN {cell} END")
        else:
            yield Column(steps, cell)


def _leaves(source: str, value: str) -> list[Leaf]:
    """Each path that ends in a plain or empty value in some record, in the order of the records' keys."""
    text = "(node.atom ->> '$')"
    query = f"""SELECT fullkey, count({text}), count_if(type IN ('VARCHAR', 'BIGINT', 'UBIGINT')),
            count_if(type = 'VARCHAR' AND {_is_object(text)})
        FROM (SELECT ({value})::JSON AS record FROM {source}), json_tree(record) AS node
        WHERE fullkey != '$' AND (type NOT IN ('OBJECT', 'ARRAY') OR node.value::VARCHAR IN ('{{}}', '[]'))
        GROUP BY fullkey ORDER BY min(id), fullkey LIMIT {10 * MAX_COLUMNS}"""
    return [Leaf(_steps(key), *counts) for key, *counts in connect().execute(query).fetchall()]


def _named_lists(source: str, value: str, leaves: list[Leaf]) -> Iterator[tuple[Steps, str]]:
    """Lists such as [{"judge": "ann", ...}, ...], whose order may vary, each with SQL for {"ann": {...}, ...}."""
    fields: dict[Steps, list[Leaf]] = defaultdict(list)
    for leaf in leaves:
        place = next((i for i, step in enumerate(leaf.steps) if isinstance(step, int)), len(leaf.steps))
        if len(leaf.steps) > place + 1:
            fields[leaf.steps[:place]].append(leaf)
    for holder, inside in fields.items():
        length = len({leaf.steps[len(holder)] for leaf in inside})
        if length < 2 or len({leaf.steps[len(holder) + 1 :] for leaf in inside}) < 2:
            continue
        items = f"json_transform(json_extract({value}, {_pointer(holder)}), '[\"JSON\"]')"
        direct = [leaf for leaf in inside if len(leaf.steps) == len(holder) + 2 and 0 < leaf.n_words == leaf.n_values]
        for key in dict.fromkeys(leaf.steps[-1] for leaf in direct):
            names = f"list_transform({items}, lambda item: json_extract_string(item, {_pointer((key,))}))"
            if _name_items(source, names, length):
                rest = (
                    f"list_transform({items}, lambda item: json_merge_patch(item, {literal(json.dumps({key: None}))}))"
                )
                yield holder, f"to_json(map({names}, {rest}))"
                break


def _name_items(source: str, names: str, length: int) -> bool:
    """Whether the names recur across the records, and never within a list."""
    lists = f"(SELECT {names} AS names FROM {source})"
    if connect().execute(f"SELECT 1 FROM {lists} WHERE list_unique(names) < len(names) LIMIT 1").fetchall():
        return False
    query = f"SELECT count(DISTINCT name), count(*) FROM (SELECT unnest(names) AS name FROM {lists})"
    ((n_names, n_uses),) = connect().execute(query).fetchall()
    return bool(n_names == length or 2 * n_names <= n_uses)


def _is_object(text: str) -> str:
    return f"CASE WHEN ltrim({text}, ' \n') ^@ '{{' THEN json_valid({text}) ELSE false END"


def _steps(full_key: str) -> Steps:
    return tuple(
        int(index) if index else plain or re.sub(r"\\(.)", r"\1", quoted)
        for quoted, plain, index in _STEP.findall(full_key)
    )


def _pointer(steps: Steps) -> str:
    return literal("".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps))
