"""The example sketch builds with Arduino's own tools, and names colours on a simulated Uno."""

import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np

from tests.helpers.firmware import UNO, needs, simulate
from tests.helpers.simulators import measure_model

EXAMPLE = Path(__file__).parents[2] / "examples/arduino/colour"
READINGS = {"red": [720, 160, 160], "green": [160, 640, 240], "blue": [160, 240, 720], "white": [720, 720, 720]}
# These take the place of the core's function, and stop the chip after the last reading.
SENSORS = """
#include <Arduino.h>
#include <avr/sleep.h>
int analogRead(uint8_t pin) {
    static const int readings[][3] = {%s};
    static size_t count;
    if (count == sizeof readings / sizeof(int)) { Serial.flush(); cli(); sleep_mode(); }
    return readings[count++ / 3][pin - A0];
}
"""
# Debian's Arduino core uses DECIMAL_DIG, which its compiler does not define in C++.
BUILD = """arduino-builder -hardware /usr/share/arduino/hardware -hardware /usr/share/arduino-builder -tools /usr/bin
-fqbn arduino:avr:uno -prefs compiler.cpp.extra_flags=-DDECIMAL_DIG=9"""


@needs("arduino-builder", "avr-gcc", "simavr")
def test_the_sketch_names_colours(empty_folder, capsys):
    sketch = shutil.copytree(EXAMPLE, empty_folder / "colour")
    small = runpy.run_path(str(sketch / "train.py"))["small"]
    assert f"at most {small.n_cycles_} cycles" in capsys.readouterr().out
    readings = np.array(list(READINGS.values()))
    assert measure_model(small.model, "avr", readings, readings).cycles.max() <= small.n_cycles_ <= 16_000  # 1 ms
    rows = ", ".join(f"{{{red}, {green}, {blue}}}" for red, green, blue in READINGS.values())
    (sketch / "sensors.cpp").write_text(SENSORS % rows)
    built = empty_folder / "built"
    built.mkdir()
    subprocess.run([*BUILD.split(), "-build-path", built, sketch / "colour.ino"], check=True)
    shutil.copy(built / "colour.ino.elf", "m.o")
    assert simulate(UNO).split() == small.predict(list(READINGS.values())).tolist() == list(READINGS)
