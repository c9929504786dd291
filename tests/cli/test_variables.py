"""-V and -F."""
import re

import pytest

from harness import LIBC, fixture, line, probe, symbols
from harness.recording import refusals

ORDERS = fixture("orders", "gcc-O0")


def variables(binary, point, *options):
    (site,) = probe("--json", "-x", binary, "-V", point, *options).json["sites"]
    return {variable["name"]: variable for variable in site["variables"]}


def listed(*arguments):
    return [text.split("\t")[-1] for text in probe(*arguments).lines if text.startswith("\t\t")]


def test_parameters_and_locals():
    found = variables(ORDERS, "ship:6")
    assert {name: (each["type"], each["available"]) for name, each in found.items()} == \
        {"it": ("struct item*", True), "depth": ("int", True), "weight": ("int", True)}


def test_a_local_has_no_value_at_the_entry():
    assert listed("-x", fixture("orders"), "-V", "ship") == ["depth", "it"]


def test_externs_and_filter():
    assert {"total", "seen", "depth"} <= set(listed("-x", ORDERS, "-V", "ship:6", "--externs"))
    assert sorted(listed("-x", ORDERS, "-V", "ship:6", "--externs", "--filter", "t*|w*")) == ["total", "weight"]


def test_what_cannot_be_recorded_comes_with_a_reason():
    assert listed("-x", fixture("values"), "-V", "blend") == ["n"]
    ratio = variables(fixture("values"), "blend")["ratio"]
    assert not ratio["available"] and re.search("float|vector|xmm", ratio["reason"])


def test_range_says_where_a_variable_can_be_recorded():
    out = probe("-x", fixture("orders"), "-V", "ship", "--range").ok().out
    assert re.search(r"\[VAL\]\tint\tdepth\t@<ship\+\[0-\d+", out)
    start = re.search(r"\[INV\]\tint\tweight\t@<ship\+\[(\d+)-", out)[1]
    assert "weight=" in probe("-x", fixture("orders"), "-D", f"ship+{start} weight").lines[0]


def test_each_inlined_copy_is_a_site():
    found = probe("--json", "-x", fixture("units"), "-V", "audit").json["sites"]
    assert [[each["name"] for each in site["variables"]] for site in found] == [["amount"]] * 2
    assert len({site["address"] for site in found}) == 2


def test_an_inner_variable_hides_an_outer_one():
    out = probe("-x", fixture("locals", "gcc-O0"), "-V", "shadows;*n++*").ok().out
    assert re.findall(r"\t\t(.*)\tlevel", out) == ["long int"]


@pytest.mark.parametrize("program,variant,point", [
    ("values", "gcc-O2", line("values.c", "computed")), ("locals", "gcc-O2", "forgetful:3"),
    ("locals", "clang-O2", "derived:10"), ("frames", "gcc-O2", "narrow"), ("tank", "go", "main.dive"),
])
def test_what_is_listed_is_what_can_be_recorded(program, variant, point):
    binary = fixture(program, variant)
    scalars = {name: each["available"] for name, each in variables(binary, point).items()
               if not re.search(r"\[|^struct \w+$|^~", each["type"]) and name.isidentifier()}
    refused = refusals(binary, [f"{point} {name}" for name in scalars])
    assert scalars and scalars == {name: f"{point} {name}" not in refused for name in scalars}


def test_functions_are_sorted_and_hold_no_data():
    found = probe("-x", ORDERS, "-F").lines
    assert found == sorted(set(found)) and {"main", "ship"} <= set(found)
    assert not {"total", "seen", "printf", "_start"} & set(found)


@pytest.mark.parametrize("arguments,expected", [
    (["-F", "*a*&!main&!*_*"], ["rate", "rate", "tax"]), (["--funcs=fee|tax"], ["fee", "tax"]),
    (["-F", "--filter", "_start"], ["_start"]), (["-F", "(e*|f*)&!frame*"], ["emit", "fee"]),
], ids=str)
def test_function_filter(arguments, expected):
    assert probe("-x", fixture("units", "symtab"), *arguments).lines == expected


def test_functions_as_json():
    (ship,) = probe("--json", "-x", ORDERS, "-F", "ship").json["functions"]
    assert (ship["name"], ship["symbol"], ship["address"]) == ("ship", "ship", hex(symbols(ORDERS)["ship"]))


@pytest.mark.parametrize("program,variant,pattern,expected", [
    ("shop", "gcc-O1", "shop::*", "shop::Cart::add"), ("zoo", "clang-O0", "zoo::*", r"zoo::Pen::operator\(\)"),
    ("ledger", "rust-O1", "ledger::*", "ledger::books::Book>?::post"),
    ("ledger", "rust-v0", "ledger::*", "Book>::post"), ("ledger", "rust-v0", "<ledger::*", "Book>::post"),
    ("ledger", "rust-v0", "*ledger::*", "post"), ("tank", "go", "main.*", r"main\.\(\*Tank\)\.Fill"),
    ("units", "minidebuginfo", "*e", "rate"), ("clones", "symtab", "[agw]*", "area"),
])
def test_listed_functions_are_readable_and_can_be_probed(program, variant, pattern, expected):
    binary = fixture(program, variant)
    found = probe("-x", binary, "-F", pattern).lines
    assert any(re.search(expected, name) for name in found) and not any("::h" in name for name in found)
    assert refusals(binary, found) == {}


def test_no_demangle():
    assert "_ZN4shop4Cart3addEi" in probe("-x", fixture("shop", "gcc-O1"), "--no-demangle", "-F", "*add*").lines


def test_markers_are_listed_on_request():
    assert probe("-x", fixture("markers"), "-F", "%*").lines == ["%sdt_shop:item", "%sdt_shop:sale"]
    assert "%sdt_port:dropped" not in probe("-x", fixture("beacons", "clang-gc"), "-F", "%*").lines
    assert not any("sdt" in name for name in probe("-x", fixture("markers"), "-F").lines)


def test_debian_libc():
    assert "malloc" in probe("-x", LIBC, "-F", "malloc*").lines
    assert "bytes" in listed("-x", LIBC, "-V", "malloc")
