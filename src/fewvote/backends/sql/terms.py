"""The scores of trees and of layers."""

from functools import cache
from typing import NamedTuple

import numpy as np
from sqlglot import exp

from fewvote.backends.sql.features import Features
from fewvote.backends.sql.query import apply, case, clip, divide, double, floor, literal
from fewvote.model.layers import DISTANCE, MAX_ACTIVATION, MAX_FIXED, Inputs, Layers
from fewvote.model.trees import LEAF, Trees

BEYOND = 1e39  # every float32


class _Case(NamedTuple):
    depth: int
    branches: list[tuple[exp.Expr, exp.Expr]]
    default: float

    def expression(self) -> exp.Expr:
        return case(self.branches, self.default)


def tree_scores(trees: Trees, features: Features) -> list[exp.Expr]:
    query = features.query

    @cache
    def filled(feature: int, is_low: bool) -> exp.Expr:
        """A gap becomes a value that goes its way, so that no test needs a word for NULL."""
        beyond = literal(-BEYOND if is_low else BEYOND)
        return query.named(exp.Coalesce(this=features.feature(feature), expressions=[beyond]))

    thresholds = list(map(cache(_short_threshold), trees.thresholds.tolist()))

    def outputs_of(leaf_values: np.ndarray) -> list[_Case]:
        """Of each node."""
        outputs = [_Case(0, [], 0)] * trees.n_nodes
        for node in reversed(range(trees.n_nodes)):
            place = trees.places[node]
            if trees.features[node] == LEAF:
                outputs[node] = _Case(0, [], leaf_values[place].item())
                continue
            left, right = outputs[trees.left_children[place] : trees.left_children[place] + 2]
            if not (left.branches or right.branches) and left.default == right.default:
                outputs[node] = left
                continue
            # The deeper side carries on the same CASE, so their depth grows only with the logarithm of the leaves.
            kind, inner, outer = (exp.LTE, left, right) if left.depth <= right.depth else (exp.GT, right, left)
            value = filled(int(trees.features[node]), bool(trees.missing_left[place]))
            branch = apply(kind, value, thresholds[place]), inner.expression()
            outputs[node] = _Case(max(outer.depth, inner.depth + 1), [branch, *outer.branches], outer.default)
        return outputs

    scores = []
    for leaf_values in trees.values[trees.leaf_rows].T:
        outputs = outputs_of(leaf_values)
        terms = [outputs[root].expression() for root in trees.roots if outputs[root].branches or outputs[root].default]
        total = double(query.total(terms if trees.has_whole_scores else list(map(double, terms))))
        scores.append(total if trees.step == 1 else apply(exp.Mul, total, trees.step))
    return scores


def _short_threshold(threshold: float) -> float:
    """A number of few digits that parts the same float32 values."""
    if np.isinf(threshold):
        return float(np.copysign(BEYOND / 2, threshold))
    with np.errstate(over="ignore"):
        above = min(float(np.nextafter(np.float32(threshold), np.inf)), BEYOND / 2)
    rounded = (float(f"{(threshold + above) / 2:.{n_digits}g}") for n_digits in range(1, 18))
    return next(number for number in rounded if threshold <= number < above)


def layer_scores(layers: Layers, features: Features) -> list[exp.Expr]:
    query = features.query
    values = [_input(layers.inputs, place, features) for place in range(len(layers.inputs.features))]
    for weights, biases, shift in zip(layers.weights, [*layers.biases, None], layers.shifts, strict=True):
        values = list(map(query.named, values))
        values = [floor(divide(_dot(values, column, features), 2**shift)) for column in weights.T.astype(int)]
        if biases is not None:
            values = [
                clip(apply(exp.Add, *pair), 0, MAX_ACTIVATION) for pair in zip(values, biases.tolist(), strict=True)
            ]
    return values


def _dot(values: list[exp.Expr], weights: np.ndarray, features: Features) -> exp.Expr:
    """Weights have few sizes, so the values of each size are added first and multiplied once."""
    terms = []
    for size in np.unique(np.abs(weights[weights != 0])).tolist():
        places = np.flatnonzero(np.abs(weights) == size)
        total = features.query.total([values[at] if weights[at] > 0 else exp.Neg(this=values[at]) for at in places])
        terms.append(total if size == 1 else apply(exp.Mul, total, size))
    return double(features.query.total(terms))


def _input(inputs: Inputs, place: int, features: Features) -> exp.Expr:
    value = features.feature(int(inputs.features[place]))
    scale = exp.Pow(this=double(2), expression=literal(inputs.exponents[place]))
    fixed = floor(clip(apply(exp.Mul, value, scale), -MAX_FIXED, MAX_FIXED))
    distance = apply(exp.Sub, double(fixed), inputs.centres[place])
    distance = distance if inputs.signs[place] == 1 else apply(exp.Mul, distance, inputs.signs[place])
    shaped = inputs.shape.fold(features.query.operators, {DISTANCE: distance})
    shaped = shaped if inputs.limits is None else clip(shaped, *inputs.limits[place].tolist())
    return case([(exp.Is(this=value, expression=exp.Null()), inputs.fills[place])], shaped)
