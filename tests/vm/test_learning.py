"""Where a call comes back to is learned while the trace runs, and no other call is taken for it."""
import json

import pytest

from harness import fixture
from harness.scopes import CGROUPS

BOARD = fixture("switchboard", "with-library")
LIBRARY = BOARD.with_name("libswitchboard.so")
RING = "ring%return ms r=$retval $duration"
LEARNED = [(4000, 4001), (0, 1), (2, 3), (3, 4)]


def documents(guest, scene, *words, binary=BOARD):
    return [json.loads(text) for text in guest.probe("-x", binary, "--json", *words, "--", BOARD, scene).lines]


def results(hits):
    assert all(hit.get("tail_call", False) == (hit["fields"]["r"] is None) for hit in hits)
    return [(hit["fields"]["ms"], hit["fields"]["r"]) for hit in hits]


@pytest.mark.also_on("newest")
@pytest.mark.from_linux("5.15")
def test_the_first_call_and_all_that_come_back_after_it(guest):
    hits = documents(guest, "learned", "--trace", RING, "--stack")
    assert results(hits) == LEARNED and 4e9 <= hits[0]["fields"]["duration"] < 8e9
    assert {hit["stack"][0]["function"] for hit in hits} == {"dial"}
    assert guest.sh("cat $T/dynamic_events") == ""


@pytest.mark.parametrize("scene, expected", [
    ("other", [(0, None)]), ("rota", [(0, None)]), ("own-return", [(0, None), (1004000, 7)])])
def test_a_later_call_from_the_same_place_is_not_the_first(guest, scene, expected):
    assert results(documents(guest, scene, "--trace", RING)) == expected


def test_a_caller_in_another_file(guest):
    spec = "transfer%return ms r=$retval"
    assert results(documents(guest, "library", "--trace", spec, binary=LIBRARY)) == [(4000, 4001), (1, 2), (2, 3)]
    # The library's variables cannot be found from there.
    hits = documents(guest, "library", "--trace", f"{spec} transfers", binary=LIBRARY)
    assert [(hit["fields"]["transfers"], hit["fields"]["r"]) for hit in hits] == [(1, None), (2, None), (3, None)]


@pytest.mark.two_cpus
def test_each_call_counts_once_meanwhile(guest):
    [document] = documents(guest, "crowd", "--trace", RING, "--hist", "duration")
    [row] = document["summaries"]
    assert row["count"] + row.get("unknown", 0) == 40001 and row["max"] >= 4e9 and "lost" not in document


def test_a_condition_on_the_duration(guest):
    assert results(documents(guest, "learned", "--trace", RING, "--where", "duration > 1s")) == LEARNED[:1]


def test_a_call_that_is_over_is_shown_at_once(guest):
    assert results(documents(guest, "once", "--trace", RING, "--max-hits", 1, "--duration", 100)) == [(0, None)]


@pytest.mark.parametrize("scope", ["-p $traced", "--cgroup web"])
def test_no_process_outside_the_scope_gets_the_new_sites(guest, kernel, scope):
    if kernel == "5.10" and "cgroup" in scope:
        pytest.skip("--cgroup takes Linux 5.15")
    out = guest.sh(f"""{CGROUPS} start ./enter $WEB {BOARD} learned later; traced=$!; start {BOARD} once later; other=$!
        probe --json {scope} -x {BOARD} --trace '{RING}' 2>said & tracer=$!
        await grep -qs Ctrl-C said; touch go; wait $traced
        grep -A16 'r-xp.*/switchboard$' /proc/$other/smaps | awk '/^Anonymous/ {{ print $2 }}' >copied
        kill -INT $tracer || true; wait $tracer""")
    assert results([json.loads(text) for text in out.splitlines()]) == LEARNED and guest.sh("cat copied") == "0\n"
