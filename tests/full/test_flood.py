"""A million hits on two CPUs."""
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
