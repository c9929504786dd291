"""The starts of guest scripts that trace running processes and cgroups."""

# `start COMMAND...` leaves it waiting, as $!. `watch OPTION...` lets all go once probe is ready.
PRELUDE = """start() { rm -f ready; "$@" >ready & await grep -qs ready ready; }
watch() { rm -f said; (await grep -qs Ctrl-C said; touch go) & probe --json "$@" 2>said || fail "$(cat said)"; cat said >&2; }
"""
CGROUPS = PRELUDE + """G=/sys/fs/cgroup; grep -q cgroup2 /proc/mounts || mount -t cgroup2 none $G
echo +pids >$G/cgroup.subtree_control # as any service manager does: only then has perf a view of each cgroup
mkdir -p $G/a.slice/web.service/sub $G/a.slice/db.service $G/b.slice/db.service $G/a.slice/docker-c0ffee$(printf %058d 0).scope
printf '#!/bin/sh\\necho $$ >'$G'/$1/cgroup.procs; shift; exec "$@"\\n' >enter; chmod +x enter
WEB=a.slice/web.service
"""
