"""Many uprobes for every process, or for one that does not fork, which newer kernels take by a BPF link."""
import json

import pytest

from harness import fixture
from harness.scopes import PRELUDE

CROWDED, THRONG = fixture("crowded"), fixture("throng")
pytestmark = pytest.mark.also_on("6.18", "newest")


def trace(guest, options, then, binary=CROWDED):
    return guest.run(f"""{PRELUDE} rm -f said; probe -x {binary} --max-probes 1200 --json --trace 'tick n' {options} 2>said & tracer=$!
        await grep -qs Ctrl-C said; wc -l <$T/dynamic_events >defined; {then}""")


@pytest.mark.parametrize("options", ["", "--stack", "--by n"])
def test_each_site_fires(guest, kernel, options):
    lines = trace(guest, options, f"{CROWDED} a b; kill -INT $tracer; wait $tracer").lines
    if "--by" in options:
        assert [(row["by"]["n"], row["count"]) for row in json.loads("".join(lines))["summaries"]] == [(3, 1200)]
    else:
        hits = [json.loads(text) for text in lines]
        assert [hit["fields"]["n"] for hit in hits] == [3] * 1200
        assert not options or len({hit["stack"][0]["address"] for hit in hits}) == 1200
    assert int(guest.sh("cat defined")) == (1200 if kernel in ("5.10", "6.1") else 0)


def test_a_command_that_may_fork_is_traced_without_one(guest):
    result = guest.probe("-x", CROWDED, "--max-probes", 1200, "--trace", "tick", "--count", "--", "sh", "-c", "wc -l <$T/dynamic_events")
    assert int(result.lines[0]) == 1200


def test_a_writer_ends_the_trace(guest):
    guest.sh(f"cp {CROWDED} copy")
    result = trace(guest, "", f"cp {CROWDED} copy; ./copy; ! wait $tracer", binary="./copy").ok()
    assert result.out == "" and "writ" in guest.sh("cat said")


def test_the_rate_is_limited(guest):
    trace(guest, "--count --max-rate 10", f"while kill -0 $tracer; do {CROWDED}; sleep 0.2; done; ! wait $tracer").ok()
    assert "--max-rate" in guest.sh("cat said")


def count_ticks(guest, *mode):
    """With another process of the same program at work all the while."""
    result = guest.run(f"""while :; do {THRONG} >/dev/null; done &
        probe -x {THRONG} --max-probes 1200 --json --trace tick --count -- {THRONG} {" ".join(mode)}""").ok()
    [row] = json.loads(result.lines[-1])["summaries"]
    return row["count"], row["exact"], int(result.err.splitlines()[0])


def test_all_threads_of_a_command_and_nobody_else(guest, kernel):
    assert count_ticks(guest) == (600, True, 300 if kernel in ("5.10", "6.1") else 0)


def test_a_fork_that_no_symbol_shows(guest, kernel):
    assert count_ticks(guest, "fork")[:2] == ((900, True) if kernel in ("5.10", "6.1") else (600, False))


def test_a_running_process(guest):
    out = guest.sh(f"""{PRELUDE} rm -f go; start {THRONG} wait; watch -p $! --max-probes 1200 --trace tick --count""")
    assert [(row["count"], row["exact"]) for row in json.loads(out)["summaries"]] == [(600, True)]
