# shellcheck shell=bash
# For the tests of the installed package.

readonly CONFIG=/etc/perfd/perfd.conf MEMBER=1001 OUTSIDER=1002 LIGHT='window_instructions = 16'

install_package() {
	# Emulation makes whole windows so dear that they would slow everything down threefold.
	[ -f $CONFIG ] || install -D -m 644 <(echo "$LIGHT") $CONFIG
	dpkg --force-confold --install /tests/bin/perfd_*.deb
}

property() {
	systemctl show --value --property "$1" "${2:-perfd.service}"
}

is() {
	local value

	value=$(property "$1" "${3:-}")
	[ "$value" = "$2" ] || { echo "$1 is $value, not $2" >&2 && return 1; }
}

differs() {
	[ "$(property "$1")" != "$2" ]
}

# logged PATTERN [JOURNALCTL OPTION...]: since the test began.
logged() {
	journalctl --unit perfd --output cat --since "@$began" "${@:2}" | grep -E -- "$1"
}

# All but those that say how slow the emulator is.
warnings() {
	logged . --priority warning | grep -Ev 'to stay within|did not answer in'
}

# Puts the journal in the output of a test that fails.
watch_journal() {
	began=$(date +%s.%6N)
	defer "[ \$status = 0 ] || journalctl --unit 'perfd*' --output cat --since @$began --lines 20"
}

use_service() {
	watch_journal
	[ -x /usr/bin/perfd ] || install_package
	systemctl reset-failed
	systemctl start perfd
}

# Since a start is slow under emulation, tests share one daemon and put back what they change.
keep_configuration() {
	cp $CONFIG original.conf
	defer "cp original.conf $CONFIG; systemctl reload perfd"
}

# restart_with FILE: adds it to the unit until the test ends.
restart_with() {
	local folder=/run/systemd/system/perfd.service.d

	defer "rm -r $folder; systemctl daemon-reload; systemctl stop perfd"
	install -D "$1" $folder/test.conf
	systemctl daemon-reload
	systemctl restart perfd
}

as_member() {
	setpriv --reuid $MEMBER --regid $MEMBER --groups perfd "$@"
}

as_outsider() {
	setpriv --reuid $OUTSIDER --regid $OUTSIDER --clear-groups "$@"
}

# start_load [SYSTEMD-RUN OPTION...]: $LOAD or service_load as a service of nobody's. Sets $load.
start_load() {
	local unit=load-$RANDOM.service

	systemd-run --quiet --collect --unit $unit --service-type exec --uid nobody "$@" \
		"/tests/bin/${LOAD:-service_load}"
	defer "systemctl stop $unit"
	# shellcheck disable=SC2034 # The tests read it.
	load=$(property MainPID $unit)
}

# has_function PID NAME
has_function() {
	holds "/v1/processes/$1/functions" "any(.functions[]; .name == \"$2\" and .branches.total > 0)"
}

# is_sampled PID: waits for more of its samples than there are now.
is_sampled() {
	local n

	wait_for holds "/v1/processes/$1" '.samples > 0'
	n=$(api "/v1/processes/$1" | jq .samples)
	wait_for holds "/v1/processes/$1" ".samples > $n + 20"
}
