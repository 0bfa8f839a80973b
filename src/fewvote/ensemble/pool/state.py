"""A pool as named fields and the user's own models, for pickles that outlive changes to our classes."""

from typing import Any

from fewvote.ensemble.pool.ensembles import kind_of
from fewvote.ensemble.pool.member import Member
from fewvote.ensemble.pool.pool import Pool


def pool_state(pool: Pool) -> dict[str, Any]:
    members = [
        {"name": member.name, "model": member.model, "codes": member.codes, "features": member.features}
        for member in pool.members
    ]
    return {
        "members": members,
        "classes": pool.classes,
        "weights": pool.weights,
        "hard": pool.hard,
        "parent": pool.parent,
        "steps": list(pool.steps),
        "columns": pool.columns,
    }


def pool_from_state(state: dict[str, Any]) -> Pool:
    kind = Pool if state["parent"] is None else kind_of(state["parent"])
    return kind(
        members=[Member(one["name"], one["model"], one["codes"], one["features"]) for one in state["members"]],
        classes=state["classes"],
        weights=state["weights"],
        hard=state["hard"],
        parent=state["parent"],
        steps=state["steps"],
        columns=state["columns"],
    )
