"""Random models for the devices' costs, and rows that make them slow."""

from dataclasses import replace

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import fewvote as fv
from fewvote.backends.c.costs import Costs
from fewvote.backends.c.link import why_double_is_needed
from fewvote.backends.c.program import possible_layouts
from fewvote.model.firmware import AVR, Firmware
from fewvote.model.model import MAX_OFFSET
from fewvote.model.net import Net
from fewvote.model.trees import LEAF, Trees
from tests.helpers.random_models import as_regressor, part_of, random_model, random_rows, random_shape, typical_student
from tests.helpers.simulators import MISSING

USUAL = "usual"
ODD = "odd"  # with tables of rare widths
FOREST = "forest"  # a few whole trees of a real one
KINDS = (USUAL, ODD, FOREST)
MAX_WEIGHTS = 2500  # more take long to trace, and show nothing new
MAX_AVR_TABLES = 24_000
MAX_AVR_STACK = 1500
MAX_ROW_CELLS = 2000


def device_model(seed, device, kind=USUAL):
    """None if it could not run on the simulated device."""
    rng = np.random.default_rng([seed, 1])
    model = (random_model if rng.random() < 0.4 else typical_student)(seed)
    if rng.random() < 0.3 and part_of(model, Trees):
        model = replace(model, parts=(_deep_trees(rng, model),))
    if rng.random() < 0.3 and (net := part_of(model, Net)):
        model = replace(model, parts=(_even_net(rng, net),))
    if rng.random() < 0.25:
        model = as_regressor(model, seed)
    if kind == ODD:
        model = _odd_model(np.random.default_rng([seed, 2]), model)
    if kind == FOREST:
        model = _forest(rng)
    model = replace(model, firmware=Firmware(device, str(rng.choice(possible_layouts(model)))))
    costs = Costs.of(model)
    is_too_large = costs.program.n_bytes > MAX_AVR_TABLES or costs.array_bytes > MAX_AVR_STACK
    if sum(part.n_weights for part in model.parts) > MAX_WEIGHTS * (4 if device == AVR else 1):
        return None
    return None if device == AVR and (is_too_large or why_double_is_needed(model)) else model


def _deep_trees(rng, model):
    """A few, as for a small budget of cycles. Some are chains, down which a row goes right or left every time."""
    trees = part_of(model, Trees)
    n_splits = int(rng.choice([12, 40, 300, 1500]))
    chains = [[True, *side * 11, False, False] for side in ([False, True], [True, False])]
    shapes = [[*chains, random_shape(rng, n_splits)][min(rng.integers(6), 2)] for _ in range(rng.choice([1, 1, 2, 4]))]
    is_split = np.concatenate(shapes)
    n_tests = int(rng.choice([30, 200, 400]))
    tests = rng.integers(n_tests, size=is_split.sum())
    thresholds = rng.uniform(rng.choice([-3e4, 0]), rng.choice([100, 3e4]), n_tests).astype(np.float32)
    thresholds = (thresholds.view(np.int32) & -(1 << int(rng.choice([0, 8, 16, 16])))).view(np.float32)
    features = np.full(len(is_split), LEAF)
    features[is_split] = rng.integers(rng.choice([model.columns.count, model.n_features]), size=n_tests)[tests]
    return replace(
        trees,
        tree_sizes=np.array(list(map(len, shapes))),
        features=features,
        thresholds=thresholds[tests],
        missing_left=[thresholds >= 50, rng.random(n_tests) < 0.5][rng.integers(2)][tests],
        leaf_rows=rng.integers(len(trees.values), size=(~is_split).sum()),
    )


