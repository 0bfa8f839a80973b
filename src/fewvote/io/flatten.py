"""Give each value inside JSON records a column with a dotted name, such as choices.0.message.content.

Each pass writes a Parquet file of columns c0, c1, ..., and the next opens the lists and the JSON that are left in them.
What cannot be opened stays a list, which is refused if it is used.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fewvote.errors import InputError
from fewvote.io.database import connect, literal, parquet_source
from fewvote.io.layout import check_width

MAX_DEPTH = 16  # parts of a column's name
MAX_FIELDS = 5_000  # of one nested object or list
_NAME_KINDS = ("VARCHAR", "UBIGINT", "BIGINT")
_OUTCOMES = ("decision", "verdict", "vote", "winner")


class Column(NamedTuple):
    parts: tuple[str, ...]
    cell: str  # SQL
    kind: Any = None  # as in DuckDB's json_structure, where JSON means mixed types; None if nothing is left to open

    @property
    def name(self) -> str:
        return ".".join(self.parts)


def flatten(path: Path, source: str, structure: dict[str, Any], folder: Path) -> tuple[Path, list[str]]:
    """Write the column `json` of `source` as a Parquet file of text in `folder`. Returns it, and its columns' names."""
    _check_names(path, [key.strip() for key in structure])
    columns = list(_fields((), "record", structure))
    types = {key: _types(kind, depth=1) for key, kind in structure.items()}
    source = f"(SELECT {_parse('json', types)} AS record FROM {source})"
    n_passes = 0
    while True:
        names = [column.name for column in columns]
        _check_names(path, names)
        n_passes += 1
        file = folder / f"{n_passes}.parquet"
        cells = ", ".join(f"{column.cell} AS c{j}" for j, column in enumerate(columns))
        connect().execute(f"COPY (SELECT {cells} FROM {source}) TO {literal(str(file))} (FORMAT parquet)")
        written = [column._replace(cell=f"c{j}") for j, column in enumerate(columns)]
        columns, source = _open_all(written, parquet_source(file))
        if [column.cell for column in columns] == [column.cell for column in written]:
            return file, names


def _check_names(path: Path, names: list[str]) -> None:
    """DuckDB ignores the case of keys, and takes no empty one."""
    check_width(path, len(names))
    folded, count = Counter(name.lower() for name in names).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{path} has keys named {folded!r} that differ at most in case. Spell them alike, or rename one."
        )
    if "" in names:
        raise InputError(f"{path} has a key with no name. Name or remove it.")


def _can_name_columns(keys: Iterable[str]) -> bool:
    names = [key.strip().lower() for key in keys]
    return 0 < len(names) <= MAX_FIELDS and "" not in names and len(set(names)) == len(names)


def _opens(kind: Any, depth: int) -> bool:
    return isinstance(kind, dict) and depth < MAX_DEPTH and _can_name_columns(kind)


def _types(kind: Any, depth: int) -> Any:
    """Cells are kept as text, so that they mean what they would in a CSV file."""
    if _opens(kind, depth):
        return {key: _types(inner, depth + 1) for key, inner in kind.items()}
    return ["VARCHAR"] if isinstance(kind, list) else "VARCHAR"


def _parse(text: str, types: Any) -> str:
    return f"json_transform({text}, {literal(json.dumps(types))})"


def _fields(parts: tuple[str, ...], cell: str, structure: dict[str, Any]) -> Iterator[Column]:
    for position, (key, kind) in enumerate(structure.items(), 1):
        yield from _leaves((*parts, key.strip()), f"struct_extract_at({cell}, {position})", kind)


def _leaves(parts: tuple[str, ...], cell: str, kind: Any) -> Iterator[Column]:
    if _opens(kind, len(parts)):
        yield from _fields(parts, cell, kind)
    elif isinstance(kind, dict):
        yield Column(parts, f"[{cell}]")
    else:
        yield Column(parts, cell, kind)


def _open_all(columns: list[Column], source: str) -> tuple[list[Column], str]:
    """The columns of the next pass, and their source."""
    holders = _holders_of_json(columns, source)
    opened: list[Column] = []
    parsed = ["*"]
    for column in columns:
        if isinstance(column.kind, list) and len(column.parts) < MAX_DEPTH:
            opened += _open_list(column, source)
        elif column.cell in holders:
            value, kind, others = _split_json(column, source)
            parsed.append(f"{_parse(value, _types(kind, len(column.parts)))} AS parsed_{column.cell}")
            inside = list(_leaves(column.parts, f"parsed_{column.cell}", kind))
            # Beside its other values, a list needs a name of its own until it is opened.
            opened += [*others, *(_renamed(inside) if others and inside[0].parts == column.parts else inside)]
        else:
            opened.append(column._replace(kind=None))
    return opened, f"(SELECT {', '.join(parsed)} FROM {source})"


