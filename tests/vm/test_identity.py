"""Probes follow the build: upgrades, overwritten and deleted files, running processes, containers."""
import re

import pytest

from harness import LIBC, build_id, by_build_id, fixture

OLD, NEW = fixture("service"), fixture("service", "release-2")
STRIPPED = fixture("service", "debuglink")
UPGRADE = f"cp {NEW} new; mv new service"
LIBRARIES = f"/lib64/ld-linux-x86-64.so.2 {LIBC}"
pytestmark = pytest.mark.guest_files(by_build_id(LIBC))


def start(guest, command="./service"):
    """Starts the service, and returns its process id."""
    return int(guest.sh(f"rm -f ready; {command} >ready 2>&1 & await grep -qs ready ready; echo $!"))


def listed(guest):
    return {event["name"]: event for event in guest.probe("--json", "-l").json["events"]}


def states(guest):
    return {name: event["state"] for name, event in listed(guest).items()}


def assert_fires_in(guest, pid, event="handle"):
    hits = guest.hits(f"await grep -q -- -{pid}.*{event}: $T/trace; usleep 100000")
    requests = [hit.fields["request"] for hit in hits if (hit.pid, hit.event) == (pid, event)]
    assert requests[0] >= 100 and requests == list(range(requests[0], requests[0] + len(requests)))


@pytest.fixture
def probed(guest):
    guest.sh(f"cp {OLD} service; probe -x ./service 'handle request'")
    return guest


def test_upgrade_by_rename(probed):
    guest, old = probed, start(probed)
    assert_fires_in(guest, old)
    guest.sh(UPGRADE)
    assert states(guest) == {"handle": "stale"}
    result = guest.probe("-l").ok()
    assert re.search(r"on handle\b.*stale", result.out) and "added_in_release_2" not in result.out
    assert "--refresh" in result.out + result.err

    guest.probe("--refresh").ok()
    assert states(guest) == {"handle": "live"}
    assert guest.values("./service 2", "request") == [200, 201]

    guest.probe("-p", old, "handle request").ok().says("updated|replaced", "restart")
    assert_fires_in(guest, old, "handle_1")
    assert {name: event["binary"]["build_id"] for name, event in listed(guest).items()} == \
        {"handle": build_id(NEW), "handle_1": build_id(OLD)}
    out = guest.probe("-l").ok().out
    assert build_id(OLD)[:7] in out and build_id(NEW)[:7] in out
    assert {text.split()[0] for text in guest.probe("--buildid-list").lines} == {build_id(OLD), build_id(NEW)}


def test_overwritten_in_place(probed):
    probed.sh(f"cat {NEW} >service")
    assert states(probed) == {"handle": "unsafe"}
    result = probed.probe("-l").ok()
    assert re.search(r"unsafe.*probe -d '?probe_service:handle", result.out + result.err, re.I | re.S)
    probed.probe("--refresh").ok()
    assert states(probed) == {"handle": "live"}
    assert probed.values("./service 2", "request") == [200, 201]


def test_touching_a_file_leaves_its_probes_live(probed):
    probed.sh("touch -d '2001-01-01 00:00' service")
    assert states(probed) == {"handle": "live"}


def test_the_same_build_on_a_new_inode_is_stale(probed):
    probed.sh("cp service new; mv new service")
    assert states(probed) == {"handle": "stale"}
    probed.probe("--refresh", "handle").ok()
    assert probed.values("./service 1", "request") == [100]


def test_removed(probed):
    probed.sh("rm service")
    assert states(probed) == {"handle": "stale"} and "on handle" in probed.probe("-l").out
    before = probed.definitions()
    probed.probe("--refresh").refused("service")
    assert probed.definitions() == before
    probed.probe("-d", "handle").ok()


