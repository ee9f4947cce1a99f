"""What the benchmarks share: memory and CPU time of perfd's processes, timing, and tables."""

import contextlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import children  # noqa: E402

BPFTOOL = shutil.which("bpftool") or "/usr/sbin/bpftool"
MB = 1e6
DEFAULT_HZ = 29


def family(pid):
    """A process and all below it."""
    pids = [pid]
    with contextlib.suppress(OSError):
        for child in children(pid):
            pids += family(child)
    return pids


def memory(pid, field="VmRSS"):
    with contextlib.suppress(OSError, TypeError):
        return (
            int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10
        )
    return 0


def resident(pid):
    """Of a whole family. Pages that its members share count once for each."""
    return sum(map(memory, family(pid)))


def cpu_seconds(pid):
    """Of a whole family, with the members that have been waited for, which count in clock ticks."""
    total = 0
    for member in family(pid):
        with contextlib.suppress(OSError):
            for task in Path(f"/proc/{member}/task").iterdir():
                total += int((task / "schedstat").read_text().split()[0]) / 1e9
            fields = Path(f"/proc/{member}/stat").read_text().rsplit(")", 1)[1].split()
            total += (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return total


def descriptor_infos(pid):
    return "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())


def bpf_map_bytes(pid):
    def show(kind, number):
        return json.loads(subprocess.check_output([BPFTOOL, "-j", kind, "show", "id", str(number)]))

    program = show("prog", re.search(r"prog_id:\s+(\d+)", descriptor_infos(pid))[1])
    return sum(show("map", number)["bytes_memlock"] for number in program["map_ids"])


class PeakMemory(threading.Thread):
    """Watches a family's resident memory. The root's own high-water mark covers what it misses."""

    def __init__(self, pid, interval=0.002):
        super().__init__()
        self.pid, self.interval, self.peak, self.done = pid, interval, 0, False

    def run(self):
        while not self.done:
            self.peak = max(self.peak, resident(self.pid), memory(self.pid, "VmHWM"))
            time.sleep(self.interval)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.done = True
        self.join()


def run_timed(*command):
    """Runs a command in silence, and returns its seconds and its peak resident bytes."""
    start = time.perf_counter()
    child = subprocess.Popen(
        [str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, child.returncode, usage = os.wait4(child.pid, 0)
    assert child.returncode == 0, command
    return time.perf_counter() - start, usage.ru_maxrss << 10


def median_seconds(*command, runs=5):
    return statistics.median(run_timed(*command)[0] for _ in range(runs))


def percentile(values, share):
    return sorted(values)[int(share * (len(values) - 1))]


def table(header, rows):
    rows = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(len(row[i]) for row in rows) for i in range(len(header))]
    for first, *rest in rows:
        print(first.ljust(widths[0]), *(c.rjust(w + 1) for c, w in zip(rest, widths[1:])))
    print(flush=True)
