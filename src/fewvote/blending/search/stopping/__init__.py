"""Stopping early: which member to ask next, and when a row has heard enough."""
