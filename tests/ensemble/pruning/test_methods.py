"""What holds for every method, by name."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fewvote as fv
from fewvote.ensemble.pruning.methods import methods
from tests.helpers.commands import run
from tests.helpers.naive_pruners import make_pool, prune

every_method = pytest.mark.parametrize("method", list(methods()))


def odd_pools():
    pool = make_pool(6, 30)
    proba = pool.proba
    y = pool.target
    everywhere = np.ones((6, 30), bool)
    perfect = np.eye(3)[y]
    constant = np.eye(3)[0 * y]
    return {
        "identical": (proba[[0] * 6], y, None),
        "two distinct": (proba[[0, 1] * 3], y, None),
        "one perfect": (np.array([*proba[:5], perfect]), y, None),
        "all perfect": (np.array([perfect] * 6), y, None),
        "all wrong": (np.array([np.eye(3)[(y + 1) % 3]] * 6), y, None),
        "one constant": (np.array([constant, *proba[:5]]), y, None),
        "undecided": (np.full_like(proba, 1 / 3), y, None),
        "one silent": (proba, y, everywhere & (np.arange(6) > 0)[:, None]),
        "rows with no voter": (proba, y, everywhere & (np.arange(30) > 9)),
        "no shared rows": (proba, y, np.arange(30) % 6 == np.arange(6)[:, None]),
    }


@pytest.mark.parametrize("method", [name for name in methods() if name not in fv.individual_error.known])
def test_odd_pools_give_distinct_members(method):
    for name, (proba, y, mask) in odd_pools().items():
        for size in 1, 4, 9:
            pruner = fv.create_pruner(method, n_estimators=size, random_state=0)
            indices, weights = pruner.prune_(proba, y, mask=mask)
            least = 1 if method == "proximal" else min(size, 6)
            assert least <= len(set(indices) & set(range(6))) == len(indices) <= size, name
            assert weights.sum() == pytest.approx(1), name
            assert not np.isnan(getattr(pruner, "scores_", 0)).any(), name


@pytest.mark.parametrize("method", [name for name in methods() if name not in fv.individual_error.known])
def test_a_weight_acts_as_copies_and_masked_outputs_are_never_read(method):
    pool = make_pool(8, 60, masked=True, weighted=True)
    pruner = fv.create_pruner(method, n_estimators=3, random_state=0)
    rows = np.repeat(range(60), pool.weight.astype(int))
    hidden = np.where(pool.mask[:, :, None], pool.proba, np.nan)
    copied = pruner.prune_(hidden[:, rows], pool.target[rows], mask=pool.mask[:, rows])
    assert_allclose(np.bincount(*copied, 8), np.bincount(*prune(pruner, pool), 8), atol=1e-3)


@every_method
def test_the_command_line_knows_the_method(method, split, tmp_path):
    table = tmp_path / "data.csv"
    out = tmp_path / "small.fewvote"
    np.savetxt(table, np.c_[split.X[:, :3], split.y], "%g", ",", header="a,b,c,y", comments="")
    options = f"--target y --trees 6 --max-members 3 --method {method}".split()
    run(["shrink", str(table), "--out", str(out), *options])
    assert fv.load(out).n_members_ == 3


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(ValueError, match="Did you mean complementariness"):
        fv.create_pruner("complementarity")
