"""--profile, on programs that spend known times running and blocked."""
import json
import re

import pytest

from harness import SOURCES, fixture, marks, variants

KITCHEN = fixture("kitchen")
SECOND = 1e9
pytestmark = [pytest.mark.instruction_clock, pytest.mark.from_linux("5.15")]


def profile(guest, function, *mode, options=(), program=KITCHEN):
    result = guest.probe("-x", program, "--json", "--profile", function, *options, "--", program, *mode)
    document = json.loads(result.ok().out)
    assert "lost" not in document
    found = document["profile"]
    assert found["cpu"] + found["blocked"] + found["unaccounted"] == pytest.approx(found["duration"], rel=0.01)
    for kind in "lines", "stacks":
        assert sum(each["cpu"] + each["blocked"] for each in found[kind]) == pytest.approx(found["cpu"] + found["blocked"], rel=0.001)
    return found, result


def at(found, source, mark):
    (line,) = [each for each in found["lines"] if each["line"] == marks(source)[mark] and each["file"].endswith(source)]
    return line


@pytest.mark.also_on("newest")
@pytest.mark.parametrize("variant", variants("kitchen"))
@pytest.mark.parametrize("calls, unit", [(1, 200), (100, 2)])
def test_each_line_is_within_a_tenth(guest, variant, calls, unit):
    """The program itself measures how long each of its lines has taken."""
    found, result = profile(guest, "cook", "cook", calls, unit, program=fixture("kitchen", variant))
    spent = map(int, re.search(r"spent (.*)", result.err)[1].split())
    assert (found["function"], found["calls"], found["unfinished"]) == ("cook", calls, 0) and found["samples"] > 100
    for mark, truth in zip(["onions", "simmer", "herbs"], spent):
        line = at(found, "kitchen.c", mark)
        assert line["cpu"] + line["blocked"] == pytest.approx(truth, rel=0.1), mark
    assert at(found, "kitchen.c", "simmer")["blocked"] >= 0.95 * 5e6 * calls * unit


def test_where_tests_the_call(guest):
    found, _ = profile(guest, "cook", "cook", 4, 30, options=["--where", "dish == stew && result == 4 && duration > 1ms"])
    assert found["calls"] == 2 and 0.6 * SECOND <= found["duration"] and at(found, "kitchen.c", "simmer")["blocked"] < 0.45 * SECOND


def test_a_recursion_counts_once(guest):
    found, _ = profile(guest, "fold", "fold")
    assert found["calls"] == 1 and 0.4 * SECOND <= at(found, "kitchen.c", "rest")["blocked"] <= found["duration"] < 0.7 * SECOND


def test_what_comes_after_a_longjmp_is_not_the_calls(guest):
    found, _ = profile(guest, "burn", "burn")
    assert (found["calls"], found["unfinished"]) == (2, 1) and 0.2 * SECOND <= found["blocked"] < 0.45 * SECOND
    assert "clean_up" not in json.dumps(found)


def test_another_fibers_time_is_unaccounted_for(guest):
    found, _ = profile(guest, "share_stove", "fiber")
    assert found["unaccounted"] >= 0.55 * SECOND and 0.1 * SECOND < found["cpu"] and "simmer" not in json.dumps(found)


def test_a_call_that_hangs(guest):
    relay = fixture("relay")
    found, _ = profile(guest, "hang", "hang", options=["--duration", 2], program=relay)
    assert (found["calls"], found["unfinished"]) == (1, 1) and found["blocked"] > 0.5 * SECOND
    assert "pause" in found["stacks"][0]["stack"][0]["function"]


@pytest.mark.parametrize("program, function, source", [
    (fixture("relay_cxx"), "cook", "relay_cxx.cc"), (fixture("relay_rs", "rust-2021-O0"), "cook", "relay_rs.rs"),
    (fixture("relay_go", "go"), "main.cook", "relay_go.go")], ids=["c++", "rust", "go"])
def test_other_languages(guest, program, function, source):
    found, _ = profile(guest, function, "cook", program=program)
    chop, simmer = (at(found, source, mark) for mark in ("chop", "simmer"))
    assert found["calls"] == 1 and 0.59 * SECOND <= simmer["blocked"] < 0.8 * SECOND and simmer["cpu"] < 0.1 * SECOND
    assert 0.25 * SECOND < chop["cpu"] + chop["blocked"] < 0.45 * SECOND and chop["cpu"] > 0


def test_a_function_of_the_kernel(guest):
    found = json.loads(guest.probe("--json", "--profile", "hrtimer_nanosleep", "--", KITCHEN, "fold").ok().out)["profile"]
    assert found["calls"] == 4 and 0.39 * SECOND <= found["blocked"] <= found["duration"]
    assert [frame["function"] for frame in found["stacks"][0]["stack"]][-2:] == ["do_nanosleep", "hrtimer_nanosleep"]


def test_text_and_folded(guest):
    lines = guest.probe("-x", KITCHEN, "-s", SOURCES, "--profile", "cook", "--top", 2, "--", KITCHEN).lines
    assert re.fullmatch(r"cook: 1 call, \S+; \S+ on a CPU, \S+ blocked, \S+ unaccounted for", lines[0])
    assert re.fullmatch(r"from \d+ samples at 997 Hz, and \d+ waits?", lines[1])
    assert [text for text in lines if re.search(r" 5\d\dms +3  \tspent\[1\] \+= simmer", text)]
    assert {text.split(" > ")[1] for text in lines[-2:]} == {"simmer", "chop"} and lines[-3].split() == ["cpu", "blocked"]
    folded = guest.probe("-x", KITCHEN, "--profile", "cook", "--format", "folded", "--", KITCHEN).lines
    assert all(text.startswith("cook") for text in folded)
    assert 500000 <= sum(int(text.split()[-1]) for text in folded if text.startswith("cook;simmer;")) < 700000
