"""An aarch64 build of probe traces programs, and Debian's arm64 kernels, on each engine."""
import json
import re

import pytest

from harness import BUILD, SOURCES, line, marks, run, symbols
from harness.guest import arm64_guest

ARM64 = BUILD / "arm64"
LIBC = "/lib/aarch64-linux-gnu/libc.so.6"


def fixture(program, variant="O2"):
    return ARM64 / "fixtures" / program / variant / program


GAUGES, READER = fixture("gauges"), fixture("reader")
each_engine = pytest.mark.parametrize("engine", ["bpf", "tracefs"])


@pytest.fixture(scope="module", params=["arm64", "arm64-newest"])
def booted(request):
    guest = arm64_guest(request.param, [ARM64 / "fixtures", SOURCES])
    yield guest
    guest.close()


@pytest.fixture
def arm64(booted):
    yield booted
    assert booted.sh("cat $T/dynamic_events; ls $T/instances") == ""


def trace(guest, engine, binary, specs, *options, command=None):
    """With no binary, the specs are the kernel's."""
    words = ["-x", binary] * bool(binary) + [word for spec in specs for word in ("--trace", spec)]
    result = guest.probe(f"--engine={engine}", "--json", *words, *options, "--", *(command or [binary]))
    return [json.loads(text) for text in result.lines]


def fields(*arguments, **options):
    return [hit["fields"] for hit in trace(*arguments, **options)]


def functions(hit):
    assert not hit["stack_cut_short"], hit
    return [frame["function"] for frame in hit["stack"] if not frame["inlined"]]


@each_engine
@pytest.mark.parametrize("variant", ["O0", "O2"])
def test_values_at_several_sites(arm64, engine, variant):
    specs = ["early stage", "inspect mode g->armed g->drift g->place.y g->high g->unit:string", "outer size",
             line("gauges.c", "inner") + " size"]
    early, first, last, outer, inner = fields(arm64, engine, fixture("gauges", variant), specs)
    assert [early, outer, inner] == [{"stage": 1}, {"size": 4241}, {"size": 4242}]
    assert first == {"mode": "RUNNING", "armed": True, "drift": -3, "y": -20, "high": 98.6, "unit": "C"}
    assert (last["mode"], last["armed"], last["drift"]) == (7, False, 15)


@each_engine
@pytest.mark.parametrize("options", [[], ["--returns=kernel"]], ids=["default", "kernel"])
def test_return_values(arm64, engine, options):
    hits = trace(arm64, engine, GAUGES, ["inspect%return r=$retval", "early%return"], *options)
    assert [hit["fields"] for hit in hits] == [{}, {"r": 6}, {"r": 7}]


@each_engine
@pytest.mark.parametrize("condition", ["drift < 0", 'label ~ "boil*"'])
def test_where(arm64, engine, condition):
    assert fields(arm64, engine, GAUGES, ["inspect g->drift g->label:string"], "--where", condition) == \
        [{"drift": -3, "label": "boiler"}]


@each_engine
def test_the_kernel(arm64, engine):
    specs = ["ksys_read count", "vfs_read count file->f_path.dentry->d_name.name:string",
             "ksys_read%return count=$retval", "vfs_read%return count=$retval"]
    hits = trace(arm64, engine, None, specs, "--where", "count == 4242", command=[READER])
    assert [(hit["event"], hit["fields"]) for hit in hits] == [
        ("ksys_read", {"count": 4242}), ("vfs_read", {"count": 4242, "name": "zero"}),
        ("vfs_read__return", {"count": 4242}), ("ksys_read__return", {"count": 4242})]


def test_kernel_probes_that_stay(arm64):
    """This kernel's /proc/kallsyms has no `_text`."""
    arm64.sh("probe --json -D 'vfs_read count' >plan; probe -q --import plan")
    assert re.search(r"probe:vfs_read +\(on vfs_read", arm64.sh("probe -l"))
    assert 4242 in arm64.values(str(READER), "count")
    arm64.sh("probe -q -d vfs_read")


@each_engine
def test_stacks_at_each_stage_of_a_call(arm64, engine):
    """The return address is in the link register, then on the stack, then in the register again."""
    hits = trace(arm64, engine, GAUGES, ["inner", line("gauges.c", "inner"), "inner%return"], "--stack")
    assert [functions(hit) for hit in hits] == [["inner", "outer", "main"]] * 3


@each_engine
def test_the_stack_at_a_tail_call(arm64, engine):
    code = run("llvm-objdump", "--disassemble-symbols=outer", "--no-show-raw-insn", GAUGES).ok().out
    jump = int(re.search(r"(\w+):\s+b\s.*<consume>", code)[1], 16) - symbols(GAUGES)["outer"]
    assert [functions(hit) for hit in trace(arm64, engine, GAUGES, [f"outer+{jump}"], "--stack")] == [["outer", "main"]]


