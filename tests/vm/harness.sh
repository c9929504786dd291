# shellcheck shell=dash
# The other guest tests rely on these.

test_record_shows_the_hits_of_a_kprobe() {
	echo 'p:own/sync ksys_sync' >>"$T/dynamic_events"
	record 'sync; sync' >trace
	equal 2 "$(grep -c 'sync: (ksys_sync' trace)"
	sleep 1000 &
}

test_each_test_starts_clean() {
	equal '' "$(cat "$T/dynamic_events")$(ls)$(pidof sleep)"
}
