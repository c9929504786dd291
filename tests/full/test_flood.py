"""A million hits on two CPUs, and a million open spans."""
import json

from harness import fixture, line
from harness.flood import flood


def test_printed_and_lost_hits_add_up(guest):
    calm = flood(guest, "tick worker turn", 1000)
    outcome = flood(guest, "tick worker turn", 500_000)
    assert (outcome.hits + outcome.lost, outcome.out_of_order) == (1_000_000, 0)
    # A ring buffer of 1 MiB holds that many for a reader that has stalled.
    assert outcome.hits > 10_000 and outcome.peak_kib < 1.2 * calm.peak_kib


def test_counts_are_exact(guest):
    gauges, test = fixture("gauges", "gcc-O0"), line("gauges.c", "test")
    result = guest.probe("-x", gauges, "-L", f"{test}+2", "--count", "--json", "--", gauges, 400_000, timeout=900)
    assert [entry["hits"] for entry in result.json["listings"][0]["lines"]] == [800_000, 200_000]


def test_a_full_table_is_reported_as_lost(guest):
    """Those that find room are paired with their own ends."""
    room, relay = 1 << 20, fixture("relay")
    result = guest.probe("-x", relay, "--json", "--from", "take key=number", "--to", "give key=number n=number", "--by", "key == n",
                         "--", relay, "at_once", room + 1000, timeout=1200)
    document = json.loads(result.ok().out)
    assert (document["lost"], [(*row["by"].values(), row["count"], row["exact"]) for row in document["summaries"]]) == (1000, [(True, room, False)])
