"""History on disk: restarts, crashes, and disks that fail."""

import contextlib
import os
import random
import shutil
import sqlite3
import subprocess
import time

import pytest
from harness import Daemon, wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="sampling needs root")


def now_ms():
    return int(time.time() * 1000)


def names(daemon, **query):
    return {row["name"] for row in daemon.get("/v1/functions", limit=10000, **query)["functions"]}


def problem(daemon):
    return daemon.get("/v1/status")["history"]["problem"]


@pytest.fixture
def state(scratch):
    return scratch / "state"


@pytest.fixture
def perfd(state):
    return lambda **kwargs: Daemon("--frequency", "999", "--state-dir", state, **kwargs)


@pytest.fixture
def past(perfd, puppet_program):
    """One earlier run of perfd, which saw native_loop(). Returns the pid that ran it."""
    with perfd(), subprocess.Popen([puppet_program, "200"]) as child:
        assert child.wait() == 0
    return child.pid


def test_time_without_perfd_is_a_gap_and_not_idleness(past, perfd):
    time.sleep(2.1)
    with perfd() as daemon:
        history = daemon.get("/v1/history", since=0)
        gaps = [point for point in history["points"] if point["sampled_ms"] == 0]
        assert gaps and all(point["samples"] is None for point in gaps)
        assert history["window_ms"] < history["until_ms"] - history["since_ms"] - 2000
        assert "native_loop" in names(daemon, since=0) - names(daemon)

        future = daemon.get("/v1/functions", since=now_ms() + 60000)
        assert (future["window_ms"], future["functions"]) == (0, [])


def test_a_process_of_an_earlier_run_can_be_listed_and_opened(past, perfd):
    with perfd() as daemon:
        rows = daemon.get("/v1/processes", since=0, comm="puppet")["processes"]
        (row,) = [row for row in rows if row["pid"] == past]
        opened = daemon.get(f"/v1/processes/{row['pid']}/functions", since=0, run=row["run"])
        assert row["exited"] and opened["samples"] == row["samples"] > 0


def test_the_store_opens_whole_after_kills(past, perfd):
    for _ in range(10):
        with perfd() as daemon:
            assert "native_loop" in names(daemon, since=0) and not problem(daemon)
            daemon.process.terminate()
            time.sleep(random.random() * 0.01)
            daemon.process.kill()
            daemon.process.wait()


def spoil_header(path):
    path.write_bytes(b"not a database" + path.read_bytes()[14:])


def spoil_blocks(path):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE chunks SET bytes = zeroblob(length(bytes))")


def make_newer(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")


@pytest.mark.parametrize("spoil, cause", [(spoil_header, "damaged"), (make_newer, "later release")])
def test_a_store_that_cannot_be_read_is_kept(past, perfd, state, puppet_program, spoil, cause):
    spoil(state / "history.db")
    before = (state / "history.db").read_bytes()
    with perfd() as daemon:
        assert cause in wait_for(lambda: problem(daemon)) and cause in daemon.log()
        assert daemon.get("/v1/functions", since=0)["partial"][0]["reason"] == "unreadable"
        subprocess.run([puppet_program, "100"], check=True)
        assert "native_loop" in names(daemon)
    assert (state / "history.db").read_bytes() == before


def test_a_damaged_block_makes_answers_partial_and_stops_the_writing(past, perfd, state):
    spoil_blocks(state / "history.db")
    with perfd() as daemon:
        assert daemon.get("/v1/functions", since=0)["partial"][0]["reason"] == "unreadable"
        assert "damaged" in wait_for(lambda: problem(daemon))


def test_a_second_perfd_leaves_the_store_alone(perfd):
    with perfd() as first:
        first.get("/v1/functions", since=0)
        with perfd() as second:
            assert "another perfd" in wait_for(lambda: problem(second))
        assert not problem(first)


@pytest.fixture
def small_disk(state):
    state.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", state], check=True)
    yield
    subprocess.run(["umount", state], check=True)


@pytest.mark.parametrize("fault", ["full", "read-only"])
def test_a_failing_disk_is_still_read(small_disk, past, perfd, state, fault):
    if fault == "full":
        with contextlib.suppress(OSError), open("/dev/zero", "rb") as zeros:
            with open(state / "ballast", "wb", buffering=0) as ballast:
                shutil.copyfileobj(zeros, ballast, 4096)
    else:
        subprocess.run(["mount", "-o", "remount,ro", state], check=True)

    with perfd() as daemon:
        cause = "No space left" if fault == "full" else "Read-only"
        assert cause in wait_for(lambda: problem(daemon))
        assert "native_loop" in names(daemon, since=0)
