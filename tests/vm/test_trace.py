"""--trace on each engine: what it shows, whom it shows, and that it leaves nothing behind."""
import json
import re

import pytest

from harness import LIBC, fixture, line
from harness.flood import flood

GAUGES, FRAMED = fixture("gauges"), fixture("gauges", "gcc-frames")
TICK = f"probe -x {GAUGES} --trace 'tick worker turn'"
LEFTOVERS = "cat $T/dynamic_events; ls $T/instances; ls /run/probe 2>/dev/null || true"


@pytest.fixture(autouse=True)
def nothing_is_left(guest, engine):
    yield
    assert guest.sh(LEFTOVERS) == ""


def trace(guest, binary, spec, *options, arguments=()):
    result = guest.probe("-x", binary, "--json", "--trace", spec, *options, "--", binary, *arguments)
    return [json.loads(text) for text in result.lines]


def fields(*arguments, **options):
    return [hit["fields"] for hit in trace(*arguments, **options)]


def start_workers(guest):
    return int(guest.sh(f"rm -f ready; {GAUGES} -1 >ready & await grep -qs ready ready; echo $!"))


def test_computed_values(guest):
    values = fixture("values")
    spec = f"{line('values.c', 'computed')} next triple limit *upper"
    [hit] = guest.probe("-x", values, "--trace", spec, "--", values).lines
    assert re.fullmatch(r"\d+\.\d{6} values-\d+ calc(_L\d+)? next=26 triple=30 limit=99 upper=6", hit)


@pytest.mark.parametrize("variant", ["gcc-O0", "gcc-O2", "clang-O2"])
def test_values_by_their_types(guest, variant):
    first, last = fields(guest, fixture("gauges", variant), "inspect mode loud *g g->label:string")
    assert int(first["g"].pop("label"), 16) and int(first["g"].pop("next"), 16)
    assert first == {"mode": "RUNNING", "loud": True, "label": "boiler", "g": {
        "id": 1, "mode": "RUNNING", "armed": True, "drift": -3, "channel": 2, "low": 0.5,
        "high": 98.6, "unit": "C", "history": [1, -2, 3], "place": {"x": 10, "y": -20}}}
    assert (last["mode"], last["loud"], last["label"]) == (7, False, '\x1b[2J\n"\ufffd\x9b café')
    assert [last["g"][name] for name in ("mode", "drift", "low", "high", "unit", "next")] == \
        ["BROKEN", 15, -0.1, 1e100, "kPa!", "0x0"]


def test_strings_cannot_reach_the_terminal(guest):
    for style in ([], ["--json"]):
        out = guest.probe("-x", GAUGES, *style, "--trace", "inspect g->label:string", "--", GAUGES).ok().out
        assert out.count("\n") == 2 and "café" in out and out.replace("\n", "").isprintable()


def test_failed_reads(guest):
    spec = "inspect g->next->id g->next->label:string far=g->next->next->id *g->next own=g->unit:string"
    first, last = fields(guest, GAUGES, spec)
    assert (first["id"], first["far"], first["next"]["id"]) == (2, None, 2)
    assert last.pop("own").startswith("kPa!")
    assert last == {"id": None, "label": None, "far": None, "next": None}


def test_types_and_raw_arguments(guest):
    spec = "inspect a=g->drift:s32 b=g->history:s16[2] c=%si:u8 d=+0(%di):x32 e=$comm f=g->unit[0]:char"
    assert fields(guest, GAUGES, spec)[0] == {"a": -3, "b": [1, -2], "c": 5, "d": 1, "e": "gauges", "f": "C"}


def test_structs_in_registers(guest):
    assert fields(guest, fixture("values"), "span $params") == [{"p": {"lo": 10, "hi": 20}, "s": {"a": 30, "b": 40}}]


