"""-L, and the lookup of the file that a function is declared in."""
import re
import shutil

import pytest

from harness import SOURCES, fixture, line, marks, probe, run, sites, variants
from harness.recording import refusals

ORDERS = fixture("orders", "gcc-O0")


def listing(*arguments, **options):
    (only,) = probe("--json", *arguments, **options).json["listings"]
    return only


@pytest.fixture
def moved(tmp_path):
    """A program whose source was in old/src/ when it was built, and is now in new/src/."""
    (tmp_path / "old/src").mkdir(parents=True)
    shutil.copy(SOURCES / "orders.c", tmp_path / "old/src")
    run("gcc", "-g", "src/orders.c", "-o", "../orders", cwd=tmp_path / "old").ok()
    assert "printf" in probe("-x", tmp_path / "orders", "-L", "ship").ok().out
    (tmp_path / "old").rename(tmp_path / "new")
    return tmp_path / "orders"


def test_json():
    found = listing("-x", ORDERS, "-L", "ship:3-6")
    text = (SOURCES / "orders.c").read_text().splitlines()
    assert (found["function"], found["file"]) == ("ship", str(SOURCES / "orders.c"))
    assert [(row["line"], row["text"], row["probeable"]) for row in found["lines"]] == \
        [(number, text[number - 1], number != 23) for number in range(23, 27)]


def test_no_line_of_the_next_function_is_numbered():
    assert max(row["line"] for row in listing("-x", ORDERS, "-L", "ship")["lines"] if row["probeable"]) == 28


def test_a_whole_file():
    rows = listing("-x", ORDERS, "-L", "orders.c")["lines"]
    assert [row["text"] for row in rows] == (SOURCES / "orders.c").read_text().splitlines()


@pytest.mark.parametrize("program,variant,source", [
    ("inlines", "gcc-O2", "inlines.c"), ("inlines", "clang-O2", "inlines.c"),
    ("entries", "gcc-O2", "entries.c"), ("opcodes", "gcc-O2", "opcodes.c"),
    ("dropped", "gcc-gc", "dropped.c"), ("tank", "go", "tank.go"),
])
def test_exactly_the_numbered_lines_take_a_probe(program, variant, source):
    binary = fixture(program, variant)
    # A function's opening brace stands for its entry, and has no number of its own.
    rows = [row for row in listing("-x", binary, "-L", source)["lines"] if row["text"] != "{"]
    refused = refusals(binary, [f"{source}:{row['line']}" for row in rows])
    assert [row["line"] for row in rows if row["probeable"]] == \
        [row["line"] for row in rows if f"{source}:{row['line']}" not in refused] != []


def test_each_function_of_one_name_is_listed():
    listings = probe("--json", "-x", fixture("units"), "-L", "rate").json["listings"]
    assert sorted(each["file"].rpartition("/")[2] for each in listings) == ["units_a.c", "units_b.c"]
    assert listing("-x", fixture("units"), "-L", "rate@units_b.c")["file"].endswith("units_b.c")


@pytest.mark.parametrize("program,variant,name,text", [
    ("shop", "gcc-O1", "Cart::add(int)", "total += n"),
    ("shop", "clang-O0", "shop::twice<int>:0+4", "v + v"),
    ("ledger", "rust-O1", "Book::post", "self.sum += amount"),
    ("tank", "go", "main.(*Tank).Fill", "t.level += litres"),
])
def test_languages(program, variant, name, text):
    rows = listing("-x", fixture(program, variant), "-L", name)["lines"]
    assert any(text in row["text"] and row["probeable"] for row in rows)


def test_a_first_statement_at_the_entry_is_numbered(tmp_path):
    """Newer LLVM gives a function without a prologue no row for its opening brace."""
    (tmp_path / "leaf.c").write_text("volatile int seen;\nvoid leaf(int n)\n{\n\tseen = n;\n}\nint main(void) {}\n")
    assembly = run("clang", "-gdwarf-5", "-O2", "-S", "leaf.c", "-o", "-", cwd=tmp_path).ok().out
    without_brace = re.sub(r"\t\.loc\t\d+ 3 0 .*\n", "", assembly)
    assert re.search(r"\.loc\s+\d+ (\d+)", without_brace)[1] == "4"
    (tmp_path / "leaf.s").write_text(without_brace)
    run("clang", "leaf.s", "-o", "leaf", cwd=tmp_path).ok()
    rows = listing("-x", tmp_path / "leaf", "-L", "leaf")["lines"]
    assert [row["line"] for row in rows if row["probeable"]] == [2, 4, 5]


