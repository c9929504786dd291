"""--count, --hist and --by, counted in the kernel and by probe."""
import json
import re

import pytest

from harness import fixture, run

TILLS = fixture("tills")
PRICES = [price * price - 4 for price in range(10)]
LONG = "x" * 299


def summaries(guest, *options, mode=()):
    (text,) = guest.probe("-x", TILLS, "--json", *options, "--", TILLS, *mode).lines
    document = json.loads(text)
    assert "lost" not in document
    return document["summaries"]


def counts(rows):
    return [(*row["by"].values(), row["count"]) for row in rows]


def assert_is_histogram_of(row, values):
    assert [row[key] for key in ("count", "min", "max", "sum")] == [len(values), min(values), max(values), sum(values)]
    assert sum(bucket["count"] for bucket in row["buckets"]) == len(values)
    for bucket in row["buckets"]:
        assert bucket["count"] == sum(bucket["from"] <= value < bucket["to"] for value in values) > 0
        assert bucket["to"] - bucket["from"] == max(1, min(abs(bucket["from"]), abs(bucket["to"])))


def test_count(guest, engine):
    rows = summaries(guest, "--trace", "measure", "--trace", "tick", "--trace", "sell", "--count")
    assert [(row["event"], row["count"], row["exact"]) for row in rows] == \
        [("sell", 10, True), ("measure", 3, True), ("tick", 0, True)]


def test_by_text_of_any_length(guest, engine):
    rows = summaries(guest, "--trace", "sell item:string", "--by", "item_string, comm")
    assert counts(rows) == [("tea", "tills", 5), ("a;b\n", "tills", 3), (LONG, "tills", 2)]


def test_top_and_where(guest, engine):
    options = ["--trace", "sell s=item:string price", "--by", "s", "--top", 1]
    assert counts(summaries(guest, *options, "--where", "price > 0.5")) == [("a;b\n", 3)]
    assert counts(summaries(guest, *options, "--where", 's ~ "*x" || price < -3')) == [(LONG, 2)]


def test_histogram(guest, engine):
    (row,) = summaries(guest, "--trace", "sell price", "--hist", "price")
    assert row["field"] == "price"
    assert_is_histogram_of(row, PRICES)


@pytest.mark.parametrize("field, values", [
    ("with_sign", [-2 ** 63, -2 ** 63, 2 ** 63 - 1]), ("without", [2 ** 64 - 1, 2 ** 64 - 1, 0])])
def test_the_ends_of_64_bits(guest, engine, field, values):
    (row,) = summaries(guest, "--trace", "measure $params", "--hist", field)
    assert_is_histogram_of(row, values)


