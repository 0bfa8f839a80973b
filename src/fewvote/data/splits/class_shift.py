"""Class shift: tested rows with another mix of classes than the training rows, as in another season."""

from dataclasses import dataclass

import numpy as np

MAX_SHARE_RATIO = 2
MIN_STANDARD_ERRORS = 3
MIN_ACCURACY_GAP = 0.01


@dataclass
class ClassShift:
    """The class whose share differs most."""

    label: str
    training_share: float
    tested_share: float
    accuracy: float | None = None  # at the training rows' mix of classes, if that is clearly lower than was measured
    is_lower_bound: bool = False  # a class that was never tested counts as always missed

    @property
    def caveat(self) -> str | None:
        """The sentence that keeps a headline from an optimistic bias."""
        if self.accuracy is None:
            return None
        outlook = "accuracy could be as low as" if self.is_lower_bound else "expect an accuracy of about"
        return (
            f"But class {self.label!r} is {self.tested_share:.1%} of the tested rows and {self.training_share:.1%} "
            f"of the training rows: at that mix, {outlook} {self.accuracy:.1%}."
        )


def find_class_shift(
    training_y: np.ndarray, tested_y: np.ndarray, predicted: np.ndarray, classes: np.ndarray
) -> ClassShift | None:
    """The first three hold class codes, and `predicted` is for the tested rows."""
    training_counts = np.bincount(training_y, minlength=len(classes))
    tested_counts = np.bincount(tested_y, minlength=len(classes))
    training = training_counts / len(training_y)
    tested = tested_counts / len(tested_y)
    pooled = (training_counts + tested_counts) / (len(training_y) + len(tested_y))
    standard_errors = np.sqrt(pooled * (1 - pooled) * (1 / len(training_y) + 1 / len(tested_y)))
    gaps = np.abs(training - tested)
    is_large = np.maximum(training, tested) > MAX_SHARE_RATIO * np.minimum(training, tested)
    is_shifted = is_large & (gaps > MIN_STANDARD_ERRORS * standard_errors)
    if not is_shifted.any():
        return None
    code = (gaps * is_shifted).argmax()
    shift = ClassShift(str(classes[code]), training_share=float(training[code]), tested_share=float(tested[code]))

    recall = np.bincount(tested_y, predicted == tested_y, len(classes)) / np.maximum(tested_counts, 1)
    if recall @ training < recall @ tested - MIN_ACCURACY_GAP:
        shift.accuracy = float(recall @ training)
        shift.is_lower_bound = bool(training[tested_counts == 0].any())
    return shift
