# shellcheck shell=bash
# libperfd's regions on Debian's kernels, whose memfds differ, and from a confined service.

test_the_regions_of_a_confined_service_outlast_a_kill() {
	local pid

	start_perfd --frequency 1
	mkfifo input
	exec 3<>input
	defer systemctl reset-failed timed
	systemd-run --unit timed --service-type exec -p DynamicUser=yes -p PrivateTmp=yes \
		-p PrivateNetwork=yes -p MemoryDenyWriteExecute=yes -p SystemCallFilter=@system-service \
		-p StandardInput=file:"$PWD/input" /tests/bin/regions tick wait
	pid=$(systemctl show timed -P MainPID)
	wait_for holds "/v1/processes/$pid/regions" '.regions[0].count == 1000'
	kill -KILL "$pid"
	wait_for holds "/v1/processes/$pid" .exited
	wait_for holds "/v1/processes/$pid/regions" '.regions[0].count == 1000 and (.incomplete | not)'
}

test_a_brief_program_is_seen_where_memfds_may_not_be_executable() {
	local setting=/proc/sys/vm/memfd_noexec pid

	start_perfd --frequency 1
	if [ -f $setting ]; then
		echo 2 >$setting
		defer "echo 0 >$setting"
	fi
	regions tick &
	pid=$!
	wait $pid
	wait_for holds "/v1/processes/$pid/regions" '.regions[0].count == 1000'
}
