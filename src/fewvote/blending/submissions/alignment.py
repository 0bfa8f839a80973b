"""The row of the predictions for each row of a sample submission."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fewvote.blending.submissions.sample import Sample
from fewvote.data.files.output import Batch
from fewvote.data.files.spelling import canonical
from fewvote.errors import InputError
from fewvote.names import is_index
from fewvote.text import folded, preview

Key = tuple[str, ...]

_LEADING_ZEROS = re.compile(r"^0+(?=\d+$)")


def match_rows(sample: Sample, ids: Batch, n_rows: int, by_position: bool) -> tuple[np.ndarray, str]:
    """The rows, and how they were joined. `by_position` allows ids that do not fit to be passed over."""
    pairs = _paired_columns(sample, ids)
    if not pairs:
        return _in_order(sample, ids, n_rows, by_position)
    wanted = _keys([sample.ids[name].text() for name in pairs])
    given = _keys([ids[name] for name in pairs.values()])
    how = f"by {' and '.join(map(repr, pairs))}"
    if wanted == given:
        return np.arange(n_rows), how
    if (rows := _look_up(wanted, given)) is None:
        rows = _look_up(_unpadded(wanted), _unpadded(given))
    if rows is not None:
        return rows, how
    if by_position:
        return _in_order(sample, {}, n_rows, by_position)
    raise InputError(_mismatch(sample, wanted, given))


def _paired_columns(sample: Sample, ids: Batch) -> dict[str, str]:
    """The predictions' column for each of the sample's: that of its name, or else that in its place."""
    own_name = {folded(name): name for name in ids}
    if shared := {name: own_name[folded(name)] for name in sample.ids if folded(name) in own_name}:
        return shared
    proper = [name for name in ids if not _counts_rows(name, ids[name])]
    if proper and sample.ids and len(proper) != len(sample.ids):
        raise InputError(
            f"The ids of {sample.table.path} are in {preview(list(sample.ids))}, but those of the predictions in "
            f"{preview(proper)}. Give the id columns the same names."
        )
    return dict(zip(sample.ids, proper, strict=False))


def _counts_rows(name: str, cells: np.ndarray) -> bool:
    return is_index(name) and cells.tolist() == list(map(str, range(len(cells))))


def _keys(columns: Sequence[np.ndarray]) -> list[Key]:
    return list(zip(*([canonical(cell or "") for cell in column.tolist()] for column in columns), strict=True))


def _unpadded(keys: list[Key]) -> list[Key]:
    """A program that reads ids as numbers writes 007 as 7."""
    return [tuple(_LEADING_ZEROS.sub("", part) for part in key) for key in keys]


def _look_up(wanted: list[Key], given: list[Key]) -> np.ndarray | None:
    """None unless each side has every id just once."""
    row_of = {key: row for row, key in enumerate(given)}
    if not len(wanted) == len(given) == len(row_of) or row_of.keys() != set(wanted):
        return None
    return np.array([row_of[key] for key in wanted])


def _in_order(sample: Sample, indexes: Batch, n_rows: int, by_position: bool) -> tuple[np.ndarray, str]:
    table = sample.table
    if table.n_rows != n_rows:
        raise InputError(
            f"{table.path} has {table.n_rows:,} rows, but there are {n_rows:,} predictions, and no ids to join them "
            "by. Give the predictions ids, or keep only their rows in the sample, in their order."
        )
    if indexes and len(sample.ids) == 1 and not by_position:
        wanted = _keys([column.text() for column in sample.ids.values()])
        counted = _keys([np.arange(n_rows).astype(str)])
        if wanted != counted and set(wanted) == set(counted):
            raise InputError(
                f"The predictions' index 0, 1, ... may be the ids of {table.path}, which has them in another order. "
                f"If so, name that column {next(iter(sample.ids))!r}. If not, pass --by-position."
            )
    return np.arange(n_rows), "by position, for want of shared ids"


def _mismatch(sample: Sample, wanted: list[Key], given: list[Key]) -> str:
    path = sample.table.path
    in_sample = Counter(wanted)
    predicted = Counter(given)
    faults = {
        f"Ids of {path} with no prediction": [key for key in in_sample if key not in predicted],
        f"Ids with a prediction that {path} lacks": [key for key in predicted if key not in in_sample],
        f"Ids that {path} repeats": [key for key, count in in_sample.items() if count > 1],
        "Ids with several predictions": [key for key, count in predicted.items() if count > 1],
    }
    sentences = [
        f"{fault}: {len(keys):,} ({preview(['/'.join(key) for key in keys])})."
        for fault, keys in faults.items()
        if keys
    ]
    if len(wanted) == len(given):
        sentences.append("If all the files have their rows in the same order, pass --by-position.")
    return " ".join(sentences)
