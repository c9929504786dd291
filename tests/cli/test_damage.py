"""No read-only mode crashes, hangs or swells on a damaged binary, or prints a terminal escape.

DAMAGE_COPIES raises the number of copies of each fixture, for a longer search.
"""
import os
import random
import re
import shutil

import pytest

from harness import BUILD, PROBE, SOURCES, elf, fixture, run

COPIES = int(os.environ.get("DAMAGE_COPIES", 12))
CAPS = ["prlimit", f"--as={2 << 30}", "--cpu=5", "--core=0"]
# program, variant, the file to damage, a function
SUBJECTS = [
    ("orders", "gcc-O2", "orders", "ship"), ("orders", "clang-O0", "orders", "ship"),
    ("orders", "dwarf2", "orders", "ship"), ("orders", "zlib", "orders", "ship"),
    ("orders", "zstd", "orders", "ship"), ("orders", "debuglink", "orders.debug", "ship"),
    ("units", "gcc-lto", "units", "audit"), ("units", "dwz", "units", "audit"),
    ("units", "minidebuginfo", "units", "fee"), ("orders", "dwo-clang", "orders", "ship"),
    ("orders", "dwo-gcc", "orders.dwo", "ship"), ("shop", "gcc-O1", "shop", "add"),
    ("shop", "types4", "shop", "add"), ("zoo", "clang-O2", "zoo", "main"),
    ("types", "gcc-O2", "types", "main"), ("values", "gcc-O2", "values", "main"),
    ("markers", "gcc-O2", "markers", "main"), ("shared", "library", "shared", "main"),
    ("portable", "ppc64", "portable", "_start"), ("portable", "thumb", "portable", "_start"),
    ("portable", "aarch64", "portable", "_start"),
]


def modes(function):
    return [["-F"], ["-F", "%*"], ["--buildid-list"], ["-D", "* $vars"], ["-D", f"{function}%return $retval"],
            ["-D", f"{function}:2 $vars"], ["-D", "%sdt_*:*"], ["-V", function, "--externs", "--range"],
            ["-L", function, "-s", SOURCES], ["--disasm", function], ["--json", "-V", "*"]]


def damaged(image, dice):
    copy = bytearray(image)
    parts = elf.sections(image)
    debug = [part for part in parts if re.search("debug_(info|abbrev|line|loc|r|types|addr)|frame|stap", part.name)]
    kind = dice.randrange(10)
    if kind == 0:
        return copy[:dice.randrange(len(copy))]
    place = (range(16, 512) if kind == 1 else dice.choice(parts).header if kind < 4
             else dice.choice(parts if kind < 6 or not debug else debug).contents)
    for _ in range(dice.choice([1, 2, 4, 16])):
        at = dice.choice(place)
        patch = dice.choice([dice.randbytes(1), dice.randbytes(1), bytes([copy[at] ^ 1 << dice.randrange(8)]),
                             b"\0", b"\xff" * 4, b"\x1b"])[:place.stop - at]
        copy[at:at + len(patch)] = patch
    return copy


@pytest.mark.parametrize("program,variant,victim,function", SUBJECTS)
def test_damaged_copies(tmp_path, program, variant, victim, function):
    original = fixture(program, variant).parent
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    image = (original / victim).read_bytes()
    # The original .dwo file would be found first, by its compile directory.
    binary = (tmp_path / program).read_bytes()
    if victim.endswith(".dwo"):
        (tmp_path / program).write_bytes(binary.replace(b"/fixtures/", b"/vanished/"))
    for number in range(COPIES):
        (tmp_path / victim).write_bytes(damaged(image, random.Random(f"{variant} {victim} {number}")))
        for turn, mode in enumerate(modes(function)):
            # The sanitizers see more, but are slow, and need more address space than the cap.
            command = [PROBE] if (turn + number) % 8 == 0 else [*CAPS, BUILD / "probe"]
            result = run(*command, "-x", tmp_path / program, *mode, timeout=60)
            assert result.status in (0, 1) and "\x1b" not in result.out + result.err, f"copy {number}: {result}"
