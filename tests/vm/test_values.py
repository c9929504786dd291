"""The values of C++, Rust and Go, as their languages show them."""
import json
import re

import pytest

from harness import fixture, line, variants
from harness.values import CELLAR, JAR, POINTER, TABLES, Such, faults, trace

GCC, LIBCXX = fixture("pantry"), fixture("pantry", "libcxx-O0")
RUST, GO = fixture("larder", "rust-2021-O0"), fixture("cellar", "go")
ANY = Such("anything", lambda found: True)


def check(guest, binary, table, *options):
    wrong = faults(guest, binary, table, *options)
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


@pytest.mark.parametrize("program,variant", [(program, variant) for program in TABLES for variant in variants(program)])
def test_each_type(guest, program, variant):
    check(guest, fixture(program, variant), TABLES[program], "--pretty")


@pytest.mark.parametrize("binary", [GCC, LIBCXX], ids=["libstdc++", "libc++"])
def test_paths_in_cxx(guest, binary):
    check(guest, binary, {
        "text $len(v) v[1] v[2:4]:string": [(4, 97, "lt"), (36, 32, "la"), (3, 110, "e"), (3, 119, "o"), (0, None, ""),
                                            (5000, 120, "xx"), (ANY, None, None)],
        "numbers $len(v) v[2] v[$len(v)-1] v[1:3]": [(3, 7, 7, [6, 7]), (0, None, None, []), (5000, 2, 4999, [1, 2]),
                                                     (1024, None, None, None)],
        "jars v[1].id v[1].label:string v[2].id": [(7, "jam", None)],
        "rows v[2][0]:string $len(v[0])": [("c", 2)],
        "pick v[i].y": [4, None],
        "fixed $len(v) v[2] v[0:2]": [(3, 7, [5, 6])],
        "sized $len(v) v[1]": [(2, 6)],
        "unique v->id v->label:string": [(42, "honey"), (None, None), (None, None)],
        "shared v->id (**v).label:hex": [(42, "686f6e6579"), (None, None), (None, None)],
        "perhaps v->id": [42, None],
        "tree $len(v)": [3, 0, 5000, ANY],
        "derived v.serial": [77],
        "opaque ((Jar*)context)->label:string *(const int *)context (unsigned char)n (long)n (enum Shelf)*(char *)context"
        " (Grams)n ((struct pantry::Jar *)%di)->id": [("honey", 42, 1, -255, 42, 65281, 42)],
    })


@pytest.mark.parametrize("variant", ["gcc-O0", "gcc-O2", "libcxx-O0"])
def test_values_in_registers_and_packs(guest, variant):
    check(guest, fixture("pantry", variant), {"in_registers s o v": [("mace", 4, [5, 6, 7]), ("", "nullopt", [])],
                                              "pack $params": [("one", "two")]}, "--pretty")


def test_paths_in_rust(guest):
    check(guest, RUST, {
        "text $len(v) v[1] v[1:3]:string": [(4, 97, "al"), (0, None, ""), (5000, 120, "xx"), (ANY, None, None)],
        "words v[1]:string": ["mace", None, "10001", None],
        "part v[1] v[2]": [(7, None), (None, None), (1, 2)],
        "boxed v->id": [42, None],
        "atomic v.label:string": ["honey", None],
        "step v.Move.y v.Say.0:string": [(None, None), (-2, None), (None, None), (None, "hi")],
        "niche v.Some.0:string": ["nut", None, None],
        "maybe v.Some.0": [5, None],
        "bytes v:string v:hex": [("hi", "6869")],
        "distinct $len(v)": [1],
        "jars ((*const Jar)v.data_ptr).id": [42],
    })


def test_paths_in_go(guest):
    check(guest, GO, {
        "main.raw v:string $len(v) v[2]": [("hi", 2, None)],
        "main.words v[0:2]": [["salt", "mace"], [], ["10000", "10001"], None],
        "main.hashed $len(v)": [2, 0, 0, None, ANY],
        "main.opaque *(*main.Jar)v": [{"ID": 42, "Label": "honey"}],
    })


