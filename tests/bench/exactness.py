"""How many functions and lines of two optimised interpreters get exactly their true count.

It also reports how many probe calls exact, and how many of those are wrong all the same.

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
from typing import TextIO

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


@dataclass
class Answer:
    hits: int
    is_called_exact: bool


@dataclass
class Verdict:
    is_function: bool
    is_right: bool
    is_called_exact: bool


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


def counts_by_probe(program: Program, folder: Path, specs: Counts) -> dict[str, Answer]:
    """Refused specs are left out."""
    executed = executions(program, folder)

    def answer(spec: str) -> Answer | None:
        result = probe("-x", folder / "program", "--json", "-D", spec)
        if result.status:
            return None
        return Answer(sum(executed[int(site["address"], 16)] for site in result.sites),
                      all(event["exact"] for event in result.json["events"]))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {spec: found for spec, found in zip(specs, pool.map(answer, specs)) if found}


def true_counts(program: Program, work: Path) -> Counts:
    covered = counts_by_gcov(program, build(program, "gcc -O0 --coverage", work))
    probed = counts_by_probe(program, build(program, "gcc -O0", work), covered)
    return {spec: count for spec, count in covered.items() if spec in probed and probed[spec].hits == count}


def share(part: list[bool]) -> str:
    return f"{sum(part) / len(part):.1%} of {len(part):,}"


def judge(compiler: str, truth: Counts, probed: dict[str, Answer], log: TextIO) -> list[Verdict]:
    for spec, answer in probed.items():
        if answer.hits != truth[spec]:
            print(f"{compiler}: {spec} counts {answer.hits} for {truth[spec]}"
                  + " (called exact)" * answer.is_called_exact, file=log)
    return [Verdict("@" in spec, answer.hits == truth[spec], answer.is_called_exact)
            for spec, answer in probed.items()]


def compare_counts(bench: Bench) -> None:
    truths = [true_counts(program, bench.work) for program in PROGRAMS]
    print_heading("Counts of accepted specs", "build", "functions right", "lines right", "called exact",
                  "of those, right")
    with open(ROOT / "build/inexact.txt", "w") as log:
        for compiler in BUILDS:
            verdicts = [verdict for program, truth in zip(PROGRAMS, truths) for verdict in judge(
                compiler, truth, counts_by_probe(program, build(program, compiler, bench.work), truth), log)]
            print_row(compiler,
                      share([each.is_right for each in verdicts if each.is_function]),
                      share([each.is_right for each in verdicts if not each.is_function]),
                      share([each.is_called_exact for each in verdicts]),
                      share([each.is_right for each in verdicts if each.is_called_exact]))
    print(f"\nOf {sum(map(len, truths)):,} specs, the rest are refused. The wrong ones are in build/inexact.txt.")
