"""A value whose location the compiler got wrong in a known way is refused, and its neighbours are not."""
import pytest

from harness import fixture, probe

PROGRAM = fixture("misplaced", "assembled")


@pytest.mark.parametrize("line,name,reason", [
    (12, "groups", "used for others"),
    (21, "once", "stack address"),
    (33, "size", "inlined function may have changed"),
    (42, "depth", "old copy"),
    (51, "letter", "already been assigned"),
    (62, "length", "yet to be assigned"),
])
def test_false_value_is_refused(line, name, reason):
    probe("-x", PROGRAM, "-D", f"misplaced.c:{line} {name}").refused(reason)


@pytest.mark.parametrize("line,name,fetch", [
    (11, "groups", "%r13"),
    (12, "kept", "%r12"),
    (21, "slot", "%sp"),
    (31, "size", "\\0"),
    (33, "flags", "\\0"),
    (43, "depth", "%bx"),
    (42, "width", "-12(%sp)"),
    (52, "letter", "%ax"),
    (63, "length", "%bx"),
])
def test_true_value_is_kept(line, name, fetch):
    assert f" {name}={fetch}:" in probe("-x", PROGRAM, "-D", f"misplaced.c:{line} {name}").lines[0]
