"""Whose hits a trace counts, by which numbers, and what it says when it may have missed some."""
import json
import re

import pytest

from harness import CHRT, fixture
from harness.scopes import CGROUPS, PRELUDE

CREW = fixture("crew")
OTHER_BUILD = fixture("crew", "gcc-O0")
GETPPID = "syscalls:sys_enter_getppid"


@pytest.fixture(autouse=True)
def needs_ancestor_ids(request, kernel):
    if kernel == "5.10" and "cgroup" in request.node.name and "by_cgroup" not in request.node.name:
        pytest.skip("--cgroup takes Linux 5.15")


def summaries(result):
    return json.loads(result.ok().out.splitlines()[-1])["summaries"]


def counts(result):
    return {row["event"]: row["count"] for row in summaries(result)}


def fields(result):
    return [json.loads(hit)["fields"] for hit in result.ok().out.splitlines()]


@pytest.mark.parametrize("chosen", ["-p $a -p $b", "-p $a,$b,$a", "-p crew"])
def test_several_processes_of_two_builds(guest, engine, chosen):
    result = guest.run(f"""{PRELUDE} cp {CREW} bystander
        start {CREW} 3; a=$!; start {OTHER_BUILD} 4; b=$!; start ./bystander 90
        watch {chosen} --trace 'work number' --where 'number < 5' --count""")
    assert counts(result) == {"work": 7}


def test_processes_of_one_file_count_once_beside_one_without_the_function(guest, engine):
    result = guest.run(f"""{PRELUDE} start {CREW} 3; a=$!; start {CREW} 4; b=$!; start {CREW} 90
        sh -c 'until [ -e go ]; do usleep 9999; done' & watch -p $!,$a,$b --trace work --count""")
    assert counts(result) == {"work": 7} and "is not in process" in result.err


def test_what_takes_one_build_names_two_that_differ(guest):
    guest.sh(f"{PRELUDE} start {CREW} 1; start {CREW} 1")
    assert "number" in guest.probe("-p", "crew", "-V", "work").ok().out
    guest.sh(f"{PRELUDE} start {OTHER_BUILD} 1")
    guest.probe("-p", "crew", "--calls", "work").refused("run different files")
    guest.probe("-p", "nonesuch", "--trace", "work").refused("no process is called 'nonesuch'")
    guest.probe("-p", "crew,99999", "--trace", "work").refused("no process 99999")


def test_a_file_that_the_process_has_yet_to_map(guest, engine):
    result = guest.run(f"""{PRELUDE} sh -c 'until [ -e go ]; do usleep 9999; done; exec {CREW} 7' >/dev/null &
        watch -p $! -x {CREW} --trace work --count""")
    assert counts(result) == {"work": 7} and "once it is loaded" in result.err


def test_the_kernel_after_a_program(guest):
    result = guest.run(f"touch go; probe --json -x {CREW} --trace work --kernel --trace __x64_sys_getppid --count -- {CREW} 7")
    assert counts(result) == {"work": 7, "__x64_sys_getppid": 7}


def test_a_set_id_program_is_not_called_exact(guest, engine):
    script = "touch go; probe -x ./prog --json --trace work --count -- sh -c './prog 7; true'"
    [plain] = summaries(guest.run(f"cp {CREW} prog; {script}"))
    result = guest.run(f"chgrp 65534 prog; chmod 2755 prog; {script}")
    assert (plain["count"], plain["exact"]) == (7, True)
    assert summaries(result)[0]["exact"] is False and "set-ID" in result.err


@pytest.mark.two_cpus
@pytest.mark.spoils_guest
def test_a_cpu_that_comes_online(guest, engine):
    switch = "/sys/devices/system/cpu/cpu1/online"
    [row] = summaries(guest.run(f"""echo 0 >{switch}; touch go
        probe -x {CREW} --json --trace 'work number' --by 'number > 0' -- sh -c 'echo 1 >{switch}; taskset 2 {CREW} 7; taskset 1 {CREW} 1'"""))
    assert (row["count"], row["exact"]) == (8, True) if engine == "bpf" else row["exact"] is False and "CPU" in row["why"]


