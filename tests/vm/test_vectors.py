"""Values in vector registers, and the threads that it takes to read them."""
import json

import pytest

from harness import fixture, line, variants

TIDES = fixture("tides")
STEPS = f"probe -x {TIDES} --json --trace 'step turn half'"
pytestmark = [pytest.mark.also_on("6.18", "newest"), pytest.mark.from_linux("6.0")]


def values(guest, spec, *options, program=TIDES, mode=()):
    result = guest.probe("-x", program, "--json", "--trace", spec, *options, "--", program, *mode)
    return [tuple(json.loads(text)["fields"].values()) for text in result.lines]


@pytest.mark.parametrize("variant", variants("tides"))
def test_parameters_results_and_members(guest, variant):
    program = fixture("tides", variant)
    assert values(guest, "rise%return level $retval", program=program) == [(1.25, 4.5), (-8.5, -4)]
    assert values(guest, "mix%return $retval", program=program) == [({"level": 5, "flow": -2},)]
    assert values(guest, "ebb%return $retval", program=program) == [(0.75,)]
    assert values(guest, "%sdt_tides:ebb", program=program) == [(3,)]


@pytest.mark.parametrize("variant", ["gcc-O0", "gcc-O2", "clang-O2"])
def test_at_an_entry_and_a_line(guest, variant):
    program = fixture("tides", variant)
    assert values(guest, "mix $params", program=program) == [({"level": 3.5, "flow": -0.25}, {"height": 1.5, "speed": 8, "station": 7})]
    assert values(guest, line("tides.c", "note") + " peak (peak * peak - 1)", program=program) == [(2.25, 4.0625), (-2.5, 5.25)]


def test_what_is_not_there_is_refused(guest):
    def refused(spec, reason, *options, variant="gcc-O2"):
        program = fixture("tides", variant)
        guest.probe("-x", program, "--trace", spec, *options, "--", program).refused(reason)

    refused("spill%return $retval", "no caller uses it")
    refused("spill%return $retval", "no caller uses it", variant="clang-O2")
    refused("deep%return $retval", "no probe can read")
    # It opens with an instruction that takes no probe, and that overwrites this one.
    refused("rise rate", "had to move past", variant="gcc-avx")
    refused("rise level", "vector register.*BPF", "--engine=tracefs")


@pytest.mark.parametrize("program, prefix, source", [
    (fixture("tides_rs", "rust-2021-O0"), "tides_rs::", "tides_rs.rs"), (fixture("tides_rs", "rust-2021-O2"), "tides_rs::", "tides_rs.rs"),
    (fixture("tides_go", "go"), "main.", "tides_go.go")], ids=["rust-O0", "rust-O2", "go"])
def test_rust_and_go(guest, program, prefix, source):
    assert values(guest, f"{prefix}rise $params", program=program) == [(2, 1.25, 0.5)]
    assert values(guest, line(source, "note") + " peak", program=program) == [(2.25,)]
    results = "$results" if "go" in source else "$retval"
    assert values(guest, f"{prefix}rise%return {results}", "--pretty", program=program) in ([(4.5, 0.125)], [([4.5, 0.125],)])


def test_fortran(guest):
    assert values(guest, "rise%return level rate $retval", program=fixture("tides_f", "gfortran-O2")) == [(1.25, 0.5, 4.5)]


def test_conditions_keys_and_spans(guest):
    assert values(guest, "rise hour", "--where", "level * rate < -16.5 && port:string == b") == [(3,)]
    rows = guest.probe("-x", TIDES, "--json", "--trace", "rise", "--by", "rate", "--", TIDES).json["summaries"]
    assert sorted(row["by"]["rate"] for row in rows) == [0.5, 2]
    spans = guest.probe("-x", TIDES, "--json", "--from", "rise key=level rate", "--to", "rise%return key=level", "--", TIDES).lines
    assert [json.loads(span)["fields"]["rate"] for span in spans] == [0.5, 2]


