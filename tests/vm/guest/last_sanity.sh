# shellcheck shell=bash

test_the_kernel_has_no_complaint() {
	dmesg >messages
	if grep -E -A 25 'WARNING: CPU|BUG:|Oops' messages; then
		fault "the kernel complained"
	fi
}