@pytest.mark.also_on("5.10")
def test_tracepoints_that_perfs_events_miss(guest):
    guest.sh(f"{PRELUDE} start {fixture('hoarder')} $(cat $T/events/{GETPPID.replace(':', '/')}/id); cp {CREW} prog; chgrp 65534 prog; chmod 2755 prog")
    assert counts(guest.run(f"{PRELUDE} start {CREW} 7 relay; watch -p $! --trace {GETPPID} --count")) == {"sys_enter_getppid": 7}
    trace = f"--json --trace {GETPPID} --trace sched:sched_process_exit --where 'comm == prog' --count -- sh -c './prog 3; ./prog 4; true'"
    assert counts(guest.run(f"probe {trace}")) == {"sys_enter_getppid": 7, "sched_process_exit": 2}
    assert {row["exact"] for row in summaries(guest.run(f"probe --engine=tracefs {trace}"))} == {False}


def test_a_tracepoint_with_weights(guest, engine):
    result = guest.run("probe --json --trace sched:sched_stat_runtime --count -- sleep 0.1")
    assert 0 < counts(result)["sched_stat_runtime"] < 1000 and "lost" not in result.out


def test_hits_inside_another_program_are_reported(guest):
    """The kernel runs no program at a timer's interrupt that comes during that of a system call."""
    result = guest.run("probe --json --trace 'raw_syscalls:*' --trace 'timer:hrtimer_expire_entry' --count --duration 2 "
                       "-- dd if=/dev/zero of=/dev/null bs=1")
    assert {row["exact"] for row in summaries(result)} == {False} and "inside another probe" in result.err


@pytest.mark.also_on("newest")
def test_arguments_of_tracepoints(guest):
    def trace(spec, *options):
        return guest.probe("--json", "--trace", spec, *options, "--", "sh", "-c", "ip link set lo up; cat /nonesuch; ping -c 1 127.0.0.1; true")

    assert fields(trace("syscalls:sys_enter_openat name=filename:ustring comm next=((int)dfd + 1)", "--where", 'name ~ "/none*" && mode == 0')) == \
        [{"name": "/nonesuch", "comm": "cat", "next": -99}]
    assert fields(trace("net:net_dev_queue name size=((struct sk_buff *)skbaddr)->len len", "--max-hits", 1)) == [{"name": "lo", "size": 98, "len": 98}]
    trace("syscalls:sys_enter_openat filenam").refused("did you mean")
    trace("syscalls:sys_enter_openat $vars").refused("has no")
    trace("syscalls:sys_enter_openat filename:ustring", "--engine=tracefs").refused("only BPF")


@pytest.mark.also_on("newest")
def test_the_engines_agree_on_a_tracepoints_fields(guest):
    def trace(engine):
        return fields(guest.run(f"""probe --engine={engine} --json --trace sched:sched_process_exec --trace raw_syscalls:sys_enter \\
            --trace task:task_rename --where 'id == 62' -- busybox kill -0 1"""))

    for hits in trace("bpf"), trace("tracefs"):
        renamed, started, called = hits
        assert (renamed["oldcomm"], renamed["newcomm"]) == ("probe", "busybox") and started["filename"].endswith("/busybox")
        assert called["args"][:2] == [1, 0] and len(called["args"]) == 6


def test_numbers_inside_a_pid_namespace(guest, engine):
    def inside(script):
        guest.write("inner", 'await() { until "$@"; do usleep 50000; done; }\nfail() { echo "$1" >&2; exit 1; }\n' + PRELUDE + script)
        return guest.run("mv inner script; unshare -pf --mount-proc sh -e script")

    hits = inside(f"touch go; probe -x {CREW} --json --trace 'work self' --where 'tgid == self && pid < 50' -- {CREW} 3; rm go").lines
    assert [(hit["pid"], hit["tid"], hit["tgid"]) == (hit["fields"]["self"],) * 3 for hit in map(json.loads, hits)] == [True] * 3
    assert counts(inside(f"start {CREW} 90; start {CREW} 7; watch -p $! --trace work --count; rm go")) == {"work": 7}
    of_kernel = f"--kernel --trace {GETPPID} --trace __x64_sys_getppid --count; rm go"
    assert counts(inside(f"start {CREW} 90; start sh -c '{CREW} 3; {CREW} 4; true'; watch -p $! {of_kernel}")) == \
        {"sys_enter_getppid": 7, "__x64_sys_getppid": 7}


def test_a_time_namespace_is_no_cause_for_doubt(guest, engine):
    result = guest.run(f"""touch go; {fixture("elsewhen")} probe -x {CREW} --json --trace work --count \\
        -- sh -c 'sleep 1; {CREW} 3; sleep 1; {CREW} 4; sleep 1'""")
    assert [(row["count"], row["exact"]) for row in summaries(result)] == [(7, True)] and "missing" not in result.err


