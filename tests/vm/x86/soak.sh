# shellcheck shell=bash
# The steps of `make soak-vm`. systemd keeps perfd and the loads going from one step to the next.
# shellcheck source=tests/vm/x86/kernel_windows.sh
. /tests/kernel_windows.sh

PERFD_SOCKET=/run/soak.sock

keep_running() {
	systemd-run --quiet --unit "soak-$1" --working-directory /var/tmp "${@:2}"
}

start() {
	local load

	load_driver
	echo 'window_instructions = 1024' >/run/soak.conf
	keep_running perfd /tests/bin/perfd --socket $PERFD_SOCKET --config /run/soak.conf \
		--source software --frequency 50000
	wait_for api /v1/status
	for load in "${KERNEL_LOADS[@]}"; do
		keep_running "$load" /tests/bin/kernel_load "$load" 1000000
	done
}

watch_a_minute() {
	local before unit

	before=$(api /v1/status | jq .software.ends.kernel_budget)

	# The driver's counts can be read only once it has stopped.
	spawn bash -c "echo device >$DRIVER/run"
	sleep 60
	kill $!
	wait $! || true
	for unit in perfd "${KERNEL_LOADS[@]}"; do
		systemctl --quiet is-active "soak-$unit" || fail "$unit has stopped"
	done
	note "$(api /v1/status | jq -c '{effective_frequency_hz, kernel_samples, lost_samples}')," \
		"and the device lost $(<$DRIVER/lost) of $(<$DRIVER/raised) events"
	holds /v1/status ".software.ends.kernel_budget > $before + 100"
	holds /v1/status '.lost_samples == 0 and .lost_records == 0'
	[ "$(<$DRIVER/lost)" = 0 ]
	! dmesg | grep -E -A 25 'WARNING|BUG:|Oops|lockup|detected stall|blocked for more' ||
		fail "the kernel complained"
}
