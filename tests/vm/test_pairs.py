"""A return or a line with what its call had at the entry: $duration, parameters and @entry()."""
import json

import pytest

from harness import fixture, line

JOURNEYS = fixture("journeys")


def fields(guest, binary, specs, *arguments, options=(), **limits):
    words = [word for spec in specs for word in ("--trace", spec)]
    result = guest.probe("-x", binary, "--json", *options, *words, "--", binary, *arguments, **limits)
    return [json.loads(text)["fields"] for text in result.lines]


@pytest.mark.parametrize("variant", ["gcc-O0", "gcc-O2", "clang-O2"])
def test_as_passed_and_at_entry(guest, engine, variant):
    specs = ["stamp%return times @entry(ticket->stamps) @entry(ticket->name):string whole=@entry(*ticket) r=$retval",
             "pay%return fare coupon"]
    assert fields(guest, fixture("journeys", variant), specs) == [
        {"times": 2, "stamps": 10, "name": "fresh", "whole": {"name": "fresh", "stamps": 10}, "r": 12},
        {"times": 3, "stamps": 12, "name": "used", "whole": {"name": "used", "stamps": 12}, "r": 15},
        {"fare": {"base": 70, "tax": 7, "tip": 1}, "coupon": -5}]


def test_memory_as_it_is_now(guest):
    specs = ["stamp%return ticket->stamps ticket->name:string", "announce%return buffer[0:$retval]:string"]
    assert fields(guest, JOURNEYS, specs) == [
        {"stamps": 12, "name": "used"}, {"stamps": 15, "name": "used"}, {"buffer": "next"}]
    guest.probe("-x", JOURNEYS, "--engine=tracefs", "--trace", specs[0], "--", JOURNEYS).refused("@entry.*BPF")


@pytest.mark.parametrize("returns", ["auto", "kernel"])
def test_duration(guest, engine, returns):
    options = ["--returns", returns, "--where", "duration >= 0.4s"]
    (slow,) = fields(guest, JOURNEYS, ["wait_for%return milliseconds $duration"], options=options)
    assert slow["milliseconds"] == 400 and 4e8 <= slow["duration"] < 6e10


def test_duration_in_text(guest):
    result = guest.probe("-x", JOURNEYS, "--trace", "wait_for%return $duration", "--", JOURNEYS)
    assert len(result.lines) == 2
    assert all(text.endswith(("us", "ms", "s")) and " duration=" in text for text in result.lines)


def test_where_on_what_was_recorded_at_the_entry(guest, engine):
    assert fields(guest, JOURNEYS, ["stamp%return times @entry(ticket->name):string"],
                  options=["--where", 'name == "used"']) == [{"times": 3, "name": "used"}]


@pytest.mark.parametrize("variant", ["gcc-O2", "clang-O2"])
def test_a_parameter_that_is_only_an_entry_value(guest, engine, variant):
    binary, spec = fixture("journeys", variant), f"{line('journeys.c', 'boarded')} seat"
    guest.probe("-x", binary, "-D", spec).refused("function's entry")
    assert fields(guest, binary, [spec]) == [{"seat": 17}, {"seat": 18}]


@pytest.mark.parametrize("function, numbers", [
    ("climb", range(1, 201)), ("leap", [2, 4, 6]), ("rest", [1, 2, 3, 4]), ("interrupted", [2, 1]),
    ("transfer", [1, 2, 3])])
def test_each_return_finds_its_own_call(guest, engine, function, numbers):
    parameter = "floor" if function == "climb" else "number"
    assert fields(guest, JOURNEYS, [f"{function}%return n={parameter} r=$retval"], function) == \
        [{"n": n, "r": 7 * n} for n in numbers]


def test_more_calls_that_never_return_than_there_is_room_for(guest):
    assert fields(guest, JOURNEYS, ["leap%return number"], "abandon") == [{"number": 2}]


@pytest.mark.also_on("6.18", "newest")
def test_a_hit_that_another_overtakes_on_its_cpu(guest, kernel):
    """
    From Linux 6.13 the two would share one BPF stack. A hit waits for such a page only where probe
    cannot ask the kernel how to tell it from others, and never on 5.10.
    """
    overtake = fixture("overtake")
    result = guest.run(f"""{fixture("nobpf")} --test-runs \\
        probe -f -x {overtake} --json --trace 'weigh%return weight=*load number r=$retval' -- {overtake}""")
    hits = [json.loads(text)["fields"] for text in result.lines]
    assert {"weight": None if kernel == "5.10" else 11, "number": 1, "r": 7} in hits
    if kernel not in ("5.10", "6.1"):
        assert hits[0] == {"weight": 22, "number": 2, "r": 14} and len(hits) == 2


def test_a_call_that_began_before_the_trace(guest, engine):
    # 230 is clock_nanosleep(). Before Linux 5.16, wchan is always 0 without frame pointers.
    out = guest.sh(f"""{JOURNEYS} late & pid=$!
        await grep -q '^230 ' /proc/$pid/syscall
        probe -p $pid --json --trace 'wait_for%return milliseconds $duration' 2>err & tracer=$!
        until grep -q Tracing err; do sleep 0.1; done
        kill -USR2 $pid; wait $tracer""")
    early, late = (json.loads(text)["fields"] for text in out.splitlines())
    assert early == {"milliseconds": None, "duration": None}
    assert late["milliseconds"] == 0 and late["duration"] > 0


