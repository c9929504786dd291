"""What release 1.0 stored opens whole. The files in pinned-1/ are as commit 22840e3 wrote them."""
import json

import pytest

from harness import SOURCES, fixture

STORED = SOURCES / "pinned-1"
BUILD_ID = "0123456789abcdef0123456789abcdef01234567"


@pytest.fixture(autouse=True)
def program(guest):
    guest.sh(f"cp {fixture('pinned', 'pinned')} .")


def traced(result):
    return [(hit["fields"], hit["exact"]) for hit in map(json.loads, result.lines)]


def test_a_plan(guest):
    fields = [{"depth": 9, "name": "anvil"}, {"r": 10}]
    assert traced(guest.probe("--json", "--trace-plan", STORED / "plan.json", "--", "./pinned")) == \
        [(each, None) for each in fields]
    guest.probe("--import", STORED / "plan.json").ok()
    assert [hit.fields for hit in guest.hits("./pinned")] == [{"depth": 9, "name": '"anvil"'}, {"r": 10}]


def test_a_saved_probe(guest):
    probe = "XDG_DATA_HOME=$PWD probe -x ./pinned"
    guest.sh(f"mkdir -p probe/saved; cp {STORED}/saved.json probe/saved/{BUILD_ID}.json")
    assert traced(guest.run(f"{probe} --json --trace %deep -- ./pinned")) == [({"depth": 9}, None)]
    guest.sh(f"{probe} --cache -n other=ship; {probe} %deep")
    assert guest.values("./pinned", "depth") == [9]


def test_the_state(guest):
    """Only what names this boot and this inode is put in."""
    state = json.loads((STORED / "state.json").read_text())
    [event] = state["events"]
    state["boot_id"], device, inode = guest.sh("cat /proc/sys/kernel/random/boot_id; stat -c '%d %i' pinned").split()
    event["binary"].update(device=hex(int(device)), inode=hex(int(inode)))
    guest.sh("mkdir -m 700 /run/probe")
    guest.write("/run/probe/state.json", json.dumps(state))
    guest.write("/sys/kernel/tracing/dynamic_events", event["sites"][0]["definition"] + "\n")
    guest.probe("-x", "./pinned", "other=ship").ok()
    listed = guest.probe("-l", "deep", "--json").json["events"]
    assert [(each["spec"], each["state"], each["exact"]) for each in listed] == [(event["spec"], "live", None)]
