"""Very many hits, and very many sites, on this machine's kernel."""
import json
import random
import time
from pathlib import Path

from bench.kernels import can_trace_here
from bench.measure import TIMEOUT, Bench, Command, print_heading, print_row, words
from harness import PROBE, run

FUNCTIONS = 10_000
MOST_SECONDS = 2


def print_flood(bench: Bench) -> None:
    program, output, calls = bench.work / "timed", bench.work / "hits", 200_000 if bench.quick else 2_000_000
    run("gcc", "-g", "-O2", Path(__file__).parent / "workloads/timed.c", "-o", program).ok()
    print_heading(f"{calls:,} hits of one thread, as fast as it can, printed to a file:", "as", "lost")
    for name, options in ("text", []), ("JSON", ["--json"]):
        command: Command = [PROBE, "-q", "-x", program, *options, "--trace", "step turn", "--", program, str(calls)]
        run("sh", "-c", f"{words(command)} >{words([output])}", timeout=TIMEOUT).ok()
        with output.open() as lines:
            lost = calls - sum("turn" in line for line in lines)
        print_row(name, f"{lost:,}{bench.expect(not lost, f'{name} loses hits')}")


def many_functions() -> str:
    """Of various lengths, as where a site lies in its page decides which program serves it."""
    draw = random.Random(1).randrange
    bodies = ("".join(f"if (n > {draw(99)}) sink += n * {draw(999)};" for _ in range(draw(1, 5))) for _ in range(FUNCTIONS))
    return "\n".join(["volatile long sink;",
                      *(f"__attribute__((noipa)) void f{n}(long n) {{ {body} }}" for n, body in enumerate(bodies)),
                      "int main(void) {", *(f"f{n}({n});" for n in range(FUNCTIONS)), "}\n"])


def time_many_sites(bench: Bench) -> None:
    program = bench.work / "many"
    run("gcc", "-g", "-O2", "-x", "c", "-", "-o", program, input=many_functions().encode(), timeout=TIMEOUT).ok()
    print_heading(f"Counting {FUNCTIONS:,} functions, from start to stop:", "in", "time", "target", "counted")
    commands: dict[str, Command] = {"a command": [program], "a shell's child": ["sh", "-c", f"{program}; true"]}
    for name, command in commands.items():
        start = time.monotonic()
        result = run(PROBE, "-q", "-x", program, "--max-probes", FUNCTIONS, "--json", "--trace", "f[0-9]*", "--count",
                     "--", *command, timeout=TIMEOUT).ok()
        seconds = time.monotonic() - start
        counted = sum(row["count"] for row in json.loads(result.out)["summaries"])
        print_row(name, f"{seconds:.1f} s",
                  f"{MOST_SECONDS} s{bench.expect(seconds <= MOST_SECONDS, f'{FUNCTIONS} functions in {name} take {seconds:.1f} s')}",
                  f"{counted:,}{bench.expect(counted == FUNCTIONS, f'the count in {name} is wrong')}")


def measure(bench: Bench) -> None:
    if not can_trace_here():
        print("\nFloods and wide traces are not measured: that takes root, tracefs and a kernel with uprobes.")
        return
    print_flood(bench)
    time_many_sites(bench)
