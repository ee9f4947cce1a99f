# shellcheck shell=bash
# What every guest test may use. A test fails at the first command that does.

set -Eeuo pipefail
shopt -s inherit_errexit

cleanups=()
export PERFD_SOCKET=/run/perfd/perfd.sock

finish() {
	local status=$? i

	set +e
	trap - ERR
	[ $status = 0 ] || [ ! -f perfd.log ] || tail -n 30 perfd.log
	for ((i = ${#cleanups[@]} - 1; i >= 0; i--)); do
		eval "${cleanups[i]}"
	done
	exit $status
}

trap 'echo "${BASH_SOURCE[0]:-}:$LINENO: status $? from: $BASH_COMMAND" >&2' ERR
trap 'fail "the test ran out of time"' TERM
trap finish EXIT

# defer COMMAND: runs it when the test ends, however it does. The last deferred runs first.
defer() {
	cleanups+=("$*")
}

fail() {
	echo "$*" >&2
	exit 1
}

# fault TEXT: fails for good, since perfd did harm or was wrong. Other failures get one more try.
fault() {
	echo "$*" >&2
	exit 66
}

# note TEXT: a line that is shown even if the test passes.
note() {
	echo "note: $*"
}

skip() {
	note "$*"
	exit 77
}

# wait_for COMMAND...: repeats it until it succeeds.
wait_for() {
	local deadline=$((SECONDS + 90)) log=/run/wait_for.$BASHPID

	until "$@" >"$log" 2>&1; do
		[ $SECONDS -lt $deadline ] || fail "timed out waiting for: $*"$'\n'"$(tail -n 40 "$log")"
		sleep 0.2
	done
}

# refused PATTERN COMMAND...: it must fail, and say something that matches.
refused() {
	local output

	! output=$("${@:2}" 2>&1) || fail "succeeded: ${*:2}: $output"
	grep -Eiq -- "$1" <<<"$output" || fail "no '$1' in: $output"
}

# no_process PGREP ARGUMENT...: for wait_for, since a process that has ended is listed until reaped.
no_process() {
	local status=0

	pgrep --list-full "$@" || status=$?
	[ $status = 1 ]
}

# spawn COMMAND...: runs it in the background until the test ends. $! is its pid.
spawn() {
	"$@" &
	defer "kill -KILL $! 2>/dev/null; wait $! 2>/dev/null"
}

# api PATH [CURL OPTION...]: prints the reply of the perfd at $PERFD_SOCKET.
api() {
	curl -q --silent --show-error --fail-with-body --noproxy '*' --unix-socket "$PERFD_SOCKET" \
		"${@:2}" "http://localhost$1"
}

# holds PATH FILTER: succeeds if the jq filter is true of the reply, and else prints the reply.
holds() {
	local reply

	if ! reply=$(api "$1") || ! jq -e "$2" <<<"$reply" >/dev/null; then
		echo "not true of $1: $2: ${reply:0:3000}" >&2
		return 1
	fi
}

answers_or_is_gone() {
	[ ! -d "/proc/$perfd_pid" ] || { [ -S "$PERFD_SOCKET" ] && api /v1/status; }
}

# start_perfd [OPTION...]: a perfd on a private socket, logging to ./perfd.log. Sets $perfd_pid.
start_perfd() {
	PERFD_SOCKET=$PWD/perfd.sock
	/tests/bin/perfd --socket "$PERFD_SOCKET" "$@" 2>perfd.log &
	perfd_pid=$!
	defer "kill $perfd_pid 2>/dev/null; wait $perfd_pid"
	wait_for answers_or_is_gone
	[ -d "/proc/$perfd_pid" ] || fail "perfd did not start"
}
