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
    pytest.param(["--trace", "admit", "--by", "stack"], 100, marks=pytest.mark.from_linux("5.15")),
    (["--trace", "stamp gate", "--hist", "gate"], 200)])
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


BARGE = fixture("barge", "gcc-O2")


def returns(guest, program, function, *options, mode=()):
    result = guest.probe("-x", program, "--json", *options, "--trace", f"{function}%return before=@entry(number) r=$retval", "--", program, 12, *mode)
    return [(hit["fields"]["before"], hit["fields"]["r"], hit["exact"]) for hit in map(json.loads, result.lines)]


def crossings(lost=None):
    for number in range(12):
        for each in [number] * (number % 3 != 0) + [number + 100] + [number + 200] * (number % 2):
            if each == lost:
                break
            yield each, -each if each % 4 == 3 else each, True


@pytest.mark.also_on("newest")
@pytest.mark.parametrize("variant", variants("barge"))
@pytest.mark.parametrize("lost", [None, 2, 201], ids=["plain", "longjmp-by-a-jumper", "longjmp-before-a-label"])
def test_returns_at_landings_that_others_come_to(guest, variant, lost):
    found = returns(guest, fixture("barge", variant), "cross", mode=["squall", lost] if lost else [])
    assert found == list(crossings(lost))


@pytest.mark.parametrize("variant", variants("barge"))
def test_a_landing_that_a_switch_jumps_to(guest, variant):
    document = guest.probe("-x", fixture("barge", variant), "--json", "--trace", "hail%return", "--count", "--", fixture("barge", variant), 70).json
    assert document["summaries"][0]["count"] == 10


@pytest.mark.parametrize("function, count", [("weigh", 100), ("queue", 100)])
def test_no_return_is_stepped_where_the_callers_are_known(guest, function, count):
    assert steps(guest, BARGE, "--trace", f"{function}%return $duration", "--hist", "duration") == (0, [count])


def test_a_tail_call_costs_the_callees_other_callers_nothing(guest):
    stepped, [count] = steps(guest, BARGE, "--trace", "cross%return $duration", "--hist", "duration")
    assert count == 216 and stepped <= 100


def test_a_rare_call_costs_those_who_pass_it_by_nothing(guest):
    result = guest.probe("-v", "-x", BARGE, "--trace", "fine%return $duration", "--", BARGE).ok()
    assert len(result.lines) == 1 and "a way round" not in result.err


def test_a_forked_child_returns_to_a_landing(guest):
    assert [r for _, r, _ in returns(guest, BARGE, "weigh", mode=["heir", 310])][-4:] == [930, 933, 930, 933]


@pytest.mark.parametrize("function, mooring, count, is_exact", [("weigh", 311, 1, True), ("cross", 10, 4, False)])
def test_a_call_that_began_before_its_landing_was_probed(guest, function, mooring, count, is_exact):
    """After a call of board(), only a note could tell whether cross() has returned."""
    # 34 is pause().
    out = guest.sh(f"""{BARGE} 12 mooring {mooring} & pid=$!
        await grep -q '^34 ' /proc/$pid/syscall
        probe -p $pid --json --trace '{function}%return $duration' --count 2>err & tracer=$!
        await grep -q Tracing err
        kill -USR2 $pid; wait $tracer""")
    assert [(row["count"], row["exact"]) for row in json.loads(out)["summaries"]] == [(count, is_exact)]
