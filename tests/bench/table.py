"""The same queries put to probe, perf probe and gdb: their time, their memory and their answers."""
import math
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.measure import TIMEOUT, Bench, Command, Measurement, Trial, milliseconds, print_heading, print_row
from harness import LIBC, PROBE, SOURCES, Result, by_build_id, run, sites, unpacked

DISASSEMBLY_SPEEDUP = 3


@dataclass
class Target:
    name: str
    option: str
    path: Path
    other_function: str  # for the earlier query that fills the cache
    is_large: bool = True

    def command(self, *arguments: str | Path) -> Command:
        return [self.option, self.path, *arguments]


def same_definitions(ours: Result, perfs: Result) -> bool:
    return ours.lines == perfs.lines


def same_words(ours: Result, perfs: Result) -> bool:
    return ours.ok().out.split() == perfs.ok().out.split()


def same_events(ours: Result, perfs: Result) -> bool:
    """perf makes several events of one function, and also probes its `.part` and `.cold` pieces."""
    def functions(result: Result) -> set[str]:
        return {re.sub(r"_\d+$", "", line.split()[0]) for line in result.lines}
    return functions(ours) == functions(perfs)


def same_outcome(ours: Result, perfs: Result) -> bool:
    return same_definitions(ours, perfs) if perfs.out.startswith("p:") else ours.status == 1


def same_functions(ours: Result, perfs: Result) -> bool:
    """perf lists a few assembler labels too, and leaves out the kernel's init functions."""
    return len(set(perfs.lines) - set(ours.lines)) < len(perfs.lines) / 1000


@dataclass
class Query:
    target: Target
    arguments: Command
    cold_speedup: int
    warm_speedup: int
    agree: Callable[[Result, Result], bool]
    gdb: str  # the nearest thing to it

    def __str__(self) -> str:
        shown = (f"'{word}'" if re.search(r"[ *]", str(word)) else str(word) for word in self.arguments[:2])
        return f"{self.target.name} `{' '.join(shown)}`"


def vmlinux() -> Target:
    path = unpacked("linux-image-6.12-cloud-amd64-dbg", "usr/lib/debug/boot/vmlinux-*")
    return Target("vmlinux", "-k", path, "do_exit")


def kernel_source(work: Path) -> Path:
    if not (work / "fs").exists():
        run("tar", "-C", work, "--strip-components=1", "--occurrence", "-xf",
            unpacked("linux-source-6.12", "usr/src/*.tar.xz"), "linux-source-6.12/fs/read_write.c",
            timeout=TIMEOUT).ok()
    return work


def ceph(work: Path) -> Target:
    """A debug file is found under the name of its debug link: beside its program, or for perf in the current folder."""
    program = Path(shutil.copy(unpacked("ceph-osd", "usr/bin/ceph-osd"), work))
    debug_file = by_build_id(program, unpacked("ceph-osd-dbg") / "usr/lib/debug")
    if not (work / debug_file.name).exists():
        (work / debug_file.name).symlink_to(debug_file)
    return Target("ceph-osd", "-x", program, "handle_osd_map")


def small_program(work: Path) -> Target:
    run("gcc", "-g", "-O2", SOURCES / "orders.c", "-o", work / "orders").ok()
    return Target("a small program", "-x", work / "orders", "main", is_large=False)


def queries(work: Path) -> list[Query]:
    kernel, libc = vmlinux(), Target("libc", "-x", LIBC.resolve(), "fopen", is_large=False)
    python = Target("python3.11d", "-x", unpacked("python3.11-dbg", "usr/bin/python3.11d"), "main", is_large=False)
    return [
        Query(kernel, ["-D", "vfs_read count"], 10, 50, same_definitions, "info address vfs_read"),
        Query(kernel, ["-D", "tcp_sendmsg size"], 8, 50, same_definitions, "info address tcp_sendmsg"),
        Query(kernel, ["-V", "vfs_read"], 6, 30, same_words, "info scope vfs_read"),
        Query(kernel, ["-D", "tcp_v4_*"], 6, 30, same_events, "info functions ^tcp_v4_"),
        Query(kernel, ["-D", "fs/read_write.c:470"], 6, 30, same_outcome, "info line fs/read_write.c:470"),
        Query(kernel, ["-D", "fs/read_write.c:474"], 6, 30, same_outcome, "info line fs/read_write.c:474"),
        Query(kernel, ["-D", "no_such_function"], 6, 30, same_outcome, "info address no_such_function"),
        Query(kernel, ["-L", "vfs_read:10", "-s", kernel_source(work)], 3, 10, same_words, "list vfs_read"),
        Query(kernel, ["-F"], 3, 10, same_functions, ""),
        Query(ceph(work), ["-D", "dequeue_op"], 3, 80, same_definitions, "info address OSD::dequeue_op"),
        Query(libc, ["-D", "__libc_malloc"], 4, 10, same_definitions, "info address __libc_malloc"),
        Query(python, ["-D", "PyList_Append"], 1, 1, same_definitions, "info address PyList_Append"),
        Query(small_program(work), ["-D", "ship depth"], 2, 2, same_definitions, "info address ship"),
    ]


