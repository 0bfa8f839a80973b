"""Measure C on a simulated AVR or Cortex-M0: its flash, its stack, and the cycles of each call.

The C defines `f` and `g`, which each take a row. AVR cycles are simavr's. Those of the M0 come from QEMU's trace of
instructions and the timings in ARM's Cortex-M0 Technical Reference Manual, with the one-cycle multiplier.
"""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fewvote.backends.c.costs import Costs
from fewvote.backends.c.header import to_c
from fewvote.model.derived import input_type

MISSING = -(2**31)
COMPILERS = {
    "avr": ["avr-gcc", "-mmcu=atmega644"],  # an Uno's processor with more memory
    "cortex-m0": ["arm-none-eabi-gcc", "-mcpu=cortex-m0", "-mthumb"],
}
LIBRARIES = {"avr": ["-lm"], "cortex-m0": ["-nostdlib", "-lgcc"]}
ENTRIES = """
#include "m.h"
{0} f(const void *row) {{ return m_predict(row); }}
{0} g(const void *row) {{ return m_predict_int(row); }}
"""
# Each call prints four numbers of 32 bits: the fine and the coarse time, the stack, and the result.
MAIN = """
#include <stdint.h>
#include <stddef.h>
%(result)s f(const void *), g(const void *);
#ifdef __AVR__
#include <avr/pgmspace.h>
#include <avr/interrupt.h>
#include <avr/sleep.h>
#define BYTE pgm_read_byte
extern uint8_t __heap_start;
#define BOTTOM(top) &__heap_start
#define TOP ((volatile uint8_t *)SP + 1)
#define TIMED(divider, call) (TCCR1B = 0, TCCR1B = divider, start = TCNT1, call, (uint16_t)(TCNT1 - start))
static void put(char c) { loop_until_bit_is_set(UCSR0A, UDRE0); UDR0 = c; }
#else
#define PROGMEM
#define BYTE *
#define BOTTOM(top) (top - %(painted)d)
#define TOP ({ volatile uint8_t *top; __asm__ volatile("mov %%0, sp" : "=r"(top)); top; })
#define TIMED(divider, call) (divider == 1 ? (call, 0) : 0)
__attribute__((naked)) static void call(int a, void *b, int c, int number)
{ __asm__("push {r7, lr}; mov r7, r3; svc 0; pop {r7, pc}"); }
static void put(char c) { call(1, &c, 1, 4); }
#endif
static void send(uint32_t number) { for (int at = 28; at >= 0; at -= 4) put('A' + (number >> at & 15)); put('\\n'); }
static union { uint8_t bytes[%(row_bytes)d]; double aligned; } row;
static const uint8_t floats[] PROGMEM = {%(floats)s}, integers[] PROGMEM = {%(integers)s};
__attribute__((noinline)) static void each(%(result)s (*predict)(const void *), const uint8_t *data, int n, int size)
{
    static volatile %(result)s result;
    static uint16_t start;
    while (n--) {
        for (int at = 0; at < size; at++) row.bytes[at] = BYTE(data++);
        volatile uint8_t *top = TOP, *low = BOTTOM(top);
        for (volatile uint32_t *at = (uint32_t *)low; at + 1 <= (uint32_t *)top; at++) *at = 0xa5a5a5a5;
        uint16_t fine = TIMED(1, result = predict(&row));
        while (*(volatile uint32_t *)low == 0xa5a5a5a5) low += 4;
        uint16_t coarse = TIMED(5, result = predict(&row));
        union { float value; uint32_t bits; } answer = {(float)result};
        send(fine); send(coarse); send(top - low); send(answer.bits);
    }
}
static void run(void)
{ each(f, floats, %(n_floats)d, %(float_bytes)d); each(g, integers, %(n_integers)d, %(int_bytes)d); }
#ifdef __AVR__
int main(void) { UCSR0B = 1 << TXEN0; run(); cli(); sleep_mode(); }
#else
void _start(void) { run(); call(0, 0, 0, 1); }
#endif
"""
COARSE_TICK = 1024
TIMER_CYCLES = 8  # that reading the timer and storing the result take, at least


class DoesNotFit(Exception):
    """There is too little flash or RAM for the program."""


@dataclass
class Measured:
    """The float rows come first, then the integer ones."""

    flash: int
    stack: int
    cycles: np.ndarray
    instructions: np.ndarray | None
    results: np.ndarray


def measure_model(model, device, floats, integers):
    result = "double" if model.classes is None else "int"
    files = {"m.h": to_c(model, "m").decode(), "m.c": ENTRIES.format(result)}
    floats = floats.astype(input_type(model.columns.derived))
    return measure(
        files, result, device, floats, integers.astype(np.int32), max_stack=Costs.of(model).array_bytes + 500
    )


