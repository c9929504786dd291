"""Expressions in definitions: taken wherever the kernel's fetches can do them."""
import pytest

from harness import fixture, probe

PORTER = fixture("porter")


@pytest.mark.parametrize("argument, fetch", [
    ("(&r->status)[1]", "status=+20(%di):s32"), ("*(r->argv + 2):string", "arg1=+0(+16(+24(%di))):string"),
    ("(r + 1)->argc", "argc=+372(%di):s32"), ("((unsigned)sent >> 4)", "arg1=%si:b28@4/64"), ("(sent & 0xff)", "arg1=%si:b8@0/64"), ("(sizeof(struct hook) * 2)", "arg1=\\32:x64"),
    ("r->argv[sizeof(short) - 1]", "argv=+8(+24(%di)):x64"), ("(MAY_RUN | 1)", "arg1=\\5:s32"), ("((short)*&r->argc)", "arg1=+20(%di):s16")])
def test_what_the_kernel_can_fetch(argument, fetch):
    name, expected = fetch.split("=")
    assert probe("-x", PORTER, "-D", f"reply {name}={argument}").lines[0].endswith(f" {name}={expected}")


@pytest.mark.parametrize("argument, reason", [
    ("(sent + 1)", "no arithmetic; --trace"), ("sent:errno", "only --trace"), ("r->handler:symbol", "only --trace"),
    ("%si:ipv4", "only --trace"), ("r->argv[0:2]:string", "list.*--trace"), ('(r->path == "a")', "--trace"),
    ("(r->status:be32 + 0)", "swap bytes"), ("(r + r)", r"'\+' cannot be applied to struct request\* and struct request\*"),
    ("r->argv[r]", "'r' is not an integer"), ("$task", "the kernel's"), ("(MAY_RNU)", "not a variable")])
def test_what_it_cannot(argument, reason):
    probe("-x", PORTER, "-D", f"reply {argument}").refused(reason)


@pytest.mark.parametrize("argument, reason", [
    ("sent+1", r"in parentheses\n +sent\+1\n +\^"), ("(sent = 1)", "expected '\\)'"), ("(" + "1+" * 3000 + "1)", "more than 4096 parts"),
    ("r" + "->r" * 40, "more than 32 steps"), ("(" + "-" * 40 + "1)", "32 levels")], ids=range(5))
def test_bad_syntax(argument, reason):
    probe("-x", PORTER, "-D", f"reply {argument}").refused(reason, status=2)


@pytest.mark.parametrize("option", ["--where", "--by", "--hist"])
def test_a_long_option_is_refused(option):
    probe("-x", PORTER, "--trace", "reply", option, "1+" * 2000 + "1").refused("longer than 4000", status=2)
