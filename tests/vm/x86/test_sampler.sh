# shellcheck shell=bash
# What the sampler reads from the kernel's own structures, which differ from version to version.

test_the_hardware_program_passes_the_verifier() {
	load_hardware
}

# owned_by_1000 PID: prints whether perfd lets that user see the process's addresses.
owned_by_1000() {
	wait_for holds "/v1/processes/$1" '.samples > 20 and .uid == 1000' >&2
	setpriv --reuid=1000 --regid=0 --clear-groups curl -q --silent --noproxy '*' \
		--unix-socket "$PERFD_SOCKET" "http://localhost/v1/processes/$1" | jq .owner
}

test_samples_say_who_may_inspect_a_process() {
	local open closed

	chmod 755 .
	start_perfd --frequency 199
	chgrp 0 "$PERFD_SOCKET"

	# A program that its user cannot read is not dumpable.
	install -m 711 /bin/dash unreadable
	spawn setpriv --reuid=1000 --regid=1000 --clear-groups dash -c 'while :; do :; done'
	open=$!
	spawn setpriv --reuid=1000 --regid=1000 --clear-groups \
		dash -c 'exec ./unreadable -c "while :; do :; done"'
	closed=$!

	[ "$(owned_by_1000 $open)" = true ]
	[ "$(owned_by_1000 $closed)" = false ]
}

test_children_inherit_a_recording() {
	start_perfd --frequency 1
	perfctl record -F 999 --format perf-script -o storm.txt -- fork_storm 100 2>record.log
	note "$(tail -n 1 record.log)"
	[ "$(wc -l <storm.txt)" -gt 20 ]

	# An inherited event that forgot its recording would feed always-on sampling.
	holds /v1/status '.samples < 40'
}