def measure(files, result, device, floats, integers, flags=(), max_stack=4000, links_libc=False, max_flash=np.inf):
    compiler = [*COMPILERS[device], "-Os", "-std=gnu99", *flags]
    libraries = LIBRARIES[device] + ["-lm", "-lc_nano", "-lgcc"] * (links_libc and device != "avr")
    with TemporaryDirectory() as folder:

        def run(*command):
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
            if "region `" in done.stderr:
                raise DoesNotFit(done.stderr)
            assert done.returncode == 0, done.stderr
            assert "out of range" not in done.stderr, done.stderr  # the linker only warns of code that cannot run
            return done.stdout + done.stderr

        for name, text in (files | {"main.c": _main(result, floats, integers, max_stack)}).items():
            Path(folder, name).write_text(text)
        run(*compiler, "-c", "m.c")
        run(*compiler, "m.o", "-nostartfiles", "-Wl,--gc-sections,-e,f,-u,g", *libraries, "-o", "alone")
        flash = sum(map(int, run(compiler[0].replace("gcc", "size"), "alone").splitlines()[1].split()[:2]))
        if flash > max_flash:
            raise DoesNotFit(f"it takes {flash} bytes of flash")
        run(*compiler, "-fno-builtin", "main.c", "m.o", *libraries, "-o", "main")
        if device == "avr":
            fine, coarse, stack, results = _numbers(
                run("simavr", "-m", COMPILERS[device][1].removeprefix("-mmcu="), "-f", "16000000", "main")
            )
            cycles = fine + np.rint((COARSE_TICK * coarse - fine) / 2**16).astype(int) * 2**16 - TIMER_CYCLES
            instructions = None
        else:
            printed = run("qemu-arm", "-singlestep", "-d", "nochain,exec", "-D", "trace", "main")
            _, _, stack, results = _numbers(printed)
            listing = run("arm-none-eabi-objdump", "-d", "--no-show-raw-insn", "main")
            cycles, instructions = _timed(Path(folder, "trace").read_bytes(), listing)
    return Measured(flash, int(stack.max()), cycles, instructions, results.astype(np.uint32).view(np.float32))


def _main(result, floats, integers, max_stack):
    sizes = [rows.shape[1] * rows.itemsize for rows in (floats, integers)]
    return MAIN % {
        "result": result,
        "painted": max_stack // 4 * 4,
        "row_bytes": max(sizes),
        "floats": ",".join(map(str, floats.tobytes() or [0])),
        "integers": ",".join(map(str, integers.tobytes() or [0])),
        "n_floats": len(floats),
        "n_integers": len(integers),
        "float_bytes": sizes[0],
        "int_bytes": sizes[1],
    }


def _numbers(printed):
    digits = str.maketrans("ABCDEFGHIJKLMNOP", "0123456789abcdef")
    return np.array([int(word.translate(digits), 16) for word in re.findall(r"[A-P]{8}", printed)]).reshape(-1, 4).T


def _timed(trace, listing):
    """The cycles and instructions of each call of f or g, from the branch to it until its return."""
    addresses = np.frombuffer(bytes.fromhex(b"".join(re.findall(rb"\[\w+/\w*(\w{8})/", trace)).decode()), ">u4")
    addresses = addresses.astype(np.int64)
    times = np.zeros(addresses.max() + 1, int)
    is_conditional = np.zeros(len(times), bool)
    for address, name, operands in re.findall(r"(?m)^ *(\w+):\t([a-z]+)\S*\t?(.*)", listing):
        if (at := int(address, 16)) < len(times):
            times[at] = _cycles_of(name, operands)
            is_conditional[at] = bool(re.fullmatch(r"b(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)", name))
    is_taken = is_conditional[addresses] & (np.diff(addresses, append=0) != 2)
    elapsed = np.r_[0, np.cumsum(times[addresses] + 2 * is_taken)]
    entries = [int(address, 16) for address in re.findall(r"(?m)^(\w+) <[fg]>:", listing)]
    calls = np.flatnonzero(np.isin(addresses, entries)) - 1
    returns = np.flatnonzero(addresses == addresses[calls[0]] + 2)
    return elapsed[returns] - elapsed[calls], returns - calls


def _cycles_of(name, operands):
    """A conditional branch takes 2 more if it is taken."""
    if name in ("push", "pop", "ldmia", "stmia"):
        return 1 + len(re.findall(r"\w+", operands.partition("{")[2])) + 3 * ("pc" in operands)
    if name.startswith(("ldr", "str")):
        return 2
    return {"b": 3, "bx": 3, "blx": 3, "bl": 4}.get(name, 3 if operands.startswith("pc") else 1)