def test_a_struct_beyond_the_kernels_limits_is_cut(guest):
    types = fixture("types")
    spec = "members " + " ".join(f"n{i}=n->children[{i}][0]" for i in range(2)) + " *n n->id"
    result = guest.probe("-x", types, "--json", "--trace", spec, "--", types).ok()
    shown = json.loads(result.out)["fields"]
    assert (shown["n0"], shown["n1"]["id"], shown["id"]) == (None, 2, 1)


def test_return_values(guest):
    assert [hit["r"] for hit in fields(guest, GAUGES, "inspect%return r=$retval")] == [6, 7]


def test_go_and_rust_strings(guest):
    harbour = fixture("harbour", "go")
    assert fields(guest, harbour, "main.hail name channel") == [{"name": "ahoy\0", "channel": 16}]
    assert [hit["name"] for hit in fields(guest, harbour, "main.(*Ship).Load s.name")] == ["Argo"] * 2
    assert fields(guest, fixture("depot", "rust-O0"), "depot::greet name") == [{"name": "depot\0"}]


def test_the_kernel(guest):
    spec = "vfs_read count file->f_path.dentry->d_name.name:string"
    result = guest.probe("--json", "--trace", spec, "--where", "count == 4242", "--", fixture("reader"))
    assert [json.loads(text)["fields"] for text in result.lines] == [{"count": 4242, "name": "zero"}]


def test_the_commands_first_instructions_are_seen(guest):
    hits = guest.probe("-x", GAUGES, "--trace", "_start", "--trace", "early stage", "--", GAUGES).lines
    assert [hit.split(" ", 2)[2] for hit in hits] == ["_start", "early stage=1"]


def test_only_the_command_and_its_children(guest):
    start_workers(guest)
    result = guest.run(f"{TICK} -- sh -c 'usleep 200000; {GAUGES} 3; echo said; exit 7'")
    assert result.status == 7 and len(result.out.splitlines()) == 7 and "said" in result.out


def test_the_commands_output_stays_out_of_json(guest):
    result = guest.run(f"{TICK} --json -- sh -c 'echo said; kill -9 $$'")
    assert (result.status, result.out) == (137, "") and "said" in result.err


def test_a_command_that_does_not_exist(guest):
    guest.run(f"{TICK} -- nonesuch").refused("nonesuch")


def test_inside_a_pid_namespace(guest):
    start_workers(guest)
    assert len(guest.run(f"unshare -pf --mount-proc {TICK} -- {GAUGES} 3").lines) == 6


@pytest.mark.two_cpus
def test_a_process_with_all_its_threads(guest):
    start_workers(guest)
    pid = start_workers(guest)
    threads = set(map(int, guest.sh(f"ls /proc/{pid}/task").split()))
    hits = guest.probe("-p", pid, "--json", "--trace", "tick worker", "--max-hits", 20).lines
    assert len(hits) == 20 and {json.loads(hit)["pid"] for hit in hits} == threads


def test_it_ends_with_the_process(guest):
    pid = start_workers(guest)
    guest.sh(f"probe -p {pid} --trace tick >out & await [ -s out ]; kill {pid}; wait $!")


def test_its_own_writes_do_not_feed_back(guest):
    out = guest.sh("""probe --trace vfs_write --trace vfs_read --duration 1 >out &
        until [ -s out ]; do echo >/dev/null; usleep 100000; done
        wait $!
        cat out""")
    assert " vfs_write" in out and " probe-" not in out


@pytest.mark.parametrize("condition, ids", [
    ("id == 2", [2]),
    ("drift < 0", [1]),
    ("mode == RUNNING || id > 5", [1]),
    ("label ~ \"bo*\" && comm == \"gauges\"", [1]),
    ("!(high > 100.5)", [1]),
    ("g.place.y == -20 && common_pid > 1", [1]),
    ("id == 4294967297", []),
])
def test_where(guest, condition, ids):
    spec = "inspect g->id g->drift g->mode g->label:string g->high *g"
    assert [hit["id"] for hit in fields(guest, GAUGES, spec, "--where", condition)] == ids


