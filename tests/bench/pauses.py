"""How long a sample makes a thread pause.

Real programs cannot time their own pauses, so theirs is a probe's, plus how much longer the BPF
program ran on them.
"""

import contextlib
import ctypes
import os
import platform
import re
import struct
import subprocess

from measure import descriptor_infos
from harness import BUILD

BPF_ENABLE_STATS = 32
SYS_BPF = {"x86_64": 321, "aarch64": 280, "ppc64le": 361}


@contextlib.contextmanager
def bpf_statistics():
    """The kernel times BPF programs while this descriptor is open."""
    call = ctypes.CDLL(None).syscall
    fd = call(SYS_BPF[platform.machine()], BPF_ENABLE_STATS, struct.pack("I", 0), 4)
    assert fd >= 0
    yield
    os.close(fd)


def bpf_runs(pid):
    infos = descriptor_infos(pid)
    return [
        sum(map(int, re.findall(rf"{key}:\s+(\d+)", infos))) for key in ("run_time_ns", "run_cnt")
    ]


def mean_bpf_ns(pid, action):
    with bpf_statistics():
        time_before, count_before = bpf_runs(pid)
        action()
        time_after, count_after = bpf_runs(pid)
    return (time_after - time_before) / (count_after - count_before)


def probe_pause_ns(hz, seconds=5):
    command = [BUILD / "bench" / "sample_pause", str(hz), str(seconds)]
    probes = [
        subprocess.Popen(["taskset", "-c", str(cpu), *command], stdout=subprocess.PIPE)
        for cpu in os.sched_getaffinity(0)
    ]
    results = [list(map(int, probe.communicate()[0].split())) for probe in probes]
    count = sum(n for _, n in results)
    assert (
        count > hz * seconds * len(probes) / 4
    ), "too few pauses were found; is the machine quiet?"
    return sum(mean * n for mean, n in results) / count


def restarts_per_sample(hz):
    """How often perfd interrupts a CPU to restart its timer: see draw_mean_interval_ns()."""
    return 1 / max(min(100, hz), 16, hz / 10)


def interrupt_ns(daemon):
    """The part of a pause that is not the BPF program's, with a sample's share of the restarts.

    A restart has no rhythm to be found by, so it is taken to cost what a timer's interrupt does.
    """
    hz = daemon.get("/v1/status")["frequency_hz"]
    timer_ns = probe_pause_ns(hz) - mean_bpf_ns(daemon.pid, lambda: probe_pause_ns(hz, 3))
    return timer_ns * (1 + restarts_per_sample(hz))
