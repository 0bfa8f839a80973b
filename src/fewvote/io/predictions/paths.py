"""Find prediction files, name their members, and find a saved blend's members among new names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from os.path import commonpath
from pathlib import Path

from fewvote.errors import InputError

_SUFFIX = re.compile(r"\.(csv|tsv|txt|parquet|npy|json|jsonl|ndjson|xls[xmb]?|ods)(\.gz)?$", re.IGNORECASE)
_NOT_DATA = re.compile(r"\.|~\$|__MACOSX|(readme|licen[cs]e)\b", re.IGNORECASE)
_PLAINLY_HELD_OUT = {"oof", "val", "valid", "validation", "holdout"}
_HELD_OUT = {*_PLAINLY_HELD_OUT, "cv", "train", "dev"}  # these may also be part of a model's name
_TEST = {"test", "sub", "submission", "submissions"}
_PREDICTIONS = {"pred", "preds", "prediction", "predictions", "proba", "probas"}
_STAGE = {*_HELD_OUT, *_TEST, *_PREDICTIONS, "new"}
_SCORE = re.compile(
    r"((?<![a-z])(cv|lb|auc|acc|f1|loss|logloss|score)[_=-]?|(?<![a-z\d]))(?P<number>0\.\d{2,})", re.IGNORECASE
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
        raise InputError(f"{twins[0]} and {twins[1]} would be members of one name. Leave one out with --ignore.")
    while len(paths) > 1 and len({parts[-1:] for parts in paths}) == 1:
        paths = [parts[:-1] for parts in paths]
    depth = 1
    while len({parts[-depth:] for parts in paths}) < len(paths):
        depth += 1
    return ["/".join(parts[-depth:]) for parts in paths]


def match_files(members: Sequence[str], files: Sequence[Path]) -> dict[str, Path]:
    """The file of each member that has one: that of its name, or else the one in the folder of its name."""
    aliases = [runs(_parts(file), n_ends=3) for file in files]
    if len(members) == len(files) == 1 and _is_stage_only(members[0]) and _is_stage_only(stem(files[0])):
        return {members[0]: files[0]}  # test_preds for oof_preds
    return {member: files[i] for member, i in _match(members, list(map(str, files)), aliases).items()}


def match_names(members: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """The name that stands for each member that has one."""
    return {member: names[i] for member, i in _match(members, names, [[name] for name in names]).items()}


def check_namesakes(matches: dict[str, str], left_out: Sequence[str]) -> None:
    """If only their scores tell lgb_0.81 from lgb_0.82, sub_lgb could be either, whichever the blend kept."""
    rivals = {without_score(name): name for name in left_out}
    for member, title in matches.items():
        has_score = all(score["number"] in title for score in _SCORE.finditer(member))
        if not has_score and (rival := rivals.get(without_score(member))):
            raise InputError(f"{title} could be {member!r} or {rival!r}. Give it its member's exact name.")


def _match(members: Sequence[str], titles: Sequence[str], aliases: list[list[str]]) -> dict[str, int]:
    matches: dict[str, int] = {}
    # A score is passed over on one side only, since lgb_0.05 and lgb_0.10 may be two settings.
    spellings = (
        (str, str),
        (without_stage, without_stage),
        (without_score, without_stage),
        (without_stage, without_score),
    )
    for spell_member, spell_alias in spellings:
        taken = set(matches.values())
        owners = defaultdict(set)
        for i in set(range(len(titles))) - taken:
            for alias in aliases[i]:
                owners[spell_alias(alias)].add(i)
        for member in members:
            if member in matches or not (found := sorted(owners[spell_member(member)])):
                continue
            if len(found) > 1:
                first, second = (titles[i] for i in found[:2])
                raise InputError(f"Member {member!r} could be {first} or {second}. Leave one out with --ignore.")
            if found[0] in taken:
                raise InputError(f"{titles[found[0]]} could be {member!r} or another member. Give it its exact name.")
            matches[member] = found[0]
            taken.add(found[0])
    return matches


def without_stage(name: str) -> str:
    """What model_a_oof and model_a_test have in common."""
    return " ".join(word for word in _words(name) if word not in _STAGE) or name


def without_score(name: str) -> str:
    """What oof_lgb_0.8123 and submission_lgb have in common."""
    return without_stage(_SCORE.sub("", name))


def stages(names: Sequence[str]) -> list[str | None]:
    """Whether each name is that of "held-out" predictions, to fit a blend on, or of "test" ones, to apply it to."""
    out_of_fold = {without_score(name) for name in names if "oof" in _words(name)}

    def stage(name: str) -> str | None:
        words = set(_words(name))
        if words & _TEST and "oof" not in words:
            return "test"
        if words & _HELD_OUT:
            return "held-out"
        return "test" if without_score(name) in out_of_fold else None  # as pred_lgb is beside oof_lgb

    return list(map(stage, names))


def is_plainly_held_out(name: str) -> bool:
    return not _PLAINLY_HELD_OUT.isdisjoint(_words(name))


def names_predictions(name: str) -> bool:
    return _is_stage_only(name) or not {*_PREDICTIONS, "oof", "submission"}.isdisjoint(_words(name))


def _is_stage_only(name: str) -> bool:
    return _STAGE.issuperset(_words(name))


def runs(parts: Sequence[str], n_ends: int | None = None) -> list[str]:
    """The stretches of a path, or only those that end in one of its last `n_ends` parts."""
    return ["/".join(parts[start:end]) for end in range(len(parts), 0, -1)[:n_ends] for start in range(end)]


def distinct_parts(files: Sequence[Path]) -> list[str]:
    """The files' paths from the deepest folder that holds them all."""
    n_shared = len(Path(commonpath([file.parent.resolve() for file in files])).parts[1:])
    return ["/".join(_parts(file)[n_shared:]) for file in files]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\s_./-]+", name.casefold())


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
