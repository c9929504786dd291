"""Times commands with hyperfine, and prints tables of results against their targets."""
import json
import shlex
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import Result, run

Command = Sequence[str | Path]
TIMEOUT = 3600


@dataclass
class Trial:
    command: Command
    prepare: Command = ("true",)
    runs: int = 1  # in each round


@dataclass
class Measurement:
    seconds: float
    peak_mb: float
    result: Result

    def __str__(self) -> str:
        return f"{milliseconds(self.seconds)}, {self.peak_mb:.0f} MB"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f} ms"


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.2f} µs"


def words(command: Command) -> str:
    return shlex.join(str(word) for word in command)


@dataclass
class Bench:
    work: Path
    quick: bool
    misses: list[str] = field(default_factory=list)

    def seconds(self, trial: Trial) -> list[float]:
        report = self.work / "report.json"
        run("hyperfine", "--shell=none", "--ignore-failure", "--output=pipe", "--export-json", report,
            "--runs", trial.runs, "--prepare", words(trial.prepare), words(trial.command), timeout=TIMEOUT).ok()
        return json.loads(report.read_text())["results"][0]["times"]

    def peak_and_output(self, trial: Trial) -> tuple[float, Result]:
        usage = self.work / "usage"
        run(*trial.prepare, timeout=TIMEOUT).ok()
        result = run("/usr/bin/time", "-o", usage, "-f", "%M", *trial.command, timeout=TIMEOUT)
        return int(usage.read_text().split()[-1]) / 1024, result

    def measure(self, *trials: Trial, rounds: int = 9) -> list[Measurement]:
        """Median times. The trials take turns, so that a busy spell of the machine slows them alike.

        One more run of each, which warms the page cache, gives memory and output.
        """
        firsts = [self.peak_and_output(trial) for trial in trials]
        times: list[list[float]] = [[] for _ in trials]
        for _ in range(max(1, rounds // 3) if self.quick else rounds):
            for trial, seconds in zip(trials, times):
                seconds += self.seconds(trial)
        return [Measurement(statistics.median(seconds), *first) for seconds, first in zip(times, firsts)]

    def expect(self, holds: bool, what: str) -> str:
        """Notes a missed target, and returns a mark for the table."""
        if not holds:
            self.misses.append(what)
        return "" if holds else " MISSED"


def print_row(*cells: object) -> None:
    print("|", " | ".join(str(cell) for cell in cells), "|")
    sys.stdout.flush()


def print_heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))