@pytest.mark.parametrize("variant", ["gcc-O2", "clang-O0"])
def test_cxx(guest, variant):
    spec = "Tram::load%return number doors before=@entry(doors) this->riders r=$retval"
    assert fields(guest, fixture("journeys_cxx", variant), [spec]) == [
        {"number": n, "doors": -3, "before": 3, "riders": n // 2, "r": 7 * n} for n in (2, 4)]


@pytest.mark.parametrize("variant", ["rust-O0", "rust-O3"])
def test_rust(guest, variant):
    assert fields(guest, fixture("journeys_rs", variant), ["journeys_rs::ride%return line number r=$retval"]) == [
        {"line": f"line {n}", "number": n, "r": 7 * n} for n in (2, 4)]


@pytest.mark.parametrize("variant", ["go", "go-noopt"])
def test_go(guest, variant):
    hits = fields(guest, fixture("journeys_go", variant), ["main.travel%return number card.rides r=$retval"])
    assert sorted(hits, key=lambda hit: hit["r"]) == [{"number": n, "rides": n + 100, "r": 7 * n} for n in range(1, 9)]


def test_go_on_tracefs(guest):
    hits = fields(guest, fixture("journeys_go", "go"), ["main.travel%return number r=$retval"], options=["--engine=tracefs"])
    assert sorted((hit["number"], hit["r"]) for hit in hits) == [(n, 7 * n) for n in range(1, 9)]


def test_in_the_kernel(guest, engine):
    spec = "vfs_read%return count r=$retval $duration"
    out = guest.sh(f"probe --json --trace '{spec}' --where 'r < 0' -- {fixture('tills')} misread </")
    hit = json.loads(out)["fields"]
    assert (hit["count"], hit["r"]) == (5, -21) and hit["duration"] > 0


@pytest.mark.two_cpus
def test_a_flood_joins_no_return_to_another_call(guest, engine):
    tills = fixture("tills")
    out = guest.sh(f"probe -x {tills} --trace 'tick%return number r=$retval' "
                   f"""-- {tills} threads 10000 2>err | {{ sleep 3; cat; }} |
        awk -F '[ =]' '$5 != "(fault)" {{ joined++; wrong += $5 % 10 != $7 }} END {{ print joined + 0, wrong + 0 }}'""")
    joined, wrong = map(int, out.split())
    assert joined > 0 and wrong == 0


@pytest.mark.parametrize("variant", ["gcc-O2", "clang-O2"])
@pytest.mark.parametrize("function", ["wait_for", "queue_up"])
def test_coroutines_that_copy_their_stack(guest, engine, variant, function):
    hits = fields(guest, fixture("greenlets", variant), [f"{function}%return ticket r=$retval"])
    assert [hit["r"] for hit in hits] == [100, 101, 102, 103]
    assert [hit["ticket"] for hit in hits[:2]] == [0, 1] and all(hit["ticket"] in (None, hit["r"] - 100) for hit in hits)


def test_a_line_of_such_a_coroutine(guest, engine):
    hits = fields(guest, fixture("greenlets"), [f"{line('greenlets.c', 'resumed')} t=@entry(ticket) current"])
    assert [hit["t"] for hit in hits] == [None, None, None, 3]


def test_beside_another_tracers_return_probe(guest, engine):
    guest.sh(f"probe -x {JOURNEYS} --returns=kernel stamp%return; switch_probes 1")
    assert fields(guest, JOURNEYS, ["stamp%return times"]) == [{"times": 2}, {"times": 3}]


@pytest.mark.parametrize("variant", ["gcc-O0", "gcc-O2", "libcxx-O2"])
def test_what_a_parameter_owns_is_as_it_was_passed(guest, variant):
    heirs = fixture("heirs", variant)
    spec = "amend%return name sums first=sums[0] n=$len(sums) will.text w=*will.witnesses"
    assert fields(guest, heirs, [spec], options=["--pretty"]) == \
        [{"name": "ann", "sums": [4, 5], "first": 4, "n": 2, "text": "all", "w": 9}]
    assert fields(guest, heirs, ["amend%return s=name:string"]) == [{"s": "ann"}]
    guest.probe("-x", heirs, "--trace", "amend%return sums[0:$retval]", "--", heirs).refused("read at the entry.*what it owns")


def test_what_rust_moves_into_a_function(guest):
    assert fields(guest, fixture("heirs_rs", "rust-O0"), ["spend%return name lent"], "a name of some length",
                  options=["--pretty"]) == [{"name": "a name of some length", "lent": [ord("a"), 0]}]
    assert fields(guest, fixture("heirs_rs", "rust-O0"), ["forfeit%return name"], "a name of some length",
                  options=["--pretty", "--where", "name.Some ~ a*h"]) == [{"name": {"Some": "a name of some length"}}]


def test_a_type_that_only_the_kernel_makes_needs_the_entry(guest, kernel):
    for engine in ("auto", "bpf", "tracefs"):
        guest.probe(f"--engine={engine}", "--trace", "vfs_read%return file:%pD", "--", "true").refused(r"@entry\(file\):%pD")
    if kernel not in ("5.10", "6.1"):
        result = guest.probe("--json", "--trace", "vfs_read%return name=@entry(file):%pD", "--", "sh", "-c", "read x </proc/version")
        assert {"name": "version"} in [json.loads(text)["fields"] for text in result.lines]