@each_engine
def test_stacks_by_frame_pointers(arm64, engine):
    [hit] = trace(arm64, engine, LIBC, ["malloc size=%x0:u64"], "--stack", "--where", "size == 4242",
                  command=[fixture("gauges", "no-cfi")])
    assert functions(hit)[1:] == ["inner", "outer", "show_values", "main"]


@each_engine
def test_stacks_through_a_signal_handler(arm64, engine):
    [hit] = trace(arm64, engine, fixture("callers"), ["reached way=+0(%x0):string"], "--stack", "--where", 'way == "signal"',
                  command=["sh", "-c", f"{fixture('callers')}; true"])  # it aborts later, for want of libgcc_s
    assert functions(hit) == ["reached", "handler", "__kernel_rt_sigreturn", "store", "signals", "main"]


@each_engine
def test_stacks_from_the_kernel_into_the_program(arm64, engine):
    [hit] = trace(arm64, engine, None, ["vfs_read count"], "--stack", "--where", "count == 4242", command=[READER])
    assert re.fullmatch(r"vfs_read .*__arm64_sys_read .*el0t_64_sync \w*read main", " ".join(map(str, functions(hit))))


@each_engine
def test_counts(arm64, engine):
    gauges = fixture("gauges", "O0")
    result = arm64.probe(f"--engine={engine}", "-x", gauges, "-L", "tick", "--count", "--json", "--", gauges, 100)
    [listing] = result.json["listings"]
    hits = {entry["line"]: entry.get("hits") for entry in listing["lines"]}
    assert [hits[marks("gauges.c")[name]] for name in ("test", "rare", "never")] == [200, 50, 0]


@each_engine
@pytest.mark.parametrize("variant, options", [("O0", []), ("O2", []), ("O2", ["--returns=kernel"])])
def test_pairs(arm64, engine, variant, options):
    specs = ["stamp%return times was=@entry(ticket->stamps) now=" + ("ticket->stamps" if engine == "bpf" else "$retval"),
             "wait_for%return milliseconds $duration"]
    first, second, short, long = fields(arm64, engine, fixture("journeys", variant), specs, *options)
    assert [first, second] == [{"times": 2, "was": 10, "now": 12}, {"times": 3, "was": 12, "now": 15}]
    assert (short["milliseconds"], long["milliseconds"]) == (0, 400) and short["duration"] > 0 and long["duration"] >= 4e8


@each_engine
def test_a_histogram(arm64, engine):
    journeys = fixture("journeys")
    [document] = trace(arm64, engine, journeys, ["climb%return floor"], "--hist", "floor", command=[journeys, "climb"])
    [summary] = document["summaries"]
    assert [summary[key] for key in ("count", "min", "max", "sum")] == [200, 1, 200, 20100]
    assert [bucket["count"] for bucket in summary["buckets"]] == [1, 2, 4, 8, 16, 32, 64, 73]


def outline(call):
    return [call["function"], call["result"], *map(outline, call["calls"])]


@each_engine
@pytest.mark.parametrize("options, expected", [
    ("drive --depth 2", ["drive", 114, ["bypass", 112], ["toll", 2]]),
    ("drive --depth 4", ["drive", 114, ["bypass", 112, ["bridge", 112, ["toll", 112]]], ["toll", 2]]),
    ("tour --also ferry", ["tour", 0, ["cross", -1], ["cross", 4, ["ferry", 4]], ["toll", 3], ["break_down", None]])])
def test_call_trees(arm64, engine, options, expected):
    [tree] = trace(arm64, engine, fixture("detours"), [], "--calls", *options.split())
    assert outline(tree["call"]) == expected


def test_a_call_tree_in_the_kernel(arm64):
    [tree] = trace(arm64, "bpf", None, [], "--calls", "ksys_read", "--depth", 2, "--where", "count == 4242", command=[READER])
    assert tree["call"]["result"] == 4242 and ["vfs_read", 4242] in outline(tree["call"])


def test_failed_reads(arm64):
    assert fields(arm64, "bpf", GAUGES, ["inspect g->next->id g->next->unit:string"])[1] == {"id": None, "unit": None}


def test_indexes_and_slices(arm64):
    assert fields(arm64, "bpf", GAUGES, ["inspect one=g->history[g->id] some=g->history[0:g->id]"]) == \
        [{"one": -2, "some": [1]}, {"one": 6, "some": [4, 5]}]


