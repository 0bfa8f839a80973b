"""Train a colour classifier, shrink it for an Arduino Uno, and write the header that colour.ino includes."""

from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import fewvote as fv

CYCLES_PER_MILLISECOND = 16_000  # an Uno runs at 16 MHz

# The share of the light that reaches the red, green and blue sensors.
COLOURS = {
    "red": (0.9, 0.2, 0.2),
    "orange": (0.9, 0.5, 0.2),
    "yellow": (0.9, 0.9, 0.2),
    "green": (0.2, 0.8, 0.3),
    "blue": (0.2, 0.3, 0.9),
    "white": (0.9, 0.9, 0.9),
}

# These readings are simulated. Replace X and y with readings that you logged from your own sensors.
rng = np.random.default_rng(0)
y = rng.choice(list(COLOURS), 600)
brightness = rng.uniform(300, 1023, (len(y), 1))
X = rng.normal(brightness * [COLOURS[colour] for colour in y], 25).round().clip(0, 1023)

forest = RandomForestClassifier(30, random_state=0).fit(X, y)
small = fv.shrink(forest, X, y, device="avr", max_flash=3000, max_cycles=CYCLES_PER_MILLISECOND)
small.to_c(Path(__file__).with_name("colour_model.h"), name="colour")
print(f"On an Uno, the model takes at most {small.n_flash_} bytes of flash and {small.n_stack_} of stack.")
print(f"A prediction takes at most {small.n_cycles_} cycles, or {small.n_cycles_ / CYCLES_PER_MILLISECOND:.2f} ms.")
