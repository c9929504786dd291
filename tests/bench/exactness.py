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
from functools import partial
from pathlib import Path
from typing import TextIO

from bench.measure import TIMEOUT, Bench, print_heading, print_row
from harness import ROOT, probe, run, unpacked

Counts = dict[str, int]
BUILDS = ["gcc -O2", "gcc -O2 -flto", "gcc -Og", "clang -O2"]
BATCH = 128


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


def probeable_lines(binary: Path, file: str) -> set[str]:
    result = probe("-x", binary, "--json", "-L", file)
    return {f"{file}:{line['line']}" for listing in ([] if result.status else result.json["listings"])
            for line in listing["lines"] if line["probeable"]}


def answers(binary: Path, executed: Counter[int], specs: list[str]) -> dict[str, Answer]:
    """One refused spec fails the whole run, which is then halved until that spec is alone."""
    named = {f"c{number}x={spec}": spec for number, spec in enumerate(specs)}
    result = probe("-x", binary, "--json", *(word for text in named for word in ("-D", text)))
    if result.status:
        half = len(specs) // 2
        return answers(binary, executed, specs[:half]) | answers(binary, executed, specs[half:]) if half else {}
    found = {spec: Answer(0, True) for spec in specs}
    for event in result.json["events"]:
        answer = found[named[event["spec"]]]
        answer.hits += sum(executed[int(site["address"], 16)] for site in event["sites"])
        answer.is_called_exact &= event["exact"]
    return found


def counts_by_probe(program: Program, folder: Path, specs: Counts) -> dict[str, Answer]:
    """Refused specs are left out, as are the lines that -L shows to have no code.

    Starting probe costs thirty times as much as one more spec, so they go in batches.
    """
    binary, executed = folder / "program", executions(program, folder)
    files = {spec.partition(":")[0] for spec in specs if "@" not in spec}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        lines = set().union(*pool.map(partial(probeable_lines, binary), files))
        asked = [spec for spec in specs if "@" in spec or spec in lines]
        batches = [asked[start:start + BATCH] for start in range(0, len(asked), BATCH)]
        return {spec: answer for found in pool.map(partial(answers, binary, executed), batches)
                for spec, answer in found.items()}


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


def judge_build(compiler: str, truths: list[Counts], work: Path, log: TextIO) -> list[Verdict]:
    return [verdict for program, truth in zip(PROGRAMS, truths) for verdict in judge(
        compiler, truth, counts_by_probe(program, build(program, compiler, work), truth), log)]


def columns(verdicts: list[Verdict]) -> dict[str, list[bool]]:
    """Those of the table in probe-spec(7), in its order."""
    return {"functions right": [each.is_right for each in verdicts if each.is_function],
            "lines right": [each.is_right for each in verdicts if not each.is_function],
            "called exact": [each.is_called_exact for each in verdicts],
            "of those, right": [each.is_right for each in verdicts if each.is_called_exact]}


def compare_counts(bench: Bench) -> None:
    truths = [true_counts(program, bench.work) for program in PROGRAMS]
    print_heading("Counts of accepted specs", "build", *columns([]))
    with open(ROOT / "build/inexact.txt", "w") as log:
        for compiler in BUILDS:
            print_row(compiler, *map(share, columns(judge_build(compiler, truths, bench.work, log)).values()))
    print(f"\nOf {sum(map(len, truths)):,} specs, the rest are refused. The wrong ones are in build/inexact.txt.")
