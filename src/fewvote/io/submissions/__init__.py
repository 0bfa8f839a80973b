"""Predictions in the form of a competition's sample submission."""

from fewvote.io.submissions.submission import Submission

__all__ = ["Submission"]