def probe_trials(target: Target, arguments: Command, runs: int) -> tuple[Trial, Trial]:
    """With an empty cache, and with one that only a query for another function has filled."""
    command = [PROBE, *target.command(*arguments)]
    empty = ["rm", "-rf", os.environ["PROBE_CACHE_DIR"]]
    earlier = ["sh", "-c", 'rm -rf "$PROBE_CACHE_DIR" && "$@" >/dev/null', "sh", PROBE,
               *target.command("-D", target.other_function)]
    return Trial(command, empty, runs), Trial(command, earlier, runs)


def agrees_with_gdb(query: Query, gdbs: Result) -> bool:
    """Only addresses are compared. For a line without code, gdb names the next line's address."""
    arguments = query.target.command(*query.arguments)
    if "contains no code" in gdbs.out:
        return run(PROBE, *arguments).status == 1
    address = re.search(r"at address (0x\w+)", gdbs.out)
    return not address or int(address[1], 16) in {int(site["address"], 16) for site in sites(*arguments)}


def measure_gdb(bench: Bench, query: Query) -> str:
    if bench.quick or not query.gdb:
        return ""
    gdb, = bench.measure(Trial(["gdb", "-nx", "-batch", "-ex", query.gdb, query.target.path]), rounds=1)
    return f"{gdb}{bench.expect(agrees_with_gdb(query, gdb.result), f'{query}: the answer of gdb')}"


def judge(bench: Bench, what: str, ours: Measurement, perf: Measurement, speedup: int, memory_mb: float) -> str:
    ratio = perf.seconds / ours.seconds
    return (f"{ours}{bench.expect(ours.peak_mb <= memory_mb, f'{what}: memory')}: **{ratio:.1f}x** of {speedup}"
            f"{bench.expect(ratio >= speedup, f'{what}: {ratio:.1f} times as fast, not {speedup}')}")


def compare_queries(bench: Bench) -> None:
    print_heading("Time, peak memory with mapped file pages, and times faster than perf probe, of the target:",
                  "query", "perf probe", "gdb", "empty cache", "after another query", "answers")
    peaks: dict[str, float] = {}
    for query in queries(bench.work):
        target = query.target
        rounds, runs = (3, 1) if target.name == "ceph-osd" else (9, 2 if target.is_large else 4)
        perf, cold, warm = bench.measure(Trial(["perf", "probe", *target.command(*query.arguments)]),
                                         *probe_trials(target, query.arguments, runs), rounds=rounds)
        # The yardstick is what perf takes to define a probe in that file.
        peak = peaks.setdefault(target.name, perf.peak_mb) if target.is_large else math.inf
        agree = cold.result.out == warm.result.out and query.agree(cold.result, perf.result)
        print_row(query, perf, measure_gdb(bench, query),
                  judge(bench, f"{query}, empty cache", cold, perf, query.cold_speedup, peak),
                  judge(bench, f"{query}, filled cache", warm, perf, query.warm_speedup, peak / 4),
                  bench.expect(agree, f"{query}: the answer of perf") or "agree")


def compare_disassembly(bench: Bench) -> None:
    print_heading("One function of vmlinux, with its source lines:", "objdump -dS", "--disasm, empty cache",
                  "after another query")
    kernel, source = vmlinux(), kernel_source(bench.work)
    objdump, *probes = bench.measure(
        Trial(["objdump", "-dS", f"--include={source}/fs", "--disassemble=vfs_read", kernel.path]),
        *probe_trials(kernel, ["--disasm", "vfs_read", "-s", source], runs=2), rounds=3)
    cells = []
    for ours in probes:
        ratio = objdump.seconds / ours.seconds
        missed = bench.expect(ratio >= DISASSEMBLY_SPEEDUP and "rw_verify_area" in ours.result.out, "--disasm")
        cells.append(f"{milliseconds(ours.seconds)}: **{ratio:.1f}x** of {DISASSEMBLY_SPEEDUP}{missed}")
    print_row(milliseconds(objdump.seconds), *cells)
