"""make install and make deb, with gcc, clang and Debian's hardening flags."""
import re
import shutil

import pytest

from harness import ROOT, fixture, run

INSTALLED = ["bin/probe", "share/bash-completion/completions/probe", "share/man/man1/probe.1",
             "share/man/man7/probe-cookbook.7", "share/man/man7/probe-spec.7"]


@pytest.fixture
def checkout(tmp_path):
    return shutil.copytree(ROOT, tmp_path / "checkout", ignore=shutil.ignore_patterns("build", ".git"))


def make(checkout, *arguments, **options):
    return run("make", "-s", "-j2", *arguments, cwd=checkout, timeout=900, **options).ok()


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def assert_hardened_and_working(program):
    assert "depth=%si:s32" in run(program, "-x", fixture("orders"), "-D", "ship depth").lines[0]
    dynamic = run("readelf", "-W", "--dynamic", "--dyn-syms", program).ok().out
    assert all(sign in dynamic for sign in ("BIND_NOW", "PIE", "__stack_chk_fail"))


def test_install_and_uninstall_with_clang(checkout, tmp_path):
    exported = run("dpkg-buildflags", "--dump", env={"DEB_BUILD_MAINT_OPTIONS": "hardening=+all"}).lines
    places = [f"DESTDIR={tmp_path}/the stage", "PREFIX=/opt/probe"]
    prefix = tmp_path / "the stage/opt/probe"
    make(checkout, "install", *places, env={"CC": "clang", **dict(text.split("=", 1) for text in exported)})
    assert files(prefix) == INSTALLED
    checkout = checkout.rename(tmp_path / "elsewhere")
    assert_hardened_and_working(prefix / "bin/probe")
    assert "clang" in run("readelf", "-p", ".comment", prefix / "bin/probe").ok().out
    make(checkout, "uninstall", *places)
    assert files(prefix) == []


def test_debian_package(checkout, tmp_path):
    make(checkout, "deb")
    (built,) = checkout.glob("build/probe_*.deb")
    package = shutil.move(built, tmp_path)
    shutil.rmtree(checkout)
    run("dpkg-deb", "-x", package, tmp_path / "root").ok()
    program = tmp_path / "root/usr/bin/probe"
    assert set(INSTALLED) <= {name.removesuffix(".gz") for name in files(tmp_path / "root/usr")}
    assert_hardened_and_working(program)
    depends = set(re.findall(r"(?:^|, )([\w.+-]+)", run("dpkg-deb", "-f", package, "Depends").ok().out))
    for library in re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", program).out):
        owners = {text.split(":")[0] for text in run("dpkg", "-S", f"*/{library}").lines}
        assert owners & depends, library
