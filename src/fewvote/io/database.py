"""The in-memory DuckDB that parses and writes tables, and quoting for its SQL."""

import glob
from functools import cache
from pathlib import Path

import duckdb


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
    )


def connect() -> duckdb.DuckDBPyConnection:
    """A connection whose temporary tables are its own, and are freed with it."""
    return _database().cursor().execute("SET enable_progress_bar = false")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def one_file(path: Path) -> str:
    """SQL that names this file to a reader, which would otherwise expand `~`, patterns and URLs."""
    return literal(glob.escape(str(path.absolute())))


def reason(error: duckdb.Error) -> str:
    return str(error).splitlines()[0]
