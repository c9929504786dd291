"""What the kernel refuses is explained, and leaves it as it was."""
import re

import pytest

from harness import fixture

SERVICE, HOLDER = fixture("service"), fixture("holder")
SABOTEUR = fixture("saboteur", "preload")
ADD = f"probe -x {SERVICE} handle"


def hold(guest, event):
    guest.sh(f"rm -f ready; {HOLDER} $(cat $T/events/{event}/id) >ready & await grep -qs ready ready")


@pytest.mark.parametrize("spec, reason", [
    ("do_int3", "blacklist"),
    ("start_kernel", "init text"),
    ("vfs_read+1", "boundar"),
    ("vfs_read x=%nonesuch", "nonesuch.*register"),
    ("vfs_read x=@nonesuch", "nonesuch"),
])
def test_a_refused_kernel_probe(guest, spec, reason):
    guest.probe("-a", "vfs_write", "-a", spec).refused(reason)
    assert guest.definitions() == []


def test_the_error_log_is_kept(guest):
    guest.sh("! echo 'p:theirs/x vfs_read y=%theirs' >>$T/dynamic_events")
    guest.probe("vfs_read x=%nonesuch").refused("nonesuch")
    assert "%theirs" in guest.sh("cat $T/error_log")


def test_a_glob_skips_what_the_kernel_forbids(guest):
    result = guest.probe("-a", "do_int3*", "-a", "vfs_read").ok()
    result.says(r"skipped \d+ of \d+", "blacklist")
    assert not re.search(r"/do_int3 ", "\n".join(guest.definitions()))
    guest.probe("do_int3*").refused("blacklist")


def test_a_tracepoint_is_not_shadowed(guest):
    guest.probe("sched:sched_switch=vfs_read").refused("already")
    assert guest.definitions() == []


@pytest.mark.parametrize("instance", ["", "instances/other/"])
def test_an_enabled_event_is_busy(guest, instance):
    guest.sh(f"""probe vfs_read; {ADD}; mkdir $T/instances/other
        echo 1 >$T/{instance}events/probe_service/handle/enable""")
    before = guest.definitions()
    advice = re.search("echo 0 > .*", guest.probe("-d", "*").refused("busy", instance).err)[0]
    assert guest.definitions() == before
    guest.sh(f"{advice}; probe -d '*'")


def test_an_event_with_a_trigger_is_busy(guest):
    guest.sh(f"{ADD}; echo traceoff >>$T/events/probe_service/handle/trigger")
    guest.probe("-d", "*").refused("trigger")
    guest.sh("echo '!traceoff' >>$T/events/probe_service/handle/trigger")


@pytest.mark.parametrize("event", ["probe_service/handle", "probe/vfs_read"])
def test_an_event_that_perf_holds_is_busy(guest, event):
    guest.sh(f"probe -x {SERVICE} main; {ADD}; probe vfs_read")
    hold(guest, event)
    before = sorted(guest.definitions())
    guest.probe("-d", "*").refused(event.replace("/", ":") + " is busy", r"holder \(pid")
    assert sorted(guest.definitions()) == before
    assert guest.sh("ls $T/instances") == ""
    assert len(guest.probe("-l", "--json").json["events"][0]["spec"]) > 0
    guest.probe("-d", "main").ok()


def test_refresh_is_refused_while_perf_holds_the_event(guest):
    guest.sh(f"cp {SERVICE} service; probe -x ./service handle")
    hold(guest, "probe_service/handle")
    guest.sh(f"cp {fixture('service', 'release-2')} new; mv new service")
    before = guest.definitions()
    guest.probe("--refresh").refused("busy")
    assert guest.definitions() == before


@pytest.mark.parametrize("command", [ADD, "probe -l", "probe -d x"])
def test_no_permission(guest, command):
    guest.run(f'su nobody -c "$(which probe) {command[6:]}"').refused("as root")


def in_own_mounts(guest, script):
    guest.write("script", f"mount --make-rprivate /; {script}")
    return guest.run("unshare -m sh -e script")


def test_tracefs_is_mounted_when_it_is_not(guest):
    in_own_mounts(guest, f"umount -l $T /sys/kernel/debug; {ADD}").ok()
    assert len(guest.definitions()) == 1


def test_no_tracefs(guest):
    hide = "umount -l $T /sys/kernel/debug; mount -t tmpfs none /sys/kernel"
    in_own_mounts(guest, f"{hide}; {ADD}").refused("not mounted", "mount -t tracefs")


@pytest.mark.parametrize("kind, command", [("kprobe", "probe vfs_read"), ("uprobe", ADD)])
def test_a_kernel_without_that_kind_of_probe(guest, kind, command):
    guest.run(f"LD_PRELOAD={SABOTEUR} SABOTAGE_HIDE=/{kind}_events {command}").refused(f"CONFIG_{kind}_EVENTS")


def test_read_only_tracefs(guest):
    in_own_mounts(guest, f"mount -o remount,bind,ro $T; {ADD}").refused("read-only")


def test_probes_work_without_a_writable_run(guest):
    in_own_mounts(guest, f"mount -t tmpfs -o ro none /run; {ADD}").ok().says("/run/probe")
    assert guest.values(f"{SERVICE} 2", "request") == [None, None]


def test_state_that_others_can_write_is_not_believed(guest):
    guest.sh(f"{ADD}; chmod 777 /run/probe")
    assert guest.probe("-l", "--json").json["events"][0]["spec"] is None


@pytest.mark.spoils_guest
def test_lockdown(guest):
    guest.sh("""mount -t securityfs none /sys/kernel/security
        echo confidentiality >/sys/kernel/security/lockdown""")
    guest.probe("vfs_read").refused("locked down")
    guest.sh("umount /sys/kernel/security")
    guest.run(ADD).refused("locked down")
