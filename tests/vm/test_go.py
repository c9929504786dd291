"""Hits in stripped Go programs; $results and $goid."""
import json
import re
from collections import defaultdict

import pytest

from harness import fixture
from harness.recording import record

# harbour.go grows its stack in sound(), calls Size() through a wrapper, and panics in risky().
STRIPPED = {
    "main.sound n=%ax:s64": [5, 4, 3, 2, 1, 0],
    "main.sound%return n=$retval:s64": [0, 1, 3, 6, 10, 15],
    "main.Berth.Size n=%si:s64": [2, 3],
    "main.larger": 2,
    "main.log": 2,
    "main.risky%return n=%ax:s64": [11],
    "main.rescue%return n=%ax:s64": [11, -1],
    "main.sound:5": 1,
    "main.sound:8": 5,
    "hex.Dump n=%bx:s64": [4],
}


def trace(guest, binary, specs, *options):
    """The hits of each spec, in one run."""
    words = [word for number, spec in enumerate(specs) for word in ("--trace", f"e{number}x={spec}")]
    found = defaultdict(list)
    for hit in map(json.loads, guest.probe("-x", binary, "--json", *words, *options, "--", binary).lines):
        found[specs[int(re.search(r"e(\d+)x", hit["event"])[1])]].append(hit)
    return found


def fields(guest, binary, specs):
    return {spec: [hit["fields"] for hit in hits] for spec, hits in trace(guest, binary, specs).items()}


@pytest.mark.parametrize("variant", ["go-stripped", "go-stripped-cgo"])
def test_one_hit_for_each_call(guest, variant):
    binary = fixture("quay", variant)
    found = record(guest, binary, list(STRIPPED), str(binary))
    assert {spec: [hit["n"] for hit in hits] if " " in spec else len(hits) for spec, hits in found.items()} == STRIPPED


@pytest.mark.parametrize("variant", ["go", "go-noopt"])
def test_results(guest, engine, variant):
    expected = {
        "main.named%return left": [{"left": 7}, {"left": 0}],
        "main.unnamed%return $results": [{"r0": -4, "r1": "bolt", "r2": True}],
        "main.blank%return $results": [{"r0": 6, "last": 7}],
        "main.crate%return $results": [{"r0": {"open": True, "weight": -6, "label": "anvil"}, "r1": 9}],
        "main.floats%return gauge.ticks after": [{"ticks": [-3], "after": 7}],
        "main.stacked%return first pair last": [{"first": 8, "pair": [5, 6], "last": 9}],
        "main.spilled%return c e": [{"c": "nut", "e": 77}],
        "main.deferred%return $results": [{"r0": 9, "r1": 18}],
        "main.recovered%return $results": [{"result": 3, "ok": True}, {"result": -1, "ok": False}],
        "main.escaped%return $results": [{"first": 10, "second": 11}],
        "main.swap%return $results": [{"r0": 2, "r1": 1}],
        "main.nothing%return $results": [{}],
    }
    assert fields(guest, fixture("results", variant), list(expected)) == expected


@pytest.mark.parametrize("variant", ["go", "go-stripped"])
def test_goid_is_the_one_in_a_traceback(guest, variant):
    specs = ["main.identified told=%ax:s64 $goid", "main.identified%return told=$retval:s64 $goid"]
    found = fields(guest, fixture("results", variant), specs)
    for hits in (found[spec] for spec in specs):
        assert all(hit["goid"] == hit["told"] for hit in hits)
        assert hits[0]["goid"] == 1 and len({hit["goid"] for hit in hits}) == 3


@pytest.fixture
def small_pages(guest):
    """After a collection Go gives back parts of huge pages. While the kernel splits one, it copies no stack from it."""
    switch = "/sys/kernel/mm/transparent_hugepage/enabled"
    before = re.search(r"\[(\w+)]", guest.run(f"cat {switch}").ok().out)[1]
    guest.sh(f"echo never >{switch}")
    yield
    guest.sh(f"echo {before} >{switch}")


def test_stacks_are_those_of_the_build_with_dwarf(guest, engine, small_pages):
    """consume() is called from an inlined copy, and sound() on another goroutine."""
    def stacks(binary):
        found = trace(guest, binary, ["main.consume", "main.risky", "main.sound"], "--stack")
        return [[(frame["function"], frame["file"], frame["line"], frame["inlined"]) for frame in hit["stack"]]
                for spec in sorted(found) for hit in found[spec]]

    stripped = fixture("quay", "go-stripped")
    found = stacks(stripped)
    assert found == stacks(stripped.parent / "full")
    names = [[frame[0] for frame in stack] for stack in found]
    assert ["main.consume", "main.log", "main.main"] in [each[:3] for each in names]
    assert ["main.risky", "main.rescue", "main.main"] in [each[:3] for each in names]
    assert ["main.sound", "main.main.func1"] in [each[:2] for each in names]


def test_a_return_finds_its_entry_after_the_stack_has_moved(guest):
    spec = "main.sound%return depth=@entry(%ax):s64 sum=%ax:s64"
    found = fields(guest, fixture("quay", "go-stripped"), [spec])[spec]
    assert [(hit["depth"], hit["sum"]) for hit in found] == [(0, 0), (1, 1), (2, 3), (3, 6), (4, 10), (5, 15)]
