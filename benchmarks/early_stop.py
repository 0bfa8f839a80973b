"""`blend(early_stop=True)` with default settings, against the whole blend and against fixed sets of members.

    python benchmarks/early_stop.py DATA [--seeds 0 1 2 3 4]

DATA is as for blend.py. Each blend is fitted on a stratified half of the rows. The other half is asked through
`ask`, and every call is counted, abstentions included.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
from blend import PROBABILITIES, VOTES, read
from sklearn.model_selection import train_test_split
from timing import print_table

import fewvote as fv

SETS = ("cifar10_zoo", "llmjudge", "dog", "web")
MAX_SUBSET = 5


def asked(best: fv.Blend, profile: fv.DecisionProfile, costs: np.ndarray) -> tuple[np.ndarray, float]:
    """The labels, and the cost of an average row."""
    labels = np.array([*profile.classes, None], object)
    spent = []

    def get(member: str, rows: np.ndarray) -> np.ndarray:
        place = profile.names.index(member)
        votes = profile.votes[place, rows]
        spent.append(costs[place] * len(rows))
        return labels[votes] if profile.source.hard else profile.proba[place, rows]

    return best.ask(get, profile.n_samples), sum(spent) / profile.n_samples


def halves(profile: fv.DecisionProfile, y: np.ndarray, seed: int) -> Iterator[tuple[fv.DecisionProfile, np.ndarray]]:
    for rows in train_test_split(np.arange(len(y)), test_size=0.5, stratify=y, random_state=seed):
        yield profile.take(rows), y[rows]


def equal_costs(profile: fv.DecisionProfile, y: np.ndarray, seed: int) -> list[float]:
    (train, y_train), (test, y_test) = halves(profile, y, seed)
    start = time.process_time()
    whole = fv.blend(train, y_train, n_jobs=1)
    middle = time.process_time()
    best = fv.blend(train, y_train, early_stop=True, n_jobs=1)
    time_ratio = (time.process_time() - middle) / (middle - start)
    labels, cost = asked(best, test, np.ones(profile.n_members))
    whole_labels, whole_cost = asked(whole, test, np.ones(profile.n_members))
    costs = [np.count_nonzero(test.votes >= 0) / test.n_samples, whole_cost, cost, best.report_.stopping.cost]
    return [*costs, np.mean(whole_labels == y_test), np.mean(labels == y_test), best.report_.estimate.score, time_ratio]


def uneven_costs(profile: fv.DecisionProfile, y: np.ndarray, seed: int, better_cost_more: bool) -> list[float]:
    """The rival is flattered: it is the cheapest log pool that scores as well on the test rows themselves."""
    (train, y_train), (test, y_test) = halves(profile, y, seed)
    skill = (profile.classes[train.votes] == y_train).mean(axis=1)
    ranks = skill.argsort().argsort() if better_cost_more else np.random.default_rng(seed).permutation(len(skill))
    costs = np.geomspace(1, 10, len(skill))[ranks]
    labels, cost = asked(fv.blend(train, y_train, early_stop=True, costs=costs), test, costs)
    accuracy = np.mean(labels == y_test)
    subsets = [list(subset) for size in range(1, MAX_SUBSET + 1) for subset in combinations(range(len(costs)), size)]
    for subset in sorted(subsets, key=lambda subset: costs[subset].sum()):
        pool = fv.rules.LogPool().fit(train.select(subset), y_train)
        if np.mean(pool.predict(test.select(subset)) == y_test) >= accuracy:
            return [accuracy, cost, costs[subset].sum()]
    raise RuntimeError(f"No subset of up to {MAX_SUBSET} members scores as well.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(5)))
    arguments = parser.parse_args()
    sets = {name: read(arguments.folder, *(PROBABILITIES | VOTES)[name]) for name in SETS}

    def row(name: str) -> list[str]:
        equal_costs(*sets[name], seed=0)  # pays for imports and compiling
        figures = np.mean([equal_costs(*sets[name], seed) for seed in arguments.seeds], axis=0)
        return [
            name,
            *(f"{cost:.2f}" for cost in figures[:4]),
            *(f"{score:.4f}" for score in figures[4:7]),
            f"{figures[7]:.1f}",
        ]

    header = ["Set", "Outputs a row", "Whole blend asks", "Stopping asks", "Its estimate"]
    header += ["Whole blend's accuracy", "Stopping's", "Its estimate", "Time / plain blend"]
    print_table("Equal costs", header, map(row, SETS))

    def cost_row(better_cost_more: bool) -> list[str]:
        runs = [uneven_costs(*sets["cifar10_zoo"], seed, better_cost_more) for seed in arguments.seeds]
        accuracy, cost, fixed_cost = np.mean(runs, axis=0)
        title = "Better members cost more" if better_cost_more else "Costs in a random order"
        return [title, f"{accuracy:.4f}", f"{cost:.1f}", f"{fixed_cost:.1f}", f"{cost / fixed_cost:.2f}"]

    header = ["cifar10_zoo", "Accuracy", "Cost", "Cheapest fixed subset as good", "Ratio"]
    print_table("Costs from 1 to 10", header, map(cost_row, (True, False)))


if __name__ == "__main__":
    main()
