"""A running QEMU guest that tests send shell commands to."""
import re
import shlex
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, FIXTURES, ROOT, Result

TRACEFS = "/sys/kernel/tracing"
MARK = b"\0end-of-part\n"
LIBRARY = ROOT / "tests/harness/guest.sh"


@dataclass
class Hit:
    task: str
    pid: int
    event: str
    fields: dict


def parse_fields(text):
    def value(word):
        if word.startswith("{"):
            return [value(item) for item in word.strip("{}").split(",")]
        return int(word, 0) if re.fullmatch(r"-?(0x[0-9a-f]+|0|[1-9]\d*)", word) else word

    return {key: value(word) for key, word in re.findall(r'(\w+)=("[^"]*"|\S+)', text)}


def parse_trace(text):
    found = re.findall(r"^ *(.*?)-(\d+) +\[\d+\].*? [\d.]+: (\w+): \(.*?\)(.*)$", text, re.M)
    return [Hit(task, int(pid), event, parse_fields(rest)) for task, pid, event, rest in found]


class Guest:
    def __init__(self, kernel, files, cpus=2, instruction_clock=False, processor=None):
        self.kernel, self.cpus, self.instruction_clock = kernel, cpus, instruction_clock
        self.folder = tempfile.TemporaryDirectory()
        self.console = Path(self.folder.name, "console")
        job = Path(self.folder.name, "job")
        job.write_text(f"export ROOT={shlex.quote(str(ROOT))} KERNEL={kernel}\n"
                       f"export FIXTURES={shlex.quote(str(FIXTURES))}\n"
                       f"export PATH={shlex.quote(str(BUILD))}:$PATH\n"
                       f". {shlex.quote(str(LIBRARY))}\nserve\n")
        command = ["setpriv", "--pdeathsig", "TERM", ROOT / "scripts/guest", "--kernel", kernel,
                   "--cpus", str(cpus), "--stdin", *["--instruction-clock"] * instruction_clock,
                   *["--processor", processor] * bool(processor),
                   "--timeout", "3000", "--console", self.console, job, LIBRARY, *files]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdout.readline() == b"ready\n", "the guest did not start"

    def close(self):
        try:
            self.process.communicate(b"\n", timeout=10)
        except subprocess.TimeoutExpired:
            self.process.terminate()
        self.folder.cleanup()

    def read_part(self, script):
        lines = []
        while not lines or not lines[-1].endswith(MARK):
            lines.append(self.process.stdout.readline())
            assert lines[-1], f"the guest hung or died in: {script}\n{self.console.read_text()[-3000:]}"
        return b"".join(lines).removesuffix(MARK).decode(errors="surrogateescape")

    def run(self, script, timeout=120):
        """Runs a script under `set -e` in the test's folder, with the functions of guest.sh."""
        escaped = script.replace("\\", "\\\\").replace("\n", "\\n")
        self.process.stdin.write(f"{escaped}\n".encode(errors="surrogateescape"))
        self.process.stdin.flush()
        watchdog = threading.Timer(timeout, self.process.terminate)
        watchdog.start()
        try:
            out, err, status = (self.read_part(script) for _ in range(3))
        finally:
            watchdog.cancel()
        return Result(script, int(status), out, err)

    def sh(self, script, **options):
        """Runs a script that must succeed, and returns its output."""
        return self.run(script, **options).ok().out

    def probe(self, *arguments, **options):
        result = self.run(shlex.join(["probe", *map(str, arguments)]), **options)
        assert result.status in (0, 1, 2), f"probe crashed:\n{result}"
        return result

    def while_stopped(self, trace, program, before="true"):
        """
        The output of a probe command that is stopped for as long as its program runs. That is the
        command's own process, since before Linux 6.12 a stopped probe cannot look after new ones.
        """
        return self.sh(f"""rm -f pid; {trace} -- sh -c '{before}; echo $$ >pid; kill -STOP $PPID; exec {program}' &
            until [ -s pid ] && grep -q '^State:.Z' /proc/$(cat pid)/status; do kill -0 $!; sleep 0.1; done
            kill -CONT $!; wait $!""")

    def write(self, path, text):
        self.sh(f"printf %s {shlex.quote(text)} >>{shlex.quote(str(path))}")

    def definitions(self):
        return self.sh("cat $T/dynamic_events").splitlines()

    def hits(self, command):
        """Enables every probe, runs a command that must succeed, and returns the hits."""
        return parse_trace(self.sh(f"record {shlex.quote(command)}"))

    def values(self, command, field):
        return [hit.fields.get(field) for hit in self.hits(command)]


def arm64_guest(kernel, files, processor=None):
    """With the static build as `probe`, and the C library."""
    probe = BUILD / "arm64/probe-static"
    libc, loader = (BUILD / "arm64/sysroot/lib/aarch64-linux-gnu" / name for name in ("libc.so.6", "ld-linux-aarch64.so.1"))
    guest = Guest(kernel, [probe, libc, loader, *files], cpus=1, processor=processor)
    guest.sh(f"ln -s {probe} /bin/probe; mkdir -p /lib/aarch64-linux-gnu; cp {libc} /lib/aarch64-linux-gnu; cp {loader} /lib")
    return guest
