"""Times queries with many processes known, and each command beside perf where it has one."""

import contextlib
import os
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from measure import MB, median_seconds, percentile, resident, table
from harness import BUILD, Daemon, UnixConnection, compile_program, stop, wait_for

TOP_20 = "/v1/processes?limit=20"


def run_short_processes(program, count):
    """Each lives for a millisecond of CPU time, so that at 1,999 Hz it is sampled."""
    loop = f'i=0; while [ $i -lt {count // 2} ]; do "$0" 1; i=$((i + 1)); done'
    for shell in [subprocess.Popen(["sh", "-c", loop, program]) for _ in range(2)]:
        shell.wait()
    time.sleep(0.5)


def latencies_ms(daemon, path, count=1000):
    times = []
    with contextlib.closing(UnixConnection(daemon.socket)) as connection:
        for _ in range(count):
            start = time.perf_counter()
            connection.request("GET", path)
            reply = connection.getresponse()
            assert reply.read() and reply.status == 200
            times.append((time.perf_counter() - start) * 1e3)
    return times


def latency_row(daemon, path, count=1000):
    known = daemon.get("/v1/processes", limit=0)["matched"]
    times = latencies_ms(daemon, path, count)
    return [path, known, f"{percentile(times, 0.5):.2f}", f"{percentile(times, 0.99):.2f}"]


@contextlib.contextmanager
def silent_clients(daemon, count):
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(socket.socket(socket.AF_UNIX)).connect(str(daemon.socket))
        yield


def poll_as_dashboards(daemon, count, seconds):
    def dashboard():
        for _ in range(seconds):
            for path in ("/v1/status", "/v1/processes?window=10s", "/v1/history", "/metrics"):
                daemon.get(path)
            time.sleep(1)

    before = daemon.get("/v1/status")["lost_records"]
    busy = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)]
    threads = [threading.Thread(target=dashboard) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for process in busy:
        process.kill()
        process.wait()
    return daemon.get("/v1/status")["lost_records"] - before


def many_processes(program):
    with Daemon("--frequency", "1999") as daemon:
        descriptors = len(os.listdir(f"/proc/{daemon.pid}/fd"))
        rows, sizes, n_run = [], [], 0
        for total in (1000, 10_000, 100_000):
            run_short_processes(program, total - n_run)
            n_run = total
            with silent_clients(daemon, 20):
                rows.append(latency_row(daemon, TOP_20))
            time.sleep(0.2)
            now_open = len(os.listdir(f"/proc/{daemon.pid}/fd"))
            sizes.append([total, f"{resident(daemon.pid) / MB:.1f}", now_open - descriptors])

        others = [f"{TOP_20}&window=10s", f"{TOP_20}&comm=puppet", "/v1/groups", "/v1/history"]
        rows += [latency_row(daemon, path, 200) for path in [*others, "/v1/status", "/metrics"]]
        rows.append(latency_row(daemon, "/v1/processes?limit=10000", 10))
        table(["request", "processes known", "median ms", "p99 ms"], rows)
        table(["short processes run", "resident MB", "descriptors gained"], sizes)
        lost = [daemon.get("/v1/status")["lost_records"], poll_as_dashboards(daemon, 50, 10)]
        table(["records lost", "so far", "under 50 dashboards"], [["", *lost]])


def compare_commands(folder, label, command, seconds):
    """perf samples the same run at the same rate, but has addresses only."""
    data, rows = folder / "perf.data", []
    with Daemon("--frequency", "999") as daemon:
        target = subprocess.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL)
        record = ["perf", "record", "-q", "-N", "-F", "999", "-e", "cpu-clock", "-o", data]
        subprocess.run([*record, "-p", str(target.pid), "sleep", str(seconds)], check=True)
        stop(target)
        wait_for(lambda: daemon.get(f"/v1/processes/{target.pid}")["exited"])
        hottest = next(iter(daemon.functions(target.pid)))

        report = ["perf", "report", "--stdio", "-i", data, "--sort"]
        for ours, theirs in [
            (["query"], [*report, "pid"]),
            (["query", target.pid], [*report, "pid"]),
            (["functions", target.pid], [*report, "dso,sym"]),
            (["branches", target.pid], [*report, "dso,sym"]),
            (
                ["annotate", target.pid, hottest],
                ["perf", "annotate", "--stdio", "-i", data, hottest],
            ),
        ]:
            perfd = median_seconds(BUILD / "perfctl", "--socket", daemon.socket, *ours)
            perf = median_seconds(*theirs)
            name = ours[0] + " PID" * (len(ours) > 1)
            rows.append([name, f"{perfd * 1e3:.1f}", f"{perf * 1e3:.1f}", f"{perfd / perf:.2f}"])
    table([label, "perfctl ms", "perf ms", "ratio"], rows)


with tempfile.TemporaryDirectory() as name:
    puppet = compile_program("puppet.c", Path(name) / "puppet")
    compare_commands(Path(name), "a small program, 1 s", [puppet, "100000"], 1)
    checker = (
        "import ast, inspect, argparse\nwhile 1: ast.dump(ast.parse(inspect.getsource(argparse)))"
    )
    compare_commands(Path(name), "CPython, 20 s", ["/usr/bin/python3", "-c", checker], 20)
    many_processes(puppet)
