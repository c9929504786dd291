"""Runs inside gdb: samples functions and lines, and says where gdb and probe each put them.

An address is reported as the copy of a function that holds it, since gdb skips prologues.
"""
import functools
import json
import os
import random
import re
import struct
import subprocess

import gdb

TARGET = json.loads(os.environ["TARGET"])
SAMPLE = 320


def copies_at(address):
    """The function blocks that hold an address, innermost first."""
    block = gdb.block_for_pc(address)
    while block:
        if block.function:
            yield block
        block = block.superblock


def symbol_at(address):
    return gdb.execute(f"info symbol {address:#x}", to_string=True).split()[0]


def instruction_at(address):
    return gdb.selected_inferior().architecture().disassemble(address)[0]


def jump_target(address):
    jump = re.match(r"jmp +(0x\w+)", instruction_at(address)["asm"])
    return jump and int(jump[1], 16)


@functools.cache
def jump_labels():
    """The kernel's jump labels, by where each starts and ends. An entry holds its label's distance."""
    if TARGET[1] != "-k":
        return {}
    start, stop = (int(gdb.parse_and_eval(f"(unsigned long)&__{edge}___jump_table")) for edge in ("start", "stop"))
    table = bytes(gdb.selected_inferior().read_memory(start, stop - start))
    labels = [start + 16 * index + distance for index, (distance,) in enumerate(struct.iter_unpack("<i12x", table))]
    return {edge: label for label in labels for edge in (label, label + instruction_at(label)["length"])}


def jump_labels_beside(address):
    edges = address, address + instruction_at(address)["length"]
    return [jump_labels()[edge] for edge in edges if edge in jump_labels()]


def describe(address, name):
    """The copy is that of the named function, or without a name the outermost one.

    The line of a block's function is where that is declared or, for an inlined copy, called.
    """
    copies = list(copies_at(address))
    named = [block for block in copies if block.function.name == name] if name else copies[-1:]
    return {"address": address, "symbol": symbol_at(address), "jumps_to": jump_target(address),
            "opened_by": [block.function.line for block in copies], "jump_labels": jump_labels_beside(address),
            "copy": f"{named[0].start:x}-{named[0].end:x}" if named else None}


def compare(place, name):
    breakpoint = gdb.Breakpoint(place, internal=True)
    theirs = [dict(describe(each.address, name), line=each.source and each.source[1])
              for each in breakpoint.locations]
    breakpoint.delete()
    result = subprocess.run([*TARGET, "--force", "--json", "-D", place], capture_output=True, text=True)
    events = json.loads(result.stdout)["events"] if result.returncode == 0 else []
    ours = [dict(describe(int(site["address"], 16), name), inlined=site["inlined"])
            for event in events for site in event["sites"]]
    return {"place": place, "gdb": theirs, "probe": ours, "message": result.stderr}


def sample():
    """Picks addresses by chance, so inlined functions and lines in headers get their share."""
    listing = subprocess.run(["nm", "-S", TARGET[-1]], capture_output=True, text=True).stdout
    spans = [(int(start, 16), int(size, 16)) for start, size in re.findall(r"^(\w+) (\w+) [tT] ", listing, re.M)]
    chance, functions, lines = random.Random(3), {}, {}
    while min(len(functions), len(lines)) < SAMPLE:
        start, size = chance.choice(spans)
        address = start + chance.randrange(size)
        row, copies = gdb.find_pc_line(address), list(copies_at(address))
        if copies and row.symtab and row.line:
            functions[chance.choice(copies).function.name] = True
            lines["/".join(os.path.normpath(row.symtab.filename).split("/")[-2:]) + f":{row.line}"] = True
    return list(functions)[:SAMPLE], list(lines)[:SAMPLE]


def main():
    functions, lines = sample()
    with open(os.environ["REPORT"], "w") as report:
        json.dump({"functions": [compare(name, name) for name in functions],
                   "lines": [compare(place, None) for place in lines]}, report)


main()
