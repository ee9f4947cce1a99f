"""Which processes a recording takes, and what it says of them and of its rate."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, as_user, children, descriptors, wait_for
from recordings import PROMPT_DAEMON, Recording

GROUP, ALICE, BOB = 61000, 61001, 61002
SPIN = "while :; do :; done"

# Starts a recording with the query in its second argument, prints the reply, and stays.
CLIENT = """
import socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(sys.argv[1])
connection.sendall(f"POST /v1/recordings?{sys.argv[2]} HTTP/1.0\\r\\n\\r\\n".encode())
print("".join(connection.makefile().read().split("\\n\\n", 1)[1].split("\\n")), flush=True)
input()
"""


@pytest.fixture
def start_as(daemon, spawn):
    """Returns the reply to another user's request for a recording."""
    os.chown(daemon.socket, 0, GROUP)

    def start(uid, query):
        command = [*as_user(uid, GROUP), sys.executable, "-c", CLIENT, daemon.socket, query]
        with spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE).stdout as output:
            return json.loads(output.readline())

    return start


def wait_for_children(pid, count):
    return wait_for(lambda: len(children(pid)) == count and children(pid), "its children")


def wait_for_user(pid, uid):
    wait_for(lambda: Path(f"/proc/{pid}").stat().st_uid == uid, "its change of user")


def cpu_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def n_events(daemon):
    return sum("perf_event" in target for target, _ in descriptors(daemon.pid))


def test_workers_that_already_run_are_recorded_once(daemon, spawn):
    master = spawn("sh", "-c", f"{SPIN} & (sh -c '{SPIN}' & wait) & wait")
    first, middle = wait_for_children(master.pid, 2)
    (second,) = wait_for_children(middle, 1)
    spawn("sh", "-c", SPIN)

    recording = Recording(daemon, pid=f"{first},{master.pid},{first}", frequency=999)
    before_ns = cpu_ns(first)
    recording.wait_for_samples(600)
    true_ns = cpu_ns(first) - before_ns
    assert recording.stop().pids() == {first, second}
    (row,) = (row for row in recording.processes() if row["pid"] == first)
    assert row["cpu_ns"] == pytest.approx(true_ns, rel=0.3)


def test_a_descendant_of_another_user_is_not_even_interrupted(daemon, spawn, start_as):
    def user(uid):
        return " ".join(as_user(uid))

    workers = "".join(f"{user(uid)} sh -c '{SPIN}' & " for uid in (ALICE, BOB))
    master = spawn("sh", "-c", f"{workers} exec {user(ALICE)} sleep 60")
    alices, bobs = wait_for_children(master.pid, 2)
    for pid, uid in [(master.pid, ALICE), (alices, ALICE), (bobs, BOB)]:
        wait_for_user(pid, uid)
    assert start_as(ALICE, f"pid={master.pid},{bobs}")["error"]["code"] == "forbidden"

    # The first recording opens the rings too.
    roots = Recording(daemon, pid=master.pid, frequency=499)
    before = n_events(daemon)
    number = start_as(ALICE, f"pid={master.pid}&frequency=499")["id"]
    assert n_events(daemon) - before == 2

    wait_for(lambda: daemon.get(f"/v1/recordings/{number}")["samples"] > 150, "her samples")
    assert daemon.request("POST", f"/v1/recordings/{number}/stop")[0] == 200
    rows = daemon.get("/v1/processes", recording=number)["processes"]
    assert {row["pid"] for row in rows} - {master.pid} == {alices}
    assert roots.stop().pids() >= {alices, bobs}


def test_several_targets_have_exited_when_the_last_has(daemon, spawn):
    first, second = spawn("sh", "-c", SPIN), spawn("sh", "-c", SPIN)
    recording = Recording(daemon, pid=f"{first.pid},{second.pid}", frequency=999)
    wait_for(lambda: recording.pids() == {first.pid, second.pid}, "samples of both")

    first.kill()
    first.wait()
    wait_for(lambda: daemon.get(f"/v1/processes/{first.pid}")["exited"], "the first's exit")
    assert not recording.state()["target_exited"]
    second.kill()
    wait_for(lambda: recording.state()["target_exited"], "the second's exit")


@pytest.mark.parametrize("pids, status", [("1,x", 400), ("1,", 400), ("1,4194305", 404)])
def test_a_bad_list_of_pids_starts_nothing(daemon, pids, status):
    assert daemon.request("POST", "/v1/recordings", pid=pids)[0] == status
    assert daemon.get("/v1/recordings")["recordings"] == []


