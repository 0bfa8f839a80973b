"""The decision profile, and the driver that feeds its row blocks to kernels."""

from fewvote.profile.block import Block
from fewvote.profile.labelled import Labelled
from fewvote.profile.profile import DecisionProfile, as_profile

__all__ = ["Block", "DecisionProfile", "Labelled", "as_profile"]
