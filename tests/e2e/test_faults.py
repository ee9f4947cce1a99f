"""Rude clients, shortages, and the caps."""

import contextlib
import os
import re
import resource
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import BUILD, as_user, bpf_objects, children, is_loaded, wait_for
from puppet import entry


def connect(daemon, request=b""):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(30)
    client.connect(str(daemon.socket))
    with contextlib.suppress(ConnectionError):
        client.sendall(request)
    return client


def admitted(daemon):
    """A connection that perfd counts, or None while it has yet to see an earlier one close."""
    client = connect(daemon, b"GET /v1/status HTTP/1.1\r\nHost: x\r\n\r\n")
    return client if b" 200 " in client.recv(16) else client.close()


def cap(daemon, name):
    return daemon.get("/v1/status")["caps"][name]


def test_silent_slow_and_vanishing_clients_hold_up_nobody(puppet, daemon):
    puppet.run("native")
    rude = [connect(daemon) for _ in range(20)]
    rude += [connect(daemon, b"GET /v1/sta") for _ in range(5)]
    rude += [connect(daemon, b"GET /v1/history?window=1h HTTP/1.1\r\nHost: x\r\n\r\n" * 300)]
    upload = f"POST /v1/processes/{puppet.pid}/maps HTTP/1.1\r\nContent-Length: 9999\r\n\r\nabc"
    rude += [connect(daemon, upload.encode())]
    for path in ("processes", f"processes/{puppet.pid}/functions") * 20:
        connect(daemon, f"GET /v1/{path} HTTP/1.1\r\nHost: x\r\n\r\n".encode()).close()
    connect(daemon, os.urandom(4096)).close()

    assert puppet.run("native")[0] == "native_loop"
    for client in rude:
        client.close()
    wait_for(lambda: cap(daemon, "clients")["used"] == 1, "the connections to be released")
    assert cap(daemon, "request_bytes")["used"] == cap(daemon, "reply_bytes")["used"] == 0


def test_a_client_that_hangs_up_while_it_waits_is_released(daemon):
    request = b"GET /debug/pprof/profile?seconds=3600 HTTP/1.1\r\nHost: x\r\n\r\n"
    clients = [connect(daemon, request) for _ in range(5)]
    wait_for(lambda: cap(daemon, "clients")["used"] == 6, "the requests to wait")
    for client in clients:
        client.close()
    wait_for(lambda: cap(daemon, "clients")["used"] == 1, "the connections to be released")


def test_a_client_past_the_cap_is_told_so(start_daemon):
    daemon = start_daemon(config="max_clients_per_user = 4")
    held = [wait_for(lambda: admitted(daemon), "room for a client") for _ in range(4)]
    late = connect(daemon)
    assert re.search(b"503.*clients_per_user", late.recv(4096), re.S)
    late.sendall(b"GET /v1/status HTTP/1.1\r\n\r\n")  # A client gives up if this fails.
    result = daemon.perfctl("status", check=False)
    assert result.returncode == 1 and "clients_per_user" in result.stderr
    for client in held:
        client.close()
    assert wait_for(daemon.answers)["caps"]["clients_per_user"]["reached"] >= 2


def test_a_request_past_the_cap_is_refused_before_its_body(puppet, daemon):
    head = f"POST /v1/processes/{puppet.pid}/maps HTTP/1.1\r\nContent-Length: {1 << 40}\r\n\r\n"
    assert b" 413 " in connect(daemon, head.encode()).recv(4096)
    assert b" 414 " in connect(daemon, b"GET /" + b"a" * 100_000).recv(4096)


def test_no_descriptors_left(puppet, daemon):
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(
        daemon.pid, resource.RLIMIT_NOFILE, (cap(daemon, "open_files")["used"], limits[1])
    )
    held = [connect(daemon) for _ in range(20)]
    assert b"open_files" in held[-1].recv(4096)
    puppet.tell("native")
    for client in held:
        client.close()

    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
    wait_for(lambda: daemon.answers() and puppet.run("native")[0] == "native_loop")
    assert cap(daemon, "open_files")["reached"] > 0


def test_failed_allocations_are_survived(start_daemon, start_puppet, build, scratch):
    flag = scratch / "fail"
    library = build("failing_malloc.c", "-shared", "-fPIC", f'-DFLAG="{flag}"')
    flag.write_bytes(b"\0")
    daemon = start_daemon("--frequency", "999", env={"LD_PRELOAD": str(library)})
    puppet = start_puppet(daemon=daemon)
    routes = ["", "/functions", "/branches", "/calls", "/maps", "/history", "/code?function=a"]

    for one_in in (3, 10, 30, 100, 250):
        with open(flag, "r+b") as file:
            file.write(bytes([one_in]))
        puppet.write_map(entry(0, "a"))
        subprocess.run(["sh", "-c", "for i in 1 2 3 4 5; do ls -R /usr/include; done >/dev/null"])
        for route in routes * 3:
            if route == "":
                puppet.tell("jit", 0)
            with contextlib.suppress(OSError):
                status, reply = daemon.request("GET", f"/v1/processes/{puppet.pid}{route}")
                assert status != 200 or reply["pid" if route != "/history" else "points"]

    with open(flag, "r+b") as file:
        file.write(b"\0")
    assert daemon.get("/v1/status")["failed_allocations"] > 0
    assert start_puppet(daemon=daemon).run("jit", 0) == (None, "[jit]")