def test_a_star_on_a_reference_to_a_smart_pointer(guest):
    rest = [(None,) * 3] * 2
    check(guest, GCC, {"shared (*v).id (*v)->id (**v).id": [(42, 42, 42), *rest]}, "--pretty")
    check(guest, GCC, {"shared (*v).id (*v)->id (**v).id": [(42, 42, 42), *rest], "shared (*v)._M_ptr": [POINTER, ANY, ANY]})
    for options, member in (([], "_M_ptr"), (["--pretty"], "id")):
        assert f'"{member}"' in guest.probe("-x", GCC, "--json", *options, "--trace", "shared *v", "--", GCC).lines[0]


def test_a_slice_is_nil_if_its_pointer_is(guest):
    check(guest, GO, {"main.raw (v == nil) (v != nil)": [(0, 1)], "main.words (v == nil)": [0, 0, 0, ANY]})


def test_members_without_pretty(guest):
    check(guest, GCC, {
        "view v": [{"_M_len": length, "_M_str": ANY} for length in (6, 0, 5000, 0x1000)],
        "sized v": [{"_M_ptr": POINTER, "_M_extent": {}}],
        "fixed *v": [{"_M_elems": [5, 6, 7]}]})
    check(guest, RUST, {"jars v": [{"data_ptr": POINTER, "length": 1}], "jars v[0]": [JAR], "only v": [POINTER],
                        "path v": [{"data_ptr": POINTER, "length": 10}]})
    check(guest, GO, {"main.raw v": [{"array": POINTER, "len": 2, "cap": ANY}], "main.indirect v": [POINTER],
                      "main.failures v[1]": [{"tab": "0x0", "data": "0x0"}]})


@pytest.mark.parametrize("binary,lines", [
    (GCC, {"order": '{customer="ada", jars={{id=42, label="honey"}}, at={x=1, y=-2}, note={first=3, second="soon"}, gift=0x0}',
           "tree": '{{"a", 1}, {"b", 2}, {"c", 3}}', "maybe": "nullopt", "numbers": "{0, 1, 2, .*, 1022, ...}"}),
    (RUST, {"jars": '[Jar { id: 42, label: "honey" }]', "tuple": '(1, "two", Grams(3, -4))', "nested": "Some(None)",
            "step": "Move { x: 1, y: -2 }", "outcome": 'Err("no stock")', "unit": "Ok(())", "distinct": "{7}"}),
    (GO, {"main.jars": '[{ID:42 Label:"honey"}]', "main.indirect": "map[1:0x.*]", "main.hashed": "map[]",
          "main.failures": '[*errors.errorString(0x.*, "first") nil]'}),
], ids=["C++", "Rust", "Go"])
def test_notation(guest, binary, lines):
    words = [word for function in lines for word in ("--trace", f"{function} v")]
    out = guest.probe("-x", binary, "--pretty", *words, "--", binary).ok().out
    for function, line in lines.items():
        pattern = ".*".join(map(re.escape, line.split(".*")))
        assert re.search(rf" {function.replace('.', '_')} v={pattern}$", out, re.M), function


@pytest.mark.parametrize("binary,specs,where,kept", [
    (LIBCXX, ["text t=v", "maybe o=v"], 't == "salt" || t ~ "t*" || o > 3', ["salt", "two", 9]),
    (RUST, ["step s=v", "outcome r=v"], 's == Stop || s.Move.y < 0 || s.Pair.1 == 2 || r.Err ~ "no*"', None),
    (GO, ["main.failure e=v"], 'e != "nil" && (e.message ~ "*pipe" || e.type == "*main.Spoilt")', CELLAR["main.failure v"][3:6:2]),
], ids=["C++", "Rust", "Go"])
def test_where(guest, binary, specs, where, kept):
    found = trace(guest, binary, specs, "--pretty", "--where", where)
    kept = kept or ["Stop", {"Move": {"x": 1, "y": -2}}, {"Pair": [1, 2]}, {"Err": "no stock"}]
    assert [value for spec in specs for hit in found[spec] for value in hit["fields"].values()] == kept


