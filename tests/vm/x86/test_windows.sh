# shellcheck shell=bash
# The interpreter under this kernel's verifier and page tables. One perfd serves all the checks,
# since loading it takes seconds here.

# stop_child PID: waits for it to go, so that the next check has the CPUs.
stop_child() {
	kill "$1"
	wait "$1" || true
}

check_known_mix() {
	spawn known_mix
	local pid=$!

	wait_for holds "/v1/processes/$pid" '.samples > 100'
	# shellcheck disable=SC2016
	perfctl query "$pid" --json | jq -e '.branches | (. + .types) as $measured |
		{COND: 5, UNCOND: 3, IND: 1, CALL: 3, IND_CALL: 2, RET: 5, cond_fwd: 3, cond_bwd: 2,
		 cond_not_taken: 4, cross_4k: 4, cross_2m: 2} | to_entries |
		all($measured[.key] / $measured.total - .value / 19 | fabs < 0.01)'
	stop_child "$pid"
}

check_read_to_clear() {
	local device pid lost raised

	device=$(dirname "$(grep -l 0x100e /sys/bus/pci/devices/*/device)")
	echo 1 >"$device/enable"
	spawn read_to_clear "$device/resource0" >counts
	pid=$!
	wait_for holds /v1/status '.software.ends.device_memory > 500'
	stop_child "$pid"

	read -r lost raised <counts
	note "the device lost $lost of $raised events"
	[ "$lost" = 0 ] && [ "$raised" -gt 1000 ]
}

# check_hazard CASE REASON
check_hazard() {
	local pid start

	start=$(api /v1/status | jq ".software.ends.$2")
	spawn hazards "$1" >said
	pid=$!
	wait_for holds /v1/status ".software.ends.$2 > $start + 20"
	holds "/v1/processes/$pid/branches?limit=10000" 'all(.branches[]; .to_function != "beyond")'
	stop_child "$pid"
	[ "$(tail -n 1 said)" = 0 ]
}

test_windows_are_right_and_harmless() {
	start_perfd --source software --frequency 499
	check_known_mix
	check_read_to_clear
	check_hazard protection_key protected_page
	check_hazard watchpoint watchpoint
}
