"""What the header does for the ESP8266, and under clang's flags for fast maths."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from fewvote.model.firmware import LAYOUTS, Firmware
from fewvote.shrinking.result import standalone_model
from tests.helpers.firmware import ENTRIES, build, must_build, needs
from tests.helpers.hand_built import stump
from tests.helpers.random_models import as_regressor, typical_student

pytestmark = pytest.mark.usefixtures("empty_folder")
ESP8266 = ["xtensa-lx106-elf-gcc", "-DESP8266"]
# It stands for the Arduino core's. The chip copies .rodata to RAM, and reads flash only in whole, aligned words.
PGMSPACE = """
#include <stddef.h>
#include <stdint.h>
#define PROGMEM __attribute__((section(".irom.text")))
uint8_t pgm_read_byte(const void *);
uint16_t pgm_read_word(const void *);
uint32_t pgm_read_dword(const void *);
void *memcpy_P(void *, const void *, size_t);
"""


@needs("xtensa-lx106-elf-gcc")
@pytest.mark.parametrize(
    "model",
    [
        typical_student(0),
        as_regressor(typical_student(5), 5),
        *(replace(typical_student(1), firmware=Firmware(layout=layout)) for layout in LAYOUTS),
    ],
    ids=["net", "regressor", *LAYOUTS],
)
def test_tables_stay_in_flash_on_the_esp8266(model):
    small = standalone_model(model)
    small.to_c("m.h")
    Path("pgmspace.h").write_text(PGMSPACE)
    must_build(ESP8266, ENTRIES, "-c")
    listing = subprocess.check_output(["xtensa-lx106-elf-size", "-A", "m.o"], text=True)
    sizes = {name: int(size) for name, size in re.findall(r"(?m)^(\.\S+) +(\d+)", listing)}
    assert sizes[".irom.text"] > 100
    assert not any(size for name, size in sizes.items() if name.startswith((".rodata", ".data", ".bss")))
    # A row holds words, so a narrower load could only be of a table, or of the eager tests' results on the stack.
    if model.firmware.layout in LAYOUTS[1:]:
        assert not re.findall(
            r"\tl(8|16)[us]i\t", subprocess.check_output(["xtensa-lx106-elf-objdump", "-d", "m.o"], text=True)
        )


@needs("clang")
@pytest.mark.parametrize("level", ["-O1", "-O2", "-Os"])
def test_the_guard_catches_clangs_flag_against_nan(level):
    stump().to_c("m.h")
    must_build(["clang"], ENTRIES, level, "-c")
    for flag in "-fno-honor-nans", "-ffast-math":
        assert "Missing values need NaN" in build(["clang"], ENTRIES, level, flag, "-c").stderr
