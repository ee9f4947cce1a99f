"""Work that keeps every CPU busy for as long as a benchmark needs."""

import contextlib
import glob
import os
import subprocess
from pathlib import Path

import measure  # noqa: F401
from harness import PROGRAMS, ROOT, as_user, stop, wait_for

N_CPUS = len(os.sched_getaffinity(0))


@contextlib.contextmanager
def running(folder, *commands):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    processes = [
        subprocess.Popen([str(word) for word in words], cwd=folder, start_new_session=True, **quiet)
        for words in commands
    ]
    try:
        yield processes
    finally:
        for process in processes:
            stop(process)
            Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def build_command(folder):
    make = f"make -s -C '{ROOT}' -j{N_CPUS} BUILD={folder}/build"
    return ["sh", "-c", f"while :; do {make} clean; {make} {folder}/build/perfctl; done"]


def steady_load(folder):
    """gzip and CPython, one for each CPU."""
    gzip = ["sh", "-c", "seq 1e12 | gzip -9"]
    script = (
        "import ast, inspect, argparse\nwhile 1: ast.dump(ast.parse(inspect.getsource(argparse)))"
    )
    python = ["/usr/bin/python3", "-c", script]
    return running(folder, *([gzip, python][cpu % 2] for cpu in range(N_CPUS)))


def light_load(folder):
    """New processes all the time, on a small part of a CPU."""
    return running(folder, ["sh", "-c", "while :; do seq 1e5 | gzip -9; sleep 0.2; done"])


@contextlib.contextmanager
def server_load(folder):
    """PostgreSQL under pgbench, on a Unix socket. It yields the server alone."""
    programs, data = glob.glob("/usr/lib/postgresql/*/bin")[0], f"{folder}/data"
    os.chown(folder, 65534, 65534)

    def command(name, *words):
        return [*as_user(65534), f"{programs}/{name}", *words]

    def succeeds(*words):
        return subprocess.run(command(*words), cwd=folder, capture_output=True).returncode == 0

    assert succeeds("initdb", "-N", data)
    with running(folder, command("postgres", "-F", "-D", data, "-h", "", "-k", folder)) as server:
        wait_for(lambda: succeeds("pgbench", "-h", folder, "-i", "-s", "5", "postgres"))
        clients = command("pgbench", "-h", folder, "-c", 2 * N_CPUS, "-T", 10**6, "postgres")
        with running(folder, clients):
            yield server


def build_load(folder):
    return running(folder, build_command(folder))


def jit_load(folder, *others):
    """node making new code all the time, and Java."""
    subprocess.run(["javac", "-d", folder, PROGRAMS / "Hot.java"], check=True)
    node = ["node", "--perf-basic-prof", "--expose-gc", PROGRAMS / "churn.js", 10**9]
    return running(folder, node, ["java", "-cp", folder, "Hot"], *others)


def mixed_load(folder):
    return jit_load(folder, build_command(folder))