def test_a_hit_is_not_called_exact_once_others_may_be_missing(guest):
    hits = guest.run(f"""touch go; cp {CREW} prog; chgrp 65534 prog; chmod 2755 prog
        probe -x {CREW} --json --trace work -- sh -c '{CREW} 1; sleep 1; ./prog 1; sleep 1; {CREW} 1'""").lines
    assert [json.loads(hit)["exact"] for hit in hits] == [True, False]


@pytest.mark.also_on("newest")
def test_a_tracepoints_own_names(guest, engine):
    def trace(spec, *options):
        return guest.probe("--json", "--trace", spec, *options, "--", "sh", "-c", "ip link set lo up; sleep 0.1; nc 127.0.0.1 9; true")

    state = "sock:inet_sock_set_state"
    [plain], [shown] = (fields(trace(state, "--where", "newstate == TCP_SYN_SENT", *options)) for options in ([], ["--pretty"]))
    assert [plain[name] for name in ("oldstate", "family", "daddr", "dport")] == [7, 2, [127, 0, 0, 1], 9]
    assert [shown[name] for name in ("oldstate", "family", "daddr", "dport")] == ["TCP_CLOSE", "AF_INET", "127.0.0.1", 9]
    assert "hrtimer_wakeup" in {hit["function"] for hit in fields(trace("timer:hrtimer_start function", "--pretty"))}
    assert "S" in {row["by"]["prev_state"] for row in summaries(trace("sched:sched_switch", "--pretty", "--by", "prev_state"))}


def test_the_print_format_of_any_tracepoint(guest):
    result = guest.run("""for group in $(ls $T/events); do
        case $group in ftrace | syscalls | enable | header_*) continue; esac
        probe --pretty --engine=tracefs --trace "$group:*" --where nonesuch -- true 2>&1 | grep -v '^ \\|nonesuch' || true; done""", timeout=600)
    assert result.ok().out == ""


def test_wall_clock(guest):
    trace = f"probe -q -x {CREW} --wall-clock --duration 1m --trace work"
    before, hit, line, after = guest.sh(f"""touch go; date +%s; {trace} --json -- {CREW} 1 2>/dev/null
        TZ=EST5 {trace} -- {CREW} 1 | grep work; TZ=EST5 date +%Y-%m-%dT%H:%M:%S""").splitlines()
    assert 0 <= json.loads(hit)["time"] - int(before) < 60
    assert re.match(r"[\d-]{10}T[\d:]{8}\.\d{6} crew-", line) and after[:4] <= line[:19] <= after


@pytest.mark.parametrize("name", ["web", "web.service", "a.slice/web.service", "/a.slice/web.service/", "$G/$WEB"])
@pytest.mark.guest_files(CHRT)
def test_a_cgroup_and_those_below_it(guest, name):
    """Real-time processes of one priority do not preempt each other, which would cost hits: see the next test."""
    result = guest.run(f"""{CGROUPS} start ./enter $WEB {CHRT} -f 1 {CREW} 3; start ./enter $WEB/sub {CHRT} -f 1 {OTHER_BUILD} 4
        start ./enter b.slice {CHRT} -f 1 {CREW} 90
        watch --cgroup {name} --trace work --trace {GETPPID} --count --duration 2""")
    assert counts(result) == {"work": 7, "sys_enter_getppid": 7} and summaries(result)[0]["exact"] is not False


@pytest.mark.also_on("newest")
def test_system_calls_that_the_kernel_skips_are_marked(guest):
    """From Linux 7.2 a thread can be preempted in a system call's program, which then runs for no other on that CPU."""
    [row] = summaries(guest.run(f"""touch go; probe --json --trace {GETPPID} --where 'comm == "crew"' --count -- \\
        sh -c '{CREW} 20000 & {CREW} 20000; wait'"""))
    assert row["count"] == 40000 or (row["exact"] is False and "ran no probe" in row["why"])


def test_names_of_cgroups(guest):
    assert counts(guest.run(f"""{CGROUPS} start ./enter $(cd $G; echo a.slice/docker-*) {CREW} 7
        watch --cgroup c0ff --trace work --count --duration 2""")) == {"work": 7}
    result = guest.probe("--cgroup", "db", "--trace", "work")
    result.refused("/a.slice/db.service")
    result.refused("/b.slice/db.service")
    guest.probe("--cgroup", "nonesuch", "--trace", "work").refused("no cgroup")
    guest.probe("--cgroup", "web", "--trace", "work").refused("is empty")


