# shellcheck shell=dash
# The guest's side of the harness, and the functions that every guest test can call.
export T=/sys/kernel/tracing

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

# equal EXPECTED ACTUAL
equal() {
	[ "$1" = "$2" ] || fail "expected '$1', got '$2'"
}

# contains REGEX FILE
contains() {
	grep -Eq -- "$1" "$2" || fail "no '$1' in: $(head -c 2000 "$2")"
}

# refused REGEX COMMAND...: the command exits with 1, and says why.
refused() {
	local pattern="$1" status=0

	shift
	"$@" >refused.out 2>refused.err || status=$?
	[ $status = 1 ] || fail "status $status from $*: $(cat refused.err)"
	contains "$pattern" refused.err
}

# await COMMAND...: tries the command until it succeeds.
await() {
	local tries=600

	until "$@"; do
		[ $((tries -= 1)) -gt 0 ] || fail "gave up waiting for: $*"
		usleep 50000
	done
}

# switch_probes 1|0: enables or disables every probe.
switch_probes() {
	local definition group previous=

	while read -r definition _; do
		group=${definition#*:}
		group=${group%%/*}
		[ "$group" = "$previous" ] || echo "$1" >"$T/events/$group/enable" || return
		previous=$group
	done <<-EOF
		$(cat $T/dynamic_events)
	EOF
}

# record COMMAND: prints the trace of a shell command, with every probe enabled.
record() {
	local status=0

	: >$T/trace
	switch_probes 1
	(eval "$1") >&2 || status=$?
	switch_probes 0
	cat $T/trace
	return $status
}

# Undoes what a test left, and gives the next an empty folder.
reset_guest() {
	local instance process

	for process in /proc/[0-9]*; do
		case ${process#/proc/} in
		1 | "$SERVER" | "$$") ;;
		*) [ ! -e "$process/exe" ] || kill -9 "${process#/proc/}" || true ;;
		esac
	done
	for instance in "$T"/instances/*; do
		[ ! -d "$instance" ] || await rmdir "$instance"
	done
	switch_probes 0
	await eval "true >$T/dynamic_events"
	cd /
	rm -rf /run/probe /root/.debug /tmp/test
	mkdir -m 777 /tmp/test
}

# Runs each line as a script, and answers with its two outputs and its status, each ended by a mark.
# Starting a process is what takes time in a guest, so this starts only two.
serve() {
	local script number=0

	export SERVER=$$
	mkdir -p /.harness /tmp/test
	printf '\0end-of-part\n' >/.harness/mark
	echo ready
	while read -r script && [ -n "$script" ]; do
		# New files, as a process left in the background may go on writing to the old ones.
		set -- /.harness/$((number += 1))
		# shellcheck disable=SC2016 # the script expands it
		printf '. "$ROOT/tests/harness/guest.sh"; cd /tmp/test\n%b\n' "$script" >"$1.job"
		{ sh -e "$1.job"; } </dev/null >"$1.out" 2>"$1.err"
		echo $? >"$1.status"
		cat "$1.out" /.harness/mark "$1.err" /.harness/mark "$1.status" /.harness/mark
	done
}
