"""A plan made on the host installs where there is no debug info, and only on its own build."""
import json

import pytest

from harness import fixture, probe

STRIPPED, OTHER = fixture("service", "debuglink"), fixture("service", "release-2")


@pytest.fixture(scope="module")
def plan():
    return probe("--json", "-x", STRIPPED, "-D", "handle request handled", "-D", "handle%return r=$retval:s32").ok().out


def test_import_at_another_path(guest, plan):
    guest.write("plan", plan)
    guest.sh(f"cp {STRIPPED} elsewhere; probe -x ./elsewhere --import - <plan")
    assert [hit.fields for hit in guest.hits("./elsewhere 2")] == \
        [{"request": 100, "handled": 0}, {"r": 101}, {"request": 101, "handled": 1}, {"r": 102}]
    assert "on handle" in guest.probe("-l").ok().out


def test_import_at_the_same_path(guest, plan):
    guest.write("plan", plan)
    guest.probe("--import", "plan").ok()
    assert guest.values(f"{STRIPPED} 1", "request") == [100, None]


def test_import_of_a_marker_keeps_its_semaphore(guest):
    guest.write("plan", probe("--json", "-x", fixture("markers", "gcc-lld"), "-D", "%sdt_shop:sale").ok().out)
    guest.sh(f"cp {fixture('markers', 'gcc-lld')} copy; probe -x copy --import plan")
    assert guest.values("./copy", "arg1") == [3]


def test_another_build_is_refused(guest, plan):
    guest.write("plan", plan)
    guest.probe("-x", OTHER, "--import", "plan").refused("build")
    assert guest.definitions() == []


def edit_site(change):
    def edit(document):
        site = document["events"][-1]["sites"][0]
        site["definition"] = change(site["definition"])
    return edit


@pytest.mark.parametrize("edit", [
    edit_site(lambda text: text + "\np:evil/x ksys_sync"),
    edit_site(lambda text: "-:theirs/sync"),
    lambda document: document["events"][-1].update(name="x ksys_sync\np:evil/y"),
    lambda document: document["events"][-1].update(sites="none"),
    lambda document: document.update(version=999),
], ids=["second-line", "removal", "name", "type", "version"])
def test_a_forged_plan_changes_nothing(guest, plan, edit):
    document = json.loads(plan)
    edit(document)
    guest.write("plan", json.dumps(document))
    guest.sh("echo 'p:theirs/sync ksys_sync' >>$T/kprobe_events")
    guest.probe("--import", "plan").refused()
    assert guest.definitions() == ["p:theirs/sync ksys_sync"]


def test_a_plan_cannot_probe_the_middle_of_an_instruction(guest):
    binary = fixture("values")
    text = probe("--json", "-x", binary, "-D", "magic").ok().out
    address = int(json.loads(text)["events"][0]["sites"][0]["address"], 16)
    guest.write("plan", text.replace(hex(address), hex(address + 3)))
    guest.probe("--import", "plan").refused("instruction")
    assert guest.definitions() == []
