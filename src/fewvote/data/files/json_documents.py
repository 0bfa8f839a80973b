"""Find the records in a file that is one JSON object, such as {"config": {...}, "results": [...]}."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fewvote.errors import InputError
from fewvote.questions import Answer, Question
from fewvote.text import preview

ADVICE = 'Save one object for each row, as pandas does with orient="records".'
MIN_BARE_IDS = 20  # fewer keys such as x1 and x2, with a plain value each, are the fields of one record

Records = list[dict[str, Any]]


def load_document(path: Path, text: str) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := dict(pairs)) < len(pairs):
            ((key, count),) = Counter(key for key, _ in pairs).most_common(1)
            raise InputError(f"{path} has the key {key!r} {count} times in one object. Keep one.")
        return fields

    return json.loads(text, object_pairs_hook=without_repeats)


def find_tables(value: Any, name: str = "") -> Iterator[tuple[str, Records]]:
    """Each list of objects, and each object keyed by id, with its dotted name."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        yield name, value
    elif isinstance(value, dict) and _is_keyed_by_id(value):
        records = [item if isinstance(item, dict) else {"value": item} for item in value.values()]
        taken = {field.casefold() for record in records for field in record}
        column = "id"
        while column in taken:
            column = "key" if column == "id" else f"_{column}"
        yield name, [{column: key, **record} for key, record in zip(value, records, strict=True)]
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from find_tables(item, f"{name}.{key}" if name else key)


def choose_records(path: Path, document: dict[str, Any], wanted: str | None) -> Records:
    """The document's only table, or the one that is `wanted`."""
    tables = dict(find_tables(document))
    if not tables and all(isinstance(value, dict | list) for value in document.values()):
        raise InputError(f"{path} holds one JSON object of columns or lists, not records. {ADVICE}")
    if not tables:
        return [document]
    if wanted in tables:
        return tables[wanted]
    names = [name for name in tables if len(tables[name]) > 1] or list(tables)
    if len(names) > 1:
        answers = [Answer(f"the rows are those of {name!r}", {"sheet": name}) for name in names]
        raise Question(f"{path} holds several sets of records: {preview(names, 12)}.", answers)
    return tables[names[0]]


def _is_keyed_by_id(fields: dict[str, Any]) -> bool:
    """Rows outnumber columns, which tells {id: {column: cell}} from the {column: {id: cell}} that pandas writes."""
    objects = [value for value in fields.values() if isinstance(value, dict)]
    if 2 * len(objects) > len(fields):
        return 0 < len({key for value in objects for key in value}) < len(objects)
    return len(fields) >= MIN_BARE_IDS and 2 * sum(any(map(str.isdigit, key)) for key in fields) > len(fields)
