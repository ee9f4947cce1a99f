# shellcheck shell=bash
# The Debian package, from installation to removal, with perfd under its hardened unit.

# shellcheck source=tests/vm/x86/service.sh
. /tests/service.sh

test_installing_the_package_starts_the_service() {
	use_service
	is UnitFileState enabled
	is UnitFileState enabled perfd.socket
	is UnitFileState disabled perfd-proxy.service
	is NRestarts 0
	property StatusText | grep -i software
	[ "$(stat -c '%a %U %G' "$PERFD_SOCKET")" = '660 root perfd' ]
	[ "$(stat -c %U "/proc/$(property MainPID)/task")" = perfd ]
	holds /v1/status '.source == "software" and .cpus == 2 and .frequency_hz == 29'
	wait_for logged software --priority info..info
	refused '^$' warnings
}

test_the_group_may_query_and_others_may_not() {
	use_service
	start_load
	is_sampled "$load"
	as_member /usr/bin/perfctl query | grep service_load
	as_member /usr/bin/perfctl query "$load" --json |
		jq -e '.branches.types.COND > 0 and .exe == null and (.unit | startswith("load-"))'
	refused 'own' as_member /usr/bin/perfctl branches "$load"
	refused 'no permission.*usermod' as_outsider /usr/bin/perfctl query
}

test_names_come_from_another_users_private_tmp() {
	use_service
	start_load --property PrivateTmp=yes --property UMask=0077 --setenv PERFD_MAP=1
	wait_for has_function "$load" generated_loop
	wait_for has_function "$load" compiled_loop
	[ ! -e "/tmp/perf-$load.map" ]
	holds /v1/status '.reader | .requests > 0 and .crashes == 0'
}

test_a_program_that_exited_unseen_is_named() {
	local daemon pid

	use_service
	daemon=$(property MainPID)
	install -D /tests/bin/service_load /home/member/service_load
	kill -STOP "$daemon"
	PERFD_MAP=1 /home/member/service_load 1000 &
	pid=$!
	wait $pid
	kill -CONT "$daemon"
	wait_for has_function $pid compiled_loop
	wait_for has_function $pid generated_loop
}

test_regions_are_read() {
	use_service
	start_load
	wait_for holds "/v1/processes/$load/regions" 'any(.regions[]; .name == "round" and .count > 0)'
}

test_a_member_records_a_command() {
	use_service
	install -d -o $MEMBER output
	as_member /usr/bin/perfctl record -F 499 --instructions 16 --format bolt -o output/profile \
		-- /tests/bin/service_load 100
	grep '^B ' output/profile
}

test_the_proxy_serves_metrics_and_no_addresses() {
	local get=(curl -q --silent --show-error --fail --noproxy '*') url=http://127.0.0.1:9799

	use_service
	start_load
	is_sampled "$load"
	defer systemctl stop perfd-proxy
	systemctl start perfd-proxy
	wait_for "${get[@]}" -o metrics $url/metrics
	grep -c ^perfd_ metrics
	"${get[@]}" "$url/v1/processes/$load" | jq -e '.comm == "service_load" and .exe == null'
	refused 404 "${get[@]}" "$url/v1/processes/$load/branches"
}

test_a_bad_reload_fails_and_a_good_one_applies() {
	local daemon

	use_service
	keep_configuration
	daemon=$(property MainPID)
	echo 'frequency = 199' >>$CONFIG
	systemctl reload perfd
	wait_for holds /v1/status '.frequency_hz == 199'

	printf 'frequency = 299\n\nfrequency = fast\n' >$CONFIG
	refused failed systemctl reload perfd
	wait_for logged "$CONFIG:3" --priority err

	# The daemon does not rely on the unit's check.
	printf 'frequency = 299\nfrequncy = 1\n' >$CONFIG
	kill -HUP "$daemon"
	wait_for logged "$CONFIG:2" --priority err
	holds /v1/status '.frequency_hz == 199'
	is MainPID "$daemon"
	wait_for is ActiveState active
}

test_a_cpu_is_sampled_again_when_it_returns() {
	local online=/sys/devices/system/cpu/cpu1/online daemon

	use_service
	daemon=$(property MainPID)
	defer "echo 1 >$online"
	start_load
	echo 0 >$online
	wait_for holds /v1/status '.cpus == 1'
	is_sampled "$load"

	echo 1 >$online
	wait_for holds /v1/status '.cpus == 2'
	taskset --pid --cpu-list 1 "$load"
	is_sampled "$load"

	# So brief that the list of online CPUs never seems to change.
	kill -STOP "$daemon"
	echo 0 >$online
	echo 1 >$online
	taskset --pid --cpu-list 1 "$load"
	kill -CONT "$daemon"
	is_sampled "$load"
	is_sampled "$load"
	is MainPID "$daemon"
}

