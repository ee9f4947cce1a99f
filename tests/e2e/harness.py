"""Runs perfd and talks to it, for the end-to-end tests and the benchmarks."""

import contextlib
import http.client
import json
import os
import platform
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.parse
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PERFD_BUILD", ROOT / "build"))
PROGRAMS = Path(__file__).resolve().parent / "programs"

# Nothing that a test runs may ask a server that the test has not set up.
os.environ.pop("DEBUGINFOD_URLS", None)

# Tests expect the same counts and rates whether or not the CPU has a branch stack.
TEST_SOURCE = "software" if platform.machine() == "x86_64" else None


def wait_for(condition, what="the condition", timeout=30):
    """Polls until condition() is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def stop(child):
    """Kills a process that was started in a session of its own, with its children."""
    if child.poll() is None:
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def descriptors(pid):
    """The target and fdinfo of each of a process's descriptors, but any that closes meanwhile."""
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.append((os.readlink(link), Path(f"/proc/{pid}/fdinfo/{link.name}").read_text()))
    return found


def bpf_objects(pid):
    """The kind and id of each BPF program and map that a process holds."""
    infos = "".join(info for _, info in descriptors(pid))
    return set(re.findall(r"^(prog|map)_id:\s*(\d+)", infos, re.MULTILINE))


def is_loaded(bpf_object):
    kind, number = bpf_object
    command = ["/usr/sbin/bpftool", kind, "show", "id", number]
    return subprocess.run(command, capture_output=True).returncode == 0


def as_user(uid, *groups):
    """A command prefix that runs the rest as that user, in those supplementary groups."""
    membership = f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", membership]


def compile_program(source, output, *flags, compiler=None):
    """Each result has a build id of its own, since a daemon also sees other tests' programs."""
    flags = "-Wl,--build-id=uuid", *flags
    compiler = compiler or ("g++" if str(source).endswith(".cc") else "gcc")
    command = [compiler, "-O2", "-g", "-D_GNU_SOURCE", PROGRAMS / source, *flags, "-o", output]
    subprocess.run(command, check=True)
    return output


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost", timeout=60)
        self.path = str(path)

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        try:
            self.sock.connect(self.path)
        except OSError:
            self.close()
            raise


class Daemon:
    """A perfd on a private socket.

    `config` is the text of its configuration file. With `source=None`, that or perfd chooses.
    """

    def __init__(self, *args, config="", source=TEST_SOURCE, prefix=(), env=None):
        self.folder = Path(tempfile.mkdtemp(prefix="perfd-"))
        self.folder.chmod(0o1777)
        self.socket = self.folder / "perfd.sock"
        self.config = self.folder / "perfd.conf"
        self.config.write_text(config)
        command = [*prefix, BUILD / "perfd", "--socket", self.socket, "--config", self.config]
        if source and "--replay" not in args:
            command += ["--source", source]
        with open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                [str(word) for word in [*command, *args]],
                stderr=log,
                env={**os.environ, **(env or {})},
                start_new_session=True,
            )
        self.pid = self.process.pid

    def __enter__(self):
        try:
            wait_for(self.answers, "perfd to answer", timeout=60)
        except BaseException:
            self.discard()
            raise
        return self

    def __exit__(self, *_):
        try:
            if self.process.returncode is None:
                self.process.terminate()
                assert self.process.wait(timeout=30) == 0, self.log()
        finally:
            self.discard()

    def discard(self):
        stop(self.process)
        shutil.rmtree(self.folder)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def answers(self):
        """Its status, once it listens and has room for another client."""
        assert self.process.poll() is None, self.log()
        with contextlib.suppress(OSError):
            status, body = self.request("GET", "/v1/status")
            return status == 200 and body

    def request(self, method, path, body=None, **query):
        """Returns the status and the body, parsed if it is JSON."""
        if query:
            path += "?" + urllib.parse.urlencode(query)
        with contextlib.closing(UnixConnection(self.socket)) as connection:
            connection.request(method, path, body)
            reply = connection.getresponse()
            data = reply.read()
            is_json = reply.getheader("Content-Type", "").startswith("application/json")
            return reply.status, json.loads(data.decode()) if is_json else data

    def get(self, path, **query):
        status, body = self.request("GET", path, **query)
        assert status == 200, body
        return body

    def perfctl(self, *args, check=True, prefix=(), **kwargs):
        """Runs the CLI, and returns the CompletedProcess."""
        command = [*prefix, BUILD / "perfctl", "--socket", self.socket, *args]
        result = subprocess.run(
            [str(word) for word in command], capture_output=True, text=True, **kwargs
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    def wait_for_samples(self, pid, count):
        """Returns the process once it has that many user-mode samples."""

        def sampled():
            status, process = self.request("GET", f"/v1/processes/{pid}")
            return status == 200 and process["samples"] >= count and process

        return wait_for(sampled, f"{count} samples of process {pid}", timeout=60)

    def functions(self, pid):
        """A process's named functions, by name."""
        rows = self.get(f"/v1/processes/{pid}/functions", limit=10000)["functions"]
        return {row["name"]: row for row in rows if row["name"] is not None}

    def wait_for_function(self, pid, name):
        self.wait_for_samples(pid, 1)
        return wait_for(lambda: self.functions(pid).get(name), f"function {name}")
