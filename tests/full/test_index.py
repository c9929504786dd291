"""The scanner agrees with libdw on Debian's large programs, and its threads do not race."""
import os

import pytest

from harness import BUILD, LIBC, ROOT, by_build_id, run, unpacked

TARGETS = {
    "vmlinux": lambda: unpacked("linux-image-6.12-cloud-amd64-dbg", "usr/lib/debug/boot/vmlinux-*"),
    "module": lambda: unpacked("linux-image-6.12-cloud-amd64-dbg", "**/kvm.ko"),
    "ceph-osd": lambda: by_build_id(unpacked("ceph-osd", "usr/bin/ceph-osd"),
                                    unpacked("ceph-osd-dbg") / "usr/lib/debug"),
    "libc": lambda: by_build_id(LIBC),
    "python": lambda: unpacked("python3.11-dbg", "usr/bin/python3.11d"),
}


def compare_with_libdw(folder, target, *settings):
    program = folder / "tests/unit/index"
    run("make", "-s", f"-j{os.cpu_count()}", f"BUILD={folder.relative_to(ROOT)}", *settings,
        program.relative_to(ROOT), cwd=ROOT, timeout=1800).ok()
    # ThreadSanitizer cannot cope with the widest address randomisation of recent kernels.
    return run("setarch", "-R", program, TARGETS[target](), timeout=1800).ok()


@pytest.mark.parametrize("target", TARGETS)
def test_agrees_with_libdw(target):
    assert "\nok 1 " in compare_with_libdw(BUILD, target).out


@pytest.mark.parametrize("target", ["libc", "python"])
def test_no_data_race(target):
    result = compare_with_libdw(BUILD / "tsan", target, "CFLAGS=-O1 -g -fsanitize=thread")
    assert "\nok 1 " in result.out and "ThreadSanitizer" not in result.err, str(result)
