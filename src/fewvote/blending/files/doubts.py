"""Readings that fit the files' structure, but that the data speak against."""

from collections.abc import Sequence

import numpy as np

from fewvote.blending.files.class_labels import ClassLabels
from fewvote.blending.files.column import Column
from fewvote.blending.files.contents import Contents, Member, all_scores
from fewvote.blending.files.evidence import Evidence, is_on_scale, share_among
from fewvote.blending.files.files import members_answer
from fewvote.blending.files.one_member import are_equal, is_members_own
from fewvote.blending.files.selection import Selection
from fewvote.blending.files.truth import truth_answer
from fewvote.data.dependence import are_dependent
from fewvote.data.labels import find_codes
from fewvote.errors import InputError
from fewvote.measures.auc import mean_auc
from fewvote.names import is_truth
from fewvote.profile.profile import DecisionProfile
from fewvote.questions import Answer, Question
from fewvote.runtime.sampling import seeded_rows
from fewvote.text import folded, preview

STANDARD_ERRORS = 4
SAMPLED_ROWS = 2000
MIN_TESTED_VOTES = 10
MAX_TESTED_CLASSES = 20
MAX_AGREEMENT = 0.999  # a kappa


def release_predictions(files: list[Contents], n_rows: int, has_other_truth: bool) -> None:
    """A column that is headed like the truth is a prediction if it is the last one left, or members differ in it."""
    for file in files:
        if file.truth is not None and (not file.free or (has_other_truth and _differs(file, files, n_rows))):
            file.free = {file.truth.name: file.truth} | file.free
    for file in files:
        if file.truth is not None and file.truth.name in file.free:
            file.truth = None


def _differs(file: Contents, files: list[Contents], n_rows: int) -> bool:
    other = next((other for other in files if other is not file and other.truth), None)
    return bool(other and other.truth and file.truth and not are_equal(file.truth, file, other.truth, other, n_rows))


def check_reading(files: list[Contents], evidence: Evidence, rivals: Sequence[Column], selection: Selection) -> None:
    format = evidence.format
    if len(files) > 1 and not selection.is_said and files[0].layout == "files":
        _check_one_set_of_rows(files, evidence, selection)
    if evidence.truth is not None:
        _check_rival_truths(files[0], evidence, rivals)
        return
    if not (format.vote or format.members) and files[0].layout != "wide":
        _check_unused_truth(files, evidence)
    if not selection.is_said and format.layout is None:
        _check_files_of_truth(files, selection)
    voters = {name for file in files if file.voter for name in file.voter.labels.categories}
    if len(voters) > 1 and evidence.n_rows == sum(file.n_lines for file in files):
        raise InputError(
            f"{files[0].path}: no two votes have the same {preview(list(files[0].key))}, so there is nothing to "
            f"combine. Name the item's column with --key. The columns are {preview(files[0].names, 40)}."
        )


def _check_one_set_of_rows(files: list[Contents], evidence: Evidence, selection: Selection) -> None:
    """Held-out and test predictions may have as many rows, and no ids. Each half then agrees only within itself."""
    if len(files) < 4 or len(files) % 2 or not all(file.members for file in files):
        return
    rows = seeded_rows(evidence.n_rows, SAMPLED_ROWS)

    def agree(first: Contents, second: Contents) -> bool:
        return are_dependent(*(_on_rows(file.members[0], file, evidence.n_rows)[rows] for file in (first, second)))

    halves: tuple[list[Contents], list[Contents]] = [files[0]], []
    for file in files[1:]:
        halves[not agree(files[0], file)].append(file)
        if max(map(len, halves)) > len(files) // 2:
            return
    if agree(*halves[1][:2]):
        raise Question(
            f"{halves[0][0].path} and {halves[1][0].path} have as many rows, but seem to be for different ones.",
            [members_answer(own, selection.found) for own in (*halves, files)],
        )


def _on_rows(member: Member, file: Contents, n_rows: int) -> np.ndarray:
    source = member.source
    return file.by_row(source.argmax(axis=1) if isinstance(source, np.ndarray) else member.columns[0].measured, n_rows)


def _check_rival_truths(first: Contents, evidence: Evidence, rivals: Sequence[Column]) -> None:
    """A column y may be a feature."""
    truth = evidence.truth
    columns = first.members[0].columns if first.members else []
    if not (
        rivals and truth and truth.truth and evidence.may_be_numbers and len(columns) == 1 and columns[0].has_fractions
    ):
        return
    predicted = columns[0].numbers
    suited = [
        column
        for column in [truth.truth, *rivals]
        if column.is_numeric and is_on_scale(predicted, truth.by_row(column.numbers, evidence.n_rows)[first.rows])
    ]
    if suited and truth.truth not in suited:
        raise Question(
            f"The predictions are not on the scale of {truth.truth.name!r} in {truth.path}.",
            [truth_answer(column) for column in (*suited, truth.truth)],
        )