@pytest.mark.parametrize("condition, hits", [("turn > 2997", 4), ('text ~ "x*" || text == "y" || turn == 5', 2)])
def test_where_runs_in_the_kernel(guest, condition, hits):
    """Or else these would overflow the buffers, which nobody empties meanwhile."""
    spec = "tick turn text=ballast:string more=ballast:string"
    out = guest.while_stopped(f"probe -x {GAUGES} --json --trace '{spec}' --where '{condition}'", f"{GAUGES} 3000")
    assert out.count('"time"') == hits and "lost" not in out


@pytest.mark.parametrize("condition, reason", [("trun > 1", "trun.*turn"), ("turn >", "expected"), ("turn == x", "number")])
def test_a_bad_condition(guest, condition, reason):
    guest.run(f"{TICK} --where '{condition}' -- true").refused(reason)


def stacks(guest, binary, spec, *options, program=FRAMED):
    result = guest.probe("-x", binary, "--json", "--stack", "--trace", spec, *options, "--", program)
    [hit] = map(json.loads, result.lines)
    return [frame["function"] for frame in hit["stack"] if not frame["inlined"]], hit["stack_cut_short"]


@pytest.mark.parametrize("spec", ["inner", line("gauges.c", "inner")])
def test_stacks_of_a_program_that_has_ended(guest, spec):
    names, cut = stacks(guest, FRAMED, spec)
    assert (names[:3], cut) == (["inner", "outer", "main"], False)


def test_stacks_across_files(guest):
    names, _ = stacks(guest, LIBC, "malloc size=%di:u64", "--where", "size == 4242")
    assert "malloc" in names[0] and names[1:4] == ["inner", "outer", "main"]


@pytest.mark.parametrize("spec", ["inner", "inner%return"])
def test_stacks_without_frame_pointers(guest, spec):
    found, cut = stacks(guest, GAUGES, spec, program=GAUGES)
    assert (found[:2], found[-1], cut) == (["inner", "outer"], "main", False)


def test_a_frame_in_a_deleted_file_is_unresolved(guest):
    """probe is held up, so that the process has ended before it looks."""
    command = f"cp {FRAMED} gone; exec 3<gone; rm gone; cp {GAUGES} gone; kill -STOP $PPID; /proc/self/fd/3; kill -CONT $PPID"
    out = guest.probe("-x", LIBC, "--stack", "--trace", "malloc size=%di:u64", "--where", "size == 4242",
                      "--", "sh", "-c", command).ok().out
    assert re.search(r"\n\t<unresolved> .* in /tmp/test/gone", out) and "inner" not in out


def test_kernel_stacks(guest, engine):
    end = "cut short" if (engine, guest.kernel) == ("bpf", "5.10") else r"libc\.so"
    out = guest.probe("--stack", "--trace", "vfs_read count", "--where", "count == 4242", "--", fixture("reader")).ok().out
    assert re.search(rf"\tvfs_read\+\d+ in \[kernel\]\n\tksys_read\+.*do_syscall_64.*{end}", out, re.S)


@pytest.mark.parametrize("signal", ["INT", "TERM", "HUP", "USR1"])
def test_ending_by_a_signal(guest, signal):
    start_workers(guest)
    guest.sh(f"{TICK} >out & await [ -s out ]; kill -{signal} $!; wait $!")


def test_a_signal_reaches_the_command(guest):
    assert guest.run(f"{TICK} -- {GAUGES} -1 >out & await grep -qs tick out; kill $!; wait $!").status == 143


def test_ending_by_a_closed_pipe(guest):
    start_workers(guest)
    assert len(guest.run(f"{TICK} | head -n 2").lines) == 2
    guest.sh(f"probe -x {GAUGES} --trace inspect | true")


