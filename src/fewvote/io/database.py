"""The in-memory DuckDB that parses and writes tables, and quoting for its SQL."""

import ctypes
import glob
import os
from functools import cache
from pathlib import Path

import duckdb


@cache
def _database() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
    )
    # Otherwise the machine's zone and locale decide how a zoned timestamp is spelled.
    return database.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")


def _abandon_database() -> None:
    """A forked child lacks the threads of its parent's database, and would crash on closing it. So it never does."""
    if _database.cache_info().currsize:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(_database()))
        _database.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_database)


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
