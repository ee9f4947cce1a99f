# shellcheck shell=bash

# Only a hardware source needs the kernel's symbols, which much of systemd's hardening would hide.
test_the_unit_allows_the_hardware_source_and_kallsyms() {
	local probe=/run/systemd/system/perfd.service.d/probe.conf

	defer "[ \$status = 0 ] || journalctl --unit perfd --lines 30"
	install /tests/bin/perfd /usr/bin
	cp /tests/bin/perfd.{service,socket} /run/systemd/system
	systemd-sysusers /tests/bin/perfd.sysusers
	mkdir "${probe%/*}"
	printf '[Service]\nExecStartPre=/bin/grep -m1 -E "^0*[1-9a-f].* T schedule$$" /proc/kallsyms\n' >$probe
	systemctl daemon-reload
	defer systemctl stop perfd.socket perfd
	systemctl start perfd

	spawn sha256sum /dev/zero
	holds /v1/status '.source == "hardware"'
	wait_for holds "/v1/processes/$!" '.branches.total > .branches.unknown'
}
