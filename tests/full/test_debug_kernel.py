"""Debian's debug kernel with its source, and its modules."""
import json
import re

import pytest

from harness import BUILD, fixture, kernel_file, probe, run, sites, symbols, unpacked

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


def traced(guest, *arguments):
    return [json.loads(text) for text in guest.probe("-k", vmlinux(), "--json", *arguments, timeout=600).lines]


def source_line(frame):
    assert frame["file"].endswith("fs/read_write.c"), frame
    return (source() / "fs/read_write.c").read_text().splitlines()[frame["line"] - 1]


def test_lines_are_counted(guest, engine):
    """/dev/zero has a read(), and the libraries that the loader reads have a read_iter()."""
    command = "--", "sh", "-c", f"{READER}; {READER}; exec {READER}"
    [document] = traced(guest, "-s", source(), "-L", "vfs_read", "--count", *command)
    hits = {entry["text"].strip(): entry["hits"] for entry in document["listings"][0]["lines"]}
    calls = len(traced(guest, "--trace", "vfs_read", *command))
    assert hits["ret = rw_verify_area(READ, file, pos, count);"] == hits["add_rchar(current, ret);"] == calls
    assert hits["ret = file->f_op->read(file, buf, count, pos);"] == 3
    assert hits["ret = new_sync_read(file, buf, count, pos);"] == calls - 3 > 0


def test_per_cpu_variables_are_those_of_the_cpu_that_hit(guest):
    cpus = range(int(guest.sh("nproc")))
    spec = "read_zero count number=cpu_info.cpu_index queue=runqueues.cpu name=runqueues.curr->comm:string"
    hits = traced(guest, "--trace", spec, "--", "sh", "-c", ";".join(f"taskset -c {cpu} {READER}" for cpu in cpus))
    assert [hit["fields"] for hit in hits] == \
        [{"count": 4242, "number": cpu, "queue": cpu, "name": "reader"} for cpu in cpus]


def test_kernel_frames_have_lines(guest, engine):
    returned, inlined = (hit["stack"] for hit in traced(
        guest, "--stack", "--trace", "add_rchar amt", "--trace", "read_zero%return amt=$retval:s64",
        "--where", "amt == 4242", "--", READER))
    assert [(frame["function"], frame["inlined"]) for frame in inlined[:3]] == \
        [("add_rchar", True), ("vfs_read", False), ("ksys_read", False)]
    assert "add_rchar(" in source_line(inlined[1]) and "vfs_read(" in source_line(inlined[2])
    assert "f_op->read(" in source_line(returned[0]) and returned[0]["function"] == "vfs_read"
    assert [frame["file"] for frame in inlined if frame["function"].startswith("entry_SYSCALL")][0].endswith("entry_64.S")
    assert inlined[-1]["function"] == returned[-1]["function"] == "main"


def test_printing_variables_by_their_names(guest):
    guest.sh(f"insmod {module()} numdummies=3")
    own = guest.probe("--json", "-m", "dummy", "--symfs", vmlinux().parents[4], "--print", "numdummies",
                      "--print", "dummy_link_ops.kind:string")
    guest.sh("rmmod dummy")
    assert own.json["fields"] == {"numdummies": 3, "kind": "dummy"}
    [hit] = traced(guest, "--print", "half=vm_swappiness / 2", "--print", "init_task.real_parent->comm:string",
                   "--print", "init_uts_ns.name.release:string")
    assert hit["fields"] == {"half": 30, "comm": "swapper/0", "release": guest.sh("uname -r").strip()}
    guest.probe("-k", vmlinux(), "--print", "runqueues.cpu").refused("each CPU")


def test_watching_a_variable_by_its_name(guest):
    writes = "for value in 33 60; do echo $value >/proc/sys/vm/swappiness; done"
    hits = traced(guest, "--watch", "vm_swappiness", "--", "sh", "-c", writes)
    assert [hit["fields"] for hit in hits] == [{"old": 60, "new": 33}, {"old": 33, "new": 60}]
    assert all(hit["at"]["file"].endswith("kernel/sysctl.c") and hit["at"]["line"] for hit in hits)


@pytest.mark.parametrize("question", [
    ("--print", "boot_command_line:string"), ("--print", "@boot_command_line:x64"), ("--watch", "initcall_level_names[0]"),
    ("-D", "vfs_read initcall_level_names[0]"), ("--trace", "vfs_read boot_command_line:string")], ids=" ".join)
def test_freed_init_data_is_refused(guest, question):
    guest.probe("-k", vmlinux(), *question).refused("init data")


def test_init_text_still_has_init_data():
    assert "=@initcall_level_names" in probe("-k", vmlinux(), "--bootconfig", "-D", "start_kernel initcall_level_names[0]").ok().out


def test_an_interrupted_frame_is_at_its_own_instruction(guest):
    """read_zero() is the first to write to the buffer."""
    hits = traced(guest, "--stack", "--trace", "handle_mm_fault", "--", READER)
    stack = next(hit["stack"] for hit in hits if "read_zero" in [frame["function"] for frame in hit["stack"]])
    frame = stack[[frame["function"] for frame in stack].index("asm_exc_page_fault") + 1]
    place = run("llvm-addr2line", "-e", vmlinux(), hex(symbols(vmlinux())[frame["symbol"]] + frame["offset"])).ok().out
    assert re.search(rf"{frame['file']}:{frame['line']}\b", place) and stack[-1]["function"] == "main"


def test_a_modules_frames_have_lines(guest):
    guest.sh(f"insmod {module()} numdummies=0")
    [hit] = traced(guest, "--stack", "--symfs", vmlinux().parents[4], "--trace", "ether_setup",
                   "--", "ip", "link", "add", "d7", "type", "dummy")
    guest.sh("rmmod dummy")
    frame = hit["stack"][1]
    assert (frame["function"], frame["binary"]) == ("dummy_setup", "[dummy]") and frame["file"].endswith("dummy.c")


def test_another_build_is_refused(lender):
    other = type(lender)("6.1", [BUILD / "probe", vmlinux()])
    try:
        guest = other.get(False, 1)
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
