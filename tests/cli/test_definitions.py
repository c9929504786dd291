"""-D: names, sites, limits and refusals."""
import os
import re
import shutil

import pytest

from harness import (LIBC, PROBE, build_id, file_offset, fixture, line, marks, probe, run, sites,
                     symbols)

ORDERS = fixture("orders")


def names(binary, *specs):
    lines = probe("-x", binary, *(word for spec in specs for word in ("-D", spec))).lines
    return list(dict.fromkeys(text.split()[0].split(":")[1] for text in lines))


def fields(binary, spec):
    return [word.split("=")[0] for word in probe("-x", binary, "-D", spec).lines[0].split()[2:]]


@pytest.mark.parametrize("variant", ["gcc-O2", "gcc-dwarf4", "clang-lld", "debuglink"])
def test_a_uprobe_is_a_file_offset(variant):
    binary = fixture("orders", variant)
    offset = file_offset(binary, symbols(fixture("orders", variant.replace("debuglink", "gcc-O2")))["ship"])
    assert probe("-x", binary, "-D", "ship").lines == [f"p:probe_orders/ship {binary}:{offset:#x}"]


def test_json():
    binary = fixture("orders", "gcc-dwarf4")
    document = probe("-x", binary, "--json", "-D", "ship depth").json
    (event,) = document["events"]
    (site,) = event["sites"]
    assert document["version"] == 1
    assert [event[key] for key in ("group", "name", "kind", "spec")] == \
        ["probe_orders", "ship", "uprobe", "ship depth"]
    assert (event["binary"]["path"], event["binary"]["build_id"]) == (str(binary), build_id(binary))
    assert site["address"] == hex(symbols(binary)["ship"])
    assert site["function"] == "ship" and site["inlined"] is False
    assert site["file"].endswith("orders.c") and site["line"] in (20, 21, 22)
    assert [site["definition"]] == probe("-x", binary, "-D", "ship depth").lines


@pytest.mark.parametrize("program,spec,name", [
    ("orders", "ship:6", "probe_orders/ship_L6"),
    ("orders", "ship%return", "probe_orders/ship__return"),
    ("orders", "a:b=ship%return", "a/b__return"),
    ("shop", "shop::Cart::add(int)", "probe_shop/shop_Cart_add_int"),
    ("shop", "shop::Till::add", "probe_shop/shop_Till_add"),
    ("shop", "g:e=shop::Till::add", "g/e"),
    ("tank", "main.(*Tank).Fill", "probe_tank/main_Tank_Fill"),
    ("markers", "%sdt_shop:sale", "sdt_shop/sale"),
    ("markers", "%sale", "sdt_shop/sale"),
    ("markers", "sdt_shop:sale", "sdt_shop/sale"),
])
def test_event_name(program, spec, name):
    variant = {"shop": "gcc-O1", "tank": "go"}.get(program, "gcc-O2")
    assert names(fixture(program, variant), spec) == [name]


def test_a_glob_gives_each_function_an_event():
    assert sorted(names(fixture("units"), "[ft][ea][ex]")) == ["probe_units/fee", "probe_units/tax"]


def test_the_group_ends_at_the_first_odd_character(tmp_path):
    shutil.copy(ORDERS, tmp_path / "my_app-1.2")
    assert names(tmp_path / "my_app-1.2", "ship") == ["probe_my_app/ship"]


def test_long_names_are_cut_and_stay_apart(tmp_path):
    binary = shutil.copy(fixture("names", "gcc-dwarf4"), tmp_path / ("p" * 90))
    function = "reconcile_outstanding_invoices_for_every_customer_in_the_region_now"
    found = names(binary, function, function + "%return")
    assert len(found) == 2
    assert all(re.fullmatch(r"probe_p\w{,56}/reconcile_\w{,53}", name) for name in found)
    (field,) = fields(binary, function + " $params")
    assert field.startswith("the_number_of_days") and len(field) <= 32


def test_field_names():
    spec = "ship it->name:string it->id it->next->id depth:u8 common_pid=depth"
    result = probe("-x", ORDERS, "-D", spec)
    assert " common_pid=" not in result.out
    found = fields(ORDERS, spec.rpartition(" ")[0])
    assert found[:2] == ["name", "id"] and found[3] == "depth_u8" and len(set(found)) == 4


def test_two_binaries_of_one_name():
    result = probe("-x", ORDERS, "-D", "ship", "-x", fixture("orders", "clang-O2"), "-D", "ship")
    assert [text.split()[0] for text in result.lines] == ["p:probe_orders/ship", "p:probe_orders/ship_1"]


def test_extra_spaces():
    assert probe("-x", ORDERS, "-D", "  ship \t depth  ").lines == probe("-x", ORDERS, "-D", "ship depth").lines


def test_ways_to_name_the_target(tmp_path):
    expected = probe("-x", ORDERS, "-D", "ship").lines
    (tmp_path / "orders").symlink_to(ORDERS)
    assert probe("--exec", "orders", "--definition=ship", cwd=ORDERS.parent).lines == expected
    assert probe(ORDERS, "-D", "ship").lines == expected
    assert probe("-x", "orders", "-D", "ship", env={"PATH": ORDERS.parent}).lines == expected
    assert probe("-x", "./orders", "-D", "ship", cwd=tmp_path).lines == expected
    assert probe("-x", "libc", "-D", "malloc").lines == probe("-x", LIBC, "-D", "malloc").lines


