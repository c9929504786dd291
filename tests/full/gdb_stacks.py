"""Runs inside gdb: the stack at each hit of a seeded sample of the instructions that seldom run.

The sample is of all the program's code. Most of it never runs, and what runs often is dropped.
"""
import json
import os
import random
import re
import subprocess

import gdb

CANDIDATES = int(os.environ["CANDIDATES"])
MOST_HITS = 4


def entry(address, function, source, line, inlined):
    return {"address": hex(address), "function": function, "file": source and source.filename, "line": line or None,
            "inlined": inlined}


def hidden_frames(newest):
    """At the first instruction of an inlined call, gdb shows it only once the user steps in."""
    block, row = gdb.block_for_pc(newest.pc()), gdb.find_pc_line(newest.pc())
    source, line, functions = row.symtab, row.line, []
    while block:
        functions += [block.function] if block.function else []
        block = block.superblock
    frame = newest
    while frame.type() == gdb.INLINE_FRAME:
        frame = frame.older()
    for function in functions[:-1 - frame.level()]:
        yield entry(newest.pc(), function.name, source, line, True)
        source, line = function.symtab, function.line


def frames():
    """gdb infers the frames of tail calls from the call sites. They are on no stack."""
    frame = gdb.newest_frame()
    yield from hidden_frames(frame)
    while frame:
        row = frame.find_sal()
        if frame.type() != gdb.TAILCALL_FRAME:
            yield entry(frame.pc(), frame.name(), row.symtab, row.line, frame.type() == gdb.INLINE_FRAME)
        frame = frame.older()


def without_their_inlined_calls(stack):
    """What was inlined into a tail-call frame has that frame's address, and now no frame to be in."""
    real = {frame["address"] for frame in stack if not frame["inlined"]}
    return [frame for frame in stack if frame["address"] in real]


def sample():
    listing = subprocess.run(["nm", "-S", os.environ["SYMBOLS"]], capture_output=True, text=True).stdout
    spans = [(int(start, 16), int(size, 16)) for start, size in re.findall(r"^(\w+) (\w+) [tT] ", listing, re.M)]
    chance, machine = random.Random(15), gdb.selected_inferior().architecture()
    return {chance.choice(machine.disassemble(start, start + size - 1))["addr"]
            for start, size in chance.choices(spans, k=CANDIDATES)}


def main():
    stacks = {address: [] for address in sample()}
    breakpoints = {address: gdb.Breakpoint(f"*{address:#x}", internal=True) for address in stacks}
    gdb.execute("run", to_string=True)
    while gdb.selected_inferior().pid:
        address = gdb.newest_frame().pc()
        stacks[address].append(without_their_inlined_calls(list(frames())))
        if len(stacks[address]) > MOST_HITS:
            breakpoints[address].delete()
        gdb.execute("continue", to_string=True)
    with open(os.environ["REPORT"], "w") as report:
        json.dump({address: hits for address, hits in stacks.items() if 0 < len(hits) <= MOST_HITS}, report)


main()
