"""Definitions for other architectures are run on a model of each one's calling convention."""
import re
from dataclasses import dataclass

import pytest

from harness import file_offset, fixture, line, probe, run, sites, symbols


@dataclass
class Convention:
    registers: list  # for integer arguments, by the kernel's names
    stack_pointer: str
    first_slot: int  # of the arguments that find no register, from the stack pointer at entry
    word: int
    order: str


def numbered(prefix, first, last):
    return [f"{prefix}{number}" for number in range(first, last + 1)]


CONVENTIONS = {
    "aarch64": Convention(numbered("x", 0, 7), "sp", 0, 8, "little"),
    "ppc64": Convention(numbered("gpr", 3, 10), "gpr1", 112, 8, "big"),
    "ppc64le": Convention(numbered("gpr", 3, 10), "gpr1", 96, 8, "little"),
    "i386": Convention([], "sp", 4, 4, "little"),
    "arm": Convention(numbered("r", 0, 3), "sp", 0, 4, "little"),
    "riscv64": Convention(numbered("a", 0, 7), "sp", 0, 8, "little"),
    "s390x": Convention(numbered("r", 2, 6), "r15", 160, 8, "big"),
}
STACK = 0x7F000000
each_architecture = pytest.mark.parametrize("architecture", CONVENTIONS)


