"""Rules that combine a profile's members into one decision."""

from fewvote.rules.base import Rule, TrainedRule
from fewvote.rules.bayes import DawidSkene, NaiveBayes, WeightedMajority
from fewvote.rules.knowledge import BehaviorKnowledgeSpace
from fewvote.rules.linear import BayesianAverage, Borda, Majority, Mean, Samme
from fewvote.rules.log_pool import LogPool
from fewvote.rules.ordered import OWA, Median, TrimmedMean
from fewvote.rules.power import Maximum, Minimum, PowerMean, Product
from fewvote.rules.ranks import RankAverage
from fewvote.rules.regression import NonNegativeLeastSquares, RidgeStacking
from fewvote.rules.stacking import Stacking
from fewvote.rules.templates import DecisionTemplates, DempsterShafer
from fewvote.rules.weighted_sum import WeightedSum

__all__ = [
    "OWA",
    "BayesianAverage",
    "BehaviorKnowledgeSpace",
    "Borda",
    "DawidSkene",
    "DecisionTemplates",
    "DempsterShafer",
    "LogPool",
    "Majority",
    "Maximum",
    "Mean",
    "Median",
    "Minimum",
    "NaiveBayes",
    "NonNegativeLeastSquares",
    "PowerMean",
    "Product",
    "RankAverage",
    "RidgeStacking",
    "Rule",
    "Samme",
    "Stacking",
    "TrainedRule",
    "TrimmedMean",
    "WeightedMajority",
    "WeightedSum",
]
