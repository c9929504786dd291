"""Collects the tests that are not written in Python, and lends each guest test the one guest."""
import os
import re

import pytest

from harness import BUILD, FIXTURES, ROOT, SOURCES
from harness.guest import Guest
from harness.programs import GuestFile, UnitProgram


def pytest_addoption(parser):
    parser.addoption("--kernel", default="6.12", choices=["5.10", "6.1", "6.12", "6.18", "newest"])
    parser.addoption("--cpus", default=1, type=int)
    parser.addoption("--every-variant", action="store_true", help="over the two kernels")
    parser.addoption("--only-marked", action="store_true", help="only the tests that ask for this kernel")


def pytest_collect_file(file_path, parent):
    kind = file_path.parent.name, file_path.suffix
    if kind == ("unit", ".c"):
        return UnitProgram.from_parent(parent, path=file_path)
    if kind in (("vm", ".c"), ("vm", ".sh")):
        return GuestFile.from_parent(parent, path=file_path)
    return None


def machine_of(item):
    """Whether its guest's clock counts instructions, and how many CPUs it has."""
    if item.get_closest_marker("instruction_clock"):
        return True, 1
    return False, 2 if item.get_closest_marker("two_cpus") else item.config.getoption("cpus")


def pytest_collection_modifyitems(config, items):
    if config.getoption("only_marked"):
        items[:] = [item for item in items
                    if any(config.getoption("kernel") in mark.args for mark in item.iter_markers("also_on"))]
    items.sort(key=lambda item: (bool(item.get_closest_marker("spoils_guest")), machine_of(item)))


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """Keeps the user's caches and servers out of the tests, and tells a sanitizer's exit apart."""
    os.environ.pop("DEBUGINFOD_URLS", None)
    os.environ.setdefault("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
    os.environ.setdefault("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
    os.environ.update(
        HOME=str(tmp_path_factory.mktemp("home")),
        PROBE_CACHE_DIR=str(tmp_path_factory.mktemp("cache")),
        PROBE_FIXTURES=str(FIXTURES),
        ASAN_OPTIONS="exitcode=99",
        UBSAN_OPTIONS="exitcode=99:print_stacktrace=1",
        G_SLICE="always-malloc",
        G_DEBUG="fatal-criticals",
        LC_ALL="C.UTF-8",
    )


@pytest.fixture(scope="session")
def kernel(request):
    return request.config.getoption("kernel")


class Lender:
    """Boots a guest on first need, and again when the last one was spoiled, died or is another machine."""

    def __init__(self, kernel, files):
        self.kernel, self.files, self.guest = kernel, files, None

    def get(self, instruction_clock, cpus):
        if self.guest and self.guest.process.poll() is not None:
            self.guest = None
        if self.guest and (self.guest.instruction_clock, self.guest.cpus) != (instruction_clock, cpus):
            self.discard()
        self.guest = self.guest or Guest(self.kernel, self.files, cpus, instruction_clock)
        return self.guest

    def discard(self):
        if self.guest:
            self.guest.close()
        self.guest = None


@pytest.fixture(scope="session")
def lender(request, kernel):
    usual = [BUILD / "probe", BUILD / "tests/vm", FIXTURES, SOURCES, ROOT / "tests/vm"]
    asked = {file for item in request.session.items
             for mark in item.iter_markers("guest_files") for file in mark.args}
    files = [ROOT / (file(kernel) if callable(file) else file) for file in asked]
    files += [path for path in usual if path.exists()]
    lender = Lender(kernel, files)
    yield lender
    lender.discard()


@pytest.fixture(params=["bpf", "tracefs"])
def engine(request, guest, monkeypatch):
    """Has every trace and count of the test run on that engine."""
    run = guest.run
    monkeypatch.setattr(guest, "run", lambda script, **options: run(
        re.sub(r"--(trace|count|calls|from)\b", rf"--engine={request.param} \g<0>", script), **options))
    return request.param


def numbers(version):
    return [int(part) for part in version.split(".")]


@pytest.fixture
def guest(request, lender):
    """The guest, with no probes, no state, no other processes and an empty working folder."""
    for mark in request.node.iter_markers("from_linux"):
        if lender.kernel != "newest" and numbers(lender.kernel) < numbers(mark.args[0]):
            pytest.skip(f"it takes Linux {mark.args[0]}")
    guest = lender.get(*machine_of(request.node))
    yield guest
    spoiled = request.node.get_closest_marker("spoils_guest") or guest.process.poll() is not None
    if spoiled or guest.run("reset_guest").status:
        lender.discard()
