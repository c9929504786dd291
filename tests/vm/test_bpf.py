"""What only the BPF engine can read, and how an engine is chosen."""
import json

import pytest

from harness import fixture

PARCELS, NO_BPF = fixture("parcels"), fixture("nobpf")


def fields(guest, binary, *specs, program=None, options=()):
    words = [word for spec in specs for word in ("--trace", spec)]
    result = guest.probe("-x", binary, "--json", *options, *words, "--", program or binary)
    return [json.loads(text)["fields"] for text in result.lines]


def test_indexes_and_failed_reads(guest):
    spec = "lookup grid->width y=grid->cells[at].y cell=grid->cells[grid->cells[0].x] past=grid->cells[grid->width].x"
    assert fields(guest, PARCELS, spec) == [
        {"width": 4, "y": -1, "cell": {"x": 2, "y": -2}, "past": None},
        {"width": 4, "y": -4, "cell": {"x": 2, "y": -2}, "past": None},
        {"width": None, "y": None, "cell": None, "past": None}]


def test_an_index_from_a_page_that_is_not_resident(guest, kernel):
    """Only from Linux 6.0 may BPF wait for the page."""
    cells = [None, None] if kernel == "5.10" else [{"x": 4, "y": -4}, {"x": 2, "y": -2}]
    assert fields(guest, PARCELS, "lookup cell=grid->cells[grid->weights[at]]") == \
        [{"cell": cell} for cell in [*cells, None]]


@pytest.mark.parametrize("variant", ["library", "library-initial-exec", "library-descriptors", "library-split", "library-merged"])
@pytest.mark.two_cpus
def test_thread_local_variables(guest, variant):
    program = fixture("threadlocal", variant)
    library = program if variant == "library-merged" else program.with_name("libthreadlocal.so")
    result = guest.probe("--json", "-x", program, "--trace", "spend budget range.high shared errno",
                         "-x", library, "--trace", "settled shared hidden errno", "--", program)
    assert [json.loads(text)["fields"] for text in result.lines] == [
        {"shared": 4990, "hidden": 17, "errno": 11}, {"budget": 100, "high": 1, "shared": 4990, "errno": 2},
        {"shared": 4980, "hidden": 27, "errno": 11}, {"budget": 7, "high": 2, "shared": 4980, "errno": 9}]


@pytest.mark.parametrize("spec, on_old_kernels", [
    ("lookup at", "bpf"), ("main%return $retval $duration", "bpf"), ("lookup grid->width", "bpf"),
    ("announce text:string", "tracefs"), ("lookup grid->cells[at].y", "bpf")])
def test_the_choice_of_engine(guest, kernel, spec, on_old_kernels):
    guest.probe("-v", "-x", PARCELS, "--trace", spec, "--", PARCELS).ok() \
        .says(f"the engine is {on_old_kernels if kernel == '5.10' else 'bpf'}")


def test_what_needs_it_is_refused_without_it(guest):
    spec = "lookup grid->cells[at].y"
    guest.probe("-x", PARCELS, "--engine=tracefs", "--trace", spec, "--", PARCELS).refused("BPF")
    guest.run(f"{NO_BPF} probe -x {PARCELS} --trace '{spec}' -- {PARCELS}").refused("BPF is forbidden")
    guest.run(f"{NO_BPF} probe -x {PARCELS} --engine=bpf --trace lookup -- {PARCELS}").refused("BPF is forbidden")
    guest.probe("-x", fixture("threadlocal", "library"), "spend budget").refused("thread-local.*--trace")


def test_auto_falls_back_and_says_why(guest):
    result = guest.run(f"{NO_BPF} probe -v -x {PARCELS} --trace 'lookup at' -- {PARCELS}")
    assert len(result.says("the engine is tracefs, since BPF is forbidden").lines) == 3
