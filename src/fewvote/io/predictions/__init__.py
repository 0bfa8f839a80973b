"""Read members' predictions or votes, and their truth, from files."""

from fewvote.io.predictions.format import PredictionFormat, SavedMembers
from fewvote.io.predictions.read import Predictions, read_predictions

__all__ = ["PredictionFormat", "Predictions", "SavedMembers", "read_predictions"]
