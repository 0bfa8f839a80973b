"""Each member's support for each class on each row."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from fewvote.data.labels import as_labels, distinct, encode, find_codes, is_missing
from fewvote.data.task import CLASSIFICATION, REGRESSION, Task
from fewvote.errors import InputError
from fewvote.model.classes import check_classes
from fewvote.profile.block import Block, lazy
from fewvote.profile.driver import Driver
from fewvote.profile.member_axis import members_of_frame
from fewvote.profile.scales import to_probabilities
from fewvote.profile.sources import ProbaSource, Source, VoteSource, holding, is_mapped, values_of
from fewvote.runtime.checks import check_count
from fewvote.runtime.distributed import Chunks, is_dask
from fewvote.text import preview

MAX_MEMBERS = 100_000
MAX_DENSE_BYTES = 8e9
AXES = "(n_members, n_samples, n_classes)"


class DecisionProfile:
    """The outputs of an ensemble's members, with shape `(n_members, n_samples, n_classes)`.

    `classes` labels the last axis (default 0, 1, ...) and `names` the first. `mask[i, row]` is False
    where member `i` may not speak on that row; whatever `proba` holds there is ignored.

    `proba` may be a memory map, a list of one a member, or a Dask array. Those are read and checked a block of rows
    at a time, as they are used; `block_rows` overrides the size of a block.
    """

    out_of_bag = False  # True when the mask hides training rows, and so will be gone at prediction

    holds_numbers = False  # True when each member predicts one number a row, in place of a class's probability

    def __init__(
        self, proba: Any, classes: Any = None, names: Any = None, mask: Any = None, block_rows: int | None = None
    ) -> None:
        self.source = proba if isinstance(proba, Source) else _source_of(proba)
        self.classes = check_classes(np.arange(self.n_classes) if classes is None else classes)
        self.has_classes = classes is not None
        self.named = names is not None
        self.names = [str(name) for name in (range(self.n_members) if names is None else names)]
        self.mask = None if mask is None else _as_mask(mask, self.source.is_remote)
        self._check_shapes()
        self.block_rows = None if block_rows is None else check_count(block_rows, "block_rows")
        if isinstance(self.mask, np.ndarray) and self.mask.all():
            self.mask = None
        if self.source is not proba and isinstance(self.source, ProbaSource) and not self.source.is_mapped:
            self.check()

    @staticmethod
    def from_models(models: Any, X: Any, classes: Any = None) -> "DecisionProfile":
        """From a list of fitted models or a fitted ensemble. Rows are predicted as they are needed."""
        from fewvote.ensemble.pool import as_pool  # scikit-learn is slow to import

        pool = as_pool(models, classes)
        return pool.profile(pool.prepare(X))

    @staticmethod
    def from_files(paths: Any, **options: Any) -> "DecisionProfile":
        """From files or folders of probabilities, votes or numbers. The options are those of `read_predictions`."""
        from fewvote.blending.files.keywords import read_predictions  # so is DuckDB

        return read_predictions(paths, **options).profile

    @classmethod
    def from_labels(cls, labels: Any, classes: Any = None, names: Any = None) -> "DecisionProfile":
        """From hard votes with shape `(n_members, n_samples)`. In a data frame, each column is a member.

        None or NaN abstains, and so does -1 if `classes` are given without it.
        """
        if hasattr(labels, "columns"):
            labels, names = members_of_frame(labels, None if names is None else list(names))
        labels = as_labels(labels)
        if labels.ndim != 2:
            raise InputError(f"labels must have shape (n_members, n_samples), not {labels.shape}.")
        present = ~is_missing(labels)
        classes = check_classes(distinct(labels[present]) if classes is None else classes)
        if -1 not in classes.tolist():
            present[present] = labels[present] != -1
        votes = np.full(labels.shape, -1, np.int16)
        votes[present] = encode(labels[present], classes, "labels")
        return cls(VoteSource(votes, len(classes)), classes, names, present)

    @classmethod
    def from_scores(
        cls, scores: Any, classes: Any = None, names: Any = None, mask: Any = None, scale: str = "softmax"
    ) -> "DecisionProfile":
        """From margins or logits, brought to one scale by "softmax" or by each row's "minmax".

        Shape `(n_members, n_samples)` means margins for the second of two classes.
        """
        return cls(to_probabilities(scores, scale), classes, names, mask)

    @classmethod
    def from_numbers(cls, numbers: Any, names: Any = None, mask: Any = None) -> "DecisionProfile":
        """From regressors' predictions, with shape `(n_members, n_samples)`. They must be finite, unless masked."""
        numbers = np.asarray(numbers)
        if numbers.ndim != 2 or numbers.dtype.kind not in "biuf" or len(numbers) == 0:
            raise InputError(f"numbers must have shape (n_members, n_samples), not {numbers.dtype} of {numbers.shape}.")
        profile = cls(ProbaSource(numbers.astype(np.float64, order="C")[:, :, None], checked=True), None, names, mask)
        profile.holds_numbers = True
        is_bad = ~np.isfinite(numbers) if profile.mask is None else ~np.isfinite(numbers) & profile.mask
        if is_bad.any():
            member, row = np.argwhere(is_bad)[0]
            raise InputError(
                f"Member {profile.names[member]!r} predicts {numbers[member, row]} on row {row} "
                f"({is_bad.sum():,} of {is_bad.size:,} cells). "
                "Leave out those rows, or mask them with DecisionProfile.from_numbers."
            )
        return profile

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.source.shape

    @property
    def task(self) -> Task:
        return REGRESSION if self.holds_numbers else CLASSIFICATION

    @property
    def n_members(self) -> int:
        return self.shape[0]

    @property
    def n_samples(self) -> int:
        return self.shape[1]

    @property
    def n_classes(self) -> int:
        return self.shape[2]

    @property
    def blocks(self) -> Driver:
        if self.source.is_remote:
            from fewvote.profile.chunked import DaskDriver

            return DaskDriver(self.source, self.mask, self.block_rows)  # type: ignore[arg-type]
        return Driver(self.source, self.mask, self.block_rows)

    @property
    def proba(self) -> np.ndarray:
        """The whole profile as one array, zero where masked."""
        source = self.source
        if (
            isinstance(source, ProbaSource)
            and source.is_plain
            and isinstance(source.proba, np.ndarray)
            and self.mask is None
        ):
            self.check()
            return source.proba
        self._check_size(8 * self.n_classes)
        return self.blocks.stack(lambda block: block.proba, axis=1)

    @lazy
    def votes(self) -> np.ndarray:
        """Each member's class code on each row, -1 where masked."""
        self._check_size(2)
        return self.blocks.stack(lambda block: block.votes, lean=True, axis=1)

    def select(self, members: Sequence[int]) -> "DecisionProfile":
        """The profile of the members at these positions."""
        members = list(members)
        chosen = self._with(self.source.select(members), None if self.mask is None else self.mask[members])
        chosen.names = [self.names[i] for i in members]
        return chosen

    def select_named(self, names: Sequence[str], needed_by: str) -> "DecisionProfile":
        """The profile of the members with these names, in this order."""
        places = {name: place for place, name in enumerate(self.names)}
        if missing := [name for name in names if name not in places]:
            raise InputError(f"The profile lacks members that {needed_by} uses: {preview(missing)}.")
        return self.select([places[name] for name in names])

    def take(self, rows: np.ndarray) -> "DecisionProfile":
        """The profile of the rows at these positions, in memory."""
        wanted, order = np.unique(rows, return_inverse=True)
        chosen = np.zeros(self.n_samples, bool)
        chosen[wanted] = True
        parts = self.blocks.each(lambda block, own: values_of(block).compress(own, axis=1), chosen)
        values = np.concatenate(parts, axis=1)
        values = values if np.array_equal(wanted, rows) else values.take(order, axis=1)
        source = holding(values, self.n_classes)
        return self._with(source, None if self.mask is None else np.ascontiguousarray(self.mask[:, np.asarray(rows)]))

    def with_classes(self, classes: np.ndarray) -> "DecisionProfile":
        """The profile over these classes: its own in any order, or for votes, more.

        Unlabelled columns take them as they come.
        """
        if self.classes.tolist() == classes.tolist() or (not self.has_classes and self.n_classes == len(classes)):
            source = self.source
        else:
            codes = find_codes(self.classes, classes)
            if (codes < 0).any() or (len(codes) < len(classes) and not self.source.hard):
                raise InputError(f"The profile has the classes {preview(self.classes)}, not {preview(classes)}.")
            source = self.source.reordered(codes, len(classes))
        other = self._with(source, self.mask)
        other.classes = classes
        return other

    def with_members(self, names: list[str]) -> "DecisionProfile":
        """The profile with its members in this order. Unnamed ones stay as they come."""
        if not self.named or self.names == names:
            return self
        if set(self.names) != set(names):
            raise InputError(f"The profile has the members {preview(self.names)}, not {preview(names)}.")
        return self.select_named(names, needed_by="the rule")

    def with_absent(self, names: list[str]) -> "DecisionProfile":
        """The profile, in memory, with further members that have no output on any row."""
        if not names:
            return self
        block = self.as_block()
        values = values_of(block)
        blank = np.zeros((len(names), *values.shape[1:]), values.dtype)
        mask = np.vstack([block.present, np.zeros(blank.shape[:2], bool)])
        other = self._with(holding(np.concatenate([values, blank]), self.n_classes), mask)
        other.names = [*self.names, *names]
        return other

    def as_block(self) -> Block:
        """All the rows at once."""
        profile = self.take(np.arange(self.n_samples)) if self.source.is_remote else self
        return profile.source.read(slice(0, self.n_samples), profile.mask)

    def as_votes(self) -> "DecisionProfile":
        """The members' labels alone, for work that passes over them many times."""
        return self._with(VoteSource(self.votes, self.n_classes), self.mask)

    def check(self) -> "DecisionProfile":
        """Look at every value now, instead of when a block is first used."""
        source = getattr(self.source, "template", self.source)
        if isinstance(source, ProbaSource) and not source.checked:
            self.blocks.sum(lambda block: block.proba.size)
            source.checked = True
        return self

    def __repr__(self) -> str:
        if self.holds_numbers:
            return "DecisionProfile({} members x {} rows of numbers)".format(*self.shape)
        return "DecisionProfile({} members x {} rows x {} classes)".format(*self.shape)

    def _with(self, source: Source, mask: np.ndarray | None) -> "DecisionProfile":
        other = copy(self)
        other.source = source
        other.mask = mask
        vars(other).pop("votes", None)
        return other

    def _check_size(self, bytes_per_vote: int) -> None:
        needed = self.n_members * self.n_samples * bytes_per_vote
        if needed > MAX_DENSE_BYTES:
            raise InputError(
                f"This needs the whole profile in memory, up to {needed / 1e9:,.1f} GB; the limit is "
                f"{MAX_DENSE_BYTES / 1e9:.0f} GB. Use a built-in method, which reads it in blocks, or fewer rows."
            )

    def _check_shapes(self) -> None:
        if not 0 < self.n_members <= MAX_MEMBERS:
            raise InputError(f"There are {self.n_members:,} members; the limit is 1 to {MAX_MEMBERS:,}.")
        if len(self.classes) != self.n_classes:
            raise InputError(f"{len(self.classes)} classes were given for a profile of {AXES} = {self.shape}.")
        if len(self.names) != self.n_members:
            raise InputError(f"{len(self.names)} names were given for {self.n_members} members.")
        if len(set(self.names)) != self.n_members:
            raise InputError("The members' names hold duplicates; give each its own.")
        if self.mask is not None and self.mask.shape != self.shape[:2]:
            raise InputError(f"The mask has shape {self.mask.shape}, not (n_members, n_samples) = {self.shape[:2]}.")


