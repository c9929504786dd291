"""On a seeded sample of functions and lines, probe's sites are gdb's, or a rule says why not.

Sites are compared by the copy of the function that holds them, because gdb skips prologues, and
keeps one address of a line in each block.
"""
import json
import re
import subprocess
from collections import Counter

import pytest

from harness import BUILD, ROOT, run, unpacked

TARGETS = {
    "python": ("-x", "python3.11-dbg", "usr/bin/python3.11d"),
    "vmlinux": ("-k", "linux-image-6.12-cloud-amd64-dbg", "usr/lib/debug/boot/vmlinux-*"),
}


def rows_of(binary, places):
    """The addresses that readelf's line table gives for each FILE:LINE."""
    rows = {place.rpartition("/")[2]: set() for place in places}
    with subprocess.Popen(["readelf", "-W", "--debug-dump=decodedline", binary], text=True,
                          stdout=subprocess.PIPE) as readelf:
        for words in map(str.split, readelf.stdout):
            if len(words) >= 3 and (found := rows.get(f"{words[0].rpartition('/')[2]}:{words[1]}")) is not None:
                found.add(int(words[2], 0))
    return {place: rows[place.rpartition("/")[2]] for place in places}


def lies_within(inner, outer):
    if not inner or not outer or inner == outer:
        return False
    (start, end), (low, high) = ([int(edge, 16) for edge in copy.split("-")] for copy in (inner, outer))
    return low <= start and end <= high


def count_in(symbol, sites):
    return sum(site["symbol"] == symbol for site in sites)


def has_entry_outside_ranges(entry, symbol):
    """Such a site is in no copy that gdb knows, or in one that has a site already."""
    copies = [site["copy"] for site in entry["probe"] if site["symbol"] == symbol]
    return None in copies or (len(set(copies)) < len(copies) == count_in(symbol, entry["gdb"]))


def line_of(entry):
    return int(entry["place"].rpartition(":")[2])


def why_only_gdb(entry, site, rows):
    is_entry = rows is None or site["opened_by"] == [line_of(entry)]
    if is_entry and re.search(r"\.(part|cold)\b", site["symbol"]):
        return "gdb counts a .part or .cold as an entry"
    if rows is None and has_entry_outside_ranges(entry, site["symbol"]):
        return "gdb ignores an inlined copy's DW_AT_entry_pc, and enters it at its lowest instruction"
    if rows is None and any(lies_within(site["copy"], each["copy"]) for each in entry["probe"]):
        return "gdb counts a .part that was inlined back into its function"
    if rows is None and any(each["address"] == site["jumps_to"] for each in entry["probe"]):
        return "gdb counts a copy that is only a jump into another, and then that one too"
    if rows is not None and site["line"] != line_of(entry):
        return "gdb slides to another line"
    if re.search(r"init text|loop|blacklist|kernel patches|left out", entry["message"]):
        return "probe says why the place cannot be probed"
    if rows is not None and "is ambiguous: it could be" in entry["message"]:
        return "gdb takes every file whose path ends so, and probe asks which"
    return None


def why_only_probe(entry, site, rows):
    if rows is None and site["inlined"] and site["copy"] is None:
        return "gdb drops an inlined copy whose entry is an empty range"
    if rows is None and any(lies_within(each["copy"], site["copy"]) for each in entry["gdb"]):
        return "gdb enters a copy at a .part that was inlined back into it"
    if rows is not None and site["address"] in rows:
        return "gdb drops a row that readelf shows"
    if rows is not None and rows.intersection(site["jump_labels"]):
        return "gdb drops a row at a jump label, from which probe moves to a neighbour"
    if rows is not None and line_of(entry) in site["opened_by"]:
        return "gdb misses a line that has no row, but declares the function or calls the inlined copy"
    return None


def verdicts(entry, rows):
    """Yields the rule for each difference, or the difference itself where there is none."""
    theirs, ours = ({site["copy"] for site in entry[tool]} - {None} for tool in ("gdb", "probe"))
    shared = {site["address"] for site in entry["gdb"]} & {site["address"] for site in entry["probe"]}
    for site in entry["gdb"]:
        if site["copy"] not in ours and site["address"] not in shared:
            yield why_only_gdb(entry, site, rows) or f"! {entry['place']}: only gdb has {site}"
    for site in entry["probe"]:
        if site["copy"] not in theirs and site["address"] not in shared:
            yield why_only_probe(entry, site, rows) or f"! {entry['place']}: only probe has {site}"


@pytest.mark.parametrize("target", TARGETS)
def test_sites_agree_with_gdb(target):
    option, binary = TARGETS[target][0], unpacked(*TARGETS[target][1:])
    path = BUILD / f"gdb-{target}.json"
    run("gdb", "-nx", "-batch", "-iex", "set auto-load off", "-x", ROOT / "tests/full/gdb_sites.py", binary,
        env={"TARGET": json.dumps([str(BUILD / "probe"), option, str(binary)]), "REPORT": path},
        timeout=3600).ok()
    report = json.loads(path.read_text())
    rows = rows_of(binary, [entry["place"] for entry in report["lines"]])
    unexplained = []
    for kind, entries in report.items():
        tally = Counter(verdict for entry in entries
                        for verdict in set(verdicts(entry, rows.get(entry["place"]))) or ["agree"])
        unexplained += [verdict for verdict in tally if verdict.startswith("!")]
        print(f"\n{target}, {len(entries)} {kind}:",
              {verdict: count for verdict, count in tally.items() if verdict not in unexplained})
        assert len(entries) >= 300 and tally["agree"] > len(entries) * 2 / 3
    if unexplained:
        pytest.fail("\n".join(unexplained[:50]), pytrace=False)
