"""--from and --to, --pending, --within, $cputime, and what summaries and trees have for them."""
import json
import random
import re

import pytest

from harness import CHRT, LIBC, by_build_id, fixture, run, variants

RELAY = fixture("relay")
GO = fixture("relay_go", "go")
JOBS = ["--from", "submit key=job id=job->id name=job->name:string", "--to", "finish key=job status=job->status"]
COLOURS = ["--from", "take key=number label=label:string", "--to", "give key=number"]
# Each with the prefix of its functions, and how its job's name and query's text are read.
LANGUAGES = [pytest.param(fixture("relay_cxx"), "", ":string", id="c++"),
             pytest.param(fixture("relay_rs", "rust-2021-O0"), "relay_rs::", ":string", id="rust"), pytest.param(GO, "main.", "", id="go")]


def ask(guest, *options, mode=(), program=RELAY):
    return guest.probe("-x", program, "--json", *options, "--", program, *mode)


def documents(result):
    found = [json.loads(text) for text in result.lines]
    assert not [each for each in found if "lost" in each], str(result)
    return found


def fields(result, *names):
    return [tuple(hit["fields"][name] for name in names) for hit in documents(result)]


def rows(result):
    (document,) = documents(result)
    return document["summaries"]


def counts(result):
    return [(*row["by"].values(), row["count"]) for row in rows(result)]


@pytest.mark.also_on("5.10", "newest")
@pytest.mark.parametrize("variant", variants("relay"))
def test_from_one_thread_to_another(guest, engine, variant):
    result = ask(guest, *JOBS, program=fixture("relay", variant)).says("1 span began and never ended")
    hits = documents(result)
    assert sorted(fields(result, "id", "name", "status")) == [(1, "nut", 200), (2, "anvil", 200), (3, "nut", 500)]
    assert [(hit["event"], list(hit["fields"])) for hit in hits] == [("span", ["key", "id", "name", "status", "duration"])] * 3
    assert hits[-1]["fields"]["duration"] >= 1.2e9 > hits[0]["fields"]["duration"] > 0


@pytest.mark.parametrize("condition, ids", [
    ("duration > 1s", [2]), ("name == nut && status != 200", [3]), ('name ~ "a*" || status == 500', [2, 3]),
    ("id * 100 + 100 == status", [1]), ("key->kind == LETTER", [3]), ("key->size.width > 10", [2]),
    ("key->status == 0 && job->status == 200", [1, 2]), ("!(id < 3)", [3]), ("name == job->name", [1, 2, 3])])
def test_conditions_on_both_ends(guest, engine, condition, ids):
    assert sorted(fields(ask(guest, *JOBS, "--where", condition), "id")) == [(each,) for each in ids]
    assert sorted(counts(ask(guest, *JOBS, "--where", condition, "--by", "id"))) == [(each, 1) for each in ids]


def test_keys_of_any_kind(guest, engine):
    found = counts(ask(guest, *JOBS, "--by", "name,key->size,key->kind,status"))
    small, large = {"width": 1, "height": 2}, {"width": 30, "height": 40}
    assert sorted(found, key=str) == [("anvil", large, "PARCEL", 200, 1), ("nut", small, "LETTER", 500, 1), ("nut", small, "PARCEL", 200, 1)]


def test_an_end_takes_the_latest_beginning_of_its_own_process_once(guest, engine):
    options = ["--from", "submit key=job id=job->id", "--from", "resubmit key=job id again=1", "--to", "finish key=job"]
    assert fields(ask(guest, *options, mode=["disorder"]), "id", "again") == [(-2 ** 40, 1)]
    assert counts(ask(guest, *options, "--by", "id", "--where", "id < 0", mode=["disorder"])) == [(-2 ** 40, 1)]
    assert fields(ask(guest, *options, "--pending", mode=["disorder"]), "id") == [(3,)]


def test_fields_of_one_name(guest):
    result = ask(guest, "--from", "submit key=job job->status duration=job->id", "--to", "finish key=job job->status", "--where", "duration_1 == 3")
    assert fields(result, "status", "duration_1", "status_1") == [(0, 3, 500)]


def test_by_thread_and_by_text(guest, engine):
    assert not documents(ask(guest, "--from", "submit", "--to", "finish"))
    assert fields(ask(guest, "--from", "take number", "--to", "give n=number", mode=["many", 3]), "number", "n") == [(0, 0), (1, 1), (2, 2)]
    result = ask(guest, "--from", "take key=label:string number", "--to", "give key=label:string n=number", mode=["at_once", 5])
    assert fields(result, "key", "number", "n") == [("red", 3, 0), ("green", 4, 1), ("blue", 2, 2)]


