"""One small problem for the tests of `blend`: five members, of which three are good."""

import numpy as np

import fewvote as fv
from tests.helpers.members import skilled_members

CLASSES = np.array(["ant", "bee", "cat"])
NAMES = ["a", "b", "c", "d", "e"]
GOOD = ["b", "c", "e"]


SKILLS = (0, 1.5, 1.5, 0, 1.5)
PROBA, CODES = skilled_members(SKILLS, n_rows=300, n_classes=3)
PROFILE = fv.DecisionProfile(PROBA, CLASSES, NAMES)
Y = CLASSES[CODES]
VOTES = fv.DecisionProfile.from_labels(CLASSES[PROBA.argmax(axis=2)], CLASSES, NAMES)
HALVES = np.arange(len(Y)) % 2


def quick(profile=PROFILE, y=Y, **options):
    """Two folds need no nesting, and so far fewer fits."""
    return fv.blend(profile, y, **{"cv": 2} | options)
