"""Sites that BPF probes on a cheaper instruction. The tracefs engine moves none, and is the oracle."""
import json

import pytest

from harness import fixture, variants

ENDBR = fixture("turnstile", "gcc-endbr")
FUNCTIONS = {"admit": "number zone", "stamp": "ticket->number gate", "punch": "ticket->zone", "inspect": "ticket->zone",
             "refund": "fare used", "pass": "number"}


def hits(guest, program, *options, mode=()):
    found = map(json.loads, guest.probe("-x", program, "--json", *options, "--", program, 10, *mode).lines)
    return [(hit["event"], hit["fields"], hit["exact"], [(frame["symbol"], frame["offset"], frame["line"]) for frame in hit.get("stack", [])])
            for hit in found]


def steps(guest, program, *options):
    """How many instructions the kernel has stepped over, and the counts."""
    guest.probe("arch_uprobe_pre_xol").ok()
    guest.sh("echo 1 >$T/events/probe/arch_uprobe_pre_xol/enable")
    document = json.loads(guest.probe("-x", program, "--json", *options, "--", program, 100).ok().out)
    return int(guest.sh("grep pre_xol $T/kprobe_profile").split()[1]), [row["count"] for row in document["summaries"]]


@pytest.mark.also_on("newest")
@pytest.mark.parametrize("variant", variants("turnstile"))
@pytest.mark.parametrize("stack", [[], ["--stack"]], ids=["values", "stacks"])
def test_hits_are_as_at_the_sites(guest, variant, stack):
    program = fixture("turnstile", variant)
    specs = [word for name, arguments in FUNCTIONS.items() for word in ("--trace", f"{name} {arguments}", "--trace", f"{name}%return $retval")]
    moved = hits(guest, program, "--engine=bpf", *specs, *stack)
    assert len(moved) == 160 and moved == hits(guest, program, "--engine=tracefs", *specs, *stack)


@pytest.mark.parametrize("variant", variants("turnstile"))
def test_lines_are_counted_as_at_the_sites(guest, variant):
    program = fixture("turnstile", variant)
    for function in "admit", "refund":
        moved, plain = (guest.probe("-x", program, "--json", engine, "-L", function, "--count", "--", program).ok().out
                        for engine in ("--engine=bpf", "--engine=tracefs"))
        assert moved == plain and '"hits": 20' in moved


@pytest.mark.also_on("newest")
@pytest.mark.parametrize("options, count", [
    (["--trace", "admit", "--count"], 100), (["--trace", "stamp", "--count"], 200), (["--trace", "refund", "--count"], 100),
    (["--trace", "admit", "--by", "stack"], 100), (["--trace", "stamp gate", "--hist", "gate"], 200)])
def test_nothing_is_stepped(guest, options, count):
    assert steps(guest, ENDBR, *options) == (0, [count])


def test_only_a_return_that_follows_a_call_is_stepped(guest):
    stepped, counts = steps(guest, ENDBR, "--trace", "admit%return $duration", "--hist", "duration")
    assert stepped <= 40 and counts == [100]


def test_callers_that_are_not_all_known_are_not_probed(guest):
    assert steps(guest, ENDBR, "--trace", "punch", "--count") == (200, [200])


def test_an_offset_stays(guest):
    assert steps(guest, ENDBR, "--trace", "admit+0x4", "--count")[1] == [100]
    assert "is probed at" not in guest.probe("-v", "-x", ENDBR, "--trace", "refund+0x4", "--", ENDBR).ok().err
    assert "is probed at" in guest.probe("-v", "-x", ENDBR, "--trace", "refund", "--", ENDBR).ok().err


@pytest.mark.parametrize("variant", variants("turnstile"))
@pytest.mark.parametrize("function, calls", [("inspect", 11), ("stamp", 21)])
def test_a_call_that_crashes_begins_and_never_returns(guest, variant, function, calls):
    found = hits(guest, fixture("turnstile", variant), "--trace", f"{function} ticket", "--trace", f"{function}%return", mode=["crash"])
    assert len(found) == 2 * calls - 1 and found[-1][:2] == (function, {"ticket": "0x0"})


@pytest.mark.parametrize("variant", variants("pitfalls"))
def test_a_line_that_the_unwinder_comes_to(guest, variant):
    """With clang, one landing pad jumps to another, which is the line's site."""
    program = fixture("pitfalls", variant)
    counts = [[line["hits"] for line in guest.probe("-x", program, "--json", engine, "-L", "Guard::~Guard:2+1", "--count", "--", program).json["listings"][0]["lines"]]
              for engine in ("--engine=bpf", "--engine=tracefs")]
    assert counts[0] == counts[1] and (counts[0] == [25] or variant != "clang-O2")


def test_an_entry_is_paired_with_the_kernels_return_probe(guest):
    found = hits(guest, ENDBR, "--returns=kernel", "--trace", "admit%return number")
    assert [fields["number"] for _, fields, _, _ in found] == list(range(10))


def test_beside_another_tracers_return_probe(guest):
    guest.probe("-x", ENDBR, "--returns=kernel", "-a", "admit%return", "-a", "stamp%return").ok()
    guest.sh("switch_probes 1")
    for function, argument, expected in ("admit", "number", list(range(10))), ("stamp", "gate", [1, 2] * 10):
        assert [fields[argument] for _, fields, _, _ in hits(guest, ENDBR, "--trace", f"{function}%return {argument}")] == expected
    tree = json.loads(guest.probe("-x", ENDBR, "--json", "--calls", "pass", "--depth", 2, "--", ENDBR, 1).ok().out)["call"]
    assert [call["function"] for call in tree["calls"]][:3] == ["admit", "stamp", "stamp"]
