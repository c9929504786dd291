"""Traces more hits than the buffers hold."""
import shlex
from dataclasses import dataclass

from harness import fixture

TOTALS = """/"lost"/ { lost += $3 } /"time"/ { hits++; late += $3 < last; last = $3 }
            END { print hits + 0, lost + 0, late + 0 }"""


@dataclass
class Outcome:
    hits: int
    lost: int
    out_of_order: int
    peak_kib: int


def flood(guest, spec: str, turns: int, options: str = "") -> Outcome:
    """Two workers take that many turns each. The reader waits until they are done."""
    gauges = fixture("gauges")
    out = guest.sh(f"""rm -f done
        time -v -o usage probe -x {gauges} --json --trace {shlex.quote(spec)} {options} \\
            -- sh -c '{gauges} {turns}; touch done' |
            {{ until [ -e done ]; do sleep 1; done; cut -c 1-40; }} | awk -F'[ ,]+' '{TOTALS}'
        awk '/Maximum resident/ {{ print $NF }}' usage""", timeout=900)
    return Outcome(*map(int, out.split()))