def test_ending_while_the_reader_stalls(guest):
    guest.sh(f"""mkfifo pipe; exec 3<>pipe
        {TICK} -- sh -c '{GAUGES} 3000; touch done; sleep 100' >pipe &
        await [ -e done ]; kill $!; wait $! || true""")


def test_ending_by_a_limit_ends_the_command(guest):
    assert len(guest.run(f"{TICK} --max-hits 3 -- {GAUGES} -1 | grep tick").lines) == 3
    guest.sh(f"{TICK} --duration 0.2 -- sleep 100; ! pidof sleep gauges")


def test_a_file_that_changes_meanwhile(guest):
    start = f"cp {GAUGES} prog; probe -x ./prog --trace tick 2>err & await grep -qs Tracing err"
    guest.sh(f"{start}; rm prog; await grep -q 'replaced or removed' err; kill $!; wait $!; rm err")
    guest.sh(f"{start}; cat {fixture('service')} >prog; ! wait $! && contains overwritten err")


def test_ending_by_a_full_disk(guest):
    guest.run(f"{TICK} -- {GAUGES} 1 >/dev/full").refused("No space")


def test_ending_by_a_failed_write_to_tracefs(guest):
    steps = guest.sh(f"""for step in $(seq 100); do
            rm -f sabotaged
            LD_PRELOAD={fixture('saboteur', 'preload')} SABOTAGE_STEP=$step {TICK} --duration 0.01 2>err && break
            contains 'probe: ' err
            equal '' "$({LEFTOVERS})"
        done
        echo $step""")
    assert int(steps) > 5
    guest.sh("probe -q vfs_read; probe -q -d vfs_read")


def test_the_next_change_cleans_up_after_kill_9(guest):
    start_workers(guest)
    guest.sh(f"{TICK} >out & await [ -s out ]; kill -9 $!; wait $! || true; probe -l")
    assert guest.sh(LEFTOVERS) != ""
    guest.sh("probe -q vfs_read")
    assert len(guest.definitions()) == 1
    guest.sh("probe -q -d vfs_read")


@pytest.mark.two_cpus
def test_two_at_once_disturb_nobody(guest):
    start_workers(guest)
    guest.sh(f"""probe -q -x {GAUGES} tick; echo kept >$T/trace_marker
        {TICK} >first & await [ -s first ]
        equal 6 $({TICK} -- {GAUGES} 3 | wc -l)
        refused 'probe is tracing it' probe -d '*'
        probe -q -d probe_gauges:tick
        seen=$(wc -l <first)
        await sh -c "[ \\$(wc -l <first) -gt $seen ]"
        kill $!; wait $!
        contains kept $T/trace
        ! grep -q tick $T/trace""")


@pytest.mark.parametrize("options", ["", "--stack --where 'turn >= 0'"])
@pytest.mark.two_cpus
def test_a_flood_is_accounted_for(guest, options):
    """Large records overflow the buffers sooner."""
    turns = 12000 if guest.kernel == "5.10" else 6000
    outcome = flood(guest, "tick turn a=ballast:string b=ballast:string c=ballast:string", turns, options)
    assert (outcome.hits + outcome.lost, outcome.out_of_order) == (2 * turns, 0)
    assert outcome.hits and outcome.lost


def test_slices(guest, engine, kernel):
    spec = "transmit bytes=frame[1:length] text=frame[0:length]:string digits=frame[0:length]:hex"
    short, empty, long = trace(guest, fixture("parcels"), spec)
    expected = {"bytes": [98, 0, 99], "text": "ab\0c", "digits": "61620063"}
    # On 5.10 BPF cannot wait for the constant's page, and perf's records are a third smaller.
    if (engine, kernel) == ("bpf", "5.10"):
        expected = dict.fromkeys(expected)
    least = 570 if (engine, kernel) == ("tracefs", "5.10") else 900
    assert short["fields"] == expected and "cut" not in short
    assert empty["fields"] == {"bytes": [], "text": "", "digits": ""}
    assert long["cut"] == ["bytes", "text", "digits"] and re.fullmatch(f"x{{{least},4095}}…", long["fields"]["text"])


