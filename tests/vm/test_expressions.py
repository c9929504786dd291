"""One language for arguments, conditions and keys, on each engine."""
import json
from collections import Counter, defaultdict

import pytest

from harness import fixture, run

PORTER, MONGREL, FORMULAS = fixture("porter"), fixture("mongrel"), fixture("formulas", "generated")


def documents(guest, *words, binary=PORTER):
    return [json.loads(text) for text in guest.probe("-x", binary, "--json", *words, "--", binary).lines]


def values(guest, spec, *options, binary=PORTER):
    found = [tuple(hit["fields"].values()) for hit in documents(guest, "--trace", spec, *options, binary=binary)]
    return [each[0] if len(each) == 1 else each for each in found]


def compiled(engine):
    """For each function, the values of each of its expressions in each round."""
    table = defaultdict(lambda: defaultdict(list))
    counts = Counter()
    rows = [text.split("\t") for text in run(FORMULAS).lines]
    per_function = sum(function == rows[0][0] for function, _, _ in rows[:30])
    for function, text, value in rows:
        if engine == "bpf" or function.startswith("fetched"):
            table[function][counts[function] % per_function, text].append(int(value))
        counts[function] += 1
    return table


def trace_formulas(guest, *words):
    return guest.probe("-x", FORMULAS, "--json", *words, "--", "sh", "-c", f"{FORMULAS} >/dev/null").lines


def test_random_expressions_are_what_the_compiler_makes_of_them(guest, engine):
    """On BPF the kernel computes them, and on tracefs probe's own evaluator."""
    table, found = compiled(engine), defaultdict(list)
    specs = [" ".join([function, *(f"({text})" for _, text in texts)]) for function, texts in table.items()]
    for line in trace_formulas(guest, *(word for spec in specs for word in ("--trace", spec))):
        found[json.loads(line)["event"]].append(list(json.loads(line)["fields"].values()))
    for function, texts in table.items():
        for (position, text), expected in texts.items():
            assert [{"RED": 0, "BLUE": 5}.get(hit[position], hit[position]) for hit in found[function]] == expected, text
    assert sum(map(len, table.values())) >= 300


def test_random_conditions_pass_what_the_compiler_does(guest, engine):
    for function, texts in list(compiled(engine).items())[:12]:
        (_, first), (_, second), (_, third) = list(texts)[:3]
        rounds = list(zip(*texts.values()))
        condition = f"({first}) && !({second}) || ({third}) & 1u"
        [line] = trace_formulas(guest, "--trace", function, "--where", condition, "--count")
        [row] = json.loads(line)["summaries"]
        assert (row["count"], row["exact"]) == (sum(bool(a and not b or c & 1) for a, b, c, *_ in rounds), True), condition


@pytest.mark.parametrize("variant", ["gcc-O0", "gcc-O2", "clang-O2"])
@pytest.mark.parametrize("condition, sent", [
    ("r->status >= 400", [30]), ("r == NULL", [-1]), ("r && r->last - r->pos == 5 && r->argc > 1", [120]),
    ("!r || r->share * 4 > 2", [30, -1]), ("r->path ~ *.jpg", [120, 30]), ('r->argv[0] == "book" && r->status != 404', [120])])
def test_conditions_on_what_is_not_recorded(guest, engine, variant, condition, sent):
    assert values(guest, "reply sent", "--where", condition, binary=fixture("porter", variant)) == sent


def test_a_condition_alone_moves_the_site_past_the_prologue(guest):
    assert len(values(guest, "reply", "--where", "sent == 30", binary=fixture("porter", "gcc-O0"))) == 1


def test_failed_reads_spread_unless_they_do_not_matter(guest, engine):
    spec = 'reply (r->status + 1) (r ? r->status : 0) (r->status > 300 || sent < 0) (1000 / (sent - 30)) (sent > 99 ? "long" : "short")'
    assert values(guest, spec) == [(201, 200, 0, 11, "long"), (405, 404, 1, None, "short"), (None, 0, 1, -32, "short")]


