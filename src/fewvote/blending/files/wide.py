"""Find the members among the columns of a wide table.

Members are alike: they give labels from one set, or probabilities, or numbers on one scale.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fewvote.blending.files.column import Column
from fewvote.blending.files.contents import Contents
from fewvote.blending.files.evidence import Evidence, is_on_scale, share_among
from fewvote.blending.files.patterns import patterns_for
from fewvote.blending.files.truth import truth_answer
from fewvote.data.find_task import FEW_VALUES
from fewvote.errors import InputError
from fewvote.names import is_prediction
from fewvote.questions import Answer, Question, narrowed
from fewvote.text import folded, preview

N_PEERS = 3
MAX_TRUTHS = 2  # more columns of labels are judges


def find_member_columns(file: Contents, columns: list[Column], evidence: Evidence) -> list[Column]:
    """A column that predicts nothing is left out if it is unlike the others. One that does predict is a question."""
    in_truth_file = evidence.truth.names if evidence.truth and not evidence.truth.path.samefile(file.path) else ()
    columns = narrowed(columns, lambda column: column.name not in in_truth_file or not file.has_header)
    for column in (column for column in columns if column.is_numeric and np.isnan(column.numbers).all()):
        if any(other.has_fractions for other in columns):
            raise InputError(
                f"{file.path}: column {column.name!r} is empty. Fill it in, or leave it out with --ignore."
            )
    families, misfits = _families(file, columns, evidence)
    if not families:
        return columns  # whose fault is then reported

    def predicts(column: Column) -> bool:
        peers = [other for family in families for other in family[: N_PEERS + 1] if other is not column]
        return evidence.predicts(column, file, [other.measured for other in peers])

    choices = narrowed(families, lambda family: any(map(predicts, family)))
    members = choices[0]
    # Such as a feature, or a member in other units or words.
    doubtful = [column for column in misfits if _may_be_member(column, members) and predicts(column)]
    named = [column for column in members if is_prediction(column.name)] if len(members) > 1 else []
    if len(choices) == 1 and not doubtful and not named:
        return members
    everything = [column for column in columns if column in doubtful or any(column in own for own in choices)]
    choices += [named, [column for column in members if column not in named]] if named else []
    choices += [everything] if everything not in choices else []
    several = narrowed(choices, lambda own: len(own) > 1 or own in (members, named))
    answers = [_answer(own, file) for own in sorted(several, key=lambda own: own == everything)]
    if evidence.truth is None:
        labels = [own for own in [*choices, doubtful] if len(own) <= MAX_TRUTHS and len(own) < len(everything)]
        answers[:0] = [truth_answer(column) for own in labels for column in own if _may_be_truth(column, named)]
    names = preview([column.name for column in everything], 12)
    raise Question(f"The columns {names} of {file.path} are not all alike, so some may be no members.", answers)


def _families(file: Contents, columns: list[Column], evidence: Evidence) -> tuple[list[list[Column]], list[Column]]:
    """The sets of columns that are alike, and the columns that suit the truth in no way."""
    kinds = defaultdict(list)
    for column in columns:
        kinds[evidence.kind_of(column)].append(column)
    misfits = kinds.pop(None, [])
    if sure := kinds.pop("numbers", []):
        numbers = _like_numbers(file, [column for column in columns if column.is_numeric], sure, evidence)
        misfits += [column for column in sure if column not in numbers]
        if any(column in numbers for column in sure):  # rounded or small ones then belong with them
            for own in kinds.values():
                own[:] = [column for column in own if column not in numbers]
            kinds["numbers"] = numbers
    labels = [kinds["labels"]] if evidence.classes else _by_shared_labels(kinds["labels"])
    return [family for family in (kinds["probabilities"], kinds["numbers"], *labels) if family], misfits


def _like_numbers(file: Contents, numeric: list[Column], sure: list[Column], evidence: Evidence) -> list[Column]:
    """Those on the scale of the truth, or of the others. Whole numbers among them must also predict."""
    reference = evidence.true_values(file, as_numbers=True)
    if reference is None:
        reference = np.median(np.nan_to_num([column.numbers for column in sure]), axis=0)
    on_scale = [column for column in numeric if is_on_scale(column.numbers, reference)]
    if not on_scale and len(sure) == len(numeric):
        return sure
    return narrowed(on_scale, lambda one: one.has_fractions or evidence.predicts(one, file, [reference]))


def _by_shared_labels(columns: list[Column]) -> list[list[Column]]:
    """A voter who names one class, and otherwise abstains, suits any others."""
    families: list[tuple[set[str], list[Column]]] = []
    one_sided = [column for column in columns if column.n_values <= 1 and column.labels.has_gaps]
    for column in sorted((column for column in columns if column not in one_sided), key=lambda one: one.n_values < 2):
        own = {folded(word) for word in column.labels.categories}
        for words, family in families:
            if min(share_among(column, frozenset(words)), share_among(family[0], frozenset(own))) > 0.5 or own <= words:
                words |= own
                family.append(column)
                break
        else:
            families.append((own, [column]))
    groups = narrowed((family for _, family in families), lambda family: len(family) > 1 or family[0].n_values > 1)
    groups = sorted(groups, key=len, reverse=True) or [[]]
    groups[0] += one_sided
    return [[column for column in columns if column in family] for family in groups]


def _may_be_member(column: Column, members: Sequence[Column]) -> bool:
    return column.is_numeric or column.n_values == members[0].n_values


def _may_be_truth(column: Column, predictions: Sequence[Column]) -> bool:
    return not column.has_fractions and column.n_values <= FEW_VALUES and column not in predictions


def _answer(members: Sequence[Column], file: Contents) -> Answer:
    names = [column.name for column in members]
    others = [name for name in file.names if name not in names]
    return Answer(f"the members are {preview(names, 4)}", {"members": patterns_for(names, others)})
