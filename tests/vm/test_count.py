"""-L --count: how often each line ran."""
import re

import pytest

from harness import fixture, marks

GAUGES = fixture("gauges", "gcc-O0")
COUNT = f"probe -x {GAUGES} -L tick --count"


@pytest.fixture(autouse=True)
def nothing_is_left(guest, engine):
    yield
    assert guest.sh("cat $T/dynamic_events; ls $T/instances") == ""


def counts(result):
    [listing] = result.json["listings"]
    hits = {entry["line"]: entry.get("hits") for entry in listing["lines"]}
    return {name: hits[number] for name, number in marks("gauges.c").items() if number in hits}


def test_counts_beside_the_source(guest):
    out = guest.sh(f"{COUNT} -- {GAUGES} 100")
    assert re.search(r"\b200\b.*line:test.*\n.*\b50\b.*line:rare.*\n.*\n.*\b0\b.*line:never", out)
    widths = [len(re.findall("[#█]", text)) for text in out.splitlines() if "line:" in text]
    assert widths[0] > widths[1] > widths[2] == 0


def test_only_the_command_is_counted(guest):
    guest.sh(f"{GAUGES} -1 >ready & await grep -qs ready ready")
    result = guest.run(f"{COUNT} --json -- sh -c 'usleep 200000; {GAUGES} 8'")
    assert counts(result) == {"test": 16, "rare": 4, "never": 0}
    assert guest.run(f"{COUNT} -- sh -c 'exit 3'").status == 3


def test_a_running_process(guest):
    pid = guest.sh(f"{GAUGES} -1 >ready & await grep -qs ready ready; echo $!").strip()
    found = counts(guest.probe("-p", pid, "-L", "tick", "--count", "--duration", 1, "--json"))
    assert found["test"] > found["rare"] > found["never"] == 0


@pytest.mark.parametrize("signal", ["INT", "TERM", "HUP"])
def test_a_signal_prints_the_listing(guest, signal):
    result = guest.run(f"""{COUNT} --json 2>err & await grep -qs . err
        {GAUGES} 4; kill -{signal} $!; wait $!""")
    assert counts(result) == {"test": 8, "rare": 2, "never": 0}


@pytest.mark.two_cpus
def test_exact_on_two_cpus(guest):
    assert guest.sh("nproc") == "2\n"
    result = guest.run(f"{COUNT} --json -- {GAUGES} 4000")
    assert counts(result) == {"test": 8000, "rare": 2000, "never": 0} and "lost" not in result.err
