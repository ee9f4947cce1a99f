"""What perfd costs at its defaults with every CPU busy, beside perf and bpftrace at the same rate.

Sampling costs the mean pause inside a thread, times the rate.
"""

import contextlib
import tempfile
import time

import loads
from measure import DEFAULT_HZ, MB, PeakMemory, bpf_map_bytes, cpu_seconds, table
from pauses import interrupt_ns, mean_bpf_ns, probe_pause_ns
from harness import Daemon

SECONDS = 20


def share_of_machine(pid):
    before = cpu_seconds(pid)
    time.sleep(SECONDS)
    return (cpu_seconds(pid) - before) / SECONDS / loads.N_CPUS


def row(label, pause_ns, share, peak, *more):
    sampling = pause_ns * DEFAULT_HZ / 1e9
    shares = [f"{value:.3%}" for value in (sampling, share, sampling + share)]
    return [label, f"{pause_ns / 1e3:.1f}", *shares, f"{peak / MB:.1f}", *more]


def measure_perfd(label, load, folder):
    """The load's first seconds, in which its symbols are read, are given apart from the next."""
    daemon = Daemon("--state-dir", tempfile.mkdtemp(dir=folder), source=None)
    with contextlib.ExitStack() as stack:
        with PeakMemory(daemon.pid) as start:
            stack.enter_context(daemon)
            time.sleep(0.5)
        probe_ns = interrupt_ns(daemon)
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
        pause_ns = probe_pause_ns(DEFAULT_HZ)
        with loads.steady_load(folder):
            share = share_of_machine(tool.pid)
    return row(label, pause_ns, share, memory.peak, "", "")


with tempfile.TemporaryDirectory() as scratch:
    perf = ["perf", "record", "-a", "-F", DEFAULT_HZ, "-e", "cpu-clock", "-o", "perf.data"]
    bpftrace = ["bpftrace", "-e", f"profile:hz:{DEFAULT_HZ} {{ @[pid, ustack(1)] = count(); }}"]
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
