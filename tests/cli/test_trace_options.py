"""What --trace and --calls refuse before they need a kernel, and what only they can record."""
import pytest

from harness import fixture, probe

JOURNEYS = fixture("journeys")


@pytest.mark.parametrize("words, message", [
    ("-D stamp --hist n", "go with --trace"),
    ("--calls stamp --by comm", "go with --trace"),
    ("-D stamp --count", "--count goes with"), ("--from stamp", "both --from and --to"), ("--to stamp", "both --from and --to"),
    ("--from stamp --to main --trace stamp", "cannot be used together with --trace"), ("--calls stamp --pending", "go with --trace"),
    ("--profile stamp --within main", "go with --trace"), ("--trace stamp%return --pending --interval 1", "end of the trace"),
    ("--trace stamp --by comm --sort max", "values of --hist"), ("--trace stamp --hist n --sort least", "count, sum, max"),
    ("--profile stamp --engine=tracefs", "takes BPF"), ("--profile stamp --by comm", "go with --trace"),
    ("--calls stamp --trace pay", "together with"),
    ("--calls stamp%return", "only the name of a function"),
    ("--calls stamp --depth 65", "at most 64"),
    ("--trace stamp --errors", "go with --calls"),
    ("--trace stamp --by a,,b", "keys between commas"),
    ("--trace stamp --count --stack", "--by stack"),
    ("--trace stamp --interval 0.01", "at least 0.1"),
    ("--trace stamp --format folded", "--by stack"),
    ("--trace stamp --count --format perfetto", "without a summary"),
    ("--calls stamp --json --format perfetto", "together with --json"),
    ("--trace stamp --hist a --hist b", "--hist takes one value"),
    ("--trace stamp -k a -k b", "-k .*takes one value"),
    ("--trace stamp -p 1,,2", "whole number"), ("--trace stamp --duration 5d", "such as 500ms"),
    ("--trace stamp --cgroup web -p 1", "--cgroup goes with"), ("--trace stamp --cgroup web --engine=tracefs", "takes BPF"),
    ("--kernel --trace stamp", "none follows"), ("-D stamp --wall-clock", "--wall-clock goes with"),
    ("--trace stamp --duration 1 --duration 2", "--duration takes one value"),
    ("--trace stamp --engine=bpf --engine=tracefs", "--engine takes one value"),
    ("-k a -k b -D stamp", "-k .*takes one value"),
    ("-x other -D stamp", "-x .*takes one value"),
    ("-F -x other", "none follows"),
])
def test_misuse(words, message):
    probe("-x", JOURNEYS, *words.split()).refused(message, status=2)


@pytest.mark.parametrize("argument", ["@entry(times", "@entry(ticket)->stamps", "@entry($retval)", "@entry($params)",
                                      "@entry(@entry(times))", "@entry()"])
def test_bad_entry(argument):
    probe("-x", JOURNEYS, "-D", f"stamp%return {argument}").refused("bad argument", status=2)


@pytest.mark.parametrize("spec, message", [
    ("stamp%return $duration", "takes --trace"), ("stamp%return @entry(times)", "takes --trace"),
    ("stamp%return times", "--trace"), ("stamp $duration", "only at a %return")])
def test_adding_cannot_look_back(spec, message):
    probe("-x", JOURNEYS, "-D", spec).refused(message)


@pytest.mark.parametrize("short, whole", [("--a", "--add"), ("--ca", "--cache"), ("--for", "--force"), ("--h", "--help"),
                                          ("--i", "--import"), ("--tra", "--trace")])
def test_abbreviations_that_were_unambiguous_stay(short, whole):
    """Two modes at once are refused by their names, so nothing is done."""
    results = [probe("-F", word, "x", "-l") for word in (short, whole)]
    assert len({(result.status, result.out, result.err) for result in results}) == 1


def test_the_same_value_twice_is_no_misuse():
    assert probe("-x", JOURNEYS, "-x", JOURNEYS, "--max-probes", 9, "--max-probes", 9, "-D", "stamp").lines
