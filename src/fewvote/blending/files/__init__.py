"""Read members' predictions or votes, and their truth, from files."""

from fewvote.blending.files.format import PredictionFormat, SavedMembers
from fewvote.blending.files.read import Predictions, read_predictions

__all__ = ["PredictionFormat", "Predictions", "SavedMembers", "read_predictions"]
