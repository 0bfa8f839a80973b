"""Find prediction files, name their members, and find a saved blend's members among new names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from fewvote.errors import InputError

_SUFFIX = re.compile(r"\.(csv|tsv|txt|parquet|npy|json|jsonl|ndjson|xls[xmb]?|ods)(\.gz)?$", re.IGNORECASE)
_NOT_DATA = re.compile(r"\.|~\$|__MACOSX|(readme|licen[cs]e)\b", re.IGNORECASE)
_STAGE = re.compile(
    r"oof|cv|train|val|valid|validation|dev|test|holdout|new|sub|submission|preds?|predictions?|probas?"
)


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
        raise InputError(f"{twins[0]} and {twins[1]} would be members of one name. Rename or leave out one.")
    while len(paths) > 1 and len({parts[-1:] for parts in paths}) == 1:
        paths = [parts[:-1] for parts in paths]
    depth = 1
    while len({parts[-depth:] for parts in paths}) < len(paths):
        depth += 1
    return ["/".join(parts[-depth:]) for parts in paths]


def match_files(members: Sequence[str], files: Sequence[Path]) -> dict[str, Path]:
    """The file of each member that has one: that of its name, or else the one in the folder of its name."""
    aliases = [
        ["/".join(parts[start:end]) for end in range(len(parts), 0, -1)[:3] for start in range(end)]
        for parts in map(_parts, files)
    ]
    return {member: files[i] for member, i in _match(members, list(map(str, files)), aliases).items()}


def match_names(members: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """The name that stands for each member that has one."""
    return {member: names[i] for member, i in _match(members, names, [[name] for name in names]).items()}


def _match(members: Sequence[str], titles: Sequence[str], aliases: list[list[str]]) -> dict[str, int]:
    matches: dict[str, int] = {}
    for spell in str, without_stage:
        taken = set(matches.values())
        owners = defaultdict(set)
        for i in set(range(len(titles))) - taken:
            for alias in aliases[i]:
                owners[spell(alias)].add(i)
        for member in members:
            if member in matches or not (found := sorted(owners[spell(member)])):
                continue
            if len(found) > 1:
                raise InputError(f"Member {member!r} could be {titles[found[0]]} or {titles[found[1]]}. Give only one.")
            if found[0] in taken:
                raise InputError(f"{titles[found[0]]} could be {member!r} or another member. Give it its exact name.")
            matches[member] = found[0]
            taken.add(found[0])
    return matches


def without_stage(name: str) -> str:
    """What model_a_oof and model_a_test have in common."""
    words = re.split(r"[\s_./-]+", name.casefold())
    return " ".join(word for word in words if not _STAGE.fullmatch(word)) or name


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
