"""Where perf probe is right, probe prints the same."""
import os
import re

import pytest

from harness import LIBC, fixture, probe, run

ORDERS, UNOPTIMISED = fixture("orders", "gcc-dwarf4"), fixture("orders", "gcc-O0")


def both(*arguments):
    ours, theirs = probe(*arguments).ok(), run("perf", "probe", *arguments)
    if theirs.status == 129 and "-L" in arguments:
        pytest.skip("perf 7.2 takes a range of lines for a usage error")
    outputs = ours.out, theirs.ok().out
    if os.access("/sys/kernel/tracing/README", os.R_OK):
        return outputs
    # Without that file, perf assumes a kernel that has neither hex types nor events of many sites.
    return [re.sub(r"_1 (?=/)", " ", re.sub(r":x(?=\d)", ":u", text)) for text in outputs]


@pytest.mark.parametrize("spec", [
    "ship", "ship depth", "ship%return", "ship%return $retval", "ship%return r=$retval:s32",
    "ship:6", "ship:6 depth", "ship@orders.c", "ship@orders.c:6 depth", "orders.c:26 depth",
    "ship+0", "mine=ship", "grp:mine=ship depth", "mine=ship%return", "sh*p", "ship;*printf*",
    "ship it", "ship it->id it->next", "ship n=it->next->id", "ship it->name:string",
    "ship it->qty[2]", "ship it->code", "ship it->tag:string",
    "ship depth:u8", "ship depth:u", "ship it:s", "ship $params",
    "ship %di", "ship a=%di b=%si:s32", "ship +8(%di):u64", "ship $stack0", "0x1040",
])
def test_definition(spec):
    ours, theirs = both("-x", ORDERS, "-D", spec)
    assert ours == theirs


def test_inlined_copies():
    ours, theirs = both("-x", fixture("units"), "-D", "audit amount")
    assert sorted(ours.splitlines()) == sorted(theirs.splitlines())


def test_debian_libc():
    ours, theirs = both("-x", LIBC.resolve(), "-D", "calloc=__libc_calloc n elem_size")
    assert ours == theirs


@pytest.mark.parametrize("lines", ["ship:4+4", "ship:4-7", "orders.c:24-27", "orders.c:24+2"])
def test_listing(lines):
    ours, theirs = both("-x", UNOPTIMISED, "-L", lines)
    assert ours == theirs


def test_listing_of_a_whole_function():
    ours, theirs = (text.splitlines() for text in both("-x", UNOPTIMISED, "-L", "ship"))
    assert ours[0] == theirs[0] and ours[3:10] == theirs[3:10]


@pytest.mark.parametrize("point", [["ship"], ["ship", "--filter", "d*"]], ids=str)
def test_variables(point):
    ours, theirs = both("-x", ORDERS, "-V", *point)
    assert ours == theirs


def test_functions():
    ours, theirs = both("-x", ORDERS, "-F", "ship|ma*")
    assert ours == theirs == "main\nship\n"
