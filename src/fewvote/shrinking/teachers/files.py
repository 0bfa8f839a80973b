"""Users' models on disk. A booster's own file holds no code, and its own library reads it."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fewvote.data.files.pickles import read_estimator
from fewvote.errors import InputError
from fewvote.shrinking.teachers.onnx_model import OnnxModel, is_onnx

HEAD_BYTES = 4096
UBJSON_END = re.compile(rb"\x07version\[.{0,40}\}\s*\Z", re.DOTALL)  # its keys are sorted, and this is the last
CATBOOST_FIELDS = (b'"ctr_data"', b'"features_info"', b'"model_info"', b'"oblivious_trees"')


def read_model(path: Path, trusts_pickles: bool) -> Any:
    """Native files are told by their contents, since they go by many names."""
    if is_onnx(path):
        return OnnxModel(path)
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES).removeprefix(BOM_UTF8).lstrip()
    if head.startswith(b"CBM1"):
        return _read_with("CatBoost", path, lambda: _catboost(path, "cbm"))
    if head.startswith(b"{") and any(field in head for field in CATBOOST_FIELDS):
        return _read_with("CatBoost", path, lambda: _catboost(path, "json"))
    if head.startswith(b"{"):
        return _read_with("XGBoost", path, lambda: _xgboost(path))
    if head.split()[:1] == [b"tree"]:
        return _read_with("LightGBM", path, lambda: _lightgbm(path))
    return read_estimator(path, trusts_pickles)


def _read_with(library: str, path: Path, read: Callable[[], Any]) -> Any:
    if find_spec(library.lower()) is None:
        raise InputError(f"{path} looks like a model of {library}'s, which must read it: pip install {library.lower()}")
    try:
        return read()
    except Exception as error:  # each library has errors of its own
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"Cannot open {path}: it is damaged, or is no model of {library}'s ({cause}).") from error


def _catboost(path: Path, format: str) -> Any:
    from catboost import CatBoost

    if format == "json":
        json.loads(path.read_bytes())  # CatBoost would take half a file for a whole one
    return CatBoost().load_model(str(path), format)


def _xgboost(path: Path) -> Any:
    from xgboost import Booster

    data = path.read_bytes().removeprefix(BOM_UTF8).lstrip()
    # XGBoost reads past the end of a binary file that is cut short, and may end the whole process.
    if data.startswith(b"{L") and not UBJSON_END.search(data[-HEAD_BYTES:]):
        raise InputError("it is cut short")
    return Booster(model_file=bytearray(data))


def _lightgbm(path: Path) -> Any:
    from lightgbm import Booster

    # LightGBM ends the whole process on a file that is cut short, or whose line ends were changed.
    text = path.read_text("utf-8-sig").lstrip()
    if "\nend of trees" not in text:
        raise InputError("it is cut short")
    return Booster(model_str=text)
