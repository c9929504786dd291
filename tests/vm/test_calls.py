"""--calls, and the Trace Event format."""
import json
import re

import pytest

from harness import fixture

TILLS, JOURNEYS, DETOURS = fixture("tills"), fixture("journeys"), fixture("detours")
TOWERS = fixture("towers")
NOISE = ("consume", "unknown")


def outline(call):
    """`f(1, 2)=3 {g(1)=2}`, without the calls that only keep the optimiser at bay."""
    def short(value):
        return "ptr" if str(value).startswith("0x") and value != "0x0" else str(value)

    below = " ".join(outline(each) for each in call["calls"] if each["function"] not in NOISE)
    return (f"{call['function']}({', '.join(map(short, call['fields'].values()))})"
            + (">" if call.get("tail_call") else "!" if call["duration"] is None else f"={short(call['result'])}")
            + (f" {{{below}}}" if below else ""))


def assert_nested(call):
    assert call["duration"] is None or sum(each["duration"] or 0 for each in call["calls"]) <= call["duration"]
    for each in call["calls"]:
        assert_nested(each)


def trees(guest, binary, *options, run=()):
    calls = [json.loads(text)["call"] for text in guest.probe("-x", binary, "--json", *options, "--", binary, *run).lines]
    for call in calls:
        assert_nested(call)
    return [outline(call) for call in calls]


def check_outs(guest, *options, binary=TILLS):
    return trees(guest, binary, "--calls", "check_out", *options, run=["check_out"])


@pytest.mark.parametrize("variant", ["gcc-O0", "gcc-O2"])
def test_trees(guest, engine, variant):
    assert check_outs(guest, binary=fixture("tills", variant)) == [
        "check_out(north, 1)=11 {find_price(1)=ptr {scan(1)=1} total(1)=11 {round_up(1)=11}}",
        "check_out(north, 2)=-22 {find_price(2)=0x0 {scan(2)=-2}}",
        "check_out(north, 3)=13 {find_price(3)=ptr {scan(3)=3} total(3)=13 {round_up(3)=13}}"]


def test_depth_also_and_where(guest):
    assert check_outs(guest, "--depth", 2, "--also", "bee*", "--where", "duration >= 400ms && code > 2 && result == 13") == \
        ["check_out(north, 3)=13 {find_price(3)=ptr beep(3)=0 total(3)=13}"]
    assert check_outs(guest, "--depth", 1, "--max-hits", 1) == ["check_out(north, 1)=11"]


def test_errors_in_text(guest):
    lines = guest.probe("-x", TILLS, "--calls", "check_out", "--errors", "--also", "beep", "--", TILLS, "check_out").lines
    assert re.fullmatch(r"[\d.]+ tills-\d+", lines[0])
    assert [re.sub(r"^ *[\d.]+[num]?s  ", "", text) for text in lines[1:]] == [
        'check_out(till="north", code=2) = -22 (EINVAL)',
        "  find_price(code=2) = 0x0",
        "    scan(code=2) = -2 (ENOENT)",
        "  beep(code=2) = -5 (EIO)"]


def test_calls_outside_are_dropped_in_the_kernel(guest):
    """probe is stopped meanwhile, and the buffer could not hold them."""
    out = guest.sh(f"""probe -x {TILLS} --json --calls check_out --also tick -- \\
        sh -c 'kill -STOP $PPID; {TILLS} ticks 8000; {TILLS} check_out; kill -CONT $PPID'""")
    assert [json.loads(text)["call"]["result"] for text in out.splitlines()] == [11, -22, 13]


@pytest.mark.parametrize("function, expected", [
    ("climb", ["climb(200)=1400 {climb(199)=1393 {climb(198)=1386}}"]),
    ("leap", ["leap(1)!", "leap(2)=14", "leap(3)!", "leap(4)=28", "leap(5)!", "leap(6)=42"]),
    ("rest", [f"rest({n})={7 * n}" for n in range(1, 5)]),
    ("interrupted", ["interrupted(2)=14", "interrupted(1)=7"]),
    ("transfer", [f"transfer({n})={7 * n} {{arrive({7 * n + 1})={7 * n}}}" for n in range(1, 4)])])
