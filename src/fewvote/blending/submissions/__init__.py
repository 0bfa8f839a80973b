"""Predictions in the form of a competition's sample submission."""

from fewvote.blending.submissions.submission import Submission

__all__ = ["Submission"]
