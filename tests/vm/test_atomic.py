"""All or nothing: under failed writes, kill -9, Ctrl-C, and many commands at once."""
import pytest

from harness import fixture

OLD, NEW = fixture("service"), fixture("service", "release-2")
SABOTEUR = fixture("saboteur", "preload")

# What the kernel has, how each event is set, what probe makes of it, and what it keeps in /run.
TOOLS = f"""
snapshot() {{
    sort $T/dynamic_events
    for file in $T/events/*service/*/enable $T/events/*service/*/filter \\
                $T/instances/*/events/*service/*/enable; do
        [ ! -e $file ] || echo $file $(cat $file)
    done
    ls $T/instances
    find /run/probe ! -type d 2>/dev/null | sort
    probe -l 2>/dev/null | sort
}}
sabotage() {{
    rm -f sabotaged
    status=0
    env LD_PRELOAD={SABOTEUR} SABOTAGE_STEP=$step "$@" >out 2>err || status=$?
}}
cp {OLD} service
cp {OLD} 'odd service'
"""
ADD = "probe -x ./service -a 'handle request' -a main -x './odd service' -a 'a_service:odd=handle'"
FOREIGN = "echo \"p:own_service/x $(probe -x ./service -D handle | cut -d' ' -f2)\" >>$T/dynamic_events"
ENABLE = """mkdir $T/instances/other
echo 'request > 100' >$T/events/probe_service/handle/filter
echo 1 >$T/events/probe_service/handle/enable
echo 1 >$T/instances/other/events/probe_service/main/enable"""
UPGRADE = f"cp {NEW} new; mv new service"
# Each is a set-up, a command, and the least number of writes to tracefs that the command makes.
CHANGES = {
    "add": ("probe -x ./service kept=main", ADD, 3),
    "delete": (f"{FOREIGN}; {ADD}; probe vfs_read", "probe -d '*'", 5),
    "delete-stale": (f"{FOREIGN}; {ADD}; {UPGRADE}", "probe -d '*'", 4),
    "refresh": (f"{ADD}\n{ENABLE}\n{UPGRADE}", "probe --refresh", 9),
    "import": ("probe -x ./service -D 'handle request' -D main --json >plan", "probe --import plan", 2),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_failed_write_changes_nothing(guest, change):
    setup, command, writes = CHANGES[change]
    steps = guest.sh(f"""{TOOLS}{setup}
        snapshot >before
        for step in $(seq 100); do
            sabotage {command}
            [ -e sabotaged ] || break
            equal 1 $status
            contains 'Cannot allocate memory' err
            snapshot | diff before - >&2
        done
        equal 0 $status
        echo $step""")
    assert int(steps) > writes


@pytest.mark.parametrize("change", ["add", "delete", "refresh"])
def test_the_next_command_undoes_a_killed_one(guest, change):
    """Killed after its last write to the kernel, a command may count as done."""
    setup, command, writes = CHANGES[change]
    steps = guest.sh(f"""{TOOLS}{setup}
        snapshot >before
        for step in $(seq 100); do
            sabotage SABOTAGE_SIGNAL=9 {command}
            [ -e sabotaged ] || break
            equal 137 $status
            refused nonesuch probe -d nonesuch
            snapshot >after
            cmp -s before after || break
        done
        echo $step""")
    assert int(steps) > writes + 2
    states = [event["state"] for event in guest.probe("-l", "--json").json["events"]]
    assert states == {"add": ["live"] * 4, "delete": [], "refresh": ["live"] * 3}[change]


def test_ctrl_c_undoes_at_once(guest):
    guest.sh(f"""{TOOLS}
        step=9
        sabotage SABOTAGE_SIGNAL=15 probe -x ./service $(printf ' -a e%s=main' $(seq 20))
        equal 143 $status
        equal '' "$(snapshot)" """)


@pytest.mark.parametrize("owner", ["probe -x ./service handle", FOREIGN])
def test_undoing_keeps_a_stale_probe_on_the_old_file(guest, owner):
    old = int(guest.sh(f"""{TOOLS}{owner}; probe vfs_read
        ./service >ready & await grep -qs ready ready
        {UPGRADE}
        step=0
        until grep -qs 'cannot remove probe:vfs_read' err; do
            step=$((step + 1))
            sabotage probe -d '*'
            equal 1 $status
        done
        probe -q -d vfs_read
        echo $!"""))
    hits = guest.hits(f"./service 3; await grep -q -- -{old} $T/trace")
    assert {hit.pid for hit in hits} == {old}


def test_a_name_taken_after_a_kill_is_left_alone(guest):
    guest.sh(f"""{TOOLS}
        for step in $(seq 100); do
            rm -rf /run/probe
            sabotage SABOTAGE_SIGNAL=9 probe -x ./service -a handle -a main
            [ -z "$(cat $T/dynamic_events)" ] || break
        done
        echo 'p:probe_service/main vfs_read' >>$T/dynamic_events""")
    guest.probe("vfs_write").ok().says("killed")
    assert [text.split()[0] for text in guest.definitions()] == ["p:probe_service/main", "p:probe/vfs_write"]


@pytest.mark.two_cpus
def test_twenty_commands_at_once(guest):
    guest.sh(f"""cp {OLD} service
        probe -q -x ./service $(printf ' -a old%s=main' $(seq 10))
        for i in $(seq 10); do
            {{ probe -q -f -x ./service 'handle request' || touch failed; }} &
            {{ probe -q -d old$i || touch failed; }} &
        done
        wait
        [ ! -e failed ]""")
    events = guest.probe("-l", "--json").json["events"]
    assert {event["name"] for event in events} == {"handle", *(f"handle_{n}" for n in range(1, 10))}
    assert {(event["spec"], len(event["sites"])) for event in events} == {("handle request", 1)}
    assert len(guest.values("./service 1", "request")) == 10
    guest.probe("-d", "*").ok()
    assert guest.sh("cat $T/dynamic_events; ls /run/probe") == ""
