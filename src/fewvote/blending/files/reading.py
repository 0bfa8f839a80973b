"""The steps that give every file and column its role. A role that the user has given is not inferred."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewvote.blending.files import doubts
from fewvote.blending.files.column import Column
from fewvote.blending.files.contents import Contents
from fewvote.blending.files.evidence import Evidence
from fewvote.blending.files.format import PredictionFormat, SavedMembers
from fewvote.blending.files.join import join
from fewvote.blending.files.keys import take_keys
from fewvote.blending.files.members import MemberSearch, read_outputs, take_labels_as_truth
from fewvote.blending.files.numbers import task_of_files
from fewvote.blending.files.patterns import MAX_LISTED, Patterns, patterns_for
from fewvote.blending.files.selection import Selection
from fewvote.blending.files.truth import take_named_truth, take_remaining_truth
from fewvote.blending.files.voters import take_voters
from fewvote.data.task import CLASSIFICATION, REGRESSION
from fewvote.errors import InputError
from fewvote.names import is_fold, is_truth
from fewvote.questions import Options, Question
from fewvote.runtime.threads import thread_map
from fewvote.text import preview


class Reading:
    def __init__(
        self,
        given: list[Path],
        truth: Path | None,
        format: PredictionFormat,
        saved: SavedMembers | None,
        extra: Sequence[str],
        other_paths: Collection[Path],
    ) -> None:
        self.format = format = _with_task(format, saved)
        self.saved = saved
        self.extra = extra
        self.notes: list[str] = []
        self.members = Patterns("members", format.members)
        self.ignored = Patterns("ignore", format.ignore)
        self.votes = Patterns("vote", format.vote)
        self.selection = Selection(given, truth, format, saved, other_paths, self.members, self.ignored, self.notes)
        self.files = self.selection.files
        self.truth = self.selection.truth
        self.selection.check_named_columns()
        spared = self._set_aside()
        take_voters(self.files, self.truth, format, spared, self._sought)
        self._keep_voters()
        take_keys(self.files, self.truth, format, spared)
        self.n_rows, self.ids = self._join()
        rivals = self._find_truth(spared)
        self.evidence = Evidence(format, self.n_rows, self.truths[0] if self.truths else None)
        MemberSearch(self.files, self.evidence, self.members, self.votes, self.ignored, saved).run()
        self._account_for_names()
        if saved is None:
            doubts.check_reading(self.files, self.evidence, rivals, self.selection)
        self.task = task_of_files(self.files, self.evidence)
        self.options = self._options()
        list(thread_map(self._finish, self.files))

    @property
    def everything(self) -> list[Contents]:
        return [self.truth, *self.files] if self.truth else self.files

    @property
    def paths(self) -> list[Path]:
        return [file.path for file in self.files]

    @property
    def truths(self) -> list[Contents]:
        """The truth file, and the prediction files whose truth must agree with it or stand in for it."""
        if self.saved is not None:
            return []
        with_truth = [file for file in self.files if file.truth is not None]
        if self.truth is None:
            return [file for file in with_truth if file.truth and file.truth.is_filled]
        return [self.truth, *(file for file in with_truth if file.truth and is_truth(file.truth.name))]

    def _set_aside(self) -> list[str]:
        """Take the columns that are named for no part in the blend. Returns those that are named as predictions."""
        format = self.format
        spared = [name for file in self.files for name in self.votes.pick_names(file.free)]
        spared += [column.name for file in self.files for column in filter(None, map(file.find, format.members or ()))]
        spared += self._sought
        for file in self.everything:
            named = [*spared, *(column.name for column in filter(None, map(file.find, self._named_columns)))]
            file.extra = {wanted: column.labels for wanted in self.extra if (column := file.find(wanted))}
            ignored = [] if file is self.truth else self.ignored.pick_names(file.names)
            if clash := set(ignored) & set(named) - {*((self.saved and self.saved.names) or ())}:
                raise InputError(f"{file.path}: --ignore leaves out {clash.pop()!r}, which another option names.")
            if clash := set(spared) & set(format.key or ()) - set(self._sought):
                raise InputError(f"{file.path}: {clash.pop()!r} is named both as an id and as a prediction.")
            aside = [*ignored, *filter(is_fold, file.free), *self.extra]
            file.take(column for column in map(file.find, aside) if column and column.name not in named)
            own = [name for name in named if name != getattr(file.find(format.target), "name", None)]
            take_named_truth(file, format.target, own if file is self.truth else [*own, *spared], file is self.truth)
        return spared

    @property
    def _sought(self) -> Sequence[str]:
        """The saved members, unless each file is one's."""
        return () if self.saved is None or self.selection.are_matched else self.saved.names or ()

    @property
    def _named_columns(self) -> list[str]:
        return [*(self.format.key or ()), *filter(None, [self.format.voter, self.format.target])]

    def _keep_voters(self) -> None:
        """Drop the lines of voters who are ignored, or are not among the members that are named."""
        voters = list(dict.fromkeys(name for file in self.files if file.voter for name in file.voter.labels.values))
        kept = set(self.members.pick_names(voters) or voters) - set(self.ignored.pick_names(voters))
        for file in self.files if len(kept) < len(voters) else ():
            if file.voter is not None:
                file.keep_lines(np.flatnonzero(file.voter.labels.encode(dict.fromkeys(kept, 0)) == 0))
        self.files[:] = [file for file in self.files if file.n_lines]
        if not self.files:
            raise InputError(f"No member is left after --ignore {preview(self.ignored.patterns)}.")

    def _join(self) -> tuple[int, dict[str, np.ndarray]]:
        self.selection.leave_out_other_rows()
        self.selection.check_file_names()
        may_lack = self.saved is not None and self.saved.may_lack
        try:
            return join(self.files, self.truth, self.format.by_position, may_lack, self.notes)
        except InputError as error:
            if answers := self.selection.answers_for_join():
                raise Question(str(error), answers) from None
            raise

    def _find_truth(self, spared: list[str]) -> list[Column]:
        """Returns the columns of the truth file that only their names ruled out."""
        rivals = [] if self.truth is None else take_remaining_truth(self.truth, self.files[0])
        if self.format.target is None:
            take_labels_as_truth(self.files, self.n_rows, spared)
        elif self.saved is None and not self.truths:
            raise InputError(
                f"{self.files[0].path} has no truth in a column {self.format.target!r} beside its predictions. "
                f"Its columns are {preview(self.files[0].names, MAX_LISTED)}. Check --target."
            )
        doubts.release_predictions(self.files, self.n_rows, has_other_truth=self.truth is not None or bool(self.saved))
        return rivals

    def _account_for_names(self) -> None:
        """New predictions need not have all that was named for those that the blend was fitted on."""
        if self.saved is None:
            self.members.check_used("file, column or voter")
            self.ignored.check_used("file, column or member")
        elif self.ignored.unused:
            self.notes.append(f"Names to ignore that these files do not have: {preview(self.ignored.unused)}.")
        if not any(file.members for file in self.files):
            raise InputError(f"No member is left after --ignore {preview(self.ignored.patterns)}.")
        if ignored := sorted(name for name, is_ignored in self.ignored.seen.items() if is_ignored):
            self.notes.append(f"Ignored, as asked: {len(ignored):,} ({preview(ignored, MAX_LISTED)}).")
        nested = [name for file in self.files if file.table for name in file.names if file.table.is_nested(name)]
        unused = [name for file in self.files if not (self.saved and file.layout == "wide") for name in file.free]
        if unused := [name for name in dict.fromkeys(unused + nested) if name not in ignored]:
            self.notes.append(f"Columns that were not used: {', '.join(map(repr, unused))}.")

    def _options(self) -> Options:
        files = self.files
        tables = [file for file in files if file.table is not None]
        own = [file for file in tables if file.layout != "wide"]
        layouts = {file.layout for file in files}
        truth = self.truths[0].truth if self.truths else None
        found = {
            "layout": layouts.pop() if len(layouts) == 1 else None,
            "key": list(dict.fromkeys(name for file in [*files, *self.everything] for name in file.key)),
            "voter": next((file.voter.name for file in files if file.voter), None),
            "vote": _vote_patterns(own),
            "members": self.selection.member_patterns(),
            "target": truth and truth.name,
            "task": self.task.value,
        }
        return self.format.options | {name: value for name, value in found.items() if value}

    def _finish(self, file: Contents) -> None:
        """Read the outputs, and free the table."""
        read_outputs(file, self.task, self.evidence)
        file.table = None
        file.members = []
        file.free = {}
        file.voter = None


def _with_task(format: PredictionFormat, saved: SavedMembers | None) -> PredictionFormat:
    if saved is None:
        return replace(format, task=CLASSIFICATION) if format.is_for_classes else format
    if saved.classes is None:
        return replace(format, task=REGRESSION)
    return replace(format, task=CLASSIFICATION, classes=[str(label) for label in saved.classes])


def _vote_patterns(files: list[Contents]) -> list[str]:
    votes = list(dict.fromkeys(column.name for file in files for member in file.members for column in member.columns))
    return patterns_for(votes, {name for file in files for name in file.names} - set(votes))
