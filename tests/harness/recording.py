"""Records many specs in one run of a program, as a run in the guest costs more than a spec."""
import re

from harness import BUILD, as_linux, run


def share_of(config, variants):
    """The variants that this run's kernel takes: half of them, or of a long list a sixth."""
    step = 2 if config.getoption("every_variant") or len(variants) <= 6 else 6
    # From the end, where the optimised gcc builds are.
    return variants[::-1][step // 2 * (config.getoption("kernel") == "6.1")::step] or variants


def refusals(binary, specs, tool=BUILD / "probe", options=(), release="6.12.0"):
    """Maps each spec that probe refuses on that Linux to the reason. The host's own has no say."""
    if not specs:
        return {}
    result = run(tool, *options, "-x", binary, *(word for spec in specs for word in ("-D", spec)),
                 env=as_linux(release))
    assert result.status in (0, 1, 2), f"probe crashed:\n{result}"
    if result.status == 0:
        return {}
    if len(specs) == 1:
        return {specs[0]: result.err}
    half = len(specs) // 2
    return refusals(binary, specs[:half], tool, options, release) | refusals(binary, specs[half:], tool, options, release)


def on_wide_nops(guest, binary, specs):
    """The specs that only Linux 6.18 refuses. clang -O0 makes a line of one `jmp` to the next instruction, a nop to it."""
    if guest.kernel != "6.18":
        return set()
    return {spec for spec, reason in refusals(binary, specs, release="6.18.0").items() if "five-byte nop" in reason}


def record(guest, binary, specs, command):
    """Returns the fields of each spec's hits. Markers take no event name, so they run alone."""
    found = {spec: [] for spec in specs}
    named = [spec for spec in found if not spec.startswith("%")]
    if named:
        words = [word for n, spec in enumerate(named) for word in ("-a", f"case:c{n}x={spec}")]
        guest.probe("-x", binary, "--max-probes", 100000, *words).ok()
        for hit in guest.hits(command):
            found[named[int(re.match(r"c(\d+)x", hit.event)[1])]].append(hit.fields)
    for spec in (spec for spec in found if spec not in named):
        guest.sh(": >$T/dynamic_events")
        guest.probe("-x", binary, spec).ok()
        found[spec] = [hit.fields for hit in guest.hits(command)]
    return found


def difference(expected, recorded, may_lack=False):
    """Says how the recorded hits differ from the true ones, if they do."""
    if len(recorded) != len(expected):
        return f"{len(recorded)} hits, not {len(expected)}: {recorded[:8]}"
    for number, (want, got) in enumerate(zip(expected, recorded), 1):
        for name, value in want.items():
            if got.get(name, value if may_lack else None) != value:
                return f"hit {number} has {name}={got.get(name)}, not {value}"
    return None