def _check_unused_truth(files: list[Contents], evidence: Evidence) -> None:
    """A column that is the same for all members, and that they predict."""
    file = files[0]
    if not file.members or not file.members[0].columns:
        return
    prediction, *other_classes = file.members[0].columns

    def may_be_truth(column: Column) -> bool:
        if evidence.kind_of(prediction) == "numbers":
            return column.is_numeric and is_on_scale(prediction.numbers, column.numbers)
        if prediction.has_fractions or other_classes:
            return not column.has_fractions and 1 < column.n_values <= max(2, 1 + len(other_classes))
        return share_among(column, frozenset(map(folded, prediction.labels.categories))) > 0.5

    is_alone = len(files) == 1 and file.voter is None
    columns = [
        column
        for column in file.free.values()
        if may_be_truth(column) and (is_alone or not is_members_own(column, file, files[1:], evidence.n_rows))
        if are_dependent(column.measured, prediction.measured)
    ]
    if columns:
        names = [column.name for column in columns]
        raise Question(
            f"No truth was given, but the members predict {preview(names)} in {file.path}.",
            [*map(truth_answer, columns), Answer("there is no truth", {"ignore": names})],
        )


def _check_files_of_truth(files: list[Contents], selection: Selection) -> None:
    """With no truth, it may be a file of labels among files of numbers, or the one file that is headed like it."""
    own = [file for file in files if len(file.members) == 1 and file.layout == "files"]
    labels = [file for file in own if _holds_labels(file.members[0])]
    headed = [file for file in own if any(is_truth(column.name) for column in file.members[0].columns)]
    for odd in (headed if len(headed) == 1 else [], labels):
        if 0 < len(odd) < len(files):
            others = [file for file in files if file not in odd]
            raise Question(
                f"No truth was given, and {odd[0].path} is unlike {others[0].path}.",
                [
                    *(Answer(f"{file.path} is the truth", {"truth": str(file.path)}) for file in odd[:2]),
                    members_answer(others, selection.found),
                    members_answer(files, selection.found, "it is a member"),
                ],
            )


def _holds_labels(member: Member) -> bool:
    return len(member.columns) == 1 and not member.columns[0].has_fractions


def check_lone_columns(files: list[Contents], classes: ClassLabels, profile: DecisionProfile, y: np.ndarray) -> None:
    """A lone column of probabilities is taken for the second class, but the truth may show that it is the first."""
    unnamed = {
        output.name
        for _, output, scores in all_scores(files)
        if scores.shape[1] == 1
        if not output.headings or classes.named_class(output.headings[0]) is None
    }
    members = [i for i, name in enumerate(profile.names) if name in unnamed]
    if not members:
        return
    mean = profile.select(members).blocks.stack(lambda block: block.mean())
    codes = find_codes(y, classes.labels)
    known = (codes >= 0) & mean.any(axis=1)
    counts = np.bincount(codes[known], minlength=2)
    if not counts.all():
        return
    standard_error = np.sqrt(sum(1 / counts) / 12)
    if mean_auc(mean[known], codes[known], None) < 0.5 - STANDARD_ERRORS * standard_error:
        first, second = map(str, classes.labels)
        raise Question(
            f"The one probability was taken for that of {second!r}, but is high where the truth is {first!r}.",
            [Answer(f"it is the probability of {first!r}", {"classes": [second, first]})],
        )


def check_classes(profile: DecisionProfile, classes: ClassLabels) -> None:
    """With no truth, a word for a failed call would become a class. But voters do not agree on it as on one."""
    if not profile.source.hard or not 2 < len(classes) <= MAX_TESTED_CLASSES or classes.labels.dtype.kind != "U":
        return
    counts = profile.blocks.stack(lambda block: block.counts()).astype(np.float64)
    others = counts.sum(axis=1, keepdims=True) - 1
    n_pairs = np.maximum((counts * others).sum(axis=0), 1)
    shares = n_pairs / n_pairs.sum()
    kappas = ((counts * (counts - 1)).sum(axis=0) / n_pairs - shares) / (1 - shares)
    noise = np.sqrt(2 * shares / (1 - shares) / n_pairs)
    is_agreed = kappas > STANDARD_ERRORS * noise
    is_doubtful = (
        ~is_agreed & (kappas + STANDARD_ERRORS * noise < kappas[is_agreed].min(initial=1)) & (is_agreed.sum() > 1)
    )
    # A call may also fail for every voter at once.
    is_doubtful |= (kappas > MAX_AGREEMENT) & (np.sort(kappas)[-2] < MAX_AGREEMENT - STANDARD_ERRORS * noise)
    is_doubtful &= counts.sum(axis=0) >= MIN_TESTED_VOTES
    if is_doubtful.any():
        agreed, doubtful = (preview(classes.labels[chosen]) for chosen in (~is_doubtful, is_doubtful))
        labels = classes.labels.tolist()
        raise Question(
            f"The voters agree on {doubtful} never or always, unlike on {agreed}.",
            [
                Answer("those votes abstain, as failed calls do", {"classes": classes.labels[~is_doubtful].tolist()}),
                Answer("they are for a class", {"classes": labels}),
            ],
        )
