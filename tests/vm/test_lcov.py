"""-L --count --format lcov."""
import re

from harness import SOURCES, fixture, marks, run

GAUGES, AT = fixture("gauges", "gcc-O0"), marks("gauges.c")
COUNT = f"probe -x {GAUGES} -L tick --count --format lcov"


def test_genhtml_shows_the_counts(guest, tmp_path):
    result = guest.run(f"{COUNT} -- sh -c 'echo greeting; {GAUGES} 100'").ok()
    assert "greeting" in result.err and "greeting" not in result.out
    counts = {int(number): int(count) for number, count in re.findall(r"^DA:(\d+),(\d+)$", result.out, re.M)}
    assert [counts[AT[mark]] for mark in ("test", "rare", "never")] == [200, 50, 0]
    assert result.lines[:2] == ["TN:", f"SF:{SOURCES}/gauges.c"]
    assert result.lines[-3:] == [f"LF:{len(counts)}", f"LH:{len(counts) - 1}", "end_of_record"]

    (tmp_path / "counts.info").write_text(result.out)
    made = run("genhtml", "counts.info", cwd=tmp_path).ok()
    assert f"({len(counts) - 1} of {len(counts)} lines)" in made.out and not made.err
    assert re.search(r"\b50 :.*line:rare", next(tmp_path.glob("**/gauges.c.gcov.html")).read_text())


def test_a_newline_in_a_path_starts_no_record(guest):
    result = guest.run(f"mkdir 'a\nDA:1,9'; cp {SOURCES}/gauges.c a*; {COUNT} -s a* -- {GAUGES} 4").says("is escaped")
    assert result.lines[1] == r"SF:/tmp/test/a\x0aDA:1,9/gauges.c" and "\nDA:1," not in result.out
