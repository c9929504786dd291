"""--stack on each engine: the frames' functions and lines, and where a stack ends."""
import json
import re

import pytest

from harness import SOURCES, fixture, line, marks

CALLERS, AT = fixture("callers", "calling-gcc"), marks("callers.c")
LANGUAGES = {
    "couriers.cc": (fixture("couriers"), "post::deliver post::Van::unload post::drive<post::Van> main".split()),
    "porters.rs": (fixture("porters", "rust-O3"),
                   ["porters::deliver", "porters::Van::unload", "<[u8; 4] as porters::Route>::drive", "porters::main"]),
    "runners.go": (fixture("runners", "go"), "main.deliver main.(*van).unload main.drive main.main".split()),
}


def trace(guest, *arguments):
    return [json.loads(text) for text in guest.probe("--json", "--stack", *arguments).lines]


def names(hit):
    return " ".join([frame["function"] for frame in hit["stack"]] + ["..."] * hit["stack_cut_short"])


def places(hit):
    return [(frame["function"], frame["line"], frame["inlined"]) for frame in hit["stack"]]


def by_way(hits):
    return {hit["fields"]["way"]: hit for hit in hits if hit["event"] == "reached"}


def stays_in_the_kernel(guest, engine):
    """Before Linux 5.15 BPF has no way to a program's registers, and cannot tell if there are any."""
    return (engine, guest.kernel) == ("bpf", "5.10")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_each_way_to_a_function(guest, engine, compiler):
    program = fixture("callers", f"calling-{compiler}")
    hits = trace(guest, "-x", program, "--trace", "reached way=way:string", "--trace", "copy=innermost",
                 "--trace", f"after={line('callers.c', 'after')}", "--trace", "nested%return", "--", program)
    ways, events = by_way(hits), {hit["event"]: hit for hit in hits}
    outer = [("middle", AT["middle"], True), ("nested", AT["nested"], False), ("main", AT["main"], False)]
    assert places(ways["inlined"]) == [("reached", AT["reached"], False), ("innermost", AT["innermost"], True), *outer]
    assert all(frame["file"].endswith("/callers.c") and frame["binary"] == str(program)
               for frame in ways["inlined"]["stack"])
    assert places(events["copy"]) == [("innermost", AT["declared"], True), *outer]
    assert places(events["after"]) == [("innermost", AT["after"], True), *outer]
    assert names(events["nested__return"]) == "nested main"

    assert names(ways["library"]) == "reached called_back <unresolved> relay main"
    stripped = ways["library"]["stack"][2]
    assert stripped["binary"].endswith("/libcallers.so") and (stripped["file"], stripped["line"]) == (None, None)

    assert re.fullmatch(r"reached handler \S+ store signals main", names(ways["signal"]))
    assert places(ways["signal"])[3:5] == [("store", AT["store"], False), ("signals", AT["signals"], False)]
    assert re.fullmatch(r"reached handler \S+ \S+ " + (r"\S+ signals main" if engine == "bpf" else r"\.\.\."), names(ways["other stack"]))
    assert names(ways["deep"]) == "reached" + " descend" * 255 + " ..."
    assert names(ways["buffer"]) == "reached roomy " + ("main" if engine == "bpf" else "...")
    assert names(ways["namesake"]) == "reached start_thread main"
    # libc has a symbol for where a thread starts only if another test has brought its debug file.
    assert re.fullmatch(r"reached survivor( start_thread|( <unresolved>)+)", names(ways["thread"]))
    assert places(ways["no return"])[2] == ("check", AT["check"], False)
    assert ways["no return"]["stack"][2]["symbol"] == ("check.cold" if compiler == "gcc" else "check")


@pytest.mark.parametrize("variant", ["gcc-O2", "clang-icf"])
def test_a_folded_function_is_named_after_its_lines(guest, variant):
    program, source = fixture("twins", variant), (SOURCES / "twins.c").read_text().splitlines()
    frame = trace(guest, "-x", program, "--force", "--trace", "pollux", "--", program)[0]["stack"][0]
    own = re.findall(r"(\w+)\(int n\)", "".join(source[:frame["line"]]))[-1]
    assert frame["function"] == f"{own} (or {'pollux' if own == 'castor' else 'castor'})"