@pytest.mark.also_on("newest")
@pytest.mark.parametrize("key, other_key", [
    ("label:string", "label:string"), ("label[0:3]:string", "label[0:3]:string"), ("*(struct size *)label", "*(struct size *)label"), ("((short *)label)[0:2]", "((short *)label)[0:2]")])
@pytest.mark.from_linux("5.15")
def test_keys_that_are_no_number_are_paired_in_the_kernel(guest, key, other_key):
    out = guest.while_stopped(f"probe -x {RELAY} --json --from 'take key={key}' --to 'give key={other_key}' --count", f"{RELAY} many 20000")
    assert [(row["count"], row["exact"]) for row in json.loads(out)["summaries"]] == [(20000, True)]


@pytest.mark.parametrize("key, other_key, count", [
    ("label:string", "label:string", 60), ("label[0:299]:string", "label:string", 0), ("label[0:300]:string", "label:string", 60),
    ("label:string", '(number & 1 ? label + 1 : label):string', 30), ("$comm", "$comm", 60)])
def test_each_byte_of_a_long_key_counts(guest, key, other_key, count):
    result = ask(guest, "--from", f"take key={key}", "--to", f"give key={other_key}", "--count", mode=["long"])
    assert sum(row["count"] for row in rows(result)) == count


@pytest.mark.parametrize("pretty", ["--pretty", "--no-pretty"])
@pytest.mark.parametrize("key, shown", [("label", "a" * 40), ("sizes", [1, 2])], ids=["string", "vector"])
def test_a_library_type_is_paired_by_its_contents(guest, key, shown, pretty):
    spans = documents(ask(guest, "--from", f"pack key={key} turn", "--to", f"unpack key={key}", pretty, program=fixture("relay_cxx")))
    assert [(span["fields"]["key"], span["fields"]["turn"]) for span in spans] == [(shown, 1)]


def test_the_stack_is_that_of_the_beginning(guest, engine):
    for hit in documents(ask(guest, *JOBS, "--stack")):
        assert (hit["stack"][0]["function"], hit["stack"][-1]["function"]) == ("submit", "main")


@pytest.mark.also_on("newest")
@pytest.mark.from_linux("5.15")
def test_they_are_summed_in_the_kernel(guest):
    """Once probe has seen each label and stack it is stopped, and no buffer could hold the rest."""
    out = guest.sh(f"""probe -x {RELAY} --json --from 'take key=number label=label:string' --to 'give key=number' \\
            --by label --hist duration --where 'key >= 0' -- sh -c '{RELAY} many 3; sleep 2; kill -STOP $PPID; {RELAY} many 30000; kill -CONT $PPID'""", timeout=300)
    document = json.loads(out)
    assert "lost" not in document
    assert sorted((row["by"]["label"], row["count"]) for row in document["summaries"]) == [("blue", 10001), ("green", 10001), ("red", 10001)]


def test_texts_that_are_too_long_for_the_kernel(guest):
    assert sorted(counts(ask(guest, *COLOURS, "--by", "label", mode=["long"]))) == [("0" * 300, 30), ("0" * 299 + "1", 30)]


def test_lost_beginnings_are_never_paired(guest, engine):
    out = guest.while_stopped(f"probe -x {RELAY} --json --from 'take key=(number % 7) number label=label:string' "
                              "--to 'give key=(number % 7) n=number l=label:string'", f"{RELAY} many 20000")
    found = [json.loads(text) for text in out.splitlines()]
    hits = [each["fields"] for each in found if "fields" in each]
    assert any(each.get("lost") for each in found) and len(hits) < 20000
    assert all((hit["number"], hit["label"]) == (hit["n"], hit["l"]) for hit in hits)


