# shellcheck shell=bash
# What the tests of the kernel's windows share.

readonly DRIVER=/sys/module/test_driver/parameters
# shellcheck disable=SC2034
readonly KERNEL_LOADS=(system_calls files network page_faults)

load_driver() {
	[ -d $DRIVER ] || load_module "/tests/bin/test_driver-$(uname -r | cut -d . -f 1,2).ko"
}

# check_edges SECONDS LOAD...: every edge agrees with the code. Leaves the counts in ./counts.
check_edges() {
	# shellcheck disable=SC2016
	check_kernel_windows 199 1024 bash -c 'for load in "${@:2}"; do kernel_load "$load" "$1"; done' \
		- "$@" >counts || fault "the check of edges has failed"
	jq -e '.windows > 50 and .indirect_calls > 0 and .returns > .calls / 2 and
		.repatched < .edges / 100' counts
}

# From the program's own edges, since in QEMU the verifier and the timers would outweigh them.
has_known_kernel_mix() {
	# shellcheck disable=SC2016
	api "/v1/processes/$1/branches?limit=500" | jq -c '
		[.branches[] | select(.from_function // "" | startswith("bpf_prog_"))] |
		([.[].count] | add) as $total | group_by(.type) |
		map({(.[0].type): ([.[].count] | add)}) | add as $measured |
		{COND: 3, UNCOND: 2, CALL: 3, RET: 3} |
		with_entries(.value = 100 * ($measured[.key] / $total - .value / 11)) |
		.total = $total' | tee gaps &&
		jq -e '.total > 10000 and all(del(.total)[]; fabs < 1)' gaps
}

check_known_kernel_mix() {
	spawn kernel_load known_mix 1000
	wait_for has_known_kernel_mix $!
	note "the known mix is off by at most $(jq 'del(.total) | map(fabs) | max' gaps) points"
	kill $!
	wait $! || true
}

# run_driver CASE END COUNT: runs a case of the driver until that many more windows have ended so.
# Leaves its edges in ./edges.
run_driver() {
	local pid ends

	ends=$(api /v1/status | jq ".software.ends.$2")
	spawn bash -c "echo $1 >$DRIVER/run"
	pid=$!
	wait_for holds "/v1/processes/$pid/branches?limit=500" \
		'any(.branches[]; .from_function == "before" and .count > 5)'
	wait_for holds /v1/status ".software.ends.$2 > $ends + $3"
	api "/v1/processes/$pid/branches?limit=10000" >edges
	kill "$pid"
	wait "$pid" || true
	jq -e 'all(.branches[]; .from_function != "beyond" and .to_function != "beyond")' edges \
		>/dev/null || fault "a window went beyond the case $1"
}

check_nesting_and_thunks() {
	run_driver nesting kernel_budget 200
	run_driver run_time_thunk kernel_budget 100
	jq -e '[.branches[] | select(.from_function == "run_time_thunk" and .to_function == "before")] |
		length == 1 and .[0].type == "IND_CALL"' edges
	jq -e 'all(.branches[]; .from_function != "lone_jump" and .to_function != "lone_jump")' edges
}
