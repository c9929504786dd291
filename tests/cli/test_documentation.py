"""--help, the man pages and bash completion."""
import re
import shutil

import pytest

from harness import PROBE, ROOT, SOURCES, fixture, probe, run
from harness.manual import PAGES, long_options, plain

ORDERS = fixture("orders")


def complete(*words, **options):
    return sorted(run(ROOT / "tests/harness/complete", PROBE, *words, **options).lines)


def test_help_manual_and_completion_name_the_same_options():
    described = "\n".join(re.findall(r"^\.T[PQ].*\n(.*)", plain(PAGES[0].read_text()), re.M))
    in_help = long_options(probe("--help").ok().out)
    assert len(in_help) > 30
    assert in_help == long_options(described.replace('"', "")) == set(complete("--"))


def test_the_options_in_help_exist():
    for option in long_options(probe("--help").ok().out):
        # The unknown option keeps the command from doing anything.
        value = {"--returns": "auto", "--engine": "auto", "--format": "lcov", "--sort": "max"}.get(option, "1")
        result = probe(option, value, "--no-such-option")
        assert result.status == 0 or "no-such-option" in result.err, str(result)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_mandoc_has_no_complaint(page):
    assert run("mandoc", "-Tlint", page).lines == []


def test_version():
    version = re.search(r"^VERSION := (\S+)", (ROOT / "Makefile").read_text(), re.M)[1]
    assert probe("--version").lines == [f"probe {version}"]


@pytest.mark.parametrize("words,expected", [
    (["--no-i"], ["--no-inlines"]),
    (["--returns", "i"], ["instructions"]),
    (["-x", ORDERS, "sh"], ["ship"]),
    ([f"--exec={ORDERS}", "-L", "ma"], ["main"]),
    ([ORDERS, "--trace", "sh"], ["ship"]),
    (["-x", ORDERS, "ship", "de"], ["depth"]),
    (["-x", ORDERS, "-D", "'ship it tot"], ["ship it total"]),
    (["-x", ORDERS, "-s", SOURCES, "-L", "ord"], ["orders.c"]),
    (["-x", fixture("units"), "rate@"], ["rate@units_a.c", "rate@units_b.c"]),
    (["-x", fixture("markers"), "'%sdt_shop:s"], ["%sdt_shop:sale"]),
    (["-x", "/nonexistent", "sh"], []),
], ids=lambda value: str(value[-1]) if value else "")
def test_completion(words, expected, tmp_path):
    assert complete(*words, cwd=tmp_path) == expected


def test_completion_runs_nothing_from_a_binary(tmp_path):
    shutil.copy(fixture("units", "symtab"), tmp_path)
    run("objcopy", "--redefine-sym", "fee=fee$(>ran)", "units", cwd=tmp_path).ok()
    assert complete("-x", "./units", "fee", cwd=tmp_path) == [r"fee\$\(\>ran\)"]
    assert not (tmp_path / "ran").exists()