class Machine:
    """Registers and memory as a function finds them, and the kernel's way of fetching from them."""

    def __init__(self, architecture, arguments, pushed):
        self.binary, self.abi = fixture("portable", architecture), CONVENTIONS[architecture]
        self.registers = dict(zip(self.abi.registers, arguments))
        self.registers[self.abi.stack_pointer] = STACK - pushed
        self.stack = bytes(self.abi.first_slot) + b"".join(
            value.to_bytes(self.abi.word, self.abi.order) for value in arguments[len(self.abi.registers):])

    def bytes_at(self, address):
        if address >= STACK:
            return self.stack[address - STACK:]
        return self.binary.read_bytes()[file_offset(self.binary, address):]

    def address(self, operand):
        offset, base = re.fullmatch(r"([+-]\w+)\((.*)\)", operand).groups()
        return self.load(base, self.abi.word) + int(offset, 0)

    def load(self, operand, size):
        if operand.startswith(("%", "$stack")):
            return self.registers[operand.replace("$stack", "%" + self.abi.stack_pointer)[1:]]
        return int.from_bytes(self.bytes_at(self.address(operand))[:size], self.abi.order)

    def fetch(self, text):
        operand, kind = text.split(":")
        if kind == "string":
            return self.bytes_at(self.address(operand)).partition(b"\0")[0].decode()
        if bits := re.fullmatch(r"b(\d+)@(\d+)/(\d+)", kind):
            width, shift, container = map(int, bits.groups())
            return self.load(operand, container // 8) >> shift & (1 << width) - 1
        return self.load(operand, int(kind[1:]) // 8)


def entry(architecture, function):
    """Where a call from within the program enters."""
    binary = fixture("portable", architecture)
    address = symbols(binary)[function]
    if architecture == "ppc64":
        return int.from_bytes(binary.read_bytes()[file_offset(binary, address):][:8], "big")
    local = re.search(rf"<localentry>: (\d+)\] +\d+ {function}$", run("readelf", "-sW", binary).out, re.M)
    return address + (int(local[1]) if local else 0)


def pushed_between(binary, start, address):
    frames = run("readelf", "--debug-dump=frames-interp", binary).ok().out
    rows = [(int(at, 16), int(offset)) for at, offset in re.findall(r"^([0-9a-f]+) \w+\+(\d+)", frames, re.M)]
    depths = [offset for at, offset in sorted(rows) if start <= at <= address]
    return depths[-1] - depths[0] if depths else 0


def recorded(architecture, spec, arguments):
    binary, start = fixture("portable", architecture), entry(architecture, spec.split()[0])
    (site,) = sites("-x", binary, "-D", spec)
    machine = Machine(architecture, arguments, pushed_between(binary, start, int(site["address"], 16)))
    return {name: machine.fetch(text) for name, text in re.findall(r" (\w+)=(\S+)", site["definition"])}


@each_architecture
def test_entry(architecture):
    binary = fixture("portable", architecture)
    offset = file_offset(binary, entry(architecture, "route"))
    assert probe("-x", binary, "-D", "route").lines == [f"p:probe_portable/route {binary}:{offset:#x}"]
    assert probe("-x", binary, "-D", "route%return").lines[0].endswith(f":{offset:#x}")


@pytest.mark.parametrize("architecture", ["ppc64", "ppc64le", "arm"])
def test_entry_from_symbols_alone(architecture, tmp_path):
    binary = fixture("portable", architecture)
    run("objcopy", "--strip-debug", binary, tmp_path / "portable").ok()
    assert sites("-x", tmp_path / "portable", "-D", "route")[0]["address"] == hex(entry(architecture, "route"))


@each_architecture
def test_arguments_and_members(architecture):
    parcel = symbols(fixture("portable", architecture))["_start.p"]
    spec = "route zone hops p->id p->kind p->prio p->weight p->label:string"
    if architecture == "i386":  # `p` is on the stack, and a 64-bit kernel would load 8 bytes of it
        probe("-x", fixture("portable", architecture), "-D", spec).refused("32-bit program.*--trace")
        assert recorded(architecture, "route zone hops", [parcel, 7, 8]) == {"zone": 7, "hops": 8}
        return
    assert recorded(architecture, spec, [parcel, 7, 8]) == \
        {"zone": 7, "hops": 8, "id": 42, "kind": 5, "prio": 17, "weight": 900, "label": "fragile"}


@each_architecture
def test_stack_arguments(architecture):
    # On these, clang's places for stack arguments need not hold at the entry.
    names = {"arm": "abcd", "ppc64": "abcdefgh", "ppc64le": "abcdefgh"}.get(architecture, "abcdefghi")
    found = recorded(architecture, "crowd $params", list(range(101, 110)))
    assert found.items() <= dict(zip("abcdefghi", range(101, 110))).items()
    assert set(names) <= set(found)


@each_architecture
def test_listings(architecture):
    binary = fixture("portable", architecture)
    assert {"route", "crowd"} <= set(probe("-x", binary, "-F").lines)
    assert re.search(r"^ +3  \tsink = p->id", probe("-x", binary, "-L", "route").ok().out, re.M)
    assert "\tzone\n" in probe("-x", binary, "-V", "route").ok().out
    assert len(sites("-x", binary, "-D", "stamp")) == 1
    assert sites("-x", binary, "-D", line("portable.c", "route"))


@pytest.mark.parametrize("architecture", ["aarch64", "ppc64", "ppc64le", "arm", "riscv64", "s390x"])
def test_an_odd_offset_is_refused(architecture):
    probe("-x", fixture("portable", architecture), "-D", "route+1").refused("instruction")


@each_architecture
def test_registers_are_the_targets_own(architecture):
    binary = fixture("portable", architecture)
    register = (CONVENTIONS[architecture].registers or ["ax"])[0]
    assert f"%{register}" in probe("-x", binary, "-D", f"route r=%{register}").lines[0]
    probe("-x", binary, "-D", "route %x0" if architecture == "i386" else "route %di").refused("register")


def test_a_thumb_symbols_low_bit_is_no_part_of_its_address():
    binary = fixture("portable", "thumb")
    (route,) = probe("--json", "-x", binary, "-F", "route").json["functions"]
    assert route["address"] == hex(symbols(binary)["route"] & ~1)
    # The kernel has no uprobes for Thumb code, so a refusal is right too.
    result = probe("-x", binary, "-D", "route zone")
    if result.status:
        result.refused("Thumb")
    else:
        assert result.out.endswith(f":{file_offset(binary, int(route['address'], 16)):#x} zone=%r1:s32\n")
