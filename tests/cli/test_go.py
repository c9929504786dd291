"""Go without DWARF, by the runtime's own table; and where $results and $goid are."""
import random
import re
import struct

import pytest

from harness import elf, fixture, line, probe, run, sites, variants

QUAY, RESULTS = fixture("quay", "go-stripped"), fixture("results", "go")
ENTRIES = ["main.sound", "main.Berth.Size", "main.(*Ship).Load", "main.larger", "main.log", "main.spin",
           "hex.Dump", "runtime.newproc", "runtime.memmove", "runtime.systemstack"]
RETURNS = [f"{name}%return" for name in ("main.sound", "main.rescue", "main.Berth.Size", "runtime.newproc")]


def words(specs):
    return [word for spec in specs for word in ("-D", spec)]


def places(binary, specs):
    return [line.replace(str(binary), "").split(" ", 1)[1] for line in probe("-x", binary, *words(specs)).lines]


def fetches(binary, spec):
    return {" ".join(line.split()[2:]) for line in probe("-x", binary, "--no-inlines", "-D", spec).lines}


def patched(tmp_path, binary, section, offset, data):
    image = bytearray(binary.read_bytes())
    [start] = (each.contents.start + offset for each in elf.sections(bytes(image)) if each.name == section)
    image[start:start + len(data)] = data
    (tmp_path / "patched").write_bytes(image)
    return tmp_path / "patched"


@pytest.mark.parametrize("variant", variants("quay"))
def test_entries_and_returns_are_where_dwarf_puts_them(variant):
    stripped = fixture("quay", variant)
    assert ".symtab" not in elf.contents(stripped.read_bytes())
    found = places(stripped, ENTRIES + RETURNS)
    assert found == places(stripped.parent / "full", ENTRIES + RETURNS) and len(found) > len(ENTRIES + RETURNS)
    assert all(line.startswith("p:") for line in probe("-x", stripped, *words(RETURNS)).lines)


def test_aarch64_needs_no_objdump_for_the_padding():
    binary, specs = fixture("quay", "go-stripped-aarch64"), words(["main.*", "main.*%return"])
    assert probe("-x", binary, *specs, env={"PATH": "/nonexistent"}).lines == probe("-x", binary, *specs).lines


def test_an_entry_is_approximate_if_its_stack_check_cannot_be_found(tmp_path):
    binary = patched(tmp_path, fixture("pclntab", "go1.18"), ".text", 9, b"\x06")
    probe("-x", binary, "-D", "main.outer").ok().says("approximate.*may count twice")


@pytest.mark.parametrize("name", ["quay", "full"])
def test_a_switch_is_no_tail_call_on_aarch64(name):
    binary, function = fixture("quay", "go-stripped-aarch64").parent / name, "runtime.printanycustomtype"
    code = probe("-x", binary, "--disasm", function).ok().out
    assert re.search(r"\bbr x", code)
    assert len(sites("-x", binary, "-D", f"{function}%return")) == len(re.findall(r"\d  ret\b", code)) > 0


def test_functions_and_lines_are_listed():
    def names(binary):
        return {re.sub(r"\[.*", "", name) for name in probe("-x", binary, "-F", "main.*").lines}

    assert names(QUAY) == names(QUAY.parent / "full") > {"main.main", "main.(*Berth).Size", "main.rescue.func1"}
    for place in ("main.sound", "main.(*Ship).Load"):
        assert probe("-x", QUAY, "-L", place).lines == probe("-x", QUAY.parent / "full", "-L", place).lines


def test_every_site_is_an_instruction():
    """objdump finds the boundaries by the symbols of the other build."""
    listing = run("objdump", "-d", "--no-show-raw-insn", QUAY.parent / "full").ok().out
    boundaries = {int(address, 16) for address in re.findall(r"^ +([\da-f]+):\t", listing, re.M)}
    found = sites("-x", QUAY, "--max-probes", 100000, *words(["main.*", "main.*%return", "runtime.gc*", "encoding/hex.*"]))
    assert len(found) > 100 and {int(site["address"], 16) for site in found} <= boundaries


@pytest.mark.parametrize("variant", ["go1.18", "go1.20"])
def test_both_formats(variant):
    binary = fixture("pclntab", variant)
    assert probe("-x", binary, "-F").lines == ["main.leaf", "main.leaf", "main.outer"]
    [start] = (int(site["address"], 16) for site in sites("-x", binary, "-D", "main.outer"))
    for spec, offset in {"main.go:11": 4, "main.go:12": 9, "main.middle": 11, "lib.go:21": 10, "main.inner": 11,
                         "lib.go:31": 11, "main.go:13": 16, "main.outer%return": 20, "main.leaf": 32}.items():
        assert [int(site["address"], 16) - start for site in sites("-x", binary, "-D", spec)] == [offset], spec
    assert fetches(binary, "main.outer $goid") == {"goid=+200(%r14):s64"}
    probe("-x", binary, "-D", "main.leaf $goid").refused("convention")
    probe("-x", binary, "-D", "main.leaf%return $retval").refused("on the stack")


def test_only_the_newer_format_says_where_an_inlined_function_starts():
    new = fixture("pclntab", "go1.20")
    assert places(new, ["main.inner:1"]) == places(new, ["lib.go:31"])
    probe("-x", fixture("pclntab", "go1.18"), "-D", "main.inner:1").refused("FILE:LINE")


def test_exact_only_on_evidence():
    """spin() could have been inlined without a trace, and its loop's body is only arithmetic."""
    def is_exact(spec):
        return "approximate" not in probe("-x", QUAY, "-D", spec).ok().err

    assert [is_exact(spec) for spec in ("main.sound", "main.sound%return", "main.sound:5")] == [True] * 3
    assert [is_exact(spec) for spec in ("main.spin", "main.crowd", "main.mixed")] == [False] * 3


