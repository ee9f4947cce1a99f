"""Times a replay against `perf report -b`, and at a tenth and ten times of the size."""

import os
import random
import re
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import perf_data  # noqa: E402
from harness import Daemon  # noqa: E402

BRANCHES = 3_000_000
RUNS = 5
DEPTH = 16
N_PROCESSES = 4
N_CPUS = 4
N_EDGES = 5000
SAMPLES_PER_ROUND = 4000
START, SIZE = 0x400000, 0x200000


def made_stacks(rng):
    """Stacks from a random walk through a made control-flow graph."""
    sources = sorted(rng.sample(range(START + 0x1000, START + SIZE, 16), N_EDGES))
    kinds = rng.choices([1, 2, 4, 6], [6, 1, 1, 1], k=N_EDGES)
    reach = {1: 20, 2: 20, 4: N_EDGES, 6: N_EDGES}
    targets = [(i + rng.randrange(-reach[k], reach[k])) % N_EDGES for i, k in enumerate(kinds)]
    stacks = []
    for at in rng.choices(range(N_EDGES), [1 / (rank + 1) for rank in range(N_EDGES)], k=10007):
        stack = []
        while len(stack) < DEPTH:
            if kinds[at] == perf_data.COND and rng.random() < 0.4:
                at = (at + 1) % N_EDGES
                continue
            stack.append((sources[at], sources[targets[at]] - 8, kinds[at]))
            at = targets[at]
        stacks.append((stack[-1][1], perf_data.stack(stack)))
    return stacks


def write_repeated(path, original, copies):
    """Writes a file whose samples are those of the original, again and again at later times."""
    data = original.read_bytes()
    offset, size = struct.unpack_from("<QQ", data, 40)
    samples, at = [], offset
    while at < offset + size:
        kind, _, length = struct.unpack_from("<IHH", data, at)
        if kind == perf_data.SAMPLE:
            samples.append(data[slice(at, at + length)])
        at += length
    times = [struct.unpack_from("<Q", sample, 24)[0] for sample in samples]
    span = max(times) - min(times) + 1

    with open(path, "wb") as file:
        file.write(data[:at])
        for copy in range(1, copies):
            for sample, time_ns in zip(samples, times):
                file.write(sample[:24] + struct.pack("<Q", time_ns + copy * span) + sample[32:])
        size = file.tell() - offset
        file.seek(48)
        file.write(struct.pack("<Q", size))
        file.seek(72)
        file.write(bytes(32))
    return path


def records(n_samples, stacks):
    """As perf writes them: in each round, one CPU's samples after another's."""
    for pid in range(100, 100 + N_PROCESSES):
        yield perf_data.comm(1, pid, "made")
        yield perf_data.mmap(2, pid, START, SIZE, "/nonexistent/made")
    for first in range(0, n_samples, SAMPLES_PER_ROUND):
        for cpu in range(N_CPUS):
            for i in range(first + cpu, min(first + SAMPLES_PER_ROUND, n_samples), N_CPUS):
                pid = 100 + i // 50 % N_PROCESSES
                yield perf_data.sample(1000 + 60000 * i, pid, *stacks[i % len(stacks)])
        yield perf_data.record(perf_data.FINISHED_ROUND)


def time_perfd(path):
    """From the start until the totals have been served. Returns seconds, branches and peak MB."""
    start = time.monotonic()
    daemon = Daemon("--replay", path)
    while not daemon.answers():
        time.sleep(0.001)
    with daemon:
        n_branches = daemon.get("/v1/processes")["total"]["total"]
        seconds = time.monotonic() - start
        status = Path(f"/proc/{daemon.pid}/status").read_text()
    return seconds, n_branches, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


def time_perf(path):
    command = ["perf", "report", "-b", "--stdio", "--sort", "pid,addr_from,addr_to", "-i", path]
    start = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.monotonic() - start


def measure(title, path, against_perf):
    seconds, n_branches, peak_mb = min(time_perfd(path) for _ in range(RUNS))
    row = f"{title:<9} {n_branches:>10} {seconds:>8.3f} {peak_mb:>8.1f}"
    if against_perf:
        perf_seconds = min(time_perf(path) for _ in range(RUNS))
        row += f" {perf_seconds:>8.2f} {perf_seconds / seconds:>11.1f}"
    print(row, flush=True)


def main():
    stacks = made_stacks(random.Random(1))
    real = Path(os.environ.get("PERFD_TEST_DATA", ""), "recordings/wsm-taken-3.3.typed.data")

    print("recording   branches  perfd s  peak MB   perf s  perf/perfd")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        path = Path(folder, "perf.data")
        if real.exists():
            measure("real x21", write_repeated(path, real, 21), True)
        for n_branches in (BRANCHES // 10, BRANCHES, BRANCHES * 10):
            perf_data.write(path, records(n_branches // DEPTH, stacks))
            measure("made", path, n_branches == BRANCHES)


if __name__ == "__main__":
    main()