def test_where_names_the_variants(guest):
    guest.probe("-x", RUST, "--pretty", "--trace", "step v", "--where", 'v == "Halt"', "--", RUST).refused("Stop, Move, Pair, Say")


def test_without_bpf(guest):
    options = "--engine=tracefs", "--pretty"
    check(guest, GCC, {"maybe v": [9, "nullopt"], "fixed v": [[5, 6, 7]], "jars v[1].label v[2].id": [("jam", None)],
                       "order v.note": [{"first": 3, "second": "soon"}]}, *options)
    check(guest, RUST, {spec: TABLES["larder"][spec] for spec in ("step v", "outcome v", "steps v", "tuple v")}, *options)
    found = trace(guest, GO, ["main.failure v"], *options)["main.failure v"]
    assert [hit["fields"]["v"] for hit in found[:8]] == CELLAR["main.failure v"][:8]
    guest.probe("-x", GCC, *options, "--trace", "tree v", "--", GCC).refused("one by one.*BPF")


def test_adding(guest):
    guest.probe("-x", GCC, "-a", "jars s=v[1].label:string n=$len(v[0].label)", "-a", "opaque id=((Jar *)context)->id",
                "-a", "order c=v.customer:string").says("out of bounds")
    assert [hit.fields for hit in guest.hits(str(GCC))] == [{"s": '"jam"', "n": 5}, {"c": '"ada"'}, {"id": 42}]


def test_many_containers_at_one_site(guest):
    """Each takes its share of what the verifier allows, and none is shown as whole unless it is."""
    fields = " ".join(f"v{n}=v" for n in range(6))
    hits = trace(guest, LIBCXX, [f"tree {fields}"], "--pretty").popitem()[1]
    small = [["a", 1], ["b", 2], ["c", 3]]
    for name, value in hits[0]["fields"].items():
        assert value == small or (value == small[:len(value)] and name in hits[0]["cut"])
    assert hits[0]["fields"]["v2"] == small and hits[2]["cut"] == [f"v{n}" for n in range(6)]


def test_the_most_loops_and_patterns_at_one_site(guest):
    fields = " ".join(f"v{n}=v" for n in range(8))
    where = " || ".join(f'first ~ "*{letter}*t"' for letter in "wxyzs")
    hits = trace(guest, GCC, [f"words first=v[0] {fields}"], "--pretty", "--where", where).popitem()[1]
    assert [hit["fields"]["v7"][0] for hit in hits] == ["salt"]


def test_at_a_return_and_in_summaries(guest):
    small = [["a", 1], ["b", 2], ["c", 3]]
    found = trace(guest, GCC, ["tree%return v was=@entry(v) $duration"], "--pretty", "--max-hits=1").popitem()[1]
    assert found[0]["fields"] == {"v": small, "was": small, "duration": ANY}
    for binary, spec, key, expected in [
            (RUST, "nested v", "v", TABLES["larder"]["nested v"]),
            (GCC, "rows v", "v", TABLES["pantry"]["rows v"]),
            (GO, "main.anything v", "v.type", ["main.Jar", None])]:
        summaries = guest.probe("-x", binary, "--json", "--pretty", "--trace", spec, "--by", key, "--", binary).json["summaries"]
        assert {repr(each["by"][key]) for each in summaries} == set(map(repr, expected))


@pytest.mark.parametrize("place", ["widen", "sizes", "whole"])
def test_a_go_slice_with_a_part_missing_is_not_guessed_at(guest, place):
    program = fixture("reslices", "go")
    result = guest.probe("-x", program, "--json", "--trace", f"{line('reslices.go', place)} t.len", "--", program)
    if result.status and place != "whole":
        result.refused("which piece is which|optimised out")
    else:
        assert [json.loads(text)["fields"] for text in result.lines] == [{"len": 3}]
