# shellcheck shell=bash
# The hardware source, on QEMU's model of POWER10's branch history buffer.

test_the_hardware_source_shows_calls_and_their_types() {
	local pid

	start_perfd --frequency 2000
	holds /v1/status '.source == "hardware" and (.source_reason | test("POWER BHRB"))
		and .software == null and .architecture == "ppc64le"'

	spawn three_to_one
	pid=$!
	wait_for holds "/v1/processes/$pid" '.branches.total > 10000'
	kill -STOP $pid
	wait_for holds "/v1/processes/$pid/functions" 'any(.functions[]; .name == "seldom")'

	note "$(api "/v1/processes/$pid/calls" | jq -c '[.calls[:2][] | {(.callee): .count}] | add')"
	holds "/v1/processes/$pid/calls" '[.calls[] | {(.callee // ""): .count}] | add
		| .often / .seldom | . > 2.85 and . < 3.15'
	holds "/v1/processes/$pid/branches" '
		def types(f): [.branches[] | select(f) | .type] | unique;
		types(.to_function == "often") == ["CALL"]
		and types(.to_function == "seldom") == ["IND_CALL"]
		and types(.from_function == "often" or .from_function == "seldom") == ["RET"]
		and (types(.from_function == "main" and .to_function == "main")
			| index("COND") and . - ["COND", "UNCOND"] == [])'
	holds "/v1/processes/$pid" '.branches | .unknown < .total / 100 and .cond_not_taken == null'
}

test_the_software_source_is_refused_with_the_cause() {
	refused x86-64 /tests/bin/perfd --socket perfd.sock --source software
}

test_plain_samples_have_stacks_by_frame_pointers() {
	start_perfd --source samples --frequency 2000
	spawn three_to_one
	wait_for holds "/v1/processes/$!/stacks?callers=main" '.nodes[0].total_samples > 100 and
		any(.functions[]; .name // "" | test("libc_start"))'
	holds "/v1/processes/$!" '.branches.total == 0'
}
