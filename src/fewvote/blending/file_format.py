"""A blend's fields, to and from a model file and a pickle's plain data."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from fewvote.blending.report import BlendReport
from fewvote.errors import InputError
from fewvote.model.arrays import Arrays, Fields
from fewvote.model.classes import check_classes, classes_from_json, classes_to_json
from fewvote.model.zipped import pack
from fewvote.rules.base import all_rules, rule_from_state, rule_state
from fewvote.rules.cascade import Cascade
from fewvote.rules.decisions import decision_from

STATE_VERSION = 1
CASCADE = "cascade."  # starts the names of its arrays in a model file
FILE_COLUMNS: dict[str, Callable[[Any], Any]] = {"vote": lambda names: list(map(str, names)), "voter": str}
# The stored names of the fields that are plain data already.
PLAIN = {
    "names": "names_",
    "left_out": "left_out_",
    "of": "n_members_in_",
    "votes": "takes_votes",
    "members_axis": "members_axis",
    "scoring": "scoring_",
    "wants_labels": "wants_labels",
}


def to_bytes(blend: Fields) -> bytes:
    rule = blend["rule_"]
    decision = blend["decision_"]
    cascade = blend["cascade_"]
    manifest = {
        "kind": "blend",
        "rule": rule.name,
        "classes": None if blend["classes_"] is None else classes_to_json(blend["classes_"]),
        "options": rule.get_options(),
        "decision": decision and decision.name,
        "file_columns": blend["file_columns"],
        "min_confidence": blend["min_confidence_"],
    }
    arrays = rule.get_arrays(len(cascade.whole_members if cascade else blend["indices_"]))
    arrays["indices"] = blend["indices_"]
    arrays |= asdict(decision) if decision else {}
    arrays |= {CASCADE + name: array for name, array in asdict(cascade).items()} if cascade else {}
    return pack(manifest | {key: blend[field] for key, field in PLAIN.items()}, arrays)


def from_file(manifest: Fields, arrays: Arrays) -> Fields:
    """From numbers that may be damaged. Format 1 lacks the keys that have defaults here."""
    indices = arrays["indices"].astype(np.intp)
    n_members_in = int(manifest["of"])
    if not (_are_ascending_positions(indices, n_members_in) and _are_names(manifest["names"], len(indices))):
        raise InputError("its list of members is impossible")
    classes = None if manifest["classes"] is None else check_classes(classes_from_json(manifest["classes"]))
    columns = _columns(classes)
    stages = {name.removeprefix(CASCADE): array for name, array in arrays.items() if name.startswith(CASCADE)}
    cascade = Cascade.from_arrays(stages, len(indices), len(columns)) if stages else None
    n_combined = len(cascade.whole_members if cascade else indices)
    kind = all_rules()[manifest["rule"]]
    return {
        "names_": manifest["names"],
        "indices_": indices,
        "n_members_in_": n_members_in,
        "classes_": classes,
        "takes_votes": bool(manifest["votes"]),
        "rule_": kind.from_arrays(arrays, n_combined, columns, **manifest.get("options", {})),
        "decision_": decision_from(manifest.get("decision"), arrays, len(columns)),
        "scoring_": manifest.get("scoring"),
        "wants_labels": manifest.get("wants_labels"),
        "left_out_": tuple(map(str, manifest.get("left_out", ()))),
        "cascade_": cascade,
        "min_confidence_": _min_confidence(manifest.get("min_confidence"), classes),
        "members_axis": int(bool(manifest.get("members_axis"))),
        "file_columns": _file_columns(manifest.get("file_columns", {})),
    }


def to_state(blend: Fields) -> Fields:
    decision = blend["decision_"]
    return {
        "version": STATE_VERSION,
        "indices": blend["indices_"],
        "classes": blend["classes_"],
        "rule": rule_state(blend["rule_"]),
        "report": None if blend["report_"] is None else asdict(blend["report_"]),
        "decision": decision and decision.name,
        "decision_arrays": asdict(decision) if decision else {},
        "cascade": blend["cascade_"] and asdict(blend["cascade_"]),
        "file_columns": blend["file_columns"],
        "min_confidence": blend["min_confidence_"],
    } | {key: blend[field] for key, field in PLAIN.items()}


def from_state(state: Fields) -> Fields:
    if state["version"] > STATE_VERSION:
        raise InputError(f"This blend was pickled in version {state['version']}, by a newer fewvote.")
    return {
        "indices_": state["indices"],
        "classes_": state["classes"],
        "rule_": rule_from_state(state["rule"]),
        "report_": state["report"] and BlendReport.from_fields(state["report"]),
        "decision_": decision_from(state["decision"], state["decision_arrays"], len(_columns(state["classes"]))),
        "cascade_": state["cascade"] and Cascade(**state["cascade"]),
        "file_columns": state.get("file_columns", {}),
        "min_confidence_": state.get("min_confidence"),
    } | {field: state[key] for key, field in PLAIN.items()}


def _columns(classes: np.ndarray | None) -> np.ndarray:
    """Numbers take one column of a profile."""
    return np.arange(1) if classes is None else classes


def _min_confidence(saved: Any, classes: np.ndarray | None) -> float | None:
    if saved is not None and (classes is None or not np.isfinite(float(saved))):
        raise InputError("its threshold for deferring is impossible")
    return None if saved is None else float(saved)


def _file_columns(saved: Fields) -> Fields:
    return {name: read(saved[name]) for name, read in FILE_COLUMNS.items() if name in saved}


def _are_ascending_positions(indices: np.ndarray, n_members: int) -> bool:
    if indices.ndim != 1 or len(indices) == 0:
        return False
    return bool((np.diff(indices, prepend=-1, append=n_members) > 0).all())


def _are_names(names: Any, n_members: int) -> bool:
    if names is None:
        return True
    return len(set(names)) == len(names) == n_members and all(isinstance(name, str) for name in names)