def test_fractions(guest, engine):
    assert values(guest, "reply (r->share * sent) (int)(r->share * 10) (sent / 8.0f)") == [(30, 2, 15), (22.5, 7, 3.75), (None, None, -0.125)]


@pytest.mark.parametrize("condition, sent", [
    ("r->share > 0.5", [30]), ("r->share <= 0.25f", [120]), ("sent > 30.5", [120]), ("sent == -1.0", [-1]),
    ("r->argv[0]:string == r->argv[r->argc - 1]:string", [30]), ("r->argv[0]:string != r->argv[r->argc - 1]:string", [120])])
def test_fractions_and_two_texts_are_compared(guest, condition, sent):
    assert values(guest, "reply sent", "--where", condition) == sent


def count_unaided(guest, spec, condition, mode, **options):
    """More hits than the buffer holds, while probe is stopped."""
    relay = fixture("relay")
    out = guest.while_stopped(f"probe -x {relay} --json --trace '{spec}' --where '{condition}' --count", f"{relay} {mode}", **options)
    [row] = json.loads(out)["summaries"]
    return row["count"], row["exact"]


def test_the_kernel_does_arithmetic_on_fractions(guest):
    assert count_unaided(guest, "take", "(int)((float)(number * 0.3 + 1.5) / 3 - 0.25) == 7", "many 20000") == (10, True)


@pytest.mark.parametrize("spec, condition, count", [
    ("take e=(number % 4):errno", "e ~ E*R*", 10002), ("take at=((char *)&give + number % 2):symbol", "at == give", 10002)])
def test_the_kernel_learns_which_names_pass(guest, spec, condition, count):
    assert count_unaided(guest, spec, condition, "many 20000", before=f"{fixture('relay')} many 4; sleep 1") == (count, True)


@pytest.mark.also_on("newest")
@pytest.mark.parametrize("condition, count", [('label:string ~ "*01"', 2500), ("label:string == (label + number % 2):string", 2500)])
def test_the_kernel_judges_long_texts(guest, kernel, condition, count):
    if kernel in ("5.10", "6.1"):
        pytest.skip("a long loop takes Linux 6.9")
    assert count_unaided(guest, "take", condition, "long 5000") == (count, True)


def test_keys(guest, engine):
    [document] = documents(guest, "--trace", "reply", "--by", 'r->status / 100, r->path ~ "/m*"', "--hist", "sent * 2")
    assert sorted((row["sum"], row["field"], row["by"]) for row in document["summaries"]) == [
        (total, "sent * 2", {"r->status / 100": kind, 'r->path ~ "/m*"': fits}) for total, kind, fits in [(-2, None, None), (60, 4, 0), (240, 2, 1)]]


def test_at_a_return(guest, engine):
    assert values(guest, "open_door%return ($retval - result) (@entry(mode) & 3)", "--where", "mode != MAY_ALL && $retval != 0") == [(0, 1), (0, 2)]
    [document] = documents(guest, "--trace", "open_door%return", "--by", "mode & MAY_RUN", "--hist", "$duration")
    assert [(row["by"], row["count"]) for row in document["summaries"]] == [({"mode & MAY_RUN": 4}, 2), ({"mode & MAY_RUN": 0}, 1)]


def test_under_calls(guest, engine):
    trees = documents(guest, "--calls", "open_door", "--where", "result - mode > 2990 && table[0] == 0 && duration < 1000s")
    assert [tree["call"]["result"] for tree in trees] == [3000]


