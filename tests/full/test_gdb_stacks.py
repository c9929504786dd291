"""In Debian's optimised Python, at sampled instructions, the stacks are gdb's frame for frame.

gdb runs the program here, and probe in the guest. It does the same in both.

Where several rows of the line table share an address, gdb takes one that starts a statement, though
that has no code: for a call at methodobject.c:514 it says methodobject.h:52, of a function that has
returned. It also keeps only 16 bits of the line of an inlined call. So a line that is not gdb's has
to be llvm-addr2line's.
"""
import json
import os
import random
import re
import shlex
from collections import Counter

import pytest

from harness import BUILD, LIBC, ROOT, by_build_id, file_offset, probe, run, unpacked

PLACES = int(os.environ.get("STACK_PLACES", "20"))  # more, to hunt for differences
ENVIRONMENT = ["env", "-i", "PYTHONHASHSEED=0", "LC_ALL=C"]
ARGUMENTS = ["-S", "-s", "-B", "-P", "-c", """
class Point:
    def __init__(self, x): self.x = x
    def __lt__(self, other): return self.x < other.x
    def __repr__(self): return f"<{self.x:.2f}>"
def halves(count): yield from (Point(n / 2) for n in range(count, 0, -1))
try: {}[repr(sorted(halves(5))).encode("utf-8").upper()]
except KeyError as error: "%s %d" % (error, 7 ** 80 // 3)
"""]


def root(kernel=None):
    return unpacked("python3.11-minimal,libpython3.11-minimal,python3.11-dbg")


def python(kernel=None):
    return root() / "usr/bin/python3.11"


def debug_file(kernel=None):
    return by_build_id(python(), root() / "usr/lib/debug")


def library(kernel=None):
    return root() / "usr/lib/python3.11"


pytestmark = pytest.mark.guest_files(python, debug_file, library, lambda kernel: by_build_id(LIBC))


@pytest.fixture(scope="module")
def gdbs_stacks():
    """By the spec of each place: a stack for each of its hits."""
    path = BUILD / "gdb-stacks.json"
    settings = ["auto-load off", f"debug-file-directory {root()}/usr/lib/debug:/usr/lib/debug", "breakpoint always-inserted on",
                f"exec-wrapper {shlex.join(ENVIRONMENT)}"]
    run("gdb", "-nx", "-batch", *[word for setting in settings for word in ("-iex", f"set {setting}")],
        "-x", ROOT / "tests/full/gdb_stacks.py", "--args", python(), *ARGUMENTS,
        env={"REPORT": path, "SYMBOLS": debug_file(), "CANDIDATES": 50 * PLACES}, timeout=3600).ok()
    found = [(hex(file_offset(python(), int(address))), hits) for address, hits in json.loads(path.read_text()).items()]
    usable = [(spec, hits) for spec, hits in sorted(found) if not probe("--symfs", root(), "-x", python(), "-D", spec).status]
    return dict(random.Random(15).sample(usable, PLACES))


def places_by_llvm(addresses):
    """For each address, the places of its frames from the innermost."""
    out = run("llvm-addr2line", "-ai", "-e", debug_file(), input="\n".join(map(hex, addresses)).encode()).ok().out
    return {int(address, 16): [(file, int(line)) for file, line in re.findall(r"([^/\n]+):(\d+)", places)]
            for address, places in re.findall(r"^(0x\w+)\n((?:(?!0x).*\n)+)", out, re.M)}


def instruction(frame, stack):
    """A return address is past its call."""
    return int(frame["address"], 16) - (frame["address"] != stack[0]["address"])


def place(frame):
    return os.path.basename(frame["file"] or ""), frame["line"]


def is_same_call(ours, theirs):
    """libc is loaded elsewhere in the guest, and gdb has its inner names: __libc_start_main_impl."""
    if ours["binary"] != str(python()):
        return ours["function"] in theirs["function"] and ours["inlined"] == theirs["inlined"]
    return (ours["address"], ours["inlined"]) == (theirs["address"], theirs["inlined"]) and \
        re.fullmatch(rf"{ours['function']}(\.\w+)*", theirs["function"])  # gdb keeps some `.isra.0`


def test_stacks_equal_gdbs(guest, engine, gdbs_stacks):
    specs = [word for spec in gdbs_stacks for word in ("--trace", f"at_{spec}={spec}")]
    result = guest.probe("--symfs", root(), "-x", python(), "--json", "--stack", *specs,
                         "--", *ENVIRONMENT, python(), *ARGUMENTS, timeout=900)
    hits = [json.loads(text) for text in result.lines]
    pairs = [pair for spec, stacks in gdbs_stacks.items()
             for pair in zip([hit for hit in hits if hit["event"] == f"at_{spec}"], stacks, strict=True)]
    second_opinion = places_by_llvm({instruction(frame, hit["stack"]) for hit in hits for frame in hit["stack"]})
    tally = Counter(places=len(gdbs_stacks), stacks=len(pairs), cut=sum(hit["stack_cut_short"] for hit in hits))
    for hit, gdbs in pairs:
        stack = hit["stack"]
        assert len(stack) < len(gdbs) if hit["stack_cut_short"] else len(stack) == len(gdbs), (stack, gdbs)
        depth = 0
        for ours, theirs in zip(stack, gdbs):
            assert is_same_call(ours, theirs), (ours, theirs)
            if place(ours) != place(theirs):
                assert place(ours) == second_opinion[instruction(ours, stack)][depth], (ours, theirs)
            depth = depth + 1 if ours["inlined"] else 0
            tally.update({"frames": 1, "inlined": ours["inlined"], "lines that are llvm's": place(ours) != place(theirs)})
    print(f"\n{dict(tally)}")
    # perf copies less of a stack than BPF, which a larger sample comes up against.
    assert tally["inlined"] > PLACES and tally["cut"] <= (PLACES // 25 if engine == "tracefs" else 0)
