# shellcheck shell=bash
# The kernel's windows where returns and indirect branches go through thunks: AMD's Safe RET, with
# full preemption; and Intel's call depth tracking, from Linux 6.2, with page-table isolation.
#
# x86-6.1: EPYC-Milan mitigations=auto spectre_v2=retpoline spec_rstack_overflow=safe-ret preempt=full
# x86-6.12: Skylake-Client mitigations=auto spectre_v2=retpoline retbleed=stuff pti=on
# shellcheck source=tests/vm/x86/kernel_windows.sh
. /tests/kernel_windows.sh

test_kernel_windows_see_through_thunks() {
	note "$(cd /sys/devices/system/cpu/vulnerabilities &&
		cut -d ';' -f 1 spectre_v2 retbleed spec_rstack_overflow | paste -sd ';')"
	check_edges 2 "${KERNEL_LOADS[@]}"
	note "$(jq -c '{windows, complete, edges, through_thunks}' counts)"
	jq -e '.through_thunks > 20' counts

	load_driver
	start_perfd --source software --frequency 199
	check_known_kernel_mix
	check_nesting_and_thunks
}
