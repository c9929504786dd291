"""Where debug files and sources are found, and that those of another build are never used."""
import contextlib
import shutil
import socket
import subprocess
import time
import urllib.request

import pytest

from harness import SOURCES, build_id, by_build_id, fixture, probe, run

RELEASE_1, RELEASE_2 = fixture("service", "debuglink"), fixture("service", "release-2")
DEBUG_FILE = RELEASE_1.with_suffix(".debug")


@pytest.fixture
def stripped(tmp_path):
    (tmp_path / "bin").mkdir()
    return shutil.copy(RELEASE_1, tmp_path / "bin/service")


def put(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def assert_resolves(*arguments, **options):
    assert probe(*arguments, "-D", "handle request", **options).lines[0].endswith(" request=%di:s32")


def test_no_debug_info_says_where_it_looked_and_what_to_do(stripped):
    probe("-x", stripped, "-D", "handle request").refused(
        r"/usr/lib/debug/\.build-id", "service.debug", "DEBUGINFOD_URLS")


@pytest.mark.parametrize("folder", ["", ".debug"])
def test_debuglink(stripped, folder):
    put(DEBUG_FILE, stripped.parent / folder / "service.debug")
    assert_resolves("-x", stripped)


def test_build_id_under_symfs(stripped, tmp_path):
    put(DEBUG_FILE, by_build_id(stripped, tmp_path / "root/usr/lib/debug"))
    assert_resolves("--symfs", tmp_path / "root", "-x", stripped)


def test_another_builds_debug_file_is_not_used(stripped, tmp_path):
    put(RELEASE_2, stripped.parent / "service.debug")
    put(RELEASE_2, by_build_id(stripped, tmp_path / "root/usr/lib/debug"))
    probe("--symfs", tmp_path / "root", "-x", stripped, "-D", "handle request").refused("build")


def test_without_a_build_id_the_checksum_decides(tmp_path):
    shutil.copy(fixture("service", "no-build-id"), tmp_path / "service")
    run("sh", "-ec", "objcopy --only-keep-debug service service.debug; strip service;"
        "objcopy --add-gnu-debuglink=service.debug service", cwd=tmp_path).ok()
    assert_resolves("-x", tmp_path / "service")
    shutil.copy(fixture("service", "release-2-no-build-id"), tmp_path / "service.debug")
    probe("-x", tmp_path / "service", "-D", "handle request").refused("debug")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_stale_or_missing_dwo_is_not_used(tmp_path, compiler):
    build = [compiler, "-g", "-O2", "-w", "-gsplit-dwarf", "-c", SOURCES / "service.c"]
    run(*build, cwd=tmp_path).ok()
    run(compiler, "service.o", "-o", "service", cwd=tmp_path).ok()
    assert_resolves("-x", tmp_path / "service")
    run(*build, "-DRELEASE=2", cwd=tmp_path).ok()
    probe("-x", tmp_path / "service", "-D", "handle request").refused("dwo")
    (tmp_path / "service.dwo").unlink()
    probe("-x", tmp_path / "service", "-D", "handle request").refused("service.dwo")


def test_another_builds_dwz_file_is_not_used(tmp_path):
    for name in ("service", "twin"):
        shutil.copy(fixture("service"), tmp_path / name)
    run("dwz", "-m", tmp_path / "common.debug", "service", "twin", cwd=tmp_path).ok()
    assert_resolves("-x", tmp_path / "service")
    shutil.copy(fixture("units", "dwz").parent / "common.debug", tmp_path)
    probe("-x", tmp_path / "service", "-D", "handle request").refused("common.debug")


@pytest.fixture
def perf_cache(tmp_path):
    """An environment in which perf's cache has a program, with its DWARF, that is since gone."""
    binary, home = shutil.copy(fixture("service"), tmp_path / "service"), {"HOME": tmp_path}
    run("perf", "buildid-cache", "--add", binary, env=home).ok()
    binary.unlink()
    return binary, home


def test_perfs_cache_supplies_a_debug_file(perf_cache):
    binary, home = perf_cache
    run("strip", fixture("service"), "-o", binary).ok()
    assert_resolves("-x", binary, env=home)


@pytest.mark.parametrize("mode,expected", [
    (["-F"], "handle"), (["-L", "handle"], "handled += release"), (["-V", "handle"], "request"),
    (["--disasm", "handle"], "ret"), (["--buildid-list"], build_id(fixture("service"))),
], ids=lambda value: value[0] if isinstance(value, list) else "")
def test_perfs_cache_supplies_a_binary_that_is_gone(perf_cache, mode, expected):
    binary, home = perf_cache
    assert expected in probe("-x", binary, *mode, env=home).ok().out


def test_the_file_at_the_path_beats_the_cache(perf_cache):
    binary, home = perf_cache
    shutil.copy(RELEASE_2, binary)
    assert probe("-x", binary, "--buildid-list", env=home).lines == [f"{build_id(RELEASE_2)} {binary}"]


def test_buildid_list_as_json():
    (only,) = probe("--json", "-x", RELEASE_1, "--buildid-list").json["binaries"]
    assert (only["path"], only["build_id"], only["deleted"]) == (str(RELEASE_1), build_id(RELEASE_1), False)


@contextlib.contextmanager
def debuginfod(folder, identity):
    """Serves a folder's files, and yields the address once the server has scanned them."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    server = subprocess.Popen(["debuginfod", "-d", ":memory:", "-p", str(port), "-F", folder],
                              cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    url, direct = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        for _ in range(600):
            with contextlib.suppress(OSError):
                direct.open(f"{url}/buildid/{identity}/debuginfo").close()
                break
            time.sleep(0.1)
        yield url
    finally:
        server.kill()
        server.wait()


def test_debuginfod_supplies_debug_files_and_sources(tmp_path):
    put(SOURCES / "service.c", tmp_path / "server/service.c")
    # That path leads to the source only for the server, which runs in its folder.
    run("sh", "-ec", 'gcc -g -O2 -fdebug-prefix-map="$PWD=/proc/self/cwd/sources" service.c -o service;'
        "strip service -o ../service; mkdir sources; mv service.c sources", cwd=tmp_path / "server").ok()
    binary = tmp_path / "service"
    with debuginfod(tmp_path / "server", build_id(binary)) as url:
        env = {"DEBUGINFOD_CACHE_PATH": tmp_path / "client", "no_proxy": "127.0.0.1"}
        probe("-x", binary, "-D", "handle request", env=env).refused("DEBUGINFOD_URLS")
        env["DEBUGINFOD_URLS"] = url
        assert_resolves("-x", binary, env=env)
        assert "handled += release" in probe("-x", binary, "-L", "handle", env=env).ok().out
        probe("-x", fixture("units", "stripped"), "-D", "fee amount", env=env).refused("debuginfod")
