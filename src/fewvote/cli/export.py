"""fewvote export"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewvote.cli import options as shared
from fewvote.errors import InputError


def export(
    model: Annotated[Path, Argument(help="A .fewvote file saved by shrink.", show_default=False)],
    out: Annotated[Path, Argument(help="An .onnx file, or an .h file for C.", show_default=False)],
    name: Annotated[str | None, Option(help="What the C names start with. Default: the name of OUT.")] = None,
    inputs: Annotated[
        str | None, Option(help="For ONNX: matrix (the default), or columns for one input a column, text included.")
    ] = None,
) -> None:
    """Write a saved small model as ONNX or as one C99 header."""
    suffix = out.suffix.lower()
    if suffix not in (".onnx", ".h"):
        raise InputError(f"Cannot tell the format of {out}. End its name in .onnx, or in .h for C.")
    if name is not None and suffix != ".h":
        raise InputError(f"--name is for C headers, but {out} is ONNX. Leave it out.")
    if inputs is not None and suffix != ".onnx":
        raise InputError(f"--inputs is for ONNX, but {out} is a C header. Leave it out.")
    shared.check_outputs([out], [model])

    from fewvote.data.files.suffixes import is_pickle
    from fewvote.loading import load
    from fewvote.shrinking.result import SmallModel

    if is_pickle(model) or model.suffix.lower() == ".skops":
        raise InputError(f"{model} is not a .fewvote file. Make one with `fewvote shrink --model`, and export that.")
    small = load(model)
    if not isinstance(small, SmallModel):
        raise InputError(f"{model} holds a {type(small).__name__}, but only trees saved by shrink can be exported.")
    if suffix == ".h":
        small.to_c(out, name)
    else:
        small.to_onnx(out, "matrix" if inputs is None else inputs)
