"""The model to shrink, with the rows that came with it."""

import pickle
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewvote.backends.c.costs import Costs
from fewvote.backends.c.link import why_double_is_needed
from fewvote.data.containers import take_rows
from fewvote.data.features.frames import encode_rows
from fewvote.data.labels import as_target
from fewvote.data.task import REGRESSION
from fewvote.ensemble.leakage.detection import Leakage, LeakageError, detect_leakage, require_no_leakage
from fewvote.ensemble.leakage.duplicates import are_duplicates
from fewvote.ensemble.leakage.leaf_values import is_whole_training_set, leaves_hold_rows
from fewvote.ensemble.pool import Pool, as_pool
from fewvote.ensemble.pool.flatten import count_nodes, flatten
from fewvote.ensemble.pool.lazy import layout_of
from fewvote.ensemble.pool.names import frame_names
from fewvote.ensemble.pool.trees import share_checks
from fewvote.ensemble.pruning.keep import keep
from fewvote.errors import Argument, InputError
from fewvote.model.categories import whole_numbers
from fewvote.model.columns import UNKNOWN_CATEGORY, Columns
from fewvote.model.firmware import AVR
from fewvote.model.model import Model
from fewvote.rules import Mean
from fewvote.runtime.checks import look_up
from fewvote.runtime.sampling import seeded_rows
from fewvote.shrinking.result import SmallEnsemble, SmallModel, StandaloneModel, pickled_size, standalone_model
from fewvote.shrinking.search.given_rows import Rows, split_validation
from fewvote.shrinking.search.limits import Limits
from fewvote.shrinking.search.outputs import Outputs
from fewvote.shrinking.search.segments import Segments, directions_of, segments_of
from fewvote.shrinking.search.slices import Slices
from fewvote.shrinking.students.behaviour import Behaviour
from fewvote.shrinking.students.teacher import Teacher
from fewvote.shrinking.teachers.adapter import adapted
from fewvote.shrinking.teachers.anatomy import tree_sizes
from fewvote.shrinking.teachers.classifier import Classifier
from fewvote.shrinking.teachers.encoders import columns_of
from fewvote.shrinking.teachers.functions import function_of
from fewvote.shrinking.teachers.handover import Handover, find_handover
from fewvote.shrinking.teachers.misreading import check_asked_rightly
from fewvote.shrinking.teachers.missing_marker import check_marker, forgets_marker
from fewvote.shrinking.teachers.onnx_model import OnnxModel, is_onnx
from fewvote.shrinking.teachers.predictor import PROBED_ROWS
from fewvote.shrinking.teachers.regressor import Regressor

CHECKED_ROWS = 2000  # on which the model is tested for being misread
TIMED_ROWS = 500
SCORED_ROWS = 5000  # of X, on which the original is judged out of bag
ONLY_STUDENTS = "Pruners are only for classifiers, and this is a regressor. Shrink it by the method auto, net or refit."
PICKLE_INSTEAD = "pickle the result instead (on the command line, end --out in .joblib or .pkl)"


@dataclass(frozen=True)
class Wishes:
    """What the user asks of the result."""

    limits: Limits = field(default_factory=Limits)
    exportable: bool = False  # rules out whatever a model file cannot hold
    monotonic: Any = None
    segments: Sequence[Any] = ()


NO_WISHES = Wishes()


