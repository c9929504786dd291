"""Definitions made on this host record true values on Debian's arm64 kernel."""
import pytest

from harness import fixture, line, probe
from harness.guest import Guest

VARIANTS = ["aarch64", "aarch64-O0"]


@pytest.fixture(scope="module")
def arm64():
    guest = Guest("arm64", [fixture("portable", variant) for variant in VARIANTS], cpus=1)
    yield guest
    guest.close()


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("spec,expected", [
    ("route zone hops", {"zone": 7, "hops": -3}),
    ("route p->id p->kind p->prio p->label:string", {"id": 42, "kind": 5, "prio": 17, "label": '"fragile"'}),
    ("route start", {"start": 1}),
    ("route%return r=$retval:s64", {"r": 907}),
    (line("portable.c", "route") + " zone p->weight", {"zone": 7, "weight": 900}),
    ("stamp mark", {"mark": 7}),
    ("crowd $params", dict(zip("abcdefghi", range(1, 10)))),
], ids=lambda value: value if isinstance(value, str) else "")
def test_values(arm64, variant, spec, expected):
    binary = fixture("portable", variant)
    arm64.sh("reset_guest")
    arm64.write("/sys/kernel/tracing/uprobe_events", probe("-x", binary, "-D", spec).ok().out)
    assert [hit.fields for hit in arm64.hits(str(binary))] == [expected]