def test_strings_at_the_edges_of_memory(guest, engine, kernel):
    *others, long = trace(guest, fixture("parcels"), "announce text=text:string")
    asleep = None if (engine, kernel) == ("bpf", "5.10") else "asleep"
    assert [hit["fields"]["text"] for hit in others[:1] + others[2:]] == [asleep, "edge", None]
    assert others[1]["fields"]["text"] == "" or asleep is None
    assert long["fields"]["text"] == "x" * {"bpf": 4095, "tracefs": 1024}[engine] + "…" and long["cut"] == ["text"]


@pytest.mark.also_on("newest")
def test_text_of_any_length_that_ends_with_its_mapping(guest, engine):
    hits = trace(guest, fixture("parcels"), "at_edge length whole=text:string part=text[0:length]:string")
    # Where only the NUL lies in a word across that end, tracefs may not be sure of it.
    hits[7]["fields"]["whole"] = hits[7]["fields"]["whole"].removesuffix("…" if engine == "tracefs" else "")
    lengths = [*range(1, 10), 340, 671, 1002]
    # There the longest is more than a record of perf's holds.
    if (engine, guest.kernel) == ("tracefs", "5.10"):
        assert hits.pop()["cut"] and lengths.pop()
    assert [hit["fields"] for hit in hits] == [{"length": n, "whole": "e" * n, "part": "e" * n} for n in lengths]


def test_members_of_one_name(guest):
    (hit,) = trace(guest, fixture("heirs"), "inherit heir shares")
    assert hit["fields"]["heir"] == {"Root::id": 1, "Root::id#2": 2, "id": 3}
    assert sorted(hit["fields"]["shares"].values()) == [10, 20, 30]


def test_two_conditions_must_both_hold(guest):
    hits = trace(guest, fixture("parcels"), "at_edge length", "--where", "length == 1 || length > 7", "--where", "length < 9")
    assert [hit["fields"]["length"] for hit in hits] == [1, 8]


def test_long_strings_in_the_kernel(guest):
    """Together they are more than a record of perf's, or of ftrace's, can hold."""
    spec = "do_sys_openat2 " + " ".join(f"{name}=filename:ustring" for name in "abc")
    result = guest.probe("--json", "--trace", spec, "--where", 'a ~ "/none*"', "--", "sh", "-c",
                         f"read <'/none'; read <'/none{'/' * 4000}'; true")
    short, long = map(json.loads, result.lines)
    assert short["fields"] == dict.fromkeys("abc", "/none")
    assert long.get("lost") == 1 or long["fields"] == dict.fromkeys("abc", "/none" + "/" * 4000)
    assert "WARNING" not in guest.sh("dmesg")


def test_a_bystander_is_never_trapped(guest):
    lookout = fixture("lookout")
    assert guest.sh(f"""ask() {{ : >$2; kill -USR1 $1; await [ -s $2 ]; cat $2; }}
        {lookout} >>traced & traced=$!; {lookout} >>other & other=$!
        await [ -s traced -a -s other ]
        probe -p $traced --trace beat >out & await [ -s out ]
        ask $traced traced; ask $other other
        kill -9 $!; wait $! || true
        ask $traced traced
        probe -q -d '*' || true""").split() == ["trapped", "free", "free"]


@pytest.mark.parametrize("options", ["--trace 'tick turn'", "--returns=kernel --trace tick%return"])
def test_hits_that_another_tracer_causes_stay_out(guest, options):
    start_workers(guest)
    hits = guest.sh(f"""probe -q -x {GAUGES} tick; switch_probes 1
        probe -x {GAUGES} {options} -- sh -c 'usleep 300000; {GAUGES} 3'
        switch_probes 0; probe -q -d tick""")
    assert len(hits.splitlines()) == 6


