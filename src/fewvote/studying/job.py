"""Which members and rules win, by repeated cross-validation."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fewvote.data.find_task import task_of
from fewvote.data.labels import as_target
from fewvote.data.roles import Roles, columns_of_rows, find_structure, guess_target
from fewvote.data.splits.groups import duplicate_groups
from fewvote.data.splits.structure import Structure
from fewvote.data.task import CLASSIFICATION, REGRESSION, Task
from fewvote.ensemble.pool.estimator_list import check_members, name_models
from fewvote.ensemble.pool.fitting import out_of_fold, training_data
from fewvote.ensemble.pool.models import ONLY_CLASSIFIERS, holds_fitted, unfitted_copy
from fewvote.errors import Argument, InputError
from fewvote.measures import confusion_matrices, diversity, pairwise, vote_variance
from fewvote.measures.scoring import Scorer
from fewvote.model.columns import Columns
from fewvote.profile import DecisionProfile
from fewvote.questions import Options, Question, settle
from fewvote.rules import OWA
from fewvote.rules.base import RULES, Rule, as_rule
from fewvote.runtime.checks import check_count
from fewvote.runtime.progress import track
from fewvote.runtime.threads import use_threads
from fewvote.studying.classifiers import classifier_names, named_classifiers
from fewvote.studying.fold_scorer import FoldScorer, takes_every_combination
from fewvote.studying.lineup import blank_columns, default_features, subsets
from fewvote.studying.plan import Plan
from fewvote.studying.report import Entry, StudyReport
from fewvote.studying.verdict import verdict_of

DEFAULT_RULES = ("mean", "weighted_sum", "median", "minimum", "maximum", "product", "trimmed_mean", "majority", "borda")
SCORES = ("accuracy", "f1_macro", "neg_log_loss")


@dataclass
class Study:
    """`profiles_` holds each repeat's out-of-fold outputs, for the rows at the positions `rows_`.

    Those are all the rows, unless the folds follow time: the earliest rows are never tested.
    `fold_scores_` holds columns with a row for each member or combination, repeat and fold.
    """

    report_: StudyReport
    profiles_: list[DecisionProfile]
    rows_: np.ndarray
    fold_scores_: dict[str, np.ndarray] = field(default_factory=dict)


def study(
    models: Any,
    X: Any,
    y: Any,
    *,
    rules: Sequence[Any] = DEFAULT_RULES,
    trained: bool = False,
    scoring: Any = SCORES,
    n_folds: int = 5,
    n_repeats: int = 3,
    max_combinations: int = 250,
    task: str | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    columns: Columns | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Study:
    """Compare classifiers, and each rule over combinations of them.

    `models` holds your own classifiers, or names such as "knn" and "svm", or is None for five mixed ones.
    Fixed rules and the weighted sum are tried on every subset of them, or on a seeded sample of `max_combinations`.
    Other rules that learn or have weights are tried on all members together; `trained=True` adds all that learn.
    `scoring` is one scorer or several, of which the first decides. Numbers are refused; `task="classification"`
    says that y's many whole numbers are classes.

    Rows of one of the `groups` stay in one fold, and with `time` each fold is trained on earlier rows only. Both have
    a value for each row, or name a column of X. Without them, repeated ids and date order are looked for;
    "none" says that there are none. The columns named in `keep` are features, and those in `ignore` are not.
    """
    if hasattr(models, "shape"):
        raise InputError("The classifiers come first, as in study(models, X, y). For the default ones, pass None.")
    n_folds = check_count(n_folds, "n_folds", minimum=2)
    n_repeats = check_count(n_repeats, "n_repeats")
    with suppress(Question):  # which the features may yet settle
        check_classes(task_of(as_target(y), task), "y")
    X, y, sample_weight = training_data(None, X, y, sample_weight)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2 or len(y) < 2 * n_folds:
        raise InputError(f"A study needs two classes and two rows a fold, but y has {len(classes)} in {len(y)} rows.")
    # The command passes the structure of its table, some of whose columns X no longer has.
    roles = Roles(groups, time, _names(ignore), _names(keep))
    structure = groups if isinstance(groups, Structure) else _structure_of(X, y, columns, roles, task)
    random = check_random_state(random_state)
    plan = Plan.of(structure, codes, n_folds, n_repeats, random)
    if names := classifier_names(models, has_weights=sample_weight is not None):
        X, is_code, column_notes = default_features(X, codes, columns, structure)
        models = named_classifiers(names, is_code, min(len(train) for train, _ in plan.repeats[0]))
    else:
        X, column_notes = blank_columns(X, columns, structure)
    members = name_models(models)
    check_members(members)
    members = {name: unfitted_copy(model) for name, model in members.items()}
    if len(members) < 2 or any(map(holds_fitted, members.values())):
        raise InputError("A study needs at least two classifiers that it can fit afresh, so none may be frozen.")
    scorers = [Scorer.of(one, classes) for one in (scoring if isinstance(scoring, list | tuple) else [scoring])]
    if not scorers:
        raise InputError("A study needs at least one score, but scoring is empty.")
    named_rules = _name_rules(rules, trained)
    lineups = subsets(len(members), check_count(max_combinations, "max_combinations"), random)
    with use_threads(n_jobs):
        splits = [split for repeat in plan.repeats for split in repeat]
        outputs = out_of_fold(members, X, y, sample_weight, splits, classes, random)
        places = np.concatenate([test for _, test in splits]).reshape(len(plan.repeats), -1).argsort(axis=1)
        y = y[plan.rows]
        sample_weight = None if sample_weight is None else sample_weight[plan.rows]
        profiles = [outputs.take(repeat * len(y) + place) for repeat, place in enumerate(places)]
        fold_scorer = FoldScorer(profiles, plan, codes[plan.rows], sample_weight, scorers)
        singles = [fold_scorer.entry((i,), None, as_rule("mean")) for i in range(len(members))]
        combined = [
            fold_scorer.entry(lineup, name, rule)
            for lineup in track(lineups, len(lineups), "Scoring combinations")
            for name, rule in named_rules.items()
            if len(lineup) == len(members) or takes_every_combination(rule)
        ]
        perfect = scorers[0](np.eye(len(classes))[fold_scorer.y], fold_scorer.y, sample_weight)
        row = profiles[0].proba.var(axis=0).sum(axis=1).argmax()
        report = StudyReport(
            notes=_notes(len(members), lineups, named_rules, fold_scorer) + column_notes,
            scoring=[scorer.name for scorer in scorers],
            rule_names=list(named_rules),
            n_rows=len(codes),
            n_folds=plan.n_folds,
            n_repeats=len(plan.repeats),
            classes=classes,
            members=[entry for entry, _ in singles],
            combinations=sorted((entry for entry, _ in combined), key=lambda entry: -entry.mean[scorers[0].name]),
            verdict=verdict_of(_fold_scores(singles), _fold_scores(combined), perfect, scorers[0].bounds[0], len(y)),
            variance=vote_variance(profiles, y, sample_weight),
            diversity=diversity(profiles[0], y, sample_weight),
            disagreement=pairwise(profiles[0], y, "disagreement", sample_weight),
            confusion=confusion_matrices(profiles[0], y, sample_weight),
            example_row=int(plan.rows[row]),
            example_profile=profiles[0].proba[:, row],
            owa_weights=OWA().fit(profiles[0], y, sample_weight).weights_,
        )
        if structure.times is not None:  # other folds are stratified
            best = report.combinations[0]
            report.class_shift = fold_scorer.class_shift(best.members, named_rules[str(best.rule)])
    return Study(report, profiles, plan.rows, _by_fold(singles + combined, report.scoring))


def _structure_of(X: Any, y: np.ndarray, known: Columns | None, roles: Roles, task: str | None) -> Structure:
    columns = columns_of_rows(X, roles, known)
    if unknown := [name for name in (*roles.ignore, *roles.keep) if name not in columns]:
        raise InputError(f"X has no column {unknown[0]!r} to ignore or keep.")

    def read(options: Options) -> Structure:
        own = roles.adding(options)
        check_classes(task_of(y, options.get("task", task), lambda: guess_target(columns, y.astype(float), own)), "y")
        return find_structure(columns, y, own)

    structure = settle(read)
    if not columns:
        structure.keep_copies_together(duplicate_groups(X, y))
    return structure


def _names(given: Any) -> list[str]:
    return [given] if isinstance(given, str) else [str(name) for name in given]


def _fold_scores(entries: list[tuple[Entry, np.ndarray]]) -> np.ndarray:
    return np.array([scores[:, :, 0] for _, scores in entries])


def _by_fold(entries: list[tuple[Entry, np.ndarray]], scoring: list[str]) -> dict[str, np.ndarray]:
    scores = np.array([own for _, own in entries])
    places, repeats, folds = np.indices(scores.shape[:3]).reshape(3, -1)
    return {
        "members": np.array([" + ".join(entry.members) for entry, _ in entries])[places],
        "rule": np.array([entry.rule or "alone" for entry, _ in entries])[places],
        "repeat": repeats,
        "fold": folds,
    } | dict(zip(scoring, scores.reshape(len(places), -1).T, strict=True))


def check_classes(task: Task, title: str) -> None:
    if task == REGRESSION:
        raise InputError(
            f"{title} holds numbers. {ONLY_CLASSIFIERS} If they stand for classes, pass ",
            Argument("task", CLASSIFICATION),
            ".",
        )


def _name_rules(rules: Sequence[Any], trained: bool) -> dict[str, Rule]:
    rules = [rules] if isinstance(rules, str | Rule) else list(rules)
    rules += [name for name, kind in RULES.items() if trained and kind().learns]
    if not rules:
        raise InputError("A study needs at least one rule.")
    return {rule if isinstance(rule, str) else repr(rule): as_rule(rule) for rule in rules}


def _notes(n_members: int, lineups: list[tuple[int, ...]], rules: dict[str, Rule], scorer: FoldScorer) -> list[str]:
    plan = scorer.plan
    notes = []
    possible = 2**n_members - n_members - 1
    if len(lineups) < possible:
        notes.append(f"A seeded sample of {len(lineups):,} of the {possible:,} combinations was tried.")
    trained = [name for name, rule in rules.items() if rule.learns]
    if trained and not scorer.can_learn_in_every_fold:
        notes.append("In a fold of one group the weighted sum had no other rows to learn from, so it was the mean.")
    elif trained and plan.structure.times is None:
        subject = trained[0] if len(trained) == 1 else "Each trained rule"
        notes.append(f"{subject} learned from the other rows of each test fold. With all rows it may do better.")
    return [*notes, plan.description]
