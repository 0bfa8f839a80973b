"""The tables that the C export predicts from. Both the header and its flash size come from them."""

from dataclasses import dataclass

import numpy as np

from fewvote.backends.bit_table import WORD_BITS, BitTable, Field, Records
from fewvote.model.derived import KINDS, input_type
from fewvote.model.link import SOFTMAX
from fewvote.model.model import Model
from fewvote.model.net import FRACTION_BITS, Net
from fewvote.model.trees import LEAF, Trees, distinct_rows

MAX_SCANNED_NODES = 127  # in the average tree; larger trees get an index, so that a row reads only its own path
INDIRECTION_BITS = 128  # the code that follows an index into a shared table takes about so many


@dataclass
class NetTables:
    inputs: Records
    layers: Records
    weights: Records
    biases: Records
    n_units: int  # that hold a value: the inputs and the hidden units
    output_start: int  # the output layer's weights lie beyond this bit


@dataclass
class TreeTables:
    """A split holds its test, or the test's place in `tests`. So too a leaf, with its values and `vectors`."""

    n_trees: int
    splits: Records
    leaves: Records
    tests: Records | None
    vectors: Records | None
    threshold_shift: int
    threshold_base: int  # added to every stored threshold but zero
    fractions: np.ndarray | None  # if leaves are not whole numbers, their values are places in this array
    step: int
    end: int = 0
    shape: Records | None = None  # these three are the index of large trees
    ranks: Records | None = None
    roots: Records | None = None


