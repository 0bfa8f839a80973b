"""Open a saved model of any kind."""

from pathlib import Path
from typing import Any

from fewvote.data.files.suffixes import is_pickle
from fewvote.errors import InputError
from fewvote.model.archive import is_model_file, unpack
from fewvote.model.file_format import model_from_fields
from fewvote.runtime.extras import needing_full_install
from fewvote.shrinking.result import standalone_model


@needing_full_install()
def load(path: Any, trust_pickle: bool = False) -> Any:
    """Open a file written by `save`. It is checked in full, and no code in it is run.

    With `trust_pickle`, also open a pickle or joblib file of any version of fewvote, which does run its code.
    """
    path = Path(path)
    if is_pickle(path) or (trust_pickle and path.suffix != ".fewvote" and not is_model_file(path)):
        from fewvote.data.files.pickles import read_estimator

        return read_estimator(path, trust_pickle)
    with unpack(path) as (manifest, arrays):
        if manifest["kind"] in ("model", "forest"):
            return standalone_model(model_from_fields(manifest, arrays))
        if manifest["kind"] == "blend":
            from fewvote.blending.result import Blend  # its rules need Numba, which is slow to import

            return Blend.from_file(manifest, arrays)
        raise InputError(f"its kind is {manifest['kind']!r}")