test_a_lowered_sample_rate_is_reported() {
	local limit=/proc/sys/kernel/perf_event_max_sample_rate

	use_service
	start_load
	defer "echo $(<$limit) >$limit"
	cp $limit original
	echo 15 >$limit
	wait_for holds /v1/status '.throttled and .frequency_hz == 29 and .effective_frequency_hz <= 15'
	wait_for logged perf_event_max_sample_rate --priority warning
	is_sampled "$load"

	cat original >$limit
	wait_for holds /v1/status '(.throttled | not) and .effective_frequency_hz == 29'
}

test_a_second_perfd_leaves_the_socket_alone() {
	use_service
	refused 'already|in use|another' timeout 60 /usr/bin/perfd
	holds /v1/status '.source == "software"'
}

test_a_connection_starts_the_service() {
	use_service
	systemctl stop perfd
	is Result success
	is ActiveState inactive
	wait_for no_process --uid perfd
	as_member /usr/bin/perfctl status | grep software
	wait_for is ActiveState active
}

test_the_watchdog_restarts_a_stuck_daemon() {
	local daemon

	use_service
	is WatchdogUSec 30s
	printf '[Service]\nWatchdogSec=6\n' >drop-in
	restart_with drop-in
	daemon=$(property MainPID)
	property WatchdogTimestampMonotonic >first
	wait_for differs WatchdogTimestampMonotonic "$(<first)"

	kill -STOP "$daemon"
	wait_for is NRestarts 1
	wait_for logged 'Watchdog timeout'
	holds /v1/status '.source == "software"'
	[ "$(property MainPID)" != "$daemon" ]
}

test_history_outlives_a_restart_and_is_closed_to_users() {
	use_service
	start_load
	wait_for has_function "$load" compiled_loop
	kill "$load"
	systemctl restart perfd
	holds /v1/status '.history | .path == "/var/lib/perfd/history.db" and .problem == null'
	holds '/v1/functions?since=0&comm=service_load' 'any(.functions[]; .name == "compiled_loop")'
	refused denied as_member ls /var/lib/perfd
	refused '^$' warnings
}

test_removal_leaves_nothing_running() {
	use_service
	systemctl start perfd-proxy
	dpkg --remove perfd
	wait_for no_process 'perfd|perfctl'
	is LoadState not-found
	[ ! -e "$PERFD_SOCKET" ]
	[ -f $CONFIG ]

	[ -s /var/lib/perfd/history.db ]
	dpkg --purge perfd
	[ ! -e /var/lib/perfd ]
	find /etc /usr /var/lib/systemd -name '*perfd*' -o -name 'perfctl*' >left
	[ ! -s left ] || fail "left behind: $(<left)"
}

test_an_upgrade_keeps_the_settings_and_the_last_releases_programs() {
	[ -f /tests/bin/released.deb ] || skip "the last release is not in this checkout's history"
	watch_journal
	dpkg --purge perfd
	dpkg --install /tests/bin/released.deb
	printf '%s\n' "$LIGHT" 'frequency = 49' 'max_history_buckets = 100000' >>$CONFIG
	systemctl reload perfd
	holds /v1/status '.version == "0.1.0" and .frequency_hz == 49'
	LOAD=released_load start_load --setenv PERFD_MAP=1

	install_package
	holds /v1/status '.version != "0.1.0" and .frequency_hz == 49 and .history.problem == null'
	wait_for has_function "$load" generated_loop
	wait_for holds "/v1/processes/$load/regions" 'any(.regions[]; .name == "round" and .count > 0)'
	released_perfctl query | grep released_load
	released_perfctl functions "$load" | grep generated_loop
}

test_after_make_install_the_service_starts() {
	dpkg --purge perfd
	sed -i /^perfd:/d /etc/{passwd,group} /etc/*shadow
	watch_journal
	tar -C / -xvf /tests/bin/installed.tar >files
	defer "grep -v /$ files | (cd / && xargs rm); tell-systemd removed"
	tell-systemd installed
	systemctl enable --now perfd
	[ "$(readlink "/proc/$(property MainPID)/exe")" = /usr/local/bin/perfd ]
	as_member /usr/local/bin/perfctl status | grep software

	tell-systemd removing perfd-proxy.service perfd.service perfd.socket
	wait_for no_process perfd
	refused '^disabled' systemctl is-enabled perfd.service perfd.socket
}
