"""What differs between the engines, beyond the spelling that SQLGlot knows."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Dialect:
    seconds: str  # since 1970, of `cell`: a date, a timestamp or ISO text; `title` names its column
    number: str | None = None  # from `cell`, if a cast will not do
    drops_columns: bool = True  # with `* EXCEPT`; without it, the model is a subquery for each row
    joins_subqueries: bool = True  # laterally
    max_columns: float = inf
    max_characters: float = inf
    substitutes: str | None = None  # what starts a variable, even inside quotes


DIALECTS = {
    "duckdb": Dialect("EPOCH(CAST(cell AS TIMESTAMP))"),
    # SQLite holds a CSV file's gaps as empty text. Its only way to raise an error is a bad JSON path.
    "sqlite": Dialect(
        seconds="COALESCE(STRFTIME('%s', cell), JSON_TYPE('0', title || ' has no date: ' || NULLIF(cell, '')))",
        number="CASE WHEN cell = CAST(cell AS REAL) THEN CAST(cell AS REAL) "
        "WHEN LOWER(cell) = 'true' THEN 1.0 WHEN LOWER(cell) = 'false' THEN 0.0 "
        "ELSE JSON_TYPE('0', title || ' has no number: ' || NULLIF(cell, '')) END",
        drops_columns=False,
        joins_subqueries=False,
        max_columns=2000,
    ),
    # PostgreSQL casts no boolean to a double, but any type to text.
    "postgres": Dialect(
        seconds="EXTRACT(EPOCH FROM CAST(cell AS TIMESTAMP))",
        number="CAST(CASE LOWER(CAST(cell AS TEXT)) WHEN 'true' THEN '1' WHEN 'false' THEN '0' "
        "ELSE CAST(cell AS TEXT) END AS DOUBLE PRECISION)",
        drops_columns=False,
        max_columns=1664,
    ),
    "spark": Dialect(
        "TIMESTAMPDIFF(SECOND, CAST('1970-01-01' AS TIMESTAMP_NTZ), CAST(cell AS TIMESTAMP_NTZ))", substitutes="${"
    ),
    "bigquery": Dialect("UNIX_SECONDS(CAST(cell AS TIMESTAMP))", max_columns=10_000, max_characters=1_024_000),
    "snowflake": Dialect("DATE_PART(EPOCH_SECOND, CAST(cell AS TIMESTAMP_NTZ))"),
}
