"""What --trace costs beside bpftrace."""
import re
from collections.abc import Callable
from pathlib import Path

from bench.kernels import BPFTRACE, IN_GUEST, INSTRUCTION_CLOCK, bpftrace, in_guest, on_best_kernel, where
from bench.measure import Bench, Command, microseconds, milliseconds, print_heading, print_row, words
from harness import PROBE, run


def megabytes(kib: float) -> str:
    return f"{kib / 1024:.1f} MB"


Row = tuple[str, Callable[[float], str], float]
# In the order that traced.c prints them, each with the most that probe may take of bpftrace's.
ROWS: list[Row] = [
    ("the first hit", milliseconds, 1 / 5),
    ("a hit that is filtered out", microseconds, 1),
    ("a hit that is printed", microseconds, 1),
    ("peak memory", megabytes, 1 / 10),
]


def tracers(program: Path) -> dict[str, Command]:
    """All print the same columns. Both tools are compared without -p, which has the kernel check the process at each hit."""
    def own(condition: str) -> Command:
        return [PROBE, "-q", "-x", program, "--engine=bpf", "--trace", "step turn name:string", "--where", condition]

    def peers(condition: str) -> Command:
        return [*bpftrace(), "-q", "-e", f"uprobe:{program}:step /{condition}/ "
                r'{ printf("%llu %s-%d step turn=%ld name=\"%s\"\n", nsecs, comm, tid, arg0, str(arg1)); }']

    return {
        "probe": own("turn >= 0"),
        "scoped": [*own("turn >= 0"), "-p", "PID"],
        "bpftrace": peers("(int64)arg0 >= 0"),
        "probe-member": own("order->turn >= 0"),
        "scoped-member": [*own("order->turn >= 0"), "-p", "PID"],
        "bpftrace-member": peers("(*(int64 *)(arg2 + 8) >= 0)"),
    }


def counters() -> dict[str, Command]:
    counting: Command = ["--counted", PROBE, "-q", "--trace", "syscalls:sys_enter_getppid", "--count", "--interval", "1"]
    return {
        "probe": counting,
        "scoped": [*counting, "-p", "PID"],
        "bpftrace": ["--counted", BPFTRACE, "-q", "-e",
                     "tracepoint:syscalls:sys_enter_getppid { @ = count(); } interval:s:1 { print(@); }"],
    }


def best_of(rounds: int, program: Path, commands: dict[str, Command], run_script: Callable[[str], str]) -> dict[str, list[float]]:
    output = run_script("".join(f"printf '{name} '; {words([program, *command])}\n" for name, command in commands.items()) * rounds)
    runs = {name: [row.split() for row in re.findall(rf"^{name} ([\d. ]+)$", output, re.M)] for name in commands}
    assert all(len(each) == rounds for each in runs.values()), output
    return {name: [min(map(float, column)) for column in zip(*each)] for name, each in runs.items()}


def print_table(bench: Bench, title: str, rows: list[Row], columns: list[list[float]]) -> None:
    print_heading(title, "cost", "probe", "bpftrace", "ratio", "target", "probe -p")
    for (what, show, most), own, peers, scoped in zip(rows, *columns):
        ratio = own / peers
        print_row(what, show(own), show(peers), f"{ratio:.3f}",
                  f"{most:g}{bench.expect(ratio <= most, f'{what} takes {ratio:.3f} times what bpftrace does')}",
                  show(scoped))


def compare_with_bpftrace(bench: Bench) -> None:
    program, rounds, names = bench.work / "traced", 1 if bench.quick else 3, ("probe", "bpftrace", "scoped")
    run("gcc", "-g", "-O2", Path(__file__).parent / "workloads/traced.c", "-o", program).ok()
    best = best_of(rounds, program, tracers(program), lambda script: on_best_kernel(bench, script, program))
    print_table(bench, f"Tracing, {where()}; the best of {rounds}:", [*ROWS, ("one that a member filters out", microseconds, 1)],
                [[*best[name], best[f"{name}-member"][1]] for name in names])
    # A tracepoint is not the benchmark's own, so this machine's are left alone.
    best = best_of(rounds, program, counters(), lambda script: in_guest(bench, script, BPFTRACE, program, options=INSTRUCTION_CLOCK))
    print_table(bench, f"Counting, {IN_GUEST}, beside this system's bpftrace:", [("a counted tracepoint", microseconds, 1)],
                [best[name] for name in names])
