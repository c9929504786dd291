"""--watch."""
import json

import pytest

from harness import fixture, marks, variants
from harness.scopes import PRELUDE

DIALS = fixture("dials")
SWAPPINESS = "/proc/sys/vm/swappiness"
pytestmark = [pytest.mark.also_on("newest"), pytest.mark.from_linux("5.15")]


def ask(guest, *options, program=DIALS, mode=()):
    guest.sh("touch go")
    return guest.probe("-x", program, *options, "--", program, *mode)


def hits(result):
    return [json.loads(text) for text in result.lines]


def changes(result):
    return [(hit["fields"]["old"], hit["fields"]["new"]) for hit in hits(result)]


@pytest.mark.two_cpus
@pytest.mark.parametrize("variant", variants("dials"))
def test_threads_that_exist_and_that_come_later(guest, variant):
    result = guest.run(f"{PRELUDE} start {fixture('dials', variant)}; watch -p $! --watch 'current->level'")
    assert changes(result) == [(3, 4), (4, -5), (-5, -5)]
    assert len({hit["tid"] for hit in hits(result)}) == 3 and all(hit["exact"] for hit in hits(result))
    assert {(hit["event"], hit["at"]["function"], hit["at"]["line"]) for hit in hits(result)} == {("watch", "tune", marks("dials.c")["tune"])}


@pytest.mark.parametrize("variant", variants("dials"))
def test_each_size_with_its_type(guest, variant):
    """One at a time, since the emulator shows an earlier watchpoint as hit again with each later one."""
    for name, change in {"panel.trim": (-1, -7), "panel.state": ("IDLE", "BUSY"), "panel.gain": (0.5, -2.25),
                         "current->name:string": ("main", "other")}.items():
        assert changes(ask(guest, "--json", "--watch", name, program=fixture("dials", variant))) == [change]


def test_the_names_of_several(guest):
    found = hits(ask(guest, "--json", "--watch", "trim=panel.trim", "--watch", "panel.level", "--watch", "panel.gain", "--where", "old != new"))
    assert [hit["event"] for hit in found] == ["watch", "watch", "trim", "watch_1"]


def test_the_text_and_an_inlined_writer(guest):
    *_, hit, inner, outer, _ = ask(guest, "--pretty", "--watch", "panel.state", "--stack").lines
    assert hit.endswith(f" watch old=IDLE new=BUSY at set_state (dials.c:{marks('dials.c')['state']})")
    assert f"dials.c:{marks('dials.c')['state']} (inlined)" in inner and outer.startswith("\tstart+")


def test_conditions_and_summaries(guest):
    assert changes(ask(guest, "--json", "--watch", "panel.level", "--where", "new != old && new < 0 && spare.level == 9")) == [(4, -5)]
    rows = ask(guest, "--json", "--watch", "panel.level", "--by", "new").json["summaries"]
    assert [(row["by"]["new"], row["count"], row["exact"]) for row in rows] == [(-5, 2, True), (4, 1, True)]
    folded = ask(guest, "--watch", "panel.level", "--by", "stack", "--format", "folded").lines
    assert "main;tune 1" in folded and any(text.endswith("tune_later;tune 2") for text in folded)


def test_beside_a_probe(guest):
    assert [hit["event"] for hit in hits(ask(guest, "--json", "--watch", "panel.state", "--trace", "start", "--trace", "adjust"))] == \
        ["start", "watch", "adjust"]


def test_a_write_by_a_system_call(guest):
    *_, last = hits(ask(guest, "--json", "--watch", "counter", "--stack", mode=["read"]))
    functions = [frame["function"] for frame in last["stack"]]
    assert last["fields"]["new"] == 42 and last["at"]["function"] == functions[0]
    assert "vfs_read" in functions and functions[-1] == "main"


def test_a_child_and_another_program_have_variables_of_their_own(guest):
    assert changes(ask(guest, "--json", "--watch", "counter", program=fixture("dials", "gcc-dwarf4"), mode=["exec"])) == [(0, 1)]


@pytest.mark.two_cpus
def test_threads_that_write_at_once(guest):
    seen = changes(ask(guest, "--json", "--watch", "counter", mode=["race", 1000]))
    assert len(seen) == 4000 and all(value % 0x0101010101010101 == 0 for change in seen for value in change)


def test_several_processes(guest):
    result = guest.run(f"{PRELUDE} start {DIALS}; start {fixture('dials', 'gcc-dwarf4')}; watch -p dials --watch spare.level")
    assert changes(result) == [(9, 10)] * 2 and len({(hit["event"], hit["tgid"]) for hit in hits(result)}) == 2
    assert {hit["event"] for hit in hits(result)} == {"watch"}


@pytest.mark.parametrize("program, name, change", [
    (fixture("dials_cxx"), "plant::Line::speed", (3, 4)), (fixture("tides_go", "go"), "main.floods", (7, 8)),
    (fixture("tides_rs", "rust-2021-O2"), "tides_rs::FLOODS.v.value", (7, 8))], ids=["c++", "go", "rust"])
def test_other_languages(guest, program, name, change):
    assert changes(ask(guest, "--json", "--watch", name, program=program)) == [change]


@pytest.mark.two_cpus
def test_a_variable_of_the_kernel(guest):
    writes = f"taskset 1 sh -c 'echo 33 >{SWAPPINESS}'; taskset 2 sh -c 'echo 60 >{SWAPPINESS}'"
    result = guest.probe("--json", "--watch", "@vm_swappiness:s32", "--", "sh", "-c", writes)
    assert changes(result) == [(60, 33), (33, 60)] and all("proc" in hit["at"]["function"] for hit in hits(result))


def test_a_write_that_interrupts_probe_itself(guest):
    """The timer goes on while probe names the first frames. Each hit begins where the last one ended."""
    seen = changes(guest.probe("--json", "--stack", "--watch", "@jiffies_64:u64", "--max-hits", "100"))
    assert len(seen) == 100 and [old for old, _ in seen[1:]] == [new for _, new in seen[:-1]]


@pytest.mark.parametrize("names, reason", [
    (["panel"], "has 40 bytes.*1, 2, 4 or 8"), (["packed.odd"], "4 bytes only at a multiple of 4"), (["panel.flag"], "bit-field"),
    (["panel.level + 1"], "no variable in memory"), (["missing->level"], "pointer that is not valid"), (["own"], "each thread"),
    (["nonesuch"], "not a global"), (["panel.trim", "panel.level", "panel.gain", "spare.level", "counter"], "no debug register left.*four")])
def test_refusals(guest, names, reason):
    result = ask(guest, *(word for name in names for word in ("--watch", name))).refused(reason)
    assert "ready" not in result.out + result.err and not guest.definitions()


def test_a_command_that_is_another_program(guest):
    guest.probe("-x", DIALS, "--watch", "counter", "--", "sh", "-c", "touch ran").refused("has not loaded.*-p")
    guest.sh("! test -e ran")


def test_nothing_stays_when_probe_is_killed(guest):
    guest.sh(f"""{PRELUDE} start {DIALS} race 100; program=$!; probe -p $program --watch counter >/dev/null 2>said &
        await grep -qs Ctrl-C said; kill -9 $!; wait $! || true; touch go; wait $program""")
