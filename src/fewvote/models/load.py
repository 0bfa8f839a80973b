"""Open a model file of any kind."""

from typing import Any

from fewvote.io.model_file import unpack
from fewvote.models.blend import Blend
from fewvote.models.small import SmallForest

KINDS: dict[str, Any] = {"forest": SmallForest, "blend": Blend}


def load(path: Any) -> Any:
    """Open a file written by `save`. It is checked in full, and no code in it is run."""
    with unpack(path) as (manifest, arrays):
        return KINDS[manifest["kind"]].from_file(manifest, arrays)
