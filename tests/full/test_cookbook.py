"""The cookbook's entries on real programs, as they stand there, against what those programs say themselves."""
import json
import re
from pathlib import Path

import pytest

from harness import BUILD, LIBC, ROOT, by_build_id
from harness.guest import Guest
from harness.manual import examples, steady
from harness.servers import built_nginx, built_redis

COOKBOOK = ROOT / "man/probe-cookbook.7"
PYTHON = Path("/usr/bin/python3")
NGINX = """user root; worker_processes 2; pid pid; error_log stderr; events {}
http { log_format times '$uri $request_time'; access_log times times; root .;
       client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
       server { listen 127.0.0.1:8001; location /film { limit_rate 50k; } location /song { limit_rate 100k; } } }
"""
SHOP = """import time

def pay():
    time.sleep(0.3)

def pack():
    time.sleep(0.1)

def order():
    pay()
    pack()

spent = 0
for _ in range(4):
    start = time.monotonic_ns()
    order()
    spent += time.monotonic_ns() - start
open("spent", "w").write(str(spent))
"""


@pytest.fixture
def start(kernel):
    guests = []
    yield lambda *files: guests.append(Guest(kernel, [BUILD / "probe", *files], cpus=1)) or guests[-1]
    for guest in guests:
        guest.close()


def answers(guest, mark, load=None):
    """Runs each command of an entry while `load` does, checks the text that is shown, and returns the same as JSON."""
    def answer(command):
        if not load:
            return guest.sh(command, timeout=900)
        return guest.sh(f"""rm -f said; {command} >answer 2>said &
            until grep -qs Ctrl-C said; do kill -0 $! || fail "$(cat said)"; sleep 0.2; done
            {{ {load}; }} >/dev/null; kill -INT $!; wait $!; cat answer""", timeout=900)

    ((_, commands, shown),) = examples(COOKBOOK, mark)
    commands = commands.replace("\\\n", "").splitlines()
    text = "".join(map(answer, commands))
    print(text)
    for line in shown:
        assert steady(line.removesuffix("..."), COOKBOOK) in steady(text, COOKBOOK), text
    return [json.loads(answer(command.replace("probe ", "probe --json ", 1))) for command in commands]


def test_nginx_agrees_with_its_log(start):
    nginx = built_nginx()
    guest = start(nginx)
    guest.write("conf", NGINX)
    guest.sh(f"""ip link set lo up; mkdir -p /etc; echo root:x:0:0::/: >/etc/passwd; echo root:x:0: >/etc/group
        echo hello >index; head -c 150000 /dev/zero | tee film >song; {nginx} -e stderr -p "$PWD" -c conf""")
    (document,) = answers(guest, "nginx", ": >times; for uri in film film film song song $(yes index | head -20); "
                                          "do wget -qO- http://127.0.0.1:8001/$uri; done; sleep 1")
    logged = {}
    for uri, seconds in map(str.split, guest.sh("cat times").splitlines()):
        logged.setdefault(uri, []).append(float(seconds) * 1e9)
    assert [row["by"]["uri"] for row in document["summaries"]] == ["/film", "/song", "/index"]
    for row in document["summaries"]:
        # nginx reads its clock, in milliseconds, only when it wakes up.
        times = logged[row["by"]["uri"]]
        print(row["by"], row["sum"], sum(times))
        assert row["count"] == len(times) and row["sum"] == pytest.approx(sum(times), abs=15e6 * len(times))


def test_python_by_its_markers(start):
    guest = start(PYTHON, *(Path(f"/usr/lib/{PYTHON.resolve().name}", name) for name in ("os.py", "encodings")))
    guest.write("shop.py", SHOP)
    (document,) = answers(guest, "python")
    rows = {row["by"]["f"]: row for row in document["summaries"]}
    assert rows["order"]["count"] == 4 and rows["order"]["sum"] == pytest.approx(int(guest.sh("cat spent")), rel=0.02)
    assert rows["pay"]["count"] == 4 and 0.3e9 <= rows["pay"]["min"] <= rows["pay"]["max"] < rows["order"]["max"] - 0.1e9


def test_redis(start):
    redis = built_redis()
    guest, ask = start(redis / "redis-server", redis / "redis-cli", redis / "db.c", redis / "server.c", by_build_id(LIBC)), f"{redis}/redis-cli -s socket"
    guest.sh(f"""{redis}/redis-server --port 0 --unixsocket socket --save '' --enable-debug-command yes >log &
        await test -S socket; {ask} debug populate 100000 {'a' * 40}""", timeout=900)
    summary, profile = answers(guest, "redis, slow", f"for i in 1 2 3; do {ask} keys '*a*a*b'; {ask} get x; {ask} ping; done")
    assert [(row["by"]["name"], row["count"]) for row in summary["summaries"]] == [("keys", 3)]
    line = max(profile["profile"]["lines"], key=lambda each: each["cpu"])
    assert re.search(r"stringmatchlen\(", (redis / "db.c").read_text().splitlines()[line["line"] - 1])
    assert line["cpu"] > 0.6 * profile["profile"]["cpu"] and profile["profile"]["calls"] == 3

    (profile,) = answers(guest, "redis, blocked", f"{ask} get x; {ask} debug sleep 1; {ask} ping")
    stack = profile["profile"]["stacks"][0]
    functions = [frame["function"] for frame in stack["stack"]]
    assert profile["profile"]["calls"] == 1 and stack["blocked"] > 0.95e9
    assert functions[-2:] == ["debugCommand", "call"] and "do_nanosleep" in functions


def test_redis_as_a_debugger_sees_it(start):
    redis = built_redis()
    guest, ask = start(redis / "redis-server", redis / "redis-cli"), f"{redis}/redis-cli -s socket"
    guest.sh(f"{redis}/redis-server --port 0 --unixsocket socket --save '' >log & await test -S socket")
    (hit,) = answers(guest, "redis, float", f"{ask} zadd board 7.25 ada -2.5 bob")
    assert hit["fields"] == {"score": float(guest.sh(f"{ask} zscore board bob")), "member": "bob"}

    # Each command is run twice, for its text and as JSON.
    (hit,) = answers(guest, "redis, watch", f"{ask} get nothing")
    assert hit["fields"] == {"old": 1, "new": 2}
    assert "stat_keyspace_misses++" in (redis / "db.c").read_text().splitlines()[hit["at"]["line"] - 1]

    (hit,) = answers(guest, "redis, print")
    assert hit["fields"] == {"misses": 2, "keys": int(guest.sh(f"{ask} dbsize"))}
