"""What scripts/bench runs."""
import argparse
import os
import sys
import tempfile
from pathlib import Path

from bench import calls, exactness, hits, patterns, scaling, spans, table, tracing, volume
from bench.measure import Bench

TIMINGS = {"table": table.compare_queries, "disasm": table.compare_disassembly,
           "patterns": patterns.compare_with_release, "scaling": scaling.on_host, "guest": scaling.in_guest,
           "tracing": tracing.compare_with_bpftrace, "calls": calls.measure, "spans": spans.measure,
           "hits": hits.compare, "volume": volume.measure}
PARTS = {**TIMINGS, "exactness": exactness.compare_counts}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("--quick", action="store_true", help="fewer runs, and gdb is left out")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory(prefix="probe-bench-") as work:
        # perf copies what it reads to ~/.debug.
        os.environ.setdefault("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
        os.environ.update(HOME=work, PROBE_CACHE_DIR=f"{work}/cache", DEBUGINFOD_URLS="")
        os.chdir(work)
        bench = Bench(Path(work), options.quick)
        print(f"Times are medians, with the files in the page cache, on {len(os.sched_getaffinity(0))} cores.")
        for part in options.parts or TIMINGS:
            PARTS[part](bench)
    print("", *(f"missed: {miss}" for miss in bench.misses), sep="\n")
    print(f"{len(bench.misses)} targets missed")
    return bool(bench.misses)


sys.exit(main())
