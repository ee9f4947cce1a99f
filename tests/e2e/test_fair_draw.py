"""Each sample is a fair draw: of periodic work, and of tasks that are shorter than a period."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from harness import TEST_SOURCE, wait_for
from recordings import PROMPT, PROMPT_DAEMON, Recording, new_cgroup

CPUS = sorted(os.sched_getaffinity(0))
PINNED = ["taskset", "-c", CPUS[-1]]
UNDISTURBED = [*PROMPT, *PINNED]


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("--frequency", "99", prefix=PROMPT_DAEMON)


@pytest.fixture
def rhythm(build):
    return build("rhythm.c", "-pthread")


@pytest.fixture(params=["the root cgroup", "a cgroup of its own"])
def place(request):
    """A command prefix."""
    with new_cgroup() as cgroup:
        folder = cgroup.parent if request.param == "the root cgroup" else cgroup
        yield enter(folder)


def enter(cgroup):
    return ["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"', "sh"]


def run(*words):
    subprocess.run([str(word) for word in words], check=True, stdout=subprocess.DEVNULL)


def minor_share(recording):
    counts = recording.stop().functions()
    return counts.get("minor", 0) / (counts.get("minor", 0) + counts.get("major", 0))


def timer_interrupts(cpu):
    lines = [line.split() for line in Path("/proc/interrupts").read_text().splitlines()]
    rows = [line for line in lines if line[0] == "LOC:"]
    if not rows:
        pytest.skip("needs a count of timer interrupts")
    return int(rows[0][1 + lines[0].index(f"CPU{cpu}")])


@pytest.mark.parametrize("source", [TEST_SOURCE, "samples"])
def test_a_job_that_wakes_at_the_sampling_rate_gets_its_time(start_daemon, spawn, rhythm, source):
    daemon = start_daemon("--frequency", "1000", source=source, prefix=PROMPT_DAEMON)
    job = spawn(*UNDISTURBED, rhythm, "wake", 1000, 3000, stdout=subprocess.PIPE)
    true_ns = int(job.communicate()[0])

    def exited():
        status, process = daemon.request("GET", f"/v1/processes/{job.pid}")
        return status == 200 and process["exited"] and process

    assert wait_for(exited, "its exit")["cpu_ns"] == pytest.approx(true_ns, rel=0.2)


def test_a_recording_sees_all_of_a_frame_at_its_own_rate(daemon, rhythm):
    recording = Recording(daemon, frequency=1000)
    run(*UNDISTURBED, rhythm, "frames", 1000, 1000)
    assert minor_share(recording) == pytest.approx(0.25, abs=0.08)


def test_so_does_a_cgroups(daemon, rhythm):
    with new_cgroup() as cgroup:
        recording = Recording(daemon, frequency=1000, cgroup=cgroup)
        run(*enter(cgroup), *UNDISTURBED, rhythm, "frames", 1000, 1500)
        assert minor_share(recording) == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize("tasks", ["threads", "children"])
def test_a_recording_weighs_short_tasks_like_long_ones(daemon, spawn, rhythm, place, tasks):
    job = spawn(*place, *UNDISTURBED, "sh", "-c", f"read _; {rhythm} {tasks} 80 900", stdin=-1)
    wait_for(lambda: os.sched_getaffinity(job.pid) == {CPUS[-1]}, "it to settle")
    recording = Recording(daemon, pid=job.pid, window_instructions=16)
    job.communicate(b"\n")
    assert minor_share(recording) == pytest.approx(0.5, abs=0.06)


def test_the_clocks_for_short_tasks_take_nobody_elses_samples(daemon, spawn, rhythm, place):
    spawn(*place, *PINNED, rhythm, "children", 80, 60000)
    target = spawn(*place, *PINNED, rhythm, "threads", 80, 60000)
    recording = Recording(daemon, pid=target.pid)
    recording.wait_for_samples(1500)
    assert recording.stop().pids() == {target.pid}


def test_a_task_that_leaves_the_clocks_cgroup_is_still_recorded(daemon, spawn, rhythm):
    with new_cgroup() as first, new_cgroup() as second:
        moves = f"echo $$ >{second}/cgroup.procs; exec {rhythm} frames 7 500"
        script = f"read _; {rhythm} threads 80 200; sh -c '{moves}'"
        job = spawn(*PROMPT, "sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        (first / "cgroup.procs").write_text(str(job.pid))
        recording = Recording(daemon, pid=job.pid, window_instructions=16)
        true_ns = int(job.communicate(b"\n")[0].split()[-1])
        last = max(recording.stop().processes(), key=lambda row: row["start_time_ms"])
        assert last["cpu_ns"] == pytest.approx(true_ns, rel=0.3)


@pytest.mark.parametrize("work", ["frames", "threads"])
def test_a_recording_leaves_other_cpus_alone(daemon, spawn, rhythm, place, work):
    if len(CPUS) < 2:
        pytest.skip("needs two CPUs")
    job = spawn(*place, *PINNED, rhythm, work, 80, 60000)
    daemon.wait_for_samples(job.pid, 2)

    def rate_hz():
        before = timer_interrupts(CPUS[0])
        time.sleep(0.3)
        return (timer_interrupts(CPUS[0]) - before) / 0.3

    usual_hz = rate_hz()
    Recording(daemon, pid=job.pid, window_instructions=16).wait_for_samples(500)
    wait_for(lambda: rate_hz() < usual_hz + 2000, "a quiet moment on the other CPU", timeout=10)
