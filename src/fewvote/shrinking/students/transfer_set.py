"""What a student learns from: the real rows, and many synthetic rows that the teacher labels."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewvote.model.lookup import Lookup
from fewvote.runtime.threads import thread_map
from fewvote.shrinking.students.behaviour import Behaviour, behaviour_of
from fewvote.shrinking.students.bins import Bins
from fewvote.shrinking.students.embedding import embed_categories
from fewvote.shrinking.students.importances import find_importances
from fewvote.shrinking.students.number_scale import NumberScale
from fewvote.shrinking.students.odd_rows import OddRows, odd_rows
from fewvote.shrinking.students.synthetic import Mixer, mix_sparse, nearest_neighbours
from fewvote.shrinking.students.teacher import Teacher

MIN_FEATURES, MAX_FEATURES = 512, 4096  # that a student may read
MAX_REAL_CELLS = 2**25
MAX_REAL_ROWS = 400_000
MAX_SYNTHETIC_ROWS = 120_000
ODD_SHARE = 0.1  # as many rows again have an odd cell
MAX_HELD_CELLS = 2**24  # of the synthetic rows' features, and of their outputs
MAX_ASKED_CELLS = 2**27  # that the teacher reads
PART_CELLS = 2**20
NEIGHBOURS = 5


@dataclass
class TransferSet:
    """The real rows come first, and the odd ones last. The columns are the features that matter, then the lookups."""

    teacher: Teacher
    values: np.ndarray
    binned: np.ndarray
    bins: Bins  # its `columns` are the model's feature for each column here
    importances: np.ndarray
    is_code: np.ndarray  # columns that the lookups stand in for
    lookups: list[Lookup]
    outputs: np.ndarray  # the teacher's
    rows: np.ndarray  # the real rows' positions among the teacher's
    y: np.ndarray | None  # their class codes
    parents: np.ndarray  # each row's two real ones, which for a real row are itself
    weights: np.ndarray  # each row's first parent's
    n_usual: int  # the rows before the odd ones
    behaviour: Behaviour
    stand_ins: np.ndarray  # for each column the value that is most like a gap, or else its median
    directions: np.ndarray  # for each column; 0 where the student is free
    n_unread: int  # features that matter, but are more than a student may read
    shortage: float  # how many times more rows the teacher learned from, if more
    scale: NumberScale | None = None  # on which a regressor's numbers are learned
    log_scale: NumberScale | None = None  # another, if they are skewed

    @property
    def n_real(self) -> int:
        return len(self.rows)

    @cached_property
    def has_gaps(self) -> np.ndarray:
        """The other columns' gaps hold their stand-ins."""
        return np.isnan(self.values).any(axis=0)

    def with_odd_rows(self, parts: list[OddRows]) -> "TransferSet":
        values = np.concatenate([part.values for part in parts])
        looked_up = [lookup.lower()(values[:, self.place_of(lookup.feature)]) for lookup in self.lookups]
        values = np.column_stack([values, *looked_up]).astype(np.float32)
        _fill_gaps(values, np.where(self.has_gaps, np.nan, self.stand_ins))
        parents = np.concatenate([part.parents for part in parts])
        return replace(
            self,
            values=np.r_[self.values, values],
            binned=np.r_[self.binned, self.bins.place(values)],
            outputs=np.concatenate([self.outputs, *(part.outputs for part in parts)], dtype=self.outputs.dtype),
            parents=np.r_[self.parents, np.c_[parents, parents]],
            weights=np.r_[self.weights, self.weights[parents]],
        )

    def place_of(self, feature: int) -> int:
        return int(np.flatnonzero(self.bins.columns == feature)[0])

    @property
    def n_scores(self) -> int:
        return self.teacher.n_scores


