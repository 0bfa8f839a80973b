"""A few small numbers for each category, which put a column's levels in the order of their effect."""

import numpy as np

from fewvote.model.lookup import Lookup

MAX_DIMENSIONS = 3
MAX_VALUE = 15
SWEEPS = 3
MAX_ROWS = 40_000
MAX_CELLS = 2**21
MAX_OTHER_COLUMNS = 32
MIN_PROBABILITY = 0.02  # added before taking logs, so that a forest's zeros do not rule
PRIOR_ROWS = 10  # with no effect, that each level starts with


def embed_categories(
    codes: dict[int, np.ndarray], binned: np.ndarray, outputs: np.ndarray, random: np.random.Generator
) -> tuple[list[Lookup], np.ndarray]:
    """From an additive model of the teacher's logits, in which the other, `binned` columns take their own part.

    `codes` holds each category feature's values, with NaN where one is missing. `outputs` are probabilities, or
    one column of standardised numbers. It returns the lookups, and for each the value that a missing code is like.
    """
    if not codes:
        return [], np.zeros(0)
    n_scores = outputs.shape[1]
    rows = random.permutation(len(outputs))[: min(MAX_ROWS, MAX_CELLS // n_scores)]
    residuals = outputs[rows]
    if n_scores > 1:
        residuals = np.log(residuals + MIN_PROBABILITY, dtype=np.float64)
        residuals -= residuals.mean(axis=1, keepdims=True)
    residuals -= residuals.mean(axis=0)
    levels = [np.nan_to_num(values[rows] + 1).astype(np.intp) for values in codes.values()]  # 0 is for missing
    groupings = [*binned[rows, :MAX_OTHER_COLUMNS].T, *levels]
    effects = [np.zeros((int(groups.max()) + 1, n_scores)) for groups in groupings]
    for _ in range(SWEEPS):
        for groups, effect in zip(groupings, effects, strict=True):
            residuals += effect[groups]
            sums = np.column_stack([np.bincount(groups, column) for column in residuals.T])
            effect[:] = sums / (np.bincount(groups)[:, None] + PRIOR_ROWS)
            residuals -= effect[groups]
    lookups = []
    gap_values = []
    for feature, groups, effect in zip(codes, levels, effects[-len(codes) :], strict=True):
        n_dimensions = min(MAX_DIMENSIONS, max(n_scores - 1, 1), len(effect) - 2)
        directions = np.linalg.svd(effect * np.sqrt(np.bincount(groups))[:, None], full_matrices=False)[2]
        for values in (effect @ directions[: max(n_dimensions, 0)].T).T:
            values = np.rint(values * MAX_VALUE / max(np.abs(values).max(), 1e-12))
            lookups.append(Lookup(feature, values[1:].astype(np.int8)))
            gap_values.append(values[0])
    return lookups, np.array(gap_values)
