"""The kernel's verifier takes the programs that the BPF engine makes."""
import json
import os
import random
import re

import pytest

from harness import BUILD, LIBC, by_build_id, fixture, run
from harness.recording import refusals

SITES = 300
SEED = int(os.environ.get("PROBE_SEED", 1))

pytestmark = pytest.mark.guest_files(by_build_id(LIBC))


def load(guest, *arguments):
    return guest.probe("-v", "--engine=bpf", "-x", LIBC, *arguments, "--", "true", timeout=600)


def verified_sites(result):
    return sum(map(int, re.findall(r"a program of \d+ instructions for (\d+) sites", result.ok().err)))


def listed_sites(addresses):
    """Leaves out those that -V refuses, as it does the code from libgcc, which has no DWARF."""
    result = run(BUILD / "probe", "-x", LIBC, "--json", *(word for each in addresses for word in ("-V", each)))
    assert result.status in (0, 1), str(result)
    if result.status == 0:
        return [site for text in result.lines for site in json.loads(text)["sites"]]
    half = len(addresses) // 2
    return listed_sites(addresses[:half]) + listed_sites(addresses[half:]) if half else []


def sampled_sites():
    """Instructions of libc that have variables, and can take a probe."""
    code = run("objdump", "-d", "-j", ".text", "--no-show-raw-insn", LIBC).ok().out
    addresses = re.findall(r"^ +(\w+):\t(?:mov|lea|call|cmp|test|add|j\w+) ", code, re.M)
    chosen = [f"0x{address}" for address in random.Random(SEED).sample(addresses, SITES * 3 // 2)]
    found = {site["address"]: variables for site in listed_sites(chosen)
             if (variables := [each for each in site["variables"] if each["available"]])}
    refused = refusals(LIBC, list(found))
    return [site for site in found.items() if site[0] not in refused][:SITES]


def pointers_to_follow(sites):
    """Those to a struct or a typedef, if it has a size. -D takes no struct whole, so it is asked for a byte."""
    asked = {f"{address} x={each['name']}[1]:x8": (address, each["name"]) for address, variables in sites
             for each in variables if re.fullmatch(r"(struct \w+|FILE|\w+_t)\*", each["type"])}
    refused = refusals(LIBC, list(asked))
    return {pointer for spec, pointer in asked.items() if spec not in refused}


def unsized_arrays(sites):
    """-V lists an array as a pointer, and so also one of no known length, of which only elements can be recorded.
    That is one which -D does not take whole, but at an index that no declared size allows."""
    asked = {f"{address} x={each['name']}": (address, each["name"]) for address, variables in sites
             for each in variables if each["type"].endswith("*")}
    far = {f"{spec}[100000]:x8": asked[spec] for spec, reason in refusals(LIBC, list(asked)).items()
           if "cannot be recorded whole" in reason}
    refused = refusals(LIBC, list(far))
    return {array for spec, array in far.items() if spec not in refused}


def every_variable_at_sampled_sites():
    """The options, by address."""
    sites = sampled_sites()
    followed, unsized = pointers_to_follow(sites), unsized_arrays(sites)
    options, strings = {}, 0
    for number, (address, variables) in enumerate(sites):
        names = [each["name"] + "[0]" * ((address, each["name"]) in unsized) for each in variables]
        texts = [f"{each['name']}:string" for each in variables if each["type"] == "char*"]
        arguments = names + texts + [f"*{name}" for name in names if (address, name) in followed]
        strings += len(texts)
        options[address] = f"--trace=site{number}={address} " + " ".join(f"v{n}={each}" for n, each in enumerate(arguments))
    assert len(sites) == SITES and min(strings, len(followed)) > SITES / 3
    return options


def test_every_variable_at_sampled_sites(guest):
    assert verified_sites(load(guest, *every_variable_at_sampled_sites().values())) == SITES


@pytest.mark.parametrize("patterns", [12, 15, 200])
def test_many_patterns(guest, patterns):
    gauges = fixture("gauges")
    condition = " || ".join([*(f's ~ "*x{number}*"' for number in range(patterns)), 's ~ "*oil*"'])
    result = guest.probe("--engine=bpf", "-x", gauges, "--json", "--trace", "inspect s=g->label:string",
                         "--where", condition, "--", gauges)
    assert [json.loads(hit)["fields"] for hit in result.lines] == [{"s": "boiler"}]


def test_many_pairs_of_texts(guest):
    gauges = fixture("gauges")
    condition = " || ".join([*(f"s == (g->label + {number}):string" for number in range(1, 20)), "s == (t)"])
    result = guest.probe("--engine=bpf", "-x", gauges, "--json", "--trace", "inspect s=g->label:string t=g->label:string",
                         "--where", f"({condition}) && s == boiler", "--", gauges)
    assert [json.loads(hit)["fields"]["s"] for hit in result.lines] == ["boiler"]


@pytest.mark.also_on("newest")
@pytest.mark.spoils_guest
def test_programs_whose_constants_are_blinded(guest):
    guest.sh("echo 2 >/proc/sys/net/core/bpf_jit_harden")
    options = every_variable_at_sampled_sites()
    # A program then has a third of the room. Whether a site with hundreds of members is drawn depends on libc's build.
    while too_large := re.search(r"only so much in one program\n.* -V (0x\w+)", (result := load(guest, *options.values())).err):
        del options[too_large[1]]
    assert verified_sites(result) == len(options) >= 0.99 * SITES
    test_many_patterns(guest, 200)
    assert verified_sites(load(guest, "--trace", "free%return mem $duration", "--no-inlines")) > 1
