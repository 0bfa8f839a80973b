"""Rules that combine a profile's members into one decision."""

from fewvote.rules.base import Rule
from fewvote.rules.linear import Majority, Mean, Samme
from fewvote.rules.stacking import Stacking

__all__ = ["Majority", "Mean", "Rule", "Samme", "Stacking"]
