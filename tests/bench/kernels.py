"""Where a benchmark traces. Only a real kernel shows what traps cost; a guest counts instructions."""
import functools
import os
import platform
from pathlib import Path

from bench.measure import TIMEOUT, Bench, Command
from harness import PROBE, ROOT, run

BPFTRACE = Path("/usr/bin/bpftrace")
INSTRUCTION_CLOCK = ("--instruction-clock",)
IN_GUEST = "in a guest that runs an instruction a nanosecond"


def can_trace_here() -> bool:
    return os.access("/sys/kernel/tracing/uprobe_events", os.W_OK)


@functools.cache
def bpftrace() -> Command:
    """On a real kernel, that of Debian sid, run by its own loader. A guest gets this system's."""
    if not can_trace_here():
        return [BPFTRACE]
    run(ROOT / "scripts/root", "sid", "bpftrace", "true", timeout=TIMEOUT).ok()
    root = Path(os.environ["XDG_CACHE_HOME"], "probe-dev/root-sid")
    [loader] = root.glob("usr/lib/*-linux-gnu/ld-linux*")
    return [loader, "--library-path", loader.parent, root / "usr/bin/bpftrace"]


def where() -> str:
    kernel = f"on this machine's Linux {platform.release()}" if can_trace_here() else IN_GUEST
    return f"{kernel}, beside {run(*bpftrace(), '--version').lines[0]}"


def write_script(bench: Bench, script: str) -> Path:
    path = bench.work / "job.sh"
    path.write_text(f"set -e\n{script}")
    return path


def in_guest(bench: Bench, script: str, *files: Path, options: tuple[str, ...] = ()) -> str:
    return run(ROOT / "scripts/guest", "--timeout", TIMEOUT, *options, write_script(bench, script), PROBE, *files,
               timeout=TIMEOUT).ok().out


def on_best_kernel(bench: Bench, script: str, *files: Path) -> str:
    """The script may probe nothing but the benchmark's own programs."""
    if can_trace_here():
        return run("sh", write_script(bench, script), timeout=TIMEOUT).ok().out
    return in_guest(bench, script, BPFTRACE, *files, options=INSTRUCTION_CLOCK)
