"""Definitions made on this host record true values on Debian's arm64 kernels."""
import pytest

from harness import file_offset, fixture, line, probe, symbols
from harness.guest import Guest

VARIANTS = ["aarch64", "aarch64-O0"]
EXCLUSIVE = fixture("exclusive", "aarch64")


@pytest.fixture(scope="module", params=["arm64", "arm64-newest"])
def arm64(request):
    guest = Guest(request.param, [EXCLUSIVE, *(fixture("portable", variant) for variant in VARIANTS)], cpus=1)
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


@pytest.mark.parametrize("spec,expected", [
    ("bump by", [{"by": 5}, {"by": 7}]),
    ("bump%return r=$retval", [{"r": 5}, {"r": 12}]),
    (line("exclusive.c", "atomic") + " by", [{"by": 10}]),
    (line("exclusive.c", "inside") + " by", [{"by": 2}]),
    ("acquire%return", [{}]),
    (line("exclusive.c", "svc") + " tag", [{"tag": 11}]),
    (line("exclusive.c", "yield") + " turn", [{"turn": 8}]),
    ("relax n=%x0", [{"n": 3}]),
    ("relax%return r=$retval", [{"r": 4}]),
    ("literal n=%x0", [{"n": 2}]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_instructions_that_take_no_probe(arm64, spec, expected):
    arm64.sh("reset_guest")
    arm64.write("/sys/kernel/tracing/uprobe_events", probe("-x", EXCLUSIVE, "-D", spec).ok().out)
    assert [hit.fields for hit in arm64.hits(f"timeout 20 {EXCLUSIVE}")] == expected


def add_unchecked(arm64, function, offset):
    arm64.sh("reset_guest")
    place = file_offset(EXCLUSIVE, symbols(EXCLUSIVE)[function] + offset)
    arm64.write("/sys/kernel/tracing/uprobe_events", f"p:raw/raw {EXCLUSIVE}:{place:#x}\n")


@pytest.mark.parametrize("function,offset", [("own_pid", 4), ("relax", 0), ("literal", 0)])
def test_the_kernel_itself_never_fires_there(arm64, function, offset):
    add_unchecked(arm64, function, offset)
    assert arm64.hits(str(EXCLUSIVE)) == []
