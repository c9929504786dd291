"""A latency histogram beside bpftrace's, and how long --calls takes to start and to stop."""
import json
import re
from pathlib import Path

from bench.kernels import bpftrace, in_guest, on_best_kernel, where
from bench.measure import Bench, Command, microseconds, print_heading, print_row, words
from harness import PROBE, run

FUNCTIONS = 500
MOST_SECONDS = 10


def compare_histograms(bench: Bench) -> None:
    program, calls = bench.work / "timed", 100_000 if bench.quick else 1_000_000
    run("gcc", "-g", "-O2", Path(__file__).parent / "workloads/timed.c", "-o", program).ok()
    own: Command = [PROBE, "-q", "-x", program, "--json", "--trace", "step%return $duration", "--hist", "duration"]
    commands: dict[str, Command] = {
        "bpftrace": [*bpftrace(), "-q", "-c", f"{program} {calls}", "-e",
                     f"uprobe:{program}:step {{ @start[tid] = nsecs; }} uretprobe:{program}:step /@start[tid]/ "
                     "{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }"],
        "probe": [*own, "--", program, str(calls)],
        "probe --returns=kernel": [*own, "--returns=kernel", "--", program, str(calls)],
    }
    output = on_best_kernel(bench, "".join(f"{words(command)} 2>&1\n" for command in commands.values()), program)
    peer, *costs = map(float, re.findall(r"^each call: ([\d.]+)", output, re.M))
    documents = map(json.loads, re.findall(r"^\{.*", output, re.M))
    print_heading(f"A latency histogram of {calls:,} calls, {where()}:",
                  "by", "each call", "bpftrace", "ratio", "target", "counted")
    for name, cost, document in zip(list(commands)[1:], costs, documents, strict=True):
        counted = sum(bucket["count"] for bucket in document["summaries"][0]["buckets"])
        print_row(name, microseconds(cost), microseconds(peer), f"{cost / peer:.3f}",
                  f"1{bench.expect(cost <= peer, f'{name} takes {cost / peer:.3f} times what bpftrace does')}",
                  f"{counted:,}{bench.expect(counted == calls and 'lost' not in document, f'{name} is not exact')}")


def wide_program() -> str:
    """Function N calls those from 22 N + 1 on, so all are within three levels."""
    bodies = ("".join(f"sum += f{callee}(sum & 7);" for callee in range(22 * n + 1, min(22 * n + 23, FUNCTIONS)))
              for n in range(FUNCTIONS))
    functions = [f"__attribute__((noipa)) long f{n}(long sum) {{ {body} return sink = sum + {n}; }}"
                 for n, body in enumerate(bodies)]
    return "\n".join(["volatile long sink;", *reversed(functions), "int main(void) { return !f0(1); }\n"])


def time_wide_tree(bench: Bench) -> None:
    program = bench.work / "wide"
    run("gcc", "-g", "-O2", "-x", "c", "-", "-o", program, input=wide_program().encode()).ok()
    output = in_guest(bench, f"time -p {words([PROBE, '-x', program, '--calls', 'f0', '--', program])}", program)
    shown = len(set(re.findall(r" (f\d+)\(sum=\d+\) = ", output)))
    seconds = float(re.findall(r"^real ([\d.]+)", output, re.M)[0])
    print_heading("--calls from start to stop, in an emulated guest:", "functions shown", "time", "target")
    print_row(f"{shown}{bench.expect(shown == FUNCTIONS, '--calls leaves functions out')}", f"{seconds:.1f} s",
              f"{MOST_SECONDS} s{bench.expect(seconds <= MOST_SECONDS, f'--calls takes {seconds} s')}")


def measure(bench: Bench) -> None:
    compare_histograms(bench)
    time_wide_tree(bench)
