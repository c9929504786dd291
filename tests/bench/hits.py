"""What a call of a real program's function costs under probe and under bpftrace, on this machine's kernel."""
import json
import random
import re
import statistics
from pathlib import Path

from bench.kernels import bpftrace, can_trace_here, where
from bench.measure import TIMEOUT, Bench, Command, microseconds, print_heading, print_row
from harness import PROBE, ROOT, run, symbols, unpacked

WORKLOAD = ROOT / "tests/bench/workloads/busy.lua"
BUILDS = {"-O2": [], "with -fcf-protection and a stack protector": ["-fcf-protection", "-fstack-protector-strong"]}
FEWEST_CALLS, MOST_CALLS = 20_000, 150_000
# probe's spec and options, the same for bpftrace, and the most that probe may take of its cost in each build.
QUESTIONS = {
    "a count": ("{0}", ["--count"], "uprobe:{1}:{0} {{ @calls = count(); }}", (0.8, 0.45)),
    "a count by stack": ("{0}", ["--by", "stack"], "uprobe:{1}:{0} {{ @calls[ustack] = count(); }}", (1.3, 0.85)),
    "a latency histogram": ("{0}%return $duration", ["--hist", "duration"],
                            "uprobe:{1}:{0} {{ @start[tid] = nsecs; }} uretprobe:{1}:{0} /@start[tid]/ "
                            "{{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }}", (1.3, 0.85)),
}


def seconds(*command: str | Path) -> float:
    """The workload shares stderr with the tracer, so its words may stand in the middle of a line."""
    result = run(*command, timeout=TIMEOUT).ok()
    spent = re.search(r"spent ([\d.]+)", result.err)
    assert spent, str(result)
    return float(spent[1])


def busy_functions(tracer: Command, lua: Path) -> dict[str, int]:
    document = json.loads(run(*tracer, "--trace", "lua*", "--count", "--", lua, WORKLOAD, timeout=TIMEOUT).ok().out)
    names = symbols(lua)
    return {row["event"]: row["count"] for row in document["summaries"]
            if FEWEST_CALLS <= row["count"] <= MOST_CALLS and row["event"] in names}


def compare(bench: Bench) -> None:
    if not can_trace_here():
        print("\nThe cost of a hit is not measured: that takes root, tracefs and a kernel with uprobes.")
        return
    size, lua = 5 if bench.quick else 20, bench.work / "lua"
    sources = [source for source in unpacked("lua5.4:source").glob("src/*.c") if source.name != "luac.c"]
    tracer: Command = [PROBE, "-q", "-x", lua, "--no-inlines", "--json"]
    print_heading(f"What is added to a call, {where()}; the mean of {size} busy functions of Lua:",
                  "build", "question", "probe", "bpftrace", "ratio", "target")
    for position, (build, flags) in enumerate(BUILDS.items()):
        run("gcc", "-g", "-O2", "-w", *flags, *sources, "-lm", "-o", lua, timeout=TIMEOUT).ok()
        alone = min(seconds(lua, WORKLOAD) for _ in range(3))
        drawn = random.Random(1).sample(sorted(busy_functions(tracer, lua).items()), size)
        for question, (spec, options, script, targets) in QUESTIONS.items():
            own = statistics.mean((seconds(*tracer, "--trace", spec.format(name), *options, "--", lua, WORKLOAD) - alone) / calls
                                  for name, calls in drawn)
            peers = statistics.mean((seconds(*bpftrace(), "-q", "-e", script.format(name, lua), "-c", f"{lua} {WORKLOAD}") - alone) / calls
                                    for name, calls in drawn)
            ratio, most = own / peers, targets[position]
            print_row(build, question, microseconds(own), microseconds(peers), f"{ratio:.2f}",
                      f"{most:g}{bench.expect(ratio <= most, f'{question}, {build}, takes {ratio:.2f} times what bpftrace does')}")
