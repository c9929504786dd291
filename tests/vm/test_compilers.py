"""What particular compilers, linkers and libraries make of calls and types."""
import json
import re

import pytest

from harness import fixture, variants
from harness.values import Cut, Such, faults, unordered

ERRANDS = [fixture("errands", variant) for variant in variants("errands")]
each_errands = pytest.mark.parametrize("program", ERRANDS, ids=lambda path: path.parent.name)
SPARSE = unordered([1, 10], [2, 20], [3, 30])


def documents(guest, program, *options):
    return [json.loads(text) for text in guest.probe("-x", program, "--json", *options, "--", program).lines]


def outline(call):
    return call["function"], call.get("result"), [outline(each) for each in call["calls"]]


def walks_far(guest):
    """That takes may_goto, of Linux 6.9. An earlier one marks the map as cut."""
    return guest.kernel not in ("5.10", "6.1")


@pytest.mark.parametrize("variant", variants("shelves"))
def test_cxx_layouts(guest, variant):
    assert not faults(guest, fixture("shelves", variant), {
        "text v $len(v)": [("anvil", 5), ("", 0)],
        "chain v": [[4, 5], []],
        "wide v v:string $len(v)": [("nüt", "nüt", 3)],
        "narrower v": ["a\U0001F529"],
        "ended v:string": ["screw", None, "across", "last", Cut("un…")],
        "bits $len(v) v": [(3, [True, False, True]), Cut((70, [False] * 63 + [True])), (0, [])],
        "queue $len(v) v": [(5, [10, 1, 1, 1, 50]), (0, [])],
        "several v": [[1, "two", Such("nothing", lambda found: not found), 3]],
        "either v": [4, "five", 6.5],
        "bounded v": [[5, 6]],
        "counted v": [[5, 6]],
    }, "--pretty")


def test_a_list_that_has_no_count_has_no_len(guest):
    guest.probe("-x", fixture("shelves", "gcc-old-abi"), "--trace", "chain $len(v)").refused("known length")


def test_wide_text_in_a_condition(guest):
    hits = documents(guest, fixture("shelves"), "--trace", "wide $len(v)", "--where", 'v == "nüt"')
    assert [hit["fields"] for hit in hits] == [{"len": 3}]


@pytest.mark.parametrize("variant", variants("crates"))
def test_go_types(guest, variant):
    program = fixture("crates", variant)
    assert not faults(guest, program, {
        "main.named v": ["anvil"],
        "main.First v": [["nut", "bolt"]],
        "main.Only v.Count": [5],
        "main.(*Stack).Push v.Weight": [9],
        "main.Either ((*main.Pallet)v).Weight": [6, 8],
        "main.waiting $len(v)": [2, 0],
        "main.sparse v": [SPARSE if walks_far(guest) else Cut(Such("some", lambda found: len(found) < 3))],
    }, "--pretty")
    guest.probe("-x", program, "--trace", "main.Either v.Count").refused("Count")


@each_errands
def test_rust_types(guest, program):
    wide = Such("2 ** 70 and 2 ** 64", lambda found: [int(each["Some"]) for each in found] == [2 ** 70, 2 ** 64])
    assert not faults(guest, program, {
        "errands::tracked tagged packed": [wide, ("None", "None")],
        "errands::sparse v": [SPARSE if walks_far(guest) else Cut(Such("some", lambda found: len(found) < 3))],
    }, "--pretty")


@each_errands
def test_an_async_fn_is_called_once_however_often_it_is_polled(guest, engine, program):
    hits = documents(guest, program, "--trace", "errands::deliver parcel")
    assert [hit["fields"] for hit in hits] == [{"parcel": 3}, {"parcel": 4}]
    assert guest.probe("-x", program, "--json", "--trace", "errands::deliver", "--by", "comm", "--", program).json["summaries"][0]["count"] == 2


@each_errands
def test_an_async_fn_has_its_lines_and_says_that_its_return_is_early(guest, program):
    fares = [hit["fields"].get("fare") for hit in documents(guest, program, "--trace", "errands::deliver:4 $vars")]
    assert fares == [30, 40] or fares == [None, None] and "O2" in str(program)
    guest.probe("-x", program, "--trace", "errands::deliver%return $duration", "--", program).says("is async")


@each_errands
@pytest.mark.parametrize("options", [["--pretty"], []], ids=["pretty", "plain"])
def test_errors_keeps_an_err(guest, engine, program, options):
    trees = documents(guest, program, "--calls", "errands::post", "--depth", "1", "--also", "errands::weigh", "--errors", *options)
    # Optimised, only the entry has the address of that result, which tracefs cannot read from at the return.
    below = [] if engine == "tracefs" and "O2" in str(program) else [("errands::weigh", {"Err": "xxx"}, [])]
    assert [outline(tree["call"]) for tree in trees] == [("errands::post", {"Err": 8}, below)]


@pytest.mark.parametrize("variant", variants("conventions"))
def test_calls_that_the_debug_info_misleads_about(guest, variant):
    wide = Such("7 << 64, 1, -5", lambda found: [int(each) for each in found] == [7 << 64, 1, -5])
    table = {
        "Tap::~Tap flow": [3, 4],
        "Pipe::~Pipe 1": [1, 1, 1],
        "Basin::pour litres" + " level" * ("gcc" in variant): [(40, 2) if "gcc" in variant else 40],
        "foreign first second": [(133, 144)],
        "foreign+0 first second": [(133, 144)],
        "sum first step second": [wide],
        "crowded last.id": [77],
    }
    assert not faults(guest, fixture("conventions", variant), table)


def test_a_result_without_types_is_a_word(guest):
    hits = documents(guest, fixture("sketchy", "gcc-g1"), "--trace", "ship%return r=$retval:s32")
    assert [hit["fields"]["r"] for hit in hits] == [93, 10]


def test_c_below_go_in_a_call_tree(guest):
    tree, = documents(guest, fixture("ferry", "go-cgo"), "--calls", "main.voyage", "--depth", "1", *(
        word for name in ("cross", "row", "main.unload") for word in ("--also", name)))
    crossing = ("cross", 28, [("row", 6, []), ("main.unload", 12, []), ("row", 16, [])])
    assert outline(tree["call"]) == ("main.voyage", 56, [crossing, ("main.unload", 56, [])])


def test_folded_callees_have_both_names(guest):
    tree, = documents(guest, fixture("twins", "clang-icf"), "--calls", "main")
    assert [(sorted(re.findall(r"castor|pollux", call["function"])), call["exact"]) for call in tree["call"]["calls"]] == [(["castor", "pollux"], False)] * 3


def test_what_mold_may_have_folded_is_not_exact(guest):
    hits = documents(guest, fixture("mergers", "clang-mold"), "--trace", "castor")
    assert len(hits) == 3 and all("mold" in hit["why"] and not hit["exact"] for hit in hits)
    assert documents(guest, fixture("mergers", "clang-mold"), "--trace", "main")[0]["exact"]
