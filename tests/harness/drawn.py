"""Traces the programs that fixtures/signatures.py and fixtures/chains.py have drawn, and judges what is shown."""
import json
import re
from collections import Counter


def leaves(path, wanted, shown):
    """What is not shown has None for all its parts."""
    if isinstance(wanted, (dict, list)) and isinstance(shown, (type(wanted), type(None))):
        is_variant = isinstance(wanted, dict) and "m0" not in wanted
        if not (is_variant and shown and shown.keys() != wanted.keys()):
            parts = dict(enumerate(shown)) if isinstance(shown, list) else shown or {}
            for key, part in wanted.items() if isinstance(wanted, dict) else enumerate(wanted):
                yield from leaves(f"{path}.{key}", part, parts.get(key))
            return
    is_spelled = isinstance(shown, str) and isinstance(wanted, int) and re.fullmatch(r"-?\d+|0x\w+", shown)
    yield path, wanted, int(shown, 0) if is_spelled else shown


class Verdicts:
    def __init__(self):
        self.counts, self.wrong = Counter(), []

    def judge(self, kind, path, wanted, shown):
        for leaf, want, got in leaves(path, wanted, shown):
            if got is not None and got != want:
                self.wrong.append(f"{leaf} is {want}, not {got}")
            elif not isinstance(want, float) or "trees" not in kind:
                self.counts["floats" if isinstance(want, float) else kind, "refused" if got is None else "right"] += 1

    def refused(self, kind):
        return self.counts[kind, "refused"] / max(self.counts[kind, "refused"] + self.counts[kind, "right"], 1)

    def __str__(self):
        return ", ".join(f"{kind} {self.counts[kind, 'right']} right, {self.counts[kind, 'refused']} refused"
                         for kind in sorted({kind for kind, _ in self.counts})) + f"; {len(self.wrong)} wrong"


def trace(guest, program, *options):
    result = guest.run(f"ASAN_OPTIONS=detect_leaks=0 probe -x {program} --json --pretty {' '.join(options)} -- {program}", timeout=600)
    return result, [json.loads(text) for text in result.out.splitlines() if text.startswith("{")]


def by_function(hits):
    found = {}
    for hit in hits:
        found.setdefault(re.search(r"drawn\d+", hit["event"])[0], []).append(hit["fields"])
    return found


def results_of(guest, program, prefix, names):
    """Leaves out one function after another, until none of the results is refused."""
    result, hits = trace(guest, program, *(f"--trace '{prefix}{name}%return r=$retval'" for name in names))
    refused = result.status and re.search(r"probe: cannot record '\$retval' at \S*(drawn\d+)", result.err)
    if refused:
        return results_of(guest, program, prefix, [name for name in names if name != refused[1]])
    result.ok()
    return by_function(hits)


def judge_signatures(guest, program, verdicts):
    calls = json.loads((program.parent / "calls.json").read_text())
    prefix = "main." if (program.parent / "signatures.go").exists() else "signatures::" * (program.parent / "signatures.rs").exists()
    entries = by_function(trace(guest, program, f"--trace '{prefix}drawn* $params'")[1])
    results = results_of(guest, program, prefix, list(calls))
    tree, = trace(guest, program, f"--calls {prefix}main --depth 1 --also '{prefix}drawn*'")[1]
    for name, each in calls.items():
        in_tree = [call for call in tree["call"]["calls"] if re.search(rf"{name}\b", call["function"])]
        assert len(entries[name]) == len(in_tree) == len(results.get(name, each)) == len(each), (program, name)
        for turn, (*parameters, result) in enumerate(each):
            where = f"{program.parent.name} {name}"
            for n, parameter in enumerate(parameters):
                verdicts.judge("parameters", f"{where} a{n}", parameter, entries[name][turn].get(f"a{n}"))
            verdicts.judge("results", f"{where} result", result, results[name][turn]["r"] if name in results else None)
            verdicts.judge("results in trees", f"{where} result in the tree", result, in_tree[turn].get("result"))


def judge_chains(guest, program, verdicts, engine="bpf"):
    """A stack that is cut short must still have the innermost calls, with none left out."""
    result, hits = trace(guest, program, f"--engine={engine} --trace summit --stack")
    chains = [text.split()[1:] for text in re.findall(r"(?m)^chain hop.*", result.ok().out + result.err)]
    assert chains and len(hits) == len(chains), str(result)
    for chain, hit in zip(chains, hits):
        names = [frame["function"] or "" for frame in reversed(hit["stack"])]
        hops = [found[1] for name in names if (found := re.fullmatch(r"(?:\w+(?:\.|::))?(hop\d+)", name))]
        if hops != chain[len(chain) - len(hops):] or not (hit["stack_cut_short"] or hops == chain and "climb" in names):
            verdicts.wrong.append(f"{program.parent.name}: {chain} is shown as {names}")
        else:
            verdicts.counts["stacks", "refused" if hit["stack_cut_short"] else "right"] += 1
