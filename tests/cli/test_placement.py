"""Instructions that take no probe: where a site moves to, what is refused, and what --disasm marks."""
import re

import pytest

from harness import as_linux, file_offset, fixture, line, probe, symbols

EXCLUSIVE = fixture("exclusive", "aarch64")
REDZONE = fixture("redzone")
TEXTREL = fixture("textrel", "with-library").with_name("libtextrel.so")


def named(value):
    return getattr(value, "name", value)


def instructions(binary, function):
    """Maps each offset to its mnemonic, and to whether it is marked."""
    found = re.findall(r"^([! ]) +\+(\d+)  (\S+)", probe("-x", binary, "--disasm", function).ok().out, re.M)
    return {int(offset): (mnemonic, mark == "!") for mark, offset, mnemonic in found}


def offset_in(binary, function, spec, **options):
    [text] = probe("-x", binary, "-D", spec, **options).lines
    return int(re.search(r":(0x\w+)", text)[1], 16) - file_offset(binary, symbols(binary)[function])


@pytest.mark.parametrize("binary,function,marked", [
    (EXCLUSIVE, "bump", ["ldxr", "add", "stxr"]),
    (EXCLUSIVE, "acquire", ["ldaxr", "cbnz", "stxr"]),
    (EXCLUSIVE, "literal", ["ldr"]),
    (EXCLUSIVE, "relax", ["yield"]),
    (EXCLUSIVE, "own_pid", ["svc"]),
    (REDZONE, "keeps_local", ["nopl"]),
    (TEXTREL, "lookup", ["movabsq"]),
    (fixture("vfork"), "spawn", ["syscall"]),
], ids=named)
def test_disasm_marks(binary, function, marked):
    assert [mnemonic for mnemonic, is_marked in instructions(binary, function).values() if is_marked] == marked


@pytest.mark.parametrize("binary,function,spec,offset", [
    (EXCLUSIVE, "bump", "bump", 16),
    (EXCLUSIVE, "literal", "literal", 4),
    (EXCLUSIVE, "relax", "relax", 4),
    (EXCLUSIVE, "relax", "relax%return", 4),
    (REDZONE, "opens_with_nop", "opens_with_nop", 5),
    (REDZONE, "opens_with_nop", "opens_with_nop%return", 5),
    (REDZONE, "keeps_local", "keeps_local+5", 10),
    (TEXTREL, "lookup", "lookup", 10),
], ids=named)
def test_where_a_site_goes(binary, function, spec, offset):
    assert offset_in(binary, function, spec) == offset


@pytest.mark.parametrize("release", ["6.17.13", "7.3.0"])
def test_a_nop_that_a_site_cannot_leave_is_kept_where_it_is_harmless(release):
    assert offset_in(REDZONE, "cornered", "cornered+5", env=as_linux(release)) == 5


@pytest.mark.parametrize("release", ["6.18.0", "7.2.9"])
@pytest.mark.parametrize("spec", ["cornered+5", "has_frame+1"])
def test_a_nop_that_a_site_cannot_leave_is_refused_where_it_becomes_a_call(release, spec):
    probe("-x", REDZONE, "-D", spec, env=as_linux(release)).refused("five-byte nop")


@pytest.mark.parametrize("function,mark", [("account", "atomic"), ("triple", "inside")])
def test_a_line_moves_out_of_an_atomic_loop(function, mark):
    code = instructions(EXCLUSIVE, function)
    loop = [offset for offset, (_, is_marked) in code.items() if is_marked]
    assert offset_in(EXCLUSIVE, function, line("exclusive.c", mark)) in (loop[0] - 4, loop[-1] + 8)


def test_a_line_moves_to_before_its_system_call():
    offset = offset_in(EXCLUSIVE, "parent", line("exclusive.c", "svc"))
    assert instructions(EXCLUSIVE, "parent")[offset + 4] == ("svc", True)


@pytest.mark.parametrize("spec,reason", [
    ("bump+0", "atomic sequence"),
    ("bump+4", r"atomic sequence.*bump\+12"),
    ("bump first=counter[0]", "move past"),
    (line("exclusive.c", "inside") + " value", "move past"),
    ("acquire", "loop"),
    ("own_pid+4", "system call"),
    ("relax+0", "neither stepped nor simulated"),
    ("literal+0", "loads a literal"),
    ("literal %x1", "move past"),
])
def test_refusals_on_aarch64(spec, reason):
    probe("-x", EXCLUSIVE, "-D", spec).refused(reason)
