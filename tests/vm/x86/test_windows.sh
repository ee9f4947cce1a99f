# shellcheck shell=bash
# The interpreter under this kernel's verifier and page tables. One perfd serves all the checks,
# since loading it takes seconds here.

# stop_child PID: waits for it to go, so that the next check has the CPUs.
stop_child() {
	kill "$1"
	wait "$1" || true
}

has_known_mix() {
	# shellcheck disable=SC2016
	perfctl query "$1" --json | jq -e '.branches | (. + .types) as $measured |
		{COND: 5, UNCOND: 3, IND: 1, CALL: 3, IND_CALL: 2, RET: 5, cond_fwd: 3, cond_bwd: 2,
		 cond_not_taken: 4, cross_4k: 4, cross_2m: 2} | to_entries |
		all($measured[.key] / $measured.total - .value / 19 | fabs < 0.01)'
}

# The shell's samples from before the exec count too, until they are outnumbered.
check_known_mix() {
	spawn known_mix
	wait_for holds "/v1/processes/$!" '.samples > 100'
	wait_for has_known_mix $!
	stop_child $!
}

# wait_for_ends REASON COUNT: waits for that many more windows to end so.
wait_for_ends() {
	wait_for holds /v1/status ".software.ends.$1 > $(api /v1/status | jq ".software.ends.$1") + $2"
}

# check_read_to_clear WINDOWS [remap]
check_read_to_clear() {
	local device pid lost raised

	device=$(dirname "$(grep -l 0x100e /sys/bus/pci/devices/*/device)")
	echo 1 >"$device/enable"
	spawn read_to_clear "$device/resource0" "${@:2}" >counts
	pid=$!
	wait_for_ends device_memory "$1"
	stop_child "$pid"

	read -r lost raised <counts
	note "the device lost $lost of $raised events"
	[ "$lost" = 0 ] || fault "a window read the device"
	[ "$raised" -gt $(($1 * 2)) ]
}

# check_hazard CASE REASON
check_hazard() {
	local pid

	spawn hazards "$1" >said
	pid=$!
	wait_for_ends "$2" 20
	holds "/v1/processes/$pid/branches?limit=10000" 'all(.branches[]; .to_function != "beyond")' ||
		fault "a window went beyond the case $1"
	stop_child "$pid"
	[ "$(tail -n 1 said)" = 0 ] || fault "the program noticed a window"
}

# check_stack SHAPE FUNCTION: nearly all samples in that function lead up to main().
check_stack() {
	spawn shapes "$1"
	# shellcheck disable=SC2016
	wait_for holds "/v1/processes/$!/stacks?callers=$2&limit=10000" '.functions as $names |
		.nodes[0].total_samples as $all | $all > 50 and
		([.nodes[] | select($names[.function].name == "main").total_samples] | add) > 0.9 * $all'
	stop_child $!
}

# From Linux 5.19 to 6.3, reading user memory can take the lock on the kernel's vmap areas (see
# commit d319f344561d). So a sample of its holder must not use that helper.
check_kernel_code() {
	spawn hazards vmap_lock >said
	wait_for holds "/v1/processes/$!" '.kernel_samples > 200 and .samples < .kernel_samples / 4'
	note "$(api "/v1/processes/$!" | jq -c '{samples, kernel_samples}')"
	holds "/v1/processes/$!" '.branches.total > 10 * .kernel_samples'
	stop_child $!
}

test_windows_are_right_and_harmless() {
	start_perfd --source software --frequency 499
	check_known_mix
	check_read_to_clear 500
	check_read_to_clear 100 remap
	check_hazard protection_key protected_page
	check_hazard watchpoint watchpoint
	check_hazard traced_watchpoint watchpoint
	check_kernel_code
	check_stack alternate_stack spin
	check_stack large_frame spin
	check_stack system_calls vfs_read
}