def test_it_goes_on_with_what_a_command_has_left_running(daemon):
    recording = Recording(daemon, frequency=999)
    script = f"setsid timeout 60 sh -c '{SPIN}' >/dev/null & echo $!"
    left = int(subprocess.check_output(["sh", "-c", script]))
    try:
        recording.wait_for_samples(300)
        assert not recording.state()["target_exited"]
        assert children(left)[0] in recording.pids()
    finally:
        subprocess.run(["kill", str(left)], check=True)


def test_a_limit_that_the_kernel_had_for_a_while_is_remembered(start_daemon, spawn, scratch):
    limit = scratch / "limit"
    limit.write_text("100000\n")
    script = f'mount --bind {limit} /proc/sys/kernel/perf_event_max_sample_rate && exec "$@"'
    daemon = start_daemon("--frequency", "999", prefix=["unshare", "-m", "sh", "-c", script, "sh"])
    pid = spawn("sh", "-c", SPIN).pid
    recording = Recording(daemon, pid=pid, frequency=999, window_instructions=16)
    assert not recording.state()["throttled"]
    options = ["-p", pid, "-F", 999, "--instructions", 16, "-o", scratch / "run.perfd"]
    perfctl = spawn(
        BUILD / "perfctl", "--socket", daemon.socket, "record", *options, stderr=subprocess.PIPE
    )
    assert b"recording at 999" in perfctl.stderr.readline()

    for text, is_throttled in [("000500\n", True), ("100000\n", False)]:
        with open(limit, "r+") as file:
            file.write(text)
        wait_for(lambda: daemon.get("/v1/status")["throttled"] == is_throttled, "the new limit")
    assert recording.stop().state()["throttled"]
    perfctl.terminate()
    assert b"throttled on the way" in perfctl.communicate()[1]


def test_many_recordings_of_one_thread_take_turns_and_say_so(start_daemon, spawn):
    """Together they ask for more than the kernel's timers can deliver."""
    daemon = start_daemon(prefix=PROMPT_DAEMON)
    pid = spawn("sh", "-c", SPIN).pid
    trial = Recording(daemon, pid=pid, frequency=50000, window_instructions=1024).stop()
    hz = int(0.9 * trial.state()["frequency_hz"])
    crowd = [Recording(daemon, pid=pid, frequency=hz, window_instructions=1024) for _ in range(8)]

    def samples():
        return [recording.state()["samples"] for recording in crowd]

    before, start_ns = samples(), cpu_ns(pid)
    wait_for(lambda: cpu_ns(pid) > start_ns + 10**9, "a second of CPU time")
    promised = hz * (cpu_ns(pid) - start_ns) / 1e9
    taken = [end - start for start, end in zip(before, samples())]
    for recording, count in zip(crowd, taken):
        assert recording.stop().state()["throttled"] or count > 0.8 * promised, taken
    assert min(taken) > max(taken) / 4 and sum(taken) > 0.7 * promised, (taken, promised)


def test_cheap_recordings_of_one_thread_are_whole_or_say_so(start_daemon, spawn):
    daemon = start_daemon(prefix=PROMPT_DAEMON)
    spinner = spawn("sh", "-c", SPIN)
    spinner.send_signal(signal.SIGSTOP)
    pid, hz = spinner.pid, 4999
    crowd = [Recording(daemon, pid=pid, frequency=hz, window_instructions=16) for _ in range(7)]
    start_ns = cpu_ns(pid)
    spinner.send_signal(signal.SIGCONT)
    wait_for(lambda: cpu_ns(pid) > start_ns + 10**9, "a second of CPU time")
    spinner.send_signal(signal.SIGSTOP)
    promised = hz * (cpu_ns(pid) - start_ns) / 1e9

    # A recording's own rate may be 3% below the one that it reports.
    for state in [recording.stop().state() for recording in crowd]:
        assert state["throttled"] or state["samples"] > 0.88 * promised


def test_a_compiler_on_every_cpu_loses_neither_samples_nor_stacks(start_daemon, spawn, scratch):
    if not shutil.which("clang++"):
        pytest.skip("needs clang++")
    (scratch / "deep.cc").write_text('#include <regex>\nstd::regex pattern("a+");\n')
    daemon = start_daemon(prefix=PROMPT_DAEMON)
    compile_it = ["clang++", "-c", "-o", "/dev/null", scratch / "deep.cc"]

    # How long samples can wait for a file to be read is not the rings' affair.
    first = Recording(daemon, frequency=499)
    subprocess.run(compile_it, check=True)
    first.stop()

    recording = Recording(daemon, window_instructions=16)
    for compiler in [spawn(*compile_it) for _ in range(min(os.cpu_count(), 2))]:
        assert compiler.wait() == 0

    state = recording.stop().state()
    counts = recording.functions()
    assert state["lost_samples"] == 0 and state["samples"] > 2000

    # During exec and exit there is no stack.
    assert counts["_start"] > 0.95 * state["samples"]
