"""Under the sanitizers, each spec in tests/cases resolves, or is refused for the stated reason."""
import pytest

from harness import PROBE
from harness.cases import TABLES, cases_by_binary, variants_with_cases
from harness.recording import refusals


@pytest.mark.parametrize("program,variant", [
    (program, variant) for program in TABLES for variant in variants_with_cases(program)])
def test_resolves(program, variant):
    faults = []
    for binary, cases in cases_by_binary(program, variant).items():
        certain = [case.spec for case in cases if not case.refused and not case.or_refuse]
        refused = refusals(binary, certain, PROBE)
        for case in cases:
            if case.spec not in certain:
                refused |= refusals(binary, [case.spec], PROBE)
            faults.append(case.judge_refusal(refused.get(case.spec)))
    if any(faults):
        pytest.fail("\n".join(filter(None, faults)), pytrace=False)
