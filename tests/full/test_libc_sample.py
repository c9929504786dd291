"""With probes on 300 functions of libc and ld.so, at entry and return, programs behave as without."""
import os
import random
from functools import cache
from pathlib import Path

import pytest

from harness import BUILD, LIBC, by_build_id, fixture, run
from harness.recording import refusals

LOADER = Path("/lib64/ld-linux-x86-64.so.2")
SAMPLE = {LIBC: 240, LOADER: 60}
SEED = int(os.environ.get("PROBE_SEED", 1))
BUSY = fixture("busy", "with-plugin")
WORKLOADS = f"{BUSY} threads && {BUSY} signals && {BUSY} libraries"
OPTIONS = ["-q", "--no-inlines", "--max-probes", 100000]

pytestmark = pytest.mark.guest_files(*map(by_build_id, SAMPLE), "/usr/bin/objdump")


@cache
def sample(binary):
    """Maps each spec to whether it can be added."""
    names = sorted(set(run(BUILD / "probe", "-x", binary, "-F").lines))
    chosen = random.Random(SEED).sample(names, SAMPLE[binary])
    specs = [f"{event}{number}={name}{point}" for number, name in enumerate(chosen)
             for event, point in (("in", ""), ("out", "%return"))]
    refused = refusals(binary, specs, options=["--no-inlines"])
    assert len(refused) < len(specs) / 5, refused
    return {spec: spec not in refused for spec in specs}


def words(mode, is_wanted):
    return [word for binary in SAMPLE for spec, can_be_added in sample(binary).items()
            if is_wanted(binary, spec, can_be_added) for word in ("-x", binary, mode, spec)]


@pytest.fixture
def unprobed(guest):
    out = guest.sh(WORKLOADS)
    assert "cancelled 1, cleaned 1" in out and "spawned 9" in out and "letters 8" in out, out
    return out


def assert_both_were_hit(events):
    assert len({event for event in events if event.startswith("in")}) >= 10
    assert len({event for event in events if event.startswith("out")}) >= 10


def test_adding(guest, unprobed):
    guest.probe(*OPTIONS, *words("-a", lambda binary, spec, can_be_added: can_be_added), timeout=600).ok()
    hits = guest.hits(f"({WORKLOADS}) >out")
    assert guest.sh("cat out") == unprobed
    assert_both_were_hit([hit.event for hit in hits])


def test_tracing(guest, unprobed):
    def can_be_traced(binary, spec, can_be_added):
        return can_be_added or guest.probe(*OPTIONS, "-x", binary, "--trace", spec, "--", "true").status == 0

    result = guest.probe(*OPTIONS, *words("--trace", can_be_traced), "--", "sh", "-c", f"({WORKLOADS}) >out",
                         timeout=900)
    assert_both_were_hit([text.split()[2] for text in result.lines])
    assert guest.sh("cat out; cat $T/dynamic_events") == unprobed
