"""What perfd costs at its defaults with every CPU busy, beside perf and bpftrace at the same rate.

Sampling costs the mean pause inside a thread, times the rate. Real programs cannot time their own
pauses, so theirs is the probe's, plus how much longer the BPF program ran on them.
"""

import contextlib
import ctypes
import os
import platform
import re
import struct
import subprocess
import tempfile
import time

import loads
from measure import MB, PeakMemory, bpf_map_bytes, cpu_seconds, descriptor_infos, table
from harness import BUILD, Daemon

HZ = 99
SECONDS = 20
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


def probe_pause_ns(seconds=5):
    command = [BUILD / "bench" / "sample_pause", str(HZ), str(seconds)]
    probes = [
        subprocess.Popen(["taskset", "-c", str(cpu), *command], stdout=subprocess.PIPE)
        for cpu in os.sched_getaffinity(0)
    ]
    results = [list(map(int, probe.communicate()[0].split())) for probe in probes]
    count = sum(n for _, n in results)
    assert (
        count > HZ * seconds * len(probes) / 4
    ), "too few pauses were found; is the machine quiet?"
    return sum(mean * n for mean, n in results) / count


def share_of_machine(pid):
    before = cpu_seconds(pid)
    time.sleep(SECONDS)
    return (cpu_seconds(pid) - before) / SECONDS / loads.N_CPUS


def row(label, pause_ns, share, peak, *more):
    sampling = pause_ns * HZ / 1e9
    shares = [f"{value:.3%}" for value in (sampling, share, sampling + share)]
    return [label, f"{pause_ns / 1e3:.1f}", *shares, f"{peak / MB:.1f}", *more]


def measure_perfd(label, load, folder):
    """The load's first seconds, in which its symbols are read, are given apart from the next."""
    daemon = Daemon(source=None)
    with contextlib.ExitStack() as stack:
        with PeakMemory(daemon.pid) as start:
            stack.enter_context(daemon)
            time.sleep(0.5)
        probe_ns = probe_pause_ns() - mean_bpf_ns(daemon.pid, lambda: probe_pause_ns(3))
        with PeakMemory(daemon.pid) as loading:
            before = cpu_seconds(daemon.pid)
            stack.enter_context(load(folder))
            time.sleep(SECONDS)
            first_seconds = cpu_seconds(daemon.pid) - before
        with PeakMemory(daemon.pid, 0.1) as running:
            share = share_of_machine(daemon.pid)
            pause_ns = probe_ns + mean_bpf_ns(daemon.pid, lambda: time.sleep(5))
        peak = max(start.peak, loading.peak, running.peak)
        more = f"{first_seconds:.2f}", f"{bpf_map_bytes(daemon.pid) / MB:.2f}"
        return row(f"perfd, {label}", pause_ns, share, peak, *more)


def measure_other(label, command, folder):
    with loads.running(folder, command) as (tool,), PeakMemory(tool.pid, 0.5) as memory:
        time.sleep(3)
        pause_ns = probe_pause_ns()
        with loads.steady_load(folder):
            share = share_of_machine(tool.pid)
    return row(label, pause_ns, share, memory.peak, "", "")


with tempfile.TemporaryDirectory() as scratch:
    perf = ["perf", "record", "-a", "-F", HZ, "-e", "cpu-clock", "-o", "perf.data"]
    bpftrace = ["bpftrace", "-e", f"profile:hz:{HZ} {{ @[pid, ustack(1)] = count(); }}"]
    table(
        ["", "pause µs", "sampling", "processes", "together", "peak MB"]
        + [f"CPU s in the first {SECONDS}", "BPF maps MB"],
        [
            measure_perfd("gzip and CPython", loads.steady_load, scratch),
            measure_perfd("node and Java", loads.jit_load, scratch),
            measure_perfd("a parallel build", loads.build_load, scratch),
            measure_other("perf record, addresses only", perf, scratch),
            measure_other("bpftrace, addresses only", bpftrace, scratch),
        ],
    )