def test_addresses_of_the_network(guest):
    header = "((struct datagram *)(frame + offset))"
    spec = f"receive {header}->port:be16 {header}->from:ipv4 {header}->to:ipv6"
    assert values(guest, spec, "--where", 'port == 8080 && from == 192.0.2.7 && to == "2001:0db8::1" && from ~ 192.*') == [(8080, "192.0.2.7", "2001:db8::1")]
    assert values(guest, spec, "--where", "to == 2001:db8::2 || from != 192.0.2.7") == []
    guest.probe("-x", PORTER, "--trace", spec, "--where", "from == 192.0.2", "--", PORTER).refused("192.0.2.*ipv4")
    guest.probe("-x", PORTER, "--trace", "receive", "--where", f"{header}->port == 8080", "--", PORTER).ok().says("__be16.*:be16")


def test_flags_and_errors(guest, engine):
    spec = "open_door m=mode:flags e=result:errno"
    assert values(guest, spec) == [("MAY_READ|MAY_RUN", "ENOENT"), ("MAY_ALL", 3000), ("MAY_WRITE|0x40", "EACCES")]
    assert len(values(guest, spec, "--where", "e == ENOENT || e == EACCES")) == 2
    assert len(values(guest, spec, "--where", "result == -ENOENT && m & MAY_RUN")) == 1


def test_symbols(guest, engine):
    assert values(guest, "reply r->handler:symbol", "--where", "handler == consume") == ["consume"] * 2
    assert values(guest, "point target:symbol") == ["table+16", "abort", "0x0"]


def test_lists(guest):
    hits = documents(guest, "--trace", "visit rooms=$list(first, next)->room names=$list(&waiting, struct guest, queue)->name:string")
    assert [(hit["fields"]["rooms"], hit.get("cut")) for hit in hits] == [
        ([], None), ([3, 2, 1], None), ([*range(64, 0, -1)], None), ([*range(65, 1, -1)], ["rooms"]), ([2, 1], None)]
    assert [hit["fields"]["names"] for hit in hits[:2]] == [[], ["ada", "bo", "cy"]]
    assert values(guest, "reply r->argv[0:r->argc]:string r->argv[0:r->argc][0]") == \
        [(["book", "room", "12"], [*b"br1"]), (["book"], [*b"b"]), (None, None)]
    guest.probe("-x", PORTER, "--engine=tracefs", "--trace", "visit $list(first, next)", "--", PORTER).refused("BPF")


@pytest.mark.parametrize("condition, count, undecided", [
    ("name ~ *.jpg", 1, 1), ("!(name ~ *.jpg)", 1, 1), ("name ~ nn*", 1, 0), ("name ~ a*g", 1, 0), ('name != "nnn"', 3, 0)])
def test_text_that_was_cut(guest, engine, condition, count, undecided):
    result = guest.probe("-x", PORTER, "--json", "--trace", "announce", "--where", condition, "--count", "--", PORTER)
    [row] = json.loads(result.lines[0])["summaries"]
    assert (row["count"], row.get("undecided", 0), row["exact"]) == (count, undecided, not undecided)
    assert ("could not judge" in result.err) == bool(undecided)


def test_whose_name_it_is(guest, engine):
    def events(*words):
        return Counter(hit["event"] for hit in documents(guest, *words) if "event" in hit)

    assert events("--trace", "reply sent", "--trace", "open_door", "--where", "sent > 50") == {"reply": 1, "open_door": 3}
    assert events("--trace", "reply", "--trace", "open_door sent=mode", "--where", "sent > 50") == {"reply": 3, "open_door": 1}
    assert events("--trace", "reply sent", "--trace", "open_door", "--where", "sent > 50 && comm == other") == {}
    assert events("--trace", "reply", "--trace", "sched:sched_wakeup", "--where", "comm == nobody") == {}


def test_tracepoints(guest):
    out = guest.sh("probe --json --trace syscalls:sys_enter_read --where 'count * 2 == 8486 && comm == dd' --by 'count / 1000,fd' "
                   "-- dd if=/dev/zero of=/dev/null bs=4243 count=2 2>/dev/null")
    assert [(row["by"], row["count"]) for row in json.loads(out)["summaries"]] == [({"count / 1000": 4, "fd": 0}, 2)]


