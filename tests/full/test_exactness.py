"""Counts in optimised code are as true as the table in probe-spec(7) says (see bench/exactness.py)."""
import re

import pytest

from bench.exactness import BUILDS, PROGRAMS, columns, judge_build, share, true_counts
from harness import BUILD, ROOT, run

# By how many percentage points a share may be below the manual's. The runs are repeatable, so this
# is only for rounding and for Debian's updates: about 3 functions, 30 lines, 100 exact events, and
# 7 wrong ones among those.
SLACK = {"functions right": 0.3, "lines right": 0.3, "called exact": 1.0, "of those, right": 0.1}
# "The 1,200 functions and 11,000 lines", of which "up to a fifth of those lines are refused".
FUNCTIONS, LINES, LINES_ACCEPTED = 1200, 11000, 4 / 5
# About 1 function in 100 is refused.
FUNCTIONS_ACCEPTED = 0.98


def promised():
    """Maps a row's title, such as `gcc 12 -O2`, to its percentages."""
    manual = (ROOT / "man/probe-spec.7").read_text().replace("\\-", "-")
    return {title: [float(figure) for figure in figures.replace("%", "").split()]
            for title, figures in re.findall(r"^(\w+ \d+ -O.*?)((?: +[\d.]+%){4})$", manual, re.M)}


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("exactness")


@pytest.fixture(scope="module")
def truths(work):
    return [true_counts(program, work) for program in PROGRAMS]


def test_manual_has_every_build():
    assert sorted(re.sub(r" \d+", "", title) for title in promised()) == sorted(BUILDS)


def test_unoptimised_counts_agree_with_gcov(truths):
    """The other specs are not judged, so a fault at -O0 would hide as a smaller sample."""
    specs = [spec for truth in truths for spec in truth]
    functions = sum("@" in spec for spec in specs)
    print(f"\n{functions:,} functions, {len(specs) - functions:,} lines")
    # The manual rounds them.
    assert round(functions, -2) >= FUNCTIONS and round(len(specs) - functions, -3) >= LINES


@pytest.mark.parametrize("compiler", BUILDS)
def test_shares_are_the_manuals(compiler, truths, work):
    name, flags = compiler.split(maxsplit=1)
    title = f"{name} {run(name, '-dumpversion').lines[0].partition('.')[0]} {flags}"
    if title not in promised():
        pytest.skip(f"the manual has no figures for {title}")
    path = BUILD / f"inexact {compiler}.txt".replace(" ", "_")
    with open(path, "w") as log:
        measured = columns(judge_build(compiler, truths, work, log))
    print(f"\n{title}:", {column: share(part) for column, part in measured.items()})
    short = [f"{column}: {share(part)}, not {figure}%"
             for (column, part), figure in zip(measured.items(), promised()[title])
             if 100 * sum(part) / len(part) < figure - SLACK[column]]
    assert not short, f"the wrong counts are in {path}"
    # A refusal is neither right nor wrong, so refusing more would raise every share.
    specs = [spec for truth in truths for spec in truth]
    assert len(measured["functions right"]) >= FUNCTIONS_ACCEPTED * sum("@" in spec for spec in specs)
    assert len(measured["lines right"]) >= LINES_ACCEPTED * sum("@" not in spec for spec in specs)