def make_transfer_set(
    teacher: Teacher, y: np.ndarray | None, weights: np.ndarray, random: np.random.Generator
) -> TransferSet:
    rows = np.flatnonzero(weights > 0)
    if len(rows) > MAX_REAL_ROWS:
        rows = np.sort(random.choice(rows, MAX_REAL_ROWS, replace=False))
    importances = find_importances(teacher, rows, random)
    features = _most_important(importances, len(rows))
    columns = np.array(list(dict.fromkeys(teacher.sources[features].tolist())))
    with warnings.catch_warnings(action="ignore"):  # about cells that the user never gave
        behaviour = behaviour_of(teacher, columns, rows, random)
    n_unread = np.count_nonzero(importances) - len(features)
    features = features[~np.isin(teacher.sources[features], list(behaviour.idle - behaviour.telling_gaps))]
    is_idle = np.isin(teacher.sources[features], list(behaviour.idle))
    real = _dense(teacher.features[:, features][rows])
    _keep_only_gaps(real, is_idle)
    bins = Bins.of(real, features, teacher.splits, _pairs_to_part(teacher, behaviour))

    # Given only a few rows, lean more on the teacher, and look farther from them.
    shortage = max(1.0, min(teacher.n_rows or len(rows), MAX_REAL_ROWS) / len(rows))
    n_synthetic = min(
        int(teacher.task.synthetic_rows_per_row * len(rows) * shortage),
        MAX_SYNTHETIC_ROWS,
        MAX_HELD_CELLS // max(len(features), 2 * teacher.n_scores),
        MAX_ASKED_CELLS // teacher.n_columns,
    )
    first = np.resize(random.permutation(len(rows)), n_synthetic)
    n_neighbours = round(NEIGHBOURS * min(shortage, 10))
    neighbours = nearest_neighbours(bins.place(real), importances[features], n_neighbours, random)
    second = neighbours[first, random.integers(neighbours.shape[1], size=n_synthetic)]
    values, outputs = _ask(teacher, rows, features, first, second, random)
    n_usual = len(values)
    shares = np.bincount(teacher.sources, importances)
    with warnings.catch_warnings(action="ignore"):  # about cells that the user never gave
        odd = odd_rows(teacher, behaviour, rows, features, shares, int(ODD_SHARE * n_synthetic), random)
    values = np.concatenate([values, *(part.values for part in odd)])
    _keep_only_gaps(values, is_idle)
    outputs = np.concatenate([outputs, *(part.outputs.astype(outputs.dtype) for part in odd)])
    own_parents = np.arange(len(rows)), *(part.parents for part in odd)
    real_parents, *odd_parents = (np.c_[own, own] for own in own_parents)
    parents = np.concatenate([real_parents, np.c_[first, second], *odd_parents])

    stand_ins = _stand_ins(teacher, behaviour)[features]
    _fill_gaps(values, np.where(np.isin(teacher.sources[features], list(behaviour.telling_gaps)), np.nan, stand_ins))
    stand_ins = np.where(np.isnan(stand_ins), [_median(column) for column in real.T], stand_ins)
    binned = bins.place(values)
    usual = outputs[:n_usual, 0]
    far = np.concatenate([usual, *(one.answers.ravel() for one in behaviour.responses)]) if behaviour.lines else None
    scale = NumberScale.linear(usual, far) if teacher.is_regressor else None
    log_scale = NumberScale.logarithmic(usual) if teacher.is_regressor else None

    is_code = teacher.is_code[features] & np.array([len(edges) > 1 for edges in bins.edges])
    codes = {int(features[j]): values[:, j] for j in np.flatnonzero(is_code)}
    effects = outputs if scale is None else (log_scale or scale).encode(outputs)
    lookups, gap_values = embed_categories(codes, binned[:, ~is_code], effects, random)
    importances = np.r_[importances[features], [importances[lookup.feature] for lookup in lookups]]
    if lookups:
        looked_up = np.column_stack([lookup.lower()(codes[lookup.feature]) for lookup in lookups])
        _fill_gaps(looked_up, gap_values)
        more_bins = Bins.of(looked_up, len(teacher.sources) + np.arange(len(lookups)), None, {})
        values = np.c_[values, looked_up]
        binned = np.c_[binned, more_bins.place(looked_up)]
        bins = Bins(np.r_[bins.columns, more_bins.columns], bins.edges + more_bins.edges)
    directions = [behaviour.directions.get(column, 0) for column in teacher.sources[features].tolist()]
    return TransferSet(
        teacher=teacher,
        values=values,
        binned=binned,
        bins=bins,
        importances=importances,
        is_code=np.r_[is_code, np.zeros(len(lookups), bool)],
        lookups=lookups,
        outputs=outputs,
        rows=rows,
        y=None if y is None else y[rows],
        parents=parents,
        weights=(weights[rows] / weights[rows].mean())[parents[:, 0]],
        n_usual=n_usual,
        behaviour=behaviour,
        stand_ins=np.r_[stand_ins, gap_values],
        directions=np.array([*directions, *[0] * len(lookups)], np.int8),
        n_unread=int(n_unread),
        shortage=shortage,
        scale=scale,
        log_scale=log_scale,
    )


