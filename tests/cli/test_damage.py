"""No read-only mode crashes, hangs or swells on a damaged binary, or prints a terminal escape.

DAMAGE_COPIES raises the number of copies of each fixture, for a longer search.
"""
import lzma
import os
import random
import re
import shutil
import struct
import zlib

import pytest

from harness import BUILD, PROBE, SOURCES, elf, fixture, run

SHF_COMPRESSED = 0x800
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


def capped(*arguments):
    result = run(*CAPS, BUILD / "probe", *arguments, timeout=60)
    assert result.status in (0, 1), str(result)
    return result


@pytest.mark.parametrize("attribute", ["type", "abstract_origin", "specification", "sibling"])
@pytest.mark.parametrize("program,function", [("types", "main"), ("zoo", "main")])
def test_references_in_a_circle(tmp_path, program, function, attribute):
    """First every such reference, then seeded halves of them, point at their own DIE or its parent."""
    image = fixture(program).read_bytes()
    start = next(part for part in elf.sections(image) if part.name == ".debug_info").contents.start
    references, path = [], {}
    for text in run("readelf", "--debug-dump=info", fixture(program)).lines:
        if die := re.match(r" <(\d+)><(\w+)>", text):
            depth = int(die[1])
            path[depth] = int(die[2], 16)
        elif found := re.match(rf" +<(\w+)> +DW_AT_{attribute} *: <", text):
            references.append((start + int(found[1], 16), [path[depth], path[depth - 1]]))
    for seed in range(3):
        copy, dice = bytearray(image), random.Random(seed)
        for at, targets in references:
            if not seed or dice.randrange(2):
                copy[at:at + 4] = targets[seed == 2].to_bytes(4, "little")
        (tmp_path / program).write_bytes(copy)
        for mode in (["-D", "* $vars"], ["-V", "*", "--externs"], ["-L", function], ["--disasm", function]):
            capped("-x", tmp_path / program, *mode)


def with_section(tmp_path, source, name, contents):
    (tmp_path / "section").write_bytes(contents)
    run("objcopy", "--update-section", f"{name}={tmp_path}/section", source, tmp_path / "bomb").ok()
    return tmp_path / "bomb"


@pytest.mark.parametrize("option,source", [("-x", "orders"), ("-m", "orders.o")])
def test_zlib_bomb(tmp_path, option, source):
    run("gcc", "-g", *(["-c"] if option == "-m" else []), SOURCES / "orders.c", "-o", tmp_path / source).ok()
    packer, megabyte, megabytes = zlib.compressobj(), bytes(1 << 20), 1500
    first, again = (packer.compress(megabyte) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    stream = struct.pack("<IIQQ", 1, 0, megabytes << 20, 1) + first + again * (megabytes - 1)
    bomb = with_section(tmp_path, tmp_path / source, ".debug_info", stream)
    image = bytearray(bomb.read_bytes())
    flags = next(part for part in elf.sections(image) if part.name == ".debug_info").header.start + 8
    struct.pack_into("<Q", image, flags, SHF_COMPRESSED)
    bomb.write_bytes(image)
    capped(option, bomb, "-V", "ship").refused("limit")


def test_xz_bomb(tmp_path):
    """Streams may follow one another, which makes a large one cheap to build."""
    stream = lzma.compress(bytes(16 << 20), preset=0) * 200
    bomb = with_section(tmp_path, fixture("units", "minidebuginfo"), ".gnu_debugdata", stream)
    capped("-x", bomb, "-D", "fee").refused("not found")


def test_module_bomb(tmp_path):
    module = tmp_path / "bomb.ko.xz"
    module.write_bytes(lzma.compress(bytes(64 << 20), preset=0))
    run(PROBE, "-m", module, "-F").refused("over the limit")
