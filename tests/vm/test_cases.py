"""The specs in tests/cases record exactly the hits and values that are written there."""
import shlex

import pytest

from harness import LIBC, by_build_id, fixture
from harness.cases import TABLES, cases_by_binary, variants_with_cases
from harness.recording import on_wide_nops, record, refusals, share_of

pytestmark = pytest.mark.guest_files(by_build_id(LIBC), "/usr/bin/objdump")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("program,variant", [
        (program, variant) for program in TABLES
        for variant in share_of(metafunc.config, variants_with_cases(program))])


def test_hits(guest, program, variant):
    faults = []
    for position, (binary, cases) in enumerate(cases_by_binary(program, variant).items()):
        if position:
            guest.sh("reset_guest")
        refused = refusals(binary, [case.spec for case in cases])
        faults += [case.judge_refusal(refused.get(case.spec)) for case in cases]
        left_out = {*refused, *on_wide_nops(guest, binary, [case.spec for case in cases])}
        cases = [case for case in cases if case.spec not in left_out and not case.refused]
        command = shlex.quote(str(fixture(program, variant)))
        recorded = record(guest, binary, [case.spec for case in cases], command)
        faults += [case.judge_hits(recorded[case.spec]) for case in cases]
    if any(faults):
        pytest.fail("\n".join(filter(None, faults)), pytrace=False)
