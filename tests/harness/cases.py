"""Reads tests/cases/*.toml, in which each table holds the cases of the fixture that it names.

spec       `{NAME}` stands for the file and line of the fixture's `line:NAME` mark
hits       each hit's `field=value` words, in order, or the number of hits
refused    instead of hits: a regular expression that the refusal must match
or_refuse  refusing is right too, if the message matches this
on         a regular expression for the variants that the case applies to
file       the binary to probe, if not the program; `libc` is the system's
among      other hits may occur too
"""
import re
import tomllib
from dataclasses import dataclass

from harness import LIBC, ROOT, SOURCES, fixture, marks, variants
from harness.guest import parse_fields
from harness.recording import difference

TABLES = {program: table["cases"] for path in sorted(ROOT.glob("tests/cases/*.toml"))
          for program, table in tomllib.loads(path.read_text()).items()}


@dataclass
class Case:
    spec: str
    hits: list | int | None = None
    refused: str | None = None
    or_refuse: str | None = None
    on: str = ""
    file: str | None = None
    among: bool = False

    def judge_refusal(self, message):
        """Says what is wrong with a refusal, or with there being none."""
        if message is None:
            return self.refused and f"{self.spec}: accepted"
        pattern = self.refused or self.or_refuse
        return None if pattern and re.search(pattern, message, re.I | re.S) else \
            f"{self.spec}: {message.strip()}"

    def judge_hits(self, recorded):
        texts = [""] * self.hits if isinstance(self.hits, int) else self.hits
        expected = [parse_fields(text) for text in texts]
        if self.among:
            recorded = [got for got in recorded if any(want.items() <= got.items() for want in expected)]
        fault = difference(expected, recorded, may_lack=bool(self.or_refuse))
        return fault and f"{self.spec}: {fault}"


def cases_by_binary(program, variant):
    places = {mark: f"{source.name}:{number}" for source in SOURCES.glob(f"{program}[._]*")
              for mark, number in marks(source.name).items()}
    found = {}
    for case in (Case(**entry) for entry in TABLES[program]):
        if re.search(case.on, variant):
            case.spec = re.sub(r"\{(\w+)\}", lambda mark: places[mark[1]], case.spec)
            beside = fixture(program, variant).parent / (case.file or program)
            binary = LIBC if case.file == "libc" else beside
            found.setdefault(binary, []).append(case)
    return found


def variants_with_cases(program):
    return [variant for variant in variants(program) if cases_by_binary(program, variant)]
