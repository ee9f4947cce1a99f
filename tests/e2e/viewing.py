"""What the tests of perfctl's views share."""

import contextlib
import http.client
import http.server
import json
import os
import socketserver
import subprocess
import threading
import urllib.parse
from pathlib import Path

import pytest
from harness import BUILD, ROOT, Daemon, compile_program, stop, wait_for

HOSTILE_NAME = "<img onerror=x>"
ESCAPING_NAME = "a\x1b[31m\u009b2J\u202eb"
NOBODY = 65534


def perfctl(*args, prefix=(), program=BUILD / "perfctl", **kwargs):
    """Runs the CLI without naming a socket, and returns the CompletedProcess."""
    command = [str(word) for word in [*prefix, program, *args]]
    return subprocess.run(command, capture_output=True, text=True, **kwargs)


@contextlib.contextmanager
def running(*command, **kwargs):
    child = subprocess.Popen([str(word) for word in command], start_new_session=True, **kwargs)
    try:
        yield child
    finally:
        stop(child)


@contextlib.contextmanager
def sampled_showcase(name, frequency=999, **options):
    """A daemon with `pid_shown`: programs/showcase.c, under that name, well sampled."""
    if os.geteuid() != 0:
        pytest.skip("sampling needs root")
    with Daemon("--frequency", frequency, **options) as daemon:
        daemon.program = compile_program("showcase.c", daemon.folder / "showcase")
        with running(daemon.program, name) as child:
            daemon.pid_shown = child.pid
            daemon.wait_for_samples(child.pid, 600)
            daemon.wait_for_function(child.pid, "toss_coin")
            yield daemon


def start_timed_program(daemon, build, spawn):
    """Returns the pid of a program with a libperfd region, once the daemon shows that."""
    pid = spawn(build("one_region.c", f"-I{ROOT}/include", BUILD / "libperfd.a")).pid
    path = f"/v1/processes/{pid}/regions"
    wait_for(lambda: daemon.request("GET", path)[1].get("regions"), "the region")
    return pid


def http_request(address, path, method="GET", **headers):
    """Returns the response, with its body as `text`."""
    with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode(errors="replace")
        return response


class Server:
    """`perfctl web` or `perfctl proxy`, until the block ends. It must then stop cleanly."""

    def __init__(self, socket, *args, prefix=(), program=BUILD / "perfctl"):
        self.command = [*prefix, program, "--socket", socket, *args]

    def __enter__(self):
        self.process = subprocess.Popen(list(map(str, self.command)), stdout=subprocess.PIPE)
        self.url = self.process.stdout.readline().decode().strip()
        assert self.url.startswith("http://127.0.0.1:")
        self.address, self.root = urllib.parse.urlsplit(self.url)[1:3]
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=30)
        assert self.process.returncode == 0

    def request(self, path, method="GET", **headers):
        return http_request(self.address, path, method, **headers)

    def get(self, path):
        response = self.request(self.root + path)
        assert response.status == 200, response.text
        return json.loads(response.text)


def add_estimates(node):
    """Gives a reply fixed estimates of mispredictions, wherever it can have them."""
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, (dict, list)):
            add_estimates(child)
    if isinstance(node, dict) and "site_count" in node:
        node.update(miss_estimate=0.25, miss_cost_ns=3000000)
    elif isinstance(node, dict) and "cross_4k" in node:
        node.update(miss_cost_ns=7000000)


@contextlib.contextmanager
def rewriting(daemon, folder, rewrite=add_estimates):
    """The path of a socket that answers as `daemon` does, after `rewrite` has changed the reply."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, reply = daemon.request("GET", self.path)
            rewrite(reply)
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    path = folder / "rewriting.sock"
    with socketserver.ThreadingUnixStreamServer(str(path), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield path
        finally:
            server.shutdown()


@contextlib.contextmanager
def cgroup(name):
    """A new cgroup's folder, until the block ends."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("needs a writable unified cgroup hierarchy")
    path = roots[0] / name
    path.mkdir()
    try:
        yield path
    finally:
        wait_for(lambda: not (path / "cgroup.procs").read_text(), "the cgroup to empty")
        path.rmdir()
