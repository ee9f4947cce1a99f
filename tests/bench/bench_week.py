"""Times queries and the dashboard on the week of 16 busy CPUs that week.c makes up.

Arguments choose among `queries`, `load`, `dashboard` and `graph`. $PERFD_KEEP_WEEK names a folder
in which to keep the week, since making it takes minutes.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from measure import percentile, table
import dashboard
from browsing import Browser
from harness import BUILD, Daemon
from viewing import Server, running

HOUR_MS = 3600000
N_HOURS = 20
LOAD_SECONDS = 10

# What 16 CPUs have by default: the cap that sets how large blocks grow, and the samples a second.
CONFIG = f"max_edges = {16 * 8192}\nfrequency = {max(16 * 29 // os.cpu_count(), 1)}\n"


def time_ms(daemon, path, **query):
    start = time.perf_counter()
    daemon.get(path, **query)
    return 1000 * (time.perf_counter() - start)


def time_queries(daemon):
    now_ms = int(time.time() * 1000)

    def hours(newest, oldest):
        """Hours that end at any moment, between so many hours ago."""
        ends = [now_ms - int(random.uniform(newest, oldest) * HOUR_MS) for _ in range(N_HOURS)]
        return [(end - HOUR_MS, end) for end in ends]

    rows = []
    for name, ranges in [
        ("the last hour", [(now_ms - HOUR_MS, now_ms)] * 5),
        ("an hour in steps of 10 s", hours(1, 2.9)),
        ("an older hour", hours(4, 167)),
        ("the last day", [(now_ms - 24 * HOUR_MS, now_ms)] * 5),
        ("the week", [(now_ms - 168 * HOUR_MS, now_ms)] * 5),
    ]:
        times = [time_ms(daemon, "/v1/functions", since=a, until=b, limit=20) for a, b in ranges]
        reply = daemon.get("/v1/groups", by="uid", since=ranges[0][0], until=ranges[0][1])
        rows.append(
            [name, reply["samples"], f"{statistics.median(times):.0f}", f"{max(times):.0f}"]
        )
    table(["top functions of", "samples", "median ms", "worst ms"], rows)


def time_under_load(daemon):
    """Two clients ask about the week without a pause, while a program keeps a CPU busy."""
    deadline = time.monotonic() + LOAD_SECONDS

    def repeat(path, pause, **query):
        times = []
        while time.monotonic() < deadline:
            times.append(time_ms(daemon, path, **query))
            time.sleep(pause)
        return [path, len(times), *(f"{percentile(times, share):.1f}" for share in (0.5, 0.99))]

    before = daemon.get("/v1/status")
    with running("sh", "-c", "while :; do :; done"), ThreadPoolExecutor(5) as pool:
        jobs = [pool.submit(repeat, "/v1/functions", 0, since=0, limit=20) for _ in range(2)]
        jobs.append(pool.submit(repeat, "/v1/status", 0.02))
        jobs.append(pool.submit(repeat, "/v1/processes", 0.02, window="10s"))
        jobs.append(pool.submit(repeat, "/v1/stacks", 0.02, window="2s", comm="sh"))
        table(["meanwhile", "requests", "median ms", "p99 ms"], [job.result() for job in jobs])
    after = daemon.get("/v1/status")
    keys = ["samples", "lost_samples"]
    table(keys, [[after[key] - before[key] for key in keys]])


def main(chosen):
    # A disk would be slow to commit a week's writes. Reads come from the page cache either way.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        state = os.environ.get("PERFD_KEEP_WEEK", f"{folder}/state")
        subprocess.run([BUILD / "bench/week", state], check=True)
        with Daemon("--state-dir", state, config=CONFIG) as daemon:
            if "queries" in chosen:
                time_queries(daemon)
            if "load" in chosen:
                time_under_load(daemon)
            if {"dashboard", "graph"} & set(chosen):
                with Server(daemon.socket, "web") as server, Browser("chromium", folder) as browser:
                    if "dashboard" in chosen:
                        dashboard.time_views(browser, server.url)
                    if "graph" in chosen:
                        dashboard.time_graph(browser, server)


random.seed(1)
main(sys.argv[1:] or ["queries", "load", "dashboard", "graph"])
