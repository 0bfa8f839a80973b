"""Build the header m.h for a microcontroller and run it in a simulator, in the current folder."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

STRICT = ["-Os", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I."]
CORTEX_M0 = ["arm-none-eabi-gcc", "-mcpu=cortex-m0", "-mthumb"]
UNO = ["avr-gcc", "-mmcu=atmega328p"]
MEGA = ["avr-gcc", "-mmcu=atmega2560"]
STANDARDS = {"c": "-std=c99", "c++": "-std=c++11"}

# Each chip gets `put`, to print a byte, and `load`, to read from the rows that the test put in flash.
AVR_MAIN = """
#include <avr/interrupt.h>
#include <avr/sleep.h>
#define load memcpy_P
static void put(char c) { loop_until_bit_is_set(UCSR0A, UDRE0); UDR0 = c; }
static void run(void);
int main(void) { UCSR0B = 1 << TXEN0; run(); put('\\n'); cli(); sleep_mode(); }
"""
ARM_MAIN = """
#define PROGMEM
#define load memcpy
void *memset(void *to, int c, size_t n) { while (n--) ((volatile char *)to)[n] = c; return to; }
void *memcpy(void *to, const void *from, size_t n)
{ while (n--) ((volatile char *)to)[n] = ((char *)from)[n]; return to; }
__attribute__((naked)) static void call(int a, void *b, int c, int number)
{ __asm__("push {r7, lr}; mov r7, r3; svc 0; pop {r7, pc}"); }
static void put(char c) { call(1, &c, 1, 4); }
static void run(void);
void _start(void) { run(); call(0, 0, 0, 1); }
"""
RUN = """
static const unsigned char data[] PROGMEM = {%s};
static void send(const void *start, size_t n)
{
    for (const unsigned char *byte = (const unsigned char *)start; n--; byte++) {
        put('A' + (*byte >> 4));
        put('A' + (*byte & 15));
    }
    put('\\n');
}
static void run(void)
{
    static %s row[m_n_features];
    for (size_t at = 0; at < sizeof data; at += sizeof row) {
        load(row, data + at, sizeof row);
        %s
    }
}
"""
ENTRIES = """
__typeof__(m_predict(0)) f(const void *row) { return m_predict(row); }
__typeof__(m_predict(0)) g(const void *row) { return m_predict_int(row); }
"""
C_TYPES = {"float32": "float", "float64": "double", "int32": "int32_t"}


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"the firmware tests need {' and '.join(missing)}")


def build(chip, source, *flags, language="c"):
    command = [*chip, STANDARDS[language], *STRICT, "-include", "m.h", "-x", language, "-", *flags, "-o", "m.o"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def must_build(*arguments, **options):
    built = build(*arguments, **options)
    assert built.returncode == 0, built.stderr


def object_size(small):
    """The flash of both predicting functions on a Cortex-M0, with whatever they link. They may take no RAM."""
    small.to_c("m.h")
    must_build(CORTEX_M0, ENTRIES, "-c")
    assert section_sizes(CORTEX_M0)[1:] == [0, 0]
    must_build(CORTEX_M0, ENTRIES, "-nostdlib", "-Wl,--gc-sections,-e,f,-u,g", "-lgcc")
    return section_sizes(CORTEX_M0)[0]


def library_calls():
    must_build(CORTEX_M0, ENTRIES, "-c")
    return subprocess.check_output(["arm-none-eabi-nm", "-uj", "m.o"]).split()


def section_sizes(chip):
    """The bytes of code and constants, of data that is copied to RAM, and of zeroed RAM."""
    table = subprocess.check_output([chip[0].replace("gcc", "size"), "m.o"])
    return [int(size) for size in table.splitlines()[1].split()[:3]]


def chain_bytes(chip):
    """The frames of the deepest chain of calls that either predicting function could make, as the compiler has them."""
    must_build(chip, ENTRIES, "-S", "-fstack-usage")
    frames = [line.split("\t") for line in Path("m.su").read_text().splitlines()]
    assert all(kind in ("static", "dynamic,bounded") for _, _, kind in frames)
    sizes = {_function(place.rpartition(":")[2]): int(size) for place, size, _ in frames}
    bodies = re.findall(r"(?ms)^\t\.type\t(\S+), .function(.*?)^\t\.size", Path("m.o").read_text())
    callees = {name: set(re.findall(r"\t(?:bl?|r?call|r?jmp)\s+(m_\S+)", body)) for name, body in bodies}

    def deepest(name):
        return sizes[_function(name)] + max(map(deepest, callees[name]), default=0)

    return max(deepest("f"), deepest("g"))


def _function(name):
    """Without the suffix of the compiler's clone."""
    return name.partition(".")[0]


def simulate(chip):
    """What the program m.o prints. simavr puts colour codes around each line, and a dot for its end."""
    if chip is CORTEX_M0:
        return subprocess.check_output(["qemu-arm", "m.o"], text=True, timeout=60)
    command = ["simavr", "-m", chip[1].removeprefix("-mmcu="), "-f", "16000000", "m.o"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stderr
    return re.sub(r"\x1b\[\d+m|\.+$", "", printed, flags=re.MULTILINE)


def run_on(chip, X, statements, language="c"):
    """The bytes that the statements `send` for each `row` of X."""
    program = RUN % (",".join(map(str, X.tobytes())), C_TYPES[X.dtype.name], statements)
    if chip is CORTEX_M0:
        must_build(chip, ARM_MAIN + program, "-Wno-unused-parameter", "-nostdlib", "-lgcc")
    else:
        must_build(chip, AVR_MAIN + program, language=language)
    digits = str.maketrans("ABCDEFGHIJKLMNOP", "0123456789abcdef")
    return bytes.fromhex(simulate(chip).translate(digits))
