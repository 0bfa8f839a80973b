"""What a model's own encoders know of its text columns. A file alone cannot tell the code `01` from a number."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline


def encoded_text(part: Any) -> Iterator[tuple[str, list[str]]]:
    """The columns that encoders, at any depth of a model, learned as text, each with its categories."""
    if isinstance(part, list | tuple):
        for inner in part:
            yield from encoded_text(inner)
    elif isinstance(part, Pipeline) and len(part) > 1 and isinstance(part[0], SimpleImputer):
        # An imputer passes its columns on in their order, but without their names.
        yield from _text_categories(part[0], part[1])
        yield from encoded_text(part.steps)
    elif isinstance(part, BaseEstimator):
        yield from _text_categories(part, part)
        yield from encoded_text(list(vars(part).values()))


def _text_categories(reader: Any, encoder: Any) -> Iterator[tuple[str, list[str]]]:
    names, categories = getattr(reader, "feature_names_in_", ()), getattr(encoder, "categories_", ())
    for name, values in zip(names, categories, strict=True) if len(names) == len(categories) else ():
        if words := [str(value) for value in values if isinstance(value, str)]:
            yield name, words