def test_trees_leave_them_out(guest):
    tree = json.loads(guest.probe("-x", TIDES, "--json", "--calls", "rise", "--", TIDES).lines[0])["call"]
    assert list(tree["fields"]) == ["port", "hour"] and tree.get("result") is None


def switches(guest, *words):
    """How often the thread of a CPU has run, by the time that the program has ended. None without any."""
    counts = guest.probe("-x", TIDES, "--json", *words, "--", "sh", "-c", f"""{TIDES} threads 1 400 >/dev/null; {TIDES}
        for thread in $(grep -l preempt /proc/$PPID/task/*/comm); do grep ^voluntary ${{thread%comm}}status; done""").ok().err
    return sum(int(text.split()[1]) for text in counts.splitlines() if text.startswith("voluntary")) or None


def test_only_the_hits_that_need_them_are_switched_out(guest):
    assert switches(guest, "--trace", "step turn") is None
    assert switches(guest, "--trace", "step half") >= 400
    assert switches(guest, "--trace", "step turn", "--trace", "rise level") < 100
    assert switches(guest, "--trace", "step half", "--where", "half > 1 && turn < 5") < 100
    assert switches(guest, "--trace", "step half", "--where", "half > 1 && comm ~ other*") < 100


@pytest.mark.two_cpus
def test_threads_that_move_between_cpus(guest):
    hits = values(guest, "step turn half", mode=["threads", 24, 100])
    assert sorted(hits) == [(turn, turn / 2) for turn in range(2400)]


@pytest.mark.two_cpus
@pytest.mark.parametrize("variant", ["gcc-O2", "gcc-avx"])
@pytest.mark.parametrize("signal", [None, "STOP", "KILL"])
def test_the_program_computes_the_same(guest, variant, signal):
    program = f"{fixture('tides', variant)} threads 8 400"
    meddle = f"await test -s hits; kill -{signal} $tracer; ! test -s sums" if signal else "true"
    guest.sh(f"""{program} >expected
        probe -x {program.split()[0]} --json --trace 'step%return turn half $retval' >hits 2>said & tracer=$!
        await grep -qs Ctrl-C said; {program} >sums & running=$!; {meddle}; wait $running
        kill -CONT $tracer || true; kill $tracer || true; wait $tracer || true; cmp expected sums; probe -qd 'nothing:*' || true""")
    hits = [json.loads(text) for text in guest.sh("grep 'exact.*}$' hits").splitlines()]
    assert hits and all(hit["fields"]["half"] in (hit["fields"]["turn"] / 2, None) for hit in hits if hit["fields"]["turn"] is not None)


def test_a_realtime_thread_is_not_held_up(guest):
    assert values(guest, "rise hour level", mode=["realtime"]) == [(2, None), (3, None)]


def test_a_stopped_probe_gives_no_stale_value(guest):
    hits = [json.loads(text)["fields"] for text in guest.while_stopped(STEPS, f"{TIDES} threads 1 1000 >/dev/null").splitlines()]
    assert len(hits) == 1000 and all(hit["half"] in (hit["turn"] / 2, None) for hit in hits)


def test_without_their_priority_it_says_so(guest):
    result = guest.run(f"{fixture('unranked')} {STEPS} -- {TIDES} threads 1 10").ok()
    assert "denied real-time priority" in result.err


@pytest.mark.two_cpus
@pytest.mark.spoils_guest
def test_a_cpu_that_comes_online(guest):
    switch = "/sys/devices/system/cpu/cpu1/online"
    turn = f"echo 1 >{switch}; sleep 1; taskset 2 {TIDES}"
    out = guest.sh(f"""echo 0 >{switch}
        probe -x {TIDES} --json --trace 'rise level' -- sh -c '{turn}; echo 0 >{switch}; sleep 1; {turn}'""")
    assert [json.loads(text)["fields"]["level"] for text in out.splitlines()] == [1.25, -8.5] * 2
