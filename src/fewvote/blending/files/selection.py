"""The files that a reading takes, from among those that the user's paths hold."""

from collections.abc import Collection, Sequence
from pathlib import Path

from fewvote.blending.files.contents import Contents
from fewvote.blending.files.files import (
    answers_for_rows,
    file_patterns,
    files_of_members,
    members_answer,
    note_left_out,
    odd_files,
    read_file,
    read_files,
    without_other_formats,
    without_usual_names,
)
from fewvote.blending.files.format import PredictionFormat, SavedMembers
from fewvote.blending.files.matching import match_names
from fewvote.blending.files.paths import aliases_of, find_files, member_aliases, name_files
from fewvote.blending.files.patterns import MAX_LISTED, Patterns, patterns_for
from fewvote.errors import InputError
from fewvote.questions import Answer, Question
from fewvote.text import preview


class Selection:
    def __init__(
        self,
        given: list[Path],
        truth: Path | None,
        format: PredictionFormat,
        saved: SavedMembers | None,
        other_paths: Collection[Path],
        members: Patterns,
        ignored: Patterns,
        notes: list[str],
    ) -> None:
        self.format = format
        self.saved = saved
        self.other_paths = other_paths
        self.members = members
        self.notes = notes
        everything = find_files(given)
        self.truth = None if truth is None else read_file(find_files([truth])[0], format.table)
        aliases = aliases_of(everything)
        left_out = ignored.pick(aliases)
        self.found = [path for path in everything if path not in left_out and not (truth and path.samefile(truth))]
        picked = members.pick({path: aliases[path] for path in self.found}) if len(self.found) > 1 else []
        self.is_said = bool(picked)
        self.are_matched = False  # whether each file is named after a saved member
        paths = picked or self.found
        if saved is not None:
            self.files = self._read_new(paths, saved, given)
            return
        paths = picked or without_usual_names(paths, notes)
        self.files = read_files(paths, picked or given, format.table, notes)
        self._leave_out([] if picked else odd_files(self.files)[1], "Files unlike those in the models' folders")
        own = [path for path in everything if path not in left_out and truth and path.samefile(truth)]
        if own and self.truth and self._holds_predictions(self.truth):
            self.files.append(read_file(own[0], format.table))
            self.files.sort(key=lambda file: everything.index(file.path))
        if not self.files:
            raise InputError("No prediction files were given" + (f" beside the truth, {truth}." if truth else "."))
        self._name_files()

    def check_named_columns(self) -> None:
        """A file need not have every column that an option names, but some file of the command must."""
        format = self.format
        tables = [file for file in [*self.files, self.truth] if file]
        named = {"key": format.key, "vote": format.vote, "voter": [format.voter] if format.voter else None}
        for option, names in named.items() if self.saved is None else ():
            patterns = Patterns(option, names)
            columns = list(dict.fromkeys(name for file in tables for name in file.names))
            patterns.pick_names(columns)
            if patterns.unused and self.other_paths:
                new = read_files(find_files(self.other_paths), (), format.table, [])
                patterns.pick_names(name for file in new for name in file.names)
            if patterns.unused:
                there = f"They have {preview(columns, MAX_LISTED)}" if columns else "Arrays have no named columns"
                raise InputError(f"--{option} {patterns.unused[0]!r} is no column of any file. {there}.")

    def leave_out_other_rows(self) -> None:
        """Such as test predictions or a sample submission, which have none of the truth's rows."""
        truth = self.truth or next(filter(_has_truth, self.files), None)
        if truth is None or len(truth.key) > 1 or self.is_said or self.format.by_position or self.saved:
            return
        files = [file for file in self.files if len(file.key) <= 1 and file.layout != "long"]
        strays = [file for file in files if _lacks_rows_of(truth, file) and (self.truth or not _has_truth(file))]
        lengths = {file.n_lines for file in files if file not in strays}
        # A few such files are more likely members whose ids are wrong, or that were cut short.
        is_set_apart = 2 * len(strays) >= len(files) and (len(strays) > 1 or bool(truth.key))
        is_set_apart |= all(file.key and truth.key and file.n_lines not in lengths for file in strays)
        if strays and lengths and is_set_apart:
            self._leave_out(strays, "Files that have none of the truth's rows")
            self._name_files()

    def check_file_names(self) -> None:
        """A file that is named unlike the models' may be a blend of them, fitted on these very rows."""
        if self.saved is None and not self.is_said and (odd := odd_files(self.files)[0]):
            usual = [file for file in self.files if file not in odd]
            raise Question(
                f"{odd[0].path} is laid out like {usual[0].path}, but is not named like the other models' files.",
                [*answers_for_rows(usual, self.found), members_answer(self.files, self.found, "it is a member too")],
            )

    def answers_for_join(self) -> list[Answer]:
        """The readings that may mend files whose rows do not line up."""
        files = self.files
        answers = answers_for_rows(files, self.found) if self.saved is None and not self.is_said else []
        answers = answers if len({file.n_lines for file in files}) > 1 or len(answers) > 1 else []
        if len({file.n_lines for file in [*files, self.truth] if file}) == 1 and not self.format.by_position:
            answers.append(Answer("the rows are in one order", {"by_position": True}))
        elif (
            self.format.layout is None
            and len(files) > 1
            and all(file.key for file in files)
            and not self.format.by_position
        ):
            answers.append(Answer("members may skip rows", {"layout": "long"}))
        return answers

    def member_patterns(self) -> list[str]:
        """What picks these files and columns again. Voters are picked by what the user said, if anything."""
        files = self.files
        paths = [file.path for file in files]
        wide = [file for file in files if file.layout == "wide" and file.table is not None]
        names = [member.name for file in wide for member in file.members]
        others = {name for file in wide for name in file.free}
        if all(file.layout == "files" for file in files) and not any(len(file.members) > 1 for file in files):
            return file_patterns(paths, self.found) if len(self.found) > 1 else []
        if len(self.found) == 1 and wide:
            return patterns_for(names, others)
        of_files = list(map(str, paths)) if len(paths) < len(self.found) else []
        return list(dict.fromkeys([*(self.format.members or ()), *of_files, *names]))

    def _leave_out(self, strays: list[Contents], what: str) -> None:
        self.files[:] = [file for file in self.files if file not in strays]
        note_left_out([file.path for file in strays], what, self.notes)

    def _name_files(self) -> None:
        for file, name in zip(self.files, name_files([file.path for file in self.files]), strict=True):
            file.name = name

    def _holds_predictions(self, truth: Contents) -> bool:
        """Whether the truth file is the only file, or is headed like a member's and has columns to spare."""
        is_like_others = truth.has_header and len(truth.names) > 1 and any(f.names == truth.names for f in self.files)
        has_spare = len(truth.names) > 2 or any(column.has_fractions for column in truth.free.values())
        return truth.table is not None and (not self.files or (is_like_others and has_spare))

    def _read_new(self, paths: Sequence[Path], saved: SavedMembers, given: list[Path]) -> list[Contents]:
        """Only the kept members' files, if they are named after them. Or else tables with a column or line for each."""
        format = self.format
        names = saved.names or ()
        paths = without_other_formats(paths, format.table)
        matches = files_of_members(saved, paths, self.other_paths) if names and paths else {}
        member_of = {path: member for member, path in matches.items()}
        is_complete = len(matches) == len(names) > 0
        is_alone = len(paths) == 1
        if is_complete or (matches and saved.may_lack and not is_alone):
            files = read_files([path for path in paths if path in member_of], paths, format.table, self.notes)
        else:
            files = read_files(without_usual_names(paths, self.notes), given, format.table, self.notes)
        if not files:
            raise InputError("No prediction files were given.")
        for file, name in zip(files, name_files([file.path for file in files]), strict=True):
            file.name = member_of.get(file.path, name)
            if (is_alone or file.path not in member_of) and _has_columns_of(saved, file, is_alone):
                file.layout = "wide"
            elif file.path in member_of and file.name not in member_aliases(file.path):
                self.notes.append(f"{file.path} stands for {file.name!r}.")
        if matches and not is_complete:
            files = [file for file in files if file.path in member_of or file.layout == "wide"]
        self.are_matched = all(file.path in member_of and file.layout != "wide" for file in files)
        return files


def _has_truth(file: Contents) -> bool:
    return bool(file.truth and file.free)


def _lacks_rows_of(truth: Contents, file: Contents) -> bool:
    if not (truth.key and file.key):
        return file.n_lines != truth.n_lines
    return all(own.categories.isdisjoint(ids.categories) for own in file.key.values() for ids in truth.key.values())


def _has_columns_of(saved: SavedMembers, file: Contents, is_alone: bool) -> bool:
    """Whether its columns, or the groups of them such as knn_cat and knn_dog, are named after members."""
    groups = {name.rpartition(mark)[0] for name in file.free for mark in "_.: "} - {""}
    is_named = set(saved.names or ()) & groups or match_names(saved, list(file.free))
    return bool(is_named) and (len(file.free) > 1 or is_alone)
