"""In each build of a fixture, probes record what the fixture itself prints (see witness.py).

A count or a value may never be false. Optimised code may lack a value, but not the arguments of
a function with the standard calling convention. Every point is probed in every build: an excuse
covers one outcome at one place, and anything else there is still a fault.
"""
import re
import shlex
from collections import Counter

import pytest

from harness import SOURCES, fixture, run, variants
from harness.recording import difference, record, refusals, share_of
from harness.witness import COMMENT, true_points

WITNESSES = {source.stem: source.name for source in sorted(SOURCES.glob("*.*"))
             if COMMENT.search(source.read_text(errors="replace"))}
UNOPTIMISED = r"-O0|noopt"
OPTIMISED = rf"^(?!.*({UNOPTIMISED}))"
OPTIMISED_CLANG = r"clang-(?!O0)|dwo-clang"

# Refusals that are right: program, variants, place, expressions or None for the place, the reason.
REFUSED = [
    # clang gives no location for these pieces of structures that are passed in registers.
    ("frames", OPTIMISED_CLANG, "packed", "q.b t.x t.y q.d f.low f.middle f.high f.bytes[2]", "it is optimised out"),
    ("frames", OPTIMISED_CLANG, "floats", "m.limit", "it is optimised out"),
    # gcc gives no location for these pieces of a structure that is passed on the stack.
    ("frames", r"gcc-(?!O0)", "by_value", "in.cell[0] in.cell[4]", "it is optimised out here"),
    # clang does not say which block a static variable belongs to.
    ("locals", r"clang", r"locals\.c:(89|92|94)", "n", "it is ambiguous: a block has a static of that name"),
    ("types", r"gcc-lto", "globals", "fixed[1]", "or is optimised out"),
    # clang merges the two copies into code that belongs to neither.
    ("joins", OPTIMISED_CLANG, "finish", None, "function 'finish' was not found"),
    ("joins", OPTIMISED, "quoted", None, "starts at the head of a loop or at another jump's target"),
    ("inlines", OPTIMISED, "clamp%return", None, "is inlined in 2 places"),
    ("splits", OPTIMISED, "lookup%return", None, "is inlined in 2 places"),
    ("entries", OPTIMISED, "through%return", None, "it ends in a tail call to unknown code"),
    ("throws", r"-O2", "tail%return", None, "it ends in a tail call to guarded"),
]
# Where the line table lacks a row on some path: program, variants, place, the most hits that are lost.
LOST = [
    # clang merges the two calls in charge() into one that belongs to neither.
    ("inlines", OPTIMISED_CLANG, r"note|inlines\.c:12", 4),
    # A path to this return has no statement row. At -O1 neither of those that are taken has.
    ("steps", r"gcc-O1", r"steps\.c:42", 2),
    ("steps", r"gcc-(O2|dwarf4)", r"steps\.c:42", 1),
]
# Where the compiler's description is false: program, variants, place, expression, the value it gives.
FALSE = [
    # gcc gives the variable's first value as its DW_AT_const_value.
    ("steps", r"gcc-Og", r"steps\.c:42", "found", -1),
]
# In one optimised build: how many lines may have no statement row, and how many values may be
# refused or missing from some hit. That is the most with Debian 12's compilers, and a little more.
MAX_ROWLESS = 3
MAX_LACKING = {"depot": 1, "entries": 1, "frames": 9, "halves": 1, "harbour": 2, "inlines": 12, "joins": 1,
               "locals": 20, "splits": 5, "steps": 4, "throws": 2, "types": 6, "zoo": 5}


def pytest_generate_tests(metafunc):
    metafunc.parametrize("program,variant", [
        (program, variant) for program in WITNESSES
        for variant in share_of(metafunc.config, [each for each in variants(program) if each != "symtab"])])


def excuses(table, program, variant, point):
    return [rest for name, builds, place, *rest in table
            if name == program and re.search(builds, variant) and re.fullmatch(place, point.place)]