@pytest.mark.two_cpus
def test_threads_and_processes(guest):
    pid = start_workers(guest)
    result = guest.probe("-p", pid, "--json", "--trace", "tick worker", "--where", f"tgid == {pid} && tid != {pid}", "--max-hits", 3)
    hits = list(map(json.loads, result.lines))
    assert [(hit["tgid"], hit["tid"] == hit["pid"], hit["fields"]["worker"], hit["exact"]) for hit in hits] == [(pid, True, 1, True)] * 3


def test_a_tracepoint_between_specs(guest, engine):
    """The other reader is an ftrace instance, which must lose nothing."""
    result = guest.run(f"""echo 'count == 4242' >$T/events/syscalls/sys_enter_read/filter
        : >$T/trace; echo 1 >$T/events/syscalls/sys_enter_read/enable
        probe --json --trace 'vfs_read count' --trace syscalls:sys_enter_read --trace 'sched:sched_process_exe?' \\
            --where 'count == 4242' -- {fixture("reader")}
        echo 0 >$T/events/syscalls/sys_enter_read/enable; echo 0 >$T/events/syscalls/sys_enter_read/filter
        equal 1 $(grep -c sys_read $T/trace)""")
    started, entered, read = map(json.loads, result.lines)
    assert started["fields"]["filename"] == str(fixture("reader")) and started["exact"] is (None if engine == "bpf" else False)
    assert [(hit["event"], hit["comm"], hit["fields"]["count"]) for hit in (entered, read)] == \
        [("sys_enter_read", "reader", 4242), ("vfs_read", "reader", 4242)]


def test_installed_and_saved_probes_and_plans(guest):
    spec = "inspect g->id g->next->label:string"
    out = guest.sh(f"""export XDG_DATA_HOME=$PWD; cp {fixture("gauges", "debuglink")} prog; cp {fixture("gauges", "debuglink")}.debug .
        probe -x ./prog --json -D '{spec}' >plan; probe -q -x ./prog --cache -a 'mine:seen={spec}'
        echo 'p:theirs/read vfs_read count=$arg3:u64' >>$T/dynamic_events; cat $T/dynamic_events >before
        probe --json --trace mine:seen -- ./prog
        probe --json --trace theirs:read --where 'count == 4242' -- {fixture("reader")}
        equal "$(cat before)" "$(cat $T/dynamic_events)"; probe -q -d '*'
        rm gauges.debug; mv prog bare
        probe -x ./bare --json --trace-plan plan -- ./bare
        probe -x ./bare --json --trace %seen -- ./bare""")
    seen = [json.loads(text)["fields"] for text in out.splitlines()]
    assert seen.pop(2) == {"count": 4242}
    assert [(hit["id"], hit["label"] is None) for hit in seen] == [(1, False), (2, True)] * 3


def test_too_high_a_rate_ends_the_trace(guest):
    guest.run(f"{TICK} --where 'turn < 0' --max-rate 50 -- {GAUGES} 100000000").refused("--max-rate allows 50")
    guest.sh("killall gauges || true")
    assert len(guest.run(f"{TICK} --max-rate 50 -- {GAUGES} 10").lines) == 20


def test_a_command_that_goes_into_the_background(guest):
    guest.run(f"{TICK} -- sh -c 'sleep 100 &'").ok().says(r"child \d+ is still running")
    assert guest.run(f"(sleep 100 & exec {TICK} -- true)").ok().err == ""


@pytest.mark.parametrize("depth", [0, 1])
@pytest.mark.two_cpus
def test_a_parent_keeps_its_probes_when_its_children_end(guest, depth):
    """The scheduler lets the two trade their perf events."""
    command = f"{fixture('brood')}" + "; true" * depth
    result = guest.probe("-x", fixture("brood"), "--trace", "outlive turn", "--", "sh", "-c", command)
    assert [int(hit.rpartition("=")[2]) for hit in result.lines] == list(range(12))
