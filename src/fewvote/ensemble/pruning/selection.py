"""The members that a greedy search has chosen so far, as running sums."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewvote.ensemble.pruning.greedy_kernels import true_class
from fewvote.profile import Block, Labelled
from fewvote.profile.block import lazy
from fewvote.profile.sources import ProbaSource
from fewvote.profile.top import top_class
from fewvote.runtime.distributed import allowing_large_graphs, is_dask


class Selection:
    def __init__(self, data: Labelled) -> None:
        self.data = data
        self.n_members = data.profile.n_members
        self.chosen: list[int] = []
        self.available = np.ones(self.n_members, bool)
        self.prior = data.class_weights() / data.total_weight
        self._sums: dict[str, tuple[int, np.ndarray]] = {}

    @property
    def total(self) -> np.ndarray:
        """The sum of their probabilities on each row."""
        return self._running("total", (self.data.profile.n_classes,), lambda block, y: block.total())

    @property
    def voters(self) -> np.ndarray:
        if self.data.profile.mask is None:
            return self.data.profile.blocks.filled((), len(self.chosen))
        return self._running("voters", (), lambda block, y: block.voters())

    @property
    def true_total(self) -> np.ndarray:
        """`total` for the true class alone."""
        return self._running("true_total", (), lambda block, y: true_class(block.proba, y)[0], self.true)

    @property
    def signature(self) -> np.ndarray:
        """On each row, those right less those wrong."""
        return self._running("signature", (), lambda block, y: 2.0 * (block.votes[0] == y) - block.voters(), self.votes)

    def mean(self, total: np.ndarray, voters: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The class prior stands in where no chosen member speaks."""
        mean = np.divide(total, np.maximum(voters, 1)[:, None], out=out)
        mean[voters == 0] = self.prior
        return mean

    def labels(self) -> np.ndarray:
        total = self.total
        leaders = total.argmax(axis=1).astype(np.int16) if is_dask(total) else top_class(total[None])[0]
        return np.where(self.voters > 0, leaders, self.prior.argmax())

    def error(self) -> float:
        with allowing_large_graphs():
            return float(np.average(self.labels() != self.data.y, weights=self.data.sample_weight))

    @lazy
    def own_weights(self) -> np.ndarray:
        return self.data.own_weights()

    @lazy
    def max_gain(self) -> np.ndarray:
        """A bound on what any one member adds to each class's lead over the true class, on each row."""

        def bound(block: Block, y: np.ndarray) -> np.ndarray:
            least_true = block.proba.min(axis=0)[np.arange(len(y)), y]
            return np.subtract(block.proba.max(axis=0), least_true[:, None], dtype=np.float64)

        blocks = self.data.profile.blocks
        return blocks.hold(blocks.rows(bound, self.data.y))

    @lazy
    def votes(self) -> Labelled:
        """The data for steps that need labels alone."""
        return self.data.as_votes()

    @lazy
    def true(self) -> Labelled:
        """The data for steps that need only the true class's probability: that one class, if it fits in memory."""
        data = self.data
        profile = self.data.profile
        if not data.fits_in_memory(cells_per_row=self.n_members):
            return data

        true = profile.blocks.stack(lambda block, y: true_class(block.proba, y), data.y, axis=1)
        source = ProbaSource(true[:, :, None], checked=True)
        return Labelled(type(profile)(source, mask=profile.mask), np.zeros_like(data.y), data.sample_weight)

    def _running(
        self, name: str, shape: tuple[int, ...], term: Callable[..., np.ndarray], data: Labelled | None = None
    ) -> np.ndarray:
        """A sum over the chosen members, brought up to date by reading only those added since it was last used."""
        data = data or self.data
        blocks = data.profile.blocks
        counted, total = self._sums.get(name) or (0, blocks.filled(shape, 0))
        for i in self.chosen[counted:]:
            total += data.profile.select([i]).blocks.rows(term, data.y)
        if name not in self._sums or counted < len(self.chosen):
            self._sums[name] = len(self.chosen), blocks.hold(total)
        return self._sums[name][1]

    def __getstate__(self) -> dict[str, Any]:
        """A metric's function for one block takes this much of the selection to Dask's workers."""
        return {"n_members": self.n_members, "prior": self.prior}
