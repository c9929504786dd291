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
class Measurement:
    seconds: float
    peak_mb: float
    result: Result

    def __str__(self) -> str:
        return f"{milliseconds(self.seconds)}, {self.peak_mb:.0f} MB"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f} ms"


def words(command: Command) -> str:
    return shlex.join(str(word) for word in command)


@dataclass
class Bench:
    work: Path
    quick: bool
    misses: list[str] = field(default_factory=list)

    def measure(self, command: Command, prepare: Command = ("true",), runs: int = 10) -> Measurement:
        """The median time. One more run, which warms the page cache, gives memory and output."""
        usage, report = self.work / "usage", self.work / "report.json"
        run(*prepare, timeout=TIMEOUT).ok()
        result = run("/usr/bin/time", "-o", usage, "-f", "%M", *command, timeout=TIMEOUT)
        run("hyperfine", "--shell=none", "--ignore-failure", "--output=pipe", "--export-json", report,
            "--runs", max(1, runs // 3) if self.quick else runs, "--prepare", words(prepare),
            words(command), timeout=TIMEOUT).ok()
        times = json.loads(report.read_text())["results"][0]["times"]
        return Measurement(statistics.median(times), int(usage.read_text().split()[-1]) / 1024, result)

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
