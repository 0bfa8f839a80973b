"""Fetch the columns of a table held in DuckDB as NumPy arrays."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import numpy as np

from fewvote.runtime.threads import thread_count

_NUMERIC_TYPE = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)")
_MAX_GROUPS = 32


class Cells:
    """The columns c0, c1, ... of a connection's table `cells`.

    A query costs time for every column of the table, so a wide table's columns are fetched in groups,
    each unrolled row by row into one long column.
    """

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, types: list[str], decimal: str = ".", reload_as_text: str = ""
    ) -> None:
        """If text was parsed straight to numbers, the statement `reload_as_text` brings back their spelling."""
        self._reload_as_text = reload_as_text
        self.types = types
        self.decimal = decimal
        self.database = thread_count()  # there is one for each number of threads
        self._connection = connection
        self._group_size = -(-len(types) // _MAX_GROUPS)
        self._numbers: dict[range, np.ndarray] = {}
        self._words: dict[range, tuple[np.ndarray, np.ndarray]] = {}

    def plain_numbers(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """The cells as floats, and a mask of those that are no plain number and need a closer look."""
        group, rows = self._locate(column)
        if group not in self._numbers:
            self._numbers[group] = self._fetch_numbers(group)
        values = self._numbers[group][rows]
        return np.array(np.ma.filled(values, np.nan)), np.array(np.ma.getmaskarray(values))

    def words(self, column: int, is_stripped: bool = True) -> tuple[list[str], np.ndarray]:
        """The column's distinct spellings, and each row's index into them."""
        group, rows = self._locate(column)
        if group not in self._words:
            self._words[group] = self._fetch_words(group)
        words, codes = self._words[group]
        if len(group) > 1:
            used, codes = np.unique(codes[rows], return_inverse=True)
            words = words[used]
        return [word.strip().replace("\xa0", " ") if is_stripped else word for word in words.tolist()], codes

    @contextmanager
    def index(self, column: int) -> Iterator[str]:
        """The name of a table of the column's spellings, which other connections can `look_up` in."""
        name = f"index_{uuid.uuid4().hex}"
        words = f"SELECT {self._text(column)} AS word, min(rowid) AS row FROM cells GROUP BY word"
        self._connection.execute(f"CREATE TABLE {name} AS {words} ORDER BY row")
        try:
            yield name
        finally:
            self._connection.execute(f"DROP TABLE {name}")

    def look_up(self, column: int, index: str) -> np.ndarray:
        """For each cell, a row of the indexed column that is spelled the same, or -1."""
        execute = self._connection.execute
        cell = self._text(column)
        out_of_step = f"SELECT 1 FROM cells POSITIONAL JOIN {index} WHERE ({cell} = word) IS NOT true LIMIT 1"
        if not execute(out_of_step).fetchall():  # the usual case, which needs no hash table
            return np.asarray(execute(f"SELECT row FROM {index}").fetchnumpy()["row"])
        pairs = execute(f"SELECT cells.rowid AS own, row FROM cells LEFT JOIN {index} ON {cell} = word").fetchnumpy()
        rows = np.empty(len(pairs["own"]), np.int64)
        rows[pairs["own"]] = np.ma.filled(pairs["row"], -1)
        return rows

    def _text(self, column: int) -> str:
        """The SQL for the column's spelling."""
        if self._reload_as_text and self.types[column] != "VARCHAR":
            self._connection.execute(self._reload_as_text)
            self.types = ["VARCHAR"] * len(self.types)
        is_float = self.types[column] in ("FLOAT", "DOUBLE")
        return f"nullif(c{column}, 'NaN')::VARCHAR" if is_float else f"c{column}::VARCHAR"

    def _locate(self, column: int) -> tuple[range, slice]:
        start = column - column % self._group_size
        group = range(start, min(start + self._group_size, len(self.types)))
        return group, slice(column - start, None, len(group))

    def _fetch_numbers(self, group: range) -> np.ndarray:
        numeric = {j for j in group if _NUMERIC_TYPE.fullmatch(self.types[j])}
        if len(numeric) == len(group):
            return self._select("coalesce(cell, 'NaN')", [f"c{j}::DOUBLE" for j in group])
        number = "cell" if self.decimal == "." else "replace(replace(cell, '.', '_'), ',', '.')"
        # Numbers sort before the colon, which spares words a failed cast. DuckDB would read 1_0 as 10.
        return self._select(
            f"CASE WHEN cell < ':' AND NOT contains({number}, '_') THEN try_cast({number} AS DOUBLE) "
            "WHEN cell IS NULL OR cell = '?' OR cell = 'NA' THEN 'NaN' END",
            [f"c{j}::DOUBLE::VARCHAR" if j in numeric else f"c{j}::VARCHAR" for j in group],
        )

    def _fetch_words(self, group: range) -> tuple[np.ndarray, np.ndarray]:
        cells = [self._text(j) for j in group]
        # Matching rows to words by hash saves making a Python string for every cell.
        word = "coalesce(cell, '')"
        # DuckDB sorts them, so that the strings lie in memory in the order in which they are gone through.
        distinct = self._connection.execute(
            f"SELECT word, hash(word) AS key FROM (SELECT DISTINCT {word} AS word FROM {_unrolled(cells)}) ORDER BY key"
        ).fetchnumpy()
        words = np.asarray(distinct["word"])
        keys = np.asarray(distinct["key"])
        if (keys[1:] == keys[:-1]).any():
            words = self._select(word, cells)
            return words, np.arange(len(words))
        return words, np.searchsorted(keys, self._select(f"hash({word})", cells))

    def _select(self, expression: str, cells: list[str]) -> np.ndarray:
        result = self._connection.execute(f"SELECT {expression} AS value FROM {_unrolled(cells)}")
        return np.asanyarray(result.fetchnumpy()["value"])


def _unrolled(cells: list[str]) -> str:
    cell = cells[0] if len(cells) == 1 else f"unnest([{', '.join(cells)}])"
    return f"(SELECT {cell} AS cell FROM cells)"
