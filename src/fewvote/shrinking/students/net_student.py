"""Fit a small ReLU net to a transfer set, with quantisation-aware training of 4-bit weights."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from fewvote.model.net import FILL_STEP, KNEE, MAX_CENTRE, MAX_EXPONENT, NO_LIMITS, Net, NetInputs, no_limits
from fewvote.shrinking.students import backprop
from fewvote.shrinking.students.loss import start_of
from fewvote.shrinking.students.monotonic import weight_bounds
from fewvote.shrinking.students.quantization import MAX_LEVEL, quantize_net, to_levels, weight_step
from fewvote.shrinking.students.student import Student
from fewvote.shrinking.students.targets import Targets
from fewvote.shrinking.students.transfer_set import TransferSet

MAX_WIDTH = 200
MIN_WIDTH = 4
MAX_WEIGHTS = 40_000  # larger nets take longer than they are worth
MAX_WEIGHTS_PER_ROW = 8  # for each real row
INPUTS_PER_UNIT = 2  # of a hidden layer
INPUTS_PER_LATER_WEIGHT = 1.5  # of one unit: with many outputs, more inputs add little to the bytes
INPUTS_PER_RARE_GAP = 8  # gaps that the real rows lack take weights from those rows
KEPT_IMPORTANCE = 0.995
KNEE_DEVIATIONS = 14  # mean absolute deviations at which an input is half squashed; fewer would bend a linear teacher
JUMP_KNEES = 32  # between the values on either side of a jump
BATCH = 256
LEARNING_RATE = 0.015
WEIGHT_DECAY = 0.02
WARM_UP = 0.02  # of the steps
UNROUNDED = 0.3  # of the steps, before the weights are rounded
# Rounded weights flip between two levels to the last step, so ever more are fixed, and the others make up for them.
FIXED_SHARES = {0: 0, 0.75: 0.36, 0.8: 0.64, 0.85: 0.84, 0.9: 0.96, 0.95: 1}  # by the share of the rounded steps done
EPOCHS = 250  # over as many rows as are real
MIN_STEPS = 2500
MAX_STEPS = 24_000
MAX_PRODUCTS = 3e8  # steps times weights
STEPS_PER_CALL = 500  # so that Ctrl-C is heard
PROBED_ROWS = 5000


def shape_net(transfer: TransferSet, fits: Callable[[Student], bool], is_narrow: bool = False) -> Net | None:
    """The largest useful net that fits, with random weights; or None if not even the smallest does.

    A narrow net spends its bytes on reading many inputs, which suits columns that say a little each, such as words.
    """
    every_input = _net_inputs(transfer)
    max_weights = min(MAX_WEIGHTS, MAX_WEIGHTS_PER_ROW * transfer.n_real * transfer.shortage)
    n_every = len(every_input.features)
    shaped = partial(_shaped, transfer, every_input, is_narrow=is_narrow)

    def is_too_large(size: int) -> bool:
        net = shaped(size)
        is_useless = net.weights[0].shape[1] > MIN_WIDTH and net.n_weights > max_weights
        return is_useless or not fits(_student_of(transfer, net))

    sizes = range(MAX_WIDTH - MIN_WIDTH + n_every * is_narrow)
    n_fitting = bisect_left(sizes, True, key=is_too_large) if n_every else 0
    return shaped(n_fitting - 1) if n_fitting else None


def smallest_net(transfer: TransferSet) -> Student | None:
    """With random weights. None if there is nothing for a net to read."""
    every_input = _net_inputs(transfer)
    return _student_of(transfer, _shaped(transfer, every_input, 0, False)) if len(every_input.features) else None


def _shaped(transfer: TransferSet, every_input: NetInputs, size: int, is_narrow: bool) -> Net:
    """C sums two units at a time, so the widths are even. A narrow net widens only once it reads every input."""
    n_outputs = 1 if transfer.n_scores == 2 else transfer.n_scores
    width = MIN_WIDTH + (max(size - len(every_input.features), 0) if is_narrow else size)
    n_usual = int(max(INPUTS_PER_UNIT * width, INPUTS_PER_LATER_WEIGHT * (width + n_outputs)))
    inputs = NetInputs(**{name: part[: size + 1 if is_narrow else n_usual] for name, part in vars(every_input).items()})
    return _untrained(inputs, [len(inputs.features), width + width % 2, width - width % 2, n_outputs])


def _untrained(inputs: NetInputs, widths: list[int]) -> Net:
    """A net that takes as many bytes as a trained one can."""
    random = np.random.default_rng(0)
    weights = [to_levels(random.normal(size=shape), 1 / 3, MAX_LEVEL).astype(np.int8) for shape in pairwise(widths)]
    biases = [random.integers(-128, 128, width, np.int8) for width in widths[1:-1]]
    for layer in weights:
        layer.flat[0] = -MAX_LEVEL - 1
    for layer in biases:
        layer[0] = -128
    return Net(inputs, weights, biases, list(range(7, 7 + len(weights))))


def _student_of(transfer: TransferSet, net: Net) -> Student:
    intercepts = np.r_[0, np.random.default_rng(0).integers(2**12, 2**13, transfer.n_scores - 1)]
    student = Student(transfer, intercepts, transfer.teacher.task.net_unit, (net,)).with_trend()
    student.decision_offsets = None if transfer.teacher.decision_offsets is None else intercepts
    return student


def fit_net(transfer: TransferSet, shape: Net, targets: Targets, effort: float, random: np.random.Generator) -> Student:
    """`effort` is the share of the usual number of steps."""
    inputs = np.concatenate(
        [shape.inputs.lower()(transfer.values[rows]).astype(np.float32) for rows in np.array_split(targets.rows, 16)]
    )
    probes = inputs[:: len(inputs) // PROBED_ROWS + 1].copy()
    means = probes.mean(axis=0)
    spread = max(float(probes.std(axis=0).mean()), 1.0)
    inputs = np.ascontiguousarray((inputs - means) / spread, np.float32)

    widths = np.array([len(shape.weights[0]), *(layer.shape[1] for layer in shape.weights)])
    n_steps = np.clip(EPOCHS * transfer.n_real * transfer.shortage / BATCH, MIN_STEPS, MAX_STEPS)
    n_steps = min(n_steps, MAX_PRODUCTS / shape.n_weights)
    task = transfer.teacher.task
    n_steps = max(task.net_steps_factor * n_steps, task.min_net_steps)
    directions = transfer.directions[shape.inputs.features] * ~shape.inputs.is_indicator
    layers, steps = _train(widths, directions, inputs, targets, int(effort * n_steps), random)

    # The first layer takes over the standardisation.
    weights, biases = layers[0]
    weights /= spread
    steps[0] /= spread
    biases -= means @ weights
    net, intercepts, unit = quantize_net(shape.inputs, layers, steps, probes, transfer.n_scores)
    return Student(transfer, intercepts, unit, (net,)).with_trend()


def _train(
    widths: np.ndarray,
    directions: np.ndarray,
    inputs: np.ndarray,
    targets: Targets,
    n_steps: int,
    random: np.random.Generator,
) -> tuple[list[tuple[np.ndarray, np.ndarray]], list[float]]:
    """Each layer's weights and biases, and the step that its weights are multiples of."""
    latent = np.zeros(sum((n_in + 1) * n_out for n_in, n_out in pairwise(widths)), np.float32)
    decays = np.zeros_like(latent)
    for (weights, _), (decay, _) in zip(_layers(latent, widths), _layers(decays, widths), strict=True):
        weights[:] = random.normal(0, len(weights) ** -0.5, weights.shape)
        decay[:] = WEIGHT_DECAY
    bounds = np.array([[-np.inf], [np.inf]], np.float32).repeat(len(latent), axis=1)
    for side, own in enumerate(bounds if directions.any() else ()):
        for (weights, _), limits in zip(_layers(own, widths), weight_bounds(directions, widths), strict=True):
            weights[:] = limits[side]
    latent = np.where(latent == latent.clip(*bounds), latent, (-latent).clip(*bounds))
    start = start_of(targets.outputs, targets.weights)
    latent[-widths[-1] :] = (start - start[0] if len(start) > 1 else start)[-widths[-1] :]

    progress = (np.arange(n_steps) + 1) / (n_steps + 1)
    rates = LEARNING_RATE * np.minimum(progress / WARM_UP, 1) * (1 - progress)
    deck = _weighted_deck(targets.weights, random)
    parameters = latent.copy()
    steps = np.zeros_like(latent)
    gradients = np.zeros_like(latent)
    moments = np.zeros((2, len(latent)), np.float32)
    room = np.zeros((2, len(widths), BATCH * widths.max()), np.float32)
    ranks = np.full_like(latent, np.inf)  # the lowest are fixed first, and biases never
    for weights, _ in _layers(ranks, widths):
        weights[:] = random.random(weights.shape)
    starts = UNROUNDED + (1 - UNROUNDED) * np.array(list(FIXED_SHARES))
    stages = np.split(rates, (starts * n_steps).astype(int))
    for turn, (stage, fixed_share) in enumerate(zip(stages, [0, *FIXED_SHARES.values()], strict=True)):
        for (weights, _), (step, _) in zip(_layers(latent, widths), _layers(steps, widths), strict=True):
            step[:] = weight_step(weights) if turn == 1 else step
        bounds[:, ranks < fixed_share] = parameters[ranks < fixed_share]
        for part in np.array_split(stage, len(stage) // STEPS_PER_CALL + 1):
            batches = deck[random.integers(len(deck), size=(len(part), BATCH))]
            state = latent, parameters, moments, widths
            backprop.train(
                *state, inputs, targets.outputs, batches, part, decays, bounds, steps, MAX_LEVEL, room, gradients
            )
    return _layers(parameters, widths), [float(step.flat[0]) for step, _ in _layers(steps, widths)]


def _net_inputs(transfer: TransferSet) -> NetInputs:
    """The columns that matter, most important first. A jump, and a gap like no value, get inputs of their own."""
    order = np.flatnonzero(~transfer.is_code)
    order = order[np.argsort(-transfer.importances[order], kind="stable")]
    importances = transfer.importances[order]
    order = order[importances.cumsum() - importances <= KEPT_IMPORTANCE * importances.sum()]
    inputs = []
    for_rare_gaps: list[tuple[int, int, int, bool]] = []
    for column in order:
        values = transfer.values[: transfer.n_real : transfer.n_real // 20_000 + 1, column].astype(np.float64)
        jumps = [pair for feature, *pair in transfer.behaviour.jumps if feature == transfer.bins.columns[column]]
        known = values[~np.isnan(values) & ~np.isin(values, jumps)]  # a marker such as -999 must not set the scale
        if len(known) and (deviation := np.abs(known - np.median(known)).mean()):
            inputs.append((column, *_scaling(np.median(known), KNEE_DEVIATIONS * deviation), False))
        inputs += [(column, *_scaling(low / 2 + high / 2, (high - low) / JUMP_KNEES), False) for low, high in jumps]
        if transfer.has_gaps[column]:
            (inputs if np.isnan(values).any() else for_rare_gaps).append((column, 0, 0, True))
    inputs += for_rare_gaps[: len(inputs) // INPUTS_PER_RARE_GAP + 1]
    features, exponents, centres, is_indicator = np.array(inputs, np.int64).reshape(-1, 4).T
    free = NetInputs(features, exponents, centres, is_indicator == 1, np.zeros_like(features), no_limits(len(features)))
    unfilled = replace(free, limits=_limits(transfer, free))
    fills = unfilled.lower()(transfer.stand_ins[None])[0] * (is_indicator == 0)
    return replace(unfilled, stand_ins=to_levels(fills, FILL_STEP, 127).clip(min=-127).astype(np.int8))


def _limits(transfer: TransferSet, inputs: NetInputs) -> np.ndarray:
    """An input stops where the teacher does. A net would carry on, and the few far rows cannot hold it back."""
    endless = -np.inf, np.inf
    ends = np.array([transfer.behaviour.flat_beyond.get(column, endless) for column in transfer.bins.columns.tolist()])
    least, most = inputs.lower()(ends.reshape(-1, 2).T) / FILL_STEP
    limits = np.c_[np.floor(least).clip(max=0), np.ceil(most).clip(min=0)].clip(*NO_LIMITS)
    return np.where(inputs.is_indicator[:, None], NO_LIMITS, limits).astype(np.int8)


def _scaling(centre: float, knee: float) -> tuple[int, int]:
    """The exponent and the centre of an input that is half squashed at this distance."""
    exponent = int(np.clip(np.rint(np.log2(KNEE / float(knee))), -MAX_EXPONENT, MAX_EXPONENT))
    return exponent, np.clip(np.rint(float(centre) * 2.0**exponent), -MAX_CENTRE, MAX_CENTRE)


def _layers(vector: np.ndarray, widths: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Views of each layer's weights and biases."""
    ends = np.cumsum([(n_in + 1) * n_out for n_in, n_out in pairwise(widths)])
    blocks = [block.reshape(-1, n_out) for block, n_out in zip(np.split(vector, ends[:-1]), widths[1:], strict=True)]
    return [(block[:-1], block[-1]) for block in blocks]


def _weighted_deck(weights: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Rows repeated in line with their weights, so that drawing evenly from them is a weighted draw."""
    n_cards = 8 * len(weights)
    ends = np.cumsum(weights, dtype=np.float64)
    return np.searchsorted(ends, (np.arange(n_cards) + random.random()) * ends[-1] / n_cards)
