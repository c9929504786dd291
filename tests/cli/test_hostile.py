"""Text from a binary stays text, and odd files in place of sources or debug files hang nothing."""
import json
import os
import re
import shutil

import pytest

from harness import SOURCES, fixture, probe, run

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\udc80-\udc9f]")
TEXTS = {"escape": b"\033]0;x\007\033[2J", "newline": b"\np:evil/x y:1", "bytes": b'\xff\x9b2J"\\\xc2\x9b',
         "format": b"%s%n%s $(id)"}
MODES = [["-F", "*"], ["-L", "ship"], ["-L", "orders.c"], ["-V", "ship:6", "--externs", "--range"],
         ["-D", "ship $vars"], ["-D", "sh*"], ["-D", "ship it->wrong"], ["-D", "shipping"],
         ["--disasm", "main"], ["--disasm", "ship*", "--objdump=objdump"], ["--buildid-list"]]


def assert_harmless(*arguments):
    for mode in MODES:
        result = probe(*arguments, *mode)
        assert not CONTROL.search(result.out + result.err), repr(str(result))
        assert not re.search(r"^\s*p:evil", result.out + result.err, re.M), str(result)
        if mode[0] == "-D":
            assert all(re.fullmatch(r"p:\w+/\w+ \S+:0x\w+( \w+=\S+)*", text, re.A)
                       for text in result.out.splitlines()), str(result)
        result = probe("--json", *arguments, *mode)
        assert result.status or json.loads(result.out.encode())["version"] == 1


@pytest.mark.parametrize("kind", TEXTS)
def test_names(tmp_path, kind):
    """Function, variable, member, type and folder names."""
    placeholder = "Q" * len(TEXTS[kind])
    renames = [f"-D{name}={name}{placeholder}" for name in ("depth", "item", "qty", "total")]
    text = (SOURCES / "orders.c").read_text() + f"int ship{placeholder}(void) {{ return main(0, 0); }}\n"
    (tmp_path / "orders.c").write_text(text)
    run("gcc", "-g", *renames, f"-fdebug-prefix-map={tmp_path}=/{placeholder}", "orders.c", "-o", "orders",
        cwd=tmp_path).ok()
    binary = tmp_path / "orders"
    binary.write_bytes(binary.read_bytes().replace(placeholder.encode(), TEXTS[kind]))
    assert len(probe("-x", binary, "-D", "sh*").lines) == 2
    assert_harmless("-x", binary, "-s", tmp_path)


@pytest.mark.parametrize("kind", ["escape", "newline", "bytes"])
def test_path_of_the_binary(tmp_path, kind):
    binary = tmp_path / os.fsdecode(b"orders" + TEXTS[kind].replace(b"/", b"_"))
    shutil.copy(fixture("orders"), binary)
    assert "ship" in probe("-x", binary, "-F").lines
    assert_harmless("-x", binary)


def test_source_lines(tmp_path):
    text = (SOURCES / "orders.c").read_bytes()
    (tmp_path / "orders.c").write_bytes(text.replace(b"line:print", TEXTS["escape"] + TEXTS["bytes"] + b"\0\b end"))
    run("gcc", "-g", "-w", "orders.c", "-o", "orders", cwd=tmp_path).ok()
    assert "return weight" in probe("-x", tmp_path / "orders", "-L", "ship").ok().out
    assert_harmless("-x", tmp_path / "orders")


@pytest.mark.parametrize("old,new", [(b"sale\0", b"s\np:\0"), (b"shop\0", b"\033[2J\0"), (b"-8@%rdi", b"8@%di\nx")])
def test_marker_notes(tmp_path, old, new):
    original = fixture("markers").read_bytes()
    assert old in original
    (tmp_path / "markers").write_bytes(original.replace(old, new))
    for mode in (["-F", "%*"], ["-D", "%sdt_*:*"], ["-D", "%item"]):
        result = probe("-x", tmp_path / "markers", *mode)
        assert not CONTROL.search(result.out + result.err)
        assert all(re.match(r"%sdt_|p:sdt_\w+/\w+ /", text) for text in result.out.splitlines())


@pytest.mark.parametrize("name", ["--version", "@options"])
def test_a_file_name_is_no_option_to_objdump(tmp_path, name):
    shutil.copy(fixture("orders"), tmp_path / name)
    (tmp_path / "options").write_text("--version")
    assert "ret" in probe(f"--exec={name}", "--disasm", "ship", "--objdump=objdump", cwd=tmp_path).ok().out


def make_odd(path, kind):
    path.unlink(missing_ok=True)
    if kind == "fifo":
        os.mkfifo(path)
    elif kind == "huge":
        path.touch()
        os.truncate(path, 1 << 40)
    elif kind == "folder":
        path.mkdir()
    else:
        path.symlink_to({"device": "/dev/zero", "loop": path}[kind])


@pytest.fixture(params=["fifo", "device", "huge", "folder", "loop"])
def replace(request):
    """Puts an odd file at a path."""
    made = []
    yield lambda path: made.append(path) or make_odd(path, request.param)
    if request.param == "huge":
        for path in made:
            path.unlink()


def test_odd_source(tmp_path, replace):
    shutil.copy(SOURCES / "orders.c", tmp_path)
    run("gcc", "-g", "orders.c", "-o", "orders", cwd=tmp_path).ok()
    replace(tmp_path / "orders.c")
    probe("-x", tmp_path / "orders", "-L", "ship", timeout=30).refused("orders.c")
    probe("-x", tmp_path / "orders", "-D", "ship;*printf*", timeout=30).refused("orders.c")
    assert "ret" in probe("-x", tmp_path / "orders", "--disasm", "ship", timeout=30).ok().out


@pytest.mark.parametrize("companion,commands", [
    ("orders.debug", "gcc -g -Wl,--build-id=none orders.c -o orders; objcopy --only-keep-debug orders orders.debug;"
     "strip orders; objcopy --add-gnu-debuglink=orders.debug orders"),
    ("orders.dwo", "gcc -g -gsplit-dwarf -c orders.c; gcc orders.o -o orders"),
    ("common.debug", 'gcc -g orders.c -o orders; cp orders twin; dwz -m "$PWD/common.debug" orders twin'),
], ids=["debuglink", "dwo", "dwz"])
def test_odd_debug_file(tmp_path, replace, companion, commands):
    shutil.copy(SOURCES / "orders.c", tmp_path)
    run("sh", "-ec", commands, cwd=tmp_path).ok()
    replace(tmp_path / companion)
    probe("-x", tmp_path / "orders", "-D", "ship it->id", timeout=30).refused()


@pytest.mark.parametrize("option", ["-x", "-k", "-m"])
def test_odd_target(tmp_path, replace, option):
    replace(tmp_path / "odd.ko")
    probe(option, tmp_path / "odd.ko", "-F", timeout=30).refused("odd.ko")