def test_awkward_calls(guest, engine, function, expected):
    assert trees(guest, JOURNEYS, "--calls", function, run=[function]) == expected


@pytest.mark.parametrize("options, expected", [
    ("drive --depth 2", ["drive(1)=114 {bypass(1)=112 toll(1)=2}"]),
    ("drive --depth 4 --returns=kernel", ["drive(1)=114 {bypass(1)=112 {bridge(101)=112 {toll(111)=112}} toll(1)=2}"]),
    ("tour --also ferry", ["tour(2)=0 {cross(1)=-1 cross(2)=4 {ferry(2)=4} toll(2)=3 break_down(2)!}"]),
    ("break_down", ["break_down(2)!"]),
    ("hike", ["hike(1)=16 {complain(1)=None toll(0)=1 toll(1)=2}"]),
    ("camp", ["camp(1)=4 {toll(1)=2}", "camp(3)=8 {toll(3)=4}", "camp(2)=6 {toll(2)=3}"])])
def test_each_call_has_its_own_caller(guest, options, expected):
    assert trees(guest, DETOURS, "--calls", *options.split()) == expected


@pytest.mark.parametrize("variant", ["gcc-O0", "gcc-O2", "clang-O2"])
def test_huge_frames(guest, variant):
    found = trees(guest, fixture("towers", variant), "--calls", "[ht][ae][ln][lt]")
    assert sorted(found) == ["hall(1)=3 {brick(ptr, 1)=2}", "hall(3)=5 {brick(ptr, 3)=4}", "tent(2)=4 {brick(ptr, 2)=3}"]


def test_a_call_that_may_be_on_another_stack_is_not_dropped_in_silence(guest):
    tree = guest.probe("-x", TOWERS, "--json", "--calls", "lobby", "--also", "brick", "--", TOWERS).json
    assert not tree["exact"] and "far below" in tree["why"]


def test_deep_recursion_is_one_tree(guest):
    assert trees(guest, TOWERS, "--calls", "storey", run=[4200]) == ["storey(4200)=4201 {storey(4199)=4200 {storey(4198)=4199}}"]


@pytest.mark.parametrize("variant", ["gcc-O2", "clang-O2"])
def test_functions_that_end_in_calls_of_each_other(guest, engine, variant):
    towers = fixture("towers", variant)
    assert trees(guest, towers, "--calls", "ping") == \
        ["ping(3)=6 {pong(2)=6 {ping(1)=6 {pong(0)=6}}}", "ping(2)=5 {pong(1)=5 {ping(0)=5}}"]
    assert trees(guest, towers, "--calls", "match") == ["match(3)=7 {ping(3)=6 {pong(2)=6}}"]


def test_very_many_tail_calls_are_cut_short(guest):
    first = json.loads(guest.probe("-x", TOWERS, "--json", "--calls", "ping", "--", TOWERS, 500).lines[0])
    assert first["call"]["result"] == 5 and '"calls_cut_short": true' in json.dumps(first)


@pytest.mark.parametrize("mode, function, expected", [
    ("directly", "relay", ["relay(ptr, 1)=10", "relay(ptr, 2)=20", "relay(ptr, 3)>"]),
    ("directly", "forward", ["forward(1)=20 {relay(ptr, 2)=20}"]),
    ("directly", "measure", ["measure(four)=4"]),
    ("in_fibers", "relay", ["relay(ptr, 1)=10", "relay(ptr, 2)=20"]),
    ("abandoning", "relay", ["relay(ptr, 1)!", "relay(ptr, 4)=40", "relay(ptr, 3)!"])])
def test_jumps_to_unknown_code(guest, engine, mode, function, expected):
    assert trees(guest, fixture("farewells"), "--calls", function, run=[mode]) == expected