@pytest.mark.also_on("5.10", "newest")
def test_pending_spans(guest, engine):
    result = ask(guest, *JOBS, "--pending")
    (hit,) = documents(result)
    assert fields(result, "id", "name", "status") == [(4, "bolt", None)] and "never" not in result.err
    assert hit["pending"] and hit["comm"] == "relay" and hit["tid"] == hit["tgid"] and hit["fields"]["duration"] >= 1e9
    result = ask(guest, *COLOURS, "--pending", "--by", "label", "--where", "key >= 600 && duration > 0", mode=["tenths", 3000])
    assert sorted(counts(result)) == [("blue", 80), ("green", 80), ("red", 80)]
    assert fields(ask(guest, *COLOURS, "--pending", mode=["tenths", 3000]), "key", "label") == \
        [(key, ["red", "green", "blue"][key % 3]) for key in range(0, 3000, 10)]


@pytest.mark.guest_files(by_build_id(LIBC))
def test_leaks_are_what_valgrind_finds(guest):
    said = run("valgrind", RELAY, "leaks", 300).ok().err.replace(",", "")
    size, blocks = map(int, re.search(r"in use at exit: (\d+) bytes in (\d+) blocks", said).groups())
    result = guest.probe("-x", "libc", "--json", "--from", "malloc%return key=$retval bytes", "--from", "calloc%return key=$retval bytes=(n * elem_size)",
                         "--from", "realloc%return key=$retval bytes", "--to", "free key=mem", "--to", "realloc key=oldmem",
                         "--pending", "--by", "stack", "--hist", "bytes", "--sort", "sum", "--", RELAY, "leaks", 300)
    found = rows(result)
    assert (sum(row["sum"] for row in found), sum(row["count"] for row in found)) == (size, blocks) and blocks == 43
    assert [(row["by"]["stack"][-2]["function"], row["count"]) for row in found[:2]] == [("leak_grown", 1), ("leak_blocks", 40)]


def test_descriptors_are_kept_apart_by_process(guest):
    result = guest.probe("--json", "--from", "syscalls:sys_exit_openat key=ret", "--to", "syscalls:sys_enter_close key=fd", "--pending",
                         "--where", "key >= 0 && comm == relay", "--", "sh", "-c", f"{RELAY} leaks; {RELAY} leaks")
    assert fields(result, "key") == [(3,), (3,)]


@pytest.mark.also_on("newest")
@pytest.mark.guest_files(CHRT)
def test_in_the_kernel(guest, engine):
    """Real-time threads of one priority do not preempt each other, which from Linux 7.2 costs hits of a system call."""
    (row,) = rows(guest.probe("--json", "--from", "syscalls:sys_enter_clock_nanosleep", "--to", "do_nanosleep%return", "--hist", "duration",
                              "--", CHRT, "-f", 1, RELAY))
    assert row["count"] == 3 and row["max"] >= 1.2e9


def test_an_end_in_another_task(guest, engine):
    result = guest.probe("--json", "--from", "sched:sched_switch key=prev_pid", "--to", "sched:sched_switch key=next_pid", "--where", "duration > 1s", "--count", "--", RELAY)
    if engine == "tracefs":
        result.refused("may end in any task")
    else:
        assert counts(result) == [(2,)]


@pytest.mark.parametrize("variant", variants("relay"))
def test_pending_calls(guest, engine, variant):
    program = fixture("relay", variant)
    result = ask(guest, "--trace", "query%return number t=text:string r=$retval $duration", "--pending", mode=["queries"], program=program)
    assert fields(result, "number", "t", "r") == [(2, "two", None), (4, "other", None)]
    first, second = (age for age, in fields(result, "duration"))
    assert first > second > 0
    result = ask(guest, "--trace", "query%return number", mode=["queries"], program=program).says("2 calls began and never returned")
    assert fields(result, "number") == [(1,), (3,), (5,)]


def test_calls_that_never_returned_are_counted_without_arguments(guest):
    assert counts(ask(guest, "--trace", "query%return", "--count", mode=["queries"]).says("2 calls began and never returned")) == [(3,)]
    assert "never" not in ask(guest, "--trace", "descend%return", "--count", mode=["descend"]).ok().err


def test_a_local_of_a_pending_call_is_not_shown_as_garbage(guest):
    result = ask(guest, "--trace", "query%return $vars", "--pending", mode=["queries"], program=fixture("relay", "gcc-O0"))
    assert [(hit["fields"].get("doubled"), hit["fields"]["number"]) for hit in documents(result)] == [(None, 2), (None, 4)]


def test_a_call_that_hangs(guest):
    result = ask(guest, "--trace", "hang%return why:string $duration", "--pending", "--stack", "--where", "duration > 500ms", "--duration", 2, mode=["hang"])
    (hit,) = documents(result)
    assert hit["fields"]["why_string"] == "for ever" and [frame["function"] for frame in hit["stack"]] == ["hang", "main"]


