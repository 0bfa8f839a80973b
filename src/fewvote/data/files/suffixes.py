"""What a file's name promises."""

from pathlib import Path

from fewvote.errors import InputError

SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t"}
TABLES = {*SEPARATORS, ".parquet"} - {""}
JSON_LINES = {".jsonl", ".ndjson"}
JSON = {".json", *JSON_LINES}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PICKLES = {".pkl", ".pickle", ".joblib"}
EXPORTS = {".onnx", ".h", ".c"}
OTHERS = {".npy", ".html", ".skops", *JSON, *WORKBOOKS}


def is_table(path: Path) -> bool:
    """Whether the name is that of a table that can be written."""
    return _format_suffix(path) in TABLES


def is_tab_separated(path: Path) -> bool:
    return _format_suffix(path) == ".tsv"


def is_json(path: Path) -> bool:
    return _format_suffix(path) in JSON


def is_json_lines(path: Path) -> bool:
    return _format_suffix(path) in JSON_LINES


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOKS


def is_pickle(path: Path) -> bool:
    return bool(_suffixes(path) & PICKLES)


def check_model_name(path: str | Path) -> None:
    """Refuse to write a model file under a name that promises another format."""
    if _suffixes(path) & EXPORTS:
        raise InputError(f"Cannot save the model as {path}. Save a .fewvote file; `fewvote export` converts trees.")
    if _suffixes(path) & (TABLES | PICKLES | OTHERS):
        raise InputError(f"Cannot save the model as {path}, which names another format. End the name in .fewvote.")


def _format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _suffixes(path: str | Path) -> set[str]:
    suffixes = [suffix.lower() for suffix in Path(path).suffixes[-2:]]
    return set() if ".fewvote" in suffixes[-1:] else set(suffixes)
