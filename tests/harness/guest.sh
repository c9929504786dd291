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
	await sh -c ": >$T/dynamic_events"
	cd /
	rm -rf /run/probe /root/.debug /tmp/test
	mkdir -m 777 /tmp/test
}

# Answers each line `SECONDS SCRIPT` with `STATUS OUT-SIZE ERR-SIZE`, then the two outputs.
serve() {
	local seconds script

	export SERVER=$$
	mkdir -p /.harness /tmp/test
	echo ready
	while read -r seconds script && [ "$seconds" != 0 ]; do
		# shellcheck disable=SC2016 # the script expands it
		printf '. "$ROOT/tests/harness/guest.sh"; cd /tmp/test\n%b\n' "$script" >/.harness/job
		{ timeout -s KILL "$seconds" sh -e /.harness/job; } \
			</dev/null >/.harness/out 2>/.harness/err
		script=$?
		# A copy, as a process left in the background may go on writing.
		cp /.harness/out /.harness/err /run
		# shellcheck disable=SC2046 # two numbers
		echo $script $(stat -c %s /run/out /run/err)
		cat /run/out /run/err
		rm /.harness/out /.harness/err /run/out /run/err
	done
}
