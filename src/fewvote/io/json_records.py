"""JSON Lines, and the records in a JSON file, as tables."""

import gzip
import json
import re
import shutil
import zlib
from pathlib import Path
from typing import Any, TextIO

import duckdb

from fewvote.errors import InputError
from fewvote.io.database import connect, one_file, reason
from fewvote.io.flatten import flatten
from fewvote.io.json_documents import ADVICE, choose_records, find_tables, load_document
from fewvote.io.suffixes import is_json_lines

HEAD_SIZE = 2**20
_RECORDS = re.compile(r'[\ufeff\s]*(\[\s*)?(?=\{\s*")')


def starts_like_records(head: str) -> bool:
    return bool(_RECORDS.match(head))


def peek_keys(path: Path, encoding: str) -> list[str]:
    """The keys of the first record; none if the file holds something else, such as one object of settings."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(
            path, "rt", encoding=encoding, errors="replace"
        ) as file:
            head = file.read(HEAD_SIZE).lstrip("\ufeff \t\n")
            if not (start := _RECORDS.match(head)):
                return []
            if not _is_one_object(path, head):
                return list(json.JSONDecoder().raw_decode(head, start.end())[0])
            tables = [records for _, records in find_tables(json.loads(head + file.read()))]
    except (OSError, EOFError, zlib.error, LookupError, ValueError, RecursionError):
        return []
    return next((list(record) for record in max(tables, key=len, default=[]) if isinstance(record, dict)), [])


def json_to_parquet(path: Path, text: TextIO, folder: Path, wanted: str | None) -> tuple[Path, list[str]]:
    """A Parquet file in `folder` with a column for each value in the records, and the columns' names."""
    plain = folder / "records.json"
    try:
        form = _copy_records(path, text, plain, wanted)
        source = f"read_json_objects({one_file(plain)}, format = '{form}', hive_partitioning = false)"
        return flatten(path, source, _find_structure(path, source), folder)
    except json.JSONDecodeError as error:
        raise InputError(f"Cannot read the JSON in {path}, line {error.lineno}: {error.msg}.") from error
    except RecursionError as error:
        raise InputError(f"Cannot read the JSON in {path}: it is nested too deeply.") from error
    except (duckdb.InvalidInputException, duckdb.BinderException) as error:
        raise InputError(f"Cannot read the JSON in {path}: {reason(error).replace(str(plain), path.name)}") from error


def _is_one_object(path: Path, head: str) -> bool:
    """Whether the text is one object, as far as its head shows."""
    if is_json_lines(path) or not head.lstrip().startswith("{"):
        return False
    try:
        _, end = json.JSONDecoder().raw_decode(head.lstrip())
    except json.JSONDecodeError:
        return True
    return not head.lstrip()[end:].strip()


def _copy_records(path: Path, text: TextIO, plain: Path, wanted: str | None) -> str:
    """Write the records alone, as UTF-8. Returns DuckDB's name for their form."""
    head = text.read(HEAD_SIZE).lstrip("\ufeff")
    with plain.open("w", encoding="utf-8") as file:
        if _is_one_object(path, head):
            # DuckDB would make a column of every id, and a single cell of all the records.
            file.write(json.dumps(choose_records(path, load_document(path, head + text.read()), wanted)))
            return "array"
        file.write(head)
        shutil.copyfileobj(text, file)
    return "array" if head.lstrip().startswith("[") else "unstructured"


def _find_structure(path: Path, source: str) -> dict[str, Any]:
    """The keys of all the records, nested as they are."""
    ((n_records, merged),) = connect().execute(f"SELECT count(*), json_group_structure(json) FROM {source}").fetchall()
    if not n_records:
        raise InputError(f"{path} is empty.")
    structure = json.loads(merged)
    if not isinstance(structure, dict) or not structure:
        raise InputError(f"{path} holds JSON values that are not records. {ADVICE}")
    return structure
