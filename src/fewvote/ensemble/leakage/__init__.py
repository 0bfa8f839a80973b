"""Checks for leakage: rows that a model was trained on, and members that know the target."""
