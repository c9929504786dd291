"""Names as -F prints them and as people paste them, and hints that work when they are followed."""
import re
import shlex
import shutil

import pytest

from harness import fixture, line, probe, run
from harness.listed import misspelled

ORDERS = fixture("orders")


def places(*arguments, **options):
    return [text.split()[1:] for text in probe(*arguments, **options).lines]


@pytest.mark.parametrize("program,variant,pattern,kinds", [
    ("spellings", "gcc-O2", "*spelled*", ["virtual thunk to", "TLS init", ".cold", ".constprop", "operator unsigned long",
                                          "const&", "lambda", "operator<"]),
    ("spellings", "symtab", "*spelled*", [".cold"]),
    ("coroutine", "clang-O2", "series*", [".resume"]),
    ("promoted", "rust-units", "promoted::*", [".llvm."]),
    ("generated", "go", "*main.*", ["struct {", "-fm", "main.(*Outer).Name"]),
    ("wrapper", "go-package", "main.*", [".abi0"]),
])
def test_every_listed_name_is_understood(program, variant, pattern, kinds):
    binary = fixture(program, variant)
    readable = probe("-x", binary, "-F", pattern).lines
    assert [kind for kind in kinds if kind not in "\n".join(readable)] == []
    assert misspelled(["-x", binary], readable + probe("-x", binary, "--no-demangle", "-F", pattern).lines) == []


@pytest.mark.parametrize("pasted,meant", [
    ("{}:5", "{}"), ("{}:5: depth", "{} depth"), ("{}:", "{}"), ("build/../{}", "{}"), ("tests//x/.././fixtures/{}", "{}"),
    ("ship()", "ship"), ("ship():2", "ship:2"), ("orders.c:ship depth", "ship depth"),
    ("orders.c:ship%return", "ship%return"),
])
def test_pasted_points_are_accepted(pasted, meant):
    place = line("orders.c", "print")
    assert places("-x", ORDERS, "-D", pasted.format(place)) == places("-x", ORDERS, "-D", meant.format(place))


@pytest.mark.parametrize("pasted,meant", [
    ("uprobe:/bin/x:f", "f with -x /bin/x"), ("ur:libc:a::b", "a::b%return with -x libc"),
    ("/bin/x:f", "f with -x /bin/x"), ("usdt:./x:shop:item", "%sdt_shop:item with -x ./x"),
    ("kretprobe:vfs_read", "vfs_read%return"), ("vfs_read+0x9d/0x2a0", "vfs_read+0x9d"),
])
def test_other_tools_points_are_translated(pasted, meant):
    probe("-D", pasted).refused(re.escape(f"did you mean {meant}?"), status=2)


def two_units(folder, second_header, *flags):
    """Builds a program whose units include `inc/clip.h` and `second_header`."""
    (folder / "inc").mkdir(exist_ok=True)
    (folder / "sub").mkdir()
    (folder / "inc/clip.h").write_text("static int clip(int n)\n{\n\treturn n & 7;\n}\n")
    (folder / "a.c").write_text('#include "inc/clip.h"\nint b(int);\nint main(int n) { return b(clip(n)); }\n')
    (folder / "sub/b.c").write_text(f'#include "{second_header}"\nint b(int n) {{ return clip(n); }}\n')
    run("gcc", "-g", "-c", "b.c", *flags, cwd=folder / "sub").ok()
    run("gcc", "-g", "a.c", "sub/b.o", "-o", "prog", cwd=folder).ok()
    return probe("-x", folder / "prog", "-D", "clip.h:3")


def test_one_header_through_a_link(tmp_path):
    (tmp_path / "link").symlink_to("inc")
    assert len(two_units(tmp_path, "../link/clip.h").lines) == 2


def test_one_header_from_a_folder_made_relative(tmp_path):
    assert len(two_units(tmp_path, "../inc/clip.h", f"-fdebug-prefix-map={tmp_path}/sub=.").lines) == 2


def test_two_headers_stay_ambiguous(tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/clip.h").write_text("static int clip(int n)\n{\n\treturn n & 3;\n}\n")
    two_units(tmp_path, "../other/clip.h").refused("ambiguous")


def test_the_hint_to_list_variables_keeps_symfs(tmp_path):
    built, root = fixture("orders", "debuglink"), tmp_path / "a root"
    binary = shutil.copy(built, tmp_path / "odd name")
    (root / tmp_path.relative_to("/")).mkdir(parents=True)
    shutil.copy(f"{built}.debug", root / tmp_path.relative_to("/"))
    refusal = probe("--symfs", root, "-x", binary, "-D", "ship nothing").refused()
    assert "depth" in probe(*shlex.split(re.search("`probe (.*)`", refusal.err)[1])).ok().out


def test_the_nearest_lines_keep_their_file():
    refusal = probe("-x", ORDERS, "-D", "ship@orders.c:900").refused()
    probe("-x", ORDERS, "-D", re.search(r"have some: (ship@orders.c:\d+)", refusal.err)[1]).ok()


@pytest.mark.parametrize("program,variant,advice", [("tank", "go", "-ldflags"), ("ledger", "rust-O1", "Cargo"),
                                                    ("orders", "gcc-O2", "with -g")])
def test_advice_on_debug_info_fits_the_language(tmp_path, program, variant, advice):
    run("objcopy", "--strip-debug", fixture(program, variant), tmp_path / "bare").ok()
    probe("-x", tmp_path / "bare", "-D", "nowhere.c:3").refused(advice)


@pytest.mark.parametrize("program,variant,typed,suggested", [
    ("shop", "gcc-O0", "Cart::addd", "Cart::add"), ("tank", "go", "main.div", "main.dive"),
    ("tank", "go", "main.nope", None), ("tank", "go", "zz", None), ("tank", "go", "missing.go", None),
    ("shop", "gcc-O0", "Cart::twine", None),
])
def test_suggestions_resemble_what_was_typed(program, variant, typed, suggested):
    refusal = probe("-x", fixture(program, variant), "-D", typed).refused("not found")
    assert re.findall("did you mean '(.*)'", refusal.err) == ([suggested] if suggested else [])