def test_builds_without_a_build_id(guest):
    old, new = fixture("service", "no-build-id"), fixture("service", "release-2-no-build-id")
    guest.sh(f"cp {old} service; probe -x ./service 'handle request'")
    assert states(guest) == {"handle": "live"}
    guest.sh(f"cat {new} >service")
    assert states(guest) == {"handle": "unsafe"}
    guest.probe("--refresh").ok()
    assert guest.values("./service 1", "request") == [200]


def test_refresh_keeps_names_and_what_was_enabled(probed):
    probed.sh(f"probe -x ./service -a 'mine:off=handle%return'; {UPGRADE};"
              "echo 1 >$T/events/probe_service/handle/enable; probe --refresh")
    assert probed.sh("cat $T/events/probe_service/handle/enable $T/events/mine/off__return/enable") == "1\n0\n"
    assert "request=200" in probed.sh("./service 1; cat $T/trace")


def test_refresh_is_all_or_nothing(guest):
    guest.sh(f"cp {NEW} service; probe -x ./service -a 'handle request' -a added_in_release_2;"
             f"cp {OLD} old; mv old service")
    before = guest.definitions()
    guest.probe("--refresh").refused("added_in_release_2")
    assert guest.definitions() == before
    guest.probe("--refresh", "handle").ok()
    assert states(guest) == {"handle": "live", "added_in_release_2": "stale"}


def test_one_build_at_two_paths(probed):
    probed.sh("mkdir copy; cp service copy; probe -x copy/service 'handle request'")
    assert [hit.event for hit in probed.hits("./service 1; copy/service 1")] == ["handle", "handle_1"]


@pytest.mark.parametrize("damage", ["rm -r /run/probe",
                                    "for f in $(find /run/probe -type f); do echo '{[' >$f; done"],
                         ids=["missing", "damaged"])
def test_without_state(probed, damage):
    probed.sh(damage)
    assert "on handle" in probed.probe("-l").ok().out
    probed.sh(UPGRADE)
    assert "added_in_release_2" not in probed.probe("-l").ok().out
    probed.probe("-d", "handle").ok()
    probed.probe("-x", "service", "handle request").ok()
    assert probed.values("./service 1", "request") == [200]


def test_outdated_state(probed):
    probed.sh(": >$T/dynamic_events")
    assert listed(probed) == {}
    probed.sh(f"probe -x {OLD} -D probe_service:handle=main >>$T/uprobe_events")
    # Linux 5.10's tmpfs keeps no birth time, so the file may have been overwritten since.
    assert ("on <unresolved>" if probed.kernel == "5.10" else "on main") in probed.probe("-l").ok().out


def test_somebody_elses_probe_on_a_replaced_file(guest):
    guest.sh(f"cp {OLD} service; probe -x ./service -D handle >>$T/uprobe_events; {UPGRADE}")
    assert states(guest) == {"handle": "stale"} and "<unresolved>" in guest.probe("-l").out


def test_an_address_in_no_function_is_unresolved(guest):
    guest.sh(f"cp {STRIPPED} service; probe -x {OLD} -D handle | sed 's|{OLD}|/tmp/test/service|' >>$T/uprobe_events")
    assert re.search(r"<unresolved>.* in /tmp/test/service", guest.probe("-l").ok().out)


def test_pid_searches_the_program_then_its_libraries(guest):
    pid = start(guest, OLD)
    guest.probe("-p", pid, "handle request").ok().says("every process|all processes")
    assert_fires_in(guest, pid)
    assert "libc.so.6:" in guest.probe("-p", pid, "-D", "usleep useconds").lines[0]
    assert "libc.so.6:" in guest.probe("-p", pid, "-x", "libc", "-D", "malloc").lines[0]
    guest.probe("-p", pid, "-x", "libabsent", "-F").refused("libabsent")
    guest.probe("-p", 99999, "-F").refused("99999")
    found = guest.probe("--json", "-p", pid, "--buildid-list").json["binaries"]
    assert {build_id(OLD), build_id(LIBC)} <= {each["build_id"] for each in found}