def test_line_tables_alone(guest):
    """clang then describes only the functions that have others inlined into them."""
    program = fixture("callers", "calling-lines")
    [hit] = trace(guest, "-x", program, "--trace", "give_up", "--", program)
    assert places(hit)[1:3] == [("check", AT["check"], False), ("survivor", AT["survivor"], False)]


def test_code_without_unwind_tables(guest, engine):
    program = fixture("callers", "calling-no-cfi")
    hits = trace(guest, "-x", program, "--trace", "called_back", "--trace", "nested", "--trace", "nested%return",
                 "--", program)
    assert [names(hit) for hit in hits] == ["nested main", "nested main", "called_back <unresolved> relay main"]


def test_under_the_kernels_return_probe(guest, engine):
    """That replaces the return address for as long as the call lasts."""
    during, after = trace(guest, "-x", CALLERS, "--returns=kernel", "--trace", line("callers.c", "after"),
                          "--trace", "nested%return", "--", CALLERS)
    assert names(during) == "innermost middle nested ..."
    assert places(after) == [("main", AT["main"], False)]


def test_from_the_kernel_through_the_vdso(guest, engine):
    hits = trace(guest, "--trace", "__x64_sys_clock_gettime", "--trace", "syscalls:sys_exit_clock_gettime",
                 "--", CALLERS)
    assert len(hits) == 2 and re.match(r"__x64_sys_clock_gettime .*do_syscall_64 entry_SYSCALL_64", names(hits[0]))
    if stays_in_the_kernel(guest, engine):
        assert names(hits.pop(0)).endswith("entry_SYSCALL_64_after_hwframe ...")
    for hit in hits:
        assert names(hit).endswith("clock_gettime ask_time main")
        assert "[vdso]" in [frame["binary"] for frame in hit["stack"]]
        assert places(hit)[-2] == ("ask_time", AT["clock"], False)


def test_languages(guest, engine):
    specs = [word for program, functions in LANGUAGES.values() for word in ("-x", program, "--trace", functions[0])]
    hits = trace(guest, *specs, "--", "sh", "-c", ";".join(str(program) for program, _ in LANGUAGES.values()))
    assert len(hits) == len(LANGUAGES)
    for hit, (source, (_, functions)) in zip(hits, LANGUAGES.items()):
        lines = [marks(source)[mark] for mark in ("inlined", "caller", "main")]
        assert hit["stack"][0]["function"] == functions[0]
        assert places(hit)[1:4] == list(zip(functions[1:], lines, [True, False, False]))
        assert hit["stack"][1]["file"].endswith(source)
        assert re.search(r" (main|runtime\.main runtime\.goexit)$", names(hit))


def test_stripped_go(guest):
    whole, stripped = (trace(guest, "-x", program, "--trace", "main.deliver", "--", program)[0]
                       for program in (fixture("runners", "go"), fixture("runners", "go-stripped")))
    assert places(stripped)[1:] == places(whole)[1:] and names(stripped) == names(whole)


def test_the_other_stacks_of_gos_runtime(guest):
    program = fixture("runners", "go")
    hits = trace(guest, "--engine=bpf", "-x", program, "--trace", "signal=runtime.sighandler", "--trace", "system=runtime.newproc1",
                 "--", "env", "GODEBUG=asyncpreemptoff=1", program)
    events = {hit["event"]: names(hit) for hit in hits}
    assert re.match(r"runtime.sighandler runtime.sigtrampgo runtime.sigtramp runtime.sigreturn\w* \S+ ", events["signal"])
    assert events["system"].startswith("runtime.newproc1 runtime.newproc.func1 runtime.systemstack runtime.newproc ")


def test_a_thread_of_the_kernel_is_not_cut(guest, engine):
    hit = trace(guest, "--trace", "schedule", "--where", 'comm ~ "kworker*"', "--max-hits", 1)[0]
    assert re.match(r"schedule .*_thread kthread ret_from_fork", names(hit))
    assert hit["stack"][-1]["binary"] == "[kernel]" and hit["stack_cut_short"] == stays_in_the_kernel(guest, engine)


