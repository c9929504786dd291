"""A short, seeded run of each fuzz target. scripts/fuzz does the long ones."""
import pytest

from harness import BUILD, ROOT, run, seeds

RUNS = { "binary": 300}


@pytest.mark.parametrize("target", sorted({path.stem for path in ROOT.glob("tests/fuzz/*.c")} - {"replay"}))
def test_replay(target, tmp_path):
    inputs = seeds.write(target, tmp_path)
    runs = RUNS.get(target, 5000)
    result = run(BUILD / "asan/tests/fuzz" / target, runs, *inputs, timeout=600)
    assert result.lines == [f"{runs + len(inputs)} runs"]
