"""Which families of small models a method and some limits allow."""

from contextlib import suppress
from typing import Any

from fewvote.ensemble.pool import Pool
from fewvote.errors import Argument, InputError
from fewvote.measures.scoring import Scorer
from fewvote.shrinking.search.candidate import FIRST, Candidates
from fewvote.shrinking.search.either import StudentsOrTrees
from fewvote.shrinking.search.limits import Limits
from fewvote.shrinking.search.members import WholeMembers
from fewvote.shrinking.search.original import Original
from fewvote.shrinking.search.peers import StudentsOrMembers
from fewvote.shrinking.search.students import Students
from fewvote.shrinking.students.plans import NET, TREES
from fewvote.shrinking.teachers.forest import is_forest

STUDENTS = {"auto": (NET, TREES), TREES: (TREES,), NET: (NET,)}


def find_candidates(original: Original, method: str, scorer: Scorer, random_state: Any, limits: Limits) -> Candidates:
    def members(method: str) -> Candidates:
        if limits.nodes and not original.require_pool().has_plain_trees:
            raise InputError(
                Argument("max_nodes"),
                " counts the nodes of trees, and these members are not plain trees; use ",
                Argument("max_members"),
                " or ",
                Argument("max_bytes"),
                ".",
            )
        return WholeMembers(original, method, scorer, random_state, limits)

    pool = original.pool
    if method not in STUDENTS:
        return members(method)
    if method == NET and (limits.nodes or limits.members):
        raise InputError("A net has no nodes or members to limit; use ", Argument("max_flash"), " instead.")
    if method == "auto" and pool is not None and (not original.can_teach or _asks_for_members(pool, limits)):
        return members(_best_pruner(original, pool))
    students = Students(original, STUDENTS[method], random_state)
    if method != NET and original.handover.forest is not None and pool is not None:
        return StudentsOrTrees(original, students, members(FIRST))
    if method == "auto" and pool is not None and not (limits.nodes or limits.members):
        with suppress(InputError):  # members may be too large, or their own training rows cannot rank them
            return StudentsOrMembers(original, students, members(_best_pruner(original, pool)))
    return students


def _asks_for_members(pool: Pool, limits: Limits) -> bool:
    return not is_forest(pool) and bool(pool.has_plain_trees if limits.nodes else limits.members)


def _best_pruner(original: Original, pool: Pool) -> str:
    cannot_rank = original.leakage.has_training_rows and original.leakage.in_bag is None
    # Bagged members are alike, so the first few are a fair draw.
    if original.y is None or pool.ordered or (pool.bagged and cannot_rank):
        return FIRST
    return "error_ambiguity" if pool.bagged else "brier"