@pytest.mark.parametrize("variant", variants("relay"))
def test_within(guest, engine, variant):
    """A call that longjmp() has left has no hits, though its return address is still on the stack."""
    options, program = ["--within", "query number t=text:string", "--trace", "lookup key"], fixture("relay", variant)
    assert fields(ask(guest, *options, mode=["queries"], program=program), "number", "key") == [(n, n) for n in range(1, 6)]
    assert counts(ask(guest, *options, "--by", "t", "--where", "number < 4 && key > 1", mode=["queries"], program=program)) == [("two", 1), ("other", 1)]


def test_within_the_innermost_call(guest, engine):
    result = ask(guest, "--within", "descend key=level", "--trace", "lookup key", mode=["descend"])
    assert fields(result, "key_1", "key") == [(1, 10), (2, 20), (3, 30), (3, 31), (2, 21), (1, 11)]


def test_within_leaves_other_fibers_out(guest):
    assert fields(ask(guest, "--within", "pause_in", "--trace", "lookup key", mode=["fibers"]), "key") == [(7,), (8,)]


@pytest.mark.also_on("newest")
def test_within_across_the_kernels_border(guest):
    result = ask(guest, "--within", "descend level", "--trace", "syscalls:sys_enter_getppid", mode=["descend"])
    assert fields(result, "level") == [(3,), (2,), (1,)]
    result = guest.probe("--json", "--within", "do_nanosleep", "--trace", "sched:sched_switch prev_state", "--where", "prev_state == 1", "--count", "--", RELAY)
    assert counts(result) == [(3,)]


def test_spans_that_begin_within(guest):
    options = ["--within", "pad_query number", "--from", "lookup first=key", "--to", "pad_lookup", "--where", "number != 3"]
    assert fields(ask(guest, *options, mode=["queries"]), "number", "first") == [(1, 1), (2, 2), (4, 4), (5, 5)]


@pytest.mark.parametrize("program, prefix, text", LANGUAGES)
def test_other_languages(guest, program, prefix, text):
    jobs = ["--from", f"{prefix}submit key=job id=job.id name=job.name{text}", "--to", f"{prefix}finish key=job status"]
    assert fields(ask(guest, *jobs, program=program), "name", "status") == [("anvil", 201), ("nut", 200)]
    assert counts(ask(guest, *jobs, "--by", "name", "--where", "key.name == nut", program=program)) == [("nut", 1)]
    assert fields(ask(guest, *jobs, "--pending", program=program), "id", "name") == [(3, "bolt")]
    assert fields(ask(guest, "--trace", f"{prefix}query%return number t=text{text}", "--pending", program=program), "number", "t") == [(2, "anvil")]
    result = ask(guest, "--within", f"{prefix}query t=text{text}", "--trace", f"{prefix}lookup key", program=program)
    assert fields(result, "t", "key") == [("nut", 1), ("anvil", 2), ("bolt", 3)]
    (document,) = documents(ask(guest, "--calls", f"{prefix}query number", "--depth", 2, "--count", program=program))
    assert (document["call"]["count"], document["call"]["unreturned"]) == (3, 1)


@pytest.mark.two_cpus
@pytest.mark.from_linux("5.15")
def test_goroutines(guest):
    result = ask(guest, "--from", "main.submit id=job.id", "--to", "main.finish status", mode=["serve"], program=GO)
    assert sorted(fields(result, "id", "status")) == [(n, n) for n in range(1, 5)]
    result = ask(guest, "--within", "main.serve number", "--trace", "main.lookup key", mode=["serve"], program=GO)
    assert sorted(fields(result, "number", "key")) == [(n, n) for n in range(1, 5)]
    result = ask(guest, "--within", "main.serve number", "--trace", "syscalls:sys_enter_getppid", mode=["serve"], program=GO)
    assert sorted(fields(result, "number")) == [(n,) for n in range(1, 5)]
    ask(guest, "--from", "main.submit", "--to", "syscalls:sys_enter_getppid", program=GO).refused("goroutine may change threads")
    ask(guest, "--trace", "main.cook%return $cputime", program=GO).refused("goroutines take turns")


