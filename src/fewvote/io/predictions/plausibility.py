"""Refuse a reading of the files that is possible, but plainly not what was meant."""

import re
from collections import Counter
from shlex import quote

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions.class_labels import ClassLabels
from fewvote.io.predictions.contents import Contents, all_scores, all_votes
from fewvote.io.predictions.ignored import MAX_LISTED
from fewvote.measures.auc import mean_auc
from fewvote.profile.labels import find_codes
from fewvote.profile.profile import DecisionProfile
from fewvote.text import folded, preview

STANDARD_ERRORS = 4
FAILURE_WORD = re.compile(
    r"((api|parse|parsing|json)[ _-]?)?error|time[ _-]?out|unpars[a-z]+|rate[ _-]?limit(ed)?", re.IGNORECASE
)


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
        first, second = classes.labels
        raise InputError(
            f"The one column of probabilities was taken for the class '{second}', but it is high where the truth is "
            f"'{first}'. If it is the probability of '{first}', list that class last: --classes {second},{first}"
        )


def check_shared_labels(files: list[Contents]) -> None:
    """With no truth the votes give the classes, so a column of other text would pass for a judge."""
    labels = {
        (file.path, output.name): set(map(folded, votes.categories))
        for file, output, votes in all_votes(files)
        if output.voters is None
    }
    users = Counter(word for words in labels.values() for word in words)
    for (path, name), words in labels.items() if len(labels) > 2 else ():
        if words and max(users[word] for word in words) == 1 < max(users.values()):
            raise InputError(
                f"{path}: {name!r} holds {preview(sorted(words))}, which no other member says. If it is no member, "
                "leave it out with --ignore. If it is one, list the --classes."
            )


def check_failure_words(classes: ClassLabels) -> None:
    """With no truth, a judge's word for a failed call would become a class, and be predicted."""
    labels = [str(label) for label in classes.labels]
    others = [label for label in labels if not FAILURE_WORD.fullmatch(label)]
    if 2 <= len(others) < len(labels):
        raise InputError(
            f"Some votes are {preview([label for label in labels if label not in others])}. If those are failed calls, "
            f"let them abstain with --classes {quote(','.join(others))}; if they are a class, list it there too."
        )


def check_shared_items(files: list[Contents], n_rows: int) -> None:
    """With no truth to join, ids of the votes themselves would pass for items, and leave nothing to combine."""
    voters = {name for file in files for output in file.outputs if output.voters for name in output.voters.categories}
    if len(voters) > 1 and n_rows == sum(file.n_lines for file in files):
        raise InputError(
            f"{files[0].path}: no two votes have the same {preview(list(files[0].key))}, so there is nothing to "
            f"combine. Name the item's column with --key. The columns are {preview(files[0].columns, MAX_LISTED)}."
        )
