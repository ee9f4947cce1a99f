# shellcheck shell=bash
# What the sampler reads from the kernel's own structures, which differ from version to version.

test_the_hardware_program_passes_the_verifier() {
	load_hardware
}

# The limit is a million. The margin is for the verifiers that are not tested.
test_the_interpreter_leaves_the_verifier_room() {
	local steps

	start_perfd
	steps=$(grep -hsoP 'verified_insns:\s*\K\d+' /proc/"${perfd_pid:?}"/fdinfo/* || true)
	note "$steps steps"
	[ "$steps" -lt 500000 ]
}

# owner_is true|false COMM COMMAND...: whether user 1000 may see the addresses of its own COMMAND.
owner_is() {
	local pid

	spawn setpriv --reuid=1000 --regid=1000 --clear-groups "${@:3}"
	pid=$!
	wait_for holds "/v1/processes/$pid" ".comm == \"$2\" and .samples > 10"
	kill -STOP $pid
	setpriv --reuid=1000 --regid=0 --clear-groups curl -q --silent --noproxy '*' \
		--unix-socket "$PERFD_SOCKET" "http://localhost/v1/processes/$pid" |
		jq -e ".uid == 1000 and .owner == $1"
}

test_samples_say_who_may_inspect_a_process() {
	chmod 755 .
	start_perfd
	chgrp 0 "$PERFD_SOCKET"
	owner_is true dash dash -c 'while :; do :; done'

	# A program that its user cannot read is not dumpable.
	install -m 711 /bin/dash unreadable
	owner_is false unreadable dash -c 'exec ./unreadable -c "while :; do :; done"'
}

test_children_inherit_a_recording() {
	start_perfd --frequency 1
	perfctl record -F 999 --format perf-script -o storm.txt -- fork_storm 100
	[ "$(wc -l <storm.txt)" -gt 5 ]

	# An inherited event that forgot its recording would feed always-on sampling.
	holds /v1/status '.samples <= .cpus * ((.time_ms - .start_time_ms) / 1000 + 2)'
}

# Which tasks are a recording's is read from their lists of events, which Linux 6.2 rearranged.
test_a_recording_has_threads_that_are_shorter_than_its_period() {
	local threads

	start_perfd
	spawn dash -c 'while :; do :; done'
	perfctl record -F 199 --format folded -o threads.txt -- rhythm threads 1000 6000
	threads=$(awk '/run_minor|;minor/ { n += $NF } END { print n + 0 }' threads.txt)
	note "$threads samples in threads"
	[ "$threads" -gt 20 ]
	if grep dash threads.txt; then
		fail "another process was recorded"
	fi
}