def _odd_model(rng, model):
    parts = []
    for part in model.parts:
        if isinstance(part, Trees) and part.has_whole_scores:
            part = _odd_trees(rng, part)
        elif isinstance(part, Net):
            part = replace(part, biases=[own // rng.choice([1, 20]) for own in part.biases])
        parts.append(part)
    if model.intercepts is None:
        return replace(model, parts=tuple(parts))
    intercepts = (model.intercepts * rng.choice([0.01, 1, 64, 1001])).astype(int) + rng.choice([0, 0, 5000])
    return replace(model, parts=tuple(parts), intercepts=intercepts.clip(-MAX_OFFSET, MAX_OFFSET))


def _odd_trees(rng, trees):
    """With wide or sparse leaves, thresholds that are large or alike, and perhaps only stumps."""
    values = trees.values.astype(int).clip(0, 99) * rng.choice([1, 16, 301, 4096, 20_001]) + rng.choice([0, 0, 1000])
    if rng.random() < 0.4:
        values = values * (rng.integers(trees.n_outputs, size=(len(values), 1)) == np.arange(trees.n_outputs))
    thresholds = trees.thresholds.clip(-3e4, 3e4)
    choices = [thresholds, thresholds * 2**14, np.rint(thresholds) % 9 + 128, np.rint(thresholds) + 0.5]
    trees = replace(trees, values=values, step=1, thresholds=choices[rng.integers(len(choices))])
    n_stumps = min(int(rng.choice([0, 0, 0, 1, 3, 30])), len(trees.thresholds))
    if not n_stumps:
        return trees
    return replace(
        trees,
        tree_sizes=np.full(n_stumps, 3),
        features=np.c_[trees.features[trees.features != LEAF][:n_stumps], np.full((n_stumps, 2), LEAF)].ravel(),
        thresholds=trees.thresholds[:n_stumps],
        missing_left=trees.missing_left[:n_stumps],
        leaf_rows=rng.integers(len(values), size=2 * n_stumps),
    )


def _forest(rng):
    """On readings or on fractions. Trees that are fully grown cast votes, and others give shares."""
    n_rows = int(rng.choice([40, 200, 900]))
    X = rng.normal(rng.choice([0, 4]), 1, (n_rows, rng.choice([3, 12, 60])))
    X = [X, np.rint(X * 3), np.rint(X * 100), np.rint(X * 4000)][rng.integers(4)]
    ranks = (X[:, :3].sum(axis=1) + rng.normal(0, X.std() / 4, n_rows)).argsort().argsort()
    y = ranks * rng.choice([2, 3, 4, 7, 20]) // n_rows
    max_depth = [None, None, None, 4][rng.integers(4)]
    forest = RandomForestClassifier(13, max_depth=max_depth, random_state=0).fit(X, y)
    return fv.shrink(forest, X, y, method="first", max_members=int(rng.choice([1, 2, 3, 5, 12]))).model


def _even_net(rng, net):
    """Narrow, with inputs that are alike, so that one row can make them all as slow as they can be."""
    n_inputs = len(net.inputs.features)
    odd_one = np.arange(n_inputs) == 0
    exponents = rng.integers(-14, 9) + 20 * odd_one
    inputs = replace(net.inputs, exponents=exponents, centres=rng.integers(-40, 40) + rng.choice([9, 9000]) * odd_one)
    weights = [rng.integers(-8, 8, shape) for shape in [(n_inputs, 2), (2, net.weights[-1].shape[1])]]
    return Net(inputs, weights, [rng.integers(-99, 99, 2)], [3, 4])


def slow_rows(model, n_rows=12):
    """Floats and integers: rows that meet the most splits, and rows of one value, which every column converts alike."""
    rng = np.random.default_rng(0)
    n_rows = max(min(n_rows, MAX_ROW_CELLS // model.columns.count), 4)
    values = np.r_[-1, np.nan, rng.choice([-1, -1, 1], n_rows) * np.rint(2 ** rng.uniform(0, 24, n_rows))][: n_rows - 2]
    floats = np.r_[values[:, None].repeat(model.columns.count, axis=1), searched_rows(model)[:2]].astype(np.float32)
    return floats, np.nan_to_num(np.rint(floats.clip(-1e9, 1e9)), nan=MISSING).astype(np.int32)


def searched_rows(model, n_rounds=30, starts=None):
    """The slowest first. Rows swap values among themselves, and those that meet costlier splits survive."""
    rng = np.random.default_rng(0)
    rows = pool = np.r_[random_rows(model, 100), ordinary_rows(model, 100)] if starts is None else starts
    costs = Costs.of(model)
    for _ in range(n_rounds if part_of(model, Trees) else 0):
        donors = pool[rng.integers(len(pool), size=rows.shape), np.arange(rows.shape[1])]
        rows = np.r_[rows, np.where(rng.random(rows.shape) < 2 / rows.shape[1], donors, rows)]
        best = np.argsort(-costs.cycles_of(model.columns.encode(rows)), kind="stable")[: len(rows) // 4]
        rows = np.r_[rows[best], rows[best]]
    return rows


def ordinary_rows(model, n_rows):
    """As sensors give them."""
    rng = np.random.default_rng(1)
    shape = (n_rows, model.columns.count)
    return np.rint(rng.choice([-1, 1, 1], shape) * 2 ** rng.uniform(3, 15, shape)).astype(np.float32)
