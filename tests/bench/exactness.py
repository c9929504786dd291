"""How many functions and lines of two optimised interpreters get exactly their true count.

gcov at -O0 gives the true counts. callgrind says how often each site's instruction runs, which is
what a uprobe there would count. A spec is used only if probe and gcov agree on it at -O0.
"""
import json
import os
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.measure import TIMEOUT, Bench, print_heading, print_row
from harness import ROOT, probe, run, unpacked

Counts = dict[str, int]
BUILDS = ["gcc -O2", "gcc -O2 -flto", "gcc -Og", "clang -O2"]


@dataclass
class Program:
    package: str
    sources: str
    left_out: tuple[str, ...]
    flags: tuple[str, ...]
    workload: str


PROGRAMS = [
    # Without these flags, Lua's hashes depend on addresses and on the time.
    Program("lua5.4", "src/*.c", ("luac.c",), ("-Dluai_makeseed(L)=0", "-DSTRCACHE_N=1", "-DSTRCACHE_M=2"),
            "tour.lua"),
    Program("mujs", "*.c", ("one.c", "pp.c"), (), "tour.js"),
]


def build(program: Program, compiler: str, work: Path) -> Path:
    folder = work / f"{program.package} {compiler}"
    folder.mkdir()
    sources = [source for source in sorted(unpacked(f"{program.package}:source").glob(program.sources))
               if source.name not in program.left_out]
    run(*compiler.split(), "-g", "-w", "-no-pie", *program.flags, *sources, "-lm", "-o", "program",
        cwd=folder, timeout=TIMEOUT).ok()
    shutil.copy(ROOT / "tests/bench/workloads" / program.workload, folder)
    return folder


def counts_by_gcov(program: Program, folder: Path) -> Counts:
    run("./program", program.workload, cwd=folder).ok()
    counts: Counter[str] = Counter()
    for report in run("gcov", "--json-format", "--stdout", *folder.glob("*.gcda"), cwd=folder).lines:
        for file in json.loads(report)["files"]:
            name = Path(file["file"]).name
            counts.update({f"{each['name']}@{name}": each["execution_count"] for each in file["functions"]})
            for line in file["lines"]:
                counts[f"{name}:{line['line_number']}"] += line["count"]
    return dict(+counts)


def executions(program: Program, folder: Path) -> Counter[int]:
    # valgrind cannot read all DWARF 5.
    run("strip", "-g", "program", "-o", "bare", cwd=folder).ok()
    run("valgrind", "--tool=callgrind", "--callgrind-out-file=profile", "--dump-instr=yes", "--dump-line=no",
        "--compress-pos=no", "--compress-strings=no", "--skip-plt=no",
        "./bare", program.workload, cwd=folder, timeout=TIMEOUT).ok()
    counts: Counter[int] = Counter()
    is_ours, previous = False, ""
    for line in (folder / "profile").read_text().splitlines():
        if line.startswith("ob="):
            is_ours = line.endswith("/bare")
        # The line after a call has the cost of the callee.
        elif is_ours and line.startswith("0x") and not previous.startswith("calls="):
            address, count = line.split()
            counts[int(address, 16)] += int(count)
        previous = line
    return counts


def counts_by_probe(program: Program, folder: Path, specs: Counts) -> Counts:
    """Refused specs are left out."""
    executed = executions(program, folder)

    def count(spec: str) -> int | None:
        result = probe("-x", folder / "program", "--json", "-D", spec)
        if result.status:
            return None
        return sum(executed[int(site["address"], 16)] for site in result.sites)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {spec: hits for spec, hits in zip(specs, pool.map(count, specs)) if hits is not None}


def true_counts(program: Program, work: Path) -> Counts:
    covered = counts_by_gcov(program, build(program, "gcc -O0 --coverage", work))
    probed = counts_by_probe(program, build(program, "gcc -O0", work), covered)
    return {spec: count for spec, count in covered.items() if probed.get(spec) == count}


def shares(tally: Counter[tuple[bool, str]], is_function: bool) -> str:
    exact, wrong, refused = (tally[is_function, verdict] for verdict in ("exact", "wrong", "refused"))
    return f"{exact / (exact + wrong):.1%} of {exact + wrong:,} ({refused:,} refused)"


def compare_counts(bench: Bench) -> None:
    truths = [true_counts(program, bench.work) for program in PROGRAMS]
    print_heading("Accepted specs that count exactly", "build", "functions", "lines")
    with open(ROOT / "build/inexact.txt", "w") as inexact:
        for compiler in BUILDS:
            tally: Counter[tuple[bool, str]] = Counter()
            for program, truth in zip(PROGRAMS, truths):
                probed = counts_by_probe(program, build(program, compiler, bench.work), truth)
                for spec, count in truth.items():
                    verdict = "refused" if spec not in probed else "exact" if probed[spec] == count else "wrong"
                    tally["@" in spec, verdict] += 1
                    if verdict == "wrong":
                        print(f"{compiler}: {spec} counts {probed[spec]} for {count}", file=inexact)
            print_row(compiler, shares(tally, True), shares(tally, False))
    print("\nThe others are listed in build/inexact.txt.")
