"""A split by time holds out the rows that matter most, so the model that is saved learns those too."""

from collections.abc import Callable
from typing import Any

from fewvote.errors import InputError
from fewvote.shrinking.result import SmallModel
from fewvote.shrinking.search.candidate import ALL, FIRST
from fewvote.shrinking.students.plans import NET, TREES

LIMITS = ("max_members", "max_nodes", "max_bytes", "max_flash", "max_cycles", "max_stack")


def fit_on_all_rows(small: SmallModel, shrink: Callable[..., SmallModel], settings: dict[str, Any]) -> SmallModel:
    """A model of the same kind and size from `shrink`, which has all the rows. It takes over the report."""
    report = small.report_
    method = FIRST if report.method == ALL else "auto" if "+" in report.method else report.method
    size: dict[str, Any] = {}
    if settings["max_drop"] is not None or all(settings[limit] is None for limit in LIMITS):  # it was searched for
        size = {"max_flash": small.n_flash_} if method in (NET, TREES, "auto") else {"max_members": small.n_members_}
    settings = settings | {"method": method, "max_drop": None}
    try:
        final = shrink(**settings | size)
    except InputError:  # the latest rows may bring categories for which that size has no room
        final = shrink(**settings)
    final.report_.after.quality = report.after.quality
    report.after = final.report_.after
    report.notes.append(
        "The saved model was then fitted again, on all the rows. Its sizes are its own, but the scores come from "
        "before that last fit."
    )
    final.report_ = report
    return final
