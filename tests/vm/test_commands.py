"""Adding, listing and deleting, alone and beside perf."""
import re
import shlex

import pytest

from harness import LIBC, build_id, by_build_id, fixture, line

ORDERS, UNITS = fixture("orders"), fixture("units")
FOREIGN = "p:theirs/sync ksys_sync"
with_perf = pytest.mark.guest_files("/usr/bin/perf")


def events(guest):
    return list(dict.fromkeys(text.split()[0].split(":")[1] for text in guest.definitions()))


def test_add_list_delete(guest):
    added = guest.probe("-x", ORDERS, "ship", "depth").ok()
    assert added.out == "" and added.err.startswith("Added new event:\n")
    added.says(rf"  probe_orders:ship +\(on ship in {ORDERS} with depth\)", "perf record -e probe_orders:ship ")
    assert guest.values(str(ORDERS), "depth") == [9, -4]
    (listed,) = guest.probe("-l").lines
    assert re.fullmatch(rf"  probe_orders:ship +\(on ship@\S*orders.c in {ORDERS} with depth\)", listed)
    guest.probe("-d", "ship").ok().says("Removed event: probe_orders:ship")
    assert guest.definitions() == [] and guest.probe("-l").lines == []


def test_json(guest):
    (added,) = guest.probe("--json", "-x", UNITS, "-a", "audit amount").json["events"]
    (listed,) = guest.probe("--json", "-l").json["events"]
    (removed,) = guest.probe("--json", "-d", "audit").json["events"]
    assert listed["state"] == "live" and listed["binary"]["build_id"] == build_id(UNITS)
    for event in (added, listed, removed):
        assert (event["group"], event["name"], event["spec"]) == ("probe_units", "audit", "audit amount")
        assert [site["address"] for site in event["sites"]] == [site["address"] for site in added["sites"]]
    assert [(site["function"], site["inlined"]) for site in listed["sites"]] == [("audit", True)] * 2


def test_printed_definitions_can_be_appended(guest):
    guest.sh(f"probe -x {ORDERS} -D 'ship it->name:string total' >>$T/uprobe_events")
    assert [hit.fields for hit in guest.hits(str(ORDERS))] == \
        [{"name": '"anvil"', "total": 77}, {"name": '"bolt"', "total": 86}]


def test_dry_run(guest):
    guest.probe("-n", "-x", ORDERS, "ship").ok()
    assert guest.definitions() == []
    guest.probe("-x", ORDERS, "ship").ok()
    guest.probe("-n", "-d", "ship").ok()
    assert events(guest) == ["probe_orders/ship"]


def test_quiet(guest):
    assert guest.probe("-q", "-x", ORDERS, "ship").ok().err == ""


def test_a_name_is_taken_twice_only_by_force(guest):
    guest.probe("-x", ORDERS, "ship").ok()
    guest.probe("-x", ORDERS, "ship depth").refused("exist", "-f|--force")
    guest.probe("-f", "-x", ORDERS, "ship depth").ok()
    assert events(guest) == ["probe_orders/ship", "probe_orders/ship_1"]


def test_two_binaries_of_one_name(guest):
    other = fixture("orders", "clang-O2")
    guest.probe("-x", ORDERS, "ship").ok()
    guest.probe("-x", other, "ship").ok()
    assert [hit.event for hit in guest.hits(f"{ORDERS}; {other}")] == ["ship"] * 2 + ["ship_1"] * 2


def test_only_what_is_named_is_touched(guest):
    guest.write("/sys/kernel/tracing/kprobe_events", FOREIGN + "\n")
    guest.probe("-x", UNITS, "-a", "fee", "-a", "tax", "-a", "rate").ok()
    guest.probe("-x", UNITS, "-a", "emit", "-a", "absent").refused("absent")
    assert [text.split()[0] for text in guest.probe("-l", "probe_units:t*").lines] == ["probe_units:tax"]
    guest.probe("-d", "probe_units:[ft]*").ok()
    guest.probe("-d", "absent").says("absent")
    assert events(guest) == ["theirs/sync", "probe_units/rate"]
    assert "ksys_sync" in guest.probe("-l", "theirs:*").lines[0]
    guest.probe("-d", "*").ok()
    assert guest.definitions() == []


def test_deleting_mentions_the_rest_of_a_spec(guest):
    added = guest.probe("-x", fixture("scopes"), "both=visit_? secret").ok()
    added.says(r"perf record -e \S*probe_scopes:both\b.*probe_scopes:both_1")
    guest.probe("-d", "both").ok().says("both_1")
    assert events(guest) == ["probe_scopes/both_1"]