@pytest.mark.parametrize("variant", ["O0", "library"])
def test_thread_local_variables_and_errno(arm64, variant):
    """The DWARF has a location for none of them, and the library finds its own by descriptors."""
    program = fixture("threadlocal", variant)
    library = program.with_name("libthreadlocal.so") if variant == "library" else program
    result = arm64.probe("--json", "-x", program, "--trace", "spend budget range.high errno",
                         "-x", library, "--trace", "settled shared hidden errno", "--", program)
    assert [json.loads(text)["fields"] for text in result.lines] == [
        {"shared": 4990, "hidden": 17, "errno": 11}, {"budget": 100, "high": 1, "errno": 2},
        {"shared": 4980, "hidden": 27, "errno": 11}, {"budget": 7, "high": 2, "errno": 9}]


def test_a_thread_pointer_from_before_exec_gives_no_false_value(arm64):
    """Without random addresses, that pointer leads to memory of the new program."""
    program = fixture("threadlocal", "O0")
    hits = fields(arm64, "bpf", program, ["spend turn budget errno"],
                  command=["sh", "-c", f"for run in $(seq 20); do {program} afresh; done"])
    assert hits[1::2] == [{"turn": 1, "budget": 7, "errno": 9}] * 20
    assert all(hit["budget"] in (100, None) and hit["errno"] in (2, None) for hit in hits[::2]), hits


def test_a_local_is_not_taken_for_its_thread_local_namesake(arm64):
    library = fixture("threadlocal", "library").with_name("libthreadlocal.so")
    arm64.probe("-x", library, "--trace", "shadow hidden", "--", "true").refused("optimised out")


@pytest.mark.parametrize("variant", ["O0", "O2"])
def test_cheaper_sites_give_the_same_hits(arm64, variant):
    specs = ["admit number zone", "stamp ticket->number gate", "refund fare used", "refund%return $retval", "pass number", "admit:2 number", "admit:4 number"]
    moved, plain = ([(hit["event"], hit["fields"], functions(hit)) for hit in trace(arm64, engine, fixture("turnstile", variant), specs, "--stack")]
                    for engine in ("bpf", "tracefs"))
    assert moved == plain and len(moved) > 120
    assert "is probed at" in arm64.probe("-v", "-x", fixture("turnstile", variant), "--trace", "admit:4 number", "--", "true").ok().err


def test_spans_and_stacks_in_the_kernel(arm64):
    program = fixture("turnstile")
    result = arm64.probe("-x", program, "--json", "--from", "admit key=number", "--to", "stamp key=ticket->number", "--by", "stack", "--", program, 3000)
    (row,) = json.loads(result.ok().out)["summaries"]
    assert (row["count"], [frame["function"] for frame in row["by"]["stack"]]) == (3000, ["admit", "pass", "main"])


def test_vector_registers(arm64):
    tides = fixture("tides")
    assert fields(arm64, "bpf", tides, ["rise%return level rate r=$retval"], "--where", "level * rate < 0") == [{"level": -8.5, "rate": 2, "r": -4}]
    assert fields(arm64, "bpf", tides, ["mix%return gauge r=$retval"]) == [{"gauge": {"level": 3.5, "flow": -0.25}, "r": {"level": 5, "flow": -2}}]


@pytest.mark.parametrize("kernel", ["arm64", "arm64-newest"])
def test_vector_registers_of_a_thread_that_uses_sve(kernel):
    guest = arm64_guest(kernel, [ARM64 / "fixtures"], processor="max,pauth=off,sve-max-vq=2")
    try:
        tides = fixture("tides")
        assert fields(guest, "bpf", tides, ["rise level rate"], command=[tides, "sve"]) == [{"level": 1.25, "rate": 0.5}, {"level": -8.5, "rate": 2}]
    finally:
        guest.close()


@pytest.mark.parametrize("name, mode, changes", [
    ("panel.level", [], [(3, 4), (4, -5), (-5, -5)]), ("panel.trim", [], [(-1, -7)]), ("counter", ["exec"], [(0, 1)])])
def test_a_watchpoint(arm64, name, mode, changes):
    dials = fixture("dials")
    arm64.sh("touch go")
    hits = [json.loads(text) for text in arm64.probe("-x", dials, "--json", "--watch", name, "--", dials, *mode).lines]
    assert [(hit["fields"]["old"], hit["fields"]["new"]) for hit in hits] == changes
    assert name != "panel.level" or {hit["at"]["line"] for hit in hits} == {marks("dials.c")["tune"]}


def test_writes_that_are_no_plain_stores(arm64):
    dials = fixture("dials")
    arm64.sh("touch go")
    result = arm64.probe("-x", dials, "--json", "--watch", "counter", "--", dials, "atomic")
    hits = [json.loads(text) for text in result.lines]
    assert [hit["fields"] for hit in hits] == [{"old": 0, "new": None}, {"old": 5, "new": 6}] and not hits[0]["exact"]
    assert "system calls" in result.err and "store-exclusive" in result.err