@pytest.mark.parametrize("proc", ["--mount-proc", ""])
def test_inside_a_pid_namespace(guest, engine, proc):
    """Without a /proc of its own, the numbers there are those of other processes."""
    [hit] = guest.run(f"unshare -pf {proc} probe -x {CALLERS} --json --stack --trace called_back -- {CALLERS}").lines
    assert names(json.loads(hit)) == "called_back <unresolved> relay main"


def test_piped_text_has_a_symbol_and_a_binary_on_each_line(guest):
    out = guest.probe("-x", CALLERS, "--stack", "--trace", "reached way=way:string", "--where", 'way == "inlined"',
                      "--", CALLERS).ok().out
    assert re.findall(r"\t(\w+)\+\d+ in (.*)", out) == [(name, str(CALLERS)) for name in ("reached", "nested", "main")]
    assert out.count("\n") == 4


def test_pretty_text_has_lines_and_inlined_calls(guest):
    out = guest.probe("-x", CALLERS, "--stack", "--pretty", "--trace", "innermost", "--", CALLERS).ok().out
    assert re.search(rf"\tmiddle at \S*callers.c:{AT['middle']} \(inlined\)\n"
                     rf"\tnested\+\d+ at \S*callers.c:{AT['nested']} in {CALLERS}\n", out)


def test_a_deleted_program_that_still_runs(guest):
    gauges = fixture("gauges")
    pid = guest.sh(f"cp {gauges} gone; ./gone -1 >ready & await grep -qs ready ready; rm gone; echo $!").strip()
    [hit] = trace(guest, "-p", pid, "--trace", "syscalls:sys_enter_clock_nanosleep", "--max-hits", 1)
    own = [frame for frame in hit["stack"] if "/gone" in frame["binary"]]
    assert own and all(frame["file"].endswith("gauges.c") for frame in own) and not hit["stack_cut_short"]


def folded(guest, program, spec, *arguments, options=""):
    return guest.sh(f"probe -x {program} --trace '{spec}' {options} --by stack --format folded -- {program} {' '.join(arguments)}").strip()


@pytest.mark.parametrize("variant", ["gcc-frames", "musl"])
def test_a_handler_after_a_call_through_a_null_pointer(guest, engine, variant):
    trampoline = r"(__restore_rt|\[[^;]*\])"
    assert re.fullmatch(rf"main;through_null;\[unknown\];{trampoline};on_signal;reached 1", folded(guest, fixture("byways", variant), "reached", "null"))


def test_generated_code_has_its_latest_name_in_the_perf_map(guest, engine):
    assert folded(guest, fixture("byways", "gcc-frames"), "reached", "framed") == "main;through_generated;JS:*total app.js:3;reached 1"


def test_a_perf_map_is_in_the_root_and_by_the_number_that_the_process_has(guest):
    program = fixture("byways", "gcc-frames")
    out = guest.sh(f"""probe -x {program} --trace reached --by stack --format folded -- \
        unshare -mpf sh -c 'cd {program.parent}; mount -t tmpfs own /tmp; exec ./byways framed'""")
    assert out == "main;through_generated;JS:*total app.js:3;reached 1\n"


def test_generated_code_without_a_frame_pointer_cuts_the_stack_short(guest):
    assert folded(guest, fixture("byways", "gcc-frames"), "reached", "bare") == "[cut short];JS:*total app.js:3;reached 1"


def test_from_the_system_stack_of_go_back_to_the_goroutine(guest):
    out = folded(guest, fixture("ferry", "go-cgo"), "runtime.(*mheap).allocSpan npages", options="--engine=bpf --where 'npages == 384'")
    assert re.fullmatch(r"runtime.goexit;runtime.main;main.main;main.load;.*;runtime.systemstack;.*allocSpan 1", out)


@pytest.mark.also_on("newest")
@pytest.mark.from_linux("5.15")
def test_known_stacks_are_counted_in_the_kernel(guest):
    """No buffer could hold the copies while probe is stopped. The second library has the first's addresses."""
    program = fixture("lodger", "with-twins")
    result = guest.probe("-x", program, "--json", "--trace", "knock", "--by", "stack", "--", "sh", "-c", f"exec {program} 20000 $PPID")
    document = json.loads(result.ok().out)
    counts = {" ".join(frame["function"] for frame in row["by"]["stack"]): row["count"] for row in document["summaries"]}
    assert "lost" not in document and counts == {"knock first stay visit main": 20080, "knock second stay visit main": 120}
