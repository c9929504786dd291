"""Learns a fixture's true hits from the fixture itself.

Comments in its source name points and the expressions to record there:

    /* enter: FUNCTION EXPRESSION... */             first in a function's body
    statement; /* see: EXPRESSION... */             the values before the statement
    return value; /* leave: FUNCTION */             on each of the function's returns

A copy with print statements in place of the comments is built without optimisation, and run.
"""
import re
import shlex
import tempfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from harness import BUILD, SOURCES, run

COMMENT = re.compile(r"/\* (enter|see|leave): (.*?) \*/")
BUILDS = {
    ".c": ["gcc", "-w", "-I", SOURCES],
    ".cc": ["g++", "-w", "-I", SOURCES],
    ".rs": ["rustc", "-Awarnings"],
    ".go": ["env", "CGO_ENABLED=0", f"GOCACHE={BUILD}/go-cache", "go", "build"],
}


@dataclass
class Point:
    kind: str
    place: str
    expressions: list
    opaque: bool  # in a function that keeps the standard calling convention
    hits: list = field(default_factory=list)

    def spec(self, expressions):
        return " ".join([self.place, *(f"{self.field(each)}={each}" for each in expressions)])

    def field(self, expression):
        return f"v{self.expressions.index(expression)}"


def printing(language, number, values):
    if language == ".go":
        return f'println("@{number}"' + "".join(f", int64({value})" for value in values) + ");"
    if language == ".rs":
        return f'eprintln!("@{number}{" {}" * len(values)}"' + \
            "".join(f", ({value}) as i64" for value in values) + ");"
    return f'__builtin_printf("@{number}{" %ld" * len(values)}\\n"' + \
        "".join(f", (long)({value})" for value in values) + ");"


def returning(language, number, value):
    show = printing(language, number, ["r_"])
    if language == ".go":
        return f"return func() int {{ r_ := {value}; {show} return r_ }}()"
    if language == ".rs":
        return f"return {{ let r_ = {value}; {show} r_ }};"
    return f"return ({{ long r_ = {value}; {show} r_; }});"


def instrument(source):
    """Returns the source's points, and its text with the print statements."""
    points, lines, opaque = [], [], False
    for line_number, text in enumerate(source.read_text().splitlines(), 1):
        if re.match(r"\w.*\(|\t(OUTLINED|auto)", text):
            opaque = "OPAQUE" in text
        if comment := COMMENT.search(text):
            kind, words = comment[1], shlex.split(comment[2])
            if kind == "see":
                point = Point(kind, f"{source.name}:{line_number}", words, opaque)
                text = printing(source.suffix, len(points), words) + text
            elif kind == "enter":
                point = Point(kind, words[0], words[1:], opaque)
                text = text.replace(comment[0], printing(source.suffix, len(points), words[1:]))
            else:
                point = Point(kind, words[0] + "%return", ["$retval:s32"], opaque)
                value = re.search(r"return (.*?);? +/\*", text)[1]
                number = points.index(point) if point in points else len(points)
                text = returning(source.suffix, number, value)
            if point not in points:
                points.append(point)
        lines.append(text)
    return points, "\n".join(lines) + "\n"


@cache
def true_points(name):
    points, text = instrument(SOURCES / name)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, name)
        copy.write_text(text)
        run(*BUILDS[copy.suffix], "-o", "witness", copy, cwd=folder).ok()
        result = run(Path(folder, "witness")).ok()
    for number, values in re.findall(r"^@(\d+)(.*)", result.out + result.err, re.M):
        hit = {f"v{position}": int(value) for position, value in enumerate(values.split())}
        points[int(number)].hits.append(hit)
    assert all(point.hits for point in points), "the program does not reach every point"
    return points
