"""Parameters, results and stacks of seeded random programs. tests/full has more seeds, and aarch64."""
import pytest

from harness import fixture, variants
from harness.drawn import Verdicts, judge_chains, judge_signatures


@pytest.mark.parametrize("variant", variants("signatures"))
def test_signatures(guest, kernel, variant):
    verdicts = Verdicts()
    judge_signatures(guest, fixture("signatures", variant), verdicts)
    assert not verdicts.wrong
    assert verdicts.refused("parameters") < 0.15 and verdicts.refused("results") < 0.3, str(verdicts)
    assert verdicts.refused("floats") < 0.3 or kernel == "5.10", str(verdicts)
    assert verdicts.refused("results in trees") <= verdicts.refused("results"), str(verdicts)


@pytest.mark.parametrize("variant", variants("chains"))
def test_chains_are_whole(guest, variant):
    verdicts = Verdicts()
    judge_chains(guest, fixture("chains", variant), verdicts)
    assert not verdicts.wrong
    assert verdicts.refused("stacks") == 0, str(verdicts)


@pytest.mark.parametrize("variant", ["gcc", "large", "cgo"])
def test_chains_are_whole_or_cut_short_on_tracefs(guest, variant):
    verdicts = Verdicts()
    judge_chains(guest, fixture("chains", variant), verdicts, "tracefs")
    assert not verdicts.wrong