def is_right_refusal(program, variant, point, expression, message):
    return any(reason in message and (expression in expressions.split() if expressions else expression is None)
               for expressions, reason in excuses(REFUSED, program, variant, point))


def is_rowless(binary, point, message):
    """Whether probe finds no code for the line, and readelf no statement row."""
    if point.kind != "see" or f"there is no code at {point.place} " not in message:
        return False
    file, line = point.place.split(":")
    table = run("readelf", "-W", "--debug-dump=decodedline", binary).ok().out
    lines = re.findall(rf"^(?:\S*/)?{re.escape(file)} +(\d+) .* x$", table, re.M)
    return bool(lines) and line not in lines


def may_lack(point, variant):
    return not re.search(UNOPTIMISED, variant) and not (point.opaque and point.kind != "see")


def choose_specs(program, variant, faults, excused):
    """Returns each point that can be probed, with the expressions that can be fetched there."""
    binary, points, chosen = fixture(program, variant), true_points(WITNESSES[program]), []
    refused = refusals(binary, [point.spec(point.expressions) for point in points])
    for point in points:
        reasons = {}
        if point.spec(point.expressions) in refused:
            reasons = refusals(binary, [point.place, *(point.spec([each]) for each in point.expressions)])
        if reason := reasons.get(point.place):
            if is_right_refusal(program, variant, point, None, reason):
                excused["refused places"] += 1
            elif not re.search(UNOPTIMISED, variant) and is_rowless(binary, point, reason):
                excused["rowless lines"] += 1
            else:
                faults.append(f"{point.place}: {reason.strip()}")
            continue
        for each in point.expressions:
            if not (reason := reasons.get(point.spec([each]))):
                continue
            if is_right_refusal(program, variant, point, each, reason):
                excused["refused values"] += 1
            elif may_lack(point, variant):
                excused["lacking values"] += 1
            else:
                faults.append(f"{point.spec([each])}: {reason.strip()}")
        chosen.append((point, [each for each in point.expressions if point.spec([each]) not in reasons]))
    return chosen


def are_among(true_hits, hits):
    """Whether the hits are some of the true ones, in their order."""
    rest = iter(true_hits)
    return all(any(all(true[name] == hit[name] for name in true if name in hit) for true in rest) for hit in hits)


def judge_hits(program, variant, point, expressions, hits, faults, excused):
    if lost := len(point.hits) - len(hits):
        if any(0 < lost <= most for most, in excuses(LOST, program, variant, point)) and are_among(point.hits, hits):
            excused["short counts"] += 1
        else:
            faults.append(f"{point.spec(expressions)}: {difference(point.hits, hits)}")
        return
    for each in expressions:
        field = point.field(each)
        if not (fault := difference([{field: hit[field]} for hit in point.hits], hits, may_lack(point, variant))):
            excused["lacking values"] += any(field not in hit for hit in hits)
        elif any(each == name and all(hit.get(field) == value for hit in hits)
                 for name, value in excuses(FALSE, program, variant, point)):
            excused["false values"] += 1
        else:
            faults.append(f"{point.spec([each])}: {fault}")


def test_hits(guest, program, variant):
    binary, faults, excused = fixture(program, variant), [], Counter()
    chosen = choose_specs(program, variant, faults, excused)
    specs = [point.spec(expressions) for point, expressions in chosen]
    recorded = record(guest, binary, specs, shlex.quote(str(binary)))
    for (point, expressions), spec in zip(chosen, specs):
        judge_hits(program, variant, point, expressions, recorded[spec], faults, excused)
    print("excused:", dict(+excused))
    for kind, most in ("rowless lines", MAX_ROWLESS), ("lacking values", MAX_LACKING.get(program, 0)):
        if excused[kind] > most:
            faults.append(f"{excused[kind]} {kind}, not at most {most}")
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)
