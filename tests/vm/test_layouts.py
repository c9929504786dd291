"""Values that are not laid out as C's are: other byte orders, Fortran's arrays, per-CPU variables."""
import json

import pytest

from harness import fixture


def traced(guest, binary, spec):
    [hit] = guest.probe("-x", binary, "--json", "--trace", spec, "--", binary).lines
    return json.loads(hit)["fields"]


@pytest.mark.parametrize("variant", ["gcc-O0", "gcc-O2", "gcc-dwarf4"])
def test_other_byte_order(guest, variant):
    assert traced(guest, fixture("packets", variant), "route *header pair r=header->route[1]") == {
        "header": {"port": 8080, "hops": 64, "length": -300, "kind": "DATA", "version": 6, "flow": 0x123,
                   "drift": -7, "low": 5, "high": 17, "route": [[1, 2], [3, -4]], "weight": 2.5,
                   "serial": 0x0102030405060708},
        "pair": {"left": 300, "right": -2}, "r": [3, -4]}


def test_fortran_arrays(guest):
    assert traced(guest, fixture("grids", "gfortran-O0"), "fixed b m row=m[2]") == {
        "b": [-200, -100, 0, 100, 200], "m": [[11, 12, 13], [21, 22, 23]], "row": [21, 22, 23]}


@pytest.mark.parametrize("argument", ["@cpu_info", "@runqueues+8:u32", "+0(@runqueues)"])
def test_per_cpu_symbol_is_refused(guest, argument):
    guest.probe(f"vfs_read {argument}").refused("per-CPU")
