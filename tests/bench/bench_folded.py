"""
From samples to folded stacks, against `perf script` with whole stacks. perfd's side is all the CPU
time that the daemon takes during the recording and the export, plus perfctl's.
"""

import re
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from measure import cpu_seconds, table
from harness import BUILD, ROOT, Daemon

FREQUENCY = 1999
PYTHON = "import ast, inspect, pdb\nfor _ in range(1500): ast.parse(inspect.getsource(pdb))"
COMPILE = [f"-I{ROOT}/include", f"-I{ROOT}/lib", *sorted(ROOT.glob("lib/profile/[b-m]*.c"))]
COMMANDS = {
    "CPython": ["/usr/bin/python3", "-c", PYTHON],
    "GCC": ["gcc", "-O2", "-c", "-D_GNU_SOURCE", *COMPILE * 10],
}


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def with_perf(command, folder):
    record = ["perf", "record", "-N", "-e", "cpu-clock", "-F", str(FREQUENCY), "-m", "64M"]
    record += ["-o", "perf.data", "--call-graph", "dwarf,65528", "--", *command]
    log = subprocess.run(record, cwd=folder, capture_output=True, text=True, check=True).stderr
    start = children_seconds()
    script = ["perf", "script", "--no-inline", "--max-stack=1024", "-F", "ip,sym"]
    with open(folder / "stacks", "w") as file:
        subprocess.run(script, cwd=folder, stdout=file, check=True)
    seconds, n_samples = children_seconds() - start, int(re.search(r"(\d+) samples", log)[1])
    return n_samples, (folder / "stacks").read_bytes().count(b"\t") / n_samples, seconds


def with_perfd(command, folder):
    """The recording is made through the API, so that perfctl's time holds none of the command's."""
    with Daemon("--frequency", "1") as daemon:
        start = cpu_seconds(daemon.pid)
        options = {"frequency": FREQUENCY, "window_instructions": 16}
        number = daemon.request("POST", "/v1/recordings", **options)[1]["id"]
        subprocess.run(command, cwd=folder, check=True)
        daemon.request("POST", f"/v1/recordings/{number}/stop")
        (folder / "run.perfd").write_bytes(daemon.get("/v1/export", recording=number))
        in_daemon = cpu_seconds(daemon.pid) - start

    start = time.perf_counter()
    export = ["export", "--from", "run.perfd", "--format", "folded", "-o", "-"]
    result = subprocess.run([BUILD / "perfctl", *export], cwd=folder, capture_output=True)
    in_client = time.perf_counter() - start
    rows = [(line.count(b";") + 1, int(line.split()[-1])) for line in result.stdout.splitlines()]
    n_samples = sum(count for _, count in rows)
    return n_samples, sum(depth * count for depth, count in rows) / n_samples, in_daemon, in_client


def main():
    rows = []
    for name, command in COMMANDS.items():
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            n_theirs, their_depth, theirs = with_perf(command, Path(folder))
            n_ours, our_depth, *ours = with_perfd(command, Path(folder))
        each = [1e6 * theirs / n_theirs, *(1e6 * seconds / n_ours for seconds in ours)]
        cells = [f"{value:.1f}" for value in (their_depth, our_depth, *each)]
        rows.append([name, n_ours, *cells, f"{sum(each[1:]) / each[0]:.3f}"])
    depths = ["perf's depth", "perfd's"]
    table(["µs a sample", "samples", *depths, "perf script", "perfd", "perfctl", "ratio"], rows)
    print("target: a ratio of at most 0.1")


if __name__ == "__main__":
    main()
