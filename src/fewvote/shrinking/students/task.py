"""What differs between teaching a student classes and teaching it numbers."""

from dataclasses import dataclass

import numpy as np

from fewvote.shrinking.students.loss import SoftmaxLoss, SquaredLoss
from fewvote.shrinking.students.number_scale import SCORE_UNIT


@dataclass(frozen=True)
class StudentTask:
    loss: type[SoftmaxLoss | SquaredLoss]
    output_type: type[np.floating]  # in which the teacher's answers are held
    synthetic_rows_per_row: int
    synthetic_weight: float  # of those rows together, against the real rows' 1
    trees_per_root_node: float  # the number of trees over the square root of the nodes
    trees_per_root_node_in_bytes: float  # the same, under a limit on bytes
    sampled_rows: int  # that a tree's splits are chosen from; its leaves are fitted on all
    net_unit: float  # a typical one, to price a net before it is fitted
    net_steps_factor: int
    min_net_steps: int


CLASSES = StudentTask(
    loss=SoftmaxLoss,
    output_type=np.float32,
    synthetic_rows_per_row=16,
    synthetic_weight=1.6,
    trees_per_root_node=0.45,
    trees_per_root_node_in_bytes=1.0,  # a tree costs nodes, but hardly any bytes
    sampled_rows=12_000,
    net_unit=1 / 3,
    net_steps_factor=1,
    min_net_steps=0,
)
NUMBERS = StudentTask(
    loss=SquaredLoss,
    output_type=np.float64,
    synthetic_rows_per_row=48,  # with fewer, the student of a small table learns them by heart
    synthetic_weight=0.8,
    trees_per_root_node=0.6,  # with less noise to learn, deeper trees pay
    trees_per_root_node_in_bytes=0.6,
    sampled_rows=48_000,  # the errors are spread over all rows, not only over those near a boundary
    net_unit=SCORE_UNIT / 3,
    net_steps_factor=2,  # a number must be right to more digits than a logit
    min_net_steps=5000,
)
