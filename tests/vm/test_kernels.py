"""What only some kernels can do is done on those, and refused on the others before any write."""
import json
import shlex

import pytest

from harness import file_offset, fixture, probe, symbols

RING, CONFINED = fixture("ring"), fixture("confined")


def chain(loads):
    return "visit id=n" + "->next" * (loads - 1) + "->id"


def id_after(loads):
    return [10, 20, 30][(loads - 1) % 3]


def kernel_takes(guest, argument):
    """Asks the kernel itself, and leaves its error log empty."""
    line = shlex.quote(f"p:ask/ask /bin/busybox:0 a={argument}")
    taken = not guest.run(f"echo {line} >>$T/dynamic_events").status
    guest.sh(": >$T/dynamic_events; : >$T/error_log")
    return taken


def assert_untouched(guest):
    assert guest.sh("cat $T/dynamic_events $T/error_log; ls $T/instances") == ""


@pytest.mark.parametrize("loads", [8, 9])
@pytest.mark.parametrize("way", ["add", "import", "tracefs", "bpf"])
@pytest.mark.also_on("newest")
def test_a_long_chain_of_loads(guest, way, loads):
    """The limit is on fetch arguments, which a BPF program does without."""
    allowed = way == "bpf" or kernel_takes(guest, "+0(" * loads + "%di" + ")" * loads)
    guest.write("plan", probe("--json", "-x", RING, "-D", chain(loads)).ok().out)
    traced = ["-x", RING, "--json", f"--engine={way}", "--trace", chain(loads), "--", RING]
    result = guest.probe(*{"add": ["-x", RING, chain(loads)], "import": ["--import", "plan"]}.get(way, traced))
    if not allowed:
        result.refused("chain of 9 loads", "only 8")
        assert_untouched(guest)
    elif way in ("tracefs", "bpf"):
        assert json.loads(result.lines[0])["fields"] == {"id": id_after(loads)}
    else:
        assert guest.values(str(RING), "id") == [id_after(loads)]


@pytest.mark.also_on("6.18")
def test_a_file_offset_gives_the_true_value_or_is_refused(guest, kernel):
    result = guest.probe("-x", RING, "visit magic=@+1:u8")
    if kernel in ("5.10", "6.18") and result.status:
        result.refused("twice")
        assert guest.definitions() == []
    else:
        assert guest.values(str(RING), "magic") == [ord("E")]


def test_a_type_that_came_later(guest):
    allowed = kernel_takes(guest, "%di:char")
    result = guest.probe("-x", RING, "visit c=%di:char")
    if allowed:
        assert "c=%di:char" in guest.definitions()[0]
    else:
        result.refused("no type 'char'", "Linux 6.3")
        assert_untouched(guest)


@pytest.mark.parametrize("words, arguments, named", [
    ("imm-value", f"-x {RING} 'visit a=\\5'", "constants.*Linux 5.4"),
    ("ustring", "'vfs_read a=+0(%si):ustring'", "user memory.*Linux 5.3"),
    ("Create/append", f"-x {fixture('inlines')} 'x=clamp'", "several sites.*Linux 5.4"),
])
def test_an_old_kernel_is_told_what_it_lacks(guest, words, arguments, named):
    guest.sh(f": >$T/error_log; grep -v {words} $T/README >README")
    script = f"mount --bind README $T/README && probe {arguments}"
    guest.run(f"unshare -m sh -c {shlex.quote(script)}").refused(named)
    assert_untouched(guest)


def test_an_old_kernel_cannot_leave_probe_out_of_a_trace(guest):
    hide = f"LD_PRELOAD={fixture('saboteur', 'preload')} SABOTAGE_HIDE=/set_event_notrace_pid"
    spec = "do_sys_openat2 a=filename:ustring b=filename:ustring"  # too large for perf's buffer
    guest.run(f"{hide} probe --engine=tracefs --trace '{spec}' --duration 1").refused("Linux 5.7")
    assert guest.sh("cat $T/dynamic_events; ls $T/instances") == ""


@pytest.mark.also_on("newest")
def test_no_return_probe_where_seccomp_would_see_its_system_call(guest, kernel):
    """
    Linux 6.11 to 6.12.13 have that fault. Under such a name, a kernel from before the call existed
    gives the same answer when it is asked, and a later one shows that it has the fix.
    """
    as_faulty = f"LD_PRELOAD={fixture('saboteur', 'preload')} SABOTAGE_RELEASE=6.12.0 probe"
    guest.write("plan", probe("--json", "-x", CONFINED, "-D", "consume%return").ok().out)
    guest.sh(f"{as_faulty} -x {CONFINED} 'measure%return r=$retval'")
    kinds = {text[0] for text in guest.definitions()}
    assert guest.values(str(CONFINED), "r") == [7]
    guest.sh(f"echo 'r:other/tool {CONFINED}:{file_offset(CONFINED, symbols(CONFINED)['unknown']):#x}' >>$T/dynamic_events")
    tail_call, plan, installed, chosen, forced = (guest.run(f"trap '' CHLD; {as_faulty} {words}") for words in (
        f"-x {CONFINED} relay%return", "--import plan", "--trace other:tool -- true",
        f"-x {CONFINED} --returns=kernel unknown%return", "-f --trace other:tool -- true"))
    forced.ok()
    if kernel in ("5.10", "6.1"):
        assert kinds == {"p"}
        tail_call.refused("tail call.*seccomp.*--returns=kernel")
        plan.refused("seccomp.*--returns=instructions")
        installed.refused("other:tool.*seccomp")
        chosen.ok().says("warning.*seccomp")
    else:
        assert kinds == {"r"} and not any("seccomp" in each.ok().err for each in (tail_call, plan, installed, chosen))


@pytest.mark.guest_files("/usr/bin/setpriv")
def test_a_missing_capability_is_named(guest):
    trace = f"probe -x {RING} --engine=tracefs --trace visit -- {RING}"
    guest.run(f"ulimit -l 0; /usr/bin/setpriv --bounding-set=-ipc_lock,-sys_resource {trace}").refused("CAP_IPC_LOCK")
    for capabilities in ("+dac_override", "+dac_override,+perfmon,+bpf"):
        result = guest.run(f"/usr/bin/setpriv --reuid=65534 --inh-caps={capabilities} --ambient-caps={capabilities} {trace}")
        assert "has no uprobes" not in result.refused("root|CAP_").err
    assert guest.sh("cat $T/dynamic_events; ls $T/instances") == ""