def _renamed(columns: list[Column]) -> list[Column]:
    return [column._replace(parts=(*column.parts, "items")) for column in columns]


def _starts(cell: str, bracket: str) -> str:
    return f"CASE WHEN ltrim({cell}, ' \n') ^@ '{bracket}' THEN json_valid({cell}) ELSE false END"


def _holders_of_json(columns: list[Column], source: str) -> set[str]:
    """Columns where some records have an object or a list, or most have an object in a string, as a model replies."""
    tests = {}
    for _, cell, kind in columns:
        if kind == "JSON":
            tests[cell] = f"bool_or({_starts(cell, '{')} OR {_starts(cell, '[')})"
        elif kind == "VARCHAR":
            tests[cell] = f"2 * count_if({_starts(cell, '{')}) > count({cell})"
    if not tests:
        return set()
    (passed,) = connect().execute(f"SELECT {', '.join(tests.values())} FROM {source}").fetchall()
    return {cell for cell, holds in zip(tests, passed, strict=True) if holds}


def _split_json(column: Column, source: str) -> tuple[str, Any, list[Column]]:
    """The SQL and structure of the column's objects, or else lists, and a column for the rest, such as errors."""
    cell = column.cell
    ((has_objects,),) = connect().execute(f"SELECT bool_or({_starts(cell, '{')}) FROM {source}").fetchall()
    test = _starts(cell, "{" if has_objects else "[")
    value = f"CASE WHEN {test} THEN nullif({cell}, '{{}}') END"
    rest = f"CASE WHEN NOT {test} THEN {cell} END"
    query = f"SELECT json_group_structure(({value})::JSON), count({rest}) FROM {source}"
    ((structure, n_others),) = connect().execute(query).fetchall()
    kind = json.loads(structure or "null")
    kind = kind if isinstance(kind, dict | list) else None  # the objects are all empty
    return value, kind, [Column(column.parts, rest)] if n_others else []


def _open_list(column: Column, source: str) -> list[Column]:
    """Values go by position, if most lists are of one length. Objects go by name if they can, as order may vary."""
    parts, cell, (kind,) = column
    query = f"SELECT count(*), len({cell}), bool_or(list_bool_or(list_transform({cell}, lambda item: item ^@ '{{')))"
    groups = connect().execute(f"{query} FROM {source} WHERE len({cell}) > 0 GROUP BY 2").fetchall()
    if not groups:
        return [Column(parts, f"{cell}[1]")]
    counts, lengths, have_objects = zip(*groups, strict=True)
    if max(lengths) > 1 and any(have_objects) and (named := _by_name(column, source, max(lengths))):
        return [named]
    if max(lengths) > MAX_FIELDS or 2 * max(counts) <= sum(counts):
        return [Column(parts, cell)]
    kind = "JSON" if isinstance(kind, dict | list) else kind
    return [Column((*parts, str(j)), f"{cell}[{j + 1}]", kind) for j in range(max(lengths))]


def _by_name(column: Column, source: str, max_length: int) -> Column | None:
    """[{"judge": "ann", ...}, ...] as {"ann": {...}, ...}, by the first field that names the objects of every list."""
    parts, cell, (kind,) = column
    for key in _naming_fields(kind) if isinstance(kind, dict) else []:
        names = f"list_transform({cell}, lambda item: struct_extract_at({_parse('item', {key or '?': 'VARCHAR'})}, 1))"
        lists = f"(SELECT {names} AS names FROM {source})"
        if connect().execute(f"SELECT 1 FROM {lists} WHERE list_unique(names) < len(names) LIMIT 1").fetchall():
            continue
        query = f"SELECT name, count(*) FROM (SELECT unnest(names) AS name FROM {lists}) GROUP BY name"
        counts = dict(connect().execute(f"{query} LIMIT {MAX_FIELDS + 1}").fetchall())
        do_recur = len(counts) == max_length or 2 * len(counts) <= sum(counts.values())
        if do_recur and _can_name_columns(counts):
            rest = f"list_transform({cell}, lambda item: json_merge_patch(item, {literal(json.dumps({key: None}))}))"
            return Column(parts, f"to_json(map({names}, {rest}))::VARCHAR", "JSON")
    return None


def _naming_fields(kinds: dict[str, Any]) -> list[str]:
    """A judge's two decisions on a pair and its swap always differ, yet name nothing, unless each has a probability."""
    keys = [key for key, kind in kinds.items() if kind in _NAME_KINDS]
    return keys if "DOUBLE" in kinds.values() else [key for key in keys if key.casefold() not in _OUTCOMES]
