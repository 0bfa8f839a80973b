"""Scores of members, of pairs and of the whole vote."""

from fewvote.measures.confusion import accuracy, confusion_matrices, f1, precision, recall
from fewvote.measures.diversity_measures import diversity, pairwise
from fewvote.measures.variance import VoteVariance, vote_variance

__all__ = [
    "VoteVariance",
    "accuracy",
    "confusion_matrices",
    "diversity",
    "f1",
    "pairwise",
    "precision",
    "recall",
    "vote_variance",
]