def test_a_missing_source_says_what_to_do(moved):
    probe("-x", moved, "-L", "ship").refused("orders.c", "-s|--source")


@pytest.mark.parametrize("folder", ["new", "new/src"])
def test_sources_elsewhere(moved, folder):
    assert "printf" in probe("-x", moved, "-s", moved.parent / folder, "-L", "ship").ok().out
    assert "printf" in probe("-x", moved, "-L", "ship", cwd=moved.parent / folder).ok().out
    assert probe("-x", moved, "-s", moved.parent / folder, "-D", "ship;*printf*").lines


def test_crlf_and_no_final_newline(tmp_path):
    text = (SOURCES / "orders.c").read_text()
    (tmp_path / "my orders.c").write_text(text.rstrip(), newline="\r\n")
    run("gcc", "-g", "my orders.c", "-o", "orders", cwd=tmp_path).ok()
    rows = listing("-x", tmp_path / "orders", "-L", "main")["lines"]
    assert [row["text"] for row in rows] == text[text.index("int main"):].splitlines()
    assert sites("-x", tmp_path / "orders", "-D", r"ship;seen++\;")[0]["line"] == 25


@pytest.mark.parametrize("lines", ["shpi", "absent.c", "orders.c:9000", "ship:7-2"])
def test_refusal(lines):
    result = probe("-x", ORDERS, "-L", lines)
    assert result.status and result.err.startswith("probe: ") and result.out == ""


def declared_in(binary, function):
    """The number of the file that declares a function, and the unit that says so."""
    dump = run("readelf", "--debug-dump=info", binary).ok().out
    for unit in reversed(dump.split("Compilation Unit @")[1:]):
        found = re.search(rf"DW_AT_name .*: {function}\n.*DW_AT_decl_file *: .*?(\d+)$", unit, re.M)
        if found:
            return int(found[1]), int(re.search(r"DW_AT_stmt_list *: (\w+)", unit)[1], 0)
    raise AssertionError(f"{function} is not declared")


def test_the_fixtures_have_what_the_lookup_must_cope_with():
    assert declared_in(fixture("tables", "clang-file0"), "second")[0] == 0
    number, own = declared_in(fixture("tables", "gcc-lto"), "second")
    dump = run("llvm-dwarfdump", "--debug-line", fixture("tables", "gcc-lto")).ok().out
    named = {int(table[:10], 16): re.search(rf'file_names\[ *{number}\]:\s+name: "(.*)"', table)[1]
             for table in dump.split("debug_line[")[1:]}
    # The unit with the code comes first.
    assert named[own] == "tables_b.c" and named[0] != "tables_b.c"


@pytest.mark.parametrize("variant", variants("tables"))
def test_declaration_file(variant):
    binary = fixture("tables", variant)
    for function, source, mark in [("second", "tables_b.c", "body"), ("local_step", "tables_b.c", "local"),
                                   ("shared_step", "tables.h", "shared")]:
        found = listing("-x", binary, "-L", f"{function}:2+1")
        assert found["file"].endswith("/" + source)
        assert [(row["line"], row["probeable"]) for row in found["lines"]] == [(marks(source)[mark], True)]
        relative, absolute = ([site["address"] for site in sites("-x", binary, "-D", spec)]
                              for spec in (f"{function}@{source}:2", line(source, mark)))
        assert relative == absolute


@pytest.mark.parametrize("program,variant,function,source", [
    ("coroutine", "gcc-O2", "series", "coroutine.cc"), ("wrapper", "go-package", "main.double", "wrapper_amd64.s")])
def test_generated_namesakes_get_no_listing(program, variant, function, source):
    headings = [text for text in probe("-x", fixture(program, variant), "-L", function).lines if text.startswith("<")]
    assert len(headings) == 1 and source in headings[0]
