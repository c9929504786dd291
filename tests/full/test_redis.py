"""The returns of a sample of redis's functions, many of which end in a jump to a library or through a pointer."""
import json
import os
import random
import re
import shlex

import pytest

from harness import BUILD, run
from harness.guest import Guest
from harness.servers import built_redis

SAMPLE = 200
SEED = int(os.environ.get("PROBE_SEED", 1))
COMMANDS = """set greeting hello
append greeting " world"
getrange greeting 0 4
incrby counter 41
incrbyfloat price 1.5
rpush queue a b c d
lmove queue done left right
lrange queue 0 -1
hset user name ann age 30
hincrby user age 1
hgetall user
sadd numbers 3 1 2
smembers numbers
zadd board 1.5 a 2 b 0 c
zrangebyscore board 0 2 withscores
xadd log 1-1 k v
xrange log - +
pfadd seen a b c
pfcount seen
setbit bits 9 1
bitcount bits
geoadd places 13.36 38.11 palermo 15.08 37.50 catania
geodist places palermo catania
sort queue alpha desc
multi
incr counter
expire counter 1000
exec
eval "return redis.call('get', KEYS[1]) .. #ARGV" 1 greeting x y
eval "return redis.pcall('incr', KEYS[1])" 1 greeting
eval "error('thrown')" 0
dump user
rename greeting welcome
config get maxmemory
nonsense
save
del queue user
flushall
dbsize
"""


def sampled_functions(server):
    names = re.findall(r"^\w+ [tT] ([A-Za-z]\w+)\t\S+\.c:", run("nm", "-l", server, timeout=900).ok().out, re.M)
    return random.Random(SEED).sample(sorted(set(names)), SAMPLE)


def serve(guest, redis, tracer=""):
    """Returns the answers, and the result of the command."""
    work = f"""{redis}/redis-server --port 0 --unixsocket socket --save '' >log &
        until [ -S socket ]; do sleep 0.2; done; cat $T/dynamic_events >definitions
        {redis}/redis-cli -s socket <commands >answers; {redis}/redis-cli -s socket shutdown; wait $!"""
    result = guest.run(f"rm -f dump.rdb; {tracer} sh -c {shlex.quote(work)}", timeout=1800).ok()
    return guest.sh("cat answers"), result


def test_returns(kernel):
    redis = built_redis()
    server = redis / "redis-server"
    functions = sampled_functions(server)
    guest = Guest(kernel, [BUILD / "probe", server, redis / "redis-cli"], cpus=1)
    try:
        results = {name: guest.probe("-x", server, "--no-inlines", "--trace", f"{name}%return $duration", "--", "true")
                   for name in functions}
        assert not [str(each) for each in results.values() if re.search("tail call|longjmp|return probe", each.err)]
        accepted = [name for name in functions if not results[name].status]
        assert len(accepted) > 0.95 * SAMPLE, [each.err for each in results.values() if each.status]

        guest.write("commands", COMMANDS)
        specs = shlex.join(word for name in accepted for word in ("--trace", name, "--trace", f"{name}%return"))
        plain, _ = serve(guest, redis)
        probed, result = serve(guest, redis, f"probe -x {server} --no-inlines --max-probes 9000 --json --count {specs} --")
        assert probed == plain and "hello world2" in plain
        assert {text[0] for text in guest.sh("cat definitions").splitlines()} == {"p"}
    finally:
        guest.close()
    counts = {row["event"]: row["count"] for row in json.loads(result.out)["summaries"]}
    unequal = {name: (counts[name], counts[f"{name}__return"]) for name in accepted if counts[name] != counts[f"{name}__return"]}
    print(f"{len(accepted)} functions, {sum(counts[name] > 0 for name in accepted)} of them called, "
          f"{sum(counts[name] for name in accepted)} calls; entries and returns differ in {unequal}")
    # Only a Lua error, or the end of the server, keeps a call from returning.
    assert all(entries - 3 <= returns < entries for entries, returns in unequal.values())
