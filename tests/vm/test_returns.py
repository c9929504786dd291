"""Return probes leave the program alone, and a followed tail call stays true."""
import json

import pytest

from harness import LIBC, by_build_id, file_offset, fixture, probe, symbols

pytestmark = pytest.mark.guest_files(by_build_id(LIBC))
VISITOR = fixture("visitor", "with-library")


def traced(guest, program, function, *options, binary=None):
    """The program fails, and so the trace, if a probe has changed what it does."""
    result = guest.probe("-x", binary or program, "--json", *options, "--trace", f"{function}%return r=$retval",
                         "--", program)
    return [json.loads(text)["fields"]["r"] for text in result.lines]


@pytest.mark.parametrize("program,function,results", [
    (fixture("altstack"), "work", [22, 11]),
    (fixture("backtrace"), "middle", [41]),
    (fixture("caller"), "admit", [5, -1]),
    (fixture("cancel", "with-object"), "take", [7]),
    (fixture("deep"), "descend", list(range(1, 201))),
    (fixture("fibers"), "step", [10, 11]),
    (fixture("tasks", "with-library"), "fetch", [14, 21]),
], ids=lambda value: getattr(value, "name", ""))
def test_a_trace_changes_nothing(guest, program, function, results):
    assert traced(guest, program, function) == results


TAIL_CALLS = {
    "last": [30, 40, 30, 50, 60, 60],
    "middle": [30, 9, 30, 7],
    "first": [30, 9, -1],  # a chain
    "maybe": [7, 60],  # a conditional jump
    "runs_on": [103],  # no jump at all
    "abandoned": [1002],  # longjmp() leaves its first call
    "cloned": [1004, 1005],
    "even": [None, 1, 1, 1],  # its callee jumps back, and two calls cannot wait at one landing
    "dispatch": [60, 2, 7],  # through a table
    "imported": [1804289383],
}


def results_by_function(guest, variant, functions, *options):
    program = fixture("tails", variant)
    words = [word for function in functions for word in ("--trace", f"{function}%return r=$retval:s32")]
    hits = [json.loads(text) for text in guest.probe("-x", program, "--json", *options, *words, "--", program).lines]
    return {function: [hit["fields"]["r"] for hit in hits if f"{function}__return" in hit["event"]]
            for function in functions}


@pytest.mark.parametrize("variant,engine", [("gcc-O2", "auto"), ("clang-O2", "auto"), ("gcc-O2", "tracefs")])
def test_tail_calls(guest, variant, engine):
    assert results_by_function(guest, variant, TAIL_CALLS, f"--engine={engine}") == TAIL_CALLS


@pytest.mark.parametrize("function", TAIL_CALLS)
def test_no_tail_call_needs_a_return_probe(guest, function):
    assert results_by_function(guest, "gcc-O2", [function], "--returns=instructions") == \
        {function: TAIL_CALLS[function]}


def test_a_tail_call_that_throws(guest):
    assert traced(guest, fixture("throws"), "tail") == [10, 12]


def test_an_exception_through_a_c_library(guest):
    assert traced(guest, VISITOR, "walk", binary=VISITOR.with_name("libvisitor.so")) == [5, 14]


def test_dlsym_finds_its_caller(guest):
    found, missing = traced(guest, fixture("next"), "dlsym", binary=LIBC)
    assert int(found, 16) and not int(missing, 16)


def test_an_added_kernel_return_probe_has_room_for_sleepers(guest):
    assert guest.probe("-D", "hrtimer_nanosleep%return").lines[0].startswith("r:")
    guest.probe("hrtimer_nanosleep%return").ok()
    assert guest.probe("--json", "-l").json["events"][0]["spec"] == "hrtimer_nanosleep%return"
    assert sum(hit.task == "sleepers" for hit in guest.hits(str(fixture("sleepers")))) == 40


def test_a_plan_cannot_put_a_return_probe_on_the_entry_point(guest):
    binary = fixture("startup")
    plan = probe("-x", binary, "--json", "-D", "twice%return").ok().out
    old, new = (symbols(binary)[name] for name in ("twice", "_start"))
    assert (file_offset(binary, old), file_offset(binary, new)) == (old, new)
    guest.write("plan", plan.replace(f"{old:#x}", f"{new:#x}"))
    guest.probe("-f", "--import", "plan").refused("overwrite the program's stack")
    assert guest.definitions() == []


def test_a_refresh_keeps_to_instructions(guest):
    guest.sh(f"cp {fixture('service')} service; probe -x ./service --returns=instructions 'handle%return';"
             f"cp {fixture('service', 'release-2')} new; mv new service; probe --refresh")
    assert {text[0] for text in guest.definitions()} == {"p"}
