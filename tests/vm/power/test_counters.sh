# shellcheck shell=bash
# libperfd's counters on an emulated POWER10, where the kernel has a hardware PMU to drive.

# counted EVENT LEAST MOST: checks the event's line in ./counts.
counted() {
	local value

	value=$(awk -v event="$1" '$2 == event { print $1 }' counts)
	if ! [[ $value =~ ^[0-9]+$ ]] || ((value < $2 || value > $3)); then
		fail "$1 is not from $2 to $3: $(cat counts)"
	fi
}

test_a_group_counts_hardware_and_software_events() {
	count_loop task-clock,cycles,instructions >counts
	note "$(xargs <counts)"
	# A turn is eight no-ops, and one or two instructions for the loop.
	counted instructions 8000000 11000000
	counted cycles 1000000 100000000
	counted task-clock 1000000 1000000000
}

test_a_raw_code_counts() {
	# PM_RUN_INST_CMPL
	count_loop r500fa >counts
	counted r500fa 8000000 11000000
}

test_an_event_that_the_cpu_lacks_is_unavailable() {
	count_loop ref-cycles,instructions >counts
	grep -q 'unavailable  ref-cycles' counts
	counted instructions 8000000 11000000
}

test_a_region_adds_up_hardware_events() {
	PERFD_REPORT=1 count_loop instructions 2>report >/dev/null
	awk '$1 == 5 && $3 == "instructions" { print $2, $3 }' report >counts
	counted instructions 40000000 55000000
}