def test_coroutines_that_copy_their_stack_keep_their_results(guest):
    lines = guest.probe("-x", fixture("greenlets"), "--json", "--calls", "queue_up", "--", fixture("greenlets")).lines
    calls = [json.loads(text)["call"] for text in lines]
    assert len(calls) == 4 and all(call["result"] in (None, 100 + call["fields"]["ticket"]) for call in calls)


def test_a_function_whose_calls_are_all_inlined(guest):
    result = guest.probe("-x", TOWERS, "--calls", "lintel", "--", TOWERS).ok()
    assert "--no-inlines" not in result.says("only inlined", "--calls main", "--trace lintel").err


def test_a_null_pointer_to_text_is_no_fault(guest, engine):
    options = "-x", DETOURS, "--calls", "sign", "--where", 'here == "ford"'
    assert guest.probe(*options, "--", DETOURS).lines[1].endswith(' sign(here="ford", there=0x0, miles=5, beyond=(fault)) = 7')
    assert guest.probe(*options, "--json", "--", DETOURS).json["call"]["fields"] == \
        {"here": "ford", "there": None, "miles": 5, "beyond": None}


def test_calls_within_a_library(guest):
    program = fixture("detours", "library-whole")
    result = guest.probe("-x", program.with_name("libdetours.so"), "--json", "--calls", "hike", "--", program)
    assert outline(result.json["call"]) == "hike(1)=16 {complain(1)=None toll(0)=1 toll(1)=2}"


@pytest.mark.parametrize("variant", ["gcc-O2", "clang-O0"])
def test_cxx(guest, variant):
    assert trees(guest, fixture("journeys_cxx", variant), "--calls", "Tram::load", "--depth", 2) == [
        f"depot::Tram::load(ptr, {n}, 3){end} {{depot::inspect({n}){end}}}"
        for n in range(1, 5) for end in ["!" if n % 2 else f"={7 * n}"]]


def test_rust(guest):
    found = trees(guest, fixture("journeys_rs", "rust-O3"), "--calls", "journeys_rs::ride", "--depth", 2, "--where", "number == 4")
    assert found == ["journeys_rs::ride(line 4, 4)=28 {journeys_rs::weigh(4)=28}"]


def test_go(guest):
    found = trees(guest, fixture("journeys_go", "go"), "--calls", "main.travel", "--depth", 2)
    assert sorted(re.sub(r"runtime\.\S+ ", "", each) for each in found) == [
        f"main.travel({n}, ptr)={7 * n} {{main.grow(100)=0 main.punch(ptr, {n})=None}}" for n in range(1, 9)]


def test_where_a_kernel_error_began(guest, engine):
    result = guest.run(f"probe --calls vfs_read --depth 2 --also generic_read_dir --errors -- {TILLS} misread </")
    assert len(result.lines) == 3
    assert re.search(r"  vfs_read\(.*count=5.*\) = -21 \(EISDIR\)\n.*    generic_read_dir\(.*\) = -21 \(EISDIR\)", result.out)


def test_direct_calls_in_the_kernel(guest):
    result = guest.run(f"probe --json --calls ksys_read --where 'count == 5' -- {TILLS} misread </")
    (call,) = [json.loads(text)["call"] for text in result.lines]
    assert [(each["result"], each["errno"]) for each in call["calls"] if each["function"] == "vfs_read"] == [(-21, "EISDIR")]


def test_what_probes_call_themselves_is_left_out(guest):
    """Whether RCU's read locks are calls depends on the kernel's configuration."""
    guest.run("probe -v --calls get_task_mm --depth 2 -- true").ok().says("_raw_spin_lock is left out: the kernel's probes call it")


def test_a_buffer_with_a_length_is_not_taken_for_text(guest):
    result = guest.run("probe --json --calls ksys_write --where 'count == 6' -- sh -c 'echo anvil >/dev/null'").ok()
    assert re.fullmatch(r"ksys_write\(1, ptr, 6\)=6 \{.*vfs_write\(ptr, ptr, 6, \w+\)=6 \{rw_verify_area.*", outline(result.json["call"]))