class CTables:
    """What is read in sequence comes first, in the order of reading, so that one cursor serves it all."""

    def __init__(self, model: Model) -> None:
        self.bits = BitTable()
        self.link = model.link
        self.has_whole_scores = model.trees is None or model.trees.has_whole_scores
        # Only the second class's lead over the first is then summed.
        self.is_margin = self.has_whole_scores and model.n_scores == 2 and model.link.kind == SOFTMAX
        self.takes_doubles = input_type(model.columns.derived) == np.float64
        zeros = np.zeros(model.n_scores, np.int64)
        intercepts = zeros if model.intercepts is None else zeros + model.intercepts
        self.decision_offsets = self._summed(zeros if model.decision_offsets is None else model.decision_offsets)
        self.starts = self.bits.add(Records(score=self._summed(intercepts) + self.decision_offsets))
        self.net = None if model.net is None else self._add_net(model.net)
        self.trees = None if model.trees is None else self._add_trees(model.trees)
        self.lookups = self.categories = self.derived = None
        if model.lookups:
            sizes = np.array([len(lookup.values) for lookup in model.lookups])
            features = [lookup.feature for lookup in model.lookups]
            self.lookups = self.bits.add(Records(feature=features, count=sizes, first=sizes.cumsum() - sizes))
            self.categories = self.bits.add(Records(value=np.concatenate([one.values for one in model.lookups])))
        derived = model.columns.derived
        used = np.append(model.used_features, [lookup.feature for lookup in model.lookups]) if derived else ()
        self.derived_kinds = {one.kind for feature, one in enumerate(derived, model.columns.count) if feature in used}
        if self.derived_kinds:
            columns = [model.columns.place_of(feature.column) for feature in derived]
            self.derived = self.bits.add(Records(column=columns, kind=[KINDS.index(one.kind) for one in derived]))
        self.doubles = {}
        if "offset" in self.derived_kinds:
            self.doubles["offsets"] = np.array([feature.offset for feature in derived], np.float64)
        if self.trees is not None and self.trees.fractions is not None:
            self.doubles["fractions"] = self.trees.fractions

    @property
    def n_bytes(self) -> int:
        return self.bits.n_words * WORD_BITS // 8 + sum(array.nbytes for array in self.doubles.values())

    def _summed(self, scores: np.ndarray) -> np.ndarray:
        """From whole numbers for each class, those that C adds up."""
        scores = scores.astype(np.int64)
        return scores[..., 1:] - scores[..., :1] if self.is_margin else scores

    def _add_net(self, net: Net) -> NetTables:
        """Each layer is its record, and then for each unit its weights and, if it is hidden, its bias."""
        inputs = Records(
            feature=net.inputs.features,
            is_indicator=net.inputs.is_indicator,
            exponent=net.inputs.exponents.astype(np.int64) + FRACTION_BITS,
            centre=net.inputs.centres,
        )
        layers = Records(width=[layer.shape[1] for layer in net.weights], shift=net.shifts)
        values = np.concatenate([layer.T.ravel() for layer in net.weights])
        # The cursor tells the layers apart, so even equal weights must take a bit.
        weights = Records(weight=values if values.min() < values.max() else Field(values, 1, base=int(values[0])))
        biases = Records(bias=np.concatenate([np.zeros(0, np.int8), *net.biases]))

        def order() -> np.ndarray:
            kinds = []
            for depth, layer in enumerate(net.weights):
                unit = [1] * len(layer) + [2] * (depth < len(net.biases))
                kinds += [0, *unit * layer.shape[1]]
            return np.array(kinds)

        self.bits.add(inputs)
        self.bits.interleave((layers, weights, biases), order)
        return NetTables(
            inputs=inputs,
            layers=layers,
            weights=weights,
            biases=biases,
            n_units=inputs.count + biases.count,
            output_start=self.bits.n_bits - net.weights[-1].size * weights.size,
        )

    def _add_trees(self, trees: Trees) -> TreeTables:
        is_split = trees.features != LEAF
        is_indexed = trees.n_nodes > MAX_SCANNED_NODES * trees.n_trees
        kept, test_of = trees.distinct_tests()
        thresholds = trees.thresholds[kept]
        magnitudes, shift, base = _stored_magnitudes(thresholds)
        distinct_tests = Records(
            feature=trees.features[is_split][kept],
            missing_left=trees.missing_left[kept],
            is_negative=thresholds < 0,
            magnitude=magnitudes,
        )
        split_fields, tests = _shared_if_smaller(distinct_tests, test_of)
        values, vector_of, fractions = self._leaf_values(trees)
        leaf_fields, vectors = _shared_if_smaller(Records(value=values), vector_of)
        if not is_indexed:
            split_fields = {"is_split": Field(np.ones(len(test_of), bool), 1)} | split_fields
            leaf_fields = {"is_split": Field(np.zeros(len(vector_of), bool), 1)} | leaf_fields
        tables = TreeTables(
            n_trees=trees.n_trees,
            splits=Records(**split_fields),
            leaves=Records(**leaf_fields),
            tests=tests,
            vectors=vectors,
            threshold_shift=shift,
            threshold_base=base,
            fractions=fractions,
            step=trees.step,
        )
        if is_indexed:
            tables.roots = self.bits.add(Records(node=trees.roots))
            tables.shape = self.bits.add(Records(is_split=Field(is_split, 1)))
            tables.ranks = self.bits.add(Records(n_splits=(is_split.cumsum() - is_split)[::WORD_BITS]))
            self.bits.add(tables.splits)
            self.bits.add(tables.leaves)
        else:
            self.bits.interleave((tables.leaves, tables.splits), lambda: is_split.astype(np.intp))
        tables.end = self.bits.n_bits
        for shared in filter(None, (tests, vectors)):
            self.bits.add(shared)
        return tables

    def _leaf_values(self, trees: Trees) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The distinct vectors that are used, each leaf's place among them, and the fractions if there are any."""
        is_used = np.bincount(trees.leaf_rows.astype(np.intp), minlength=len(trees.values)) > 0
        values = trees.values[is_used]
        fractions = None
        if self.has_whole_scores:
            values = self._summed(values)
        else:
            fractions, places = np.unique(values.astype(np.float64) * trees.step, return_inverse=True)
            values = places.reshape(values.shape)
        rows, values = distinct_rows(values)
        return values, rows[(is_used.cumsum() - 1)[trees.leaf_rows]], fractions


def _stored_magnitudes(thresholds: np.ndarray) -> tuple[np.ndarray, int, int]:
    """Their float32 bits without the sign and the trailing zeros that all share. All but zeros lose a base too."""
    magnitudes = np.abs(thresholds).view(np.int32)
    any_set = int(np.bitwise_or.reduce(magnitudes))
    if not any_set:
        return magnitudes, 0, 0
    shift = (any_set & -any_set).bit_length() - 1
    magnitudes = magnitudes >> shift
    if magnitudes.all():  # the field then finds its own base
        return magnitudes, shift, 0
    base = int(magnitudes[magnitudes > 0].min()) - 1
    return (magnitudes - base).clip(min=0), shift, base


def _shared_if_smaller(distinct: Records, places: np.ndarray) -> tuple[dict[str, Field], Records | None]:
    """The fields of the nodes that use these records, and the records again if the nodes only point to them."""
    index = Field.of(places)
    if distinct.n_bits + index.width * len(places) + INDIRECTION_BITS < distinct.size * len(places):
        return {"index": index}, distinct
    return {name: field.take(places) for name, field in distinct.fields.items()}, None
