"""What a span costs beside bpftrace's map, and what --profile adds to a call."""
import json
import re
from pathlib import Path

from bench.kernels import INSTRUCTION_CLOCK, IN_GUEST, bpftrace, in_guest, on_best_kernel, where
from bench.measure import Bench, Command, microseconds, print_heading, print_row, words
from harness import PROBE, run

ROUNDS = 5
OPEN = 1 << 20  # as many as probe has room for
MOST_FOR_PROFILE = 0.03


def costs(output: str) -> list[float]:
    return [float(text) for text in re.findall(r"^each: ([\d.]+)", output, re.M)]


def compare_spans(bench: Bench, program: Path) -> None:
    count = 100_000 if bench.quick else 1_000_000
    print_heading(f"A histogram of {count:,} spans, {where()}; the best of {ROUNDS}:",
                  "open at once", "each span", "bpftrace", "ratio", "target", "counted")
    for at_once in 1, count:
        workload = [str(program), "spans", str(count), str(at_once)]
        own: Command = [PROBE, "-q", "-x", program, "--json", "--from", "begin key=ticket", "--to", "end key=ticket",
                        "--hist", "duration", "--", *workload]
        peer: Command = ["env", f"BPFTRACE_MAP_KEYS_MAX={OPEN}", f"BPFTRACE_MAX_MAP_KEYS={OPEN}",
                         *bpftrace(), "-q", "-c", words(workload), "-e",
                         f"uprobe:{program}:begin {{ @start[pid, arg0] = nsecs; }} uprobe:{program}:end "
                         "{ $start = @start[pid, arg0]; if ($start) { @ns = hist(nsecs - $start); delete(@start[pid, arg0]); } }"]
        output = on_best_kernel(bench, f"{words(own)} 2>&1\n{words(peer)} 2>&1\n" * ROUNDS, program)
        cost, peers = min(costs(output)[::2]), min(costs(output)[1::2])
        counted = {0 if "lost" in document else document["summaries"][0]["count"]
                   for document in map(json.loads, re.findall(r"^\{.*", output, re.M))}
        print_row(f"{at_once:,}", microseconds(cost), microseconds(peers), f"{cost / peers:.3f}",
                  f"1{bench.expect(cost <= peers, f'a span takes {cost / peers:.3f} times what bpftrace does')}",
                  f"{min(counted):,}{bench.expect(counted == {count}, 'spans are not counted exactly')}")


def time_profile(bench: Bench, program: Path) -> None:
    """It probes the scheduler, so it is kept off this machine. probe's own work is on the same CPU, and counts."""
    workload: Command = [program, "calls", "100"]
    output = in_guest(bench, f"{words(workload)}\n{words([PROBE, '-q', '-x', program, '--profile', 'serve', '--', *workload])}\n",
                      program, options=INSTRUCTION_CLOCK)
    alone, profiled = costs(output)
    added = profiled / alone - 1
    print_heading(f"--profile, {IN_GUEST}:", "a call", "profiled", "added", "target")
    print_row(microseconds(alone), microseconds(profiled), f"{added:.2%}",
              f"{MOST_FOR_PROFILE:.0%}{bench.expect(added < MOST_FOR_PROFILE, f'--profile adds {added:.2%}')}")


def measure(bench: Bench) -> None:
    program = bench.work / "spanned"
    run("gcc", "-g", "-O2", Path(__file__).parent / "workloads/spanned.c", "-o", program).ok()
    compare_spans(bench, program)
    time_profile(bench, program)