@pytest.mark.also_on("newest")
@pytest.mark.parametrize("program", [fixture("relay_cxx"), fixture("relay_rs", "rust-2021-O0")], ids=["c++", "rust"])
@pytest.mark.instruction_clock
def test_cputime(guest, program):
    ((duration, running),) = fields(ask(guest, "--trace", "cook%return $duration $cputime", mode=["cook"], program=program), "duration", "cputime")
    assert 0.1e9 < running <= duration - 0.6e9 + 5e6
    ask(guest, "--engine=tracefs", "--trace", "cook%return $cputime", program=program).refused("scheduler")


@pytest.mark.instruction_clock
def test_cputime_in_the_kernel(guest):
    result = guest.probe("--json", "--trace", "do_nanosleep%return $cputime $duration", "--where", "duration - cputime > 1s", "--", RELAY)
    ((running,),) = fields(result, "cputime")
    assert 0 < running < 0.2e9


@pytest.mark.parametrize("order, first", [("count", "nut"), ("sum", "anvil"), ("max", "anvil"), ("mean", "anvil")])
def test_sort(guest, order, first):
    assert [row["by"]["name"] for row in rows(ask(guest, *JOBS, "--by", "name", "--hist", "duration", "--sort", order, "--top", 1))] == [first]


def test_sort_tells_sum_from_max_and_mean(guest):
    """Of 0 to 9, 0 3 6 9 are red, 1 4 7 green and 2 5 8 blue."""
    for order, labels in ("sum", "red blue green"), ("max", "red blue green"), ("mean", "blue red green"):
        result = ask(guest, "--trace", "take number l=label:string", "--by", "l", "--hist", "number", "--sort", order, mode=["many", 10])
        assert [row["by"]["l"] for row in rows(result)] == labels.split()


@pytest.mark.parametrize("seed", range(3))
def test_percentiles(guest, engine, seed):
    factor, offset = random.Random(seed).randrange(1, 10 ** 6), [0, 40, 10 ** 13][seed]
    values = sorted(n * n * n * factor - offset for n in range(700))
    (row,) = rows(ask(guest, "--trace", f"take v=(number * number * number * {factor} - {offset})", "--hist", "v", mode=["many", 700]))
    for percent in 50, 90, 99:
        assert row[f"p{percent}"] == pytest.approx(values[7 * percent - 1], rel=0.0625)


def test_percentiles_are_in_the_text_only_where_it_is_pretty(guest):
    options = ["-x", RELAY, "--trace", "take number", "--hist", "number"]
    assert guest.probe(*options, "--pretty", "--", RELAY, "many", 10).lines[0].endswith("sum 45; p50 4, p90 8, p99 9")
    assert guest.probe(*options, "--", RELAY, "many", 10).lines[0].endswith("sum 45")


def test_calls_with_arguments_and_merged(guest, engine):
    trees = [each["call"] for each in documents(ask(guest, "--calls", "pad_query twice=(2 * number)", "--where", "twice > 4", mode=["queries"]))]
    assert [(tree["fields"], tree["self"] is None) for tree in trees] == [({"twice": 6}, False), ({"twice": 8}, True), ({"twice": 10}, False)]
    assert trees[0]["self"] == trees[0]["duration"] - trees[0]["calls"][0]["duration"]
    (document,) = documents(ask(guest, "--calls", "descend", "--count", mode=["descend"]))
    top = document["call"]
    assert (top["count"], {call["function"]: call["count"] for call in top["calls"]}) == (1, {"descend": 1, "lookup": 2})
    assert top["calls"][0]["duration"] >= top["calls"][1]["duration"]
    assert top["self"] == top["duration"] - sum(call["duration"] for call in top["calls"])


@pytest.mark.parametrize("options, message", [
    (["--from", "submit key=job", "--from", "take", "--to", "finish key=job"], "take has no field 'key'"),
    (["--from", "take key=label:string", "--to", "give key=number"], "is a number in some"),
    (["--from", "take", "--to", "take"], "at one place"), (["--from", "take key=nothing", "--to", "give key=number"], "nothing"),
    (["--from", "take key=number", "--to", "give key=nothing"], "nothing"), ([*JOBS, "--where", "name > 3"], "text"),
    ([*JOBS, "--by", "nmae"], "did you mean.*name"), (["--trace", "take", "--pending"], "neither"),
    (["--within", "query nothing", "--trace", "lookup"], "nothing"), (["--calls", "query nothing"], "nothing")])
def test_refusals(guest, options, message):
    ask(guest, *options).refused(message)
    assert guest.definitions() == []