@pytest.mark.parametrize("query", [["-D", "main.hail channel"], ["-D", "main.hail $params"], ["-V", "main.hail"],
                                   ["-D", "main.hail%return $results"]])
def test_variables_need_dwarf(query):
    assert "--range" not in probe("-x", QUAY, *query).says("no debug info", "-ldflags", "names no variables").err


@pytest.mark.parametrize("spec", ["threadentry", "gcc_libinit.c:30"])
def test_the_c_of_a_cgo_program_is_not_in_the_table(spec):
    probe("-x", fixture("quay", "go-stripped-cgo"), "-D", spec).refused("only Go's own table", "no debug info")


def test_exported_c_is_not_taken_for_go():
    probe("-x", fixture("quay", "go-stripped-cgo"), "-D", "x_cgo_init $goid").refused("only in Go")


def test_a_debug_file_comes_first(tmp_path):
    full = fixture("quay", "go-stripped-cgo").parent / "full"
    run("objcopy", "--only-keep-debug", full, tmp_path / "quay.debug").ok()
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path}/quay.debug", full, tmp_path / "quay").ok()
    assert fetches(tmp_path / "quay", "main.crowd a") == {"a=%ax:s64"}


@pytest.mark.parametrize("magic,reason", [(0xfffffffb, "Go 1.15 or earlier.*1.18 and later"),
                                          (0xfffffffa, "Go 1.16 or 1.17"), (0xfffffff2, "newer than this probe"),
                                          (0, "was not found")])
def test_other_formats_are_refused(tmp_path, magic, reason):
    binary = patched(tmp_path, QUAY, ".gopclntab", 0, struct.pack("<I", magic))
    probe("-x", binary, "-D", "main.sound").refused(f"Go's own table.*{reason}")
    assert probe("-x", binary, "-F").says(reason).lines == []


def test_a_table_that_disagrees_with_the_code_is_refused(tmp_path):
    """With another start of the text, every site would be off its instruction."""
    binary, at = fixture("pclntab", "go1.18"), 22 * 8
    [text] = struct.unpack_from("<Q", elf.contents(binary.read_bytes())[".noptrdata"], at)
    moved = patched(tmp_path, binary, ".noptrdata", at, struct.pack("<Q", text + 1))
    probe("-x", moved, "-D", "main.outer").refused("does not agree with where the code is")


def test_a_damaged_table_crashes_nothing(tmp_path):
    dice, size = random.Random(1), len(elf.contents(QUAY.read_bytes())[".gopclntab"])
    messages = []
    for _ in range(12):
        binary = patched(tmp_path, QUAY, ".gopclntab", dice.randrange(size - 64), dice.randbytes(64))
        messages.append(probe("-x", binary, "-D", "main.sound%return", "-D", "main.log").err)
    assert any("Go's own table of functions and lines is damaged" in message for message in messages)


@pytest.mark.parametrize("variant,spec,expected", [
    ("go", "main.stacked%return $results", "first=%ax:s64 pair=+16(%sp):s32[2] last=%bx:s64"),
    ("go", "main.crate%return w=r0.weight n=$retval.label.len r1", "w=%bx:s32 n=%di:s64 r1=%si:s64"),
    ("go", "main.blank%return r0 last", "r0=%ax:s64 last=%bx:s64"),
    ("go", "main.spilled%return e", "e=%r11:s64"),
    ("go-aarch64", "main.stacked%return $results", "first=%x0:s64 pair=+16(%sp):s32[2] last=%x1:s64"),
    ("go-aarch64", "main.spilled%return n=d.len e", "n=%x9:s64 e=%x11:s64"),
])
def test_places_of_results(variant, spec, expected):
    assert fetches(fixture("results", variant), spec) == {expected}


def test_the_goroutine_on_aarch64():
    [fetch] = fetches(fixture("quay", "go-stripped-aarch64"), "main.sound id=$goid")
    assert re.fullmatch(r"id=\+1\d\d\(%x28\):s64", fetch)


@pytest.mark.parametrize("binary,spec,reason", [
    (RESULTS, "main.named $results", "only at a %return"),
    (RESULTS, "main.floats%return ratio", "vector register"),
    (RESULTS, "runtime.memmove $goid", "convention"),
    (fixture("wrapper", "go-package"), "main.double%return $results", "convention"),
    (fixture("orders"), "ship $goid", "only in Go"),
    (fixture("orders"), "ship%return $results", "is for Go"),
])
def test_refusals(binary, spec, reason):
    probe("-x", binary, "-D", spec).says(reason)


def test_results_take_no_name():
    probe("-x", RESULTS, "-D", "main.named%return all=$results").refused("neither a name nor a type", status=2)


def test_the_body_of_a_loop_over_a_function_is_part_of_its_own():
    binary = fixture("closures", "go-package")
    if "main.walk" not in probe("-x", binary, "-F", "main.*").lines:
        pytest.skip("Go has such loops from 1.23 on")
    body, after = (line("closures_range.go", mark) for mark in ("body", "after"))
    [inside], [outside] = (places(binary, [f"{place} i"]) for place in (body, after))
    assert places(binary, ["main.walk:3 i"]) == [inside]
    # The iterator, which calls the body, has an `i` too.
    assert inside.split()[1] == outside.split()[1]
    assert re.search(r"^ +3 +\s+note\(n, i\)", probe("-x", binary, "-L", "main.walk").out, re.M)
