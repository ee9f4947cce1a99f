"""Times a replay against `perf report -b`, and at a tenth and ten times of the size."""

import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import perf_data  # noqa: E402
from harness import Daemon  # noqa: E402

BRANCHES = 3_000_000
DEPTH = 16
N_PROCESSES = 4
N_CPUS = 4
N_EDGES = 5000
SAMPLES_PER_ROUND = 4000
START, SIZE = 0x400000, 0x200000


def made_stacks(rng):
    """Stacks over edges whose popularity follows Zipf's law, as a program's does."""
    sources = [START + rng.randrange(0x1000, SIZE - 0x1000) for _ in range(N_EDGES)]
    edges = [(a, a + rng.randrange(-500, 500), rng.choice([1, 1, 1, 2, 4, 6])) for a in sources]
    weights = [1 / rank for rank in range(1, N_EDGES + 1)]
    drawn = rng.choices(edges, weights, k=DEPTH * 10007)
    stacks = list(zip(*[iter(drawn)] * DEPTH))
    return [(stack[-1][1], perf_data.stack(stack)) for stack in stacks]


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


def time_perfd(path, n_branches):
    """From the start until the totals have been served. Returns seconds and peak MB."""
    start = time.monotonic()
    with Daemon("--replay", path) as daemon:
        assert daemon.get("/v1/processes")["total"]["total"] == n_branches
        seconds = time.monotonic() - start
        status = Path(f"/proc/{daemon.pid}/status").read_text()
    return seconds, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


def time_perf(path):
    command = ["perf", "report", "-b", "--stdio", "--sort", "pid,addr_from,addr_to", "-i", path]
    start = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.monotonic() - start


def main():
    stacks = made_stacks(random.Random(1))
    print(f"{'branches':>10} {'perfd s':>8} {'peak MB':>8} {'perf s':>8} {'perf/perfd':>11}")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        for n_branches in (BRANCHES // 10, BRANCHES, BRANCHES * 10):
            path = perf_data.write(f"{folder}/perf.data", records(n_branches // DEPTH, stacks))
            seconds, peak_mb = min(time_perfd(path, n_branches) for _ in range(3))
            row = f"{n_branches:>10} {seconds:>8.3f} {peak_mb:>8.1f}"
            if n_branches == BRANCHES:
                perf_seconds = min(time_perf(path) for _ in range(3))
                row += f" {perf_seconds:>8.2f} {perf_seconds / seconds:>11.1f}"
            print(row, flush=True)


if __name__ == "__main__":
    main()
