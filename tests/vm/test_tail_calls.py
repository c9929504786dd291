"""A call that leaves by a jump to unknown code is seen where it comes back, or else at the jump."""
import json

import pytest

from harness import fixture

FAREWELLS = fixture("farewells")
JUMPED = "jumped"


def hits(guest, mode, spec, *options, program=FAREWELLS, binary=None):
    result = guest.probe("-x", binary or program, "--json", *options, "--trace", spec, "--", program, mode)
    assert "tail call" not in result.ok().err or "--where" in options, str(result)
    return [json.loads(text) for text in result.lines]


def ends(*arguments, **options):
    """The fields of each hit, and then whether it came at the jump."""
    return [(*hit["fields"].values(), *[JUMPED] * hit.get("tail_call", False)) for hit in hits(*arguments, **options)]


@pytest.mark.parametrize("variant", ["gcc-O2", "clang-O2", "gcc-no-plt", "library-whole"])
def test_after_each_direct_call(guest, engine, variant):
    program = fixture("farewells", variant)
    binary = program.with_name("libfarewells.so") if variant == "library-whole" else program
    found = hits(guest, "directly", "relay%return n r=$retval $duration", program=program, binary=binary)
    assert [(hit["fields"]["n"], hit["fields"]["r"], hit.get("tail_call")) for hit in found] == \
        [(1, 10, None), (2, 20, None), (3, None, True)]
    assert [hit["fields"]["duration"] is None for hit in found] == [False, False, True]


def test_a_function_that_is_only_a_jump(guest, engine):
    assert ends(guest, "directly", "measure%return t=@entry(text):string r=$retval") == [("four", 4)]


def test_no_return_probe_is_defined(guest):
    out = guest.sh(f"probe -x {FAREWELLS} --trace relay%return -- cat $T/dynamic_events")
    assert {text[0] for text in out.splitlines()} == {"p"}


def test_fibers(guest, engine):
    assert ends(guest, "in_fibers", "relay%return n r=$retval") == [(1, 10), (2, 20)]


@pytest.mark.parametrize("variant", ["gcc-O2", "clang-O2"])
def test_an_abandoned_call_has_no_return(guest, engine, variant):
    assert ends(guest, "abandoning", "relay%return n r=$retval", program=fixture("farewells", variant)) == [(4, 40)]


def test_each_call_counts_when_a_jump_leads_back(guest, engine):
    assert ends(guest, "reentering", "relay%return n r=$retval") == [(1, None, JUMPED), (0, None, JUMPED), (None, 7)]


@pytest.mark.parametrize("variant", ["gcc-O2", "clang-O2"])
def test_a_callee_is_not_mistaken_after_longjmp(guest, engine, variant):
    assert ends(guest, "mistaking", "lean%return n r=$retval", program=fixture("farewells", variant)) == [(8, 107)]


def test_a_jump_that_need_not_leave(guest, engine):
    specs = [word for name in ("if_*", "either", "tabled")[:3 if engine == "bpf" else 2] for word in ("--trace", f"{name}%return")]
    result = guest.probe("-x", FAREWELLS, "--json", *specs, "--", FAREWELLS, "conditionally")
    seen = "".join(">" if json.loads(text).get("tail_call") else "-" for text in result.lines)
    (truth,) = [text for text in result.err.splitlines() if set(text) == set("->")]
    assert seen == truth[:len(seen)] and len(seen) == 6 * (16 + len(specs) // 2 - 1)


def test_in_text(guest):
    lines = guest.probe("-x", FAREWELLS, "--trace", "relay%return n r=$retval", "--", FAREWELLS, "directly").lines
    assert [text.split(" ", 3)[3] for text in lines] == ["n=1 r=10", "n=2 r=20", "n=3 r=(unavailable) (tail call)"]


def test_the_stack_starts_in_the_caller(guest):
    first = hits(guest, "directly", "relay%return", "--stack")[0]
    assert [frame["function"] for frame in first["stack"]] == ["directly", "main"]


def test_summaries(guest, engine):
    ((row,),) = [hit["summaries"] for hit in hits(guest, "directly", "relay%return r=$retval", "--hist", "r")]
    assert (row["count"], row["sum"], row["unknown"], row["exact"]) == (2, 30, 1, True)
    result = guest.probe("-x", FAREWELLS, "--json", "--trace", "relay%return r=$retval", "--count", "--where", "r > 0",
                         "--", FAREWELLS, "directly").says("--where could not judge 1 of.*tail call")
    assert [(row["count"], row["exact"]) for row in result.json["summaries"]] == [(2, False)]


def test_folded_text_tells_of_unknown_values(guest):
    guest.probe("-x", FAREWELLS, "--trace", "relay%return r=$retval", "--hist", "r", "--by", "stack", "--format", "folded",
                "--", FAREWELLS, "directly").ok().says("r is unknown in 1 hit")


def test_more_callers_than_sites_are_allowed(guest):
    found = ends(guest, "directly", "relay%return n", "--max-probes", 1)
    assert [each[0] for each in found] == [1, 2, 3] and (2, JUMPED) in found


def test_a_function_that_never_returns(guest):
    assert ends(guest, "abandoning", "bail_out%return $duration") == []
