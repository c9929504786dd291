"""Each way of making sites says whether they are exact, and if not, why."""
import re
import struct

import pytest

from harness import LIBC, elf, file_offset, fixture, line, probe, symbols

OPTIMISED = ["gcc-O2", "gcc-lto", "clang-O2"]


def why(binary, spec, *options):
    (event,) = probe("-x", binary, "--json", *options, "-D", spec).json["events"]
    assert event["exact"] == (not event.get("why"))
    return event.get("why")


def assert_approximate(reason, binary, spec, *options):
    assert re.search(reason, why(binary, spec, *options) or "exact")


@pytest.mark.parametrize("variant", OPTIMISED)
@pytest.mark.parametrize("spec", [
    "with_call", "with_call%return", "with_store", "everywhere", "without_effect+0",
    line("evidence.c", "call"), line("evidence.c", "conditional")])
def test_exact_on_evidence(variant, spec):
    assert why(fixture("evidence", variant), spec) is None


@pytest.mark.parametrize("variant", OPTIMISED)
@pytest.mark.parametrize("spec,reason", [
    ("without_effect", "no effect"), ("without_effect%return", "no effect"),
    (line("evidence.c", "pure"), "no effect"), ("recursive", "recursive calls"),
    (line("evidence.c", "dead"), "some copies")])
def test_approximate_without(variant, spec, reason):
    assert_approximate(reason, fixture("evidence", variant), spec)


@pytest.mark.parametrize("variant", ["gcc-O0", "clang-O0"])
@pytest.mark.parametrize("spec", ["without_effect", "recursive", line("evidence.c", "pure")])
def test_unoptimised_is_exact(variant, spec):
    assert why(fixture("evidence", variant), spec) is None


def test_other_languages():
    assert why(fixture("wrapper", "go-package"), "main.double") is None
    assert why(fixture("wrapper", "go-package"), "main.main") is None
    assert why(fixture("depot", "rust-O0"), "depot::main") is None
    assert_approximate("coroutine", fixture("coroutine"), line("coroutine.cc", "yield"))


def test_instructions_are_exact_without_debug_info():
    program = fixture("evidence", "symtab")
    assert_approximate("without debug info", program, "with_call")
    assert_approximate("without debug info", program, "with_call%return")
    assert why(program, hex(file_offset(program, symbols(program)["with_call"]))) is None
    assert why(fixture("beacons", "stripped"), probe("-x", fixture("beacons", "stripped"), "-F", "%*").lines[0]) is None


def test_copies_that_are_lost_or_shared():
    assert_approximate("--no-inlines", fixture("evidence"), "everywhere", "--no-inlines")
    assert why(fixture("evidence"), "with_call", "--no-inlines") is None
    assert_approximate("shared with another", fixture("twins", "clang-icf"), "castor", "-f")
    assert_approximate("IFUNC", LIBC, "strlen")


def test_gap_in_the_debug_info(tmp_path):
    program = tmp_path / "units"
    original = fixture("units", "dwo-gcc")
    program.write_bytes(original.read_bytes().replace(b"units_a.dwo", b"units_x.dwo"))
    assert why(original, "main") is None
    assert_approximate("debug info is missing", program, "main")


@pytest.mark.parametrize("variant", ["gcc-O0", "gcc-O2"])
@pytest.mark.parametrize("spec", ["with_call", "with_call:2", line("evidence.c", "call")])
def test_damaged_line_table(tmp_path, variant, spec):
    """The table's last opcode, which ends a sequence, is made to claim more bytes than there are."""
    image = bytearray(fixture("evidence", variant).read_bytes())
    start = next(part for part in elf.sections(image) if part.name == ".debug_line").contents.start
    end = start + 4 + struct.unpack_from("<I", image, start)[0]
    assert image[end - 3:end] == b"\0\1\1"
    image[end - 2] = 100
    (tmp_path / "evidence").write_bytes(image)
    result = probe("-x", tmp_path / "evidence", "--json", "-D", spec)
    if result.status:
        result.refused("line table is damaged")
    else:
        assert_approximate("line table is damaged", tmp_path / "evidence", spec)


def test_lines_of_two_files_are_not_taken_for_one():
    """The hashes of these paths differ by one, as do the lines. The second only calls an inlined function."""
    assert len(probe("-x", fixture("namesakes"), "-D", "/namesake_a:101").lines) == 1
