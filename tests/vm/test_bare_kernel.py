"""The running kernel with no debug package: BTF and kallsyms."""
import re

import pytest

from harness import fixture, kernel_file

READER = str(fixture("reader"))


def dummy_module(kernel):
    return kernel_file(kernel, "**/dummy.ko*")


def own_hits(guest, command=READER):
    return [hit.fields for hit in guest.hits(command) if hit.task == "reader"]


@pytest.mark.parametrize("spec,expected", [
    ("vfs_read count file->f_path.dentry->d_name.name:string", {"count": 4242, "name": '"zero"'}),
    ("vfs_read $params", {"count": 4242}),
    ("vfs_read%return r=$retval:s64", {"r": 4242}),
    ("vfs_read n=%dx", {"n": 4242}),
    ("vfs_read n=$arg3:u32", {"n": 4242}),
    ("vfs_read count file->f_inode->i_rdev c=file->f_inode->i_sb->s_id[1]",
     {"count": 4242, "i_rdev": 1 << 20 | 5, "c": ord("e")}),
    ("ksys_read count u=@overflowuid:s32", {"count": 4242, "u": 65534}),
    ("do_sys_openat2 dfd how->flags f=filename:string@user", {"dfd": -100, "flags": 0x8000, "f": '"/dev/zero"'}),
], ids=lambda value: value if isinstance(value, str) else "")
def test_values(guest, spec, expected):
    guest.probe(spec).ok()
    assert sum(expected.items() <= fields.items() for fields in own_hits(guest)) == 1


def test_bit_fields(guest):
    guest.probe("setup_new_exec bprm->point_of_no_return bprm->secureexec bprm->have_execfd").ok()
    assert own_hits(guest) == [{"point_of_no_return": 1, "secureexec": 0, "have_execfd": 0}]


def test_stack_arguments(guest):
    # The last of do_mmap's seven or eight arguments points to an empty list.
    guest.probe("do_mmap uf next=uf->next").ok()
    lists = [fields for fields in own_hits(guest) if fields["uf"]]
    assert lists and all(fields["uf"] == fields["next"] for fields in lists)


def test_variables_functions_and_list(guest):
    out = guest.probe("-V", "vfs_read").ok().out
    assert "\t\tstruct file*\tfile\n" in out and "\t\tsize_t\tcount\n" in out
    assert "vfs_read" in guest.probe("-F", "vfs_r*").lines
    guest.probe("vfs_read count").ok()
    assert re.fullmatch(r"  probe:vfs_read +\(on vfs_read with count\)", guest.probe("-l").lines[0])


@pytest.mark.parametrize("arguments,words", [
    (["vfs_read:10"], ["debug"]),
    (["-L", "vfs_read"], ["debug", "dbg"]),
    (["vfs_raed"], [r"\bvfs_read\b"]),
    (["vfs_read cuont"], ["count"]),
    (["vfs_read+5 count"], ["count"]),
    (["vfs_read+1"], ["boundary"]),
    (["start_kernel"], ["init"]),
    (["do_int3"], ["blacklist"]),
    (["-m", "absent", "f"], ["absent"]),
], ids=lambda value: " ".join(value))
def test_refusal(guest, arguments, words):
    guest.probe(*arguments).refused(*words)
    assert guest.definitions() == []


def test_a_glob_skips_what_cannot_be_probed(guest):
    guest.probe("do_in*").ok().says(r"skip\w* \d+|\d+[^\n]*skip")
    assert guest.definitions() and not any("/do_int3 " in text for text in guest.definitions())


def test_each_function_of_one_name_is_probed(guest):
    copies = int(guest.sh("grep -c ' [tT] name_show$' /proc/kallsyms"))
    guest.probe("name_show").ok()
    assert copies > 1 and len({text.split()[1] for text in guest.definitions()}) == copies
    # BTF describes one of them, and does not say which.
    guest.probe("-D", "name_show buf").refused("name_show")


def test_a_clones_arguments_are_not_taken_from_btf(guest):
    clones = guest.sh(r"sed -n 's/.* t \([a-z_0-9]*\)\.\(isra\|constprop\)\.0$/\1/p' /proc/kallsyms").split()
    assert len(clones) > 100
    for name in clones[0], clones[-1]:
        assert "=%" not in guest.probe("-D", f"{name} $params").out


@pytest.mark.guest_files.with_args(dummy_module)
def test_a_module(guest):
    path = dummy_module(guest.kernel)
    assert "dummy_dev_init" in guest.probe("-m", path, "-F").lines
    assert guest.probe("-m", path, "-D", "dummy_dev_init").lines[0].startswith("p:probe/dummy_dev_init dummy:")
    guest.sh(f"insmod {path} numdummies=0")
    argument = "dev->name:string"
    if guest.kernel == "5.10":
        guest.probe("-m", "dummy", "-V", "dummy_dev_init").refused("module has no BTF")
        argument = "name=+0(%di):string"
    else:
        assert "\tdev\n" in guest.probe("-m", "dummy", "-V", "dummy_dev_init").ok().out
    guest.probe("-m", "dummy", f"dummy_dev_init {argument}").ok()
    guest.probe(f"unnamed=dummy_dev_init {argument}").ok()
    assert guest.values("ip link add d7 type dummy", "name") == ['"d7"'] * 2
    assert re.search(r"on dummy_dev_init.* in dummy", guest.probe("-l").ok().out)
    guest.sh("probe -d '*'; rmmod dummy")


def test_a_plan_for_the_kernel(guest):
    guest.sh("probe --json -D 'vfs_read count' >plan; probe --import plan")
    assert {"count": 4242} in own_hits(guest)


def test_bootconfig(guest):
    out = guest.probe("--bootconfig", "-D", "vfs_read count").ok().out
    assert re.match(r"ftrace\.event\.kprobes\.vfs_read\.probes? \+?= .* count=%dx", out)


@pytest.mark.also_on("5.10", "newest")
def test_printing_a_variable_by_its_symbol(guest):
    hit = guest.probe("--json", "--print", "swappiness=@vm_swappiness:s32", "--print", "bad=*(int *)8").json
    assert hit["fields"] == {"swappiness": 60, "bad": None}
    guest.probe("--print", "vm_swappiness").refused("@vm_swappiness:s32")


def test_a_symbol_of_freed_init_data_is_refused(guest):
    guest.probe("--print", "@boot_command_line:x64").refused("init data")
    guest.probe("--trace", "vfs_read @boot_command_line:x64", "--", "true").refused("init data")