@pytest.mark.parametrize("name", ["two words", "a#b"])
def test_a_path_that_the_kernel_cannot_parse(tmp_path, name):
    binary = shutil.copy(ORDERS, tmp_path / name)
    probe("-x", binary, "-D", "ship").refused("path")
    assert probe("-x", binary, "--json", "-D", "ship").json["events"][0]["binary"]["path"] == str(binary)


def test_needs_no_privileges():
    def drop():
        if os.getuid() == 0:
            os.setgid(65534)
            os.setuid(65534)

    # Through a descriptor, as the project's folder may be closed to that user.
    with open(PROBE) as tool:
        result = run(f"/proc/self/fd/{tool.fileno()}", "-x", LIBC, "-D", "malloc bytes", cwd="/",
                     pass_fds=[tool.fileno()], preexec_fn=drop, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert "bytes=%di" in result.lines[0]


def test_inlined_copies_and_no_inlines():
    binary = fixture("inlines")
    assert sorted(site["inlined"] for site in sites("-x", binary, "-D", "clamp")) == [False, True, True]
    assert [site["inlined"] for site in sites("-x", binary, "--no-inlines", "-D", "clamp")] == [False]
    probe("-x", binary, "-D", "clamp%return").refused("--no-inlines")
    assert len(probe("-x", binary, "--no-inlines", "-D", "clamp%return").lines) == 1


def test_there_is_no_limit_on_sites_unless_one_is_given():
    binary = fixture("crowded")
    assert len(set(probe("-x", binary, "-D", "tick n").lines)) == 1200
    probe("-x", binary, "--max-probes", 1199, "-D", "tick").refused("1,?200", "--max-probes")
    assert len(probe("-x", binary, "--max-probes", 1200, "-D", "tick").lines) == 1200


def test_the_limit_cuts_the_search_short():
    probe("-x", fixture("crowded"), "--max-probes", 100, "-D", "tick").refused(r"at least [12]\d\d sites")
    probe("-x", LIBC, "--max-probes", 100, "-D", "*").refused(r"at least [12]\d\d sites", "--max-probes")


def test_functions_that_are_skipped_do_not_count_against_the_limit():
    arguments = "-x", fixture("crowded"), "-D", "*%return"
    assert probe(*arguments, "--max-probes", 100).lines == probe(*arguments).lines


@pytest.mark.parametrize("variant", ["gcc-O2", "gcc-lto", "dwz", "dwo-gcc", "clang-O2", "clang-lto"])
@pytest.mark.parametrize("file", ["units.h", "units_a.c"])
def test_a_glob_in_a_file_finds_what_its_names_find(variant, file):
    binary = fixture("units", variant)
    every = {event.split("/")[1] for event in names(binary, "*")}
    expected = {text for name in every for text in probe("-x", binary, "-D", f"{name}@{file}").out.splitlines()}
    assert expected and set(probe("-x", binary, "-D", f"*@{file}").lines) == expected


def test_sites_without_an_argument_form_a_second_event():
    result = probe("-x", fixture("scopes"), "-D", "both=visit_? record->second secret")
    assert {text.split()[0]: "secret=" in text for text in result.lines} == \
        {"p:probe_scopes/both": True, "p:probe_scopes/both_1": False}
    result.says("secret")


def test_params_says_what_it_leaves_out():
    result = probe("-x", fixture("values"), "-D", "blend $params").says("ratio")
    assert result.lines[0].split()[2:] == ["n=%di:s32"]
    assert probe("-q", "-x", fixture("values"), "-D", "blend $params").ok().err == ""


def test_a_signed_bit_field_gets_a_warning():
    probe("-x", fixture("types"), "-D", "fields b->negative").ok().says("negative", "sign|raw")


def test_a_line_without_code_names_its_neighbours():
    printed = marks("orders.c")["print"]
    probe("-x", fixture("orders", "gcc-O0"), "-D", f"orders.c:{printed - 3}").refused(
        "no code", rf"\b{printed - 4}\b", rf"\b{printed - 2}\b")


def test_a_source_is_named_by_any_tail_of_its_path():
    place = line("orders.c", "print")
    assert sites("-x", ORDERS, "-D", "fixtures/" + place) == sites("-x", ORDERS, "-D", place)
    probe("-x", ORDERS, "-D", "tures/" + place).refused("tures/orders.c")


@pytest.mark.parametrize("spec,words", [
    ("shpi", ["shpi", r"\bship\b"]),
    ("nothing_like_it*", ["nothing_like_it"]),
    ("ship@other.c", ["other.c"]),
    ("ordres.c:26", ["ordres.c"]),
    ("orders.c:9999", ["9999"]),
    ("ship:40", ["ship"]),
    ("ship;no such text", ["no such text|match"]),
    ("ship:6 wieght", ["wieght", "'weight'"]),
    ("ship it->nmae", ["nmae", "name"]),
    ("ship depth->x", ["depth"]),
    ("ship depth[1]", ["depth"]),
    ("ship it->qty[3]", ["qty"]),
    ("ship depth:string", ["string"]),
    ("ship%return depth", ["depth"]),
    ("ship %nosuchregister", ["nosuchregister"]),
    ("ship $arg1", [r"\$arg"]),
    ("ship+1000", ["ship"]),
    ("total", ["total"]),
    ("printf", [r"libc\.so"]),
    ("0x10", ["0x10"]),
    ("0xffffffff", ["0xffffffff"]),
    ("%sdt_no:marker", ["marker"]),
    ("ship " + " ".join(f"a{n}=depth" for n in range(129)), ["128"]),
], ids=lambda value: str(value)[:30])
def test_refusal(spec, words):
    assert probe("-x", ORDERS, "-D", spec).refused(*words).out == ""


def test_an_address_must_start_an_instruction():
    binary = fixture("values")
    offset = file_offset(binary, symbols(binary)["magic"])
    assert probe("-x", binary, "-D", hex(offset)).lines == [f"p:probe_values/abs_{offset:x} {binary}:{offset:#x}"]
    probe("-x", binary, "-D", hex(offset + 3)).refused("instruction")


def test_an_evex_instruction_takes_no_probe():
    binary = fixture("opcodes")
    result = probe("-x", binary, "-D", "evex_store+0")
    assert f":{file_offset(binary, symbols(binary)['evex_store']):#x}" not in result.out


def test_without_objdump_an_undecoded_offset_is_refused():
    binary, bare = fixture("opcodes"), {"PATH": "/nonexistent"}
    probe("-x", binary, "-D", "keys+7", env=bare).refused("keys")
    assert probe("-x", binary, "-D", "keys", env=bare).lines


def test_a_failure_prints_none_of_the_definitions():
    assert probe("-x", ORDERS, "-D", "ship", "-D", "absent").refused("absent").out == ""


@pytest.mark.parametrize("arguments", [
    [], ["--no-such-option"], ["-x"], ["-x", ORDERS], ["-x", ORDERS, "-L", "ship", "-V", "ship"],
    ["-q", "-v", "-x", ORDERS, "-F"], ["-x", ORDERS, "--max-probes", "many", "-D", "ship"],
], ids=lambda arguments: " ".join(os.path.basename(word) for word in arguments))
def test_a_wrong_call_exits_with_2(arguments):
    result = probe(*arguments)
    assert (result.status, result.out) == (2, "") and result.err


@pytest.mark.parametrize("spec", ["", "ship:", "ship+", "=ship", "1st=ship", "ship%retrun", "ship:6+2",
                                  "ship it->", "ship it->qty[", "ship depth:float", "ship:6%return",
                                  "ship $retval"])
def test_a_malformed_spec(spec):
    result = probe("-x", ORDERS, "-D", spec)
    assert result.status and result.out == "" and result.err.startswith("probe: ")


def test_a_target_that_is_no_binary(tmp_path):
    (tmp_path / "script").write_text("#!/bin/sh\n")
    probe("-x", tmp_path / "script", "-F").refused("script", "ELF")
    probe("-x", tmp_path / "absent", "-F").refused("absent")
    probe("-x", tmp_path, "-F").refused(tmp_path.name)


def test_a_separate_debug_file_is_no_place_for_a_probe():
    probe("-x", f"{fixture('orders', 'debuglink')}.debug", "-D", "ship").refused("debug")


def test_a_semaphore_that_the_kernel_cannot_raise_gets_a_warning():
    probe("-x", fixture("beacons", "clang-gc"), "-D", "%sdt_port:guarded").ok().says("semaphore")


def test_params_of_a_glob_that_takes_in_undescribed_functions():
    result = probe("-x", fixture("orders"), "-D", "* $params").ok()
    assert any("/ship " in text and " depth=" in text for text in result.lines)
    assert "'$params' is missing" in result.err


@pytest.mark.parametrize("columns", ["-gcolumn-info", "-gno-column-info"])
def test_a_variadic_function_is_probed_after_its_parameters_are_stored(tmp_path, columns):
    """clang 21 marks the end of the prologue at the test of %al. Older ones are made to."""
    (tmp_path / "sum.c").write_text("int sum(int n, ...)\n{\n\t__builtin_va_list rest;\n"
                                    "\t__builtin_va_start(rest, n);\n\treturn n;\n}\nint main(void) {}\n")
    assembly = run("clang", "-gdwarf-5", columns, "-S", "sum.c", "-o", "-", cwd=tmp_path).ok().out
    early, marked = re.subn(r"\ttestb\t%al, %al\n", r"\t.loc 0 2 0 prologue_end\n\g<0>",
                            assembly.replace(" prologue_end", "", 1))
    assert marked == 1
    (tmp_path / "sum.s").write_text(early)
    run("clang", "sum.s", "-o", "sum", cwd=tmp_path).ok()
    entry, body = sites("-x", tmp_path / "sum", "-D", "a=sum n", "-D", "b=sum.c:4 n")
    assert entry["address"] == body["address"]
