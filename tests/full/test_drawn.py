"""tests/vm/test_drawn.py on more seeds, and on aarch64. It prints the README's figures."""
from harness import BUILD, SOURCES, run, variants
from harness.drawn import Verdicts, judge_chains, judge_signatures
from harness.guest import Guest, arm64_guest


def draw(folder, program, builds, seed, count):
    for build in builds:
        place = folder / f"{program}-{build}-{seed}"
        place.mkdir()
        run("/usr/bin/python3", "-B", SOURCES / f"{program}.py", build, seed, count, cwd=place, timeout=600).ok()
        yield place / program


def judge(folder, boot, signatures, chains, seeds):
    verdicts = Verdicts()
    for seed in seeds:
        (folder / str(seed)).mkdir()
        with_signatures = list(draw(folder / str(seed), "signatures", signatures, seed, 20))
        with_chains = list(draw(folder / str(seed), "chains", chains, seed, 60))
        guest = boot(folder / str(seed))
        try:
            for program in with_signatures:
                judge_signatures(guest, program, verdicts)
            for program in with_chains:
                judge_chains(guest, program, verdicts)
        finally:
            guest.close()
    print(f"\n{verdicts}")
    assert not verdicts.wrong and verdicts.refused("floats") < 0.05
    assert verdicts.refused("parameters") < 0.03 and verdicts.refused("results") < 0.05 and verdicts.refused("stacks") < 0.03


def test_on_x86_64(tmp_path):
    judge(tmp_path, lambda folder: Guest("6.12", [BUILD / "probe", folder], cpus=1), variants("signatures"), variants("chains"), range(2, 5))


def test_on_aarch64(tmp_path):
    judge(tmp_path, lambda folder: arm64_guest("arm64", [folder]), ["arm64-O0", "arm64-O2", "arm64-cxx", "arm64-go"],
          ["arm64", "arm64-large", "arm64-cgo"], range(1, 3))
