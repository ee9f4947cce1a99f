# shellcheck shell=bash
# Windows of the kernel's own code.
# shellcheck source=tests/vm/x86/kernel_windows.sh
. /tests/kernel_windows.sh

# check_driver_of_device CASE
check_driver_of_device() {
	echo 0 >$DRIVER/raised
	run_driver "$1" kernel_device_memory 300
	note "$1 lost $(<$DRIVER/lost) of $(<$DRIVER/raised) events"
	[ "$(<$DRIVER/lost)" = 0 ] || fault "a window read the device"
	[ "$(<$DRIVER/raised)" -gt 1000 ]
}

test_kernel_windows_show_a_known_mix_and_leave_devices_alone() {
	load_driver
	start_perfd --source software --frequency 199
	check_known_kernel_mix
	check_driver_of_device device
	check_driver_of_device cached_device
	run_driver apic kernel_device_memory 50
}

test_kernel_windows_end_at_each_hazard() {
	load_driver
	start_perfd --source software --frequency 199
	run_driver port kernel_port_io 50
	run_driver privileged kernel_privileged_instruction 50
	run_driver address_space kernel_address_space_switch 50
	run_driver stack_switch kernel_stack_switch 50
	run_driver below_stack kernel_unknown_branch 50
	run_driver interrupt_registers kernel_unknown_branch 50
	check_nesting_and_thunks
	jq -e 'any(.branches[]; .to_module == "[test_driver]")' edges

	spawn kernel_load secret_memory 100
	wait_for holds /v1/status '.software.ends.kernel_hidden_page > 50'
}

# The share of complete windows is only bounded loosely. TCP and the scheduler branch on the time,
# which is unknown while a busy host starves the guest.
test_kernel_windows_are_complete_and_agree_with_the_code() {
	local load

	for load in "${KERNEL_LOADS[@]}"; do
		check_edges 2 "$load"
		note "$load: $(jq -c '{windows, complete, edges, repatched}' counts)"
		jq -e '.complete >= 0.4 * .windows' counts
	done
}

test_kernel_windows_follow_ftrace() {
	local tracing=/sys/kernel/tracing

	mountpoint -q $tracing || mount -t tracefs none $tracing
	echo vfs_read vfs_write >$tracing/set_ftrace_filter
	defer "echo nop >$tracing/current_tracer; echo >$tracing/set_ftrace_filter"
	echo function >$tracing/current_tracer
	check_edges 2 system_calls

	start_perfd --source software --frequency 199
	spawn kernel_load system_calls 100
	wait_for holds "/v1/processes/$!/branches?limit=10000" \
		'any(.branches[]; .to_function == "function_trace_call")'
}

test_kernel_windows_stay_off_and_say_why() {
	defer "sysctl -q kernel.kptr_restrict=$(sysctl -n kernel.kptr_restrict)"
	sysctl -q kernel.kptr_restrict=2
	start_perfd --source software --frequency 199
	spawn kernel_load system_calls 100
	wait_for holds /v1/status '.software.ends | .kernel_off_hidden_addresses > 50 and .budget > 0'
	holds /v1/status '.software.ends.kernel_budget == 0'
	grep "kernel's branches are not recorded.*kptr_restrict" perfd.log
}
