"""What differs between the engines, beyond the spelling that SQLGlot knows."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Dialect:
    seconds: str  # since 1970, of `cell`: a date, a timestamp or ISO text
    number: str | None = None  # from `cell`, if a cast will not do
    drops_columns: bool = True  # with `* EXCEPT`; without it, the model is a subquery for each row
    joins_subqueries: bool = True  # laterally
    max_columns: float = inf
    max_characters: float = inf
    substitutes: str | None = None  # what starts a variable, even inside quotes


DIALECTS = {
    "duckdb": Dialect("EPOCH(CAST(cell AS TIMESTAMP))"),
    # SQLite holds a CSV file's gaps as empty text. JSON() makes an error of what is no date, and no number.
    "sqlite": Dialect(
        seconds="COALESCE(STRFTIME('%s', cell), JSON('no date: ' || NULLIF(cell, '')))",
        number="CASE WHEN cell = CAST(cell AS REAL) THEN CAST(cell AS REAL) "
        "ELSE JSON('no number: ' || NULLIF(cell, '')) END",
        drops_columns=False,
        joins_subqueries=False,
        max_columns=2000,
    ),
    "postgres": Dialect("EXTRACT(EPOCH FROM CAST(cell AS TIMESTAMP))", drops_columns=False, max_columns=1664),
    "spark": Dialect(
        "TIMESTAMPDIFF(SECOND, CAST('1970-01-01' AS TIMESTAMP_NTZ), CAST(cell AS TIMESTAMP_NTZ))", substitutes="${"
    ),
    "bigquery": Dialect("UNIX_SECONDS(CAST(cell AS TIMESTAMP))", max_columns=10_000, max_characters=1_024_000),
    "snowflake": Dialect("DATE_PART(EPOCH_SECOND, CAST(cell AS TIMESTAMP_NTZ))"),
}
