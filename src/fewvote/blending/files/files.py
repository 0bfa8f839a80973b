"""Which files hold members' predictions."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from shlex import quote

from fewvote.blending.files.arrays import is_array, read_array
from fewvote.blending.files.contents import Contents
from fewvote.blending.files.format import SavedMembers
from fewvote.blending.files.matching import match, match_by_words, match_exactly
from fewvote.blending.files.paths import member_aliases, name_files, stem
from fewvote.blending.files.patterns import patterns_for
from fewvote.data.files.tables import TableFormat, read_table
from fewvote.errors import InputError
from fewvote.names import is_fold, is_truth, may_be_truth
from fewvote.questions import Answer, Question
from fewvote.runtime.threads import thread_map, use_threads
from fewvote.text import preview

MAX_PATHS = 10  # more files are listed by their names alone, which repeat from folder to folder


def read_file(path: Path, format: TableFormat) -> Contents:
    return read_array(path) if is_array(path) else Contents.of_table(read_table(path, format))


def read_files(
    paths: Sequence[Path], certain: Collection[Path], format: TableFormat, notes: list[str]
) -> list[Contents]:
    """A file that is no table is passed over if no member's file has its suffix, unless it is `certain` to be one."""

    def read(path: Path) -> Contents | InputError:
        with use_threads(1 if len(paths) > 1 else None):  # a thread for each file costs less than all threads on each
            try:
                return read_file(path, format)
            except InputError as error:
                return error

    results = dict(zip(paths, thread_map(read, paths), strict=True))
    files = [file for file in results.values() if isinstance(file, Contents)]
    # One record, such as a config.json, is no table either.
    files = [file for file in files if file.n_lines > 1 or file.path in certain or file.path.suffix != ".json"] or files
    suffixes = {file.path.suffix for file in files}
    for path, error in results.items():
        is_in_every_folder = Counter(other.name for other in paths)[path.name] > 1 and not any(
            file.path.name == path.name for file in files
        )
        is_needed = path in certain or not files or (path.suffix in suffixes and not is_in_every_folder)
        if isinstance(error, InputError) and is_needed:
            if len(paths) == 1 or isinstance(error, Question):
                raise error
            raise InputError(*error.parts, f" If it holds no predictions, pass --ignore {quote(str(path))}")
    note_left_out(set(paths) - {file.path for file in files}, "Files that hold no table", notes)
    return files


def without_other_formats(paths: Sequence[Path], format: TableFormat) -> list[Path]:
    """Leave out the files of a suffix, such as .txt, that no table among them has."""
    suffixes = {path.suffix for path in paths}

    def is_table(path: Path) -> bool:
        with suppress(InputError):
            return read_file(path, format).n_lines > 1 or path.suffix != ".json"
        return False

    if len(suffixes) > 1:
        suffixes = {suffix for suffix in suffixes if any(is_table(path) for path in paths if path.suffix == suffix)}
    return [path for path in paths if path.suffix in suffixes] or list(paths)


def without_usual_names(paths: Sequence[Path], notes: list[str]) -> list[Path]:
    """Leave out the files that are named like the truth or the folds, if others are left."""
    is_named = {
        path: (may_be_truth if is_array(path) else is_truth)(stem(path)) or is_fold(stem(path)) for path in paths
    }
    others = [path for path in paths if not is_named[path]] or list(paths)
    note_left_out(set(paths) - set(others), "Files that are named like the truth or the folds", notes)
    return others


def odd_files(files: Sequence[Contents]) -> tuple[list[Contents], list[Contents]]:
    """Where each model's folder has a file of one name, the others: those laid out alike, and the rest."""
    counts = Counter(file.path.name for file in files)
    forms = {(file.n_lines, tuple(file.names)) for file in files if counts[file.path.name] > 1}
    odd = [file for file in files if forms and counts[file.path.name] == 1]
    alike = [file for file in odd if (file.n_lines, tuple(file.names)) in forms]
    return alike, [file for file in odd if file not in alike]


def answers_for_rows(files: Sequence[Contents], found: Sequence[Path]) -> list[Answer]:
    """An answer for each set of files that have the same rows."""
    groups: dict[Hashable, list[Contents]] = defaultdict(list)
    for file in files:
        groups[file.n_lines, *(ids.categories for ids in file.key.values())].append(file)
    several = [group for group in groups.values() if len(group) > 1] or list(groups.values())
    return [members_answer(group, found) for group in sorted(several, key=len, reverse=True)]


def members_answer(files: Sequence[Contents], found: Sequence[Path], meaning: str = "") -> Answer:
    paths = [file.path for file in files]
    meaning = meaning or f"the members are {preview(list(map(str, paths)), 3)}"
    return Answer(meaning, {"members": file_patterns(paths, found)})


def file_patterns(chosen: Sequence[Path], found: Sequence[Path]) -> list[str]:
    return patterns_for(list(map(str, chosen)), [str(path) for path in set(found) - set(chosen)])


def files_of_members(saved: SavedMembers, paths: Sequence[Path], fitted_on: Collection[Path]) -> dict[str, Path]:
    """The file of each kept member that has one. The files that it was `fitted_on` are taken only if no others fit."""
    old = {path.resolve() for path in fitted_on}
    new = [path for path in paths if path.resolve() not in old]
    if 0 < len(new) < len(paths) and (matches := files_of_members(saved, new, ())):
        return matches
    aliases = {path: member_aliases(path) for path in paths}
    exact = match_exactly(saved, aliases)
    rest = [path for path in paths if not {*(saved.names or ()), *saved.left_out} & set(aliases[path])]
    if len(exact) == len(saved.names or ()) and rest:
        _ask_which_set(exact, match_by_words(saved, _names(rest)), paths)
    if not saved.left_out and len(saved.names or ()) == len(paths) == 1:
        return dict(zip(saved.names or (), paths, strict=True))
    return match(saved, _names(paths), aliases)


def _ask_which_set(exact: dict[str, list[Path]], others: dict[str, list[Path]], found: Sequence[Path]) -> None:
    """Such as test_lgb.csv beside oof_lgb.csv, for every member."""
    if others.keys() == exact.keys():
        sets = [sorted(path for paths in matches.values() for path in paths) for matches in (others, exact)]
        raise Question(
            f"Each member has two files, such as {sets[0][0]} and {sets[1][0]}.",
            [Answer(f"the rows are those of {paths[0]}", {"members": file_patterns(paths, found)}) for paths in sets],
        )


def _names(paths: Sequence[Path]) -> dict[Path, str]:
    """A name leaves out what all the paths share, and keeps the folder if that may name the member."""
    parts = [(*path.parent.resolve().parts, stem(path)) for path in paths]
    if len(set(parts)) < len(parts):
        return {path: stem(path) for path in paths}
    return dict(zip(paths, name_files(paths), strict=True))


def note_left_out(paths: Collection[Path], what: str, notes: list[str]) -> None:
    if paths:
        names = map(str, paths) if len(paths) <= MAX_PATHS else {path.name for path in paths}
        notes.append(f"{what}, which were left out: {', '.join(sorted(names))}.")
