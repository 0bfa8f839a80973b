"""JSON Lines, and the records in a JSON file, as tables."""

import json
import re
import shutil
from pathlib import Path
from typing import TextIO

import duckdb

from fewvote.data.files.database import connect, one_file, reason
from fewvote.data.files.flatten import flatten
from fewvote.data.files.json_documents import ADVICE, choose_records, load_document
from fewvote.data.files.suffixes import is_json_lines
from fewvote.errors import InputError

HEAD_SIZE = 2**20
_RECORDS = re.compile(r'[\ufeff\s]*(\[\s*)?(?=\{\s*")')


def starts_like_records(head: str) -> bool:
    return bool(_RECORDS.match(head))


def json_to_parquet(path: Path, text: TextIO, folder: Path, wanted: str | None) -> tuple[Path, list[str]]:
    """A Parquet file in `folder` with a column for each value in the records, and the columns' names."""
    plain = folder / "records.json"
    try:
        form = _copy_records(path, text, plain, wanted)
        source = f"read_json_objects({one_file(plain)}, format = '{form}', hive_partitioning = false)"
        _check_records(path, source)
        return folder / "records.parquet", flatten(path, source, folder / "records.parquet")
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


def _check_records(path: Path, source: str) -> None:
    counts = "count(*), count_if(json_type(json) = 'OBJECT'), count_if(len(json_keys(json)) > 0)"
    ((n_values, n_objects, n_filled),) = connect().execute(f"SELECT {counts} FROM {source}").fetchall()
    if not n_values:
        raise InputError(f"{path} is empty.")
    if n_objects < n_values or not n_filled:
        raise InputError(f"{path} holds JSON values that are not records. {ADVICE}")
