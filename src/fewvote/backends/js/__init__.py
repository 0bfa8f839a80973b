"""A model as one ES module."""
