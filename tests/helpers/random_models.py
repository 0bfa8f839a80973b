"""Random models of every combination of parts, and rows that try their edges."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from fewvote.model.columns import Columns
from fewvote.model.derived import KINDS, Derived
from fewvote.model.firmware import LAYOUTS, Firmware
from fewvote.model.link import IDENTITY, LOG, NORMALIZE, SOFTMAX, Link
from fewvote.model.lookup import Lookup
from fewvote.model.model import Model
from fewvote.model.net import MAX_EXPONENT, NO_LIMITS, Net, NetInputs, no_limits
from fewvote.model.trees import LEAF, Trees
from fewvote.model.trend import Trend

FAMILIES = ["net", "trees", "both", "whole", "any"]
ODD_VALUES = np.float32([0, -0.0, 1e-45, -1e-45, 1e-38, -0.5, 3e38, -3e38, 1e9, -1e9, 2**24, 0.999999])
N_DATES = 2  # the last columns, if the model derives features


def random_model(seed):
    """The first three families are shaped as students are; the last has whatever a Model allows."""
    rng = np.random.default_rng(seed)
    family = FAMILIES[seed % len(FAMILIES)]
    n_classes = int(rng.choice([2, 2, 2, 3, 7, 26]))
    columns = random_columns(rng)
    if family == "whole":
        trees = random_trees(rng, columns.n_features, n_classes, family)
        return Model(columns, (trees,), Link(str(rng.choice([NORMALIZE, SOFTMAX])), 0.3), np.arange(n_classes))
    lookups = tuple(random_lookup(rng) for _ in range(rng.choice([0, 0, 1, 4])))
    n_features = columns.n_features + len(lookups)
    has_net = family in ("net", "both") or (family == "any" and rng.random() < 0.5)

    def offsets(chance):
        return np.r_[0, rng.integers(-300, 300, n_classes - 1)] if rng.random() < chance else None

    return Model(
        columns=columns,
        parts=(
            *([] if family == "net" else [random_trees(rng, n_features, n_classes, family)]),
            *([random_net(rng, n_features, n_classes, family == "any")] if has_net else []),
        ),
        link=Link(SOFTMAX, 1 / 256),
        classes=np.arange(n_classes),
        steps=lookups,
        intercepts=offsets(0.8),
        decision_offsets=offsets(0.4),
        firmware=Firmware(layout=[None, *LAYOUTS][rng.integers(4)]),
    )


def part_of(model, kind):
    return next((part for part in model.parts if isinstance(part, kind)), None)


def with_trees(model, **changes):
    return replace(
        model, parts=tuple(replace(one, **changes) if isinstance(one, Trees) else one for one in model.parts)
    )


def random_trend(rng, n_features):
    count = int(rng.choice([1, 4, 20]))
    return Trend(
        features=some_features(rng, n_features, count),
        exponents=rng.integers(-3, 9, count),
        hinges=rng.integers(-300, 300, count),
        sides=rng.choice([-1, 1], count),
        slopes=rng.integers(-1, 2, count) * rng.integers(rng.choice([5, 800]), size=count),
        shift=int(rng.integers(3, 12)),
    )


def random_columns(rng):
    count = int(rng.choice([5, 12, 40, 300]))
    names = [f"x{column}" for column in range(count)]
    kinds = [[], [], [], [], [], ["weekday"], ["weekday", "hour"], ["offset"], ["hour", "weekday", "offset"]]
    kinds += [["month"], ["weekday", "month", "monthday", "yearday"], ["hour", "yearday"], list(KINDS)]
    kinds = kinds[rng.integers(len(kinds))]
    dates = names[-rng.integers(1, N_DATES + 1) :]
    derived = [Derived(name, kind, 1e4 * (kind == "offset")) for name in dates for kind in kinds]
    return Columns(count, names, derived=derived)


def random_lookup(rng):
    limit = int(rng.choice([2, 8, 128]))
    return Lookup(int(rng.integers(3)), rng.integers(-limit, limit, rng.choice([1, 5, 300])).astype(np.int8))


def some_features(rng, n_features, count):
    """Half are among the last few, where derived features and lookups stand."""
    last = n_features - 1 - rng.integers(min(n_features, 8), size=count)
    return np.where(rng.random(count) < 0.5, last, rng.integers(n_features, size=count))


def random_shape(rng, n_splits):
    is_split = []
    waiting = 1
    while waiting:
        is_split.append(n_splits > 0 and (waiting == 1 or rng.random() < 0.6))
        n_splits -= is_split[-1]
        waiting += 1 if is_split[-1] else -1
    return is_split


def random_trees(rng, n_features, n_classes, family):
    is_student = family in ("trees", "both")
    n_splits = int(rng.choice([3, 8, 30, 30, 200] if is_student else [0, 1, 10, 400]))
    shapes = [random_shape(rng, rng.integers(n_splits // 2, n_splits + 1)) for _ in range(rng.choice([1, 4, 20]))]
    is_split = np.concatenate(shapes)
    n_tests = int(rng.choice([6, 40, 200, 3000]))
    tests = rng.integers(n_tests, size=is_split.sum())
    thresholds = rng.normal(0, 8, n_tests).astype(np.float32)
    if is_student:
        thresholds = (thresholds.view(np.int32) & -(1 << int(rng.integers(14, 22)))).view(np.float32)
    if rng.random() < 0.3:
        thresholds = np.abs(thresholds)
    odd = [0] if is_student else [*ODD_VALUES, np.inf, -np.inf]
    thresholds[: rng.choice([0, 3])] = rng.choice(odd)
    features = np.full(len(is_split), LEAF)
    features[is_split] = some_features(rng, n_features, n_tests)[tests]
    n_leaves = (~is_split).sum()
    shape = (rng.choice([3, n_leaves]), n_classes)
    if is_student:
        values = rng.integers(-rng.choice([8, 32]), 8, shape).astype(np.int8)
        values[:, 0] *= n_classes > 2
    else:
        choices = [rng.random(shape), rng.integers(0, 2, shape) * 1.0, rng.integers(0, 2**15, shape).astype(np.int16)]
        if family == "whole":  # sums of these tie, or miss a tie by a rounding
            choices += [rng.integers(0, 4, shape) / 3, rng.integers(0, 2, shape) * 0.1]
        else:
            choices += [rng.integers(-128, 128, shape).astype(np.int8), rng.integers(-(2**30), 2**30, shape)]
        values = choices[rng.integers(len(choices))]
    if n_classes > 2 and rng.random() < 0.2:  # each leaf scores one class
        values = values * (rng.integers(n_classes, size=(len(values), 1)) == np.arange(n_classes))
    return Trees(
        tree_sizes=np.array([len(shape) for shape in shapes]),
        features=features,
        thresholds=thresholds[tests],
        missing_left=[thresholds >= 1, rng.random(n_tests) < rng.choice([0, 0.5, 0.5, 1])][rng.integers(2)][tests],
        leaf_rows=rng.permutation(n_leaves) % len(values),
        values=values,
        n_features=n_features,
        step=1 if family == "whole" else int(rng.choice([1, 8, 23, 300])),
    )


def with_limits(rng, inputs):
    limits = rng.integers(rng.choice([15, 128, 128]), size=inputs.limits.shape) * [-1, 1]
    is_free = rng.random(limits.shape) < rng.choice([0, 0, 0.3, 0.3, 1])
    return replace(inputs, limits=np.where(is_free, NO_LIMITS, limits))


def random_net(rng, n_features, n_classes, is_extreme):
    n_inputs = int(rng.choice([1, 7, 30, 300], p=[0.1, 0.4, 0.4, 0.1]))
    hidden = rng.choice([3, 16, 70], rng.integers(0 if is_extreme else 1, 4)).tolist()
    widths = [n_inputs, *hidden, 1 if n_classes == 2 else n_classes]
    inputs = NetInputs(
        features=some_features(rng, n_features, n_inputs),
        exponents=rng.integers(-3, 7, n_inputs).astype(np.int8),
        centres=rng.integers(-1, 2, n_inputs) * rng.integers(rng.choice([30, 1000]), size=n_inputs),
        is_indicator=rng.random(n_inputs) < rng.choice([0, 0.3]),
        stand_ins=rng.integers(-127, 128, n_inputs) * rng.integers(2),
        limits=no_limits(n_inputs),
    )
    if is_extreme:
        inputs.exponents[::3] = rng.choice([-MAX_EXPONENT, MAX_EXPONENT, 20], len(inputs.exponents[::3]))
        inputs.centres[::2] = rng.choice([-(2**24), 2**24, 0], len(inputs.centres[::2]))
    return Net(
        inputs=inputs,
        weights=[rng.integers(-8, 8 + is_extreme, shape).astype(np.int8) for shape in pairwise(widths)],
        biases=[rng.integers(-30, rng.choice([30, 128]), width).astype(np.int8) for width in hidden],
        shifts=[*rng.integers(1, 5, len(hidden)).tolist(), int(rng.integers(4, 9))],
    )


def random_rows(model, n_rows=300):
    """Ordinary values, whole numbers, odd values, NaN, and values on and beside the thresholds."""
    rng = np.random.default_rng(0)
    shape = (n_rows, model.columns.count)
    kinds = [rng.normal(0, 8, shape), rng.integers(-2, 7, shape), rng.integers(0, 310, shape)]
    kinds += [rng.choice(ODD_VALUES, shape), np.full(shape, np.nan)]
    X = np.choose(rng.choice(5, shape, p=[0.4, 0.3, 0.1, 0.1, 0.1]), kinds).astype(np.float32)
    if trees := part_of(model, Trees):
        tested = trees.features[trees.features != LEAF]
        for column in np.unique(tested[tested < shape[1]]):
            on = trees.thresholds[tested == column].clip(-1e38, 1e38)
            X[::2, column] = rng.choice(np.r_[on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf)], len(X[::2]))
    return with_plausible_dates(model, X)


def rows_at_each_split(model):
    """For each split of a column, rows that follow its path and are on its threshold, just above it, and missing."""
    trees = part_of(model, Trees)
    count = model.columns.count
    if trees is None:
        return np.zeros((0, count), np.float32)
    rows = []
    reaching = dict.fromkeys(trees.roots, np.zeros(count, np.float32))
    splits = np.flatnonzero(trees.features != LEAF)
    for node, threshold, left in zip(splits, trees.thresholds.clip(-1e38, 1e38), trees.left_children, strict=True):
        trio = np.tile(reaching[node], (3, 1))
        if trees.features[node] < count:
            trio[:, trees.features[node]] = [threshold, np.nextafter(threshold, np.inf), np.nan]
            rows.extend(trio)
        reaching[left] = trio[0]
        reaching[left + 1] = trio[1]
    return with_plausible_dates(model, np.array(rows, np.float32).reshape(-1, count))


def with_plausible_dates(model, X):
    if model.columns.derived:
        X[:, -N_DATES:] = X[:, -N_DATES:].clip(-1e9, 1e9)
    return X


def with_categories(model, count):
    """The first columns, which lookups read, become text."""
    categories = {name: [f"{name} no. {code}" for code in range(9)] for name in model.columns.names[:count]}
    return replace(model, columns=replace(model.columns, categories=categories))


def with_text(model, X):
    """The rows with true codes, and their raw columns. A number that is no code becomes an unknown category."""
    X = X.copy()
    raw = dict(zip(model.columns.names, X.T, strict=True))
    for name, categories in model.columns.categories.items():
        codes = np.floor(raw[name])
        is_known = (codes >= 0) & (codes < len(categories))
        words = np.array([*categories, "unknown", ""], object)[
            np.where(is_known, codes, np.isnan(codes) - 2).astype(int)
        ]
        raw[name][:] = np.where(is_known, codes, np.nan)
        raw[name] = words
    return X, raw


def as_regressor(model, seed):
    """The model's last score under a link for numbers, whose bounds a tenth of its random rows pass."""
    rng = np.random.default_rng(seed)
    trees = part_of(model, Trees)
    trees = trees and replace(trees, values=np.rint(trees.values[:, -1:].clip(-999, 999)).astype(int))
    net = part_of(model, Net)
    net = net and replace(net, weights=[*net.weights[:-1], net.weights[-1][:, -1:]])
    net = net and replace(net, inputs=with_limits(rng.spawn(1)[0], net.inputs))
    trend = random_trend(rng, model.n_features) if rng.random() < 0.4 else None
    parts = tuple(filter(None, (trees, net, trend)))
    model = Model(model.columns, parts, Link(IDENTITY), None, model.steps, firmware=model.firmware)
    low, high = np.quantile(model.scores(model.columns.encode(random_rows(model, 200))), [0.05, 0.95]).astype(int)
    span = min(int(high - low) + 1, 2**22)
    if seed % 2:
        link = Link(LOG, rng.uniform(1, 20) / span, rng.uniform(-12, 12), span, [0, -0.3, 0, 1e9][seed // 2 % 4])
    else:
        link = Link(IDENTITY, rng.uniform(1, 900) / span, float(rng.choice([0, -0.7, -300.1, 41.3, 1e9, -1e12])), span)
    return replace(model, link=link, intercepts=np.array([-low]).clip(-(2**22), 2**22))


def typical_student(seed):
    """As distillation makes them for a few kilobytes: no part is trivial, and every part is used."""
    rng = np.random.default_rng(seed)
    n_classes = int(rng.choice([2, 2, 3, 10, 26]))
    count = int(rng.integers(8, 70))
    derived = [Derived("x0", "month" if seed % 2 else "weekday")] if rng.random() < 0.15 else []
    columns = Columns(count, [f"x{column}" for column in range(count)], derived=derived)
    sizes = rng.integers(4, 300, rng.choice([0, 0, 1, 4]))
    lookups = tuple(Lookup(1 + k, rng.integers(-8, 8, size)) for k, size in enumerate(sizes))
    n_features = columns.n_features + len(lookups)
    net = trees = None
    if seed % 3 != 1:
        hidden = rng.integers(6, 70, rng.integers(1, 4)).tolist()
        inputs = NetInputs(
            features=np.arange(n_features),
            exponents=rng.integers(rng.choice([-9, 0]), 8, n_features),
            centres=rng.integers(rng.choice([-90, 0]), rng.choice([90, 3000]), n_features),
            is_indicator=rng.random(n_features) < rng.choice([0, 0, 0.3]),
            stand_ins=rng.integers(-60, 60, n_features) * rng.integers(2),
            limits=no_limits(n_features),
        )
        shapes = pairwise([n_features, *hidden, 1 if n_classes == 2 else n_classes])
        weights = [rng.integers(-8, 8, shape) for shape in shapes]
        biases = [rng.integers(-100, 100, width) for width in hidden]
        net = Net(inputs, weights, biases, rng.integers(2, 8, len(weights)).tolist())
    while seed % 3 != 0 and (trees is None or trees.n_nodes < 100 or len(trees.values) < 10):
        trees = random_trees(rng, n_features, n_classes, "trees")
    intercepts = np.r_[0, rng.integers(-900, 900, n_classes - 1)]
    return Model(
        columns, tuple(filter(None, (trees, net))), Link(SOFTMAX, 1 / 256), np.arange(n_classes), lookups, intercepts
    )
