"""Give each joined file its members, and read their outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewvote.blending.files.arrays import array_members
from fewvote.blending.files.class_columns import class_columns, grouped_by_member
from fewvote.blending.files.column import Column
from fewvote.blending.files.contents import Contents, Member, MemberOutput
from fewvote.blending.files.evidence import Evidence
from fewvote.blending.files.format import SavedMembers
from fewvote.blending.files.matching import match_names
from fewvote.blending.files.one_member import find_predictions, gives_labels, is_members_own
from fewvote.blending.files.patterns import Patterns
from fewvote.blending.files.wide import find_member_columns
from fewvote.data.find_task import FEW_VALUES
from fewvote.data.task import REGRESSION, Task
from fewvote.errors import InputError
from fewvote.names import is_label, may_be_id
from fewvote.questions import Answer, Question, narrowed
from fewvote.text import preview


@dataclass
class MemberSearch:
    files: list[Contents]
    evidence: Evidence
    members: Patterns
    votes: Patterns
    ignored: Patterns
    saved: SavedMembers | None

    def run(self) -> None:
        """Files with the same columns are read alike, so that only the first is examined."""
        examined: dict[tuple[str, ...], Contents] = {}
        for file in self.files:
            if file.array is not None:
                file.members = array_members(file, file.array, self.evidence.format, len(self.files) == 1)
            elif (model := examined.setdefault(tuple(file.free), file)) is not file and model.layout != "wide":
                file.members = [_own_member(file, [file.free[column.name] for column in model.members[0].columns])]
            else:
                file.members = self._side_by_side(file) or [_own_member(file, self._prediction(file))]
        for file in self.files:
            if len(file.members) > 1:
                names = [member.name for member in file.members]
                kept = set(self.members.pick_names(names) or names) - set(self.ignored.pick_names(names))
                file.members = [member for member in file.members if member.name in kept]
            file.take(column for member in file.members for column in member.columns)

    def _prediction(self, file: Contents) -> list[Column]:
        saved = self.saved
        if saved and saved.names and file.layout == "files" and not match_names(saved, [file.name]):
            raise InputError(
                f"No predictions were found for {preview(saved.names)} in {file.path}, which has "
                f"{preview(file.names, 12)}. Name each member's file or column after it."
            )
        said = [file.free[name] for name in self.votes.pick_names(file.free)]
        others = [other for other in self.files if other is not file]
        choices = find_predictions(file, said or _without_ids(file), others, self.evidence, saved)
        if len(choices) == 1:
            return choices[0]
        names = [own[0].name for own in choices]
        if said and saved is None:
            raise InputError(f"{file.path}: --vote fits several columns, {preview(names)}, which do not sum to 1.")
        raise Question(f"The prediction in {file.path} could be any of {preview(names, 12)}.", self._answers(choices))

    def _answers(self, choices: list[list[Column]]) -> list[Answer]:
        format = self.evidence.format
        answers = [Answer(f"the prediction is {own[0].name!r}", {"vote": [own[0].name]}) for own in choices]
        if not (format.layout or format.voter or format.vote or self.saved):
            answers.insert(0, Answer("each is a member", {"layout": "wide"}))
        if all(own[0].has_fractions for own in choices) and not (format.values or self.evidence.is_quantity):
            answers += [
                Answer(f"they are the classes' {kind}", {"values": kind}) for kind in ("logits", "probabilities")
            ]
        return answers

    def _side_by_side(self, file: Contents) -> list[Member]:
        """No members, if the table is one member's."""
        format = self.evidence.format
        is_said = format.layout == "wide"
        is_open = format.layout is None and len(self.files) == 1 and not self.votes.pick_names(file.free)
        if file.layout == "long" or not (file.layout == "wide" if self.saved else is_said or is_open):
            return []
        columns = list(file.free.values())
        may_be_classes = not self.evidence.is_quantity and format.values != "labels"
        members = grouped_by_member(columns) if may_be_classes else []
        if self.saved is not None:
            is_grouped = match_names(self.saved, [member.name for member in members])
            members = members if is_grouped else [Member(column.name, column) for column in columns]
            in_own_files = {other.name for other in self.files if other.layout != "wide"}
            matches = match_names(self.saved, [member.name for member in members])
            wanted = {name for member, name in matches.items() if member not in in_own_files}
            return [member for member in members if member.name in wanted]
        picked = [file.free[name] for name in self.members.pick_names(file.free)]
        if len(members) < (1 if is_said else 2) or (picked and not any(set(picked) & set(m.columns) for m in members)):
            if not (picked or is_said) and may_be_classes and self._holds_one_member(file, columns):
                return []
            found = picked or find_member_columns(file, _without_ids(file), self.evidence)
            if len(found) == 1 and not (is_said or picked):
                return [_own_member(file, found)]
            members = [Member(column.name, column) for column in found]
        file.layout = "wide"
        return members

    def _holds_one_member(self, file: Contents, columns: list[Column]) -> bool:
        found = class_columns(columns, self.evidence.classes)
        if not found and self.evidence.format.values == "logits" and len(columns) > 1:
            raise Question(
                f"The columns of {file.path} could be classes or members.",
                [Answer("they are classes", {"layout": "files"}), Answer("they are members", {"layout": "wide"})],
            )
        is_one_hot = not any(column.has_fractions for column in found)
        return len(columns) < 2 or (bool(found) and not (is_one_hot and len(found) < len(columns) - 1))


def take_labels_as_truth(files: list[Contents], n_rows: int, spared: Sequence[str]) -> None:
    """`label` beside another column is the truth, unless members differ in it, or it is their predicted class."""
    first = next((file for file in files if any(map(is_label, file.free))), None)
    if first is None or first.truth is not None or len(first.free) < 2:
        return
    label = next(column for name, column in first.free.items() if is_label(name))
    others = [file for file in files if file is not first and file.find(label.name)]
    scores = [column for column in first.free.values() if column is not label and column.is_numeric]
    if (first.voter or others) and is_members_own(label, first, others, n_rows):
        return
    if label.name in spared or (not others and gives_labels(class_columns(scores, frozenset()) or scores[:1], label)):
        return
    for file in [first, *others]:
        if len(file.free) > 1:
            file.truth = file.find(label.name)
            file.take([file.truth])


def read_outputs(file: Contents, task: Task, evidence: Evidence) -> None:
    voters = file.voter.labels if file.voter else None
    for member in file.members:
        columns = member.columns
        if isinstance(member.source, np.ndarray):
            file.outputs.append(MemberOutput(member.name, member.source))
        elif task != REGRESSION and len(columns) == 1 and _are_votes(columns[0], evidence):
            file.outputs.append(MemberOutput(member.name, columns[0].labels, None, voters))
        else:
            scores = np.array([column.checked_numbers() for column in columns]).T  # rows are then quickest to sum
            file.outputs.append(MemberOutput(member.name, scores, member.headings, voters))


def _without_ids(file: Contents) -> list[Column]:
    """The free columns, less the ids that the key does not need."""
    return narrowed(
        file.free.values(), lambda one: not may_be_id(one.name) or one.has_fractions or one.n_values <= FEW_VALUES
    )


def _own_member(file: Contents, columns: list[Column]) -> Member:
    return Member(file.name, columns, [column.name for column in columns] if file.has_header else None)


def _are_votes(column: Column, evidence: Evidence) -> bool:
    """Zeros and ones that are not the classes are sure probabilities, as a tree gives them."""
    if evidence.format.values is not None and column.is_numeric:
        return evidence.format.values == "labels"
    if column.has_fractions:
        return False
    return evidence.kind_of(column) != "probabilities" or column.n_values > 2
