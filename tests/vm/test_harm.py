"""What would corrupt, hang or kill a program is kept from it by default."""
import json
import shlex

import pytest

from harness import fixture, line, probe

OLD, NEW = fixture("tariff"), fixture("tariff", "release-2")
PAGER, SHADOWED, MARKED = fixture("pager"), fixture("shadowed"), fixture("shadowed", "gcc-shstk")
LOOK = "look t=text:string b=bytes[0:6]:string n=*(short*)number"


@pytest.mark.two_cpus
@pytest.mark.parametrize("mode", ["--trace charge", "--trace charge --count", "--calls charge", "--trace other:tool"])
def test_a_file_is_disarmed_before_it_is_overwritten(guest, engine, mode):
    guest.sh(f"cp {OLD} prog")
    if "other" in mode:
        guest.sh(f"probe -x ./prog -D charge | sed 's|^p:[^ ]*|p:other/tool|' >>$T/dynamic_events")
    out = guest.sh(f"""probe -x ./prog {mode} >/dev/null 2>err & await grep -qs Tracing err
        ./prog; start=$(date +%s); cp {NEW} prog; ./prog; [ $(($(date +%s) - start)) -lt 20 ]
        status=0; wait $! || status=$?; equal 1 $status; contains 'being overwritten' err""")
    assert out.split() == ["101", "102"]


def test_a_count_that_had_to_end_early_is_not_exact(guest):
    result = guest.run(f"cp {OLD} prog; probe -x ./prog --json --trace main --count -- sh -c './prog; cp {NEW} prog; sleep 9'")
    assert [(row["count"], row["exact"]) for row in json.loads(result.out)["summaries"]] == [(1, False)]


@pytest.mark.guest_files("/usr/bin/touch")
def test_touching_a_file_does_not_end_the_trace(guest):
    out = guest.sh(f"""cp {OLD} prog; probe -x ./prog --trace charge >hits 2>err & await grep -qs Tracing err
        /usr/bin/touch prog; sleep 1; ./prog; await [ -s hits ]; cp {NEW} prog; ./prog""")
    assert out.split() == ["101", "102"]


def test_a_file_that_is_open_for_writing(guest):
    hold = f"cp {OLD} prog; sleep 100 >>prog & await [ -e /proc/$!/fd/1 ]; sleep 0.3"
    guest.run(f"{hold}; probe -x ./prog --trace charge -- true").refused("open for writing", "-f")
    guest.probe("-f", "-x", "./prog", "--trace", "charge", "--", "true").ok()
    assert guest.definitions() == []


@pytest.mark.two_cpus
@pytest.mark.also_on("newest")
def test_a_page_that_the_program_serves_is_a_failed_read(guest, kernel):
    result = guest.probe("-x", PAGER, "--json", "--trace", LOOK, "--", PAGER, timeout=60)
    served, failed = {"t": "served", "b": "served", "n": 0x6573}, dict.fromkeys("tbn")
    asleep = failed if kernel == "5.10" else {"t": "asleep", "b": "dozing", "n": 0x616e}
    assert [json.loads(text)["fields"] for text in result.lines] == [asleep, failed, failed, served, served]


def test_the_kernel_does_not_fetch_from_such_a_program(guest):
    guest.probe("-x", PAGER, "--engine=tracefs", "--trace", LOOK, "--", PAGER).refused("userfaultfd")
    pid = guest.sh(f"{PAGER} go >/dev/null 2>&1 & await eval 'ls -l /proc/$!/fd | grep -q userfaultfd'; echo $!").strip()
    guest.write("plan", probe("-x", PAGER, "--json", "-D", "look text:string").ok().out)
    for words in (["-p", pid, "--engine=tracefs", "--trace", LOOK], ["-x", PAGER, "--engine=tracefs", "--trace", LOOK],
                  ["-x", PAGER, "look text:string"], ["--import", "plan"]):
        guest.probe(*words).refused(f"process {pid} .*userfaultfd")
    assert guest.definitions() == []
    guest.probe("-p", pid, "--engine=tracefs", "--trace", "look%return text $duration", "--duration", 0.1).ok()
    guest.probe("-x", PAGER, "-a", "look text", "-f", "-a", "forced=look text:string").ok()


def with_shadow_stacks(guest, command, pid=None):
    """QEMU has none. So the kernel, or else that process, only seems to."""
    fake = f"cat /proc/{pid}/status; printf 'x86_Thread_features:\\tshstk \\n'" if pid else "echo 'flags : fpu user_shstk'"
    script = f"({fake}) >fake; mount --bind fake {f'/proc/{pid}/status' if pid else '/proc/cpuinfo'}; {command}"
    return guest.run(f"unshare -m sh -ec {shlex.quote(script)}")


def probed_instructions(binary, definitions):
    code = binary.read_bytes()
    return {code[int(text.split()[1].split(":")[1], 16)] for text in definitions if text.startswith("p:")}


CALL = 0xe8


def test_added_sites_keep_off_calls_where_a_shadow_stack_can_be(guest):
    spec = line("shadowed.c", "after_call")
    for binary, is_faked in ((MARKED, False), (SHADOWED, True)):
        command = f"probe -x {binary} {spec}"
        (with_shadow_stacks(guest, command) if is_faked else guest.run(command)).ok()
        assert probed_instructions(binary, guest.definitions()) == {CALL}
        guest.sh("probe -d '*'")
    guest.write("plan", probe("-x", MARKED, "--json", "-D", spec).ok().out)
    with_shadow_stacks(guest, f"probe -x {MARKED} {spec}").refused("shadow stack")
    with_shadow_stacks(guest, "probe --import plan").refused("shadow stack")
    assert guest.definitions() == []


def test_a_trace_asks_its_process(guest):
    pid = guest.sh(f"{SHADOWED} wait >/dev/null 2>&1 & await grep -q shadowed /proc/$!/maps; echo $!").strip()
    with_shadow_stacks(guest, f"probe -p {pid} --trace {line('shadowed.c', 'after_call')}", pid).refused("shadow stack")
    guest.probe("-p", pid, "--trace", line("shadowed.c", "after_call"), "--duration", 0.1).ok()


def test_a_tail_call_is_watched_without_a_probe_on_any_call(guest):
    farewells = fixture("farewells", "gcc-shstk")
    result = with_shadow_stacks(guest, f"probe -x {farewells} --trace 'relay%return r=$retval' -- "
                                       f"sh -c '{farewells} directly; cat $T/dynamic_events'")
    assert CALL not in probed_instructions(farewells, result.lines)
    assert [text.split(" ", 3)[3] for text in result.lines if " relay__return " in text][:2] == ["r=10", "r=20"]


def test_a_probe_that_was_installed_on_a_call_is_not_enabled(guest):
    guest.probe("-x", MARKED, f"bell={line('shadowed.c', 'after_call')}").ok()
    with_shadow_stacks(guest, "probe --trace probe_shadowed:bell -- true").refused("shadow stack")
