"""In each build of a fixture, probes record what the fixture itself prints (see witness.py).

A count or a value may never be false. Optimised code may lack a value, but not the arguments of
a function with the standard calling convention.
"""
import re
import shlex

import pytest

from harness import SOURCES, fixture, variants
from harness.recording import difference, record, refusals, share_of
from harness.witness import COMMENT, true_points

WITNESSES = {source.stem: source.name for source in sorted(SOURCES.glob("*.*"))
             if COMMENT.search(source.read_text(errors="replace"))}
UNOPTIMISED = r"-O0|noopt"
GOOD_REFUSALS = {"enter": r"loop", "see": r"no code", "leave": r"inlined|tail"}

# Where the compiler's own description is missing or false: program, variants, place, expressions.
UNDESCRIBED = [
    ("frames", r"clang-(?!O0)|dwo-clang", "packed", "q.b q.a t.x t.y q.d f.low f.middle f.high f.bytes[2]"),
    ("frames", r"clang-(?!O0)|dwo-clang", "floats", "m.limit"),
    ("frames", r"gcc-(?!O0)", "by_value", "in.cell[0] in.cell[4]"),
    # clang merges the two calls in charge() into one that belongs to neither.
    ("inlines", r"clang-(?!O0)|dwo-clang", r"note|inlines\.c:12", None),
    # clang does not say which block a static variable belongs to.
    ("locals", r"clang", r"locals\.c:(89|92|94)", "n"),
    # The unrolled turns share one row.
    ("locals", r"clang-thinlto", r"locals\.c:120", None),
    # These inlined copies have lost all their statement rows.
    ("halves", r"gcc-lto", r"halves\.c:24", None),
    # clang merges the two copies into code that belongs to neither.
    ("joins", r"clang", "finish", None),
    ("types", r"gcc-lto", "globals", "fixed[1]"),
    # gcc calls this variable a constant.
    ("steps", r"gcc-Og", r"steps\.c:\d+", "found"),
    # One path to this return has no statement row.
    ("steps", r"gcc-(O1|O2|dwarf4)", r"steps\.c:42", None),
]


def pytest_generate_tests(metafunc):
    metafunc.parametrize("program,variant", [
        (program, variant) for program in WITNESSES
        for variant in share_of(metafunc.config, [each for each in variants(program) if each != "symtab"])])


def described(program, variant, point):
    """The point's expressions that this build describes, or None if not even the point is."""
    expressions = point.expressions
    for name, builds, place, left_out in UNDESCRIBED:
        if name == program and re.search(builds, variant) and re.fullmatch(place, point.place):
            if left_out is None:
                return None
            expressions = [each for each in expressions if each not in left_out.split()]
    return expressions


def choose_specs(binary, wanted, optimised, faults):
    """Returns each point that can be probed, with the expressions that can be fetched there."""
    chosen = []
    refused = refusals(binary, [point.spec(expressions) for point, expressions in wanted])
    for point, expressions in wanted:
        if point.spec(expressions) in refused:
            reasons = refusals(binary, [point.place, *(point.spec([each]) for each in expressions)])
            if point.place in reasons:
                if not (optimised and re.search(GOOD_REFUSALS[point.kind], reasons[point.place])):
                    faults.append(f"{point.place}: {reasons[point.place].strip()}")
                continue
            if not may_lack(point, optimised):
                faults += [f"{spec}: {reason.strip()}" for spec, reason in reasons.items()]
            expressions = [each for each in expressions if point.spec([each]) not in reasons]
        chosen.append((point, expressions))
    return chosen


def may_lack(point, optimised):
    return optimised and not (point.opaque and point.kind != "see")


def test_hits(guest, program, variant):
    binary, optimised = fixture(program, variant), not re.search(UNOPTIMISED, variant)
    wanted = [(point, expressions) for point in true_points(WITNESSES[program])
              if (expressions := described(program, variant, point)) is not None]
    faults = []
    chosen = choose_specs(binary, wanted, optimised, faults)
    specs = [point.spec(expressions) for point, expressions in chosen]
    recorded = record(guest, binary, specs, shlex.quote(str(binary)))
    for (point, expressions), spec in zip(chosen, specs):
        hits = recorded[spec]
        for each in expressions if len(hits) == len(point.hits) and expressions else [None]:
            expected = [{point.field(each): hit[point.field(each)]} if each else {}
                        for hit in point.hits]
            if fault := difference(expected, hits, may_lack(point, optimised)):
                faults.append(f"{point.spec([each] if each else expressions)}: {fault}")
    if 2 * sum(len(got) for _, got in chosen) < sum(len(asked) for _, asked in wanted):
        faults.append("most expressions were refused")
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)
