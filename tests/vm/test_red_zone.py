"""Linux 6.18 to 7.2 turn a uprobe on a five-byte nop into a call, which harms the program."""
import re

import pytest

from harness import fixture, probe, symbols

REDZONE = fixture("redzone")

pytestmark = pytest.mark.also_on("6.18", "newest")


def has_the_fault(guest):
    return (6, 18) <= tuple(map(int, re.match(r"(\d+)\.(\d+)", guest.sh("uname -r")).groups())) < (7, 3)


def plan_for_the_nop_of(function):
    """As a release that knew nothing of the fault would have made it."""
    start = symbols(REDZONE)[function]
    return probe("-x", REDZONE, "--json", "-D", f"{function} n=-8(%sp)").ok().out.replace(f"{start:#x}", f"{start + 5:#x}")


@pytest.mark.parametrize("way", ["add", "trace", "plan"])
def test_a_site_that_cannot_move(guest, way):
    guest.write("plan", plan_for_the_nop_of("cornered"))
    result = guest.probe(*{"add": ["-x", REDZONE, "cornered+5 n=-8(%sp)"],
                           "trace": ["-x", REDZONE, "--trace", "cornered+5", "--", REDZONE],
                           "plan": ["--import", "plan"]}[way])
    if has_the_fault(guest):
        result.refused("five-byte nop")
        assert guest.definitions() == []
    elif way == "trace":
        assert len(result.lines) == 3
    else:
        assert guest.values(str(REDZONE), "n") == [1, 5, 9]


def test_a_plans_site_moves_off_the_nop(guest):
    guest.write("plan", plan_for_the_nop_of("keeps_local"))
    guest.probe("--import", "plan").ok()
    assert guest.values(str(REDZONE), "n") == [1, 5, 9]
