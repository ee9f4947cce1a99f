"""Recordings through the API, and cgroups to record."""

import collections
import contextlib
import os
import signal
import tempfile
from pathlib import Path

import pytest
from harness import wait_for

# A command prefix, so that other work on the machine holds up neither a daemon nor its target.
PROMPT = ["chrt", "--fifo", 1]
PROMPT_DAEMON = ["chrt", "--fifo", 2]


class Recording:
    """One that the tests' own process has started. It ends with the daemon."""

    def __init__(self, daemon, **query):
        status, reply = daemon.request("POST", "/v1/recordings", **query)
        assert status == 200, reply
        self.daemon, self.id = daemon, reply["id"]

    def state(self):
        return self.daemon.get(f"/v1/recordings/{self.id}")

    def wait_for_samples(self, count):
        wait_for(lambda: self.state()["samples"] >= count, f"{count} samples")

    def stop(self):
        assert self.daemon.request("POST", f"/v1/recordings/{self.id}/stop")[0] == 200
        return self

    def processes(self):
        return self.daemon.get("/v1/processes", recording=self.id, limit=10000)["processes"]

    def pids(self):
        return {row["pid"] for row in self.processes()}

    def functions(self):
        """The samples with each function on the stack, by name."""
        rows = self.daemon.get("/v1/functions", recording=self.id, limit=10000)["functions"]
        counts = collections.Counter()
        for row in rows:
            # A program and its dynamic linker each have a _start.
            counts[row["name"]] = max(counts[row["name"]], row["total_samples"])
        return dict(counts)


@contextlib.contextmanager
def new_cgroup():
    """A cgroup below the root. Whatever is left in it is killed."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("needs a writable unified cgroup hierarchy")
    path = Path(tempfile.mkdtemp(prefix="perfd-test-", dir=roots[0]))

    def is_removed():
        for pid in (path / "cgroup.procs").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        with contextlib.suppress(OSError):
            path.rmdir()
        return not path.exists()

    try:
        yield path
    finally:
        wait_for(is_removed, "the cgroup to empty")
