"""The man pages' examples, the demo, and the completion of installed events."""
import re

import pytest

from harness import BUILD, LIBC, ROOT, SOURCES, by_build_id, fixture
from harness.manual import PAGES, examples, steady

SAMPLES = [fixture("orders"), fixture("shop", "gcc-O1"), fixture("ledger", "rust-O1"), fixture("tank", "go"),
           fixture("markers"), fixture("values"), fixture("loops", "gcc-O0"), fixture("service"),
           fixture("tills"), fixture("journeys"), fixture("results", "go-stripped"),
           fixture("pantry"), fixture("larder", "rust-2021-O0"), fixture("cellar", "go"), fixture("porter"),
           fixture("kitchen"), fixture("relay")]


@pytest.mark.guest_files(by_build_id(LIBC))
@pytest.mark.parametrize("page, commands, shown", [pytest.param(page, commands, shown, id=f"{page.name}:{number}")
                                                   for page in PAGES for number, commands, shown in examples(page)])
def test_example(guest, page, commands, shown):
    if guest.kernel == "5.10" and re.search("--profile|--watch", commands):
        pytest.skip("it takes Linux 5.15")
    sources = " ".join(f"{SOURCES}/{sample.name}.*" for sample in SAMPLES)
    written = "".join(f"\ncat {name}" for name in re.findall(r" >(\w+\.\w+)", commands))
    out = guest.sh(f"cp {' '.join(map(str, SAMPLES))} {sources} .\n{{ {commands}{written}\n}} 2>&1")
    assert out or not re.search("--trace|--calls", commands)
    assert shown or "cookbook" not in page.name
    for line in shown:
        assert steady(line.removesuffix("..."), page) in steady(out, page), out


@pytest.mark.guest_files("scripts/demo-tour", "build/demo")
def test_demo(guest):
    out = guest.sh(f"{ROOT}/scripts/demo-tour {BUILD}")
    assert 'depth=9 name="anvil" prio=17 total=77' in out and 'name="bolt" depth=-4' in out
    assert re.search(r"\b7\b.*int score = 0", out) and 'check_out(till="north", code=3) = 13' in out
    assert guest.definitions() == [] and guest.sh("ls $T/instances") == ""


@pytest.mark.guest_files("/bin/bash", "/usr/share/bash-completion/bash_completion", "scripts/completion.bash",
                         "tests/harness/complete")
def test_completion_of_events(guest):
    guest.probe("-x", fixture("units"), "-a", "fee", "-a", "tax").ok()
    assert guest.sh("$ROOT/tests/harness/complete probe -d ''").split() == ["probe_units:fee", "probe_units:tax"]
    assert guest.sh("$ROOT/tests/harness/complete probe -d t").split() == ["tax"]
