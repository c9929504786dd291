"""Time must grow no faster than the input: ten times the work may take ten times as long."""
import re
from collections.abc import Callable
from pathlib import Path

from bench.measure import TIMEOUT, Bench, Trial, milliseconds, print_heading, print_row
from harness import PROBE, ROOT, run

FACTOR = 10
# Room for noise, and for the logarithm of a sort. Quadratic growth would give 100.
ALLOWED_GROWTH = 15
SITES_PER_FUNCTION = 50


def with_functions(count: int) -> str:
    return "".join(f"int work{number}(int item) {{ return total += item; }}\n" for number in range(count))


def with_inlined_sites(count: int, per_function: int = SITES_PER_FUNCTION) -> str:
    calls = "\ttally(item);\n" * per_function
    return ("static inline __attribute__((always_inline)) void tally(int item)\n{\n\ttotal += item;\n}\n" +
            "".join(f"void caller{number}(int item)\n{{\n{calls}}}\n" for number in range(count // per_function)))


def in_one_function(count: int) -> str:
    return with_inlined_sites(count, count)


def build(work: Path, generate: Callable[[int], str], count: int) -> Path:
    program = work / f"{generate.__name__}_{count}"
    source = program.with_suffix(".c")
    if not program.exists():
        source.write_text(f"volatile int total;\n{generate(count)}int main(void) {{ return 0; }}\n")
        run("gcc", "-g", "-Og", source, "-o", program, timeout=TIMEOUT).ok()
    return program


def print_growth(bench: Bench, what: str, count: int, small: float, large: float) -> None:
    growth = large / small
    print_row(what, f"{count:,}", milliseconds(small), milliseconds(large),
              f"{growth:.1f}x{bench.expect(growth <= ALLOWED_GROWTH, f'{what} grows {growth:.1f} times')}")


def on_host(bench: Bench) -> None:
    print_heading("-D on generated programs, without the cache:", "input", "N", "N", "10 N", "growth")
    for what, generate, count, spec, finds_all in [
        ("one of N functions", with_functions, 2000, "work77 item", False),
        ("all of N functions", with_functions, 2000, "work* item", True),
        ("N inlined sites", with_inlined_sites, 2000, "tally item", True),
        ("a line of N inlined sites", with_inlined_sites, 2000, "tally:2 item", True),
        ("N inlined sites in one function", in_one_function, 500, "tally item", True),
    ]:
        sizes = (count, FACTOR * count)
        found = bench.measure(*(Trial(["env", "PROBE_CACHE_DIR=", PROBE, "-x", build(bench.work, generate, size), "-D", spec])
                                for size in sizes))
        bench.expect([len(each.result.lines) for each in found] == [size if finds_all else 1 for size in sizes],
                     f"{what}: the number of sites")
        print_growth(bench, what, count, *(each.seconds for each in found))


GUEST_SCRIPT = """
step() {{
    name=$1 && shift
    time -o /tmp/time -f "$name %e" "$@" >/tmp/out 2>&1 || cat /tmp/out
    echo "$(cat /tmp/time) $(wc -l </sys/kernel/tracing/uprobe_events)"
}}
{probe} -x {small} 'tally item' 2>/dev/null && {probe} -d '*' 2>/dev/null
for program in {small} {large}; do
    step adding {probe} --max-probes 100000 -x $program 'tally item'
    step listing {probe} -l
    step deleting {probe} -d '*'
done
"""


def in_guest(bench: Bench) -> None:
    print_heading("Sites in an emulated guest:", "step", "N", "N", "10 N", "growth")
    count = 500
    small, large = (build(bench.work, with_inlined_sites, size) for size in (count, FACTOR * count))
    script = bench.work / "guest.sh"
    script.write_text(GUEST_SCRIPT.format(probe=PROBE, small=small, large=large))
    output = run(ROOT / "scripts/guest", script, PROBE, small, large, timeout=TIMEOUT).ok().out
    for step in ("adding", "listing", "deleting"):
        found = re.findall(rf"^{step} ([\d.]+) (\d+)", output, re.M)
        expected = [0, 0] if step == "deleting" else [count, FACTOR * count]
        bench.expect([int(left) for _, left in found] == expected, f"{step}: the kernel's sites, in:\n{output}")
        print_growth(bench, step, count, *(float(seconds) for seconds, _ in found))
