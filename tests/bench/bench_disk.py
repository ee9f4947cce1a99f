"""What history takes on the disk, and what is left of it after kill -9. Arguments select parts."""

import concurrent.futures
import contextlib
import ctypes
import os
import random
import select
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import loads
from measure import DEFAULT_HZ, MB, table
from harness import BUILD, Daemon

SLOWDOWN = 10  # As in slowed.c.
N_KILLS, N_STORES, LIFE_MAX_S = 200, 25, 110
IN_MODIFY = 2


def stored_bytes(recording, parts):
    with tempfile.TemporaryDirectory() as folder, open(recording, "rb") as file:
        subprocess.run([BUILD / "bench" / "slowed", folder, parts], stdin=file, check=True)
        with contextlib.closing(sqlite3.connect(f"{folder}/history.db")) as database:
            database.execute("VACUUM")  # The pages that merging freed are used by later hours.
        return sum(path.stat().st_size for path in Path(folder).iterdir())


def size_row(label, load, hz=DEFAULT_HZ * SLOWDOWN):
    """Blocks of different hours share nothing, so a day takes 24 times as much as an hour."""
    with tempfile.TemporaryDirectory() as folder, Daemon(config="max_recording_bytes=1G") as daemon:
        recording = Path(folder, "run.perfd")
        with load(folder) as processes:
            pids = [word for process in processes for word in ("--pid", process.pid)]
            daemon.perfctl("record", *pids, "-F", hz, "-d", 3600 // SLOWDOWN - 2, "-o", recording)
        with Daemon("--replay", recording) as replay:
            totals = replay.get("/v1/functions", limit=1)
        n = totals["samples"] + totals["kernel_samples"]
        stacks, whole = (stored_bytes(recording, parts) / n for parts in ("stacks", "all"))
    in_a_day = DEFAULT_HZ * 86400 / MB
    figures = n / DEFAULT_HZ / 3600, stacks, whole - stacks, stacks * in_a_day, whole * in_a_day
    return [label, *(f"{figure:.1f}" for figure in figures)]


def size():
    table(
        ["", "busy CPUs", "bytes a sample with its stack", "for its branches"]
        + ["MB a core-day, stacks", "with branches"],
        [size_row("PostgreSQL", loads.server_load), size_row("a parallel build", loads.build_load)],
    )


def await_write(folder):
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_CLOEXEC), "rb") as events:
        libc.inotify_add_watch(events.fileno(), folder.encode(), IN_MODIFY)
        select.select([events], [], [], 60)


def samples_until(daemon, until_ms):
    reply = daemon.get("/v1/functions", since=0, until=until_ms, limit=1)
    assert not reply["partial"] and not daemon.get("/v1/status")["history"]["problem"], reply
    return reply["samples"] + reply["kernel_samples"]


def missing_seconds(folder, born_ms, killed_ms):
    with contextlib.closing(sqlite3.connect(f"file:{folder}/history.db?mode=ro", uri=True)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        (end_ms,) = db.execute("SELECT max(end_ms) FROM blocks WHERE samples > 0").fetchone()
    return (killed_ms - max(end_ms or 0, born_ms)) / 1000


def kill_repeatedly(_):
    """Every second kill comes as the store is being written. Returns the seconds lost by each."""
    until_ms, n_samples, missing = 1, 0, []
    with tempfile.TemporaryDirectory() as folder:
        for turn in range(N_KILLS // N_STORES + 1):
            with Daemon("--state-dir", folder, source="samples") as daemon:
                born_ms = time.time() * 1000
                assert samples_until(daemon, until_ms) == n_samples
                if len(missing) == N_KILLS // N_STORES:
                    return missing
                time.sleep(random.uniform(0, LIFE_MAX_S))
                until_ms = int(time.time() - 60) // 10 * 10_000
                n_samples = samples_until(daemon, until_ms)
                if turn % 2:
                    await_write(folder)
                daemon.process.kill()
                daemon.process.wait()
            missing.append(missing_seconds(folder, born_ms, time.time() * 1000))


def kills():
    with tempfile.TemporaryDirectory() as folder, loads.light_load(folder):
        with concurrent.futures.ThreadPoolExecutor(N_STORES) as pool:
            missing = sum(pool.map(kill_repeatedly, range(N_STORES)), [])
    table(
        ["opened whole after kills", "most seconds missing"],
        [[len(missing), f"{max(missing):.0f}"]],
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["size", "kills"]:
        {"size": size, "kills": kills}[part]()
