"""Which pruning method is best for this ensemble, at which size."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fewvote.data.labels import as_target
from fewvote.data.splits.folds import hold_out
from fewvote.data.splits.groups import groups_with_copies
from fewvote.ensemble.leakage.detection import require_no_leakage
from fewvote.ensemble.pruning.base import BuiltInPruner
from fewvote.ensemble.pruning.keep import weigh
from fewvote.ensemble.pruning.methods import create_pruner
from fewvote.ensemble.pruning.methods import methods as all_methods
from fewvote.errors import Argument, InputError, InputTypeError
from fewvote.measures.scoring import Z95, Scorer
from fewvote.profile import DecisionProfile, Labelled, as_profile
from fewvote.rules import Mean, Rule
from fewvote.rules.base import as_rule
from fewvote.runtime.checks import check_count
from fewvote.runtime.progress import track
from fewvote.runtime.threads import use_threads
from fewvote.shrinking.search.original import Original, is_known_new
from fewvote.studying.compare_report import ComparisonReport

RANDOM_DRAWS = 20


def compare_pruners(
    estimators: Any,
    X: Any,
    y: Any,
    *,
    validation: Any = None,
    methods: Sequence[Any] | None = None,
    sizes: Sequence[int] = (4, 8, 16, 32),
    scoring: Any = "accuracy",
    sample_weight: Any = None,
    rows: str = "auto",
    validation_rows: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> ComparisonReport:
    """Score pruning methods at several sizes on rows that played no part in the choice.

    `estimators` is a fitted ensemble or a list of fitted models; or it is None, and X is a profile. Methods are
    names or built-in pruners (default: every name). They prune on X and are scored on `validation`, or without it,
    on one half of X each. The members predict each row once.
    """
    sizes = [check_count(size, "Each size") for size in np.ravel(sizes).tolist()]
    pruners = _pruners(methods, random_state)
    if not sizes or not pruners:
        raise InputError("Give at least one method and at least one size.")
    known_new = is_known_new(validation_rows)
    default: Rule
    unseen = False
    with use_threads(n_jobs):
        if estimators is None:
            choosing = Labelled.of(X, y, sample_weight)
            models = None
            default = Mean()
            weights = None
            scored = None if validation is None else _validation_like(choosing.profile, *validation)
            groups = None
        else:
            original = Original(estimators, X, as_target(y), sample_weight, rows, None)
            pool = original.require_pool()
            choosing = original.rows.data
            if original.leakage.has_training_rows and validation is None:
                raise InputError(
                    "X is the training set, so scores need held-out rows: pass ",
                    Argument("validation", ("X", "y")),
                    ".",
                )
            choosing.profile = pool.profile(original.rows.prepared, require_no_leakage(original.leakage))
            models = pool.models
            default = pool.default_rule()
            weights = pool.weights
            if validation is None:
                given = original.rows
                scored = None
                unseen = original.leakage.checked or rows == "held_out"
            else:
                given = original.validation_rows(validation, known_new)
                if given.y is None:
                    raise InputError("Methods are scored on labels: pass ", Argument("validation", ("X", "y")), ".")
                scored = given.data
                unseen = given.unseen
            groups = groups_with_copies(given.X, given.data.y, given.groups)
        choosing = choosing.cached()
        if scored is None:
            halves = hold_out(choosing.y, 0.5, random_state, groups)
            scored = choosing.take(halves[1])
            choosing = choosing.take(halves[0])
            groups = None if groups is None else groups[halves[1]]
        bench = _Bench(choosing, scored.cached(), Scorer.of(scoring, choosing.profile.classes), default, weights)
        table = {}
        for name, pruner in track(pruners.items(), len(pruners), "Comparing methods"):
            choose = pruner.chooser(choosing, models)
            table[name] = [bench.score(*choose(size), pruner.rule) for size in sizes]
        seeds = check_random_state(random_state).randint(2**31 - 1, size=RANDOM_DRAWS)
        draws = [create_pruner("random", random_state=seed).chooser(choosing, models) for seed in seeds]
        at_random = [float(np.mean([bench.score(*draw(size)) for draw in draws])) for size in sizes]
        everyone = np.arange(choosing.profile.n_members)
        full = bench.proba(everyone, np.ones(len(everyone)))
        truth = scored.y, scored.sample_weight
        noise = Z95 * float(np.linalg.norm(bench.scorer.errors(full, *truth, groups)))
    notes = ["The best of many scores on the same rows has a slight optimistic bias."]
    if not unseen:
        notes.append("The members could not be tested for these rows. If they saw them, the scores are too good.")
    return ComparisonReport(
        notes, bench.scorer.name, len(scored.y), sizes, table, at_random, bench.scorer(full, *truth), noise, unseen
    )


class _Bench:
    def __init__(self, choosing: Labelled, scored: Labelled, scorer: Scorer, rule: Rule, weights: Any) -> None:
        self.choosing = choosing
        self.scored = scored
        self.scorer = scorer
        self.rule = rule
        self.weights = np.ones(choosing.profile.n_members) if weights is None else weights

    def proba(self, chosen: np.ndarray, weights: np.ndarray, rule: Any = None) -> np.ndarray:
        rule = as_rule(rule or self.rule)
        data = self.choosing
        indices, _ = weigh(chosen, weights, self.weights, rule)
        rule.fit(data.profile.select(indices), data.profile.classes[data.y], data.sample_weight)
        return rule.predict_proba(self.scored.profile.select(indices))

    def score(self, chosen: np.ndarray, weights: np.ndarray, rule: Any = None) -> float:
        return self.scorer(self.proba(chosen, weights, rule), self.scored.y, self.scored.sample_weight)


def _validation_like(like: DecisionProfile, profile: Any, y: Any, sample_weight: Any = None) -> Labelled:
    profile = as_profile(profile)
    if profile.shape[::2] != like.shape[::2]:
        raise InputError(
            f"The validation profile has shape {profile.shape}, but X has {like.shape}; "
            "both need the same members and classes."
        )
    profile = profile.with_members(like.names) if like.named else profile
    return Labelled.of(profile.with_classes(like.classes), y, sample_weight)


def _pruners(methods: Any, random_state: Any) -> dict[str, BuiltInPruner]:
    if methods is None:
        methods = [name for name in all_methods() if name != "random"]
    if isinstance(methods, str | BuiltInPruner):
        raise InputTypeError(f"methods must be a list, such as [{methods!r}].")
    pruners = {" ".join(str(method).split()): _as_pruner(method, random_state) for method in methods}
    if len(pruners) < len(methods):
        raise InputError("Two of the methods have the same name; give each once.")
    return pruners


def _as_pruner(method: Any, random_state: Any) -> BuiltInPruner:
    if isinstance(method, str):
        return create_pruner(method, random_state=random_state)
    if getattr(type(method), "prune_", None) is not BuiltInPruner.prune_:
        raise InputTypeError(f"A method is a name or a built-in pruner, which may have your metric, not {method!r}.")
    return copy(method).set_params(random_state=random_state if method.random_state is None else method.random_state)
