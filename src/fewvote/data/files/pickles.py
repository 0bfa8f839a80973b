"""Users' scikit-learn models on disk."""

from pathlib import Path
from typing import Any

from fewvote.data.files.suffixes import PICKLES
from fewvote.errors import Argument, InputError
from fewvote.runtime.atomic import atomic_path
from fewvote.runtime.extras import require


def read_estimator(path: Path, trusted: bool) -> Any:
    """A pickle, joblib or skops file."""
    path.stat()
    if path.suffix.lower() == ".skops":
        return _read_skops(path, trusted)
    if path.suffix.lower() == ".fewvote":
        raise InputError(f"{path} is already shrunk. Pass the original model, as a pickle, joblib or skops file.")
    if path.suffix.lower() == ".onnx":
        raise InputError(f"{path} is an ONNX file. Give it to `fewvote shrink --model`, or run it in ONNX Runtime.")
    if not trusted:
        raise InputError(
            f"Opening a pickle such as {path} runs any code inside it. If you trust it, pass ",
            Argument("trust_pickle", True),
            ".",
        )
    import joblib

    try:
        return joblib.load(path)
    except Exception as error:  # unpickling can raise anything
        raise InputError(
            f"Cannot open {path}: it is damaged, is not a pickle, or needs other library versions ({error!r})."
        ) from error


def write_pickle(model: Any, path: Path) -> None:
    """Compressed if the name ends in .gz or the like. A plain .pkl opens with `pickle.load` too."""
    import pickle

    import joblib

    with atomic_path(path) as draft:
        if path.suffix.lower() in PICKLES:
            draft.write_bytes(pickle.dumps(model, protocol=5))
        else:
            joblib.dump(model, draft)


def _read_skops(path: Path, trusted: bool) -> Any:
    from zipfile import BadZipFile

    from fewvote.data.files.tree_safety import TREE_TYPE, find_unsafe_trees

    skops = require("skops.io", extra="skops")
    try:
        types = skops.get_untrusted_types(file=path)
    except (BadZipFile, KeyError, ValueError, TypeError) as error:
        raise InputError(f"Cannot open {path}: it is damaged or not a skops file.") from error
    unknown = [name for name in types if name != TREE_TYPE]
    if unknown and not trusted:
        raise InputError(
            f"{path} holds types that skops does not trust ({', '.join(unknown)}). If you do, pass --trust-pickle."
        )
    try:
        model = skops.load(path, trusted=types)
        fault = None if trusted else find_unsafe_trees(model)
    except Exception as error:  # as when unpickling
        raise InputError(f"Cannot open {path}: it is damaged, or needs other library versions ({error!r}).") from error
    if fault:
        raise InputError(f"{path} {fault}")
    return model