def test_kill_9_leaves_nothing_and_the_next_start_works(puppet, daemon, spawn):
    puppet.run("native")
    programs = bpf_objects(daemon.pid)
    readers = children(daemon.pid)
    assert programs and readers
    daemon.process.kill()
    daemon.process.wait()

    def is_running(pid):
        with contextlib.suppress(OSError):
            return "zombie" not in Path(f"/proc/{pid}/status").read_text()

    wait_for(lambda: not any(map(is_loaded, programs)), "the programs to be unloaded")
    wait_for(lambda: not any(map(is_running, readers)), "the readers to end")
    daemon.process = spawn(BUILD / "perfd", "--socket", daemon.socket, "--config", daemon.config)
    wait_for(daemon.answers)


def test_every_sample_lost_while_stopped_is_counted(start_daemon, spawn, puppet_program):
    daemon = start_daemon("--frequency", "999")
    os.kill(daemon.pid, signal.SIGSTOP)
    stopped = time.monotonic()
    spawn(puppet_program, 3000).wait()
    seconds = time.monotonic() - stopped
    os.kill(daemon.pid, signal.SIGCONT)

    wait_for(lambda: daemon.get("/v1/status")["lost_samples"])
    time.sleep(0.3)
    status = daemon.get("/v1/status")
    counted = status["samples"] + status["lost_samples"] + status["foreign_samples"]
    assert 0.8 * 3 * 999 <= counted <= (seconds + 3) * 999 * status["cpus"]


def test_forgotten_processes_still_count_in_the_totals(start_daemon, puppet_program):
    daemon = start_daemon("--frequency", "999", config="max_exited_processes = 3")
    for _ in range(10):
        subprocess.run([puppet_program, "30"], check=True)

    def forgotten_samples():
        reply = daemon.get("/v1/processes", limit=10000)
        return reply["samples"] - sum(row["samples"] for row in reply["processes"])

    wait_for(lambda: forgotten_samples() >= 50, "processes to be forgotten")
    assert cap(daemon, "exited_processes")["used"] == 3


def test_one_users_exits_do_not_unlist_anothers(start_daemon, puppet_program):
    daemon = start_daemon("--frequency", "999", config="max_exited_processes = 8")

    def run_as(uid):
        with subprocess.Popen([*as_user(uid), puppet_program, "20"]) as child:
            return child.pid

    modest, flood = run_as(4001), [run_as(4002) for _ in range(20)]

    def listed():
        return {row["pid"] for row in daemon.get("/v1/processes", limit=10000)["processes"]}

    wait_for(lambda: not listed() & set(flood[:10]), "the flood's first to be forgotten")
    assert modest in listed()
    assert flood[0] in [
        row["pid"] for row in daemon.get("/v1/processes", search=flood[0])["processes"]
    ]


def test_one_users_maps_leave_room_for_anothers(start_daemon, start_puppet):
    daemon = start_daemon("--frequency", "999", config="max_map_bytes = 100000")

    def add_map(puppet, n_lines):
        text = "".join(entry(i, os.urandom(50).hex()) for i in range(n_lines))
        return daemon.request("POST", f"/v1/processes/{puppet.pid}/maps", text, name=text[-20:-1])[
            0
        ]

    greedy, modest = (start_puppet(*as_user(uid), daemon=daemon) for uid in (4001, 4002))
    assert 413 in [add_map(greedy, 50) for _ in range(25)]
    assert 60000 < cap(daemon, "map_bytes")["used"] <= 76000
    assert add_map(modest, 100) < 300


def test_past_the_cap_on_edges_the_hottest_stay_and_totals_hold(start_daemon, spawn):
    daemon = start_daemon("--frequency", "999", config="max_edges = 2000")
    script = "import json, re\nwhile True: re.compile(json.dumps([1.5] * 9)); re.purge()"
    pid = spawn("/usr/bin/python3", "-c", script).pid
    wait_for(lambda: cap(daemon, "edges")["reached"] > 3 and daemon.wait_for_samples(pid, 300))
    assert cap(daemon, "edges")["used"] <= 2000
    reply = daemon.get(f"/v1/processes/{pid}/functions", limit=10000)
    assert sum(row["branches"]["total"] for row in reply["functions"]) == reply["total"]["total"]
    assert sum(row["samples"] for row in reply["functions"]) == reply["samples"]
    assert daemon.get(f"/v1/processes/{pid}/branches")["branches"][0]["count"] > 5


@pytest.mark.parametrize("how", ["file", "added"])
def test_a_map_past_the_cap_is_refused(start_daemon, start_puppet, how):
    daemon = start_daemon("--frequency", "999", config="max_map_bytes = 100000")
    puppet = start_puppet(daemon=daemon)
    text = "".join(entry(i, os.urandom(8).hex()) for i in range(10000))
    if how == "file":
        puppet.write_map(text)
        puppet.wait_for_sources(lambda maps: "map_bytes" in str(maps))
    else:
        status, reply = daemon.request("POST", f"/v1/processes/{puppet.pid}/maps", text)
        assert status == 413 and "map_bytes" in reply["error"]["message"]
    assert cap(daemon, "map_bytes")["reached"] > 0
