"""Loads large perf maps beside perf, and scores names while node reuses addresses."""

import contextlib
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from measure import MB, PeakMemory, resident, run_timed, table
from harness import PROGRAMS, Daemon, compile_program, stop, wait_for
from puppet import SPARE_START, Puppet, entry

WORDS = "get set parse render update load Node List Buffer Request Cache Index Tree Item".split()


def write_lines(path, n_lines, n_addresses):
    """Unsorted, as real maps are, and about 64 bytes a line."""
    rng = random.Random(n_lines)
    slots = list(range(n_addresses))
    rng.shuffle(slots)
    with open(path, "a") as file:
        for i in range(n_lines):
            name, module = "".join(rng.choices(WORDS, k=3)), rng.choice(WORDS).lower()
            address = SPARE_START + slots[i % n_addresses] * 0x200
            where = f"/srv/app/lib/{module}{i % 977}.js:{rng.randrange(3000)}"
            file.write(f"{address:x} {rng.randrange(16, 0x200):x} JS:*{name} {where}\n")
        file.write(entry(0, "last_entry"))


@contextlib.contextmanager
def started_puppet(daemon, program):
    def spawn(*command, **options):
        return subprocess.Popen(command, start_new_session=True, **options)

    puppet = Puppet(daemon, spawn, program)
    try:
        puppet.tell("spare")  # Or perfd would drop the entries, as being for no code.
        yield puppet
    finally:
        stop(puppet.process)
        puppet.map_path().unlink(missing_ok=True)


def lines_read(puppet):
    return sum(row["lines"] for row in puppet.sources())


def load_in_perfd(program, source, n_lines, watch_memory):
    """Returns the seconds until the last entry is in, or else the peak bytes and slowest query."""
    with Daemon() as daemon, started_puppet(daemon, program) as puppet:
        time.sleep(0.5)
        os.utime(source)
        os.link(source, puppet.map_path())
        start = time.perf_counter()
        if not watch_memory:
            while lines_read(puppet) <= n_lines:
                pass
            return time.perf_counter() - start

        slowest = 0
        with PeakMemory(daemon.pid) as watch:
            puppet.tell("jit", 0)
            while time.perf_counter() < start + 1.5:
                before = time.perf_counter()
                daemon.get("/v1/processes", limit=20)
                slowest = max(slowest, time.perf_counter() - before)
                time.sleep(0.003)
        assert lines_read(puppet) > n_lines and puppet.name_of(0) == "last_entry"
        return watch.peak, slowest


def load_in_perf(program, source, folder):
    data = folder / "perf.data"
    record = ["perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-o", data, program]
    pid = int(subprocess.check_output(record, input=b"jit 0\nexit\n").split()[0])
    link = Path(f"/tmp/perf-{pid}.map")
    os.link(source, link)
    try:
        runs = [run_timed("perf", "report", "--stdio", "-i", data) for _ in range(5)]
    finally:
        link.unlink()
    return statistics.median(seconds for seconds, _ in runs), runs[0][1]


def compare_loads(program, folder):
    rows = []
    for n_lines in (10_000, 100_000, 1_000_000):
        source = folder / f"{n_lines}.map"
        write_lines(source, n_lines, n_lines)
        perf_seconds, perf_bytes = load_in_perf(program, source, folder)
        seconds = statistics.median(
            load_in_perfd(program, source, n_lines, False) for _ in range(5)
        )
        peak, slowest = load_in_perfd(program, source, n_lines, True)
        rows.append(
            [n_lines, f"{seconds:.3f}", f"{perf_seconds:.3f}", f"{seconds / perf_seconds:.2f}"]
            + [f"{peak / MB:.0f}", f"{perf_bytes / MB:.0f}", f"{peak / perf_bytes:.2f}"]
            + [f"{slowest * 1e3:.1f}"]
        )
    table(["lines", "s", "perf s", "ratio", "MB", "perf MB", "ratio", "slowest query ms"], rows)


def watch_churn(program):
    rows = []
    with Daemon() as daemon, started_puppet(daemon, program) as puppet:
        for millions in range(1, 6):
            write_lines(puppet.map_path(), 1_000_000, 1000)
            wait_for(lambda: lines_read(puppet) > millions * 1_000_000)
            held = daemon.get("/v1/status")["caps"]["map_bytes"]["used"]
            rows.append([millions, f"{held / MB:.2f}", f"{resident(daemon.pid) / MB:.1f}"])
    table(["million lines over 1,000 addresses", "maps MB", "resident MB"], rows)


def score_reuse(folder):
    """perf samples the same run. Its times say which function was running, and so are the truth."""
    count, data = 200, folder / "node.data"
    node = ["node", "--perf-basic-prof", "--expose-gc", PROGRAMS / "churn.js", str(count)]
    with Daemon("--frequency", "999") as daemon:
        record = ["perf", "record", "-q", "-N", "-k", "mono", "-F", "999", "-e", "cpu-clock:u"]
        pid, *starts = subprocess.check_output([*record, "-o", data, *node], cwd=folder).split()
        wait_for(lambda: daemon.get(f"/v1/processes/{int(pid)}")["exited"])
        functions = daemon.functions(int(pid))

    script = ["perf", "script", "-i", data, "-F", "time,ip,sym", "--ns"]
    truth, perf_right = [0] * count, 0
    for line in subprocess.check_output(script, text=True).splitlines():
        if named := re.search(r"([\d.]+):.*generated(\d+) ", line):
            running = sum(int(start) <= float(named[1]) * 1e9 for start in starts) - 1
            truth[running] += 1
            perf_right += running == int(named[2])
    os.unlink(f"/tmp/perf-{int(pid)}.map")

    ours = [
        sum(row["samples"] for name, row in functions.items() if f"generated{i} " in name)
        for i in range(count)
    ]
    # Two samplers differ a little even when both are right, so this is a lower bound.
    right = sum(min(n / sum(ours), true / sum(truth)) for n, true in zip(ours, truth))
    rows = [["perfd, at least", f"{right:.1%}"], ["perf", f"{perf_right / sum(truth):.1%}"]]
    table(["node reusing addresses", "named rightly"], rows)


with tempfile.TemporaryDirectory(dir="/tmp") as name:
    puppet_program = compile_program("puppet.c", Path(name) / "puppet")
    compare_loads(puppet_program, Path(name))
    watch_churn(puppet_program)
    score_reuse(Path(name))
