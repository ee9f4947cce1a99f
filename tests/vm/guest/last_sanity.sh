# shellcheck shell=bash

test_the_kernel_has_no_complaint() {
	dmesg >messages
	if grep -E -A 25 'WARNING: CPU|BUG:|Oops' messages; then
		fail "the kernel complained"
	fi
}
