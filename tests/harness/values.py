"""What --pretty shows of each call in the fixtures of C++'s, Rust's and Go's own types."""
import json
import re
from collections import defaultdict


class Such:
    """Is equal to whatever passes the test."""

    def __init__(self, name, test):
        self.name, self.test = name, test

    def __eq__(self, other):
        return bool(self.test(other))

    def __repr__(self):
        return self.name


class Cut:
    """A value that the hit must name as cut."""

    def __init__(self, value):
        self.value = value


def unordered(*elements):
    return Such(f"in any order {elements}", lambda found: sorted(found) == sorted(elements))


def some_of(pair_of, least=16):
    """Distinct entries of a map whose keys are numbers."""
    return Such("some entries", lambda found: len(dict(found)) == len(found) >= least and
                all(entry == pair_of(entry[0]) for entry in found))


def start_of(elements, least=32):
    return Such(f"the start of {elements[:3]}", lambda found: len(found) >= least and found == elements[:len(found)])


POINTER = Such("a pointer", lambda found: re.fullmatch("0x[1-9a-f][0-9a-f]{4,}", str(found)))
LONG_TEXT = Cut("x" * 4095 + "…")
LABELS = [str(10000 + n) for n in range(5000)]
JAR = {"id": 42, "label": "honey"}
LABEL = "a label too long to be stored inline"

# For each spec, the field of each hit, or a tuple of its fields. None is a failed read.
PANTRY = {
    "text v": ["salt", "a label too long to be\0stored inline", "one", "two", "", LONG_TEXT, None],
    "view v": ["pepper", "", LONG_TEXT, None],
    "numbers v": [[5, 6, 7], [], Cut(list(range(1023))), None],
    "words v": [["salt", LABEL], [], Cut(LABELS[:64]), None],
    "jars v": [[JAR, {"id": 7, "label": "jam"}]],
    "rows v": [[["a", "b"], [], ["c"]]],
    "bits v": [[True, False]],
    "fixed v": [[5, 6, 7]],
    "nothing v": [[]],
    "window v": [[5, 6, 7], [], Cut(list(range(1023))), None],
    "sized v": [[5, 6]],
    "maybe v": [9, "nullopt"],
    "perhaps v": [JAR, "nullopt"],
    "unique v": [POINTER, "0x0", "0x1000"],
    "shared v=*v": [JAR, None, None],
    "tree v": [[["a", 1], ["b", 2], ["c", 3]], [], Cut([[label, n] for n, label in enumerate(LABELS[:64])]), None],
    "ordered v": [[10, 20, 30], [], Cut(list(range(64))), None],
    "repeated v": [[1, 2, 2]],
    "forest v": [[[1, [[2, "b"], [3, "c"]]], [4, []]]],
    "hashed v": [unordered([1, 10], [2, 20]), [], Cut(some_of(lambda n: [n, n * n], 64)), None],
    "aligned v": [[[1, {"n": 10}]]],
    "names v": [["salt"]],
    "chain v": [[5, 6, 7], [], Cut(list(range(64))), [5, 5, 5]],
    "order v": [{"customer": "ada", "jars": [JAR], "at": {"x": 1, "y": -2},
                 "note": {"first": 3, "second": "soon"}, "gift": "0x0"}],
    "lookalike v": [{"begin": "0x0", "end": "0x0"}],
    "by_value s v": [("sage", [5])],
    "derived v": [{"serial": 77, "right": 2}],
}

