"""Which kind of probe a %return gets, and why."""
import re

import pytest

from harness import LIBC, file_offset, fixture, probe, run, symbols

LOADER = "/lib64/ld-linux-x86-64.so.2"
TAILS, UNPROVED = fixture("tails"), fixture("unproved")
VISITOR = fixture("visitor", "with-library").with_name("libvisitor.so")


def kinds(binary, function, *options):
    return {text[0] for text in probe("-x", binary, *options, "-D", f"{function}%return").lines}


@pytest.mark.parametrize("binary,function,sign", [
    (fixture("altstack"), "work", "stack for signal handlers"),
    (fixture("backtrace"), "middle", "backtrace"),
    (fixture("caller"), "admit", "uses its return address"),
    (fixture("caller", "gcc-O0"), "admit", "uses its return address"),
    (fixture("cancel", "with-object"), "take", "cancelled"),
    (fixture("fibers"), "step", "switch stacks"),
    (fixture("tasks", "with-library"), "fetch", "not known"),
    (fixture("throws"), "relay", "exception"),
    (fixture("tank", "go"), "main.main", "stack can move"),
    (VISITOR, "walk", "not known"),
    (UNPROVED, "calls_pointer", "not known"),
    (UNPROVED, "reaches_pointer", "not known"),
    (UNPROVED, "sorts", "not known"),
    (UNPROVED, "calls_namesake", "not known"),
    (fixture("unproved", "gcc-asan"), "prints", "not known"),
    (LIBC, "read", "cancelled"),
    (LIBC, "fgets", "cancelled"),
], ids=lambda value: getattr(value, "name", value))
def test_a_sign_of_danger(binary, function, sign):
    assert kinds(binary, function, "--no-inlines") == {"p"}
    forced = probe("-x", binary, "--no-inlines", "--returns=kernel", "-D", f"{function}%return")
    assert [text[0] for text in forced.says(f"warning.*{sign}").lines] == ["r"]


@pytest.mark.parametrize("binary,function", [
    (fixture("orders"), "ship"), (fixture("orders", "gcc-O0"), "ship"), (fixture("caller"), "usher"),
    (fixture("startup"), "twice"), (TAILS, "first"),
    (UNPROVED, "prints"), (fixture("unproved", "gcc-no-plt"), "prints"),
    (LIBC, "malloc"), (LIBC, "calloc"), (LIBC, "free"), (LIBC, "pthread_mutex_lock"),
], ids=lambda value: getattr(value, "name", value))
def test_no_sign_of_danger(binary, function):
    result = probe("-x", binary, "--no-inlines", "-D", f"{function}%return")
    assert [text[0] for text in result.lines] == ["r"] and not result.err


@pytest.mark.parametrize("binary,function", [(UNPROVED, "jumps_to_pointer"), (TAILS, "dispatch")],
                         ids=lambda value: getattr(value, "name", value))
def test_a_jump_to_unknown_code_is_refused(binary, function):
    probe("-x", binary, "-D", f"{function}%return").refused("tail call to unknown code", "--trace", "--returns=kernel")


def test_only_the_harmless_end_of_a_call_gets_the_kernels_probe():
    [text] = probe("-x", UNPROVED, "-D", "jumps_to_printer%return").lines
    assert text[0] == "r" and int(text.rpartition(":")[2], 16) > file_offset(UNPROVED, symbols(UNPROVED)["jumps_to_printer"])


def test_a_function_that_uses_its_return_address_is_not_offered_the_kernels_probe():
    assert "--returns=kernel" not in probe("-x", LIBC, "--no-inlines", "-D", "dlsym%return").refused("uses its return address").err


def test_instructions_are_the_functions_returns():
    binary = fixture("orders")
    listing = run("objdump", "--disassemble=ship", binary).ok().out
    expected = [file_offset(binary, int(address, 16)) for address in re.findall(r"^ *(\w+):.*\tret", listing, re.M)]
    lines = probe("-x", binary, "--returns=instructions", "-D", "ship%return r=$retval").lines
    assert expected and lines == [f"p:probe_orders/ship__return {binary}:{at:#x} r=%ax:s32" for at in expected]


@pytest.mark.parametrize("function,callee", [
    ("first", "middle"), ("maybe", "last"), ("imported", "rand"), ("dispatch", "unknown code"), ("runs_on", "run_into")])
def test_only_a_trace_follows_a_tail_call(function, callee):
    probe("-x", TAILS, "--returns=instructions", "-D", f"{function}%return").refused(f"tail call to {callee}")


@pytest.mark.parametrize("options", [[], ["-f"], ["--returns=kernel"], ["--returns=instructions"]], ids=str)
@pytest.mark.parametrize("binary,function", [
    (fixture("startup"), "_start"), (LOADER, "_dl_runtime_resolve*"), (LOADER, "_start"), (LIBC, "__restore_rt"),
    (LIBC, "__start_context")], ids=lambda value: getattr(value, "name", value))
def test_code_that_no_call_enters(binary, function, options):
    # The loader's _start is a label, with no symbol of a function.
    probe("-x", binary, *options, "-D", f"{function}%return").refused("not entered by a call|not found")


def test_an_entry_point_without_symbols():
    offset = file_offset(fixture("startup"), symbols(fixture("startup"))["_start"])
    probe("-x", fixture("startup", "stripped"), "-f", "-D", f"{offset:#x}%return").refused("not entered by a call")


def test_a_plan_keeps_the_method():
    [event] = probe("-x", TAILS, "--json", "--returns=instructions", "-D", "last%return").json["events"]
    assert event["returns"] == "instructions"


def test_an_unknown_method():
    probe("-x", TAILS, "--returns=ret", "-D", "last%return").refused("auto, instructions or kernel", status=2)


def test_the_start_of_a_cancellation_gets_no_probe():
    probe("-x", LIBC, "-D", "__pthread_unwind%return").refused("no return to probe")
    probe("-x", LIBC, "-D", "_Unwind_Resume%return").refused("exception")


@pytest.mark.parametrize("function", ["unheeded", "inner"])
def test_a_result_that_is_only_handed_on_may_have_been_dropped(function):
    probe("-x", fixture("unheeded"), "--returns=kernel", "-D", f"{function}%return $retval").refused("no caller uses it")
    assert probe("-x", fixture("unheeded"), "--returns=kernel", "-D", "heeded%return $retval").lines