def classes_of(profile: DecisionProfile) -> np.ndarray | None:
    """None for numbers, whose one column is no class."""
    return None if profile.holds_numbers else profile.classes


def as_profile(profile: Any, mask: Any = None) -> DecisionProfile:
    """Accept a plain array wherever a profile is taken. Its values are checked in passing, block by block."""
    if not isinstance(profile, DecisionProfile):
        return DecisionProfile(_source_of(profile), mask=mask)
    if mask is not None:
        raise InputError("A DecisionProfile carries its own mask; pass mask= only with a plain array.")
    return profile


def _source_of(proba: Any) -> Source:
    if isinstance(proba, list | tuple) and len(shapes := {np.shape(member) for member in proba}) > 1:
        raise InputError(f"The members' outputs differ in shape: {sorted(shapes)}.")
    if (
        isinstance(proba, list | tuple)
        and proba
        and all(is_mapped(member) and member.ndim == 2 and member.dtype.kind in "biuf" for member in proba)
    ):
        return ProbaSource([np.asarray(member) for member in proba])
    if isinstance(proba, list | tuple) and any(map(is_dask, proba)):
        proba = np.stack(proba)  # stays lazy
    proba = proba if is_dask(proba) else np.asarray(proba)
    if proba.ndim != 3 or proba.dtype.kind not in "biuf":
        raise InputError(
            f"A profile is a 3-D array of numbers, {AXES}, not {proba.dtype} with shape {proba.shape}. "
            "For hard votes, use DecisionProfile.from_labels. For probabilities `p` of the second of two classes, "
            "with shape (n_members, n_samples), use np.stack([1 - p, p], axis=2)."
        )
    if len(proba) == 0:
        raise InputError("There are no members: the profile is empty.")
    if is_dask(proba):
        from fewvote.profile.chunked import ChunkedSource

        return ChunkedSource(ProbaSource(np.empty((len(proba), 0, proba.shape[2]))), Chunks.of(proba, axis=1))
    return ProbaSource(proba)


def _as_mask(mask: Any, may_be_lazy: bool = False) -> np.ndarray:
    if may_be_lazy and is_dask(mask):
        return mask if mask.dtype == bool else mask.map_blocks(_as_mask, dtype=bool)
    mask = np.asarray(mask)
    if mask.dtype != bool and not np.isin(mask, (0, 1)).all():
        raise InputError("The mask must hold only True and False.")
    return mask.astype(bool, copy=False)
