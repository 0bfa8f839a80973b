"""Tell a model's or scikit-learn's refusal of the user's data from a bug of ours, without changing the error's type."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from types import FrameType


@contextmanager
def remembering_refusals() -> Iterator[None]:
    """For a task of joblib's, which drops an error's frames on the way back."""
    try:
        yield
    except Exception as error:
        vars(error)["_fewvote_refusal"] = explain_refusal(error)
        raise


def explain_refusal(error: Exception) -> str | None:
    """The message of an error that came from below the last frame of ours, in a model or scikit-learn; else None."""
    if "_fewvote_refusal" in vars(error):
        return vars(error)["_fewvote_refusal"]
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    foreign = list(takewhile(lambda frame: _package(frame) != "fewvote", reversed(frames)))
    for frame in reversed(foreign):
        owner = frame.f_locals.get("self")
        if any(hasattr(type(owner), method) for method in ("predict", "predict_proba", "transform")):
            return f"{type(owner).__name__} failed on these rows with {type(error).__name__}: {error}"
    is_refusal = isinstance(error, ValueError) and any(_package(frame) == "sklearn" for frame in foreign)
    return str(error) if is_refusal else None


def _package(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]
