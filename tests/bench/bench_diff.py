"""How often `perfctl diff` claims a change between runs of one program, and finds a planted one."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import percentile, table
from harness import BUILD, ROOT, Daemon, compile_program

N_PAIRS = 20
PLANTED_SHARE = 0.05
ROUNDS = 5000

PYTHON = """import ast, inspect, argparse
for _ in range(25): ast.dump(ast.parse(inspect.getsource(argparse)))"""
NODE = """const rows = Array.from({length: 2e4}, (_, i) => ({id: i * 7919 % 10007, name: `n${i}`}));
for (let i = 0; i < 300; i++) JSON.parse(JSON.stringify(rows)).sort((a, b) => a.id - b.id);"""


def workloads(folder):
    source = ROOT / "client/perfctl/times.c"
    flags = f"-O2 -g -D_GNU_SOURCE -I{ROOT}/include -I{ROOT}/lib -I{ROOT}/client"
    return {
        "stages": [folder / "before", ROUNDS],
        "gzip": ["sh", "-c", f"cat {BUILD}/perfd {BUILD}/perfctl {BUILD}/perfd | gzip -9"],
        "CPython": ["/usr/bin/python3", "-c", PYTHON],
        "GCC": [
            "sh",
            "-c",
            f"for i in 1 2 3 4; do gcc {flags} -S -o - {source}; done",
        ],
        "node": ["node", "-e", NODE],
    }


def record(daemon, path, command):
    daemon.perfctl("record", "-o", path, "--", "sh", "-c", '"$@" >/dev/null', "sh", *command)
    return path


def diff(before, after):
    return json.loads(subprocess.check_output([BUILD / "perfctl", "diff", before, after, "--json"]))


def unchanged(daemon, folder, name, command):
    """No run is in two pairs."""
    runs = [record(daemon, folder / f"{name}.{i}", command) for i in range(2 * N_PAIRS)]
    replies = [diff(*pair) for pair in zip(runs[::2], runs[1::2])]
    verdicts = [reply["verdict"] for reply in replies]
    sizes = [reply["samples"] + reply["kernel_samples"] for reply in replies]
    counts = [verdicts.count(verdict) for verdict in ("unchanged", "too_few_samples", "changed")]
    return [name, percentile(sizes, 0.5), *counts]


def planted(daemon, folder):
    """checksum() gets as much more work as makes the whole run 5% longer."""
    command = [folder / "before", ROUNDS]
    rows = diff(*(record(daemon, folder / f"probe.{i}", command) for i in range(2)))["functions"]
    share = next(row["share"] + row["base_share"] for row in rows if row["name"] == "checksum") / 2
    extra = round(100 * PLANTED_SHARE / share)
    compile_program("stages.c", folder / "after", f"-DEXTRA={extra}")

    replies = []
    for i in range(N_PAIRS):
        sides = [
            record(daemon, folder / f"{s}.{i}", [folder / s, ROUNDS]) for s in ("before", "after")
        ]
        replies.append(diff(*sides))
    firsts = [reply["functions"][0] for reply in replies]
    found = [row for row in firsts if row["name"] == "checksum"]
    growth = percentile([reply["cpu_ns"] / reply["base"]["cpu_ns"] - 1 for reply in replies], 0.5)
    return [f"{growth:.1%}", len(found), sum(row["changed"] for row in found)]


def main(chosen):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, Daemon() as daemon:
        folder = Path(os.environ.get("PERFD_KEEP_RUNS", name))
        compile_program("stages.c", folder / "before")
        start = time.monotonic()
        rows = [
            unchanged(daemon, folder, name, command)
            for name, command in workloads(folder).items()
            if not chosen or name in chosen
        ]
        table([f"{N_PAIRS} pairs of runs", "samples", "unchanged", "too few", "changed"], rows)
        if not chosen or "planted" in chosen:
            table(
                [f"{N_PAIRS} pairs of builds: longer by", "first", "and claimed"],
                [planted(daemon, folder)],
            )
        print(f"{time.monotonic() - start:.0f} s")


main(sys.argv[1:])
