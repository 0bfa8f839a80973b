"""Find prediction files, and name their members."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from fewvote.errors import InputError
from fewvote.questions import Answer, Question

_SUFFIX = re.compile(r"\.(csv|tsv|txt|parquet|npy|json|jsonl|ndjson|xls[xmb]?|ods)(\.gz)?$", re.IGNORECASE)
_NOT_DATA = re.compile(r"\.|~\$|__MACOSX|(readme|licen[cs]e)\b", re.IGNORECASE)


def find_files(paths: Iterable[str | Path]) -> list[Path]:
    """The given files in their order, with each folder's files in natural order, and none twice."""
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if path.name.startswith("~$"):  # Excel's lock file, which *.xlsx matches while a workbook is open
            continue
        found = sorted(_search(path), key=_natural) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} holds no .csv, .tsv, .txt, .parquet, .jsonl, .json, .xlsx or .npy files.")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def name_files(files: Sequence[Path]) -> list[str]:
    """The files' names or, where those repeat, as much of their folders as tells them apart."""
    paths = [_parts(file) for file in files]
    if len(set(paths)) < len(paths):
        twins = [str(file) for file, parts in zip(files, paths, strict=True) if paths.count(parts) > 1]
        raise Question(
            f"{twins[0]} and {twins[1]} would be members of one name.",
            [
                Answer(
                    f"those ending in {suffix} are copies", {"ignore": [one for one in twins if one.endswith(suffix)]}
                )
                for suffix in dict.fromkeys(Path(twin).suffix for twin in reversed(twins))
            ],
        )
    while len(paths) > 1 and len({parts[-1:] for parts in paths}) == 1:
        paths = [parts[:-1] for parts in paths]
    depth = 1
    while len({parts[-depth:] for parts in paths}) < len(paths):
        depth += 1
    return ["/".join(parts[-depth:]) for parts in paths]


def aliases_of(files: Sequence[Path]) -> dict[Path, set[str]]:
    """A file goes by its path, and by any stretch of it that tells it from another, with or without its suffix."""
    aliases = {file: {*runs(file.parts), *runs([*file.parent.parts, stem(file)])} for file in files}
    shared = set.intersection(*aliases.values()) if files else set()
    return {file: own - shared | {str(file)} for file, own in aliases.items()}


def member_aliases(file: Path) -> list[str]:
    """The names that `name_files` may have given it."""
    return runs(_parts(file), n_ends=3)


def runs(parts: Sequence[str], n_ends: int | None = None) -> list[str]:
    """The stretches of a path, or only those that end in one of its last `n_ends` parts."""
    return ["/".join(parts[start:end]) for end in range(len(parts), 0, -1)[:n_ends] for start in range(end)]


def stem(file: Path) -> str:
    return _SUFFIX.sub("", file.name)


def _search(folder: Path) -> Iterable[Path]:
    for file in folder.rglob("*"):
        is_hidden = any(map(_NOT_DATA.match, file.relative_to(folder).parts))
        if _SUFFIX.search(file.name) and not is_hidden and not file.is_dir():
            yield file


def _parts(file: Path) -> tuple[str, ...]:
    return (*file.parent.resolve().parts[1:], stem(file))


def _natural(file: Path) -> list[str]:
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in file.parts] + [str(file)]
