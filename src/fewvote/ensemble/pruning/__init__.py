"""Pruners: scikit-learn classifiers that keep a few members of an ensemble."""
