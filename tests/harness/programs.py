"""Makes pytest tests of GTest programs, on the host or in the guest, and of guest shell scripts."""
import re
import shlex

import pytest

from harness import BUILD, ROOT, run


def directive(path, name):
    """The words of each `guest-NAME: ...` comment in a file."""
    found = re.findall(rf"guest-{name}:(.*?)(?:\*/)?$", path.read_text(), re.M)
    return " ".join(found).split()


def gtest_cases(program):
    """Newer GLib lists them as TAP comments."""
    names = re.findall(r"^(?:# )?(/.*)$", run(program, "-l").ok().out, re.M)
    assert names, f"{program} lists no tests"
    return names


def check_gtest(result):
    assert result.status == 0 and re.search(r"^ok 1 ", result.out, re.M), str(result)
    if skipped := re.search(r"^ok 1 .*# SKIP(.*)", result.out, re.M):
        pytest.skip(skipped[1])


class UnitProgram(pytest.File):
    def collect(self):
        program = BUILD / "asan/tests/unit" / self.path.stem
        for name in gtest_cases(program):
            def test(name=name):
                check_gtest(run(program, "-p", name, cwd=ROOT, timeout=600))
            yield pytest.Function.from_parent(self, name=name, callobj=test)


class GuestFile(pytest.File):
    """A script's tests are its test_* functions; a C file's are its GTest cases."""

    def commands(self):
        if self.path.suffix == ".sh":
            names = re.findall(r"^(test_\w+)\(\)", self.path.read_text(), re.M)
            return {name: f". {shlex.quote(str(self.path))}; {name}" for name in names}
        if "g_test_init" not in self.path.read_text():
            return {}
        program = BUILD / "tests/vm" / self.path.stem
        return {name: shlex.join([str(program), "-p", name]) for name in gtest_cases(program)}

    def collect(self):
        for name, command in self.commands().items():
            def test(guest, command=command):
                result = guest.run(command, timeout=300).ok()
                if self.path.suffix == ".c":
                    check_gtest(result)
            item = pytest.Function.from_parent(self, name=name, callobj=test)
            item.add_marker(pytest.mark.guest_files(*directive(self.path, "files")))
            if name in directive(self.path, "spoiled-by"):
                item.add_marker(pytest.mark.spoils_guest)
            yield item