def test_children_in_a_cgroup_are_counted_exactly(guest):
    [row] = summaries(guest.run(f"""{CGROUPS} ./enter $WEB sh -c 'until [ -e go ]; do usleep 9999; done; for i in $(seq 30); do {CREW} 2; done; killall -INT probe' >/dev/null &
        await grep -q . $G/$WEB/cgroup.procs; watch --cgroup web -x {CREW} --trace work --count"""))
    assert row["count"] == 60 and (row["exact"] or "forked" in row["why"])


def test_a_process_that_joins_a_cgroup_is_traced_and_the_count_marked(guest):
    def trace(joining):
        return summaries(guest.run(f"""{CGROUPS} rm -f go said
            probe --json --cgroup web -x {CREW} --trace work --count 2>said & tracer=$!
            await grep -qs Ctrl-C said; {joining}; kill -INT $tracer; wait $tracer"""))[0]

    moved = trace(f"start {CREW} 7; echo $! >$G/$WEB/cgroup.procs; sleep 2; touch go; wait $!")
    brief = trace(f"touch go; ./enter $WEB {CREW} 7 >/dev/null")
    assert (moved["count"], moved["exact"], brief["exact"]) == (7, False, False) and "joined" in brief["why"]


def test_no_process_outside_a_cgroup_is_trapped(guest):
    out = guest.sh(f"""{CGROUPS} start ./enter $WEB {CREW} 7; stays=$!; start ./enter $WEB {CREW} 20; leaves=$!; start {CREW} 90
        probe --json --cgroup web --trace work --count 2>said & tracer=$!
        await grep -qs Ctrl-C said; sleep 0.5; echo $leaves >$G/b.slice/cgroup.procs; sleep 2; touch go; wait $stays $leaves
        awk '{{ sum += $NF }} END {{ print sum }}' $T/uprobe_profile; kill -INT $tracer; wait $tracer""").splitlines()
    assert (out[0], json.loads(out[1])["summaries"][0]["count"]) == ("7", 7)


def test_by_cgroup_and_user(guest):
    def trace(options):
        rows = summaries(guest.run(f"""{CGROUPS} touch go; probe --json -x {CREW} --trace work {options} -- \\
            sh -c "./enter $WEB {CREW} 3; ./enter $WEB/sub {CREW} 4; {CREW} 1" """))
        return [(*row["by"].values(), row["count"]) for row in rows]

    assert trace("--by cgroup,uid") == [("/a.slice/web.service/sub", 0, 4), ("/a.slice/web.service", 0, 3), ("/", 0, 1)]
    assert trace("--by uid --where 'cgroup ~ \"*.service\" && uid == 0'") == [(0, 3)]
    for event in "work", GETPPID:
        guest.probe("--engine=tracefs", "-x", CREW, "--trace", event, "--by", "uid", "--", CREW, 1).refused("BPF")


def test_a_cgroup_that_is_made_again_ends_the_trace(guest):
    result = guest.run(f"""{CGROUPS} probe --json --cgroup b.slice/db.service --trace {GETPPID} --count 2>said & tracer=$!
        await grep -qs Ctrl-C said; rmdir $G/b.slice/db.service; mkdir $G/b.slice/db.service
        status=0; wait $tracer || status=$?; equal 1 $status; contains 'was removed' said""")
    assert summaries(result)[0]["exact"] is False


def test_a_cgroup_that_reaches_outside_the_pid_namespace(guest):
    guest.write("inner", f"""await() {{ until "$@"; do usleep 50000; done; }}\n{PRELUDE}
        start {CREW} 7; watch --cgroup web -x {CREW} --trace work --count --duration 2""")
    [row] = summaries(guest.run(f"{CGROUPS} ./enter $WEB unshare -pf --mount-proc sh -e inner"))
    assert (row["count"], row["exact"]) == (7, False) and "outside this PID namespace" in row["why"]


def test_a_name_passes_over_a_zombie(guest):
    assert counts(guest.run(f"""{PRELUDE} touch go; sh -c '{CREW} 1 & echo $! >dead; exec sleep 99' >/dev/null &
        await test -s dead; await grep -q '^State:.Z' /proc/$(cat dead)/status
        rm go; start {CREW} 7; watch -p crew --trace work --count""")) == {"work": 7}


def test_one_tracepoint_twice(guest):
    result = guest.run("probe --json --trace sched:sched_process_exec --trace 'sched:sched_process_exec pid' --count -- true")
    assert [row["count"] for row in summaries(result)] == [1, 1]
