# shellcheck shell=bash
# Lockdown cannot be lifted, so these come last.

test_integrity_lockdown_allows_sampling() {
	echo integrity >/sys/kernel/security/lockdown
	start_perfd
	spawn service_load
	wait_for holds "/v1/processes/$!" '.branches.total > 0'
}

test_confidentiality_lockdown_is_refused_with_the_cause() {
	echo confidentiality >/sys/kernel/security/lockdown
	refused lockdown timeout 60 /tests/bin/perfd --socket perfd.sock
	[ ! -e perfd.sock ]
}