def test_a_deleted_program(guest):
    guest.sh(f"cp {OLD} service")
    pid = start(guest)
    guest.sh("rm service")
    assert guest.probe("--json", "-p", pid, "--buildid-list").json["binaries"][0]["deleted"] is True
    for mode, text in [("-L", "handled +="), ("-V", "request"), ("--disasm", "ret"), ("-F", "handle")]:
        assert text in guest.probe("-p", pid, mode, "handle").ok().out
    guest.probe("-p", pid, "handle request").ok().says("restart")
    assert_fires_in(guest, pid)
    assert "on handle" in guest.probe("-l").ok().out


def test_a_replaced_library(guest):
    guest.sh(f"mkdir lib; cp {LIBC} lib")
    pid = start(guest, f"LD_LIBRARY_PATH=$PWD/lib {OLD}")
    guest.sh(f"cp {NEW} lib/new; mv lib/new lib/libc.so.6")
    guest.probe("-p", pid, "usleep useconds").ok().says("restart")
    hits = guest.hits(f"await grep -q -- -{pid}.*usleep: $T/trace")
    assert {(hit.pid, hit.fields["useconds"]) for hit in hits} == {(pid, 20000)}


def test_a_stripped_file_is_not_called_deleted(guest):
    guest.sh(f"cp {STRIPPED} 'service (deleted)'")
    pid = start(guest, "'./service (deleted)'")
    assert "restart" not in guest.probe("-p", pid, "handle request").refused("debug").err
    assert guest.probe("--json", "-p", pid, "--buildid-list").json["binaries"][0]["deleted"] is False


def contain(guest, binary, prepare=":"):
    """Runs a binary as /app/service in a mount namespace and a root of its own."""
    guest.write("enter", f"""mkdir box; mount -t tmpfs box box; cd box; mkdir app
        for file in {LIBRARIES}; do mkdir -p ".${{file%/*}}"; cp $file .$file; done
        cp {binary} app/service; {prepare}; exec chroot . /app/service""")
    return start(guest, "unshare -m sh -e enter")


def debug_file_at(root):
    path = by_build_id(STRIPPED, root)
    return f"mkdir -p {path.parent}; cp {STRIPPED}.debug {path}"


@pytest.mark.parametrize("target", ["-p {}", "-p {} -x service", "--target-ns {} -x /app/service"])
def test_a_program_in_a_container(guest, target):
    # A different build has the same path outside.
    guest.sh(f"mkdir -p /app; cp {NEW} /app/service")
    pid = contain(guest, OLD)
    guest.probe(*target.format(pid).split(), "handle request").ok()
    assert_fires_in(guest, pid)
    (event,) = listed(guest).values()
    assert (event["state"], event["binary"]["build_id"]) == ("live", build_id(OLD))
    assert "on handle" in guest.probe("-l").out


def test_a_debug_file_in_the_container(guest):
    pid = contain(guest, STRIPPED, debug_file_at("usr/lib/debug"))
    guest.probe("-p", pid, "handle request").ok()
    assert_fires_in(guest, pid)


def test_a_debug_file_on_the_host(guest):
    pid = contain(guest, STRIPPED)
    guest.sh(debug_file_at("/usr/lib/debug"))
    result = guest.probe("-p", pid, "handle request")
    guest.sh(f"rm {by_build_id(STRIPPED)}")
    result.ok()
    assert_fires_in(guest, pid)


def test_symlinks_stay_inside_the_container(guest):
    pid = contain(guest, OLD, f"ln -s /app/service inside; ln -s {NEW} absolute; ln -s ../../../../..{NEW} relative")
    assert guest.probe("--target-ns", pid, "-x", "/inside", "--buildid-list").lines[0].startswith(build_id(OLD))
    for link in ("/absolute", "/relative"):
        guest.probe("--target-ns", pid, "-x", link, "handle").refused(link)
