"""--print, on samples that the tests start: it needs no probe, and no privilege."""
import json
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import PROBE, fixture, probe, variants

DIALS = fixture("dials")


@contextmanager
def running(program, folder, *mode):
    with subprocess.Popen([program, *mode], cwd=folder, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            try:
                Path(f"/proc/{process.pid}/mem").open("rb").close()
            except PermissionError:
                pytest.skip("this user may not read another process")
            yield process
        finally:
            process.kill()


def printed(process, *expressions, options=()):
    return probe("-p", process.pid, "--json", *options, *(word for each in expressions for word in ("--print", each))).json


@pytest.mark.parametrize("variant", variants("dials"))
def test_the_expression_language(tmp_path, variant):
    with running(fixture("dials", variant), tmp_path) as process:
        hit = printed(process, "panel.level", "name=current->next->name:string", "panel.level * panel.gain >= 1.5", "panel.state", "spare.level",
                      "$list(current, next)->level", "missing->level", "panel.flag", "panel.name[1:3]:string", "at=current:symbol", "optind")
    assert (hit["event"], hit["comm"], hit["tgid"], hit["exact"]) == ("print", "dials", process.pid, True)
    assert list(hit["fields"].items()) == [
        ("level", 3), ("name", "spare"), ("arg3", 1), ("state", "IDLE"), ("level_1", 9), ("level_2", [3, 9]), ("level_3", None),
        ("flag", 1), ("name_1", "ai"), ("at", "panel"), ("optind", 2)]


@pytest.mark.parametrize("program, expected", [
    (fixture("dials_cxx"), {"plant::title": "a title that is too long for the object", "names": ["nut", "anvil"], "sparse": [[5, 50]],
                            "rooms": [[1, []], [2, [20, 21]]], "queue": [*range(64)], "limit": 1.5, "$len(queue)": 100}),
    (fixture("tides_go", "go"), {"main.floods": 7, "main.ports": [["leith", [1, 2]]]}),
    (fixture("tides_rs", "rust-2021-O2"), {"tides_rs::PORTS": [{"Some": "leith"}, "None"]})], ids=["c++", "go", "rust"])
def test_library_types(tmp_path, program, expected):
    with running(program, tmp_path, "wait") as process:
        hit = printed(process, *expected, options=["--pretty"])
    assert list(hit["fields"].values()) == list(expected.values())
    assert hit.get("cut") == (["queue"] if "queue" in expected else None)


def test_several_processes(tmp_path):
    with running(DIALS, tmp_path) as first, running(fixture("dials", "gcc-dwarf4"), tmp_path, "other") as second:
        lines = probe("-p", f"{first.pid},{second.pid}", "--print", "optind").lines
    assert [text.split()[1:] for text in lines] == [[f"dials-{first.pid}", "print", "optind=2"], [f"dials-{second.pid}", "print", "optind=3"]]


@pytest.mark.parametrize("end", ["signal", "exit", "exec"])
def test_an_interval_lasts_as_long_as_the_program(tmp_path, end):
    with running(DIALS, tmp_path, end) as process:
        assert len(probe("-p", process.pid, "--print", "counter", "--interval", "0.1", "--max-hits", 3).lines) == 3
        with subprocess.Popen([PROBE, "-p", str(process.pid), "--json", "--print", "spare.level", "--interval", "0.1"], stdout=subprocess.PIPE) as tool:
            lines = [tool.stdout.readline() for _ in range(2)]
            tool.send_signal(signal.SIGINT) if end == "signal" else (tmp_path / "go").touch()
            lines += tool.stdout.readlines()
    assert tool.returncode == 0 and {json.loads(text)["fields"]["level"] for text in lines} == {9}


@pytest.mark.parametrize("expression, reason", [("pannel", "not a global variable"), ("own", "each thread"), ("panel.levle", "did you mean 'level'"),
                                                ("%ax", "each thread")])
def test_refusals(tmp_path, expression, reason):
    with running(DIALS, tmp_path) as process:
        probe("-p", process.pid, "--print", expression).refused(reason)


@pytest.mark.parametrize("words, reason", [
    (["-x", DIALS, "--print", "counter"], "name one with -p"), (["--print", "jiffies", "--max-hits", 2], "--interval"),
    (["-x", DIALS, "--watch", "counter"], "running program"), (["--watch", "jiffies", "--engine=tracefs"], "takes BPF")])
def test_misuse(words, reason):
    probe(*words).refused(reason, status=2)