def _most_important(importances: np.ndarray, n_rows: int) -> np.ndarray:
    most = np.clip(MAX_REAL_CELLS // n_rows, MIN_FEATURES, MAX_FEATURES)
    return np.argsort(-importances, kind="stable")[: min(np.count_nonzero(importances), most)]


def _pairs_to_part(teacher: Teacher, behaviour: Behaviour) -> dict[int, list[tuple[float, float]]]:
    """Trees must be able to set a point mass or an unknown category apart."""
    codes = teacher.unknown_codes
    pairs = {column: [(codes[column] - 1, codes[column])] for column in behaviour.open_columns if codes[column] >= 0}
    for column, below, above in behaviour.jumps:
        pairs.setdefault(column, []).append((below, above))
    return pairs


def _stand_ins(teacher: Teacher, behaviour: Behaviour) -> np.ndarray:
    """For each feature."""
    own = np.array([behaviour.stand_ins.get(column, np.nan) for column in range(teacher.n_columns)])
    derived = [formula(own[[formula.source]]) for formula in teacher.formulas]
    return np.concatenate([own, *derived]).astype(np.float32)


def _median(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(np.quantile(known, 0.5, method="nearest")) if len(known) else 0.0


def _keep_only_gaps(values: np.ndarray, columns: np.ndarray) -> None:
    values[:, columns] = np.where(np.isnan(values[:, columns]), np.nan, 0)


def _fill_gaps(values: np.ndarray, stand_ins: np.ndarray) -> None:
    np.copyto(values, stand_ins.astype(np.float32), where=np.isnan(values))


def _ask(
    teacher: Teacher,
    rows: np.ndarray,
    features: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """These features of the real rows and of the children of these parents, and the teacher's outputs."""
    values = np.empty((len(rows) + len(first), len(features)), np.float32)
    outputs = np.empty((len(values), teacher.n_scores), teacher.task.output_type)
    step = int(np.clip(PART_CELLS // teacher.n_columns, 256, 2**14))
    if not teacher.is_sparse:
        columns = np.unique(teacher.sources[features])
        mixer = Mixer(teacher.features, rows, teacher.n_columns, columns[~teacher.is_code[columns]])

    def ask_real(start: int) -> None:
        part = slice(start, min(start + step, len(rows)))
        values[part] = _dense(teacher.features[rows[part]][:, features])
        outputs[part] = teacher.on_real_rows(rows[part])

    def ask_synthetic(task: tuple[int, np.random.Generator]) -> None:
        start, own_random = task
        parents = first[start : start + step], second[start : start + step]
        part = slice(len(rows) + start, len(rows) + start + step)
        if teacher.is_sparse:
            mixed = mix_sparse(teacher.features[rows[parents[0]]], teacher.features[rows[parents[1]]], own_random)
            outputs[part] = teacher.predict(mixed, None, None)
        else:
            mixed, outputs[part] = teacher.on_picks(mixer.picks(*parents, own_random))
        values[part] = _dense(mixed[:, features])

    list(thread_map(ask_real, range(0, len(rows), step)))
    starts = range(0, len(first), step)
    list(thread_map(ask_synthetic, list(zip(starts, random.spawn(len(starts)), strict=True))))
    return values, outputs


def _dense(X: Any) -> np.ndarray:
    return X if isinstance(X, np.ndarray) else X.toarray()
