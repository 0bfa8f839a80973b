"""The in-memory DuckDB that parses and writes tables, and quoting for its SQL."""

import ctypes
import glob
import os
from pathlib import Path

import duckdb

from fewvote.runtime.threads import thread_count

_databases: dict[int, duckdb.DuckDBPyConnection] = {}  # by their number of threads


def _open_database(n_threads: int) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
            "threads": n_threads,
        }
    )
    # Otherwise the machine's zone and locale decide how a zoned timestamp is spelled.
    return database.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")


def _abandon_databases() -> None:
    """A forked child lacks the threads of its parent's databases, and would crash on closing one. So it never does."""
    for database in _databases.values():
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(database))
    _databases.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_databases)


def connect() -> duckdb.DuckDBPyConnection:
    """A connection whose temporary tables are its own, and are freed with it."""
    n_threads = thread_count()
    database = _databases.get(n_threads) or _databases.setdefault(n_threads, _open_database(n_threads))
    return database.cursor().execute("SET enable_progress_bar = false")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def one_file(path: Path) -> str:
    """SQL that names this file to a reader, which would otherwise expand `~`, patterns and URLs."""
    return literal(glob.escape(str(path.absolute())))


def parquet_source(file: Path) -> str:
    return f"read_parquet({one_file(file)}, hive_partitioning = false)"


def reason(error: duckdb.Error) -> str:
    return str(error).splitlines()[0]
