"""No simulated AVR or Cortex-M0 takes more flash, stack or cycles than a model states, on models that no fit saw."""

from functools import partial
from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fewvote.backends.c.costs import UNSEEN, Costs, price_of
from fewvote.model.firmware import AVR, CORTEX_M0
from tests.helpers.device_models import KINDS, device_model, slow_rows
from tests.helpers.firmware import needs
from tests.helpers.simulators import MISSING, measure_model

DEVICES = [
    pytest.param(CORTEX_M0, marks=needs("arm-none-eabi-gcc", "qemu-arm")),
    pytest.param(AVR, marks=needs("avr-gcc", "simavr")),
]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("first_seed", range(0, 130, 13))
def test_a_random_model_stays_within_its_bounds(device, kind, first_seed):
    models = map(partial(device_model, device=device, kind=kind), count(first_seed + 1000 * KINDS.index(kind)))
    model = next(filter(None, models))
    floats, integers = slow_rows(model, 4)
    measured = measure_model(model, device, floats, integers)
    costs = Costs.of(model)
    assert measured.flash <= costs.flash
    assert measured.stack <= costs.stack
    assert measured.cycles.max() <= costs.cycles
    if model.classes is not None:
        rows = np.r_[floats, np.where(integers == MISSING, np.nan, integers)]
        assert_array_equal(measured.results, model.predict(model.columns.encode(rows)))


def test_a_piece_that_no_measured_model_had_is_not_free():
    assert price_of({"known": 2, "new": 3}, {"known": 0, UNSEEN: 10}) == 30