@pytest.mark.parametrize("field, condition, mean", [
    ("without", "without > 0", 2 ** 64 - 1), ("with_sign", "with_sign > 0", 2 ** 63 - 1), ("with_sign", "with_sign < 0", -2 ** 63),
    ("without", "without >= 0u", (2 ** 65 - 2) // 3)])
def test_the_mean_of_large_numbers(guest, field, condition, mean):
    result = guest.probe("-x", TILLS, "--trace", "measure $params", "--hist", field, "--where", condition, "--", TILLS)
    assert f" mean {mean}," in result.lines[0]


def test_folded_keys_stay_apart(guest):
    result = guest.probe("-x", TILLS, "--trace", "sell s=item:string", "--by", "s,stack", "--format", "folded", "--", TILLS)
    assert [text for text in result.lines if text.startswith(r's="a\x3bb\n";') and text.endswith(" 3")]


def test_what_cannot_be_read_is_counted_apart(guest, engine):
    (row,) = summaries(guest, "--trace", "sell basket->weight", "--hist", "weight")
    assert_is_histogram_of(row, [3] * 8)
    assert row["unknown"] == 2
    assert counts(summaries(guest, "--trace", "sell basket->weight", "--by", "weight")) == [(3, 8), (None, 2)]


def test_text(guest):
    assert guest.probe("-x", TILLS, "--trace", "sell s=item:string", "--by", "s", "--top", 2, "--", TILLS).lines == [
        '         5 #################### sell s="tea"', '         3 ############         sell s="a;b\\n"']
    lines = guest.probe("-x", TILLS, "--trace", "sell price", "--hist", "price", "--where", "price > 0", "--", TILLS).lines
    assert [text.split() for text in lines] == [
        "sell: price of 7 hits, min 5, mean 36.0, max 77, sum 252".split(),
        *([*span.split(), str(count), "#" * length] for span, count, length in [
            ("[4, 8)", 1, 14), ("[8, 16)", 1, 14), ("[16, 32)", 1, 14), ("[32, 64)", 3, 40), ("[64, 128)", 1, 14)])]


@pytest.mark.two_cpus
def test_durations_of_many_threads_stay_in_the_kernel(guest):
    """probe is stopped meanwhile, so no buffer could hold these hits."""
    out = guest.while_stopped(f"probe -x {TILLS} --json --trace 'tick%return r=$retval $duration' --hist duration --by r",
                              f"{TILLS} threads 8000")
    rows = json.loads(out)["summaries"]
    assert "lost" not in out and sorted(counts(rows)) == [(r, 3200) for r in range(10)]
    assert all(0 < row["min"] <= row["sum"] / row["count"] <= row["max"] for row in rows)


@pytest.mark.two_cpus
def test_by_thread(guest, engine):
    rows = summaries(guest, "--trace", "tick", "--by", "tid,tgid", mode=["threads", 50])
    assert [row["count"] for row in rows] == [50] * 4
    assert (len({row["by"]["tid"] for row in rows}), len({row["by"]["tgid"] for row in rows})) == (4, 1)


def test_a_return_by_a_tail_call(guest, engine):
    journeys = fixture("journeys")
    result = guest.probe("-x", journeys, "--json", "--trace", "transfer%return r=$retval", "--hist", "r", "--", journeys, "transfer")
    assert_is_histogram_of(json.loads(result.ok().out)["summaries"][0], [7, 14, 21])


def test_more_keys_than_the_kernel_has_room_for(guest):
    """With probe stopped, what fits neither the map nor the buffer is lost, and said to be."""
    out = guest.sh(f"""probe -x {TILLS} --json --trace 'tick number' --by number -- \\
        sh -c 'kill -STOP $PPID; {TILLS} ticks 95000; kill -CONT $PPID' >out
        grep -o '"count": *1,' out | wc -l; grep -o '"lost": *[0-9]*' out | tr -dc 0-9; echo; grep -c '"exact": *true' out || :""")
    counted, lost, exact = map(int, out.split())
    assert counted > 65536 and lost > 0 and counted + lost == 95000 and not exact


@pytest.mark.two_cpus
def test_intervals(guest, engine):
    result = guest.probe("-x", TILLS, "--json", "--trace", "tick number", "--hist", "number", "--interval", 0.3,
                         "--", TILLS, "slowly", 12)
    documents = [json.loads(text) for text in result.lines]
    rows = [row for each in documents for row in each["summaries"] if row["count"]]
    assert len(rows) > 1 and [each["time"] for each in documents] == sorted({each["time"] for each in documents})
    assert [n for row in rows for n in range(row["min"], row["max"] + 1)] == list(range(12))
    assert sum(row["count"] for row in rows) == 12


def test_by_stack(guest, engine):
    options = ["-x", TILLS, "--trace", "scan", "--by", "stack"]
    folded = guest.probe(*options, "--format", "folded", "--", TILLS, "check_out").lines
    assert sorted(re.sub(".*main;(check_outs;)?", "", text) for text in folded) == [
        "check_out;look_up;find_price;scan 3", "find_price;scan 3", "scan 3"]
    rows = summaries(guest, *options[2:], mode=["check_out"])
    assert sorted(row["by"]["stack"][1]["function"] for row in rows) == ["check_outs", "find_price", "find_price"]


def test_a_flame_graph_tool_takes_folded_stacks(guest):
    folded = guest.probe("-x", TILLS, "--trace", "sell s=item:string", "--by", "s,stack", "--format", "folded", "--", TILLS)
    drawn = run("perl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl", input=folded.ok().out.encode()).ok()
    assert drawn.err == "" and "all (10 samples" in drawn.out
    assert sorted(re.findall(r"<title>sell \((\d+) samples", drawn.out)) == ["2", "3", "5"]


def test_a_tracepoint_and_a_kernel_function(guest):
    result = guest.run(f"probe --json --trace syscalls:sys_enter_read --trace 'vfs_read count' --where 'count == 5' "
                       f"--by count -- {TILLS} misread </")
    assert sorted((row["event"], *counts([row])[0]) for row in json.loads(result.ok().out)["summaries"]) == \
        [("sys_enter_read", 5, 1), ("vfs_read", 5, 1)]


@pytest.mark.parametrize("options, message", [
    (["--by", "colour"], "--by: 'colour' is no field.*\n.*price"), (["--hist", "s"], "takes an integer"),
    (["--hist", "duration"], r"\$duration")])
def test_refusals(guest, options, message):
    guest.probe("-x", TILLS, "--trace", "sell s=item:string price", *options, "--", TILLS).refused(message)
    assert guest.definitions() == []