class Original:
    """`pool` is None unless members can be kept whole. `y` holds class codes or numbers, if it was given."""

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any,
        sample_weight: Any,
        rows: str,
        columns: Columns | None,
        wishes: Wishes = NO_WISHES,
        task: str | None = None,
    ) -> None:
        look_up(rows, dict.fromkeys(["auto", "train", "held_out"]), "value of rows")
        self.model = model = OnnxModel(model) if is_onnx(model) else model
        self.wishes = wishes
        self.limits = wishes.limits
        exportable = wishes.exportable
        self.student_notes: list[str] = []
        self.behaviour: Behaviour | None = None
        labels = None if y is None else as_target(y)
        unlabelled = Rows.of(None, X, np.zeros(len(labels)) if labels is not None else None)
        self.adapted = adapted(model, unlabelled.X, None if labels is None else labels[unlabelled.kept], task)
        self.task = self.adapted.task
        self.is_regressor = self.task == REGRESSION
        # Its members are tested for leakage even if none is kept.
        self._pool, self._no_pool = (None, ONLY_STUDENTS) if self.is_regressor else pool_of(model, labels)
        if self._pool is not None and self._pool.parent is None and self._pool.columns is None:
            self._pool.columns = frame_names(layout_of(X))
        self.pool = self._pool
        if exportable and self._pool is not None and not fits_model_file(self._pool):
            self.pool = None
            self._no_pool = (
                "Model files and exports cannot hold a Pipeline's preprocessing, or members other than trees. "
                f"Leave the method at auto, or {PICKLE_INSTEAD}."
            )
        if wishes.monotonic and self._pool is not None:
            self.pool = None
            self._no_pool = "Whole members cannot be made monotonic. Leave the method at auto."
        if self.pool is not None and self.limits.device == AVR and has_fractional_leaves(self.pool):
            self.pool = None
            self._no_pool = (
                "These trees' leaves hold fractions, which an AVR cannot add exactly. Leave the method at auto."
            )
        asked = self.adapted.model
        self.predictor = Regressor(asked) if self.is_regressor else Classifier(asked, labels, self._pool)
        self.classes = self.predictor.classes
        self.rows = self._rows(X, labels, sample_weight)
        self.y = self.rows.y
        self.weights = self.rows.weights
        self.leakage = self._leakage(self.rows, rows)
        self.is_held_out = rows == "held_out" or (self.leakage.checked and not self.leakage.has_training_rows)
        sizes = tree_sizes(model)
        members = sizes if self._pool is None else self._pool.members
        self.n_members_ = None if members is None else len(members)
        self.n_nodes_ = None if sizes is None else sum(sizes)
        self.input_columns = columns or columns_of(model, self.rows.X)
        self._given_columns = columns
        self.segments = self.segments_of(self.rows.X)
        if exportable and self.pool is None and (front_end := self.handover.front_end):
            steps = ", ".join(type(step).__name__ for step in front_end)
            raise InputError(
                f"No student can stand in for this Pipeline's first steps ({steps}), and a model file or an export "
                f"cannot hold them, so {PICKLE_INSTEAD}. The cause is that {self.handover.obstacle}."
            )

    @property
    def scored_rows(self) -> slice:
        return slice(None, None, -(-len(self.rows) // SCORED_ROWS))

    @cached_property
    def n_bytes_(self) -> int | None:
        """A function's pickle would only name it."""
        function = function_of(self.model)
        is_bare = function is not None and (function.n_bytes or not hasattr(self.model, "predict"))
        return function.n_bytes if function and is_bare else pickled_size(self.model)

    def segments_of(self, X: Any) -> Segments:
        names = self.wishes.segments
        return segments_of(X, names, self._own_columns) if names else {}

    def slices_of(self, X: Any) -> Slices | None:
        features = self._features_of(X)
        return None if features is None else Slices.of(self.handover.inputs.columns, features)

    def outputs(self, X: Any) -> Outputs:
        values = self.predictor.outputs(X)
        return Outputs(values, self.predictor.labels(X, values))

    def outputs_of(self, model: SmallModel, X: Any) -> Outputs:
        """A small model's. Rows that judge it are expected to hold new categories, so they give no warning."""
        if isinstance(model, StandaloneModel) and not model.transformers and model.model.columns.categories:
            X = encode_rows(model.model.columns, X, warn=False)
        if isinstance(model, StandaloneModel) and model.model.columns.without_gaps:
            bare = replace(model.model, columns=replace(model.model.columns, without_gaps=[]))
            model = standalone_model(bare, model.transformers, model.input_columns)
        values = model.outputs(X)
        has_threshold = isinstance(model, StandaloneModel) and model.model.decision_offsets is not None
        return Outputs(values, model.predict_positions(X)) if has_threshold else Outputs.likeliest(values)

    def validation_rows(self, validation: Any, known_new: bool, groups: Any = None) -> Rows:
        X, y, weights, own_groups = (*split_validation(validation, self.rows.X), None, None, None)[:4]
        rows = self._rows(X, y, weights, own_groups if groups is None else groups, y_name="The validation rows' y")
        if known_new:
            return replace(rows, unseen=True)
        is_testable = self._pool is not None and rows.y is not None
        leakage = self._leakage(rows, "auto" if is_testable else "held_out")
        repeated = self._repeat_x(rows)
        is_memorized = self.is_regressor and rows.y is not None and leaves_hold_rows(self.model, rows.X, rows.y)
        if leakage.has_training_rows or repeated or is_memorized:
            raise LeakageError(
                "The validation rows seem to include rows that the model was trained on, or rows of X, so they "
                "cannot measure accuracy. Pass held-out rows; if these are new, say ",
                Argument("validation_rows", "held_out"),
                ".",
            )
        outside_training_set = self.leakage.has_training_rows and self.leakage.checked and repeated is not None
        return replace(rows, unseen=leakage.checked or outside_training_set)

    # Students

    @property
    def can_teach(self) -> bool:
        return isinstance(self._handover, Handover)

    @property
    def handover(self) -> Handover:
        """What a student reads and who answers it, or an error that says why there can be no student."""
        if isinstance(self._handover, InputError):
            raise self._handover
        return self._handover

    @cached_property
    def teacher(self) -> Teacher:
        teacher = replace(self.handover.teacher(), accuracy=self._accuracy())
        if (monotonic := self.wishes.monotonic) is not None:
            teacher.directions = directions_of(
                monotonic, self.handover.inputs.columns, teacher.is_code, teacher.n_scores
            )
        return teacher

    def student(self, behaviour: Behaviour, **fields: Any) -> StandaloneModel:
        """`fields` are those of a `Model`, other than its columns and classes."""
        handover = self.handover
        columns = handover.inputs.columns
        names = [columns.names[place] for place in behaviour.open_columns if columns.names]
        is_open = [name for name in names if name in columns.categories and not whole_numbers(columns.categories[name])]
        categories = columns.categories | {name: [*columns.categories[name], UNKNOWN_CATEGORY] for name in is_open}
        columns = replace(columns, categories=categories, without_gaps=sorted(behaviour.refused_gaps))
        model = self.limits.laid_out(Model(columns=columns, classes=self.classes, **fields))
        return standalone_model(model, handover.front_end, self.input_columns if handover.front_end else None)

    def prepare_for_device(self, small: SmallModel) -> None:
        """Check that it can run there, and note its mean time. That may not take the file past its limit."""
        if not isinstance(small, StandaloneModel) or small.transformers:
            return
        model = small.model
        if self.limits.device == AVR and (obstacle := why_double_is_needed(model)):
            raise InputError(f"An AVR's double has only 32 bits. {obstacle}")
        X = take_rows(self.rows.X, seeded_rows(len(self.rows), TIMED_ROWS))
        mean_cycles = Costs.of(model).mean_cycles(encode_rows(model.columns, X, warn=False))
        small.model = replace(model, firmware=replace(model.firmware, mean_cycles=mean_cycles))
        if self.limits.bytes and small.n_bytes_ > self.limits.bytes:
            small.model = model

    # Whole members

    def require_pool(self) -> Pool:
        if self.pool is None:
            raise InputError(self._no_pool)
        return self.pool

    def out_of_sample(self, members: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray] | None:
        """The support on these rows of X from the members that never saw them, if any, and the rows' weights."""
        in_bag = self.leakage.in_bag
        if self._pool is None or self.y is None or (self.leakage.has_training_rows and in_bag is None):
            return None
        profile = self._pool.profile(take_rows(self.rows.prepared, rows), None if in_bag is None else in_bag[:, rows])
        support = Mean().support(profile.select(members.tolist()))
        return support, self.weights[rows] * support.any(axis=1)

    def whole(self) -> SmallModel:
        n_members = len(self.require_pool().members)
        return self.with_members(np.arange(n_members), np.ones(n_members))

    def with_members(self, indices: np.ndarray, weights: np.ndarray) -> SmallModel:
        pool = self.require_pool()
        if pool.default_rule().learns:
            require_no_leakage(self.leakage)
        kept = keep(pool, self.rows.prepared, self.rows.data, indices, weights, None, pool.models)
        flat = flatten(kept.pool, kept.rule)
        if flat is None:
            return SmallEnsemble(kept.pool, kept.rule, self.input_columns, count_nodes(kept.pool))
        columns = columns_of(pool.parent) if pool.transformers else self.input_columns
        model = self.limits.laid_out(Model(columns, flat[:1], flat[1], self.classes))
        return StandaloneModel(model, pool.transformers, self.input_columns)

    @cached_property
    def _handover(self) -> Handover | InputError:
        try:
            return find_handover(
                self.model, self.predictor, self._pool, self.rows.X, self.input_columns, self._given_columns
            )
        except InputError as error:
            return error

    def _rows(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, *, y_name: str = "y") -> Rows:
        rows = Rows.of(
            self.classes, X, None if self.adapted.ignores_labels else y, sample_weight, groups, y_name=y_name
        )
        if self._pool is None:
            self.predictor.outputs(take_rows(rows.X, slice(0, PROBED_ROWS)))  # columns that it rejects show at once
        else:
            rows.profile_with(self._pool, self.outputs(rows.X).labels if rows.y is None else rows.y)
        return rows

    @property
    def _own_columns(self) -> Columns:
        return self.handover.inputs.columns if self.can_teach and not self.handover.front_end else self.input_columns

    def _features_of(self, X: Any) -> np.ndarray | None:
        """As a student would read them, if they are a dense table."""
        if not self.can_teach or self.handover.front_end or issparse(X):
            return None
        return encode_rows(self.handover.inputs.columns, X, warn=False)

    def check_asked_rightly(self) -> None:
        rows = seeded_rows(len(self.rows), CHECKED_ROWS)
        rows = rows[self.weights[rows] > 0]
        X = take_rows(self.rows.X, rows)
        y = None if self.y is None or not self.adapted.follows_labels else self.y[rows]
        if y is not None and forgets_marker(self.model) and (features := self._features_of(X)) is not None:
            check_marker(self.model, self.predictor, X, y, features)
        check_asked_rightly(self.predictor, X, y, lambda: self._features_of(X))

    def _leakage(self, rows: Rows, declared: str) -> Leakage:
        """The tests need members and labels. Without them, rows may be training rows unless declared otherwise."""
        if self._pool is None or rows.y is None:
            may_be_seen = declared != "held_out"
            is_proved = (
                may_be_seen and self.is_regressor and rows.y is not None and is_whole_training_set(self.model, rows.y)
            )
            return Leakage(has_training_rows=may_be_seen, checked=is_proved)
        return detect_leakage(self._pool, rows.prepared, rows.y, declared)

    def _accuracy(self) -> float | None:
        """On rows of X that the model, or in a bare forest each tree, never saw."""
        if self.y is None or self.is_regressor:
            return None
        rows = self.scored_rows
        if self.handover.forest is not None:
            if (unseen := self.out_of_sample(np.arange(len(self.handover.forest.members)), rows)) is None:
                return None
            labels = unseen[0].argmax(axis=1)
            weights = unseen[1]
        elif self.is_held_out:
            labels = self.outputs(take_rows(self.rows.X, rows)).labels
            weights = self.weights[rows]
        else:
            return None
        return float((weights @ (labels == self.y[rows]) + 1) / (weights.sum() + 1))

    def _repeat_x(self, rows: Rows) -> bool | None:
        if self._pool is None or self._pool.transformers:
            return are_duplicates(rows.X, self.rows.X)
        return are_duplicates(rows.prepared, self.rows.prepared)


def pool_of(model: Any, y: np.ndarray | None) -> tuple[Pool | None, str]:
    """Its members, or why they cannot be kept whole."""
    try:
        pool = share_checks(as_pool(model, y=y))
        learns = pool.default_rule().learns
    except InputError as error:
        return None, str(error)
    if learns and y is None:
        return None, "A stack's last model must be fitted anew to fewer members, which needs y."
    return pool, ""


def fits_model_file(pool: Pool) -> bool:
    return pool.has_plain_trees and not pool.transformers


def has_fractional_leaves(pool: Pool) -> bool:
    flat = flatten(pool, pool.default_rule().set_params(weights=pool.weights)) if pool.has_plain_trees else None
    return flat is not None and not flat[0].has_whole_scores


def is_known_new(validation_rows: str) -> bool:
    return look_up(validation_rows, {"auto": False, "held_out": True}, "value of validation_rows")


def bytes_of(model: Original | SmallModel) -> int | None:
    with suppress(pickle.PicklingError, AttributeError, TypeError):  # members that hold a lambda have no size
        return model.n_bytes_
    return None
