"""Wide patterns with a warm index, beside the first release. perf probe has no such patterns for C++."""
import os
from pathlib import Path

from bench.measure import TIMEOUT, Bench, Trial, print_heading, print_row
from bench.table import ceph, vmlinux
from harness import PROBE, ROOT, run

RELEASE = "22840e3"
SPEEDUP = 10
REFUSAL_SECONDS = 1


def build_release(work: Path) -> Path:
    """PROBE_RELEASE may name one that is built already."""
    if "PROBE_RELEASE" in os.environ:
        return Path(os.environ["PROBE_RELEASE"])
    run("git", "-C", ROOT, "archive", "--prefix=release/", "-o", work / "release.tar", RELEASE).ok()
    run("tar", "-C", work, "-xf", work / "release.tar").ok()
    run("make", "-C", work / "release", f"-j{os.cpu_count()}", timeout=TIMEOUT).ok()
    return work / "release/build/probe"


def compare_with_release(bench: Bench) -> None:
    print_heading("Wide patterns, after a query for another function:", "query", "release 1.0", "now", "answers")
    release, program, kernel = build_release(bench.work), ceph(bench.work), vmlinux()
    for target, pattern in ((program, "BlueStore::*"), (kernel, "*@net/ipv4/af_inet.c%return")):
        before, now = bench.measure(*(
            Trial([tool, *target.command("-D", pattern)], [tool, *target.command("-D", target.other_function)])
            for tool in (release, PROBE)), rounds=3)
        what, ratio = f"{target.name} `-D '{pattern}'`", before.seconds / now.seconds
        # Which of a function's instructions are probed has changed since.
        old, new = ({text.split()[0] for text in each.result.lines} for each in (before, now))
        print_row(what, before,
                  f"{now}: **{ratio:.1f}x** of {SPEEDUP}"
                  f"{bench.expect(ratio >= SPEEDUP, f'{what}: {ratio:.1f} times as fast, not {SPEEDUP}')}",
                  f"{len(old)} and {len(new)} events{bench.expect(len(old ^ new) < len(old) / 20, f'{what}: events')}")

    # The release takes over five minutes for this one.
    what = f"{program.name} `-D '*' --max-probes 1000`"
    now, = bench.measure(Trial([PROBE, *program.command("-D", "*", "--max-probes", "1000")]))
    is_refused = now.result.status == 1 and "--max-probes" in now.result.err
    print_row(what, "", f"{now}, of {REFUSAL_SECONDS} s{bench.expect(now.seconds <= REFUSAL_SECONDS, f'{what}: time')}",
              bench.expect(is_refused, f"{what}: not refused") or "refused")
