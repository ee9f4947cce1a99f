"""The live sampler: rates, losses, namespaces, reloads and refusals."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, as_user, bpf_objects, is_loaded, wait_for
from recordings import PROMPT_DAEMON

SPIN = ("sh", "-c", "while :; do :; done")


def cpu_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def status_when(daemon, condition, what):
    def met():
        status = daemon.get("/v1/status")
        return condition(status) and status

    return wait_for(met, what)


def refusal(scratch, *args, prefix=()):
    scratch.chmod(0o1777)
    command = [*prefix, BUILD / "perfd", "--socket", scratch / "sock", *args]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert "libbpf" not in result.stderr
    return result.stderr


def test_samples_add_up_to_the_cpu_time_at_4999_hz(start_daemon, spawn):
    daemon = start_daemon("--frequency", "4999", prefix=PROMPT_DAEMON)
    child = spawn(*SPIN)
    daemon.wait_for_samples(child.pid, 3000)
    child.send_signal(signal.SIGSTOP)

    def accounted():
        process = daemon.get(f"/v1/processes/{child.pid}")
        return process["cpu_ns"] == pytest.approx(cpu_ns(child.pid), rel=0.2)

    wait_for(accounted, "cpu_ns to match the scheduler's")
    assert daemon.get("/v1/status")["lost_samples"] == 0


def test_a_fork_storm_loses_nothing_and_every_child_is_named(daemon, build):
    subprocess.run([build("fork_storm.c", name="storm"), "2000"], check=True)

    def children():
        rows = daemon.get("/v1/processes", comm="storm", limit=10000)["processes"]
        return all(row["exited"] for row in rows) and [row for row in rows if row["samples"]]

    rows = wait_for(children, "the children to be seen to exit")
    assert daemon.get("/v1/status")["lost_records"] == 0
    assert len(rows) > 20
    for row in rows[:200]:
        functions = daemon.get(f"/v1/processes/{row['pid']}/functions")["functions"]
        assert all(function["module"] for function in functions if function["samples"])


def test_a_daemon_that_falls_behind_gives_up_windows_and_rate_before_samples(start_daemon, spawn):
    daemon = start_daemon("--frequency", "999", config="stacks = no\n")
    child = spawn("taskset", "-c", min(os.sched_getaffinity(0)), *SPIN)
    daemon.wait_for_samples(child.pid, 1)
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        until_ns = cpu_ns(child.pid) + 1.2e9
        wait_for(lambda: cpu_ns(child.pid) > until_ns, "windows to fill the ring", timeout=120)
    finally:
        daemon.process.send_signal(signal.SIGCONT)

    status = status_when(daemon, lambda s: s["throttled"], "the rate to drop")
    n_bare = sum(status["software"]["ends"][end] for end in ("ring_full", "kernel_ring_full"))
    assert n_bare > 0

    # The last eighth of the ring holds over 1,000 bare samples. A busy machine may send more.
    assert status["lost_records"] == 0 or n_bare > 1000
    assert "too little CPU time" in daemon.log()


def test_what_a_stopped_daemon_misses_is_counted(daemon, spawn):
    child = spawn(*SPIN)
    daemon.wait_for_samples(child.pid, 1)
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: cpu_ns(child.pid) > 3e9, "the rings to overflow", timeout=120)
    finally:
        daemon.process.send_signal(signal.SIGCONT)

    status = status_when(daemon, lambda s: s["lost_samples"] > 0, "the losses")
    assert status["lost_records"] >= status["lost_samples"]

    # Each millisecond of the child's was sampled or lost; other processes add to the losses.
    child.send_signal(signal.SIGSTOP)

    def counted():
        seen = daemon.get(f"/v1/processes/{child.pid}")
        return seen["samples"] + seen["kernel_samples"] + daemon.get("/v1/status")["lost_samples"]

    wait_for(lambda: counted() > 0.9 * 3000, "the samples that waited for their files")
    child.send_signal(signal.SIGCONT)
    seen = daemon.get(f"/v1/processes/{child.pid}")
    daemon.wait_for_samples(child.pid, seen["samples"] + 100)


def test_an_unbearable_rate_is_throttled_until_a_reload(start_daemon, spawn):
    daemon = start_daemon(config="frequency = 50000\nwindow_instructions = 1024\n")
    daemon.wait_for_samples(spawn(*SPIN).pid, 1000)
    status = daemon.get("/v1/status")
    assert status["throttled"] and status["effective_frequency_hz"] < 25000

    daemon.config.write_text("frequency = 199\nwindow_instructions = 32\n")
    daemon.process.send_signal(signal.SIGHUP)
    # What the kernel throttled of the old rate is reported for up to two seconds more.
    status = status_when(daemon, lambda s: not s["throttled"], "the throttling to end")
    assert status["frequency_hz"] == status["effective_frequency_hz"] == 199
    daemon.wait_for_samples(spawn(*SPIN).pid, 20)


def test_no_event_is_told_to_stop_itself(start_daemon, build, spawn):
    """On Linux 6.16 and 6.17 a timer that does so, after PERF_EVENT_IOC_REFRESH, hangs its CPU."""
    guard = build("without_refresh.c", "-lseccomp")
    refresh = [guard, sys.executable, "-c", "import fcntl; fcntl.ioctl(2, 0x2402)"]
    assert subprocess.run(["prlimit", "--core=0", *refresh]).returncode == -signal.SIGSYS

    daemon = start_daemon(config="frequency = 50000\nwindow_instructions = 1024\n", prefix=[guard])
    pid = spawn(*SPIN).pid
    daemon.wait_for_samples(pid, 100)
    output = ["--format", "pprof", "-o", daemon.folder / "profile"]
    daemon.perfctl("record", "--pid", pid, "-F", 50000, "--duration", "1s", *output)
    daemon.config.write_text("frequency = 999\n")
    daemon.process.send_signal(signal.SIGHUP)
    status_when(daemon, lambda s: s["frequency_hz"] == 999, "the new rate")
    daemon.wait_for_samples(spawn(*SPIN).pid, 20)


def test_left_to_choose_it_samples_and_says_why(start_daemon, spawn):
    daemon = start_daemon("--frequency", "999", source=None)
    daemon.wait_for_samples(spawn(*SPIN).pid, 20)
    status = daemon.get("/v1/status")
    reasons = {"software": "no hardware branch stacks: ", "hardware": " delivers branch stacks"}
    assert reasons[status["source"]] in status["source_reason"]


def test_a_source_that_cannot_start_leaves_the_old_one_running(start_daemon, spawn):
    daemon = start_daemon(config="frequency = 999\n", source=None)
    if daemon.get("/v1/status")["source"] == "hardware":
        pytest.skip("needs a machine without branch hardware")
    daemon.config.write_text("frequency = 500\nsource = hardware\n")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "no hardware branch stacks:" in daemon.log().split("\n", 1)[1], "the refusal")

    daemon.wait_for_samples(spawn(*SPIN).pid, 20)
    status = daemon.get("/v1/status")
    assert (status["source"], status["frequency_hz"]) == ("software", 999)


def test_tasks_outside_the_pid_namespace_are_only_counted(start_daemon, spawn):
    # unshare would die of SIGTERM and not pass it on, so the daemon is killed with it instead.
    prefix = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    daemon = start_daemon("--frequency", "999", prefix=prefix)
    try:
        spawn(*SPIN)
        status_when(daemon, lambda s: s["foreign_samples"] > 100, "foreign samples")
        assert all(row["comm"] != "sh" for row in daemon.get("/v1/processes")["processes"])
    finally:
        daemon.process.kill()
        daemon.process.wait()


def test_nothing_stays_loaded_after_sigkill(daemon):
    objects = bpf_objects(daemon.pid)
    assert {kind for kind, _ in objects} == {"prog", "map"}
    assert all(map(is_loaded, objects))
    daemon.process.kill()
    daemon.process.wait()
    wait_for(lambda: not any(map(is_loaded, objects)), "the BPF objects to go")


def test_without_privileges_it_says_what_it_needs(scratch):
    assert "as root" in refusal(scratch, prefix=as_user(65534) if os.geteuid() == 0 else ())


def test_without_btf_it_says_which_kernel_it_needs(scratch):
    if os.geteuid() != 0:
        pytest.skip("hiding the kernel's BTF needs root")
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs x /sys/kernel/btf && exec "$@"', "sh"]
    assert "CONFIG_DEBUG_INFO_BTF" in refusal(scratch, prefix=hide)


@pytest.mark.parametrize("asked", [False, True])
def test_an_isolated_cpu_is_sampled_only_if_asked(start_daemon, spawn, scratch, asked):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    (scratch / "isolated").write_text(f"{cpus[-1]}\n")
    script = f'mount --bind {scratch}/isolated /sys/devices/system/cpu/isolated && exec "$@"'
    daemon = start_daemon(
        config=f"frequency = 999\nisolated_cpus = {'yes' if asked else 'no'}\n",
        prefix=["unshare", "--mount", "sh", "-c", script, "sh"],
    )
    isolated = spawn("taskset", "-c", cpus[-1], *SPIN)
    wait_for(lambda: os.sched_getaffinity(isolated.pid) == {cpus[-1]}, "it to move")
    daemon.wait_for_samples(spawn("taskset", "-c", cpus[0], *SPIN).pid, 300)

    status, process = daemon.request("GET", f"/v1/processes/{isolated.pid}")
    assert (status == 200 and process["samples"] > 20) == asked
    assert daemon.get("/v1/status")["cpus"] == os.cpu_count() - (not asked)
