"""fewvote shrink"""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fewvote.cli import options as shared
from fewvote.cli.console import keeping_stdout_clean, say, say_reading, show
from fewvote.data.files.suffixes import check_model_name, is_pickle
from fewvote.errors import InputError

TREES = 256
UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def shrink(
    data: Annotated[Path | None, Argument(help="A CSV, JSON, Parquet or Excel table.", show_default=False)] = None,
    target: Annotated[str | None, Option(help="The column of labels or numbers. Optional with --model.")] = None,
    example: Annotated[
        str | None, Option(help="Bundled data instead: digits, wine, iris, breast_cancer or diabetes.")
    ] = None,
    model: Annotated[
        Path | None, Option(help="Your pickled model, a booster's file or an ONNX file. Default: train one.")
    ] = None,
    validation: Annotated[Path | None, Option(help="Rows that the model never saw, to measure its score.")] = None,
    method: Annotated[str, Option(help="auto, net, refit (new trees), first, or the name of a pruner.")] = "auto",
    max_members: Annotated[int | None, Option(help="Keep at most this many members.")] = None,
    max_nodes: Annotated[int | None, Option(help="Keep at most this many tree nodes.")] = None,
    max_size: Annotated[str | None, Option(help="The largest model file, such as 200kB.")] = None,
    max_flash: Annotated[str | None, Option(help="The most flash for the C export, such as 30kB.")] = None,
    max_cycles: Annotated[int | None, Option(help="The most cycles for one prediction on --device.")] = None,
    max_stack: Annotated[str | None, Option(help="The most stack for one prediction, such as 300.")] = None,
    device: Annotated[str, Option(help="What flash, cycles and stack are for: cortex-m0 or avr.")] = "cortex-m0",
    max_drop: Annotated[
        float | None,
        Option(help="The most score to give up. Default: 0.005, or 2% of a regressor's error if --scoring names one."),
    ] = None,
    scoring: Annotated[
        str | None, Option(help="What --max-drop watches, such as roc_auc or mae. Default: accuracy or r2.")
    ] = None,
    segments: Annotated[
        list[str] | None, Option(help="A column whose every value must keep --max-drop; repeat it.", metavar="COLUMN")
    ] = None,
    monotonic: Annotated[
        list[str] | None,
        Option(
            help="Such as income:-1 or debt:1; repeat it, or say none. Default: as the model is.", metavar="COLUMN:SIGN"
        ),
    ] = None,
    missing: Annotated[float | None, Option(help="What marked a gap for XGBoost, whose files forget it.")] = None,
    task: shared.Task = None,
    trees: Annotated[int | None, Option(min=1, help=f"Trees to train without --model. Default: {TREES}.")] = None,
    rows: Annotated[str, Option(help="What DATA is to --model: auto, train or held_out.")] = "auto",
    validation_rows: Annotated[str, Option(help="held_out skips the test that --validation is new.")] = "auto",
    out: Annotated[Path | None, Option(help="Save the small model here, such as small.fewvote.")] = None,
    groups: shared.Groups = None,
    time: shared.Time = None,
    ignore: shared.Ignore = None,
    keep: shared.Keep = None,
    page: shared.Page = None,
    as_json: shared.Json = False,
    trust_pickle: shared.TrustPickle = False,
    seed: shared.Seed = 0,
    jobs: shared.Jobs = None,
    scheduler: shared.Scheduler = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = "utf-8",
    skip_rows: shared.SkipRows = None,
    header: shared.Header = None,
    sheet: shared.Sheet = None,
) -> None:
    """Make a classifier or regressor small, and show what that costs."""
    shared.check_outputs([out, page], [data, model, validation])
    if out is not None and not is_pickle(out):
        check_model_name(out)
    if model is not None and example is not None:
        raise InputError("--example trains its own forest, so it cannot go with --model.")
    if model is None and missing is not None:
        raise InputError("--missing is for the --model of XGBoost. In DATA, leave a missing value empty.")
    if model is None and rows != "auto":
        raise InputError("--rows says what DATA is to --model. Without --model, leave it out.")
    if model is not None and trees is not None:
        raise InputError("--trees is the size of a new forest. To limit what is kept of --model, use --max-members.")
    if validation is None and validation_rows != "auto":
        raise InputError("--validation-rows says what --validation is. Without --validation, leave it out.")
    if time not in (None, "none") and (model is not None or validation is not None):
        raise InputError("--time says how to split DATA, which is not split with --model or --validation.")
    if groups not in (None, "none") and model is not None and validation is None:
        raise InputError("With --model, --groups is for the rows of --validation. Without it, use --ignore.")
    max_bytes = None if max_size is None else _parse_size(max_size, "--max-size")
    flash_bytes = None if max_flash is None else _parse_size(max_flash, "--max-flash")

    from fewvote.data.datasets import read_dataset
    from fewvote.data.files.pickles import write_pickle
    from fewvote.data.files.tables import TableFormat
    from fewvote.data.roles import NONE, Roles
    from fewvote.model.firmware import Firmware
    from fewvote.runtime.distributed import on_scheduler
    from fewvote.runtime.threads import use_threads
    from fewvote.shrinking import job
    from fewvote.shrinking.from_table import check_groups_apart, for_all_rows, for_model, for_new_forest
    from fewvote.shrinking.last_fit import fit_on_all_rows
    from fewvote.shrinking.teachers.files import read_model
    from fewvote.shrinking.teachers.missing_marker import with_marker

    job.check_method(method)
    Firmware(device)  # before a forest is trained for nothing
    table_format = TableFormat(separator, decimal, encoding, skip_rows, header, sheet)
    roles = Roles(groups, time if validation is None else NONE, ignore or (), keep or ())
    settings: dict[str, Any] = {
        "method": method,
        "max_members": max_members,
        "max_nodes": max_nodes,
        "max_bytes": max_bytes,
        "max_flash": flash_bytes,
        "max_cycles": max_cycles,
        "max_stack": None if max_stack is None else _parse_size(max_stack, "--max-stack"),
        "device": device,
        "segments": segments or (),
        "monotonic": monotonic and dict(map(_parse_direction, (one for one in monotonic if one != "none"))),
        "max_drop": max_drop,
        "exportable": out is not None and not is_pickle(out),
        "scoring": scoring,
        "random_state": seed,
    }
    with use_threads(jobs), on_scheduler(scheduler), keeping_stdout_clean():
        if model is None:
            check = partial(check_groups_apart, validation, table_format)
            dataset = read_dataset(data, target, example, table_format, roles, task, check)
            if data is not None:
                say_reading(dataset.options)
            arguments, notes = for_new_forest(dataset, validation, table_format, roles, trees or TREES, seed)
        elif data is None:
            raise InputError("With --model, give its DATA: rows like those that it was trained on.")
        else:
            fitted = read_model(model, trust_pickle)
            fitted = fitted if missing is None else with_marker(fitted, missing)
            arguments, notes = for_model(fitted, data, target, validation, table_format, roles, task)
            arguments["rows"] = rows
            say_reading({"target": [target] if target else [], "task": arguments["task"]})
        if validation is not None:
            arguments["validation_rows"] = validation_rows
        small = job.shrink(**arguments, **settings)
        small.report_.notes += notes
        if model is None and out is not None and dataset.structure.times is not None:
            small = fit_on_all_rows(small, partial(job.shrink, **for_all_rows(dataset, trees or TREES, seed)), settings)
    if out is not None:
        write_pickle(small.without_report(), out) if is_pickle(out) else small.save(out)
    show(small.report_, as_json, page)
    say("Nothing was saved: add --out small.fewvote to keep the model." if out is None else f"Saved {out}.")


def _parse_direction(text: str) -> tuple[str, int]:
    name, _, sign = text.rpartition(":")
    if not name or sign not in ("1", "+1", "-1"):
        raise InputError(f"--monotonic takes a column and a direction, such as income:-1 or debt:1, not {text!r}.")
    return name, int(sign)


def _parse_size(text: str, option: str) -> int:
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*((?:[kmg]i?)?)b?\s*", text.lower())
    if found is None:
        raise InputError(f"{option} takes a size such as 50000, 200kB or 1.5MiB, not {text!r}.")
    return int(float(found[1]) * UNITS[found[2]])
