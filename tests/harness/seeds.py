"""Makes each fuzz target's first inputs from the fixtures and the cases.

usage: python3 -m harness.seeds FOLDER
"""
import json
import re
import struct
import sys
import tempfile
from pathlib import Path

from harness import elf, fixture, probe, run, variants
from harness.cases import TABLES

# In the order of enum section_id.
SCANNED = "info str line types rnglists ranges abbrev line_str str_offsets addr".split()
STACK_VALUE = b"\x9f"


def images(*programs):
    return [fixture(program, variant).read_bytes() for program in programs for variant in variants(program)]


def scanner():
    for image in images("units", "portable", "splits"):
        parts = elf.contents(image)
        if ".debug_info" in parts:
            order = b"B" if elf.is_big_endian(image) else b"L"
            yield order + b"<section>".join(parts.get(f".debug_{name}", b"") for name in SCANNED)


def index():
    """Only large programs have an index file, so its tables are cut to a size that mutates well."""
    with tempfile.TemporaryDirectory() as cache:
        probe("-x", fixture("ledger", "rust-O1"), "-V", "main", env={"PROBE_CACHE_DIR": cache})
        image = next(Path(cache).glob("*.index.*")).read_bytes()
    header_size, = struct.unpack_from("16xQ", image)
    places, tables = b"", b""
    for offset, count in struct.iter_unpack("QQ", image[16:header_size]):
        places += struct.pack("QQ", header_size + len(tables), min(count, 8))
        tables += image[offset:offset + 7] + b"\0" + image[offset + 8:offset + 256]
    part = image[:8] + struct.pack("Q", header_size + len(tables)) + places + tables
    return [part, part + part]


def spec():
    return [case["spec"].replace("{", "a.c:").replace("}", "") for cases in TABLES.values() for case in cases]


def plan():
    for program, text in [("orders", "ship depth it->name:string it->kind q=it->qty:s64[3] total"),
                          ("orders", "ship%return $retval"), ("units", "audit $vars"), ("markers", "%sdt_*:*")]:
        yield probe("-x", fixture(program), "--json", "-D", text).ok().out


def definition():
    for text in plan():
        for event in json.loads(text)["events"]:
            yield from (site["definition"] for site in event["sites"])
    yield from ["p:probe/read _text+16 name=+0(+8($arg1)):ustring a=@jiffies+8:b4@2/32 c=$comm",
                r'r10:probe/leave kvm:kvm_halt+0 $retval:x8[4] k=\5 s=\"text" u=+u0($stack3)',
                "f:fprobes/open do_sys_open%return $retval", "t:tracepoints/switch sched_switch"]


def state():
    for text in plan():
        document = json.loads(text)
        use = {"instance": "", "filter": "depth > 1", "enabled": True}
        pending = [{**event, "uses": [use]} for event in document["events"]]
        yield text
        yield json.dumps({**document, "journal": {"adding": True, "add": pending, "remove": pending}})


def filters():
    return ["vfs_* & !(*_iter | probe:s[a-h]?p)"]


def where():
    return ["a==-4", 's ~ "an*[a-z]" || !(u & 0x10)', "p.n >= 1.5e3 && (s == my-word || a != 'x')", "v[a:u + 1]:x",
            "$list(p, next)->n:be32", "(a ? (char)*v : sizeof(int) % u) << 3ms", "@entry(p)", "(a)*f:errno == ENOENT", "+8(%di):u8[2]",
            'a:ipv4 == 1.2.3.4 && v:ipv6 != "::1"', '(a ? "b" : s) ~ *.c', "&p->next[1] - p"]


def marker():
    return [elf.contents(image)[".note.stapsdt"] for image in images("markers", "beacons")]


def expression():
    """readelf shows the bytes of the locations that are in DIEs. Those in lists are cut out."""
    found = set()
    for program in ("values", "locals", "frames"):
        dump = run("readelf", "--debug-dump=info", fixture(program)).ok().out
        found |= {bytes(int(byte, 16) for byte in block.split()) for block in re.findall(r"byte block: ([\da-f ]+)", dump)}
        lists = elf.contents(fixture(program).read_bytes())[".debug_loclists"]
        found |= {lists[at + 1:at + 1 + size] for at, size in enumerate(lists)
                  if 2 < size < 32 and lists[at + size:at + size + 1] == STACK_VALUE}
    return [b"\x08" + location for location in sorted(found)]


def binary():
    paths = [fixture("orders", variant) for variant in ("gcc-O2", "clang-O0", "gcc-lto", "dwarf2", "types5", "zlib")]
    paths += [fixture(program) for program in ("values", "markers", "splits", "types", "opcodes")]
    paths += [fixture("shop", "gcc-O1"), fixture("units", "minidebuginfo")]
    return [path.read_bytes() for path in paths] + images("portable")


def pclntab():
    return images("pclntab")


TARGETS = {"binary": binary, "definition": definition, "expression": expression, "filter": filters, "index": index,
           "marker": marker, "pclntab": pclntab, "plan": plan, "scanner": scanner,
           "spec": spec, "state": state, "where": where}


def write(target, folder):
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, seed in enumerate(TARGETS[target]()):
        paths.append(folder / str(number))
        paths[-1].write_bytes(seed.encode() if isinstance(seed, str) else seed)
    return paths


if __name__ == "__main__":
    for name in TARGETS:
        write(name, Path(sys.argv[1], name))
