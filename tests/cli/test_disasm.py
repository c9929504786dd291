"""--disasm."""
import random
import re

import pytest

from harness import BUILD, LIBC, fixture, marks, probe, run
from harness.recording import refusals

ORDERS, OPCODES = fixture("orders"), fixture("opcodes")


def disassemble(binary, function, *options):
    document = probe("--json", "-x", binary, "--disasm", function, *options).json
    return document["disassembler"], [row for each in document["functions"] for row in each["instructions"]]


def objdump_addresses(binary, *options):
    out = run("objdump", "-z", "--no-show-raw-insn", *options, binary).ok().out
    return [int(address, 16) for address in re.findall(r"^ *([0-9a-f]+):\t", out, re.M)]


def objdump_offsets(binary, symbol):
    addresses = objdump_addresses(binary, f"--disassemble={symbol}")
    return [address - addresses[0] for address in addresses]


def test_instructions_stand_between_their_source_lines():
    out = probe("-x", ORDERS, "--disasm", "ship").ok().out
    assert re.search(r'printf\("%s %ld.*\+\d+\b[^\n]*call[^\n]*printf', out, re.S)
    assert "\033" not in out


def test_json():
    tool, rows = disassemble(ORDERS, "ship")
    assert tool == "capstone" and [row["offset"] for row in rows] == objdump_offsets(ORDERS, "ship")
    assert [row["line"] for row in rows if "call" in row["text"]] == [marks("orders.c")["print"]]
    assert all(row["probeable"] for row in rows)


def test_inlined_callees_and_call_targets_are_named():
    out = probe("-x", fixture("inlines"), "--disasm", "unrolled").ok().out
    assert re.search(r"inlined[^\n]*stamp", out) and re.search(r"call[^\n]*consume", out)


def test_the_cold_part_is_included():
    binary = fixture("clones")
    _, rows = disassemble(binary, "weigh")
    assert len(rows) == len(objdump_offsets(binary, "weigh") + objdump_offsets(binary, "weigh.cold"))
    assert any("moan" in row["text"] for row in rows)


@pytest.mark.parametrize("function,marked", [
    ("locked_later", [1]), ("vex_logic", [0, 4]), ("padded", [0]), ("untracked", [0]),
    ("evex_store", [0]), ("thread_local_read", []), ("landing", []),
])
def test_instructions_that_take_no_probe_are_marked(function, marked):
    _, rows = disassemble(OPCODES, function)
    assert [row["offset"] for row in rows if not row["probeable"]] == marked
    assert refusals(OPCODES, [f"{function}+{row['offset']}" for row in rows if row["probeable"]]) == {}


def test_objdump_takes_over_where_capstone_stops():
    tool, rows = disassemble(OPCODES, "keys")
    assert tool == "objdump" and [row["offset"] for row in rows] == [0, 2, 5, 15, 18]
    assert "serialize" in rows[1]["text"]


def test_a_partial_result_is_never_shown():
    result = probe("-x", OPCODES, "--disasm", "keys", env={"PATH": "/nonexistent"})
    assert result.refused("objdump").out == ""


def test_a_chosen_objdump_is_run_without_a_shell(tmp_path):
    odd = tmp_path / "my objdump;touch ran"
    odd.symlink_to("/usr/bin/objdump")
    tool, rows = disassemble(ORDERS, "ship", f"--objdump={odd}")
    assert tool == "objdump" and [row["offset"] for row in rows] == objdump_offsets(ORDERS, "ship")
    probe("-x", ORDERS, "--disasm", "ship", "--objdump=objdump; touch ran", cwd=tmp_path).refused("objdump")
    probe("-x", ORDERS, "--disasm", "ship", "--objdump=/bin/false").refused("false")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("architecture", ["aarch64", "ppc64le", "i386", "arm", "thumb", "riscv64", "s390x"])
def test_other_architectures(architecture):
    binary = fixture("portable", architecture)
    offsets = [row["offset"] for row in disassemble(binary, "crowd")[1]]
    expected = objdump_offsets(binary, "crowd")
    # A ppc64 function ends in a table that is not code.
    assert offsets == expected or (architecture == "ppc64le" and offsets == expected[:-3])


def test_a_function_descriptor_is_not_disassembled():
    assert any("blr" in row["text"] for row in disassemble(fixture("portable", "ppc64"), "crowd")[1])


@pytest.mark.parametrize("program,variant,function", [
    ("units", "symtab", "fee"), ("units", "debuglink", "fee"), ("shop", "gcc-O1", "Cart::add(int)"),
    ("tank", "go", "main.(*Tank).Fill"),
])
def test_kinds_of_binary(program, variant, function):
    assert any(row["text"].startswith("ret") for row in disassemble(fixture(program, variant), function)[1])


def test_libc_has_objdumps_boundaries():
    exported = re.findall(r"^(\w+) (\w+) [TW] (\w+)@@", run("nm", "-DS", LIBC).ok().out, re.M)
    for start, size, name in random.Random(6).sample(exported, 40):
        start, size = int(start, 16), int(size, 16)
        expected = objdump_addresses(LIBC, "-d", f"--start-address={start}", f"--stop-address={start + size}")
        functions = run(BUILD / "probe", "--json", "-x", LIBC, "--disasm", name).json["functions"]
        found = [[start + row["offset"] for row in each["instructions"] if 0 <= row["offset"] < size]
                 for each in functions]
        assert any(offsets[:len(expected)] == expected for offsets in found), name


def test_an_unknown_function():
    probe("-x", ORDERS, "--disasm", "shpi").refused(r"\bship\b")
