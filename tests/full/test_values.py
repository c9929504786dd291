"""Library types with sid's compilers, beside gdb's pretty-printers, and in programs of Debian's."""
import json
import os
import subprocess

import pytest

from harness import BUILD, ROOT, fixture, run, unpacked
from harness.guest import Guest
from harness.values import TABLES, faults, trace


@pytest.fixture
def boot(kernel):
    """These tests make their files first, and so need guests of their own."""
    guests = []

    def start(*files):
        guests.append(Guest(kernel, [BUILD / "probe", *files], cpus=1))
        return guests[-1]

    yield start
    for guest in guests:
        guest.close()


def test_with_the_compilers_of_sid(boot):
    builds = [f"static/{program}/{variant}/{program}" for program, variants in {
        "pantry": ["gcc-O0", "gcc-O2", "libcxx-O0", "libcxx-O2"],
        "larder": ["rust-2021-O0", "rust-2021-O2"],
        "cellar": ["go", "go-noopt"]}.items() for variant in variants]
    # The guest has this system's libraries, not those of sid.
    run(ROOT / "scripts/root", "sid", "compilers", "make", "-s", "PKG_CONFIG=true", "FIXTURES=build/static", "flags.pantry=-std=c++20 -static",
        "RUSTC=rustc -C target-feature=+crt-static", *(f"build/{build}" for build in builds), timeout=3600).ok()
    guest = boot(BUILD / "sid/static")
    wrong = [f"{build}: {fault}" for build in builds
             for fault in faults(guest, BUILD / "sid" / build, TABLES[build.split("/")[1]], "--pretty")]
    assert not wrong, "\n".join(wrong)


def printers_of(program):
    """The commands that load them."""
    if program == "pantry":
        return ["python sys.path.append('/usr/share/gcc/python'); import libstdcxx.v6 as v6; v6.register_libstdcxx_printers(None)"]
    if program == "larder":
        folder = run("rustc", "--print", "sysroot").lines[0] + "/lib/rustlib/etc"
        return [f"python sys.path.append('{folder}')", f"directory {folder}", f"add-auto-load-safe-path {folder}"]
    return [f"add-auto-load-safe-path {os.path.realpath(run('go', 'env', 'GOROOT').lines[0] + '/src/runtime')}",
            "add-auto-load-safe-path /usr/lib:/usr/share"]


@pytest.mark.parametrize("program,variant,prefix,names", [
    ("pantry", "gcc-O0", "pantry::", "text view numbers words jars rows tree ordered repeated forest hashed names chain"),
    ("larder", "rust-2021-O0", "larder::", "text borrowed numbers part words jars bytes"),
    ("cellar", "go-noopt", "main.", "text numbers raw words jars"),
], ids=["C++", "Rust", "Go"])
def test_gdb_agrees(boot, program, variant, prefix, names):
    binary, functions = fixture(program, variant), [prefix + name for name in names.split()]
    commands = [word for command in printers_of(program) for word in ("-iex", command)]
    result = run("gdb", "-nx", "-batch", *commands, "-x", ROOT / "tests/full/gdb_values.py", binary,
                 env={"FUNCTIONS": " ".join(functions)})
    assert "shown:" in result.out, str(result)
    found = trace(boot(binary), binary, [f"{function} v" for function in functions], "--pretty")
    assert {function: found[f"{function} v"][0]["fields"]["v"] for function in functions} == \
        json.loads(result.out.partition("shown:")[2])


def fields(guest, *arguments):
    return [json.loads(text)["fields"] for text in guest.probe("--json", "--pretty", *arguments).lines]


def test_cupt(boot):
    """A package manager in C++, as Debian has built it."""
    root = unpacked("cupt,cupt-dbg,libcupt4-2,libboost-program-options1.74.0,libgcrypt20,libgpg-error0")
    guest = boot(root / "usr/bin/cupt", root / "usr/lib", root / "lib", "/usr/bin/dpkg")
    target = "--symfs", root, "-x", root / "usr/lib/libcupt4.so.2"
    command = "--", "env", f"LD_LIBRARY_PATH={root}/usr/lib:{root}/usr/lib/x86_64-linux-gnu:{root}/lib/x86_64-linux-gnu", root / "usr/bin/cupt", \
        "-o", "cupt::console::use-colors=no", "config-dump"
    assert fields(guest, *target, "--trace", "Config::setScalar optionName value", "--where", 'optionName ~ "*colors"',
                  *command) == [{"optionName": "cupt::console::use-colors", "value": "no"}]
    options = fields(guest, *target, "--trace", "Config::getScalarOptionNames all=this->__impl->regularVars", *command)[0]["all"]
    dumped = guest.sh(" ".join(map(str, command[1:]))).splitlines()
    assert len(options) == 64 and all(f'{name} "{value}";' in dumped for name, value in options if value)


def test_pulldown_cmark(boot, tmp_path):
    """A Markdown converter in Rust. Debian's main archive has its source, but no debug info."""
    crates = {"bitflags": 2018, "memchr": 2018, "unicase": 2015, "unicode-width": 2015, "getopts": 2015, "pulldown-cmark": 2021}
    sources = unpacked(",".join(f"librust-{crate}-dev" for crate in crates), "usr/share/cargo/registry")
    rustc = ["rustc", "-g", "-Copt-level=1", "--cap-lints=allow", "-L", tmp_path, "--out-dir", tmp_path, '--cfg=feature="std"']
    for crate, edition in crates.items():
        name, source = crate.replace("-", "_"), next(sources.glob(f"{crate}-[0-9]*/src"))
        run(*rustc, f"--edition={edition}", "--crate-type=lib", f"--crate-name={name}", source / "lib.rs", timeout=900).ok()
        rustc.append(f"--extern={name}={tmp_path}/lib{name}.rlib")
    run(*rustc, "--edition=2021", "-Copt-level=0", source / "main.rs", timeout=900).ok()
    guest = boot(tmp_path / "main")
    guest.write("page.md", "## Shelves\n\n3. [jam](http://example.org/jam)\n")
    tags = [each["tag"] for each in fields(guest, "-x", tmp_path / "main", "--trace", "start_tag tag",
                                           "--", "sh", "-c", f"{tmp_path}/main <page.md")]
    assert tags == [{"Heading": ["H2", "None", []]}, {"List": {"Some": 3}}, "Item",
                    {"Link": ["Inline", {"Borrowed": "http://example.org/jam"}, {"Borrowed": ""}]}]


def test_gofmt(boot, tmp_path):
    """Go's formatter, from Debian's source of it, as its binary is stripped."""
    gofmt = tmp_path / "gofmt"
    subprocess.run(["go", "build", "-o", gofmt, "cmd/gofmt"], check=True, env={**os.environ, "GOCACHE": str(BUILD / "go-cache")})
    guest = boot(gofmt)
    guest.write("tidy.go", "package main\n")
    found = fields(guest, "-x", gofmt, "--trace", "main.parse filename src:string", "--trace", "main.(*sequencer).AddReport err",
                   "--", "sh", "-c", f"{gofmt} tidy.go missing.go || true")
    assert {"filename": "tidy.go", "src_string": "package main\n"} in found
    assert [(each["err"]["type"], each["err"]["message"]) for each in found if "err" in each] == \
        [("*fs.PathError", "stat missing.go: no such file or directory")]
