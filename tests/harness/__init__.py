"""What the tests share: where things are, running probe on the host, and reading fixtures."""
import json
import os
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
FIXTURES = BUILD / "fixtures"
SOURCES = ROOT / "tests/fixtures"
PROBE = Path(os.environ.get("PROBE", BUILD / "asan/probe"))
CHRT = "/usr/bin/chrt"
# By the path that the loader takes, which is the one that a guest has: /lib, or in sid /usr/lib.
LIBC = Path(re.search(r"/\S*/libc.so.6", subprocess.check_output(["ldd", "/bin/sh"], text=True))[0])


@dataclass
class Result:
    command: str
    status: int
    out: str
    err: str

    def __str__(self):
        return f"$ {self.command}\n{self.out[-3000:]}{self.err[-3000:]}[status {self.status}]"

    def ok(self):
        """Asserts success."""
        assert self.status == 0, str(self)
        return self

    def refused(self, *patterns, status=1):
        """Asserts a clean failure whose message matches each regular expression, in any case."""
        assert self.status == status and "probe: " in self.err, str(self)
        return self.says(*patterns)

    def says(self, *patterns):
        for pattern in patterns:
            assert re.search(pattern, self.err, re.I | re.S), f"no '{pattern}' in:\n{self}"
        return self

    @property
    def lines(self):
        return self.ok().out.splitlines()

    @property
    def json(self):
        return json.loads(self.ok().out)

    @property
    def sites(self):
        return [site for event in self.json["events"] for site in event["sites"]]


def run(*command, env=None, timeout=120, **options):
    words = [str(word) for word in command]
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    env = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    done = subprocess.run(words, capture_output=True, env=env, timeout=timeout, **options)
    out, err = (text.decode(errors="surrogateescape") for text in (done.stdout, done.stderr))
    return Result(" ".join(words), done.returncode, out, err)


def probe(*arguments, **options):
    """Runs the sanitized probe on the host, which is only for modes that leave the kernel alone."""
    result = run(PROBE, *arguments, **options)
    assert result.status in (0, 1, 2), f"probe crashed:\n{result}"
    return result


def sites(*arguments, **options):
    """The sites of all the events in the JSON that these arguments give."""
    return probe("--json", *arguments, **options).sites


def fixture(program, variant="gcc-O2"):
    return FIXTURES / program / variant / program


def as_linux(release):
    """An environment in which the kernel seems to be of this release, whichever the host runs."""
    return {"LD_PRELOAD": fixture("saboteur", "preload"), "SABOTAGE_RELEASE": release,
            "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}


def variants(program):
    return sorted(folder.name for folder in (FIXTURES / program).iterdir())


@cache
def marks(source):
    """The numbers of the lines that a fixture marks with `line:NAME` comments."""
    lines = (SOURCES / source).read_text().splitlines()
    return {name: number for number, text in enumerate(lines, 1)
            for name in re.findall(r"\bline:(\w+)", text)}


def line(source, mark):
    return f"{source}:{marks(source)[mark]}"


@cache
def symbols(path):
    found = re.findall(r"^(\w+) \w (.+)$", run("nm", path).ok().out, re.M)
    return {name: int(address, 16) for address, name in found}


def file_offset(path, address):
    loads = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "-lW", path).out)
    for offset, start, size in ([int(word, 16) for word in load] for load in loads):
        if start <= address < start + size:
            return address - start + offset
    raise AssertionError(f"{address:#x} is in no segment of {path}")


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).out)[1]


def by_build_id(path, root="/usr/lib/debug"):
    identity = build_id(path)
    return Path(root, ".build-id", identity[:2], identity[2:] + ".debug")


@cache
def unpacked(package, pattern=""):
    """A file of a Debian package, which is fetched on first use."""
    folder = Path(run(ROOT / "scripts/unpack", package, timeout=3600).lines[0])
    return next(folder.glob(pattern)) if pattern else folder


@cache
def kernel_file(kernel, pattern, debug=False):
    """A file of a kernel that scripts/kernel knows, or of its debug package."""
    folder = run(ROOT / "scripts/kernel", kernel, *["dbg"] * debug, timeout=3600).lines[0]
    return next(Path(folder).glob(pattern))