def test_a_thousand_sites_need_max_probes(guest):
    binary = fixture("crowded")
    guest.probe("-x", binary, "tick").refused("--max-probes")
    assert guest.definitions() == []
    guest.probe("-x", binary, "--max-probes", 1200, "tick n").ok()
    assert len(guest.definitions()) == 1200


@pytest.mark.parametrize("name", ["café au #1", "line\nbreak\033[2J", "a:0x10"], ids=["spaces", "control", "colon"])
def test_odd_paths(guest, name):
    path = shlex.quote(f"/tmp/test/{name}")
    guest.sh(f"cp {ORDERS} {path}; probe -x {path} 'ship depth'")
    assert len(guest.definitions()) == 1 and guest.values(path, "depth") == [9, -4]
    (event,) = guest.probe("--json", "-l").json["events"]
    assert (event["binary"]["path"], event["state"]) == (f"/tmp/test/{name}", "live")
    assert len(guest.probe("-l").lines) == 1 and "\033" not in guest.probe("-l").out
    guest.probe("-d", "ship").ok()
    assert guest.definitions() == [] and guest.sh("find /run/probe -type l") == ""


@pytest.mark.parametrize("variant,state", [("gcc-lto", "kept"), ("gcc-lto", "lost"), ("clang-file0", "lost")])
def test_list_maps_probes_back_to_the_source(guest, variant, state):
    guest.probe("-x", fixture("tables", variant), "-a", "a=second", "-a", "b=" + line("tables_b.c", "local"),
                "-a", "c=second%return").ok()
    if state == "lost":
        guest.sh("rm -r /run/probe")
    out = guest.probe("-l").ok().out
    assert re.search(r":a +\(on second(:[12])?@\S*tables_b.c ", out), out
    assert re.search(r":b +\(on (local_step(:2)?|second:3)@\S*tables_b.c ", out), out
    assert re.search(r":c__return +\(on second%return@\S*tables_b.c ", out), out


def test_list_shows_readable_names(guest):
    guest.probe("-x", fixture("shop", "gcc-O1"), "e=_ZN4shop4Cart3addEi").ok()
    assert "(on shop::Cart::add" in guest.probe("-l").ok().out


@pytest.mark.guest_files(by_build_id(LIBC))
def test_debian_libc(guest):
    guest.probe("-x", LIBC, "malloc bytes").ok()
    assert 4242 in guest.values(str(fixture("shared", "library")), "bytes")
    assert re.search(r"probe_libc:malloc +\(on \w*malloc@\S*malloc.c ", guest.probe("-l").ok().out)


@with_perf
def test_perf_uses_probes_events(guest):
    guest.probe("-x", ORDERS, "ship depth").ok()
    assert re.search(r"probe_orders:ship +\(on ship@\S*orders.c", guest.sh("perf probe -l"))
    out = guest.sh(f"perf record -q --no-bpf-event -B -N -e probe_orders:ship {ORDERS} >/dev/null; perf script")
    assert re.findall(r"depth=(\S+)", out) == ["9", "-4"]


@with_perf
def test_probe_lists_and_deletes_perfs_events(guest):
    guest.sh(f"perf probe -x {ORDERS} -a 'ship:6 depth' -a 'ship%return'")
    # perf cuts long source paths short.
    ours, theirs = (re.sub(r"@\S*/", "@", guest.sh(f"{tool} -l")) for tool in ("probe", "perf probe"))
    assert ours == theirs
    guest.probe("-d", "probe_orders:*").ok()
    assert guest.definitions() == []


def test_saved_probes(guest):
    guest.sh(f"cp {ORDERS} orders")
    guest.probe("--cache", "-x", "orders", "mine=ship depth").ok()
    guest.probe("-d", "mine").ok()
    assert re.search(rf"{build_id(ORDERS)}.*mine", guest.probe("--cache", "-l").ok().out, re.S)
    guest.sh("mv orders moved")
    guest.probe("-x", "moved", "%mine").ok()
    assert guest.values("./moved", "depth") == [9, -4]
    guest.probe("-x", fixture("orders", "clang-O2"), "%mine").refused("mine")
    guest.probe("--cache", "-d", "mine").ok()
    assert "mine" not in guest.probe("--cache", "-l").ok().out and len(guest.definitions()) == 1
