"""Functions of Debian's large programs resolve, with their arguments."""
import os
import pty
import random
import re
import subprocess

from harness import PROBE, probe, sites, unpacked
from harness.listed import misspelled


def share_with(found, field):
    return sum(f" {field}=" in site["definition"] for site in found) / len(found)


def test_python():
    found = sites("-x", unpacked("python3.11-dbg", "usr/bin/python3.11d"), "-D", "Py_INCREF op op->ob_refcnt")
    # gcc gives the argument no location in over a third of the copies.
    assert len(found) > 2000 and share_with(found, "op") > 0.6


def test_kernel():
    vmlinux = unpacked("linux-image-6.12-cloud-amd64-dbg", "usr/lib/debug/boot/vmlinux-*")
    found = sites("-k", vmlinux, "-D", "kmalloc_array_noprof n size")
    assert len(found) > 200 and share_with(found, "size") > 0.8


def test_ceph():
    lines = probe("--symfs", unpacked("ceph-osd-dbg"), "-x", unpacked("ceph-osd", "usr/bin/ceph-osd"), "-D",
                  "OSD::dequeue_op this->whoami op.px", timeout=900).lines
    assert len(lines) == 1 and lines[0].startswith("p:probe_ceph/OSD_dequeue_op ")
    assert "(%di):s32" in lines[0]


def test_per_cpu_variables():
    vmlinux = unpacked("linux-image-6.12-cloud-amd64-dbg", "usr/lib/debug/boot/vmlinux-*")
    for argument in ("@runqueues", "@fixed_percpu_data+40", "cpu_info.x86"):
        probe("-k", vmlinux, "-D", f"vfs_read {argument}").refused("per-CPU")


def test_names_that_ceph_lists():
    target = "--symfs", unpacked("ceph-osd-dbg"), "-x", unpacked("ceph-osd", "usr/bin/ceph-osd")
    assert misspelled(target, random.Random(1).sample(probe(*target, "-F", "*").lines, 160)) == []


def test_a_wide_pattern_shows_progress():
    ours, theirs = pty.openpty()
    command = [PROBE, "--symfs", unpacked("ceph-osd-dbg"), "-x", unpacked("ceph-osd", "usr/bin/ceph-osd"), "-D", "*"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as wide:
        os.close(theirs)
        try:
            shown = b""
            while not re.search(rb"finding functions\.\.\. [1-9]\d*%", shown):
                shown += os.read(ours, 4096)
            assert wide.poll() is None
        finally:
            wide.kill()
            os.close(ours)
