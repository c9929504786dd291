"""Runs in gdb: prints as JSON what its pretty-printers make of `v` at the first call of each function."""
import json
import os

import gdb


def plain(value):
    """In the forms of probe's JSON."""
    kind = value.type.strip_typedefs()
    if kind.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_PTR):
        return plain(value.referenced_value())
    printer = gdb.default_visualizer(value)
    if not printer:
        if kind.code == gdb.TYPE_CODE_STRUCT:
            return {field.name: plain(value[field]) for field in kind.fields()}
        return int(value)
    hint = printer.display_hint() if hasattr(printer, "display_hint") else None
    if hint == "string":
        text = printer.to_string()
        return text if isinstance(text, str) else text.value().string(length=text.length)
    parts = [plain(part) for _, part in printer.children()]
    return [list(pair) for pair in zip(parts[::2], parts[1::2])] if hint == "map" else parts


functions, shown = os.environ["FUNCTIONS"].split(), {}
for function in functions:
    gdb.Breakpoint(function, temporary=True)
for _ in functions:
    gdb.execute("continue" if shown else "run")
    shown[gdb.selected_frame().name().split("(")[0]] = plain(gdb.parse_and_eval("v"))
print("shown:", json.dumps(shown))
