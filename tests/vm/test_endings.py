"""A change whose output cannot be written, what kill -9 leaves, and waiting for the lock."""
import pytest

from harness import fixture

OLD, NEW = fixture("service"), fixture("service", "release-2")


@pytest.mark.parametrize("change", ["-x ./service main", "-d handle", "--import plan", "--refresh",
                                    "-x ./service --cache main", "--cache -d '*'"])
def test_a_change_is_undone_if_its_output_is_lost(guest, change):
    state = "cat $T/dynamic_events; probe --cache -l"
    before = guest.sh(f"cp {OLD} service; probe -x ./service --cache handle; cp {NEW} new; mv new service;"
                      f"probe -x ./service --json -D main >plan; {state}")
    guest.run(f"probe --json {change} >/dev/full").refused("No space")
    assert guest.sh(state) == before
    assert guest.run(f"probe --json {change}").json["events"]
    assert guest.sh(state) != before
    guest.run("probe --cache -d '*'")


def test_deleting_all_after_a_killed_trace(guest):
    guest.sh(f"probe -x {OLD} --trace handle >out & await eval 'grep -qs 1 $T/instances/*/events/enable ||"
             " grep -q . $T/dynamic_events'; sleep 1; kill -9 $!; wait $! || true; grep -q . $T/dynamic_events")
    guest.probe("-d", "*").ok().says("removed 1 event that a killed probe command had left")
    assert guest.sh("cat $T/dynamic_events; ls $T/instances") == ""
    guest.probe("-d", "*").refused("no event matches")


@pytest.mark.guest_files("/usr/bin/flock")
def test_waiting_for_the_lock_is_said(guest):
    guest.sh(f"""/usr/bin/flock $T/dynamic_events sh -c 'touch held; until [ -e go ]; do sleep 0.1; done' &
        await [ -e held ]
        probe -x {OLD} handle 2>err &
        await grep -q 'waiting for another probe command' err
        [ -z "$(cat $T/dynamic_events)" ]
        touch go; wait $!""")
    assert len(guest.definitions()) == 1
