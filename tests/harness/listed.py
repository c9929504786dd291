"""Gives the names that -F prints back to -D."""
import re

from harness import probe


def misspelled(target, names):
    """Those that are refused for their spelling, or are read as a shorter name with arguments."""
    results = (probe(*target, "-D", name) for name in sorted(set(names)))
    return [str(result) for result in results
            if result.status == 2 or re.search("was not found|cannot record|not a variable", result.err)]
