"""From raw rows to the features that a model takes."""
