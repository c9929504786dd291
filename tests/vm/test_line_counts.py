"""A line probe fires as often as gcov counts the line."""
import re
import shlex

import pytest

from harness import fixture
from harness.recording import on_wide_nops, record, refusals


def gcov_counts():
    report = (fixture("flow", "gcov").parent / "counts").read_text()
    own = next(part for part in report.split("Source:") if re.match(r".*flow\.c\n", part))
    found = re.findall(r"^ *(\d+|#+)\*?: *(\d+):(.*)", own, re.M)
    # A label or a brace is no statement, and gcov gives it the count of some block nearby.
    return {f"flow.c:{number}": int(count) if count.isdigit() else 0
            for count, number, text in found if not re.fullmatch(r".*:|\s*[{}]", text)}


@pytest.mark.parametrize("variant", ["gcc-O0", "clang-O0"])
def test_counts_match_gcov(guest, variant):
    binary, expected = fixture("flow", variant), gcov_counts()
    refused = refusals(binary, list(expected))
    assert len(expected) > 60 and len(refused) < 5, refused
    specs = sorted(set(expected) - set(refused) - on_wide_nops(guest, binary, list(expected)))
    assert len(specs) > len(expected) / 2
    recorded = record(guest, binary, specs, shlex.quote(str(binary)))
    assert [f"{spec}: {len(recorded[spec])} hits, not {expected[spec]}"
            for spec in specs if len(recorded[spec]) != expected[spec]] == []
