"""A real service in a container beside its twin, and a cgroup whose processes come and go."""
import json

import pytest

from harness import BUILD, fixture, unpacked
from harness.guest import Guest
from harness.scopes import CGROUPS

CREW = fixture("crew")
REQUEST = "ngx_http_create_request"
CONFIGURATION = """user root; worker_processes 4; daemon off; pid {name}.pid; error_log stderr; events {{}}
http {{ access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
       server {{ listen 127.0.0.1:{port} reuseport; return 200 "$pid\\n"; }} }}
"""
SERVERS = CGROUPS + """ip link set lo up; mkdir -p /etc; echo root:x:0:0::/: >/etc/passwd; echo root:x:0: >/etc/group
ask() { for i in $(seq $2); do wget -qO- http://127.0.0.1:$1/; done; }
master() { for pid in $(cat $G/$1/cgroup.procs); do if grep -q master /proc/$pid/cmdline; then echo $pid; fi; done; }
serve() { ./enter $1 unshare -mpf --mount-proc $NGINX -e stderr -p "$PWD" -c $2.conf 2>>errors & await ask $3 1 >/dev/null 2>&1; }
serve $WEB first 8001; serve b.slice second 8002; first=$(master $WEB); second=$(master b.slice)
awk '/^PPid/ { print $2 }' /proc/$first/status >$G/cgroup.procs # as a container's runtime stays outside it
"""
CROWD = 20000


@pytest.fixture
def nginx():
    return unpacked("nginx", "usr/sbin/nginx")


@pytest.fixture
def guest(kernel, nginx):
    guest = Guest(kernel, [BUILD / "probe", nginx, CREW], cpus=2)
    yield guest
    guest.close()


@pytest.mark.parametrize("place", ["", "nsenter -t $first -m -p -w"], ids=["on the host", "in its namespaces"])
def test_nginx_across_a_reload(guest, nginx, place):
    for name, port in ("first", 8001), ("second", 8002):
        guest.write(f"{name}.conf", CONFIGURATION.format(name=name, port=port))
    result = guest.run(f"""NGINX={nginx}; {SERVERS}
        {place} probe --json --cgroup web --trace {REQUEST} --by pid >counts 2>said & tracer=$!
        await grep -qs Ctrl-C said; ask 8001 40 >answers; ask 8002 25 >/dev/null
        kill -HUP $first; kill -HUP $second; sleep 5; ask 8001 60 >>answers; ask 8002 25 >/dev/null
        awk '{{ sum += $NF }} END {{ print sum }}' $T/uprobe_profile
        for pid in $(cat $G/b.slice/cgroup.procs); do grep -A16 'r-xp.*/nginx$' /proc/$pid/smaps || true; done |
            awk '/^Anonymous/ {{ sum += $2; count++ }} END {{ print count, sum }}'
        killall -INT probe; wait $tracer; cat counts said >&2""", timeout=600).ok()
    traps, copied = result.lines
    rows = json.loads(guest.sh("cat counts"))["summaries"]
    workers = guest.sh("cat answers").split()
    assert (traps, copied, sum(row["count"] for row in rows)) == ("100", "5 0", 100), str(result)
    assert len(rows) == len(set(workers)) > 4 and "missing" not in result.err, str(result)
    if place:
        assert {str(row["by"]["pid"]): row["count"] for row in rows} == {pid: workers.count(pid) for pid in workers}


def test_many_short_processes(guest):
    result = guest.run(f"""{CGROUPS} touch go
        ./enter $WEB sh -c 'for part in 1 2 3 4; do until [ -e part$part ]; do sleep 0.1; done
            for i in $(seq {CROWD // 4}); do {CREW} 1; done >/dev/null; touch done$part; done; sleep 9999' >/dev/null 2>&1 &
        await grep -q . $G/$WEB/cgroup.procs
        probe --json --cgroup web -x {CREW} --trace work --by stack >counts 2>said & tracer=$!
        await grep -qs Ctrl-C said
        for part in 1 2 3 4; do touch part$part; until [ -e done$part ]; do sleep 1; done; sleep 1
            echo $(awk '/^RssAnon/ {{ print $2 }}' /proc/$tracer/status) $(ls /proc/$tracer/fd | wc -l); done
        kill -INT $tracer; wait $tracer; cat said >&2""", timeout=2800).ok()
    sizes, files = zip(*(map(int, row.split()) for row in result.lines))
    document = json.loads(guest.sh("cat counts"))
    counted = sum(row["count"] for row in document["summaries"])
    print(f"KiB {sizes}, files {files}, {counted} hits in {len(document['summaries'])} rows, lost {document.get('lost')}\n{result.err}")
    assert sizes[-1] - sizes[0] < 1024 and max(files) - min(files) < 4
    assert counted + document.get("lost", 0) == CROWD or not any(row["exact"] for row in document["summaries"])
