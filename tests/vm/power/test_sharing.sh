# shellcheck shell=bash
# The hardware source beside other users of the PMU, and on work that is easy to misjudge.

recorder_is() {
	holds /v1/status ".source == \"hardware\" and .hardware.state == \"$1\""
}

# The wait for the recorder passes quickly while the guest is idle.
has_it_back() {
	wait_for recorder_is held
	spawn three_to_one
	wait_for holds "/v1/processes/$!" '.branches.total > 1000 and .branches.types.COND > 100'
}

test_the_recorder_is_left_to_another_tool_and_taken_back() {
	local rival

	start_perfd --frequency 500
	spawn rival calls
	rival=$!
	wait_for recorder_is shared

	spawn three_to_one
	wait_for holds "/v1/processes/$!" '.samples > 20'
	holds "/v1/processes/$!" '.branches.total == 0'
	kill $! $rival
	has_it_back
}

test_a_filter_that_another_tool_has_left_behind_is_noticed() {
	start_perfd --frequency 500
	rival briefly
	wait_for recorder_is shared
	has_it_back
}

test_a_pinned_event_that_displaces_perfds_is_noticed() {
	local rival

	start_perfd --frequency 500
	spawn rival pinned
	rival=$!
	wait_for recorder_is lost

	spawn three_to_one
	wait_for holds "/v1/processes/$!" '.samples > 20'
	kill $! $rival
	has_it_back
}

# minor_share_is LOW HIGH QUERY
minor_share_is() {
	local filter='[.functions[] | {(.name // ""): .samples}] | add | .minor / (.minor + .major)'

	note "$(api "/v1/functions?$3" | jq "$filter")"
	holds "/v1/functions?$3" "$filter | . > $1 and . < $2"
}

test_the_hardware_source_sees_all_of_a_frame_at_its_own_rate() {
	start_perfd --frequency 1000
	rhythm frames 1000 1500
	minor_share_is 0.17 0.33 comm=rhythm
}

test_a_hardware_recording_weighs_short_threads_like_long_ones() {
	local job

	start_perfd --frequency 99
	mkfifo gate forever
	spawn dash -c 'read -r _ <gate; exec rhythm threads 80 2400'
	job=$!

	# A recording lasts as long as its client.
	spawn curl -q --silent --noproxy '*' --unix-socket "$PERFD_SOCKET" --request POST \
		"http://localhost/v1/recordings?pid=$job&frequency=2000" --next "file://$PWD/forever"
	wait_for api /v1/recordings/1
	echo >gate
	wait $job
	api /v1/recordings/1/stop --request POST
	minor_share_is 0.43 0.57 recording=1
}
