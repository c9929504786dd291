"""What --trace costs beside bpftrace, in one guest whose clock counts its instructions."""
import re
from collections.abc import Callable
from pathlib import Path

from bench.kernels import BPFTRACE
from bench.measure import TIMEOUT, Bench, Command, microseconds, milliseconds, print_heading, print_row, words
from harness import PROBE, ROOT, run


def megabytes(kib: float) -> str:
    return f"{kib / 1024:.1f} MB"


# In the order that traced.c prints them, each with the most that probe may take of bpftrace's.
ROWS: list[tuple[str, Callable[[float], str], float]] = [
    ("the first hit", milliseconds, 1 / 5),
    ("a hit that is filtered out", microseconds, 1),
    ("a hit that is printed", microseconds, 1),
    ("peak memory", megabytes, 1 / 10),
]


def tracers(program: Path) -> dict[str, Command]:
    """
    All print the same columns. Even with -p, bpftrace 0.17 plants its probe in every process, so its
    peer is probe without -p. With that, the kernel checks the process at each hit.
    """
    def own(condition: str) -> Command:
        return [PROBE, "-q", "-x", program, "--engine=bpf", "--trace", "step turn name:string", "--where", condition]

    def peers(condition: str) -> Command:
        return [BPFTRACE, "-q", "-p", "PID", "-e", f"uprobe:{program}:step /{condition}/ "
                r'{ printf("%llu %s-%d step turn=%ld name=\"%s\"\n", nsecs, comm, tid, arg0, str(arg1)); }']

    counting = ["--counted", PROBE, "-q", "--trace", "syscalls:sys_enter_getppid", "--count", "--interval", "1"]
    return {
        "probe-counted": counting,
        "scoped-counted": [*counting, "-p", "PID"],
        "bpftrace-counted": ["--counted", BPFTRACE, "-q", "-e",
                             "tracepoint:syscalls:sys_enter_getppid { @ = count(); } interval:s:1 { print(@); }"],
        "probe": own("turn >= 0"),
        "scoped": [*own("turn >= 0"), "-p", "PID"],
        "bpftrace": peers("(int64)arg0 >= 0"),
        "probe-member": own("order->turn >= 0"),
        "scoped-member": [*own("order->turn >= 0"), "-p", "PID"],
        "bpftrace-member": peers("(*(int64 *)(arg2 + 8) >= 0)"),
    }


def compare_with_bpftrace(bench: Bench) -> None:
    program, script = bench.work / "traced", bench.work / "tracing.sh"
    run("gcc", "-g", "-O2", Path(__file__).parent / "workloads/traced.c", "-o", program).ok()
    commands, rounds = tracers(program), 1 if bench.quick else 3
    turn = "".join(f"printf '{name} '; {words([program, *command])}\n" for name, command in commands.items())
    script.write_text(f"set -e\n{turn * rounds}")
    output = run(ROOT / "scripts/guest", "--instruction-clock", script, PROBE, BPFTRACE, program,
                 timeout=TIMEOUT).ok().out

    def best(name: str) -> list[float]:
        runs = [row.split() for row in re.findall(rf"^{name} ([\d. ]+)$", output, re.M)]
        assert len(runs) == rounds, output
        return [min(map(float, column)) for column in zip(*runs)]

    print_heading(f"Tracing, in a guest that runs an instruction a nanosecond; the best of {rounds}:",
                  "cost", "probe", "bpftrace", "ratio", "target", "probe -p")
    rows = [*ROWS, ("one that a member filters out", microseconds, 1), ("a counted tracepoint", microseconds, 1)]
    columns = [[*best(name), best(f"{name}-member")[1], *best(f"{name}-counted")] for name in ("probe", "bpftrace", "scoped")]
    for (what, show, most), own, peers, scoped in zip(rows, *columns):
        ratio = own / peers
        print_row(what, show(own), show(peers), f"{ratio:.3f}",
                  f"{most:g}{bench.expect(ratio <= most, f'{what} takes {ratio:.3f} times what bpftrace does')}",
                  show(scoped))
