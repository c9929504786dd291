"""Go programs as Debian ships them: stripped, and from several releases of Go."""
import json

import pytest

from harness import probe, unpacked

MATCH = "github.com/junegunn/fzf/src/algo.FuzzyMatchV2"
RELEASES = ["fzf", "fzf/trixie", "fzf/sid"]


def fzf(package):
    return unpacked(package, "usr/bin/fzf")


@pytest.mark.parametrize("package", RELEASES + ["fzf:arm64", "fzf/sid:arm64"])
def test_functions_lines_and_returns_resolve(package):
    target = "-x", fzf(package)
    assert MATCH in probe(*target, "-F", "*algo.*").lines
    for spec in ("algo.FuzzyMatchV2 $goid", "algo.FuzzyMatchV2%return", "algo.FuzzyMatchV2:0", "errors.New"):
        lines = probe(*target, "--max-probes", 1000, "-D", spec).lines
        assert lines and all(line.startswith("p:") for line in lines)


@pytest.mark.guest_files(lambda kernel: fzf("fzf"))
def test_fzf_matches_each_line_once(guest):
    """The matcher is called through a pointer, on another goroutine, with its pattern after three flags and the text."""
    binary = fzf("fzf")
    guest.write("words", "anvil\nbolt\nspanner\n")
    out = guest.sh(f"probe -x {binary} --json --stack --trace 'algo.FuzzyMatchV2 letters=%r8:s64 $goid' "
                   f"--trace 'algo.FuzzyMatchV2%return start=%ax:s64' -- sh -c '{binary} -f an <words >found'")
    hits = [json.loads(line) for line in out.splitlines()]
    assert guest.sh("cat found").split() == ["anvil", "spanner"]
    assert [hit["fields"]["letters"] for hit in hits[::2]] == [2, 2, 2]
    assert [hit["fields"]["start"] for hit in hits[1::2]] == [0, -1, 2]
    assert all(hit["fields"]["goid"] > 1 for hit in hits[::2])
    callers = [frame["function"].rpartition("/")[2] for frame in hits[0]["stack"]]
    assert callers[0] == "algo.FuzzyMatchV2" and "src.(*Pattern).MatchItem" in callers
    assert all(frame["file"].endswith((".go", ".s")) and frame["line"] for frame in hits[0]["stack"])
