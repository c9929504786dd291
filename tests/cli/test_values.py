"""Library types, casts and $len() in definitions, and the names of types in -V."""
import os
import pty
import subprocess

import pytest

from harness import PROBE, fixture, probe

GCC, LIBCXX, RUST = fixture("pantry"), fixture("pantry", "libcxx-O2"), fixture("larder", "rust-2021-O2")


def fetches(binary, spec):
    return probe("-x", binary, "-D", spec).lines[0].split(" ", 2)[2]


@pytest.mark.parametrize("binary,spec,expected", [
    (GCC, "text v:string $len(v)", "v_string=+0(+0(%di)):string len=+8(%di):s64"),
    (GCC, "numbers e=v[2]", "e=+8(+0(%di)):s32"),
    (GCC, "fixed e=v[2] $len(v)", "e=+8(%di):s32 len=\\3:s64"),
    (GCC, "unique v->id", "id=+0(+0(%di)):s32"),
    (GCC, "shared v->label:string p=v._M_ptr", "label=+0(+8(+0(%di))):string p=+0(%di):x64"),
    (fixture("pantry", "dwz"), "shared v->label:string (Shelf)v->id", "label=+0(+8(+0(%di))):string id=+0(+0(%di)):s32"),
    (fixture("lookups", "clang-O0"), "main s=(*(std::string *)%di):string", "s=+0(+0(%di)):string"),
    (LIBCXX, "unique v->id", "id=+0(+0(%di)):s32"),
    (GCC, "opaque ((struct Jar *)context)->id (short)n *(Point **)context", "id=+0(%di):s32 n=%si:s16 context=+0(%di):x64"),
    (GCC, "opaque $len(*(std::string *)context) (u8)n", "len=+8(%di):s64 n=%si:x8"),
    (GCC, "opaque e=(*(std::array<int, 3> *)context)[1]", "e=+4(%di):s32"),
    (fixture("cellar", "go"), "main.opaque ((*main.Jar)v).ID", "ID=+0(%ax):s64"),
    (fixture("orders"), "ship n=((struct item *)%di)->id", "n=+0(%di):s32"),
])
def test_definitions(binary, spec, expected):
    assert fetches(binary, spec) == expected


@pytest.mark.parametrize("binary,spec,reason", [
    (GCC, "view v:string", "no final NUL"),
    (LIBCXX, "text v:string", "libc\\+\\+.*--trace"),
    (GCC, "numbers $len(v)", "no arithmetic"),
    (GCC, "perhaps v->id", "not always there"),
    (GCC, "fixed v[3]", "out of bounds"),
    (GCC, "lookalike v[1]", "neither an array nor a pointer"),
    (GCC, "bits v[1]", "neither an array nor a pointer"),
    (GCC, "unique v->idd", "no member 'idd'.*'id'"),
    (GCC, "opaque $len(n)", "int is no string, array or container"),
    (GCC, "opaque (Jam *)context", "no type 'Jam'"),
    (GCC, "opaque (union Jar *)context", "no type 'union Jar'"),
    (GCC, "opaque (Jar)context", "cast to a pointer"),
    (GCC, "opaque (iterator)context", "may be .* or "),
    (fixture("labels", "clang-O0"), "measure label:string", "only declares.*-fstandalone-debug"),
    (RUST, "step v.Move.x", "not always there"),
    (RUST, "lookalike v[1]", "neither an array nor a pointer"),
])
def test_refusals(binary, spec, reason):
    probe("-x", binary, "-D", spec).refused(reason)


@pytest.mark.parametrize("argument", ["(int", "(a b)", "$len(v", "$len()", "(int)", "(int *)(", "v[0:1", "v+1", "(" * 40 + "v" + ")" * 40])
def test_bad_syntax(argument):
    result = probe("-x", GCC, "-D", f"numbers {argument}")
    result.refused("not a variable" if argument == "(int)" else "bad argument", status=1 if argument == "(int)" else 2)


@pytest.mark.parametrize("binary,function,name", [
    *((binary, function, name) for binary in (GCC, LIBCXX) for function, name in [
        ("text", "std::string&"),
        ("rows", "std::vector<std::vector<std::string>>&"),
        ("tree", "std::map<std::string, int>&"),
        ("unique", "std::unique_ptr<pantry::Jar>&"),
        ("hashed", "std::unordered_map<int, int>&")]),
    (RUST, "words", "&Vec<String>"),
    (RUST, "outcome", "&Result<u32, String>"),
    (RUST, "hashed", "&HashMap<u32, String>"),
])
def test_short_type_names(binary, function, name):
    point = function if binary == RUST else f"pantry::{function}"
    assert f"\t\t{name}\tv" in probe("-x", binary, "--pretty", "-V", point).lines
    variable = probe("-x", binary, "--json", "-V", point).json["sites"][0]["variables"][0]
    assert variable["short_type"] == name != variable["type"]


@pytest.mark.parametrize("options,is_pretty", [([], True), (["--no-pretty"], False), (["--json"], False)])
def test_pretty_is_the_default_on_a_terminal(options, is_pretty):
    ours, theirs = pty.openpty()
    subprocess.run([PROBE, "-x", RUST, *options, "-V", "words"], stdout=theirs, check=True)
    assert (b"alloc::vec::Vec" not in os.read(ours, 4096)) == is_pretty
    os.close(ours), os.close(theirs)


def test_the_abbreviation_of_pid():
    probe("--p", "0", "-l").refused("--pid takes a whole number", status=2)
