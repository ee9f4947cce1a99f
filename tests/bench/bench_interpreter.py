"""What a window costs, and how many windows are complete. Arguments select workloads."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import table
from harness import BUILD, ROOT, Daemon

sys.path.insert(0, str(ROOT / "tests" / "interpreter"))
import workloads  # noqa: E402

FREQUENCIES = (997, 99)
PROBES = (("hot loop", 997), ("qsort", 997), ("qsort", 99))
ROUNDS = 5


def loop_pauses(*prefix):
    """A histogram of the hot loop's pauses, and the width of its buckets in microseconds."""
    result = json.loads(subprocess.check_output([*prefix, BUILD / "interpreter/pauses", "1000"]))
    return result["counts"], result["bucket_ns"] / 1000


def added_pause_us(sampled, unsampled):
    """The median of the pauses that a sampler adds to those of the tick and other interrupts."""
    (counts, width), (background, _) = sampled, unsampled
    added = [count - noise for count, noise in zip(counts, background)]
    longer = 0
    for bucket in reversed(range(len(added))):
        longer += added[bucket]
        if longer >= sum(added) / 2:
            return (bucket + 0.5) * width


def sort_pause_us(hz, *prefix):
    """The mean pause of a thread in qsort(), whose branches are hard to predict."""
    words = [*prefix, BUILD / "bench/sample_pause", str(hz), "2"]
    return int(subprocess.check_output(words).split()[0]) / 1000


def pause_row(probe, hz, folder):
    record = ["perf", "record", "-q", "-B", "-e", "cpu-clock", "-F", str(hz), "-a"]

    def pause_us(*prefix):
        if probe == "qsort":
            return sort_pause_us(hz, *prefix)
        return added_pause_us(loop_pauses(*prefix), unsampled)

    rounds = []
    for _ in range(ROUNDS):
        unsampled = probe == "qsort" or loop_pauses()
        perf = pause_us(*record, "-o", folder / "perf.data")
        with Daemon("--frequency", hz, source="software"):
            perfd = pause_us()
        rounds.append((perf, perfd, perfd / perf))
    perf, perfd, ratio = map(statistics.median, zip(*rounds))
    return [f"{probe}, {hz} Hz", f"{perf:.1f}", f"{perfd:.1f}", f"{ratio:.2f}"]


def workload_row(name, words):
    def measure(hz):
        return workloads.run_tool(BUILD, "measure_windows", hz, *words)

    runs = [measure(hz) for hz in (9973, *FREQUENCIES)]
    ends = runs[1]["ends"]
    early = {end: n for end, n in ends.items() if end not in ("budget", "syscall")}
    return [
        name,
        f"{1 - sum(early.values()) / runs[1]['windows']:.1%}",
        max(early, key=early.get, default=""),
        *(f"{run['busy_ns'] / run['instructions']:.0f}" for run in runs),
    ]


def main(*names):
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path)
        if not names or "pause" in names:
            os.sched_setaffinity(0, [max(cpus := os.sched_getaffinity(0))])
            rows = [pause_row(*probe, folder) for probe in PROBES]
            os.sched_setaffinity(0, cpus)
            table(["pause", "perf record, us", "perfd, us", "ratio"], rows)

        chosen = [name for name in workloads.COMMANDS if not names or name in names]
        commands = {name: workloads.command(name, folder) for name in chosen}
        rows = [workload_row(name, words) for name, words in commands.items() if words]
        rates = [f"at {hz} Hz" for hz in FREQUENCIES]
        if rows:
            table(
                ["windows", "complete", "else mostly", "ns an instruction at 9973 Hz", *rates], rows
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
