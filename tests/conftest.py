"""Collects the tests that are not written in Python, and lends each guest test the one guest."""
import os
import re
import zlib

import pytest

from harness import BUILD, FIXTURES, ROOT, SOURCES
from harness.guest import Guest
from harness.programs import GuestFile, UnitProgram


def pytest_addoption(parser):
    parser.addoption("--kernel", default="6.12", choices=["5.10", "6.1", "6.12", "6.18", "newest"])
    parser.addoption("--cpus", default=1, type=int)
    parser.addoption("--every-variant", action="store_true", help="over the two kernels")
    parser.addoption("--half", action="store_true", help="leave the other guest tests to the other kernel")


def pytest_collect_file(file_path, parent):
    kind = file_path.parent.name, file_path.suffix
    if kind == ("unit", ".c"):
        return UnitProgram.from_parent(parent, path=file_path)
    if kind in (("vm", ".c"), ("vm", ".sh")):
        return GuestFile.from_parent(parent, path=file_path)
    return None


def is_this_kernels(config, item):
    """Tests of hits have shared their variants out already."""
    return item.originalname == "test_hits" or \
        zlib.crc32(item.nodeid.encode()) % 2 == (config.getoption("kernel") == "6.1")


def pytest_collection_modifyitems(config, items):
    if config.getoption("half"):
        items[:] = [item for item in items if is_this_kernels(config, item)]
    items.sort(key=lambda item: bool(item.get_closest_marker("spoils_guest")))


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
    """Boots a guest on first need, and again when the last one was spoiled or died."""

    def __init__(self, kernel, files, cpus=1):
        self.kernel, self.files, self.cpus, self.guest = kernel, files, cpus, None

    def get(self):
        if self.guest and self.guest.process.poll() is not None:
            self.guest = None
        self.guest = self.guest or Guest(self.kernel, self.files, self.cpus)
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
    lender = Lender(kernel, files, request.config.getoption("cpus"))
    yield lender
    lender.discard()


@pytest.fixture(params=["bpf", "tracefs"])
def engine(request, guest, monkeypatch):
    """Has every trace and count of the test run on that engine."""
    run = guest.run
    monkeypatch.setattr(guest, "run", lambda script, **options: run(
        re.sub(r"--(trace|count|calls)\b", rf"--engine={request.param} \g<0>", script), **options))
    return request.param


@pytest.fixture
def guest(request, lender):
    """The guest, with no probes, no state, no other processes and an empty working folder."""
    guest = lender.get()
    yield guest
    spoiled = request.node.get_closest_marker("spoils_guest") or guest.process.poll() is not None
    if spoiled or guest.run("reset_guest").status:
        lender.discard()
