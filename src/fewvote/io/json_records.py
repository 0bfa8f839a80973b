"""JSON Lines, and JSON arrays of records, as tables."""

import gzip
import json
import re
import shutil
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import duckdb

from fewvote.errors import InputError
from fewvote.io.database import connect, literal, one_file, reason
from fewvote.io.layout import check_width

HEAD_SIZE = 2**20
_RECORDS = re.compile(r'[\ufeff\s]*(\[\s*)?(?=\{\s*")')
_ADVICE = 'Save one object for each row, as pandas does with orient="records".'


def starts_like_records(head: str) -> bool:
    return bool(_RECORDS.match(head))


def peek_keys(path: Path, encoding: str) -> list[str]:
    """The keys of the first record; none if the file holds something else, such as one object of settings."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            head = file.read(HEAD_SIZE).decode(encoding, errors="replace")
        if not (start := _RECORDS.match(head)):
            return []
        record, end = json.JSONDecoder().raw_decode(head, start.end())
    except (OSError, EOFError, zlib.error, LookupError, ValueError):
        return []
    return list(record) if start[1] or head[end:].strip() else []


def json_to_parquet(path: Path, text: TextIO, parquet: Path) -> list[str]:
    """Write the records' cells as text, so that they mean what they would in a CSV file. Returns the column names."""
    plain = parquet.with_suffix(".json")
    head = text.read(HEAD_SIZE).lstrip("\ufeff \t\n")
    with plain.open("w", encoding="utf-8") as file:
        file.write(head)
        shutil.copyfileobj(text, file)
    form = "array" if head.startswith("[") else "unstructured"
    source = f"read_json_objects({one_file(plain)}, format = '{form}', hive_partitioning = false)"
    try:
        structure = _find_structure(path, source)
        columns = list(_leaves(structure))
        _check_names(path, [name for name, _ in columns])
        cells = ", ".join(f"{cell} AS c{j}" for j, (_, cell) in enumerate(columns))
        records = f"SELECT json_transform(json, {literal(json.dumps(_as_text(structure)))}) AS record FROM {source}"
        connect().execute(f"COPY (SELECT {cells} FROM ({records})) TO {literal(str(parquet))} (FORMAT parquet)")
    except (duckdb.InvalidInputException, duckdb.BinderException) as error:
        raise InputError(f"Cannot read the JSON in {path}: {reason(error).replace(str(plain), path.name)}") from error
    return [name for name, _ in columns]


def _find_structure(path: Path, source: str) -> dict[str, Any]:
    """The keys of all the records, nested as they are."""
    ((n_records, merged),) = connect().execute(f"SELECT count(*), json_group_structure(json) FROM {source}").fetchall()
    if not n_records:
        raise InputError(f"{path} is empty.")
    structure = json.loads(merged)
    if not isinstance(structure, dict) or not structure:
        raise InputError(f"{path} holds JSON values that are not records. {_ADVICE}")
    if n_records == 1 and not any(isinstance(kind, str) for kind in structure.values()):
        raise InputError(f"{path} holds one JSON object of columns or lists, not records. {_ADVICE}")
    return structure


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


def _as_text(structure: Any) -> Any:
    if isinstance(structure, dict) and structure:
        return {key: _as_text(kind) for key, kind in structure.items()}
    return ["VARCHAR"] if isinstance(structure, list) else "VARCHAR"


def _leaves(structure: dict[str, Any], prefix: str = "", parent: str = "record") -> Iterator[tuple[str, str]]:
    """Each column's name, such as usage.tokens, and the SQL for its cell."""
    for position, (key, kind) in enumerate(structure.items(), 1):
        cell = f"struct_extract_at({parent}, {position})"
        if isinstance(kind, dict) and kind:
            yield from _leaves(kind, f"{prefix}{key}.", cell)
        else:
            yield prefix + key.strip(), cell
