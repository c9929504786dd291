"""Debian's debug kernel with its source, and its modules."""
import re

import pytest

from harness import BUILD, fixture, kernel_file, probe, run, sites, unpacked

READER = str(fixture("reader"))
SOURCE = BUILD / "linux-source"


def vmlinux(kernel="6.12"):
    return kernel_file(kernel, "usr/lib/debug/boot/vmlinux-*", debug=True)


def module(kernel="6.12"):
    return kernel_file(kernel, "**/dummy.ko*")


def module_debug(kernel="6.12"):
    return kernel_file(kernel, "**/dummy.ko", debug=True)


def source(kernel="6.12"):
    if not (SOURCE / "fs/read_write.c").exists():
        SOURCE.mkdir(exist_ok=True)
        run("tar", "-xf", unpacked("linux-source-6.12", "usr/src/linux-source-*.tar.xz"), "-C", SOURCE,
            "--strip-components=1", "--wildcards", "*/fs/read_write.c", timeout=600).ok()
    return SOURCE


pytestmark = pytest.mark.guest_files(vmlinux, module, module_debug, source)


def own_hits(guest):
    return [hit.fields for hit in guest.hits(READER) if hit.task == "reader"]


def test_from_a_listing_to_hits(guest):
    out = guest.probe("-k", vmlinux(), "-s", source(), "-L", "vfs_read:10").ok().out
    assert re.match(r"<vfs_read@\S*fs/read_write.c:10>\n", out)
    number = re.search(r"^ +(\d+)  \tret = rw_verify_area\(READ", out, re.M)[1]
    guest.probe("-k", vmlinux(), f"vfs_read:{number} count").ok()
    assert own_hits(guest).count({"count": 4242}) == 1
    assert re.fullmatch(rf"  probe:vfs_read_L{number} +\(on vfs_read:{number}@\S*read_write.c with count\)",
                        guest.probe("-k", vmlinux(), "-l").lines[0])
    guest.probe("-d", "vfs_read*").ok()
    assert guest.definitions() == []


@pytest.mark.parametrize("spec,expected", [
    ("vfs_read count file->f_path.dentry->d_name.name:string", {"count": 4242, "name": '"zero"'}),
    ("add_rchar amt", {"amt": 4242}),
    ("read_zero count pid_max", {"count": 4242, "pid_max": 32768}),
    ("read_zero%return r=$retval:s64", {"r": 4242}),
], ids=lambda value: value if isinstance(value, str) else "")
def test_values(guest, spec, expected):
    guest.probe("-k", vmlinux(), spec).ok()
    assert own_hits(guest).count(expected) == 1


def test_vmlinux_is_found_by_its_build_id(guest):
    guest.sh(f"mkdir -p /usr/lib/debug/boot; ln -s {vmlinux()} /usr/lib/debug/boot/")
    result = guest.probe("add_rchar amt")
    guest.sh("rm -r /usr/lib/debug/boot")
    assert result.ok() and {"amt": 4242} in own_hits(guest)


def test_hundreds_of_inlined_copies_are_accepted(guest):
    guest.probe("-k", vmlinux(), "kmalloc_array_noprof n size", timeout=600).ok()
    assert len(guest.definitions()) > 200 and guest.hits("ls /proc/self/fd; cat /proc/mounts | cat")


def test_a_plan_survives_address_randomisation(guest):
    guest.write("plan", probe("--json", "-k", vmlinux(), "-D", "add_rchar amt", "-D", "read_zero pid_max").ok().out)
    guest.probe("--import", "plan").ok()
    hits = own_hits(guest)
    assert {"amt": 4242} in hits and {"pid_max": 32768} in hits


def test_a_module(guest):
    guest.sh(f"insmod {module()} numdummies=0")
    guest.probe("-m", module_debug(), "-a", "dummy_dev_init dev->name:string", "-a", "dummy_setup:2 dev").ok()
    assert [hit.event for hit in guest.hits("ip link add d7 type dummy")] == ["dummy_setup_L2", "dummy_dev_init"]
    guest.sh("probe -d '*'; rmmod dummy")


def test_another_build_is_refused(lender):
    other = type(lender)("6.1", [BUILD / "probe", vmlinux()])
    try:
        guest = other.get()
        guest.probe("-k", vmlinux(), "vfs_read count").refused("build")
        guest.write("plan", probe("--json", "-k", vmlinux(), "-D", "vfs_read count").ok().out)
        guest.probe("--import", "plan").refused("build")
        assert guest.definitions() == []
    finally:
        other.discard()


def test_offline_definitions_are_perfs():
    for spec in ["vfs_read count", "vfs_read%return $retval", "vfs_read file->f_path.dentry->d_name.name:string"]:
        assert probe("-k", vmlinux(), "-D", spec).out == run("perf", "probe", "-k", vmlinux(), "-D", spec).ok().out


def test_disassembly():
    out = probe("-k", vmlinux(), "-s", source(), "--disasm", "vfs_read").ok().out
    assert re.search(r"rw_verify_area\(READ.*call[^\n]*<rw_verify_area>", out, re.S)
    assert re.search(r"call[^\n]*ether_setup", probe("-m", module(), "--disasm", "dummy_setup").ok().out)
    assert sites("-m", module(), "-D", "dummy_setup")
