"""Reads options and examples from the man pages."""
import re

from harness import ROOT

PAGES = [ROOT / "man/probe.1", ROOT / "man/probe-spec.7", ROOT / "man/probe-cookbook.7"]
ESCAPES = {"-": "-", "e": "\\", "&": "", "(aq": "'", "(dq": '"', "(ti": "~", "(ha": "^", "(rs": "\\",
           "(ga": "`", " ": " ", "%": "", "c": "", "fB": "", "fI": "", "fR": "", "fP": ""}


def plain(text):
    return re.sub(r"\\(\(..|f.|.)", lambda escape: ESCAPES.get(escape[1], escape[0]), text)


def long_options(text):
    found = set()
    for negatable, name in re.findall(r"(?<![\w-])--(\[no-\])?([a-z][a-z-]*)", text):
        found |= {f"--{name}", f"--no-{name}"} if negatable else {f"--{name}"}
    return found


def examples(page, mark=None):
    """
    Yields the first line's number, the commands, and the output that is shown, of each block that
    runs on the samples; or else of those that have `mark` as a comment.
    """
    text = page.read_text()
    for block in re.finditer(r'(?:^\.\\" (.*)\n)?^\.EX\n((?s:.*?))^\.EE', text, re.M):
        commands = re.findall(r"^[$#] ((?:.*\\\n)*.*)", plain(block[2]), re.M)
        if commands and block[1] == mark:
            yield text.count("\n", 0, block.start()) + 1, "\n".join(commands), \
                re.sub(r"^[$#] (.*\\\n)*.*\n", "", plain(block[2]), flags=re.M).splitlines()


def steady(text, page):
    """Without what differs from run to run. In the cookbook, which has timings, that is any number."""
    text = re.sub(r"\b\d+\.\d{6} (\S+)-\d+|0x[0-9a-f]{9,}", r"\1", text)
    return " ".join((re.sub(r"(0x[0-9a-f]+|[\d.]+)([num]?s\b)?|#", "", text) if "cookbook" in page.name else text).split())
