"""Drives programs/puppet.c, and watches what perfd makes of it."""

import os
import subprocess
from pathlib import Path

from harness import children, wait_for

JIT_START = 0x100000000000
SLOT_BYTES = 0x40
SPARE_START = 0x200000000000


def entry(slot, name, slots=1):
    """A perf-map line for some of a puppet's loops."""
    return f"{JIT_START + slot * SLOT_BYTES:x} {slots * SLOT_BYTES:x} {name}\n"


def descendant(pid):
    """The last in a chain of only children."""
    return next((descendant(child) for child in children(pid)), pid)


class Puppet:
    def __init__(self, daemon, spawn, *command):
        self.daemon = daemon
        self.process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.maps = []
        self.answer()
        self.pid = descendant(self.process.pid)

    def answer(self):
        self.inner_pid, self.tid = map(int, self.process.stdout.readline().split())

    def tell(self, *words):
        self.process.stdin.write(b" ".join(os.fsencode(str(word)) for word in words) + b"\n")
        self.answer()
        if words[0] == "fork":
            self.pid = self.inner_pid

    def exit(self):
        self.process.stdin.write(b"exit\n")
        self.process.wait()
        wait_for(lambda: self.get("")["exited"], "the exit to be seen")

    def map_path(self, side=None):
        """Where its map goes. The file is removed after the test."""
        suffix = f"{side}.map" if side else "map"
        root = "" if self.pid == self.inner_pid else f"/proc/{self.pid}/root"
        self.maps.append(Path(f"{root}/tmp/perf-{self.inner_pid}.{suffix}"))
        return self.maps[-1]

    def write_map(self, text, mode="a", side=None):
        path = self.map_path(side)
        with open(path, mode + "b") as file:
            file.write(os.fsencode(text))
        path.chmod(0o644)
        return path

    def get(self, route, **query):
        return self.daemon.get(f"/v1/processes/{self.pid}{route}", **query)

    def samples(self):
        """Its user-mode samples so far, by function and module."""
        rows = self.get("/functions", limit=10000)["functions"]
        return {(row["name"], row["module"]): row["samples"] for row in rows}

    def run(self, *words):
        """Runs one of its loops, and returns the function and module that got most samples."""
        before = self.samples()
        for _ in range(100):
            self.tell(*words)
            gains = {key: n - before.get(key, 0) for key, n in self.samples().items()}
            if gains and max(gains.values()) >= 10:
                return max(gains, key=gains.get)
        raise AssertionError(f"no samples from {words}")

    def name_of(self, slot):
        return self.run("jit", slot)[0]

    def sources(self):
        return self.get("/maps")["maps"]

    def wait_for_sources(self, condition):
        return wait_for(lambda: condition(maps := self.sources()) and maps, "the maps to be read")
