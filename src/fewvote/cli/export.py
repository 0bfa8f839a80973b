"""fewvote export"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewvote.cli import options as shared
from fewvote.errors import InputError

# For each ending, the method that writes it and the options that it takes.
FORMATS = {
    ".onnx": ("to_onnx", {"inputs"}),
    ".h": ("to_c", {"name"}),
    ".sql": ("to_sql", {"table", "dialect"}),
    ".mjs": ("to_js", set()),
}


def export(
    model: Annotated[Path, Argument(help="A .fewvote file saved by shrink.", show_default=False)],
    out: Annotated[Path, Argument(help="An .onnx, .sql or .mjs file, or an .h file for C.", show_default=False)],
    name: Annotated[str | None, Option(help="What the C names start with. Default: the name of OUT.")] = None,
    inputs: Annotated[
        str | None, Option(help="For ONNX: matrix (the default), or columns for one input a column, text included.")
    ] = None,
    table: Annotated[str | None, Option(help="For SQL: the table that it reads. Default: rows.")] = None,
    dialect: Annotated[
        str | None, Option(help="For SQL: duckdb (the default), sqlite, postgres, spark, bigquery or snowflake.")
    ] = None,
) -> None:
    """Write a saved small model as ONNX, one C99 header, one SQL query or one JavaScript module."""
    if out.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot tell the format of {out}. End its name in .onnx, .sql or .mjs, or in .h for C.")
    method, own_options = FORMATS[out.suffix.lower()]
    options = {"name": name, "inputs": inputs, "table": table, "dialect": dialect}
    given = {option: value for option, value in options.items() if value is not None}
    for option in sorted(given.keys() - own_options):
        suffix = next(suffix for suffix, (_, own) in FORMATS.items() if option in own)
        raise InputError(f"--{option} is for {suffix} files, but {out} is none. Leave it out.")
    shared.check_outputs([out], [model])

    from fewvote.data.files.suffixes import is_pickle
    from fewvote.loading import load
    from fewvote.shrinking.result import SmallModel

    if is_pickle(model) or model.suffix.lower() == ".skops":
        raise InputError(f"{model} is not a .fewvote file. Make one with `fewvote shrink --model`, and export that.")
    small = load(model)
    if not isinstance(small, SmallModel):
        raise InputError(f"{model} holds a {type(small).__name__}, but only trees saved by shrink can be exported.")
    getattr(small, method)(out, **given)