LARDER = {
    "text v": ["salt", "", LONG_TEXT, None],
    "borrowed v": ["pepper", "", LONG_TEXT],
    "numbers v": [[5, 6, 7], [], Cut(list(range(511))), None],
    "part v": [[6, 7], [], Cut(list(range(511)))],
    "words v": [["salt", "mace"], [], Cut(LABELS[:64]), None],
    "jars v": [[JAR]],
    "boxed v": [POINTER, "0x1111111111111111"],
    "counted v=**v": [JAR, None],
    "atomic v": [POINTER, "0x1111111111111121"],
    "counted_text v": ["thyme"],
    "tuple v": [[1, "two", [3, -4]]],
    "maybe v": [{"Some": 5}, "None"],
    "niche v": [{"Some": "nut"}, "None", {"Some": None}],
    "nonzero v": [{"Some": 6}, "None"],
    "nested v": [{"Some": {"Some": True}}, {"Some": "None"}, "None"],
    "outcome v": [{"Ok": 3}, {"Err": "no stock"}],
    "step v": ["Stop", {"Move": {"x": 1, "y": -2}}, {"Pair": [1, 2]}, {"Say": "hi"}],
    "steps v": [[{"Some": 1}, "None"]],
    "only v": [{"One": 8}],
    "hashed v": [unordered([1, "a"], [2, "b"]), [], Cut(some_of(lambda n: [n, str(n)])), None],
    "distinct v": [[7]],
    "path v": ["/etc/hosts"],
    "owned_path v": ["/tmp"],
    "link v": [{"id": 1, "next": {"Some": {"id": 2, "next": "None"}}}],
    "lookalike v": [{"buf": "0x0", "len": 2}],
    "unit v": [{"Ok": []}, None],
    "optional_text v": [{"Some": "dill"}, "None"],
    "bytes v": [[104, 105]],
    "in_registers number text outcome": [({"Some": 5}, {"Some": "dill"}, {"Ok": 3}), ("None", "None", {"Err": -4})],
    "owned v": ["sage"],
    "matched v times": [({"Say": "hi"}, 2)],
}


def held(kind, message=None):
    return {"type": kind, "data": POINTER} | ({"message": message} if message else {})


def squares(count):
    return unordered(*([n, n * n] for n in range(count)))


MISSING = "open /no/such: no such file or directory"
CELLAR = {
    "main.text v": ["salt", "", LONG_TEXT, None],
    "main.numbers v": [[5, 6, 7], [], Cut(list(range(511))), None],
    "main.raw v": [[104, 105]],
    "main.words v": [["salt", "mace"], [], Cut(LABELS[:64]), None],
    "main.jars v": [[{"ID": 42, "Label": "honey"}]],
    "main.hashed v": [unordered(["a", 1], ["b", 2]), [], [], None, None],
    "main.squares v": [squares(9), squares(27), squares(50), Cut(some_of(lambda n: [n, n * n]))],
    "main.indirect v": [[[1, POINTER]]],
    "main.failure v": [
        held("*errors.errorString", "no stock"), held("*fmt.wrapError", f"order 7: {MISSING}"),
        held("*fs.PathError", MISSING), held("syscall.Errno", "broken pipe"),
        held("context.deadlineExceededError", "context deadline exceeded"), held("*main.Spoilt"),
        held("*fs.PathError"), "nil", Cut(held("*errors.errorString", LONG_TEXT.value)),
        {"type": None, "data": "0x12000", "message": None}],
    "main.failures v": [[held("*errors.errorString", "first"), "nil"]],
    "main.padded v": [{"Fresh": True, "Grams": 500, "Shelf": -3}],
    "main.repeated v:string": ["hi"],
    "main.anything v": [held("main.Jar"), "nil", {"type": None, "data": "0x12000"}],
}

TABLES = {"pantry": PANTRY, "larder": LARDER, "cellar": CELLAR}


def trace(guest, binary, specs, *options):
    """The hits of each spec, from one run of the program."""
    words = [word for n, spec in enumerate(specs) for word in ("--trace", f"c{n}={spec}")]
    found = defaultdict(list)
    for hit in map(json.loads, guest.probe("-x", binary, "--json", *options, *words, "--", binary).lines):
        found[list(specs)[int(re.match(r"c(\d+)", hit["event"])[1])]].append(hit)
    return found


def faults(guest, binary, table, *options):
    """Says where a trace differs from the table."""
    found, wrong = trace(guest, binary, table, *options), []
    for spec, values in table.items():
        if len(found[spec]) != len(values):
            wrong.append(f"{spec}: {len(found[spec])} hits, not {len(values)}")
        for number, (hit, value) in enumerate(zip(found[spec], values), 1):
            fields = list(hit["fields"].values())
            shown, is_cut = fields[0] if len(fields) == 1 else tuple(fields), isinstance(value, Cut)
            value = value.value if is_cut else value
            if shown != value or ("cut" in hit) != is_cut:
                wrong.append(f"{spec}: hit {number} is {shown!s:.300}, cut {hit.get('cut')}, not {value!s:.300}")
    return wrong