def test_a_kernel_whose_code_cannot_be_read(guest):
    result = guest.run(f"""unshare -m sh -c 'mount --bind /dev/null /proc/kcore
        probe --calls ksys_read --also vfs_read --errors -- {TILLS} misread </'""")
    assert result.ok().err.count("/proc/kcore") == 1 and re.search(r"(?s)ksys_read.*vfs_read.*EISDIR", result.out)


def test_callees_that_take_no_probe_are_named_once(guest):
    loops = fixture("loops")
    result = guest.probe("-x", loops, "--calls", "main", "--", loops).ok()
    assert len(re.findall(r"cannot be probed.*\bspin\b", result.err)) == 1 and "spin(" not in result.out


@pytest.mark.parametrize("options, message", [
    (["--calls", "look_up"], "only inlined"), (["--calls", "check_out", "--where", "size > 1"], "duration.*code.*result"),
    (["--calls", "check_out", "--also", "nothing*"], "nothing"), (["--calls", "check_out", "--max-probes", 5], "--depth")])
def test_refusals(guest, options, message):
    guest.probe("-x", TILLS, *options, "--", TILLS).refused(message)


def trace_events(guest, *options, run):
    events = json.loads(guest.probe("-x", TILLS, *options, "--format", "perfetto", "--", TILLS, *run).ok().out)["traceEvents"]
    for event in events:
        assert all(isinstance(event[key], kind) for key, kind in [("name", str), ("ts", float), ("pid", int), ("tid", int), ("args", dict)])
        assert {"X": event.get("dur", -1) >= 0, "i": event.get("s") == "t", "M": event["args"] == {"name": "tills"}}[event["ph"]]
    return [event for event in events if event["ph"] != "M"]


def test_perfetto_slices_nest(guest):
    top, *below = trace_events(guest, "--calls", "check_out", "--where", "code == 3", run=["check_out"])
    assert (top["name"], top["args"], top["dur"] >= 4e5) == ("check_out", {"till": "north", "code": 3, "result": 13}, True)
    assert [each["name"] for each in below if each["name"] not in NOISE] == ["find_price", "scan", "total", "round_up"]
    assert all(top["ts"] <= each["ts"] and each["ts"] + each["dur"] <= top["ts"] + top["dur"] + 1e-3 for each in below)


def test_a_parameter_named_result_keeps_its_value(guest):
    out = guest.probe("-x", DETOURS, "--calls", "guide", "--depth", 1, "--format", "perfetto", "--", DETOURS).ok().out
    assert json.loads(out)["traceEvents"][-1]["args"] == {"result": 1, "$retval": 13}


def test_perfetto_hits(guest):
    events = trace_events(guest, "--trace", "sell s=item:string", "--trace", "measure%return $duration", run=[])
    assert [each["ph"] for each in events] == ["i"] * 10 + ["X"] * 3 and events[5]["args"] == {"s": "a;b\n"}
    assert trace_events(guest, "--trace", "tick", run=[]) == []


@pytest.mark.parametrize("binary, options, run", [
    (fixture("journeys_go", "go"), ["--calls", "main.travel", "--depth", 2], []),
    (fixture("journeys_go", "go"), ["--trace", "main.travel%return $duration"], []),
    (fixture("farewells"), ["--calls", "relay"], ["in_fibers"]),
    (fixture("farewells"), ["--trace", "relay%return $duration"], ["in_fibers"])], ids=["go-calls", "go", "fibers-calls", "fibers"])
def test_slices_that_overlap_have_tracks_of_their_own(guest, binary, options, run):
    events = json.loads(guest.probe("-x", binary, *options, "--format", "perfetto", "--", binary, *run).ok().out)["traceEvents"]
    slices = [(each["tid"], each["ts"], each["ts"] + each["dur"]) for each in events if each["ph"] == "X"]
    tracks = {track for track, _, _ in slices}
    assert len(tracks) > 1 and tracks <= {each["tid"] for each in events if each["ph"] == "M"}
    assert not [(a, b) for a in slices for b in slices if a[0] == b[0] and a[1] < b[1] < a[2] < b[2] - 1e-3]