def test_the_kernels_task_and_enumerators(guest):
    out = guest.sh("probe --json --trace 'vfs_read $task->comm:string (PIDTYPE_SID + 0)' --where 'count == 4243 && $task->pid == tid' "
                   "-- dd if=/dev/zero of=/dev/null bs=4243 count=1 2>/dev/null")
    assert json.loads(out)["fields"] == {"comm": "dd", "arg2": 3}


@pytest.mark.parametrize("binary, spec, condition, count", [
    (fixture("pantry"), "text", "v == salt", 1), (fixture("pantry"), "maybe", "v + 1 == 10", 1),
    (fixture("larder", "rust-2021-O0"), "step", "v == Stop || v.Move.y < 0", 2),
    (fixture("cellar", "go"), "main.failure", 'v != nil && v.message ~ "*pipe"', 1)], ids=["string", "optional", "enum", "error"])
def test_no_meaning_depends_on_pretty(guest, engine, binary, spec, condition, count):
    for option in "--pretty", "--no-pretty":
        assert len(values(guest, spec, option, "--where", condition, binary=binary)) == count


def test_the_longest_condition(guest, engine):
    condition = "||".join(f"s=={n}" for n in range(31, 530))
    assert values(guest, "reply s=sent", "--where", condition) == [120]


@pytest.mark.parametrize("words, reason", [
    (["--where", "r->statsu > 1"], r"no member 'statsu'.*'status'.*\^~{8}\n"), (["--where", "snet > 1"], "did you mean 'sent'"),
    (["--where", "sent > 0 && *r > 1"], r"struct request cannot be compared with int.*\n {16}\^"), (["--by", "r * 2"], r"struct request\* and int"),
    (["--hist", "r->share"], "takes an integer"), (["--where", "r->path < r->path:string"], "no order")])
def test_errors_point_and_name_types(guest, words, reason):
    guest.probe("-x", PORTER, "--trace", "reply", *words, "--", PORTER).refused(reason)


def test_a_misspelt_enumerator(guest):
    guest.probe("-x", PORTER, "--trace", "open_door", "--where", "mode == MAY_RAED", "--", PORTER).refused("did you mean 'MAY_READ'")


def test_classes_and_their_bases(guest):
    spec = "groom ((Tail *)dog)->length ((Mongrel *)tail)->age ((Tail &)same).length ((Tail *)stray)->length (dog == tail) (!(Tail *)dog)"
    assert values(guest, spec, binary=MONGREL) == [(2, 3, 2, 2, 1, 0), (None, None, 2, 2, 1, 1)]
    guest.probe("-x", MONGREL, "--trace", "groom (Stray *)tail", "--", MONGREL).refused("not fixed")


def test_an_optional_is_true_if_it_holds_anything(guest, engine):
    assert values(guest, "weigh turn", "--where", "!grams", binary=MONGREL) == [1]
    assert values(guest, "weigh (bool)grams (grams ? grams + 1 : -1)", binary=MONGREL) == [(True, 6), (False, -1), (True, 1)]


def test_a_name_in_parentheses_is_no_cast(guest):
    [hit] = documents(guest, "--trace", "open_door ((mode)*result)", "--where", "result == 3000")
    assert hit["fields"] == {"arg1": 21000}


def test_the_address_of_a_function(guest, engine):
    assert values(guest, "reply sent", "--where", "r->handler == consume && r->handler != &reply") == [120, 30]


def test_a_rust_reference_is_what_it_refers_to(guest):
    larder = fixture("larder", "rust-2021-O0")
    rows = [documents(guest, option, "--trace", "larder::text v", "--by", "v,(long)$len(v)", binary=larder)[0]["summaries"]
            for option in ("--pretty", "--no-pretty")]
    assert all({"v": "salt", "(long)$len(v)": 4} in [row["by"] for row in each] for each in rows)
